//! A disk in memory that knows what has been synced, and can lose power.

mod file;
mod handle;

use crate::fault::{Device, Faults, Io};
use fastrand::Rng;
use file::File;
use handle::{Handle, Held};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::{ffi::OsString, io};
use whodid::port::{Access, Disk, StorageBackend};

/// What a power cut does with whatever was not synced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// All of it reaches the disk.
    Keep,
    /// None of it does.
    Drop,
    /// Each sector, length and name is left in any state that it has had since its last sync.
    Tear,
}

impl Loss {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Keep, Self::Drop, Self::Tear];

    /// Picks one of the states `0..=latest`, of which the first is the synced one.
    pub(crate) fn pick(self, latest: usize, rng: &mut Rng) -> usize {
        match self {
            Self::Keep => latest,
            Self::Drop => 0,
            Self::Tear => rng.usize(..=latest),
        }
    }
}

/// Files and folders in memory, as several processes see them through one kernel.
#[derive(Debug, Clone, Default)]
pub struct MemoryDisk(Arc<Kernel>);

#[derive(Debug, Default)]
struct Kernel {
    state: Mutex<State>,
    unlocked: Condvar,
}

/// A name leads to a file's number, or is a folder.
type Names = BTreeMap<PathBuf, Option<usize>>;

#[derive(Debug, Clone, Default)]
struct State {
    names: Names,
    synced_names: Names,
    files: Vec<File>,
    locks: Vec<Held>,
    handles: u64,
    deaf_to: Option<&'static str>,
}

impl MemoryDisk {
    /// The disk as one process sees it, whose calls fail as `faults` says.
    pub fn seen_with(&self, faults: Arc<Faults>) -> Arc<dyn Disk> {
        Arc::new(FaultyDisk { disk: self.clone(), faults })
    }

    /// A disk of its own in the same state, with no file open. It shares pages, so this is quick.
    #[must_use]
    pub fn fork(&self) -> Self {
        let state = State { locks: Vec::new(), ..self.state().clone() };
        Self(Kernel { state: state.into(), unlocked: Condvar::new() }.into())
    }

    /// The disk as it is found after a power cut at this moment.
    #[must_use]
    pub fn after_power_cut(&self, loss: Loss, rng: &mut Rng) -> Self {
        let disk = self.fork();
        let mut state = disk.state();
        let mut names = Names::new();
        let both = [&state.synced_names, &state.names];
        for path in both.iter().flat_map(|names| names.keys()).collect::<std::collections::BTreeSet<_>>() {
            let is_reachable =
                path.parent().is_none_or(|parent| parent.parent().is_none() || names.contains_key(parent));
            let found = both[loss.pick(1, rng)].get(path).filter(|_| is_reachable);
            names.extend(found.map(|node| (path.clone(), *node)));
        }
        state.files.iter_mut().for_each(|file| file.lose_power(loss, rng));
        state.synced_names = names.clone();
        state.names = names;
        drop(state);
        disk
    }

    /// From now on, a sync of a file or folder whose name starts with `name` only claims success.
    pub fn ignore_syncs_of(&self, name: &'static str) {
        self.state().deaf_to = Some(name);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap()
    }
}

impl State {
    fn is_deaf_to(&self, path: &Path) -> bool {
        let is_named = |name| path.iter().rev().take(3).any(|part| part.to_string_lossy().starts_with(name));
        self.deaf_to.is_some_and(is_named)
    }

    fn need_folder(&self, path: &Path) -> io::Result<()> {
        let is_there = path.parent().is_none() || self.names.get(path) == Some(&None);
        if is_there { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}

struct FaultyDisk {
    disk: MemoryDisk,
    faults: Arc<Faults>,
}

impl FaultyDisk {
    fn call(&self, io: Io) -> io::Result<MutexGuard<'_, State>> {
        self.faults.call(Device::Store, io).map(|()| self.disk.state())
    }
}

impl Disk for FaultyDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn StorageBackend>> {
        let is_new = access == Access::Create && !self.disk.state().names.contains_key(path);
        let mut state = self.call(if is_new { Io::Write } else { Io::Read })?;
        if is_new && !state.names.contains_key(path) {
            state.need_folder(path.parent().unwrap_or(path))?;
            let number = state.files.len();
            state.files.push(File::default());
            state.names.insert(path.to_owned(), Some(number));
        }
        let file =
            state.names.get(path).ok_or(io::ErrorKind::NotFound)?.ok_or(io::ErrorKind::IsADirectory)?;
        state.handles += 1;
        let (disk, faults) = (self.disk.clone(), self.faults.clone());
        Ok(Box::new(Handle {
            disk,
            faults,
            file,
            number: state.handles,
            access,
            is_deaf: state.is_deaf_to(path),
        }))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        Ok(self.call(Io::Write)?.names.remove(path).map(drop).ok_or(io::ErrorKind::NotFound)?)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        let folders = path.ancestors().filter(|folder| folder.parent().is_some());
        self.call(Io::Write)?.names.extend(folders.map(|folder| (folder.to_owned(), None)));
        Ok(())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let state = self.call(Io::Read)?;
        state.need_folder(folder)?;
        let inside = state.names.keys().filter(|path| path.parent() == Some(folder));
        Ok(inside.filter_map(|path| Some(path.file_name()?.to_owned())).collect())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let state = &mut *self.call(Io::Sync)?;
        if !state.is_deaf_to(folder) {
            let is_inside = |path: &Path| path.parent() == Some(folder);
            state.synced_names.retain(|path, _| !is_inside(path));
            let inside = state.names.iter().filter(|(path, _)| is_inside(path));
            state.synced_names.extend(inside.map(|(path, node)| (path.clone(), *node)));
        }
        Ok(())
    }

    fn sync_filesystem(&self, _: &Path) -> io::Result<()> {
        let state = &mut *self.call(Io::Sync)?;
        state.synced_names = state.names.clone();
        state.files.iter_mut().for_each(File::sync);
        Ok(())
    }
}
