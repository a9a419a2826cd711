//! At each moment a hook knows what it would owe if it stopped then: a gap, and for an edit a
//! denial. A failure, a panic and the watchdog all pay that same debt, and only one of them does.

use super::errand::{Setback, SetbackKind};
use crate::Agent;
use crate::call::{Delivery, Effect, Happening};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use whodid::host::CanonicalPath;
use whodid::internal::GapNote;
use whodid::{GapReason, SessionId};

/// What the hook owes unless its payload gets recorded.
#[derive(Clone)]
pub struct Debt {
    store: PathBuf,
    owed: Arc<Mutex<Option<Owed>>>,
}

struct Owed {
    note: GapNote,
    /// The client that is about to make an edit, and must be stopped.
    denier: Option<Agent>,
}

impl Debt {
    /// What a hook in the folder `here` owes before it has read its payload.
    pub fn new(store: &Path, here: &Path) -> Self {
        let note =
            GapNote { reason: GapReason::BadInput, session: None, folder: Some(CanonicalPath::new(here)) };
        Self { store: store.into(), owed: Arc::new(Mutex::new(Some(Owed { note, denier: None }))) }
    }

    pub fn settle(&self, result: Result<(), Setback>) {
        let Err(Setback { kind, cause }) = result else { return self.forgive() };
        let reason = match kind {
            // The ledger has recorded the denial, so a stopped edit leaves nothing unknown.
            SetbackKind::Denied if self.deny_without_gap(&cause) => return,
            SetbackKind::Denied => GapReason::Budget,
            SetbackKind::NoStore => GapReason::StoreUnavailable,
            SetbackKind::Crash => GapReason::Crash,
            SetbackKind::BadInput => GapReason::BadInput,
        };
        if matches!(kind, SetbackKind::Crash | SetbackKind::BadInput) {
            self.never_deny();
        }
        self.pay(reason, &cause);
    }

    fn with<T>(&self, change: impl FnOnce(&mut Option<Owed>) -> T) -> T {
        change(&mut self.owed.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn watch(&self, time: std::time::Duration) {
        let debt = self.clone();
        // Without a thread to spare, the client's own timeout is what is left.
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(time);
            let cause = format!(
                "the hook took more than {time:?}; end the program that holds the store, \
                 or raise hook_time under [limits] in whodid's config.toml"
            );
            let is_read = debt.with(|owed| owed.as_ref().is_some_and(|owed| owed.note.session.is_some()));
            debt.pay(if is_read { GapReason::StoreUnavailable } else { GapReason::BadInput }, &cause);
            std::process::exit(0);
        });
    }

    pub fn owe_for(&self, Delivery { actor, cwd, happenings }: &Delivery) {
        let is_edit = |told: &Happening| matches!(told, Happening::Before(call) if matches!(call.effect, Effect::Edits(..)));
        let (session, folder) = (Some(actor.root_id()), Some(CanonicalPath::new(cwd)));
        let note = GapNote { reason: GapReason::Crash, session, folder };
        self.with(|owed| {
            *owed = Some(Owed { note, denier: happenings.iter().any(is_edit).then_some(actor.agent) })
        });
    }

    /// The gap goes to `session` alone, however long that has been idle.
    pub fn owe_to(&self, session: SessionId) {
        self.with(|owed| owed.iter_mut().for_each(|owed| owed.note.session = Some(session.clone())));
        self.owe_only_if_known();
    }

    /// A note without a folder starts no session.
    pub fn owe_only_if_known(&self) {
        self.with(|owed| owed.iter_mut().for_each(|owed| (owed.note.folder, owed.denier) = (None, None)));
    }

    pub fn never_deny(&self) {
        self.with(|owed| owed.iter_mut().for_each(|owed| owed.denier = None));
    }

    pub fn forgive(&self) {
        self.with(|owed| *owed = None);
    }

    /// Returns whether there was an edit to stop.
    fn deny_without_gap(&self, cause: &str) -> bool {
        self.with(|owed| {
            owed.take_if(|owed| owed.denier.is_some()).inspect(|owed| owed.answer(cause)).is_some()
        })
    }

    /// The lock is held throughout, so that the process does not end halfway.
    pub fn pay(&self, reason: GapReason, cause: &str) {
        self.with(|owed| {
            let Some(owed) = owed.take() else { return };
            owed.answer(cause);
            if let Err(error) = (GapNote { reason, ..owed.note }).leave(&self.store) {
                warn(&format!("the gap can't be noted: {error}"));
            }
        });
    }
}

impl Owed {
    fn answer(&self, cause: &str) {
        match self.denier {
            Some(agent) => {
                let reason = format!(
                    "whodid can't record this edit, so it was not made: {cause}. \
                     Tell the user, who can also run `whodid pause` to go on unrecorded."
                );
                // A client that has stopped listening needs no answer.
                let _ = writeln!(io::stdout(), "{}", (agent.client().denial)(&reason));
            }
            None if cause.is_empty() => {}
            None => warn(cause),
        }
    }
}

/// Gemini CLI reads standard error as the answer if it is JSON, which this never is.
pub fn warn(cause: &str) {
    let _ = writeln!(io::stderr(), "whodid: not recorded: {cause}");
}
