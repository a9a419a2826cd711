//! Tracing: receipts for what a run's process tree writes.
//!
//! Each call that may change a file waits until the [`sieve`] has let it by, or the [`book`] holds
//! what is at its paths. A path is read again once it is no longer being written, and the two
//! readings become a receipt. The run's call is the one durable intent.

mod book;
mod entry;
mod owner;
mod receipts;
mod recorder;
mod seen;
mod sieve;

pub(crate) use seen::Seen;
pub use seen::TraceCounts;

use crate::guard::WriteScope;
use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Guard, Result};
use recorder::{Handle, Recorder};
use std::process::{Child, Command};
use std::{io, sync::Arc};
use whodid_events::{CanonicalPath, Position, Reason};
use whodid_workspace::Launch;

/// What tracing does about a write outside a run's scope.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tracing {
    /// It records the write like any other.
    Record,
    /// It fails the write with `EACCES`.
    Enforce,
}

/// The recording of a run's processes, which may outlive its command.
#[derive(Debug, Clone)]
pub struct Recording(Option<tokio::sync::watch::Receiver<()>>);

impl Recording {
    /// Waits until the last traced process has ended, and all that it wrote is in the log.
    ///
    /// If this process ends first, they can no longer change files, and the root gets a gap.
    pub async fn ended(self) {
        if let Some(mut recorder) = self.0 {
            while recorder.changed().await.is_ok() {}
        }
    }
}

/// How one run is traced.
pub(crate) struct Traced {
    call: Position,
    /// `None` in another traced run, whose recorder serves both.
    own: Option<(Option<Launch>, Handle)>,
}

impl Core {
    pub fn start_trace(
        self: &Arc<Self>,
        (session, call): (&Arc<SessionFacts>, Position),
        guard: &Guard,
        scope: &Arc<WriteScope>,
    ) -> Result<Result<Traced, Reason>> {
        Ok(match self.tracer.start(&session.folder) {
            Ok(trace) => {
                let recorder = Recorder::new(self, (session, call), guard, (scope, trace.terrain))?;
                Ok(Traced { call, own: Some((Some(trace.launch), recorder.start(trace.attempts)?)) })
            }
            Err(error) if error.kind() != io::ErrorKind::ResourceBusy => Err(Reason::CannotTrace),
            // The outer recorder knows nothing of this scope.
            Err(_) if guard.tracing == Some(Tracing::Enforce) || guard.own_writes_only => {
                Err(Reason::TracedAlready)
            }
            Err(_) if self.tracer.knock(&self.knock_for(session)) => Ok(Traced { call, own: None }),
            Err(_) => Err(Reason::TracedAlready),
        })
    }

    /// If this process is traced into this store, waits until all that was written so far is in
    /// the log. So a hook finds a shell's receipts there, and appends its own after them.
    pub fn let_recorder_catch_up(&self) {
        self.tracer.knock(self.own_storage.as_path());
    }

    /// Whether this process's recorder has followed `path` from the preimage of its one open
    /// operation, and so will give a receipt to all that the operation's does not own.
    pub fn recorder_has_rest(&self, path: &CanonicalPath) -> bool {
        self.tracer.knock(self.knock_for_rest().join(path.as_bytes()).as_path())
    }

    /// The path that is asked about follows it.
    fn knock_for_rest(&self) -> CanonicalPath {
        self.own_storage.join(b"rest")
    }

    /// The knock that only a recorder of the session's own root agrees to.
    fn knock_for(&self, session: &SessionFacts) -> std::path::PathBuf {
        self.own_storage.as_path().join(session.root.0.to_string())
    }
}

impl Traced {
    pub fn spawn(&mut self, mut command: Command) -> io::Result<Child> {
        command.env(owner::CALL_VARIABLE, self.call.0.to_string());
        match &mut self.own {
            Some((launch, _)) => {
                launch.take().ok_or(io::Error::other("a traced run has one command"))?(command)
            }
            None => command.spawn(),
        }
    }

    pub fn recording(traced: Option<&Self>) -> Recording {
        Recording(traced.and_then(|traced| traced.own.as_ref()).map(|(_, handle)| handle.ended.clone()))
    }

    /// Puts all that was written so far in the log, while `meanwhile` runs. Recording goes on
    /// while any process is left.
    pub fn settle<T>(&self, core: &Core, meanwhile: impl FnOnce() -> T) -> (Option<Seen>, T) {
        let Some((launch, handle)) = &self.own else {
            core.let_recorder_catch_up();
            return (None, meanwhile());
        };
        let (settling, done) = (handle.settle(), meanwhile());
        let mut seen = settling.wait();
        // The run's work was then done by other means than its command.
        seen.counts.unseen += u64::from(launch.is_some());
        (Some(seen), done)
    }
}
