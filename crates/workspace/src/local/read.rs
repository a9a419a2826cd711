//! Reads the state of one entry.

use super::entry::{Entry, kind, mode, stamp};
use crate::{Fault, ReadLimits, Reading};
use rustix::fs::{self, FileType, Stat};
use std::io::Read;
use whodid_events::{Digest, FileState, Keeping, LinkTarget, State};

/// A file that is replaced or written during each of this many reads is reported as changing.
const ATTEMPTS: usize = 5;

pub fn read(entry: &Entry, limits: ReadLimits) -> Result<Reading, Fault> {
    let mut attempts = std::iter::repeat_with(|| read_once(entry, limits)).take(ATTEMPTS);
    attempts.find(|read| !matches!(read, Err(Fault::Changed))).unwrap_or(Err(Fault::Changed))
}

fn read_once(entry: &Entry, limits: ReadLimits) -> Result<Reading, Fault> {
    let Some(stat) = entry.stat()? else { return Ok(Reading::ABSENT) };
    let state = match kind(&stat) {
        FileType::RegularFile => return read_file(entry, &stat, limits),
        FileType::Directory => State::Directory { mode: mode(&stat) },
        FileType::Symlink => State::Symlink(link_target(entry)?),
        _ => State::Special,
    };
    Ok(Reading { state, content: None, stamp: Some(stamp(&stat)) })
}

pub fn link_target(entry: &Entry) -> Result<LinkTarget, Fault> {
    Ok(LinkTarget(fs::readlinkat(&*entry.folder, &entry.name, Vec::new())?.into_bytes().into()))
}

fn read_file(entry: &Entry, stat: &Stat, limits: ReadLimits) -> Result<Reading, Fault> {
    let (size, seen) = (stat.st_size as u64, stamp(stat));
    let file = entry.open(stat)?;
    let reading = if size <= limits.content {
        let mut content = Vec::with_capacity(size as usize + 1);
        (&file).take(limits.content).read_to_end(&mut content)?;
        Reading::file(mode(stat), content.into(), Some(seen))
    } else {
        let mut hasher = blake3::Hasher::new();
        if size <= limits.hashed {
            hasher.update_reader((&file).take(size))?;
        } else {
            let identity = (size, seen.file.1, stat.st_mtime, stat.st_mtime_nsec);
            hasher.update(format!("{identity:?}").as_bytes());
        }
        let digest = Digest(hasher.finalize().into());
        let state = State::File(FileState { mode: mode(stat), size, digest, keeping: Keeping::Oversized });
        Reading { state, content: None, stamp: Some(seen) }
    };
    if stamp(&fs::fstat(&file)?) == seen { Ok(reading) } else { Err(Fault::Changed) }
}
