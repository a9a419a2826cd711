//! A snapshot: a copy-on-write tree of folder listings, in an append-only pack file.
//!
//! A scan appends only the listings that changed, and their ancestors. A baseline is thus just the
//! address of a top, and two snapshots share every folder in which nothing happened. Nothing here
//! is synced. Each address carries a checksum, so what a crash has torn reads as an error.

use crate::Glimpse;
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};
use std::io::{self, Seek, Write};
use std::{fs::File, os::unix::fs::FileExt, sync::Mutex};
use whodid_events::{Digest, Kind, UnseenKind, frame};

/// One folder's content.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Listing<'a> {
    /// The ignore rules that the folder itself holds.
    #[serde(with = "serde_bytes", borrow)]
    pub rules: &'a [u8],
    /// In the order of their names.
    #[serde(borrow)]
    pub entries: Vec<Named<'a>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Named<'a> {
    #[serde(with = "serde_bytes", borrow)]
    pub name: &'a [u8],
    pub node: Node,
}

/// A file, a link or a folder.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Type and permission bits; zero if even those can't be read.
    pub mode: u32,
    pub version: Version,
    /// It changed so shortly before the scan that another change might leave `version` as it is.
    pub is_racy: bool,
    pub content: Content,
}

/// Changes with every write, since no program can set the change time back.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    inode: u64,
    pub size: u64,
    modified: i64,
    /// Nanoseconds since the Unix epoch.
    pub changed: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// It was not read, by choice.
    Unread,
    Hashed(Digest),
    Listed(Address),
    Unseen(UnseenKind),
}

/// Where a listing is in its pack.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Address {
    offset: u64,
    length: u32,
    checksum: u32,
    /// The bytes of this listing and of all below it.
    pub weight: u64,
}

impl Version {
    #[allow(clippy::unnecessary_cast, reason = "the width of the fields differs between systems")]
    pub fn of(stat: &Stat) -> Self {
        let nanos = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

impl Node {
    pub fn kind(&self) -> Option<Kind> {
        match FileType::from_raw_mode(self.mode as rustix::fs::RawMode) {
            FileType::RegularFile => Some(Kind::File),
            FileType::Directory => Some(Kind::Directory),
            FileType::Symlink => Some(Kind::Symlink),
            _ => None,
        }
    }

    pub fn digest(&self) -> Option<Digest> {
        if let Content::Hashed(digest) = self.content { Some(digest) } else { None }
    }

    pub fn address(&self) -> Option<Address> {
        if let Content::Listed(address) = self.content { Some(address) } else { None }
    }

    /// Whether what an earlier scan read of it still holds.
    pub fn is_still(&self, earlier: &Self) -> bool {
        !earlier.is_racy && self.version == earlier.version && self.mode == earlier.mode
    }

    pub fn glimpse(&self) -> Glimpse {
        Glimpse {
            kind: self.kind(),
            mode: self.mode & 0o7777,
            size: self.version.size,
            digest: self.digest(),
        }
    }
}

impl<'a> Listing<'a> {
    pub fn find(&self, name: &[u8]) -> Option<&Node> {
        let place = self.entries.binary_search_by(|entry| entry.name.cmp(name)).ok()?;
        Some(&self.entries[place].node)
    }
}

/// An open pack. Any number of threads and processes may append to one.
pub struct Pack {
    pub id: u64,
    /// Opened for appending.
    file: File,
    /// The file's offset tells where an append went, so threads take turns.
    turn: Mutex<()>,
}

impl Pack {
    pub fn new(id: u64, file: File) -> Self {
        Self { id, file, turn: Mutex::default() }
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// The listing of `node`, which borrows from `bytes`. Anything but a listed folder has an empty one.
    pub fn read<'a>(&self, node: Option<&Node>, bytes: &'a mut Vec<u8>) -> io::Result<Listing<'a>> {
        let Some(address) = node.and_then(Node::address) else { return Ok(Listing::default()) };
        *bytes = vec![0; address.length as usize];
        self.file.read_exact_at(bytes, address.offset)?;
        if crc32fast::hash(bytes) != address.checksum {
            return Err(io::ErrorKind::InvalidData.into());
        }
        frame::exactly(bytes).map_err(io::Error::other)
    }

    pub fn append(&self, listing: &Listing) -> io::Result<Address> {
        let mut bytes = Vec::with_capacity(listing.entries.len() * 96);
        frame::append(listing, &mut bytes);
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        let below: u64 = listing.entries.iter().filter_map(|entry| Some(entry.node.address()?.weight)).sum();
        let checksum = crc32fast::hash(&bytes);
        let _turn = self.turn.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        (&self.file).write_all(&bytes)?;
        let offset = (&self.file).stream_position()?.saturating_sub(length.into());
        Ok(Address { offset, length, checksum, weight: below + u64::from(length) })
    }

    /// Copies the tree below `node` to another pack, leaving behind what it does not use.
    pub fn copy(&self, node: Node, to: &Self) -> io::Result<Node> {
        if node.address().is_none() {
            return Ok(node);
        }
        let mut bytes = Vec::new();
        let mut listing = self.read(Some(&node), &mut bytes)?;
        for entry in &mut listing.entries {
            entry.node = self.copy(entry.node, to)?;
        }
        Ok(Node { content: Content::Listed(to.append(&listing)?), ..node })
    }
}
