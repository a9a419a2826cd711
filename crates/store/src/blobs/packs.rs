//! All the packs of a store: finding a content in them, and adding a group.

use super::pack::{Key, Opened, Pack, PackId, PackWriter, Slot, key};
use super::{Durability, LEVEL, expand};
use crate::disk::Access;
use crate::layout::{Layout, found};
use crate::{Result, lock};
use foldhash::{HashMap, HashSet};
use redb::StorageBackend;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use whodid_events::{Digest, FileState};

/// A group goes on in a new pack past this size, since writers wait while a sweep copies one.
pub const MAX_PACK: u64 = 16 << 20;

/// The keys of the sealed packs that this process last saw.
pub type Catalog = Mutex<Arc<Known>>;

type Known = BTreeMap<PackId, Arc<[Key]>>;

#[derive(Clone, Copy)]
pub struct Packs<'a>(pub &'a Layout);

impl<'a> Packs<'a> {
    pub fn get(self, file: &FileState) -> Result<Option<Vec<u8>>> {
        self.find(file.digest, |_, pack, slot| Ok(expand(&pack.frame(slot)?, file)))
    }

    pub fn has(self, digest: Digest) -> Result<bool> {
        Ok(self.find(digest, |_, _, _| Ok(Some(())))?.is_some())
    }

    pub fn writer(self) -> Result<GroupWriter<'a>> {
        Ok(GroupWriter {
            packs: self,
            known: self.read_catalog()?,
            compressor: zstd::bulk::Compressor::new(LEVEL)?,
            open: None,
            homes: HashMap::default(),
            relied_on: HashSet::default(),
        })
    }

    /// The packs that are there, sealed or not.
    pub fn list(self) -> Result<BTreeSet<PackId>> {
        let names = found(self.0.disk.list(&self.0.evidence()))?.unwrap_or_default();
        Ok(names.iter().filter_map(|name| PackId::of_file(name)).collect())
    }

    pub fn copy_to(self, to: Packs) -> Result<()> {
        for id in self.list()? {
            if let Opened::Sealed(pack) = Pack::open(self.0, id, Access::Read)? {
                to.0.file(id.path(to.0), Access::Create)?.write(0, &pack.bytes()?)?;
            }
        }
        Ok(())
    }

    pub fn any_is_damaged(self) -> Result<bool> {
        for id in self.list()? {
            match Pack::open(self.0, id, Access::Read)? {
                Opened::Sealed(pack) if !pack.has_intact_index()? => return Ok(true),
                Opened::Damaged => return Ok(true),
                Opened::Sealed(_) | Opened::Unsealed | Opened::Gone => {}
            }
        }
        Ok(false)
    }

    /// What `take` makes of the first copy of `digest` that it can use.
    ///
    /// Readers hold no lock, so a sweep may move a content to a new pack meanwhile. A miss counts
    /// only if the packs are the same afterwards.
    fn find<T>(self, digest: Digest, take: impl Take<T>) -> Result<Option<T>> {
        let mut known = lock(&self.0.packs).clone();
        loop {
            if let Some(taken) = self.find_among(&known, digest, &take)? {
                return Ok(Some(taken));
            }
            let now = self.read_catalog()?;
            if now.keys().eq(known.keys()) {
                return Ok(None);
            }
            known = now;
        }
    }

    fn find_among<T>(self, known: &Known, digest: Digest, take: impl Take<T>) -> Result<Option<T>> {
        let wanted = key(digest);
        for (&id, keys) in known {
            let first = keys.partition_point(|key| *key < wanted);
            let count = keys[first..].iter().take_while(|key| **key == wanted).count();
            if count > 0
                && let Opened::Sealed(pack) = Pack::open(self.0, id, Access::Read)?
            {
                for slot in pack.slots(first..first + count)? {
                    if slot.digest == digest
                        && let Some(taken) = take(id, &pack, slot)?
                    {
                        return Ok(Some(taken));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Reads the keys of new packs, and lets go of those that are gone.
    fn read_catalog(self) -> Result<Arc<Known>> {
        let earlier = lock(&self.0.packs).clone();
        let (mut known, mut listed) = (Known::new(), self.list()?);
        while let Some(id) = listed.pop_first() {
            let keys = match earlier.get(&id) {
                Some(keys) => keys.clone(),
                None => match Pack::open(self.0, id, Access::Read)? {
                    Opened::Sealed(pack) => pack.keys()?.into(),
                    Opened::Unsealed | Opened::Damaged => continue,
                    // A sweep has moved its contents to a pack that the list may lack.
                    Opened::Gone => {
                        listed = self.list()?;
                        listed.retain(|other| *other != id && !known.contains_key(other));
                        continue;
                    }
                },
            };
            known.insert(id, keys);
        }
        let known = Arc::new(known);
        *lock(&self.0.packs) = known.clone();
        Ok(known)
    }
}

/// Makes something of one copy of a content, or passes over it.
trait Take<T>: Fn(PackId, &Pack, Slot) -> Result<Option<T>> {}

impl<T, F: Fn(PackId, &Pack, Slot) -> Result<Option<T>>> Take<T> for F {}

/// Packs the contents of one group that no pack holds yet.
pub struct GroupWriter<'a> {
    packs: Packs<'a>,
    known: Arc<Known>,
    compressor: zstd::bulk::Compressor<'static>,
    open: Option<PackWriter>,
    /// The pack of each content so far.
    homes: HashMap<Digest, PackId>,
    /// The packs, old or new, that hold a content which must be durable.
    relied_on: HashSet<PackId>,
}

impl GroupWriter<'_> {
    pub fn put(&mut self, file: &FileState, content: &[u8], durability: Durability) -> Result<()> {
        let home = match self.home_of(file)? {
            Some(home) => home,
            None => self.add(file.digest, content)?,
        };
        self.homes.insert(file.digest, home);
        if durability == Durability::Synced {
            self.relied_on.insert(home);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let layout = self.packs.0;
        self.open.map(PackWriter::seal).transpose()?;
        for &id in &self.relied_on {
            let Opened::Sealed(pack) = Pack::open(layout, id, Access::Write)? else {
                return Err(crate::Error::Damaged("a pack of evidence was lost while it was in use"));
            };
            pack.sync_seal()?;
        }
        if !self.relied_on.is_empty() {
            layout.disk.sync_folder(&layout.evidence())?;
        }
        Ok(())
    }

    fn home_of(&self, file: &FileState) -> Result<Option<PackId>> {
        if let Some(&home) = self.homes.get(&file.digest) {
            return Ok(Some(home));
        }
        let if_intact = |id, pack: &Pack, slot| Ok(expand(&pack.frame(slot)?, file).map(|_| id));
        self.packs.find_among(&self.known, file.digest, if_intact)
    }

    fn add(&mut self, digest: Digest, content: &[u8]) -> Result<PackId> {
        self.open.take_if(|full| full.size() > MAX_PACK).map(PackWriter::seal).transpose()?;
        let pack = PackWriter::get_or_create(&mut self.open, self.packs.0)?;
        pack.add(digest, &self.compressor.compress(content)?)?;
        Ok(pack.id)
    }
}
