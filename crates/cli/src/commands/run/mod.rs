//! `whodid run`: a command as a session, judged against a write scope.

#[cfg(target_os = "linux")]
mod keeper;
mod process;
mod report;
mod summary;

pub use summary::headline;

use crate::failure::{Failure, Result};
use crate::{progress, user};
use report::ReportFile;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};
use whodid::internal::Escaped;
use whodid::*;

/// The status of every verdict but `clean`, and of whodid's own failure, as with `env` and `timeout`.
const NOT_CLEAN: u8 = 125;
/// Makes sessions that start inside a run its children.
const SESSION_VARIABLE: &str = "WHODID_SESSION";
const SCANNING: &str = "scanning the workspace";

/// Run a command, and fail if files outside its scope change
///
/// The exit status is the command's own if the verdict is clean, and 125 otherwise.
#[derive(clap::Args)]
#[command(after_help = "Example: whodid run --allow docs --report run.json -- make docs")]
pub struct Run {
    /// Let the command change this file, folder or glob [default: everything]
    #[arg(long, value_name = "PATH|GLOB")]
    allow: Vec<PathBuf>,
    /// List changes that match, without failing
    #[arg(long, value_name = "GLOB")]
    tolerate: Vec<PathBuf>,
    /// Start even if the scope has uncommitted changes
    #[arg(long)]
    allow_dirty: bool,
    /// Start even outside a Git worktree
    #[arg(long)]
    no_git: bool,
    /// Give each file that the command changes a receipt, for diff, blame and undo (Linux)
    #[arg(long)]
    trace: bool,
    /// Fail each write outside the scope before it happens
    #[arg(long, requires = "trace", requires = "allow")]
    enforce: bool,
    /// Pass although other processes change files outside the scope
    #[arg(long, requires = "trace", requires = "allow")]
    own_writes_only: bool,
    /// Let the command write here without receipts, as in /tmp
    #[arg(long, requires = "trace", value_name = "PATH|GLOB")]
    scratch: Vec<PathBuf>,
    /// Write the verdict to this file as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Add a label to the report
    #[arg(long, value_name = "K=V")]
    label: Vec<Label>,
    /// Print the report to standard error, in place of the summary
    #[arg(long)]
    json: bool,
    /// The command and its arguments. No shell reads them
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub async fn run(self) -> Result {
        #[cfg(target_os = "linux")]
        if self.trace {
            return Ok(exit_status(keeper::traced(self).await).into());
        }
        Ok(exit_status(self.guarded(|run, command| run.spawn(command)).await).into())
    }

    /// `spawn` starts the command.
    async fn guarded(self, spawn: impl FnOnce(&mut GuardedRun, Command) -> io::Result<Child>) -> Result<u8> {
        let id = SessionId::from(format!("run:{:016x}", getrandom::u64().map_err(std::io::Error::from)?));
        // First of all, so that no failure from here on leaves an earlier run's verdict in place.
        let waiting = Validation::new(id.clone(), Reason::NotValidated);
        let mut report = ReportFile::begin(self.report.as_deref(), &waiting)?;
        let (folder, words) = (std::env::current_dir()?, self.words());
        let session = start(NewSession::new(id).folder(&folder).title(&words)).await?;
        report.stamp(session.provenance(self.label.clone()).await?, &waiting)?;
        let preflight = progress::spinning(
            SCANNING,
            session.preflight(self.guard(), Call::new("run", &words).folder(folder)),
        )
        .await;
        let validation = match preflight {
            Ok(Preflight::Passed(mut run)) => {
                let status = self.execute(&session, |command| spawn(&mut run, command));
                progress::spinning(SCANNING, run.validate(Ending::exit(status))).await
            }
            Ok(Preflight::Refused(refusal)) => Ok(refusal),
            Err(error) => Err(error),
        };
        let ended = session.end().await;
        let validation = validation?;
        // The verdict stands even if nobody reads standard error any more.
        let _ = if self.json {
            report.write_to(&mut std::io::stderr(), &validation)
        } else {
            summary::write(&mut anstream::stderr().lock(), &validation)
        };
        #[cfg(target_os = "linux")]
        if !self.json {
            super::watch::hint();
        }
        ended?;
        report.replace(&validation)?;
        Ok(validation
            .exit
            .filter(|_| validation.verdict == Verdict::Clean)
            .map_or(NOT_CLEAN, |status| status as u8))
    }

    fn guard(&self) -> Guard {
        let guard = Guard::new().allow_dirty(self.allow_dirty).no_git(self.no_git);
        let guard = self.tolerate.iter().fold(self.allow.iter().fold(guard, Guard::allow), Guard::tolerate);
        let guard = self.report.iter().fold(guard, Guard::output);
        if !self.trace {
            return guard;
        }
        let guard = guard.trace(if self.enforce { Tracing::Enforce } else { Tracing::Record });
        let guard = self.scratch.iter().fold(guard.own_writes_only(self.own_writes_only), Guard::scratch);
        whodid_agents::around_any_client(guard, std::env::home_dir().as_deref())
    }

    fn execute(&self, session: &Session, spawn: impl FnOnce(Command) -> io::Result<Child>) -> i32 {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env(SESSION_VARIABLE, session.id().as_str());
        process::run(|| spawn(command)).unwrap_or_else(|error| {
            let cause = format!("{} can't be run: {error}", Escaped(&self.command[0].to_string_lossy()));
            Failure::new(cause, "for a line of shell, use: whodid run -- sh -c '...'").report();
            process::status_of(&error)
        })
    }

    fn words(&self) -> String {
        Vec::from_iter(self.command.iter().map(|word| word.to_string_lossy())).join(" ")
    }
}

fn exit_status(result: Result<u8>) -> u8 {
    result.unwrap_or_else(|failure| {
        failure.report();
        NOT_CLEAN
    })
}

/// A run inside another is its child.
async fn start(new: NewSession) -> Result<Session> {
    let ledger = user::ledger().await?;
    let outer = std::env::var(SESSION_VARIABLE).unwrap_or_default();
    Ok(match ledger.session(outer).await {
        Ok(outer) => outer.spawn_with(new, Edge::Session).await?,
        Err(Error::UnknownSession(_)) => ledger.start_with(new).await?,
        Err(error) => return Err(error.into()),
    })
}
