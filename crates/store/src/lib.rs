//! whodid's event log, view tables and evidence, on redb.
//!
//! An append is one sync of a small journal. A checkpoint moves the journal into redb as packed
//! rows, together with the views' changes. `docs/storage.md` gives the layout and the crash
//! argument. This crate knows nothing of workspaces or agents, and every call may block.

mod ahead;
mod backup;
mod blobs;
mod build;
mod carve;
mod copy;
mod database;
mod disk;
mod error;
mod journal;
mod layout;
mod link;
mod locks;
mod log;
pub mod markers;
mod repack;
mod salvage;
mod snapshot;
mod verify;
mod view;
mod writer;

pub use blobs::{BlobWriter, Blobs, Durability};
pub use build::Progress;
pub use disk::{Access, Disk, OsDisk};
pub use error::{Error, Result};
pub use locks::{Chore, Lock};
pub use log::Selection;
pub use redb::{BackendError, StorageBackend};
pub use repack::Repacked;
pub use salvage::{Salvaged, salvage};
pub use snapshot::Snapshot;
pub use verify::{Finding, FindingKind, Verification};
pub use view::ViewSpec;
pub use writer::Transaction;

use database::{Database, Reading};
use error::contain;
use layout::Layout;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use whodid_events::{Position, RootNo};

/// How to open a store.
#[derive(Clone)]
pub struct Options {
    /// Where the bytes go.
    pub disk: Arc<dyn Disk>,
    /// The views that each checkpoint keeps current. Any other is caught up when it is read.
    pub views: Vec<ViewSpec>,
    /// What a read does with a view that is far behind.
    pub building: Building,
    /// About how many bytes of changes a build holds in memory.
    pub build_memory: usize,
}

/// What a read does with a view that is far behind the log.
#[derive(Clone)]
pub enum Building {
    /// Builds and stores it, reporting progress.
    Stored(Arc<dyn Fn(Progress) + Send + Sync>),
    /// Folds it in memory and stores nothing. For processes that must not take on long work.
    InMemory,
}

impl Options {
    /// The default of [`build_memory`](Self::build_memory). It keeps a process under 256 MiB.
    pub const BUILD_MEMORY: usize = 128 << 20;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            disk: Arc::new(OsDisk),
            views: ViewSpec::built_in(),
            building: Building::Stored(Arc::new(drop)),
            build_memory: Self::BUILD_MEMORY,
        }
    }
}

/// An open store. Any number of threads and processes may use one at once.
pub struct Store {
    shared: Arc<Shared>,
    writer: writer::Writer,
    /// Readers between reads. Each keeps the tail that it has folded.
    idle: Mutex<Vec<Snapshot>>,
}

/// What a store's readers and its writer have in common.
struct Shared {
    layout: Layout,
    options: Options,
    database: Mutex<Option<Arc<Database>>>,
}

impl Store {
    /// More idle readers than this are closed.
    const MAX_IDLE: usize = 8;

    /// Opens the store in `folder`, creating it if there is none.
    pub fn open(folder: &Path, options: Options) -> Result<Self> {
        let layout = contain(|| Layout::open(options.disk.clone(), folder))?;
        let shared = Arc::new(Shared { layout, options, database: Mutex::default() });
        Ok(Self { shared, writer: writer::Writer::default(), idle: Mutex::default() })
    }

    /// Runs `query` on a snapshot that holds every acknowledged append. It holds no event that
    /// is not durable. For that it may wait, with no time limit, until a writer's sync or checkpoint
    /// ends, or need write access to settle what a dead writer left.
    pub fn read<T, E: From<Error>>(&self, query: impl FnOnce(&Snapshot) -> Result<T, E>) -> Result<T, E> {
        self.read_at(None, query)
    }

    /// Like [`read`](Self::read). With `past`, the views are those of one root as of a position.
    pub fn read_at<T, E: From<Error>>(
        &self,
        past: Option<(RootNo, Position)>,
        query: impl FnOnce(&Snapshot) -> Result<T, E>,
    ) -> Result<T, E> {
        let idle = lock(&self.idle).pop();
        self.read_with(idle, past, query)
    }

    fn read_with<T, E: From<Error>>(
        &self,
        idle: Option<Snapshot>,
        past: Option<(RootNo, Position)>,
        query: impl FnOnce(&Snapshot) -> Result<T, E>,
    ) -> Result<T, E> {
        contain(|| {
            let mut snapshot = idle.map_or_else(|| Snapshot::open(&self.shared, Access::Read), Ok)?;
            snapshot.refresh()?;
            snapshot.rewind(past);
            let result = query(&snapshot);
            snapshot.release();
            let mut idle = lock(&self.idle);
            if idle.len() < Self::MAX_IDLE && result.is_ok() {
                idle.push(snapshot);
            }
            result
        })
    }

    /// Runs `decide` with no other writer between what it reads and what it appends, and returns
    /// once that is durable. What it appended is kept even if it then returns an error.
    ///
    /// Concurrent calls share one sync. After an I/O error the events may or may not be stored.
    pub fn write<T, E: From<Error>>(
        &self,
        decide: impl FnOnce(&mut Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        self.writer.write(&self.shared, decide)
    }

    /// The evidence.
    pub fn blobs(&self) -> Blobs<'_> {
        Blobs::new(&self.shared.layout)
    }

    /// The views that each checkpoint keeps current.
    pub fn views(&self) -> &[ViewSpec] {
        &self.shared.options.views
    }

    /// Those, and whodid's own views that are stored only once they are read.
    pub fn known_views(&self) -> Vec<ViewSpec> {
        [self.views(), &ViewSpec::on_demand()].concat()
    }

    /// The folder that holds the store.
    pub fn folder(&self) -> &Path {
        self.shared.layout.folder()
    }
}

impl Shared {
    /// The redb file of one generation, opened once for all threads.
    fn database(&self, generation: u64) -> Result<Arc<Database>> {
        let mut open = lock(&self.database);
        match open.as_ref().filter(|database| database.generation == generation) {
            Some(database) => Ok(database.clone()),
            None => Ok(open.insert(Database::open(&self.layout, generation)?.into()).clone()),
        }
    }

    /// Its latest commit. An earlier read's I/O error is not this one's.
    fn reading(&self, generation: u64) -> Result<(Arc<Database>, Reading)> {
        let read = |database: Arc<Database>| database.read().map(|reading| (database, reading));
        read(self.database(generation)?).or_else(|_| {
            self.reopen_later();
            read(self.database(generation)?)
        })
    }

    /// redb refuses all work after an I/O error, until it is opened again.
    fn reopen_later(&self) {
        lock(&self.database).take();
    }
}

/// Panics are contained, and what they may have left half done is dropped, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
