//! Decides which paths get receipts, and which are only counted.

use super::Seen;
use crate::guard::{Standing, WriteScope};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use whodid_events::CanonicalPath;
use whodid_workspace::{Act, Ground, Region, Terrain, Touch};

pub(super) struct Sieve {
    pub scope: Arc<WriteScope>,
    pub terrain: Arc<dyn Terrain>,
    pub own_storage: CanonicalPath,
    pub seen: Mutex<Seen>,
}

/// A touch of a path that gets receipts.
pub(super) struct Wish {
    pub touch: Touch,
    /// It is one end of a move whose other end gets a receipt too, so no content is at stake.
    pub is_carried: bool,
}

impl Sieve {
    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn listed(&self, touches: impl IntoIterator<Item = Touch>) -> Vec<Wish> {
        touches
            .into_iter()
            .filter(|touch| self.lists(touch))
            .map(|touch| Wish { touch, is_carried: false })
            .collect()
    }

    /// The listed ends of a move.
    pub fn ends(&self, from: Touch, to: Touch) -> Vec<Wish> {
        let mut ends = self.listed([from, Touch { act: Act::Arrive, ..to }]);
        if let [source, _] = &mut ends[..] {
            source.is_carried = true;
        }
        ends
    }

    /// Counts the touch if it is not listed.
    pub fn lists(&self, Touch { path, act, is_folder, .. }: &Touch) -> bool {
        if path.is_within(&self.own_storage) {
            return false;
        }
        let is_scratch = self.scope.is_scratch(path)
            || *act == Act::Create && *is_folder && self.scope.leads_to_scratch(path);
        if !is_scratch || self.scope.contains(path) {
            match self.terrain.ground(path, *is_folder) {
                Ground::Plain => return true,
                Ground::Kernel => return false,
                // A violation needs its receipt, wherever it is.
                Ground::Ignored(_) if self.scope.standing(path) == Standing::Outside => return true,
                Ground::Ignored(folder) => {
                    self.seen().ignored.insert(folder);
                }
                Ground::Git => self.seen().wrote_in_git = true,
            }
        }
        self.seen().counts.unlisted += 1;
        false
    }

    /// Whether a new thing outside the scope is a step on the way to a write inside it: a folder
    /// that leads there, or the temporary file of a save by rename.
    pub fn is_on_the_way(&self, Touch { path, act, is_folder, .. }: &Touch) -> bool {
        match act {
            Act::Create => *is_folder && self.scope.reaches(path),
            Act::Draft => path.parent().is_some_and(|folder| self.scope.adjoins(&folder)),
            _ => false,
        }
    }
}
