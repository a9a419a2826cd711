//! Lists the files that may be transcripts, with one `stat` each.

use super::Unreadable;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

const EXTENSIONS: [&str; 4] = ["jsonl", "json", "zst", "db"];
/// A transcript that changed this recently may still be written, so its open calls may yet end.
const STILL_LIVE: Duration = Duration::from_secs(10 * 60);
/// The coarsest clock of a filesystem. Within it, a file can change again and keep its times.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// A hash that stands for a value, so that a bookmark holds no path.
pub(crate) type Tag = u128;

pub(crate) fn tag(parts: &[&[u8]]) -> Tag {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes()).update(part);
    }
    let mut start = [0; 16];
    hasher.finalize_xof().fill(&mut start);
    Tag::from_le_bytes(start)
}

pub(super) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// A file, as it was before any of it was read.
#[derive(Clone)]
pub(crate) struct Listed {
    pub path: PathBuf,
    /// Bytes to read.
    pub size: u64,
    /// Differs once the file does.
    pub(super) stamp: Tag,
    pub(super) made: SystemTime,
    changed: SystemTime,
    listed: SystemTime,
}

impl Listed {
    pub fn new(path: PathBuf, found: &fs::Metadata) -> Self {
        let times =
            [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()].map(i64::to_le_bytes);
        let numbers = [found.ino(), found.len()].map(u64::to_le_bytes);
        let stamp = tag(&[path.as_os_str().as_encoded_bytes(), times.as_flattened(), numbers.as_flattened()]);
        let listed = SystemTime::now();
        let changed = found.modified().unwrap_or(listed);
        Self { path, size: found.len(), stamp, made: found.created().unwrap_or(changed), changed, listed }
    }

    /// One session of a database, which changes with its write-ahead `log` too.
    pub fn part(&self, session: &str, size: u64, log: Option<&Self>) -> Self {
        let log = log.unwrap_or(self);
        // A reader that runs as root gives the log its owner again, which changes the log's own stamp.
        let written = log.changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
        let numbers = [self.stamp, written, log.size.into()].map(u128::to_le_bytes);
        let stamp = tag(&[numbers.as_flattened(), session.as_bytes()]);
        Self { size, stamp, changed: self.changed.max(log.changed), ..self.clone() }
    }

    /// Whether it may be one JSON object, which is read whole.
    pub(super) fn is_document(&self) -> bool {
        has_extension(&self.path, "json")
    }

    /// The most bytes of it that reading holds at once: a document, and its records as lines.
    pub(super) fn held(&self) -> u64 {
        if self.is_document() { self.size.saturating_mul(2) } else { 0 }
    }

    /// Whether any later change shows in the stamp.
    pub(super) fn is_settled(&self) -> bool {
        self.listed.duration_since(self.changed).is_ok_and(|age| age >= CLOCK_TICK)
    }

    /// Whether its client may write more.
    pub(super) fn is_live(&self) -> bool {
        let latest = self.path.metadata().and_then(|found| found.modified()).unwrap_or(self.changed);
        latest.max(self.changed).elapsed().unwrap_or_default() < STILL_LIVE
    }
}

/// The files at or below a path, and what could not be listed.
#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<Listed>,
    pub unreadable: Vec<Unreadable>,
}

impl Listing {
    pub fn add(&mut self, path: PathBuf) {
        let listed = match path.metadata() {
            Ok(found) if found.is_file() => return self.files.push(Listed::new(path, &found)),
            Ok(found) if found.is_dir() => self.add_folder(&path),
            other => other.map(drop),
        };
        self.unreadable.extend(listed.err().map(|error| Unreadable { file: path, error }));
    }

    /// Links to folders are not followed, so there is no cycle.
    fn add_folder(&mut self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type()?);
            let is_candidate = EXTENSIONS.iter().any(|known| has_extension(&path, known));
            if kind.is_dir() || is_candidate && (kind.is_file() || path.is_file()) {
                self.add(path);
            }
        }
        Ok(())
    }
}
