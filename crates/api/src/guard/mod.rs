//! Guarded runs: a check before a command starts, and a verdict on what it changed.

mod preflight;
mod scope;
mod validate;
mod verdict;

pub(crate) use scope::{Standing, WriteScope};
pub use verdict::{Outside, RunVerdict, Validation};

use crate::trace::Traced;
use crate::{Call, Outcome, Recording, Result, Session, Tracing};
use preflight::Watched;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

/// Where a run may write.
///
/// A pattern is a path or a glob, and covers all that lies below what it names. `*` stays within
/// one folder, and `**` crosses folders. Without any [`allow`](Self::allow), all is allowed.
///
/// ```
/// use whodid::{Call, Ending, Guard, Ledger, Preflight, Verdict};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (store, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// let session = Ledger::open(&store).await?.start("nightly-docs", &workspace).await?;
/// let guard = Guard::new().allow("docs").no_git(true);
/// let Preflight::Passed(run) = session.preflight(guard, Call::new("job", "write docs")).await? else {
///     return Err("refused".into());
/// };
/// std::fs::write(workspace.path().join("main.rs"), "")?;
/// let validation = run.validate(Ending::exit(0)).await?;
/// assert_eq!(validation.verdict, Verdict::Unattributed);
/// assert_eq!(validation.outside[0].path, "main.rs");
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Guard {
    allowed: Vec<PathBuf>,
    tolerated: Vec<PathBuf>,
    outputs: Vec<PathBuf>,
    allow_dirty: bool,
    no_git: bool,
    scratch: Vec<PathBuf>,
    pub(crate) tracing: Option<Tracing>,
    pub(crate) own_writes_only: bool,
    pub(crate) call_variables: Vec<String>,
}

impl Guard {
    /// A guard with no scope.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pattern to the scope. A relative one starts in the [`Call::folder`], else in the workspace.
    pub fn allow(mut self, pattern: impl AsRef<Path>) -> Self {
        self.allowed.push(pattern.as_ref().to_owned());
        self
    }

    /// Lists changes that match a pattern, without failing the run.
    pub fn tolerate(mut self, pattern: impl AsRef<Path>) -> Self {
        self.tolerated.push(pattern.as_ref().to_owned());
        self
    }

    /// Tolerates a file that takes the run's own report or output. Those that this process's standard
    /// output and error go to are always tolerated.
    pub fn output(mut self, file: impl AsRef<Path>) -> Self {
        self.outputs.push(file.as_ref().to_owned());
        self
    }

    /// Whether the run may start with uncommitted changes in its scope.
    pub fn allow_dirty(self, allow_dirty: bool) -> Self {
        Self { allow_dirty, ..self }
    }

    /// Whether the run may start outside a Git worktree.
    pub fn no_git(self, no_git: bool) -> Self {
        Self { no_git, ..self }
    }

    /// Gives a receipt to each file that the command changes, if [`GuardedRun::spawn`] starts it.
    /// Preflight refuses where the kernel can't trace.
    pub fn trace(self, tracing: Tracing) -> Self {
        Self { tracing: Some(tracing), ..self }
    }

    /// Whether a traced run passes although others have changed files outside its scope.
    pub fn own_writes_only(self, own_writes_only: bool) -> Self {
        Self { own_writes_only, ..self }
    }

    /// Has a traced run treat what matches like the temporary folder: it may write there, and its
    /// writes are only counted.
    pub fn scratch(mut self, pattern: impl AsRef<Path>) -> Self {
        self.scratch.push(pattern.as_ref().to_owned());
        self
    }

    /// Names an environment variable that holds a [`Call::key`]. What a traced process writes with
    /// it set goes to that call, if the call is of the run's root.
    pub fn call_variable(mut self, name: impl Into<String>) -> Self {
        self.call_variables.push(name.into());
        self
    }
}

/// Whether a run may start.
#[derive(Debug)]
#[must_use]
#[allow(clippy::large_enum_variant, reason = "there is one for each run, and it is matched at once")]
pub enum Preflight {
    /// It may, and is being watched.
    Passed(GuardedRun),
    /// It may not. The ledger keeps this verdict.
    Refused(Validation),
}

/// A run that has passed preflight. Its verdict is `incomplete` until it is validated.
#[must_use = "a run stays incomplete until it is validated"]
pub struct GuardedRun {
    session: Session,
    watched: Box<Watched>,
}

/// How a run's command ended, and what it says that it wrote.
#[derive(Debug, Clone)]
#[must_use]
pub struct Ending {
    outcome: Outcome,
    exit: Option<i32>,
    reported: Vec<PathBuf>,
}

impl Ending {
    /// A process ended with this status.
    pub fn exit(status: i32) -> Self {
        Self { exit: Some(status), ..Self::new(if status == 0 { Outcome::Applied } else { Outcome::Failed }) }
    }

    /// Work that has no exit status ended in this way.
    pub fn new(outcome: Outcome) -> Self {
        let outcome = if outcome == Outcome::Pending { Outcome::Interrupted } else { outcome };
        Self { outcome, exit: None, reported: Vec::new() }
    }

    /// Adds a path that the run owns up to. One outside the scope is a violation, changed or not.
    pub fn reported(mut self, path: impl AsRef<Path>) -> Self {
        self.reported.push(path.as_ref().to_owned());
        self
    }
}

impl Session {
    /// Opens `call` as an opaque call, checks that it may start under `guard`, and takes the
    /// baseline that it is judged against.
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn preflight(&self, guard: Guard, call: Call) -> Result<Preflight> {
        let core = self.ledger.core.clone();
        Ok(match self.run(move |_, session| core.preflight(session, &guard, &call)).await? {
            Ok(watched) => Preflight::Passed(GuardedRun { session: self.clone(), watched: watched.into() }),
            Err(refusal) => Preflight::Refused(refusal),
        })
    }
}

impl GuardedRun {
    /// Starts the run's command, traced if the guard says so. It blocks as [`Command::spawn`] does.
    ///
    /// This process answers the traced calls, so it must live until the [`Recording`] has ended.
    pub fn spawn(&mut self, mut command: Command) -> std::io::Result<Child> {
        match &mut self.watched.traced {
            Some(traced) => traced.spawn(command),
            None => command.spawn(),
        }
    }

    /// The recording of the run's processes. It goes on after validation while any is left.
    pub fn recording(&self) -> Recording {
        Traced::recording(self.watched.traced.as_ref())
    }

    /// Ends the call, and judges all that changed since preflight. Nothing is rolled back.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn validate(self, ending: Ending) -> Result<Validation> {
        let Self { session, watched } = self;
        session.run(move |core, session| core.validate(session, &watched, &ending)).await
    }
}

impl std::fmt::Debug for GuardedRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GuardedRun").field("session", &self.session).finish_non_exhaustive()
    }
}
