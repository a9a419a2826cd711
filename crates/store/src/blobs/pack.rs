//! One file for many contents. It is written once, and is then only read or removed.
//!
//! ```text
//! seal    the number of contents, where their keys begin, and a CRC-32 of the keys and the slots
//! frames  one zstd frame for each content
//! keys    the first four bytes of each digest, in order
//! slots   for each key: the whole digest, and the offset and the length of its frame
//! ```
//!
//! Numbers take eight bytes, little-endian. The seal is written once all the rest is durable, so
//! whoever finds a sealed pack need only make the seal and the name durable to rely on it.

use crate::Result;
use crate::disk::{Access, Handle};
use crate::layout::{Layout, found};
use redb::StorageBackend;
use std::ffi::OsStr;
use std::path::PathBuf;
use whodid_events::Digest;

const SEAL: u64 = 24;
const KEY: u64 = 4;
const SLOT: u64 = 48;
/// Frames gather in memory up to so many bytes.
const BUFFER: usize = 1 << 20;

/// The start of a digest. A process holds only these in memory.
pub type Key = [u8; KEY as usize];

pub fn key(digest: Digest) -> Key {
    std::array::from_fn(|index| digest.0[index])
}

/// A random number that names a pack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PackId(u64);

impl PackId {
    pub fn of_file(name: &OsStr) -> Option<Self> {
        u64::from_str_radix(name.to_str()?.strip_prefix("pack-")?, 16).ok().map(Self)
    }

    pub fn path(self, layout: &Layout) -> PathBuf {
        layout.evidence().join(format!("pack-{:016x}", self.0))
    }
}

/// Where one content is in its pack.
#[derive(Clone, Copy)]
pub struct Slot {
    pub digest: Digest,
    offset: u64,
    len: u64,
}

/// An open pack that is sealed.
pub struct Pack {
    file: Handle,
    count: u64,
    keys_at: u64,
    checksum: u64,
}

/// What is under a pack's name.
pub enum Opened {
    Sealed(Pack),
    /// It is being written, or its writer died.
    Unsealed,
    /// Its seal does not fit its length.
    Damaged,
    Gone,
}

impl Pack {
    pub fn open(layout: &Layout, id: PackId, access: Access) -> Result<Opened> {
        let Some(file) = found(layout.file(id.path(layout), access))? else { return Ok(Opened::Gone) };
        let seal = file.read_start(SEAL)?;
        if seal.iter().all(|&byte| byte == 0) {
            return Ok(Opened::Unsealed);
        }
        let &[count, keys_at, checksum] = seal.as_chunks().0 else { return Ok(Opened::Damaged) };
        let [count, keys_at, checksum] = [count, keys_at, checksum].map(u64::from_le_bytes);
        let end = count.saturating_mul(KEY + SLOT).saturating_add(keys_at);
        Ok(if end == file.len()? {
            Opened::Sealed(Self { file, count, keys_at, checksum })
        } else {
            Opened::Damaged
        })
    }

    /// Look-ups do without this check, since damage can only make them miss.
    pub fn has_intact_index(&self) -> Result<bool> {
        let index = self.file.read_vec(self.keys_at, (self.count * (KEY + SLOT)) as usize)?;
        Ok(u64::from(crc32fast::hash(&index)) == self.checksum)
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        Ok(self.file.read_start(u64::MAX)?)
    }

    pub fn keys(&self) -> Result<Vec<Key>> {
        Ok(self.file.read_vec(self.keys_at, (self.count * KEY) as usize)?.as_chunks().0.to_vec())
    }

    /// The slots of the keys at these places.
    pub fn slots(&self, places: std::ops::Range<usize>) -> Result<Vec<Slot>> {
        let start = self.keys_at + self.count * KEY + places.start as u64 * SLOT;
        let bytes = self.file.read_vec(start, places.len() * SLOT as usize)?;
        Ok(bytes.as_chunks().0.iter().map(Slot::decode).collect())
    }

    /// Empty if the slot is so damaged that it points beyond the frames.
    pub fn frame(&self, Slot { offset, len, .. }: Slot) -> Result<Vec<u8>> {
        if offset.saturating_add(len) > self.keys_at {
            return Ok(Vec::new());
        }
        Ok(self.file.read_vec(offset, len as usize)?)
    }

    /// Makes the seal durable. After a failed sync the kernel may hold it as clean, so it is
    /// written again.
    pub fn sync_seal(&self) -> Result<()> {
        self.write_seal()?;
        Ok(self.file.sync_data()?)
    }

    fn write_seal(&self) -> Result<()> {
        Ok(self
            .file
            .write(0, [self.count, self.keys_at, self.checksum].map(u64::to_le_bytes).as_flattened())?)
    }
}

impl Slot {
    fn decode(bytes: &[u8; SLOT as usize]) -> Self {
        let number = |at: usize| u64::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        Self {
            digest: Digest(std::array::from_fn(|index| bytes[index])),
            offset: number(32),
            len: number(40),
        }
    }

    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.digest.0);
        bytes.extend([self.offset, self.len].map(u64::to_le_bytes).as_flattened());
    }
}

/// All that a pack holds, whatever its state.
pub struct Inventory {
    pub pack: Pack,
    pub slots: Vec<Slot>,
    /// It is sealed, and its index is intact.
    pub is_sound: bool,
}

impl Inventory {
    /// `None` if the pack is gone. One that was never sealed holds nothing.
    pub fn of(layout: &Layout, id: PackId) -> Result<Option<Self>> {
        let was_sealed = match Pack::open(layout, id, Access::Read)? {
            Opened::Sealed(pack) if pack.has_intact_index()? => {
                return Ok(Some(Self { slots: pack.slots(0..pack.count as usize)?, pack, is_sound: true }));
            }
            Opened::Sealed(_) | Opened::Damaged => true,
            Opened::Unsealed | Opened::Gone => false,
        };
        let Some(file) = found(layout.file(id.path(layout), Access::Read))? else { return Ok(None) };
        let pack = Pack { keys_at: file.len()?, file, count: 0, checksum: 0 };
        let slots = if was_sealed { carve(&pack.bytes()?) } else { Vec::new() };
        Ok(Some(Self { pack, slots, is_sound: false }))
    }

    /// The bytes that its contents take in a pack.
    pub fn size(&self) -> u64 {
        self.slots.iter().map(|slot| slot.len + KEY + SLOT).sum()
    }
}

/// Finds the contents without the index: a frame says where it ends, and gives its own digest.
fn carve(bytes: &[u8]) -> Vec<Slot> {
    let slot_at = |offset: usize| {
        let len = zstd::zstd_safe::find_frame_compressed_size(&bytes[offset..]).ok()?;
        let mut hasher = blake3::Hasher::new();
        zstd::stream::copy_decode(&bytes[offset..offset + len], &mut hasher).ok()?;
        Some(Slot { digest: Digest(hasher.finalize().into()), offset: offset as u64, len: len as u64 })
    };
    let (mut slots, mut offset) = (Vec::new(), SEAL as usize);
    while let Some(slot) = (offset..bytes.len()).find_map(slot_at) {
        offset = (slot.offset + slot.len) as usize;
        slots.push(slot);
    }
    slots
}

/// A pack that is being written.
pub struct PackWriter {
    pub id: PackId,
    file: Handle,
    slots: Vec<Slot>,
    written: u64,
    buffer: Vec<u8>,
}

impl PackWriter {
    /// A pack is begun only with its first content, so none is empty.
    pub fn get_or_create<'a>(open: &'a mut Option<Self>, layout: &Layout) -> Result<&'a mut Self> {
        Ok(match open {
            Some(pack) => pack,
            none => none.insert(Self::create(layout)?),
        })
    }

    fn create(layout: &Layout) -> Result<Self> {
        let id = PackId(getrandom::u64().map_err(std::io::Error::from)?);
        layout.disk.create_folder(&layout.evidence())?;
        let file = layout.file(id.path(layout), Access::Create)?;
        Ok(Self { id, file, slots: Vec::new(), written: 0, buffer: vec![0; SEAL as usize] })
    }

    pub fn size(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn add(&mut self, digest: Digest, frame: &[u8]) -> Result<()> {
        self.slots.push(Slot { digest, offset: self.size(), len: frame.len() as u64 });
        self.buffer.extend(frame);
        if self.buffer.len() >= BUFFER { self.flush() } else { Ok(()) }
    }

    /// Makes it readable. Neither the seal nor the name is durable yet.
    pub fn seal(mut self) -> Result<Pack> {
        let (keys_at, frames) = (self.size(), self.buffer.len());
        self.slots.sort_unstable_by_key(|slot| slot.digest);
        self.buffer.extend(self.slots.iter().flat_map(|slot| key(slot.digest)));
        self.slots.iter().for_each(|slot| slot.encode(&mut self.buffer));
        let checksum = crc32fast::hash(&self.buffer[frames..]).into();
        self.flush()?;
        self.file.sync_data()?;
        let pack = Pack { file: self.file, count: self.slots.len() as u64, keys_at, checksum };
        pack.write_seal()?;
        Ok(pack)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write(self.written, &self.buffer)?;
        self.written = self.size();
        self.buffer.clear();
        Ok(())
    }
}
