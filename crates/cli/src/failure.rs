//! How a command fails: a cause, a hint and an exit status.

use crate::output::{BAD, DIM};
use std::io::{self, Write};
use std::process::ExitCode;

pub type Result<T = ExitCode> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The reader of our output has left, as `head` does.
    PipeClosed,
    Error {
        cause: String,
        hint: Option<String>,
    },
}

impl Failure {
    pub fn new(cause: impl ToString, hint: impl ToString) -> Self {
        Self::Error { cause: cause.to_string(), hint: Some(hint.to_string()) }
    }

    pub fn report(self) -> ExitCode {
        let Self::Error { cause, hint } = self else { return ExitCode::SUCCESS };
        let hint = hint.map(|hint| format!("{DIM}hint:{DIM:#} {hint}\n")).unwrap_or_default();
        // There is nowhere left to report a failure to write this.
        let _ = write!(anstream::stderr(), "{BAD}error:{BAD:#} {cause}\n{hint}");
        ExitCode::FAILURE
    }
}

impl From<whodid::Error> for Failure {
    fn from(error: whodid::Error) -> Self {
        Self::Error { cause: error.to_string(), hint: error.hint().map(Into::into) }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            io::ErrorKind::NotFound => Self::new(error, "check that the current folder still exists"),
            io::ErrorKind::StorageFull => Self::new(error, "free some space where the output goes"),
            _ => Self::new(error, "check that the output can be written; `whodid doctor` checks the rest"),
        }
    }
}
