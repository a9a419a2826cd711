//! One file for one content, named by its digest.
//!
//! A file is written in place, so a kill leaves no temporary file.

use super::{Durability, LEVEL, expand, holds};
use crate::Result;
use crate::disk::{Access, Handle};
use crate::layout::{Layout, found};
use redb::StorageBackend;
use std::{ops::Bound::Included, path::PathBuf};
use whodid_events::{Digest, FileState};

#[derive(Clone, Copy)]
pub struct Loose<'a>(pub &'a Layout);

pub struct LooseWriter<'a> {
    loose: Loose<'a>,
    unsynced: Vec<(Handle, Digest)>,
}

impl<'a> Loose<'a> {
    pub fn get(self, file: &FileState) -> Result<Option<Vec<u8>>> {
        let Some(handle) = self.open(file.digest)? else { return Ok(None) };
        Ok(expand(&read(&handle, file)?, file))
    }

    pub fn has(self, digest: Digest) -> Result<bool> {
        let Some(handle) = self.open(digest)? else { return Ok(false) };
        Ok(handle.len()? > 0)
    }

    pub fn writer(self) -> LooseWriter<'a> {
        LooseWriter { loose: self, unsynced: Vec::new() }
    }

    pub fn list(self) -> Result<Vec<Digest>> {
        let mut digests = Vec::new();
        for shard in self.0.shards() {
            let names = found(self.0.disk.list(&shard))?.unwrap_or_default();
            let hashes = names.iter().filter_map(|name| blake3::Hash::from_hex(name.as_encoded_bytes()).ok());
            digests.extend(hashes.map(|hash| Digest(hash.into())));
        }
        Ok(digests)
    }

    pub fn remove(self, digest: Digest) -> Result<()> {
        Ok(self.0.remove(self.path(digest))?)
    }

    pub fn copy_to(self, to: Loose) -> Result<()> {
        for digest in self.list()? {
            let Some(file) = self.open(digest)? else { continue };
            file.lock_shared_range(Included(0), Included(0))?;
            to.0.file(to.path(digest), Access::Create)?.write(0, &file.read_start(u64::MAX)?)?;
        }
        Ok(())
    }

    fn open(self, digest: Digest) -> Result<Option<Handle>> {
        Ok(found(self.0.file(self.path(digest), Access::Read))?)
    }

    fn create(self, digest: Digest) -> Result<Handle> {
        if let Some(handle) = found(self.0.file(self.path(digest), Access::Create))? {
            return Ok(handle);
        }
        self.0.disk.create_folder(&self.shard(digest))?;
        Ok(self.0.file(self.path(digest), Access::Create)?)
    }

    fn shard(self, digest: Digest) -> PathBuf {
        self.0.shard(digest.0[0] >> 4)
    }

    fn path(self, digest: Digest) -> PathBuf {
        self.shard(digest).join(blake3::Hash::from(digest.0).to_hex().as_str())
    }
}

impl LooseWriter<'_> {
    pub fn put(&mut self, file: &FileState, content: &[u8], durability: Durability) -> Result<()> {
        let handle = self.loose.create(file.digest)?;
        handle.lock_range(Included(0), Included(0))?;
        let stored = read(&handle, file)?;
        if !holds(&stored, file) {
            let frame = zstd::bulk::compress(content, LEVEL)?;
            handle.write(0, &frame)?;
            if handle.len()? > frame.len() as u64 {
                handle.set_len(frame.len() as u64)?;
            }
        } else if durability == Durability::Synced {
            // After a failed sync the kernel may hold these pages as clean. Writing dirties them.
            handle.write(0, &stored)?;
        }
        handle.unlock_range(Included(0), Included(0))?;
        if durability == Durability::Synced {
            self.unsynced.push((handle, file.digest));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        for (handle, _) in &self.unsynced {
            handle.sync_data()?;
        }
        for (_, digest) in &self.unsynced {
            self.loose.0.disk.sync_folder(&self.loose.shard(*digest))?;
        }
        Ok(())
    }
}

fn read(handle: &Handle, file: &FileState) -> Result<Vec<u8>> {
    Ok(handle.read_start(zstd::zstd_safe::compress_bound(file.size as usize) as u64)?)
}
