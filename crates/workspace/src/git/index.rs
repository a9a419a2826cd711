//! Git's index at one moment. Decoding all of a large one takes longer than the rest of a guarded
//! run, so only the entries that bear on a region are, until the index turns out to have changed.

use super::damaged;
use crate::Region;
use gix::bstr::ByteSlice;
use gix::index::{State, decode::Options};
use gix::{Repository, hash::Kind};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use whodid_events::CanonicalPath;

/// A signature, a version and the number of entries.
const HEADER: usize = 12;
/// An entry's times, inode and the like, which its hash, two bytes of flags and its name follow.
const STAT: usize = 40;
const MODE: usize = 24;
const SUBMODULE: [u8; 4] = 0o160_000_u32.to_be_bytes();
/// The flags' bits for the name's length, and for two more bytes of flags.
const NAME: u16 = 0x0fff;
const EXTENDED: u16 = 0x4000;
/// So much is read at a time, which stays in the processor's cache.
const CHUNK: u64 = 128 << 10;

pub struct HeldIndex {
    /// At least the submodules, and the entries of each folder that the region reaches.
    pub part: State,
    /// The file and its checksum, unless `part` is all. Git replaces an index and leaves the old one as it is.
    whole: Option<(File, u32)>,
    version: Option<[i64; 3]>,
}

impl HeldIndex {
    pub fn read(repository: &Repository, top: &CanonicalPath, region: &dyn Region) -> io::Result<Self> {
        let (version, hash) = (version(repository), repository.object_hash());
        let sifted = File::open(repository.index_path()).ok().and_then(|file| {
            let (bytes, checksum) = sift(&file, hash, |folder| region.reaches(&top.join(folder)))?;
            Some((decode(&file, &bytes, hash).ok()?, Some((file, checksum))))
        });
        let (part, whole) = sifted.map_or_else(|| current(repository).map(|all| (all, None)), Ok)?;
        Ok(Self { part, whole, version })
    }

    /// Gives `compare` all of the index as it was and as it is, if it has been written since.
    pub fn if_changed<T>(
        &self,
        repository: &Repository,
        compare: impl FnOnce([&State; 2]) -> T,
    ) -> io::Result<Option<T>> {
        if version(repository) == self.version {
            return Ok(None);
        }
        let now = current(repository)?;
        let Some((file, checksum)) = &self.whole else { return Ok(Some(compare([&self.part, &now]))) };
        let mut bytes = vec![0; file.metadata()?.len() as usize];
        file.read_exact_at(&mut bytes, 0)?;
        if crc32fast::hash(&bytes) != *checksum {
            return Err(io::Error::other("the index was overwritten in place"));
        }
        Ok(Some(compare([&decode(file, &bytes, repository.object_hash())?, &now])))
    }
}

/// Its checksum is not verified, as Git does not either.
pub fn current(repository: &Repository) -> io::Result<State> {
    let (path, hash) = (repository.index_path(), repository.object_hash());
    Ok(gix::index::File::at_or_default(path, hash, true, Options::default()).map_err(damaged)?.into())
}

fn decode(file: &File, bytes: &[u8], hash: Kind) -> io::Result<State> {
    let options = Options { thread_limit: Some(1), ..Options::default() };
    Ok(State::from_bytes(bytes, file.metadata()?.modified()?.into(), hash, options).map_err(damaged)?.0)
}

fn version(repository: &Repository) -> Option<[i64; 3]> {
    let found = fs::metadata(repository.index_path()).ok()?;
    Some([found.ino() as i64, found.ctime(), found.ctime_nsec()])
}

/// An index of the submodules and of the folders that are wanted, and the checksum of the file.
/// `None` for one whose entries do not stand alone: version 4, or a split index.
fn sift(file: &File, hash: Kind, wants: impl Fn(&[u8]) -> bool) -> Option<(Vec<u8>, u32)> {
    let mut checksum = crc32fast::Hasher::new();
    let mut read = |most: u64, bytes: &mut Vec<u8>| {
        let count = file.take(most).read_to_end(bytes).ok()?;
        checksum.update(&bytes[bytes.len() - count..]);
        Some(count)
    };
    let (mut sifted, mut kept, mut unread) = (Vec::new(), 0_u32, Vec::with_capacity(2 * CHUNK as usize));
    read(HEADER as u64, &mut sifted)?;
    matches!(sifted[..], [b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3, _, _, _, _]).then_some(())?;
    let (mut left, mut sieve) = (u32::from_be_bytes(*sifted.last_chunk()?), Sieve::new(wants));
    while left > 0 {
        read(CHUNK, &mut unread).filter(|count| *count > 0)?;
        let mut rest = &unread[..];
        while let Some((entry, name)) = first_entry(rest, hash).filter(|_| left > 0) {
            (name.len() < usize::from(NAME)).then_some(())?;
            if sieve.wants(name) || entry[MODE..].starts_with(&SUBMODULE) {
                sifted.extend_from_slice(entry);
                kept += 1;
            }
            (rest, left) = (&rest[entry.len()..], left - 1);
        }
        unread.drain(..unread.len() - rest.len());
    }
    read(u64::MAX, &mut unread)?;
    let (mut extensions, trailer) =
        unread.split_at_checked(unread.len().checked_sub(hash.len_in_bytes())?)?;
    while let Some((&[name @ .., a, b, c, d], body)) = extensions.split_first_chunk::<8>() {
        (&name != b"link").then_some(())?;
        extensions = body.get(u32::from_be_bytes([a, b, c, d]) as usize..)?;
    }
    sifted[8..HEADER].copy_from_slice(&kept.to_be_bytes());
    sifted.extend_from_slice(trailer);
    Some((sifted, checksum.finalize()))
}

/// The entry at the start of `bytes` and its name, if all of it is there.
fn first_entry(bytes: &[u8], hash: Kind) -> Option<(&[u8], &[u8])> {
    let fixed = STAT + hash.len_in_bytes() + 2;
    let flags = u16::from_be_bytes(*bytes.get(..fixed)?.last_chunk()?);
    let start = if flags & EXTENDED == 0 { fixed } else { fixed + 2 };
    let end = start + usize::from(flags & NAME);
    let entry = bytes.get(..(end + 1).next_multiple_of(8))?;
    Some((entry, &entry[start..end]))
}

/// Tells which names lie in a wanted folder. They come in order, so it seldom has to ask.
struct Sieve<F> {
    wants: F,
    /// The latest folder that was wanted, and the latest of which nothing is. Each ends in a slash.
    taken: Vec<u8>,
    passed: Option<Vec<u8>>,
}

impl<F: Fn(&[u8]) -> bool> Sieve<F> {
    fn new(wants: F) -> Self {
        Self { passed: (!wants(b"")).then(Vec::new), wants, taken: Vec::new() }
    }

    fn wants(&mut self, name: &[u8]) -> bool {
        if self.passed.as_ref().is_some_and(|passed| name.starts_with(passed)) {
            return false;
        }
        let folder = &name[..name.rfind_byte(b'/').map_or(0, |slash| slash + 1)];
        if folder != self.taken {
            if let Some(slash) = folder.find_iter("/").find(|&slash| !(self.wants)(&folder[..slash])) {
                self.passed = Some(folder[..=slash].into());
                return false;
            }
            folder.clone_into(&mut self.taken);
        }
        true
    }
}
