//! A provider on real files, each of whose calls and actions can fail.

use crate::disk::Loss;
use crate::fault::{Device, Faults, Io};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};
use whodid::host::{CanonicalPath, Workspace};
use whodid::port::*;

pub struct FaultyProvider {
    local: LocalProvider,
    faults: Arc<Faults>,
    /// The files that were renamed into place since the last sync, and what was there before.
    unsynced: Mutex<Vec<(PathBuf, Option<Vec<u8>>)>>,
}

impl FaultyProvider {
    pub fn new(faults: Arc<Faults>) -> Self {
        Self { local: LocalProvider::new(None), faults, unsynced: Mutex::default() }
    }

    /// Takes back the renames that a power cut at this moment loses.
    pub fn lose_power(&self, loss: Loss, rng: &mut fastrand::Rng) {
        for (path, old) in self.unsynced.lock().unwrap().drain(..).filter(|_| loss.pick(1, rng) == 0) {
            old.map_or_else(|| fs::remove_file(&path), |old| fs::write(&path, old)).unwrap();
        }
    }

    fn call(&self, io: Io) -> io::Result<&LocalProvider> {
        self.faults.call(Device::Workspace, io).map(|()| &self.local)
    }

    async fn act(&self, permit: Permit, action: &Action) -> Result<(), Fault> {
        let (path, old) = (action.path.as_path(), fs::read(action.path.as_path()).ok());
        self.call(Io::Write)?
            .perform(permit, std::slice::from_ref(action))
            .await
            .map_err(|stop| stop.fault)?;
        if let Effect::Write { .. } = action.effect {
            self.unsynced.lock().unwrap().push((path.to_owned(), old));
        }
        Ok(())
    }
}

#[async_trait]
impl Provider for FaultyProvider {
    fn writes_safely(&self) -> bool {
        true
    }

    fn umask(&self) -> u32 {
        self.local.umask()
    }

    async fn locate(&self, folder: &Path) -> io::Result<Workspace> {
        self.call(Io::Read)?.locate(folder).await
    }

    async fn is_rebasing(&self, folder: &CanonicalPath) -> bool {
        self.local.is_rebasing(folder).await
    }

    async fn resolve(&self, path: &Path, leaf: Leaf) -> io::Result<Resolved> {
        self.call(Io::Read)?.resolve(path, leaf).await
    }

    async fn read(&self, path: &CanonicalPath, limits: ReadLimits) -> Result<Reading, Fault> {
        self.call(Io::Read)?.read(path, limits).await
    }

    async fn list(&self, folder: &CanonicalPath, limit: usize, rest: Rest) -> Result<Manifest, Fault> {
        self.call(Io::Read)?.list(folder, limit, rest).await
    }

    async fn trash_slot(&self, path: &CanonicalPath) -> io::Result<CanonicalPath> {
        self.call(Io::Read)?.trash_slot(path).await
    }

    async fn find_trashed(&self, path: &CanonicalPath) -> io::Result<Option<CanonicalPath>> {
        self.call(Io::Read)?.find_trashed(path).await
    }

    async fn perform(&self, permit: Permit, actions: &[Action]) -> Result<(), Stopped> {
        for (at, action) in actions.iter().enumerate() {
            self.act(permit, action).await.map_err(|fault| Stopped { at, fault })?;
        }
        let at = actions.len().saturating_sub(1);
        self.call(Io::Sync).map_err(|error| Stopped { at, fault: error.into() })?;
        self.unsynced.lock().unwrap().clear();
        Ok(())
    }

    async fn tidy(&self, permit: Permit, path: &CanonicalPath) -> Result<(), Fault> {
        self.call(Io::Write)?.tidy(permit, path).await
    }
}
