//! Hands a hook's work to the watcher, which has the store open and commits many hooks' work at once.

use super::errand::{self, Errand, Setback, SetbackKind};
use crate::Agent;
use serde::{Deserialize, Serialize};
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use tokio::runtime::Handle;
use whodid::internal::{in_place, send_errand, take_errands, take_in_gap_notes};
use whodid::{Config, Ledger, Limits, Places, Watcher};

/// One line of JSON, which the payload follows.
#[derive(Serialize, Deserialize)]
struct Heading {
    agent: String,
    here: PathBuf,
    errand: Errand,
}

type Answer = Result<(), Setback>;

/// `None` if the hook must do the work itself. What the watcher has done of it then counts once.
pub(super) fn hand_over(
    places: &Places,
    (agent, here, payload): (Agent, &Path, &[u8]),
    errand: &Errand,
    limits: &Limits,
) -> Option<Answer> {
    let heading = Heading { agent: agent.as_str().into(), here: here.into(), errand: errand.clone() };
    let heading = serde_json::to_vec(&heading).ok()?;
    let answer = send_errand(&places.store, || kin(places), &[&heading, b"\n", payload], limits)?;
    serde_json::from_slice(&answer).ok()
}

/// Has `watcher` do the work of this user's hooks. It must be called in a runtime.
pub fn take_over(watcher: &mut Watcher, places: Places) -> whodid::Result<()> {
    let kin = kin(&places);
    let resident = Resident { places, runtime: Handle::current(), ledger: Mutex::default() };
    take_errands(watcher, &kin, move |question| serde_json::to_vec(&resident.answer(question)?).ok())
}

struct Resident {
    places: Places,
    runtime: Handle,
    ledger: Mutex<Option<(Config, Ledger)>>,
}

impl Resident {
    /// Whatever may be wrong with this process alone is left to the hook to try.
    fn answer(&self, question: &[u8]) -> Option<Answer> {
        let (heading, payload) = question.split_at(memchr::memchr(b'\n', question)?);
        let Heading { agent, here, errand } = serde_json::from_slice(heading).ok()?;
        let delivery = Agent::named(&agent)?.read_payload(&payload[1..], &here).ok()?;
        let ledger = self.ledger()?;
        in_place(&self.runtime, async {
            take_in_gap_notes(&ledger).await.ok()?;
            if !errand.is_wanted(&ledger, &delivery).await.ok()? {
                return Some(Ok(()));
            }
            // The process that hosts the watcher does the upkeep.
            match errand.record(&ledger, delivery).await.map_err(Setback::from) {
                Err(Setback { kind: SetbackKind::NoStore | SetbackKind::Crash, .. }) => None,
                // What the hook owes for it depends on a look-up that it has not made.
                Err(_) if !errand.is_enabled => None,
                recorded => Some(recorded.map(drop)),
            }
        })
    }

    /// A hook reads the settings each time, so this does too.
    fn ledger(&self) -> Option<Ledger> {
        let config = Config::load(&self.places.settings).ok()?;
        let mut open = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        if open.as_ref().is_none_or(|(used, _)| *used != config) {
            let ledger = in_place(&self.runtime, errand::open(&self.places.store, config.clone())).ok()?;
            *open = Some((config, ledger));
        }
        open.as_ref().map(|(_, ledger)| ledger.clone())
    }
}

/// Only the very same program, with the same settings, is sure to record the same.
fn kin(places: &Places) -> Vec<u8> {
    let program =
        std::fs::metadata("/proc/self/exe").map(|found| [found.dev(), found.ino()]).unwrap_or_default();
    let settings = std::path::absolute(&places.settings).unwrap_or_default();
    [program.map(u64::to_le_bytes).as_flattened(), settings.as_os_str().as_bytes()].concat()
}
