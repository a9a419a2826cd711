//! Removes the evidence that no root keeps and merges small packs, in short steps between which
//! writers go on.

use super::loose::Loose;
use super::pack::{Inventory, PackId, PackWriter};
use super::packs::{MAX_PACK, Packs};
use crate::disk::Access;
use crate::layout::{Layout, found};
use crate::{Chore, Error, Lock, Result, Selection, Store};
use foldhash::HashSet;
use redb::StorageBackend;
use std::{collections::BTreeSet, ops::ControlFlow};
use whodid_events::{Digest, Position, State};
use whodid_projections::views::EvidenceIndex;

/// Writers wait while so many files are removed.
const STRIDE: usize = 2048;
/// A look-up searches every pack, so they are merged once there are so many more than a sweep left.
const MAX_NEW_PACKS: u64 = 64;
/// Holds the position at which the last whole sweep began, and the number of packs that it left.
/// Losing it costs one more sweep.
const SWEPT: &str = "swept";

struct Sweep<'a> {
    store: &'a Store,
    layout: &'a Layout,
    /// The stored contents to which no event up to `checked` gives a root that keeps them.
    unused: HashSet<Digest>,
    checked: Position,
    removed: HashSet<Digest>,
    has_removed_file: bool,
}

/// Packs that become one.
struct Batch {
    ids: Vec<PackId>,
    size: u64,
    /// It has waste, or more than one pack.
    is_worth_it: bool,
}

impl Store {
    /// Removes the evidence that no root keeps, and returns how many contents that was.
    pub fn sweep(&self) -> Result<u64> {
        let layout = &self.shared.layout;
        let loose = Loose(layout).list()?;
        let mut unused = packed_digests(layout)?;
        unused.extend(&loose);
        let began = self.read(|snapshot| {
            for reference in snapshot.view::<EvidenceIndex>()?.references()? {
                unused.remove(&reference?.1);
            }
            Ok::<_, Error>(snapshot.position())
        })?;
        let removed = HashSet::default();
        let mut sweep =
            Sweep { store: self, layout, unused, checked: began, removed, has_removed_file: false };
        sweep.remove_loose(loose)?;
        sweep.rewrite_packs()?;
        if sweep.has_removed_file {
            layout.disk.sync_filesystem(layout.folder())?;
        }
        let swept = [began.0, Packs(layout).list()?.len() as u64];
        layout.file(SWEPT, Access::Create)?.write(0, swept.map(u64::to_le_bytes).as_flattened())?;
        Ok(sweep.removed.len() as u64)
    }

    /// Whether, since the last whole sweep, any root has let evidence go or many packs were added.
    pub fn is_sweep_due(&self) -> Result<bool> {
        let released =
            self.read(|snapshot| Ok::<_, Error>(snapshot.view::<EvidenceIndex>()?.total()?.released))?;
        let layout = &self.shared.layout;
        let swept = found(layout.file(SWEPT, Access::Read))?.map(|file| file.read_start(16)).transpose()?;
        let [began, packs] = match swept.unwrap_or_default().as_chunks().0 {
            &[began, packs] => [began, packs].map(u64::from_le_bytes),
            _ => [0, 0],
        };
        Ok(released.0 > began || Packs(layout).list()?.len() as u64 > packs.saturating_add(MAX_NEW_PACKS))
    }
}

fn packed_digests(layout: &Layout) -> Result<HashSet<Digest>> {
    let (_no_other_sweep, mut digests) = (Lock::shared(layout, Chore::Sweep)?, HashSet::default());
    for id in Packs(layout).list()? {
        if let Some(inventory) = Inventory::of(layout, id)? {
            digests.extend(inventory.slots.iter().map(|slot| slot.digest));
        }
    }
    Ok(digests)
}

impl Sweep<'_> {
    /// Waits until nobody is storing evidence, and spares what new events refer to.
    fn stop_writers(&mut self) -> Result<Lock> {
        let no_writer = self.store.wait_for(Chore::Sweep)?;
        self.store.read(|snapshot| {
            let since = Selection::after(std::mem::replace(&mut self.checked, snapshot.position()));
            snapshot.each(since, |record| {
                let states =
                    record.event.resources().flat_map(|resource| [&resource.before, &resource.after]);
                for file in states.filter_map(State::kept) {
                    self.unused.remove(&file.digest);
                }
                Ok::<_, Error>(ControlFlow::Continue(()))
            })
        })?;
        Ok(no_writer)
    }

    fn remove_loose(&mut self, mut digests: Vec<Digest>) -> Result<()> {
        digests.retain(|digest| self.unused.contains(digest));
        for stride in digests.chunks(STRIDE) {
            let _no_writer = self.stop_writers()?;
            for digest in stride.iter().filter(|digest| self.unused.contains(digest)) {
                Loose(self.layout).remove(*digest)?;
                self.removed.insert(*digest);
                self.has_removed_file = true;
            }
        }
        Ok(())
    }

    /// Another sweep may move what must go to a new pack, so this lists them until none is new.
    fn rewrite_packs(&mut self) -> Result<()> {
        let mut done = HashSet::default();
        loop {
            let mut new = {
                let _no_other_sweep = Lock::shared(self.layout, Chore::Sweep)?;
                Packs(self.layout).list()?
            };
            new.retain(|id| done.insert(*id));
            if new.is_empty() {
                return Ok(());
            }
            for batch in self.batches(new)? {
                let _no_writer = self.stop_writers()?;
                done.extend(self.rewrite(&batch)?);
            }
        }
    }

    /// The packs that have waste or are small, in batches that each fit one new pack.
    fn batches(&self, ids: BTreeSet<PackId>) -> Result<Vec<Vec<PackId>>> {
        let mut batches = Vec::<Batch>::new();
        for id in ids {
            let Some(inventory) = Inventory::of(self.layout, id)? else { continue };
            let size = inventory.size();
            let has_waste =
                !inventory.is_sound || inventory.slots.iter().any(|slot| self.unused.contains(&slot.digest));
            if !has_waste && size >= MAX_PACK / 2 {
                continue;
            }
            match batches.last_mut().filter(|last| last.size + size <= MAX_PACK && last.ids.len() < STRIDE) {
                Some(last) => {
                    last.ids.push(id);
                    (last.size, last.is_worth_it) = (last.size + size, true);
                }
                None => batches.push(Batch { ids: vec![id], size, is_worth_it: has_waste }),
            }
        }
        Ok(batches.into_iter().filter(|batch| batch.is_worth_it).map(|batch| batch.ids).collect())
    }

    /// Removes packs, once a new one with all that they still keep is durable. Returns the new one.
    /// With no writer at work, one that is not sealed will never be readable.
    fn rewrite(&mut self, ids: &[PackId]) -> Result<Option<PackId>> {
        let mut heir = None;
        for &id in ids {
            let Some(Inventory { pack, slots, .. }) = Inventory::of(self.layout, id)? else { continue };
            for slot in slots {
                if self.unused.contains(&slot.digest) {
                    self.removed.insert(slot.digest);
                } else {
                    PackWriter::get_or_create(&mut heir, self.layout)?
                        .add(slot.digest, &pack.frame(slot)?)?;
                }
            }
        }
        let heir_id = heir.as_ref().map(|heir| heir.id);
        if let Some(heir) = heir {
            heir.seal()?.sync_seal()?;
            self.layout.disk.sync_folder(&self.layout.evidence())?;
        }
        ids.iter().try_for_each(|id| self.layout.remove(id.path(self.layout)))?;
        self.has_removed_file = true;
        Ok(heir_id)
    }
}
