//! Guarded runs: a check before a command starts, and a verdict on what it changed.

mod preflight;
mod scope;
mod validate;
mod verdict;

pub use verdict::{Outside, RunVerdict, Validation};

use crate::{Call, Outcome, Result, Session};
use preflight::Watched;
use std::path::{Path, PathBuf};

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

    /// Tolerates the one file that takes the run's own report or output.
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
}

/// Whether a run may start.
#[derive(Debug)]
#[must_use]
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
        Ok(match self.run(move |core, session| core.preflight(session, &guard, &call)).await? {
            Ok(watched) => Preflight::Passed(GuardedRun { session: self.clone(), watched: watched.into() }),
            Err(refusal) => Preflight::Refused(refusal),
        })
    }
}

impl GuardedRun {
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
