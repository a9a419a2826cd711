//! The write-ahead file that holds the log's newest links.
//!
//! It has a fixed size and is written in place, so a sync has no metadata to update. It is a header
//! sector, then entries: length, CRC, and the links of one group commit.

use crate::disk::{Access, Handle};
use crate::layout::{JOURNAL, Layout, found};
use crate::{Error, Result};
use redb::StorageBackend;
use std::ops::Bound::Included;
use whodid_events::Position;

/// Where the entries start. The header has a page to itself.
const BODY: u64 = 4096;
/// The bytes of entries that fit.
const CAPACITY: usize = 1 << 20;
/// An entry's length and CRC.
const LEAD: usize = 8;

/// Says which redb file is current, and what the journal adds to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Header {
    /// Names the redb file. A repack raises it.
    pub generation: u64,
    /// The position that the first entry follows.
    pub base: Position,
    /// So many bytes of entries are known to be durable. It is written after their sync, and is not
    /// synced itself, so whole entries may lie beyond it. Damage within it is never a torn write.
    pub synced: u64,
    pub phase: Phase,
}

/// What has begun and not ended. Nothing is appended before that is settled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Settled = 0,
    /// Its commit may be visible and not durable, or hidden until redb recovers.
    Checkpoint = 1,
    /// This header names a repack's new file, and may not be durable.
    Switch = 2,
}

impl Header {
    const LEN: usize = 32;

    /// The header of a run that has no entries yet.
    pub fn at(generation: u64, base: Position) -> Self {
        Self { generation, base, ..Self::default() }
    }

    fn encode(self) -> Vec<u8> {
        let mut bytes = [self.generation, self.base.0, self.synced].map(u64::to_le_bytes).concat();
        bytes.extend((self.phase as u32).to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let [generation, base, synced, last] =
            <[_; 4]>::try_from(bytes.as_chunks().0).ok()?.map(u64::from_le_bytes);
        let phase = *[Phase::Settled, Phase::Checkpoint, Phase::Switch].get(last as u32 as usize)?;
        Some(Self { generation, base: Position(base), synced, phase })
            .filter(|header| header.encode() == bytes)
    }

    /// The CRC covers the header and the offset, so an entry left from before a reset never passes.
    fn checksum(self, offset: u64, links: &[u8]) -> u32 {
        let mut crc = crc32fast::Hasher::new();
        crc.update(&[self.generation, self.base.0, offset].map(u64::to_le_bytes).concat());
        crc.update(links);
        crc.finalize()
    }

    /// Whether both describe the same run of entries, however far each has got.
    pub fn is_same_run(self, other: Self) -> bool {
        (self.generation, self.base) == (other.generation, other.base)
    }
}

pub struct Journal {
    file: Handle,
    access: Access,
}

impl Journal {
    pub fn open(layout: &Layout, access: Access) -> Result<Self> {
        let file = found(layout.file(JOURNAL, access))?.ok_or(Error::Damaged("its journal is missing"))?;
        Ok(Self { file, access })
    }

    /// Waits until no other writer, in any process, holds the journal.
    pub fn lock(&self) -> Result<()> {
        Ok(self.file.lock_range(Included(0), Included(0))?)
    }

    pub fn unlock(&self) -> Result<()> {
        Ok(self.file.unlock_range(Included(0), Included(0))?)
    }

    /// Whether a writer holds the journal.
    pub fn is_locked(&self) -> Result<bool> {
        Ok(self.file.query_lock_range(Included(0), Included(0))?)
    }

    pub fn is_writable(&self) -> bool {
        self.access != Access::Read
    }

    /// The header, unless the journal is not made yet.
    pub fn begun(&self) -> Result<Option<Header>> {
        Ok(Header::decode(&self.file.read_start(Header::LEN as u64)?))
    }

    /// Makes a new, empty journal for a log that ends at `base`.
    pub fn begin(&self, base: Position) -> Result<()> {
        self.erase()?;
        self.switch(Header::at(1, base))
    }

    /// `None` if it is damaged, or was read while it was being written.
    pub fn header(&self) -> Result<Option<Header>> {
        Ok(Header::decode(&self.file.read_vec(0, Header::LEN)?))
    }

    /// Tells readers about `header`, without making it durable.
    pub fn publish(&self, header: Header) -> Result<()> {
        Ok(self.file.write(0, &header.encode())?)
    }

    /// Makes `header` durable.
    pub fn switch(&self, header: Header) -> Result<()> {
        self.publish(header)?;
        Ok(self.file.sync_data()?)
    }

    /// Overwrites with zeros everything after the first `len` bytes of entries.
    pub fn erase_after(&self, len: u64) -> Result<()> {
        self.file.write(BODY + len, &vec![0; CAPACITY + LEAD - len as usize])?;
        Ok(self.file.sync_data()?)
    }

    fn erase(&self) -> Result<()> {
        self.file.write(0, &[0; BODY as usize])?;
        self.erase_after(0)
    }

    pub fn has_room(header: Header, links: usize) -> bool {
        header.synced as usize + LEAD + links <= CAPACITY
    }

    /// Makes `links` durable after the entries that `header` counts, and counts them in it.
    pub fn append(&self, header: &mut Header, links: &[u8]) -> Result<()> {
        let lead = [links.len() as u32, header.checksum(header.synced, links)].map(u32::to_le_bytes);
        if header.synced == 0 {
            // The entries of a run are found only through its header, whose own sync may have failed.
            self.publish(*header)?;
        }
        // The zeros after it let a reader see at a glance that nothing follows.
        self.file.write(BODY + header.synced, &[lead.as_flattened(), links, &[0; LEAD]].concat())?;
        self.file.sync_data()?;
        header.synced += (LEAD + links.len()) as u64;
        self.publish(*header)
    }

    /// Adds to `links` the entries that follow those `seen` counts, and counts them in it. Returns
    /// false if one of the first `synced` bytes is not as it was written.
    pub fn read_on(&self, seen: &mut Header, synced: u64, links: &mut Vec<u8>) -> Result<bool> {
        let known = synced.min(CAPACITY as u64).saturating_sub(seen.synced) as usize;
        if seen.synced >= synced {
            return Ok(true);
        }
        let bytes = self.file.read_vec(BODY + seen.synced, known)?;
        let mut rest = &bytes[..];
        while seen.synced < synced {
            let Some(entry) = entry(*seen, rest) else { return Ok(false) };
            links.extend_from_slice(entry);
            rest = &rest[LEAD + entry.len()..];
            seen.synced += (LEAD + entry.len()) as u64;
        }
        Ok(true)
    }

    /// Like [`read_on`](Self::read_on), for the whole entries that the header does not count. Their
    /// sync may be under way, may have failed, or may have been the last before a power cut. So a
    /// writer makes them durable here, and to anyone else they are not events yet.
    pub fn read_uncounted(&self, seen: &mut Header, links: &mut Vec<u8>) -> Result<()> {
        loop {
            let offset = BODY + seen.synced;
            let mut len = [0; 4];
            self.file.read(offset, &mut len)?;
            let len = u32::from_le_bytes(len) as usize;
            if len == 0 || !Self::has_room(*seen, len) {
                return Ok(());
            }
            let bytes = self.file.read_vec(offset, LEAD + len)?;
            let Some(entry) = entry(*seen, &bytes) else { return Ok(()) };
            if self.is_writable() {
                // After a failed sync the kernel may hold these pages as clean. Writing dirties them.
                self.file.write(offset, &bytes)?;
                self.file.sync_data()?;
            }
            links.extend_from_slice(entry);
            seen.synced += bytes.len() as u64;
        }
    }
}

/// The links of the entry at the start of `bytes`, if it is whole and follows those `seen` counts.
fn entry(seen: Header, bytes: &[u8]) -> Option<&[u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (crc, rest) = rest.split_first_chunk()?;
    let links = rest.get(..u32::from_le_bytes(*len) as usize)?;
    (!links.is_empty() && seen.checksum(seen.synced, links) == u32::from_le_bytes(*crc)).then_some(links)
}
