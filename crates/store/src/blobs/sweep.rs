//! Removes the evidence that no root keeps, in short steps between which writers go on.

use super::loose::Loose;
use super::pack::{Opened, Pack, PackId, PackWriter};
use super::packs::Packs;
use crate::disk::Access;
use crate::layout::{Layout, found};
use crate::{Chore, Error, Lock, Result, Selection, Store};
use foldhash::HashSet;
use redb::StorageBackend;
use std::ops::ControlFlow;
use whodid_events::{Digest, Position, State};
use whodid_projections::views::EvidenceIndex;

/// Writers wait while so many loose files are removed.
const STRIDE: usize = 2048;
/// Holds the position at which the last whole sweep began. Losing it costs one more sweep.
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
        sweep.thin_packs()?;
        if sweep.has_removed_file {
            layout.disk.sync_filesystem(layout.folder())?;
        }
        layout.file(SWEPT, Access::Create)?.write(0, &began.0.to_le_bytes())?;
        Ok(sweep.removed.len() as u64)
    }

    /// Whether any root has let evidence go since the last whole sweep.
    pub fn is_sweep_due(&self) -> Result<bool> {
        let released =
            self.read(|snapshot| Ok::<_, Error>(snapshot.view::<EvidenceIndex>()?.total()?.released))?;
        let swept = found(self.shared.layout.file(SWEPT, Access::Read))?
            .map(|file| file.read_start(8))
            .transpose()?;
        Ok(released.0 > swept.and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes))
    }
}

fn packed_digests(layout: &Layout) -> Result<HashSet<Digest>> {
    let (_no_other_sweep, mut digests) = (Lock::shared(layout, Chore::Sweep)?, HashSet::default());
    for id in Packs(layout).list()? {
        if let Opened::Sealed(pack) = Pack::open(layout, id, Access::Read)? {
            digests.extend(pack.all_slots()?.iter().map(|slot| slot.digest));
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
    fn thin_packs(&mut self) -> Result<()> {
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
            for id in new {
                if self.has_waste(id)? {
                    let _no_writer = self.stop_writers()?;
                    done.extend(self.thin(id)?);
                }
            }
        }
    }

    fn has_waste(&self, id: PackId) -> Result<bool> {
        Ok(match Pack::open(self.layout, id, Access::Read)? {
            Opened::Sealed(pack) => pack.all_slots()?.iter().any(|slot| self.unused.contains(&slot.digest)),
            Opened::Unsealed | Opened::Damaged => true,
            Opened::Gone => false,
        })
    }

    /// Removes a pack that has waste, once a new one with the rest is durable. Returns the new one.
    /// With no writer at work, one that is not sealed will never be readable.
    fn thin(&mut self, id: PackId) -> Result<Option<PackId>> {
        let mut heir = None;
        if let Opened::Sealed(pack) = Pack::open(self.layout, id, Access::Read)? {
            let (waste, kept): (Vec<_>, Vec<_>) =
                pack.all_slots()?.into_iter().partition(|slot| self.unused.contains(&slot.digest));
            if waste.is_empty() {
                return Ok(None);
            } else if !kept.is_empty() {
                let mut new = PackWriter::create(self.layout)?;
                heir = Some(new.id);
                kept.into_iter().try_for_each(|slot| new.add(slot.digest, &pack.frame(slot)?))?;
                new.seal()?.sync_seal()?;
                self.layout.disk.sync_folder(&self.layout.evidence())?;
            }
            self.removed.extend(waste.iter().map(|slot| slot.digest));
        }
        self.layout.remove(id.path(self.layout))?;
        self.has_removed_file = true;
        Ok(heir)
    }
}
