//! The paths in a worktree's index.

use super::{index, open_repository};
use gix::bstr::ByteSlice;
use std::io;
use whodid_events::CanonicalPath;

pub struct Tracked {
    top: CanonicalPath,
    index: gix::index::State,
}

impl Tracked {
    pub fn read(top: &CanonicalPath) -> io::Result<Self> {
        Ok(Self { top: top.clone(), index: index::current(&open_repository(top.as_path())?)? })
    }

    /// Those that are `path`, or lie below it.
    pub fn at(&self, path: &CanonicalPath) -> impl Iterator<Item = CanonicalPath> {
        let name = path.below(&self.top).unwrap_or_default();
        let below = self.index.prefixed_entries([name, b"/"].concat().as_bstr()).unwrap_or_default();
        let entries = self.index.entry_by_path(name.as_bstr()).into_iter().chain(below);
        entries.map(|entry| self.top.join(entry.path(&self.index)))
    }
}
