//! The handle that a host holds, and the blocking core behind it.

mod builder;
mod hop;

pub use builder::Builder;
pub use hop::in_place;

use crate::gate::Contexts;
use crate::{Clock, Config, Limits, Progress, Result};
use hop::{blocking, drop_blocking};
use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::AtomicU64};
use tokio::runtime::Handle;
use whodid_events::{CanonicalPath, Registry, Time};
use whodid_store::{Snapshot, Store, Transaction};
use whodid_workspace::{ChangeProbe, Provider, ReadLimits, Tracer};

/// An open ledger. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Ledger {
    pub(crate) core: Arc<Core>,
}

/// The ledger's state. Its methods block, and run on tokio's blocking pool.
pub(crate) struct Core {
    store: Option<Store>,
    pub provider: Arc<dyn Provider>,
    pub probe: Arc<dyn ChangeProbe>,
    pub tracer: Arc<dyn Tracer>,
    #[cfg(feature = "git")]
    pub git: Arc<dyn whodid_workspace::Git>,
    clock: Arc<dyn Clock>,
    pub config: Config,
    pub registry: Registry,
    pub contexts: Contexts,
    /// Folders outside any workspace that operations may reach.
    pub granted: Vec<CanonicalPath>,
    pub own_storage: CanonicalPath,
    pub home: Option<PathBuf>,
    pub upkeep: Upkeep,
    /// The time from which the next call starts an upkeep.
    pub next_upkeep: AtomicU64,
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// Who does the work that no caller waits for: expiring evidence, and building new views.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Upkeep {
    /// The ledger does, in the background.
    #[default]
    Automatic,
    /// The host calls [`Ledger::upkeep`]. A view that is far behind is still built when read.
    Manual,
    /// The host calls [`Ledger::upkeep`], and no view is ever built. For hooks.
    Minimal,
}

impl Ledger {
    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        self.core.limits()
    }

    /// The folder that holds the store.
    pub fn folder(&self) -> &Path {
        self.core.store().folder()
    }

    /// The routes that can be used.
    pub fn registry(&self) -> &Registry {
        &self.core.registry
    }

    /// Whether the provider can change files safely. If not, every `apply` is denied.
    pub fn writes_safely(&self) -> bool {
        self.core.provider.writes_safely()
    }

    /// The current time, by the ledger's clock.
    pub fn now(&self) -> Time {
        self.core.now()
    }

    /// Runs `work` on the blocking pool, to its end even if the future is dropped.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Core) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let core = self.core.clone();
        let result = blocking(move || work(&core)).await;
        self.start_upkeep_if_due();
        result
    }
}

impl std::fmt::Debug for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ledger").finish_non_exhaustive()
    }
}

impl Core {
    pub fn store(&self) -> &Store {
        self.store.as_ref().expect("the store is taken only on drop")
    }

    pub fn read<T>(&self, query: impl FnOnce(&Snapshot) -> Result<T>) -> Result<T> {
        self.store().read(query)
    }

    pub fn write<T>(&self, decide: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.store().write(decide)
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn limits(&self) -> &Limits {
        &self.config.limits
    }

    pub fn read_limits(&self) -> ReadLimits {
        ReadLimits { content: self.limits().evidence_per_resource, hashed: self.limits().hashed_file }
    }
}

impl Drop for Core {
    /// Closing redb may sync, which must not hold up the runtime.
    fn drop(&mut self) {
        drop_blocking(self.store.take());
    }
}

/// Waits for a port's future, on the blocking pool.
pub(crate) fn wait<T>(future: impl Future<Output = T>) -> T {
    Handle::current().block_on(future)
}
