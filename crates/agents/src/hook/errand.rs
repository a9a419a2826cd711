//! What a hook has to record, and the one way in which it does, in its own process or the watcher's.

use crate::call::{Delivery, Happening};
use crate::driver;
use serde::{Deserialize, Serialize};
use std::path::Path;
use whodid::{Config, DenialKind, Error, Ledger, SessionId, Upkeep};

/// What a hook knows besides its payload.
#[derive(Clone, Serialize, Deserialize)]
pub struct Errand {
    /// The guarded run that the client was started in.
    pub within: Option<String>,
    /// If not, only a conversation that is being recorded already is recorded here.
    pub is_enabled: bool,
}

/// Why a delivery was not recorded.
#[derive(Serialize, Deserialize)]
pub struct Setback {
    pub kind: SetbackKind,
    pub cause: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum SetbackKind {
    /// The ledger has recorded a denial.
    Denied,
    NoStore,
    Crash,
    BadInput,
}

pub async fn open(store: &Path, config: Config) -> whodid::Result<Ledger> {
    // The agent's own permissions decide what it may edit.
    Ledger::builder(store).config(config).grant("/").upkeep(Upkeep::Minimal).open().await
}

impl Errand {
    /// A conversation that is being recorded stays so when it moves to another folder.
    pub async fn is_wanted(&self, ledger: &Ledger, delivery: &Delivery) -> whodid::Result<bool> {
        if self.is_enabled {
            return Ok(true);
        }
        match driver::known(ledger, &delivery.actor.root_id()).await? {
            Some(root) => root.is_recording().await,
            None => Ok(false),
        }
    }

    /// Returns whether this is a good moment for upkeep.
    pub async fn record(&self, ledger: &Ledger, delivery: Delivery) -> whodid::Result<bool> {
        let is_start =
            delivery.actor.subagents.is_empty() && matches!(delivery.happenings[..], [Happening::Began]);
        let within = self.within.as_deref().map(SessionId::from);
        driver::record(ledger, delivery, within.as_ref()).await.map(|()| is_start)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        let kind = match (&error, error.denial()) {
            (_, Some(DenialKind::Budget | DenialKind::OwnStorage | DenialKind::Retired)) => {
                SetbackKind::Denied
            }
            (Error::Store(_) | Error::Config(_), _) => SetbackKind::NoStore,
            (Error::CutShort, _) => SetbackKind::Crash,
            _ => SetbackKind::BadInput,
        };
        Self {
            kind,
            cause: error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}")),
        }
    }
}
