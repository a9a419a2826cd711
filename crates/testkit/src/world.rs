//! A throw-away store and workspace, with a manual clock and a fake provider. Its helpers panic.

use crate::{FakeProvider, ManualClock};
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, os::unix::fs::MetadataExt, sync::Arc, time::Duration};
use whodid::*;

/// A throw-away store and workspace, and a ledger on them.
pub struct World {
    /// The ledger.
    pub ledger: Ledger,
    /// Its clock.
    pub clock: Arc<ManualClock>,
    /// Its provider.
    pub provider: Arc<FakeProvider>,
    top: PathBuf,
    _removed_on_drop: tempfile::TempDir,
}

/// The panel that the helpers use.
pub fn panel() -> Panel {
    "panel".into()
}

/// The default limits, except that a busy machine does not reach those on the real clock.
pub fn patient_limits() -> Limits {
    let far_off = Duration::from_secs(600);
    Limits { hook_time: far_off, audit_time: far_off, watcher_time: far_off, ..Limits::default() }
}

impl World {
    /// A world with [`patient_limits`], and otherwise the default settings.
    pub async fn new() -> Self {
        Self::with(|builder, _| builder).await
    }

    /// A world with these limits.
    pub async fn limited(limits: Limits) -> Self {
        Self::with(|builder, _| builder.limits(limits)).await
    }

    /// A world whose ledger `adjust` sets up. It is given the folder that holds everything.
    pub async fn with(adjust: impl FnOnce(Builder, &Path) -> Builder) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir(top.join("work")).unwrap();
        let (clock, provider) = (Arc::default(), Arc::new(FakeProvider::new(top.join("data"))));
        let ledger = adjust(builder(&top, &clock, &provider), &top).open().await.unwrap();
        Self { ledger, clock, provider, top, _removed_on_drop: folder }
    }

    /// Begins another ledger on the same store, as after a restart or in another process.
    pub fn builder(&self) -> Builder {
        builder(&self.top, &self.clock, &self.provider)
    }

    /// The folder that holds `work`, `store` and, for the trash, `data`.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The store's folder.
    pub fn store(&self) -> PathBuf {
        self.top.join("store")
    }

    /// A path in the workspace.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.top.join("work").join(relative).components().collect()
    }

    /// Starts a root in the workspace.
    pub async fn start(&self, id: &str) -> Session {
        self.ledger.start(id, self.path("")).await.unwrap()
    }

    /// Writes a file as an outside writer would.
    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file's text.
    pub fn text(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Authorises and applies a change by `route`.
    pub async fn try_by(&self, session: &Session, route: Route, change: Change) -> Result<Operation> {
        let context = session.authorize(route, &panel(), &change).await?;
        session.ledger().apply(&context, change).await
    }

    /// Authorises and applies a change as an agent.
    pub async fn try_apply(&self, session: &Session, change: Change) -> Result<Operation> {
        self.try_by(session, Route::AGENT_PATCH, change).await
    }

    /// Like [`try_apply`](Self::try_apply), for a change that must succeed.
    pub async fn apply(&self, session: &Session, change: Change) -> Operation {
        self.try_apply(session, change).await.unwrap()
    }

    /// Authorises and prepares a change as an agent.
    pub async fn prepare(&self, session: &Session, change: Change) -> Prepared {
        let context = session.authorize(Route::AGENT_PATCH, &panel(), &change).await.unwrap();
        session.ledger().prepare(&context, change).await.unwrap()
    }

    /// Opens a shell call.
    pub async fn shell(&self, session: &Session, call: Call) -> OpenCall {
        let context = session.authorize_call(Route::SHELL, &panel(), &call).await.unwrap();
        session.ledger().open_call(&context, call).await.unwrap()
    }

    /// The first page of Files Changed.
    pub async fn changes(&self, session: &Session) -> FilesChanged {
        session.files_changed(Page::first()).await.unwrap()
    }

    /// The row for `path`.
    pub async fn row(&self, session: &Session, path: &str) -> FileRow {
        self.changes(session).await.into_iter().find(|row| row.path == path).expect("a row for the path")
    }

    /// Each row as `net path`.
    pub async fn rows(&self, session: &Session) -> Vec<String> {
        self.changes(session).await.into_iter().map(|row| format!("{} {}", row.net, row.path)).collect()
    }

    /// The first page of a session's patches, joined.
    pub async fn patch(&self, session: &Session) -> Vec<u8> {
        let diff = session.diff(DiffRequest { uncut: true, ..DiffRequest::default() }).await.unwrap();
        diff.files.into_iter().flat_map(|file| file.patch.0).collect()
    }

    /// The mode and the bytes or link text of everything in the workspace, `.git` aside.
    pub fn tree(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        Self::tree_of(&self.path(""))
    }

    /// Every content that the store keeps as evidence.
    pub fn stored_contents(&self) -> Vec<Vec<u8>> {
        Self::tree_of(&self.store().join("evidence"))
            .values()
            .flat_map(|(_, bytes)| frames_in(bytes))
            .collect()
    }

    /// Whether `text` is anywhere in the store's files or their names, compressed or not.
    pub fn store_holds(&self, text: &str) -> bool {
        let holds = |bytes: &[u8]| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        Self::tree_of(&self.store()).iter().any(|(name, (_, bytes))| {
            holds(name.as_os_str().as_encoded_bytes())
                || holds(bytes)
                || frames_in(bytes).any(|plain| holds(&plain))
        })
    }

    /// Like [`tree`](Self::tree), for any folder.
    pub fn tree_of(top: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let (mut tree, mut todo) = (BTreeMap::new(), vec![top.to_owned()]);
        while let Some(folder) = todo.pop() {
            for path in fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .filter(|path| !path.ends_with(".git"))
            {
                let found = path.symlink_metadata().unwrap();
                let bytes = match found.file_type() {
                    kind if kind.is_symlink() => {
                        fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
                    }
                    kind if kind.is_file() => fs::read(&path).unwrap(),
                    _ => Vec::new(),
                };
                tree.insert(path.strip_prefix(top).unwrap().to_owned(), (found.mode(), bytes));
                todo.extend(found.is_dir().then_some(path));
            }
        }
        tree
    }
}

/// What each zstd frame in `bytes` expands to. What a broken one gives before it breaks counts too.
fn frames_in(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    const MAGIC: [u8; 4] = zstd::zstd_safe::MAGICNUMBER.to_le_bytes();
    memchr::memmem::find_iter(bytes, &MAGIC).map(|start| {
        let mut plain = Vec::new();
        let _ = zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut plain);
        plain
    })
}

fn builder(top: &Path, clock: &Arc<ManualClock>, provider: &Arc<FakeProvider>) -> Builder {
    let builder = Ledger::builder(top.join("store")).clock(clock.clone()).provider(provider.clone());
    builder.upkeep(Upkeep::Manual).limits(patient_limits())
}

/// Every event that `subscription` has ready.
pub async fn drain(mut subscription: Subscription) -> Result<Vec<EventView>> {
    let mut events = Vec::new();
    while let page @ [_, ..] = &*subscription.ready().await? {
        events.extend_from_slice(page);
    }
    Ok(events)
}
