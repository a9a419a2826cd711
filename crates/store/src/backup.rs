//! A copy of a live store, as of one position.

use crate::copy::Copy;
use crate::layout::Layout;
use crate::{Blobs, Chore, Error, Lock, Progress, Result, Store, error::contain};
use std::path::Path;
use whodid_events::Position;

impl Store {
    /// Makes a store in `folder` that holds every event so far and its evidence, and returns where
    /// its log ends. Writers do not wait for it.
    pub fn backup(&self, folder: &Path, report: &(dyn Fn(Progress) + Sync)) -> Result<Position> {
        let to = Layout::at(self.shared.layout.disk.clone(), folder)?;
        // Taken before the snapshot, so that what the snapshot refers to stays until it is copied.
        let _no_sweep = Lock::shared(&self.shared.layout, Chore::Sweep)?;
        let id = self.read(|snapshot| snapshot.store_id())?;
        let mut end = Position::ZERO;
        contain(|| {
            to.create_filled(Some(id), || {
                let mut copy = Copy::new(&to, 1, &[])?;
                self.read(|snapshot| copy.catch_up(snapshot))?;
                copy.build(&self.shared.options, report)?;
                self.blobs().copy_to(Blobs::new(&to))?;
                end = copy.through;
                Ok::<_, Error>(end)
            })
        })?;
        Ok(end)
    }
}
