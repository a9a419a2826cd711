//! One run of a hook's process. Whatever goes wrong, it ends in time, and loses nothing silently.

mod debt;
mod errand;
#[cfg(target_os = "linux")]
mod relay;

#[cfg(target_os = "linux")]
pub use relay::take_over;

use crate::call::{Delivery, Happening};
use crate::{Agent, Reach, Switches};
use debt::{Debt, warn};
use errand::{Errand, Setback};
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use whodid::internal::in_place;
use whodid::{Config, ConfigError, GapReason, Limits, Places};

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
    let debt = Debt::new(&places.store, &here);
    debt.watch(limits.hook_time);
    let hook = Hook { scope, places, here, limits, debt: debt.clone() };
    if catch_unwind(AssertUnwindSafe(|| hook.run(agent, config))).is_err() {
        debt.never_deny();
        debt.pay(GapReason::Crash, "the hook crashed");
    }
}

struct Hook {
    scope: Scope,
    places: Places,
    here: PathBuf,
    limits: Limits,
    debt: Debt,
}

impl Hook {
    fn run(&self, agent: Option<Agent>, config: Result<Config, ConfigError>) {
        let mut payload = Vec::new();
        let delivery = match self.read(agent, &mut payload) {
            Ok(delivery) if delivery.happenings.is_empty() => return self.debt.forgive(),
            Ok(delivery) => delivery,
            Err(cause) => {
                if let Some(session) = agent.and_then(|agent| agent.conversation_in(&payload)) {
                    self.debt.owe_to(session);
                }
                return self.debt.pay(GapReason::BadInput, &cause);
            }
        };
        self.debt.owe_for(&delivery);
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_time().build() {
            Ok(runtime) => runtime,
            Err(error) => return self.debt.pay(GapReason::Crash, &error.to_string()),
        };
        let Some(errand) = in_place(runtime.handle(), self.errand(&delivery)) else { return };
        #[cfg(target_os = "linux")]
        {
            let told = (delivery.actor.agent, &*self.here, &*payload);
            if let Some(answer) = relay::hand_over(&self.places, told, &errand, &self.limits) {
                return self.debt.settle(answer);
            }
        }
        drop(payload);
        let recorded = in_place(runtime.handle(), async { self.record(&errand, delivery, config?).await });
        self.debt.settle(recorded.map_err(Setback::from));
    }

    fn read(&self, agent: Option<Agent>, payload: &mut Vec<u8>) -> Result<Delivery, String> {
        let (mut input, limit) = (io::stdin().lock(), self.limits.payload);
        (&mut input).take(limit.saturating_add(1)).read_to_end(payload).map_err(|error| error.to_string())?;
        if payload.len() as u64 > limit {
            // A client may take a broken pipe for a failure of the hook.
            let _ = io::copy(&mut input, &mut io::sink());
            return Err(format!("the payload is larger than the payload limit of {limit} bytes"));
        }
        let agent = agent.ok_or("name the agent: claude, codex, opencode or gemini")?;
        agent.read_payload(payload, &self.here).map_err(|error| error.to_string())
    }

    /// `None` if the switches say that nothing is recorded. The debt is then settled.
    async fn errand(&self, delivery: &Delivery) -> Option<Errand> {
        let switches = Switches::of(&self.places);
        let within = std::env::var("WHODID_SESSION").ok().filter(|id| !id.is_empty());
        let is_enabled = self.scope == Scope::Always || within.is_some() || {
            let workspace = whodid::internal::workspace_of(&delivery.cwd).await;
            switches.is_enabled(workspace.as_ref().map_or(Reach::Everywhere, Reach::Project))
        };
        if !is_enabled {
            self.debt.owe_only_if_known();
        }
        let is_call = |told: &Happening| matches!(told, Happening::Before(_) | Happening::After(..));
        if !(is_enabled || self.places.store.exists()) {
            self.debt.forgive();
        } else if !switches.is_paused() {
            return Some(Errand { within, is_enabled });
        } else if delivery.happenings.iter().any(is_call) {
            self.debt.never_deny();
            self.debt.pay(GapReason::Paused, "");
        } else {
            self.debt.forgive();
        }
        None
    }

    async fn record(&self, errand: &Errand, delivery: Delivery, config: Config) -> whodid::Result<()> {
        let ledger = errand::open(&self.places.store, config).await?;
        if !errand.is_wanted(&ledger, &delivery).await? {
            return Ok(());
        }
        self.debt.owe_for(&delivery);
        let is_time_for_upkeep = errand.record(&ledger, delivery).await?;
        self.debt.forgive();
        if is_time_for_upkeep { ledger.upkeep().await } else { Ok(()) }
    }
}
