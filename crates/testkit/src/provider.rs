//! A provider that works on real files, counts its calls, and can be made to misbehave.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::{ffi::OsStr, io};
use unicode_normalization::UnicodeNormalization;
use whodid::host::{CanonicalPath, Workspace};
use whodid::port::*;

type Hook = Box<dyn FnOnce() -> io::Result<()> + Send>;

/// A point within the next `perform`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Before the action with this number.
    Before(usize),
    /// After the last action.
    End,
}

/// Wraps the local provider.
pub struct FakeProvider {
    local: LocalProvider,
    calls: AtomicU64,
    is_unsafe: AtomicBool,
    folds: AtomicBool,
    hook: Mutex<Option<(Moment, Hook)>>,
}

impl FakeProvider {
    /// `data_home` holds the trash.
    pub fn new(data_home: PathBuf) -> Self {
        let (calls, is_unsafe, folds, hook) = Default::default();
        Self { local: LocalProvider::new(Some(data_home)), calls, is_unsafe, folds, hook }
    }

    /// How many calls on the workspace have been made.
    pub fn calls(&self) -> u64 {
        self.calls.load(SeqCst)
    }

    /// Says from now on that it can't write safely.
    pub fn become_unsafe(&self) {
        self.is_unsafe.store(true, SeqCst);
    }

    /// Acts from now on like a filesystem that folds case and Unicode forms.
    pub fn fold_names(&self) {
        self.folds.store(true, SeqCst);
    }

    /// Runs `hook` once, within the next `perform`. An error stops the operation there.
    pub fn at(&self, moment: Moment, hook: impl FnOnce() -> io::Result<()> + Send + 'static) {
        *self.hook.lock().unwrap() = Some((moment, Box::new(hook)));
    }

    /// Abandons the next operation at `moment`, as a killed process would.
    pub fn die_at(&self, moment: Moment) {
        self.at(moment, || std::panic::resume_unwind(Box::new("killed")));
    }

    fn local(&self) -> &LocalProvider {
        self.calls.fetch_add(1, SeqCst);
        &self.local
    }

    fn spelling(&self, path: &Path) -> PathBuf {
        if !self.folds.load(SeqCst) {
            return path.to_owned();
        }
        let folded = |name: &OsStr| name.to_string_lossy().nfd().collect::<String>().to_lowercase();
        path.iter().fold(PathBuf::new(), |folder, name| {
            let mut listed = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            folder.join(listed.find(|listed| folded(listed) == folded(name)).unwrap_or(name.into()))
        })
    }
}

#[async_trait]
impl Provider for FakeProvider {
    fn writes_safely(&self) -> bool {
        !self.is_unsafe.load(SeqCst)
    }

    fn umask(&self) -> u32 {
        self.local.umask()
    }

    async fn locate(&self, folder: &Path) -> io::Result<Workspace> {
        self.local().locate(folder).await
    }

    async fn is_rebasing(&self, folder: &CanonicalPath) -> bool {
        self.local().is_rebasing(folder).await
    }

    async fn linked_worktrees(&self, repository: &CanonicalPath) -> Vec<CanonicalPath> {
        self.local().linked_worktrees(repository).await
    }

    async fn resolve(&self, path: &Path, leaf: Leaf) -> io::Result<Resolved> {
        self.local().resolve(&self.spelling(path), leaf).await
    }

    async fn read(&self, path: &CanonicalPath, limits: ReadLimits) -> Result<Reading, Fault> {
        self.local().read(path, limits).await
    }

    async fn list(&self, folder: &CanonicalPath, limit: usize, rest: Rest) -> Result<Manifest, Fault> {
        self.local().list(folder, limit, rest).await
    }

    async fn trash_slot(&self, path: &CanonicalPath) -> io::Result<CanonicalPath> {
        self.local().trash_slot(path).await
    }

    async fn find_trashed(&self, path: &CanonicalPath) -> io::Result<Option<CanonicalPath>> {
        self.local().find_trashed(path).await
    }

    async fn perform(&self, permit: Permit, actions: &[Action]) -> Result<(), Stopped> {
        let Some((moment, hook)) = self.hook.lock().unwrap().take() else {
            return self.local().perform(permit, actions).await;
        };
        let split =
            if let Moment::Before(number) = moment { number.min(actions.len()) } else { actions.len() };
        self.local().perform(permit, &actions[..split]).await?;
        hook().map_err(|error| Stopped {
            at: split.min(actions.len().saturating_sub(1)),
            fault: error.into(),
        })?;
        self.local
            .perform(permit, &actions[split..])
            .await
            .map_err(|stop| Stopped { at: stop.at + split, ..stop })
    }

    async fn tidy(&self, permit: Permit, path: &CanonicalPath) -> Result<(), Fault> {
        self.local().tidy(permit, path).await
    }
}
