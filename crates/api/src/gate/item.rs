//! One resource while its operation is under way, with the contents that the log never holds.

use crate::Result;
use crate::ledger::{Core, wait};
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::text;
use whodid_store::{BlobWriter, Durability};
use whodid_workspace::{Fault, ReadLimits, Reading};

pub(crate) type Content = Arc<Vec<u8>>;

/// A state, and its bytes if they are at hand.
#[derive(Clone)]
pub(crate) struct Version {
    pub state: State,
    pub content: Option<Content>,
}

impl Version {
    pub const ABSENT: Self = Self::bare(State::Absent);
    pub const UNKNOWN: Self = Self::bare(State::Unknown);

    pub const fn bare(state: State) -> Self {
        Self { state, content: None }
    }

    /// The bytes whose lines count: none for what is not a file, `None` if they are not text at hand.
    pub fn text(&self) -> Option<&[u8]> {
        match &self.state {
            State::Absent | State::Directory { .. } => Some(&[]),
            State::Symlink(target) => Some(&target.0),
            State::File(file) if !matches!(file.keeping, Keeping::Binary | Keeping::Oversized) => {
                self.content.as_deref().map(Vec::as_slice)
            }
            _ => None,
        }
    }

    /// The line ranges that differ between this and `after`.
    pub fn hunks_to(&self, after: &Self) -> Option<Vec<Hunk>> {
        if self.state.has_same_content(&after.state) {
            return Some(Vec::new());
        }
        Some(text::hunks(self.text()?, after.text()?))
    }

    /// Stores the bytes, if they are evidence and at hand.
    pub fn keep(&self, blobs: &mut BlobWriter, durability: Durability) -> Result<()> {
        match (self.state.kept(), &self.content) {
            (Some(file), Some(content)) => Ok(blobs.put(file, content, durability)?),
            _ => Ok(()),
        }
    }
}

/// Marks content that could be kept as not kept.
pub(crate) fn skip_evidence(state: &mut State) {
    if let State::File(file @ FileState { keeping: Keeping::Kept, .. }) = state {
        file.keeping = Keeping::Skipped;
    }
}

impl Core {
    /// Applies the size limit and the rule for sensitive names to what a provider read.
    pub fn version(&self, target: &Target, Reading { mut state, content, .. }: Reading) -> Version {
        if let State::File(file) = &mut state {
            if target.is_sensitive() {
                file.keeping = Keeping::SensitivePath;
            } else if file.size > self.limits().evidence_per_resource {
                file.keeping = Keeping::Oversized;
            }
        }
        Version { state, content }
    }

    /// A file at `target` that would hold `content`.
    pub fn file_version(&self, target: &Target, mode: u32, content: Content) -> Version {
        self.version(target, Reading::file(mode, content, None))
    }

    /// What is at `target` now.
    pub fn look(&self, target: &Target) -> Result<Version, Fault> {
        Ok(self.version(target, wait(self.provider.read(target.canonical(), self.read_limits()))?))
    }

    /// The same, if that is a file with this `content`. The file is only hashed.
    pub fn look_for(&self, target: &Target, content: Content) -> Option<Version> {
        let (limits, size) = (self.read_limits(), content.len() as u64);
        (size <= limits.content).then_some(())?;
        let now = wait(self.provider.read(target.canonical(), ReadLimits { content: 0, ..limits })).ok()?;
        let file = now.state.file().filter(|file| file.size == size)?;
        Some(self.file_version(target, file.mode, content)).filter(|it| it.state.has_same_content(&now.state))
    }

    /// `state`, with its bytes if the evidence has them.
    pub fn recall(&self, state: &State) -> Result<Version> {
        let file = state.file().filter(|file| matches!(file.keeping, Keeping::Kept | Keeping::Skipped));
        let content = file.map(|file| self.store().blobs().get(file)).transpose()?.flatten();
        Ok(Version { state: state.clone(), content: content.map(Arc::new) })
    }

    /// The mode of a file that is written over `old`.
    pub fn file_mode(&self, old: &State) -> u32 {
        old.file().map_or_else(|| 0o666 & !self.provider.umask(), |file| file.mode)
    }
}
