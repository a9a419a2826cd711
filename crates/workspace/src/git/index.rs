//! Git's index at one moment. Decoding all of a large one takes longer than the rest of a guarded
//! run, so only the entries that bear on a region are, until the index turns out to have changed.

use super::damaged;
use crate::Region;
use gix::bstr::ByteSlice;
use gix::index::{State, decode::Options};
use gix::{Repository, hash::Kind};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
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
    let mut input = BufReader::with_capacity(128 << 10, Summed(file, crc32fast::Hasher::new()));
    let (mut sifted, mut kept) = (vec![0; HEADER], 0_u32);
    input.read_exact(&mut sifted).ok()?;
    matches!(sifted[..8], [b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3]).then_some(())?;
    let fixed = STAT + hash.len_in_bytes() + 2;
    let (mut entry, mut folder, mut is_wanted) =
        (vec![0; fixed + usize::from(NAME) + 10], Vec::new(), wants(b""));
    for _ in 0..u32::from_be_bytes(*sifted.last_chunk()?) {
        input.read_exact(&mut entry[..fixed]).ok()?;
        let flags =
            Some(u16::from_be_bytes(*entry[..fixed].last_chunk()?)).filter(|flags| flags & NAME != NAME)?;
        let start = if flags & EXTENDED == 0 { fixed } else { fixed + 2 };
        let end = start + usize::from(flags & NAME);
        let padded = (end + 1).next_multiple_of(8);
        input.read_exact(&mut entry[fixed..padded]).ok()?;
        let own = entry[start..end].rfind_byte(b'/').map_or(&[][..], |slash| &entry[start..][..slash]);
        if own != folder {
            own.clone_into(&mut folder);
            is_wanted = wants(own);
        }
        if is_wanted || entry[MODE..].starts_with(&SUBMODULE) {
            sifted.extend_from_slice(&entry[..padded]);
            kept += 1;
        }
    }
    let mut rest = Vec::new();
    input.read_to_end(&mut rest).ok()?;
    let (mut extensions, trailer) = rest.split_at_checked(rest.len().checked_sub(hash.len_in_bytes())?)?;
    while let Some((&[name @ .., a, b, c, d], body)) = extensions.split_first_chunk::<8>() {
        (&name != b"link").then_some(())?;
        extensions = body.get(u32::from_be_bytes([a, b, c, d]) as usize..)?;
    }
    sifted[8..HEADER].copy_from_slice(&kept.to_be_bytes());
    sifted.extend_from_slice(trailer);
    Some((sifted, input.into_inner().1.finalize()))
}

/// Sums what is read.
struct Summed<'a>(&'a File, crc32fast::Hasher);

impl Read for Summed<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|count| self.1.update(&bytes[..*count]))
    }
}
