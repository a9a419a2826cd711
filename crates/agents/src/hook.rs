//! One run of a hook's process. Whatever goes wrong, it ends in time, and loses nothing silently.
//!
//! At each moment the hook knows what it would owe if it stopped then: a gap, and for an edit a
//! denial. A failure, a panic and the watchdog all pay that same debt, and only one of them does.

use crate::call::{Delivery, Effect, Happening};
use crate::{Agent, Reach, Switches, driver};
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use whodid::host::CanonicalPath;
use whodid::{Config, DenialKind, Error, GapNote, GapReason, Ledger, Limits, Places, SessionId, Upkeep};

/// The flag with which `init` installs hooks.
pub const IF_ENABLED: &str = "--if-enabled";

/// Where a hook records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Wherever it runs, as when the user wired it up by hand.
    Always,
    /// Where `init` has enabled it.
    IfEnabled,
}

/// Reads a payload from standard input and records it. Standard output gets a denial or nothing.
///
/// At the deadline, this ends the process with status 0. Without an `agent`, it only leaves a gap.
pub fn run(agent: Option<Agent>, scope: Scope) {
    let Ok(places) = Places::of_user() else { return warn("the home folder is not known") };
    let (here, config) =
        (std::env::current_dir().unwrap_or_else(|_| "/".into()), Config::load(&places.settings));
    let limits = config.as_ref().map_or_else(|_| Limits::default(), |config| config.limits.clone());
    let note =
        GapNote { reason: GapReason::BadInput, session: None, folder: Some(CanonicalPath::new(&here)) };
    let debt =
        Debt { store: places.store.clone(), owed: Arc::new(Mutex::new(Some(Owed { note, denier: None }))) };
    debt.watch(limits.hook_time);
    let within = std::env::var("WHODID_SESSION").ok().filter(|id| !id.is_empty()).map(SessionId::from);
    let hook = Hook { scope, places, within, debt: debt.clone() };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut payload = Vec::new();
        let delivery = match read(agent, &here, limits.payload, &mut payload) {
            Ok(delivery) if delivery.happenings.is_empty() => return debt.forgive(),
            Ok(delivery) => delivery,
            Err(cause) => {
                if let Some(session) = agent.and_then(|agent| agent.conversation_in(&payload)) {
                    debt.owe_to(session);
                }
                return debt.pay(GapReason::BadInput, &cause);
            }
        };
        drop(payload);
        debt.owe_for(&delivery);
        // Dropping the runtime waits for the store to close, so that the next hook need not repair it.
        match tokio::runtime::Builder::new_current_thread().enable_time().build() {
            Ok(runtime) => runtime.block_on(hook.deliver(delivery, config.map_err(Error::from))),
            Err(error) => debt.pay(GapReason::Crash, &error.to_string()),
        }
    }));
    if outcome.is_err() {
        debt.never_deny();
        debt.pay(GapReason::Crash, "the hook crashed");
    }
}

fn read(agent: Option<Agent>, here: &Path, limit: u64, payload: &mut Vec<u8>) -> Result<Delivery, String> {
    let mut input = io::stdin().lock();
    (&mut input).take(limit.saturating_add(1)).read_to_end(payload).map_err(|error| error.to_string())?;
    if payload.len() as u64 > limit {
        // A client may take a broken pipe for a failure of the hook.
        let _ = io::copy(&mut input, &mut io::sink());
        return Err(format!("the payload is larger than the payload limit of {limit} bytes"));
    }
    let agent = agent.ok_or("name the agent: claude, codex, opencode or gemini")?;
    agent.read_payload(payload, here).map_err(|error| error.to_string())
}

struct Hook {
    scope: Scope,
    places: Places,
    within: Option<SessionId>,
    debt: Debt,
}

impl Hook {
    async fn deliver(&self, delivery: Delivery, config: whodid::Result<Config>) {
        let switches = Switches::of(&self.places);
        let is_enabled = self.scope == Scope::Always || self.within.is_some() || {
            let workspace = whodid::workspace_of(&delivery.cwd).await;
            switches.is_enabled(workspace.as_ref().map_or(Reach::Everywhere, Reach::Project))
        };
        let is_call = delivery
            .happenings
            .iter()
            .any(|told| matches!(told, Happening::Before(_) | Happening::After(..)));
        if !is_enabled {
            self.debt.owe_only_if_known();
        }
        if !(is_enabled || self.places.store.exists()) || switches.is_paused() && !is_call {
            return self.debt.forgive();
        } else if switches.is_paused() {
            self.debt.never_deny();
            return self.debt.pay(GapReason::Paused, "");
        }
        match self.record(delivery, config, is_enabled).await {
            Ok(()) => self.debt.forgive(),
            Err(error) => self.fail(&error),
        }
    }

    async fn record(
        &self,
        delivery: Delivery,
        config: whodid::Result<Config>,
        is_enabled: bool,
    ) -> whodid::Result<()> {
        // The agent's own permissions decide what it may edit.
        let ledger = Ledger::builder(&self.places.store).config(config?).grant("/").upkeep(Upkeep::Minimal);
        let ledger = ledger.open().await?;
        if !is_enabled {
            // A conversation that is being recorded stays so when it moves to another folder.
            match driver::known(&ledger, &delivery.actor.root_id()).await? {
                Some(root) if root.is_recording().await? => self.debt.owe_for(&delivery),
                _ => return Ok(()),
            }
        }
        let is_start =
            delivery.actor.subagents.is_empty() && matches!(delivery.happenings[..], [Happening::Began]);
        driver::record(&ledger, delivery, self.within.as_ref()).await?;
        self.debt.forgive();
        if is_start { ledger.upkeep().await } else { Ok(()) }
    }

    fn fail(&self, error: &Error) {
        let cause = error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"));
        let reason = match (error, error.denial()) {
            (_, Some(DenialKind::Budget | DenialKind::OwnStorage | DenialKind::Retired)) => {
                // The ledger has recorded the denial, so a stopped edit leaves nothing unknown.
                if self.debt.deny_without_gap(&cause) {
                    return;
                }
                GapReason::Budget
            }
            (Error::Store(_) | Error::Config(_), _) => GapReason::StoreUnavailable,
            _ => {
                self.debt.never_deny();
                if matches!(error, Error::CutShort) { GapReason::Crash } else { GapReason::BadInput }
            }
        };
        self.debt.pay(reason, &cause);
    }
}

/// What the hook owes unless its payload gets recorded.
#[derive(Clone)]
struct Debt {
    store: PathBuf,
    owed: Arc<Mutex<Option<Owed>>>,
}

struct Owed {
    note: GapNote,
    /// The client that is about to make an edit, and must be stopped.
    denier: Option<Agent>,
}

impl Debt {
    fn with<T>(&self, change: impl FnOnce(&mut Option<Owed>) -> T) -> T {
        change(&mut self.owed.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn watch(&self, time: std::time::Duration) {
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

    fn owe_for(&self, Delivery { actor, cwd, happenings }: &Delivery) {
        let is_edit = |told: &Happening| matches!(told, Happening::Before(call) if matches!(call.effect, Effect::Edits(..)));
        let (session, folder) = (Some(actor.root_id()), Some(CanonicalPath::new(cwd)));
        let note = GapNote { reason: GapReason::Crash, session, folder };
        self.with(|owed| {
            *owed = Some(Owed { note, denier: happenings.iter().any(is_edit).then_some(actor.agent) })
        });
    }

    /// The gap goes to `session` alone, however long that has been idle.
    fn owe_to(&self, session: SessionId) {
        self.with(|owed| owed.iter_mut().for_each(|owed| owed.note.session = Some(session.clone())));
        self.owe_only_if_known();
    }

    /// A note without a folder starts no session.
    fn owe_only_if_known(&self) {
        self.with(|owed| owed.iter_mut().for_each(|owed| (owed.note.folder, owed.denier) = (None, None)));
    }

    fn never_deny(&self) {
        self.with(|owed| owed.iter_mut().for_each(|owed| owed.denier = None));
    }

    fn forgive(&self) {
        self.with(|owed| *owed = None);
    }

    /// Returns whether there was an edit to stop.
    fn deny_without_gap(&self, cause: &str) -> bool {
        self.with(|owed| {
            owed.take_if(|owed| owed.denier.is_some()).inspect(|owed| owed.answer(cause)).is_some()
        })
    }

    /// The lock is held throughout, so that the process does not end halfway.
    fn pay(&self, reason: GapReason, cause: &str) {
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
fn warn(cause: &str) {
    let _ = writeln!(io::stderr(), "whodid: not recorded: {cause}");
}
