//! Evidence: one compressed file for each content, named by its digest.
//!
//! A file is written in place, so a kill leaves no temporary file. Every read checks the digest,
//! so a torn file counts as missing and the next writer mends it.

use crate::disk::{Access, Handle};
use crate::layout::{Layout, found};
use crate::{Chore, Error, Lock, Result, Selection, Store};
use foldhash::HashSet;
use redb::StorageBackend;
use std::ops::{Bound::Included, ControlFlow};
use std::path::PathBuf;
use whodid_events::{Digest, Event, FileState, State};
use whodid_projections::views::EvidenceIndex;

/// Past this many files, one sync of the filesystem is cheaper than one for each.
const MAX_SYNCS: usize = 16;
/// Writers wait while so many files are removed.
const SWEEP_STRIDE: usize = 2048;

/// Holds the position at which the last whole sweep began. Losing it costs one more sweep.
const SWEPT: &str = "swept";

/// The evidence of a store.
#[derive(Clone, Copy)]
pub struct Blobs<'a>(&'a Layout);

/// Whether a content must survive a power loss.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// It must, by the time [`BlobWriter::finish`] returns.
    Synced,
    /// It need not.
    Unsynced,
}

/// Stores contents. The event that refers to them must be in the log first, so that a sweep either
/// sees it or ends before this begins.
pub struct BlobWriter<'a> {
    blobs: Blobs<'a>,
    unsynced: Vec<(Handle, Digest)>,
    _no_sweep: Lock,
}

impl<'a> Blobs<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        Self(layout)
    }

    /// The content of `file`, unless it is missing or damaged.
    pub fn get(&self, file: &FileState) -> Result<Option<Vec<u8>>> {
        let Some(handle) = found(self.0.file(self.path(file.digest), Access::Read))? else { return Ok(None) };
        Ok(unpack(&read(&handle, file)?, file))
    }

    /// Whether there is a file for `digest`, without reading it.
    pub fn has(&self, digest: Digest) -> Result<bool> {
        let file = found(self.0.file(self.path(digest), Access::Read))?;
        Ok(file.map(|file| file.len()).transpose()?.is_some_and(|len| len > 0))
    }

    /// Begins to store contents.
    pub fn writer(self) -> Result<BlobWriter<'a>> {
        Ok(BlobWriter { blobs: self, unsynced: Vec::new(), _no_sweep: Lock::shared(self.0, Chore::Sweep)? })
    }

    /// Copies every file to the store `to`, without making it durable. The caller keeps sweeps away.
    pub(crate) fn copy_to(&self, to: Blobs) -> Result<()> {
        for digest in self.list()? {
            let Some(file) = found(self.0.file(self.path(digest), Access::Read))? else { continue };
            file.lock_shared_range(Included(0), Included(0))?;
            to.0.file(to.path(digest), Access::Create)?.write(0, &file.read_start(u64::MAX)?)?;
        }
        Ok(())
    }

    fn shard(&self, digest: Digest) -> PathBuf {
        self.0.shard(digest.0[0] >> 4)
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.shard(digest).join(blake3::Hash::from(digest.0).to_hex().as_str())
    }

    fn list(&self) -> Result<HashSet<Digest>> {
        let mut digests = HashSet::default();
        for shard in self.0.shards() {
            let names = found(self.0.disk.list(&shard))?.unwrap_or_default();
            let hashes = names.iter().filter_map(|name| blake3::Hash::from_hex(name.as_encoded_bytes()).ok());
            digests.extend(hashes.map(|hash| Digest(hash.into())));
        }
        Ok(digests)
    }
}

fn read(handle: &Handle, file: &FileState) -> Result<Vec<u8>> {
    Ok(handle.read_start(zstd::zstd_safe::compress_bound(file.size as usize) as u64)?)
}

fn unpack(packed: &[u8], file: &FileState) -> Option<Vec<u8>> {
    let content = (!packed.is_empty()).then(|| zstd::bulk::decompress(packed, file.size as usize).ok());
    content.flatten().filter(|content| Digest::of(content) == file.digest)
}

impl BlobWriter<'_> {
    /// Stores the content of `file`, unless it is there.
    pub fn put(&mut self, file: &FileState, content: &[u8], durability: Durability) -> Result<()> {
        let (layout, path) = (self.blobs.0, self.blobs.path(file.digest));
        let handle = match found(layout.file(&path, Access::Create))? {
            Some(handle) => handle,
            None => layout
                .disk
                .create_folder(&self.blobs.shard(file.digest))
                .and_then(|()| layout.file(&path, Access::Create))?,
        };
        handle.lock_range(Included(0), Included(0))?;
        let stored = read(&handle, file)?;
        if unpack(&stored, file).is_none() {
            let packed = zstd::bulk::compress(content, 1)?;
            handle.write(0, &packed)?;
            if handle.len()? > packed.len() as u64 {
                handle.set_len(packed.len() as u64)?;
            }
        } else if durability == Durability::Synced {
            // After a failed sync the kernel may hold these pages as clean. Writing dirties them.
            handle.write(0, &stored)?;
        }
        handle.unlock_range(Included(0), Included(0))?;
        if durability == Durability::Synced && self.unsynced.len() <= MAX_SYNCS {
            self.unsynced.push((handle, file.digest));
        }
        Ok(())
    }

    /// Makes the contents durable that must be.
    pub fn finish(self) -> Result<()> {
        let layout = self.blobs.0;
        if self.unsynced.len() > MAX_SYNCS {
            return Ok(layout.disk.sync_filesystem(layout.folder())?);
        }
        self.unsynced.iter().try_for_each(|(handle, _)| handle.sync_data())?;
        Ok(self
            .unsynced
            .iter()
            .try_for_each(|(_, digest)| layout.disk.sync_folder(&self.blobs.shard(*digest)))?)
    }
}

impl Store {
    /// Removes the evidence that no root keeps, and returns how many files that was.
    pub fn sweep(&self) -> Result<u64> {
        let (layout, mut unused) = (&self.shared.layout, self.blobs().list()?);
        let mut checked = self.read(|snapshot| {
            for reference in snapshot.view::<EvidenceIndex>()?.references()? {
                unused.remove(&reference?.1);
            }
            Ok::<_, Error>(snapshot.position())
        })?;
        let (began, mut removed) = (checked, 0);
        for stride in Vec::from_iter(unused.iter().copied()).chunks(SWEEP_STRIDE) {
            let _no_writer = self.wait_for(Chore::Sweep)?;
            self.read(|snapshot| {
                let since = Selection::after(std::mem::replace(&mut checked, snapshot.position()));
                snapshot.each(since, |record| {
                    for file in states(&record.event).filter_map(State::kept) {
                        unused.remove(&file.digest);
                    }
                    Ok::<_, Error>(ControlFlow::Continue(()))
                })
            })?;
            for digest in stride.iter().filter(|digest| unused.contains(digest)) {
                layout.remove(self.blobs().path(*digest))?;
                removed += 1;
            }
        }
        if removed > 0 {
            layout.disk.sync_filesystem(layout.folder())?;
        }
        layout.file(SWEPT, Access::Create)?.write(0, &began.0.to_le_bytes())?;
        Ok(removed)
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

fn states(event: &Event) -> impl Iterator<Item = &State> {
    event.resources().flat_map(|resource| [&resource.before, &resource.after])
}
