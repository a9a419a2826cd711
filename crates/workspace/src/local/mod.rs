//! The provider for this machine's own filesystems.

mod audit;
#[cfg(target_os = "linux")]
mod door;
mod entry;
mod locate;
mod manifest;
mod perform;
mod read;
mod relocate;
pub(crate) mod resolve;
mod staged;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod trace;
mod trash;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub use crate::NoTracer as LocalTracer;
pub use audit::{LocalProbe, take_hint};
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use trace::LocalTracer;
#[cfg(target_os = "linux")]
pub use {audit::LocalWatcher, audit::Watches, door::Door, door::OpenDoor, door::Patience};

use crate::*;
use entry::Entry;
use std::path::{Path, PathBuf};
use std::{io, sync::LazyLock};
use whodid_events::{CanonicalPath, Workspace};

/// Reads and changes local files through descriptors, never by path.
#[derive(Debug, Clone, Default)]
pub struct LocalProvider {
    data_home: Option<PathBuf>,
}

impl LocalProvider {
    /// `data_home` is the user's XDG data folder, which holds their trash.
    pub fn new(data_home: Option<PathBuf>) -> Self {
        Self { data_home }
    }
}

#[async_trait]
impl Provider for LocalProvider {
    fn writes_safely(&self) -> bool {
        true
    }

    fn umask(&self) -> u32 {
        // The system call reads the mask only by setting it, which would race with the host.
        static UMASK: LazyLock<Option<u32>> = LazyLock::new(|| {
            let status = std::fs::read_to_string("/proc/self/status").ok()?;
            let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
            u32::from_str_radix(mask.trim(), 8).ok()
        });
        UMASK.unwrap_or(0o022)
    }

    async fn locate(&self, folder: &Path) -> io::Result<Workspace> {
        locate::workspace(folder)
    }

    async fn is_rebasing(&self, folder: &CanonicalPath) -> bool {
        locate::is_rebasing(folder.as_path())
    }

    async fn linked_worktrees(&self, repository: &CanonicalPath) -> Vec<CanonicalPath> {
        locate::linked_worktrees(repository.as_path())
    }

    async fn resolve(&self, path: &Path, leaf: Leaf) -> io::Result<Resolved> {
        resolve::resolve(path, leaf)
    }

    async fn read(&self, path: &CanonicalPath, limits: ReadLimits) -> Result<Reading, Fault> {
        match Entry::reach_existing(path)? {
            Some(entry) => read::read(&entry, limits),
            None => Ok(Reading::ABSENT),
        }
    }

    async fn list(&self, folder: &CanonicalPath, limit: usize, rest: Rest) -> Result<Manifest, Fault> {
        manifest::list(&Entry::reach(folder)?, limit, rest)
    }

    async fn trash_slot(&self, path: &CanonicalPath) -> io::Result<CanonicalPath> {
        trash::slot(path, self.data_home.as_deref())
    }

    async fn find_trashed(&self, path: &CanonicalPath) -> io::Result<Option<CanonicalPath>> {
        trash::find(path, self.data_home.as_deref())
    }

    async fn perform(&self, permit: Permit, actions: &[Action]) -> Result<(), Stopped> {
        perform::perform(permit, actions)
    }

    async fn tidy(&self, permit: Permit, path: &CanonicalPath) -> Result<(), Fault> {
        Entry::reach_existing(path)?.map_or(Ok(()), |entry| staged::tidy(permit, &entry))
    }
}
