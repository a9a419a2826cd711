//! The handle that a host holds, and the blocking core behind it.

use crate::gate::Contexts;
use crate::{Clock, Config, Error, Invalid, Limits, Progress, Result, StoreError, wiring};
use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::AtomicU64};
use tokio::runtime::Handle;
use whodid_events::{CanonicalPath, Registry, RouteSpec, Time};
use whodid_projections::Projector;
use whodid_store::{Building, Disk, Options, Salvaged, Snapshot, Store, Transaction, ViewSpec};
use whodid_workspace::{ChangeProbe, Leaf, Provider, ReadLimits, Tracer};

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

/// Settings for opening a [`Ledger`].
#[must_use]
pub struct Builder {
    folder: PathBuf,
    config: Config,
    options: Options,
    provider: Option<Arc<dyn Provider>>,
    probe: Option<Arc<dyn ChangeProbe>>,
    tracer: Arc<dyn Tracer>,
    #[cfg(feature = "git")]
    git: Arc<dyn whodid_workspace::Git>,
    clock: Arc<dyn Clock>,
    routes: Vec<RouteSpec>,
    granted: Vec<PathBuf>,
    upkeep: Upkeep,
    progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

impl Ledger {
    /// Opens the store in `folder` with the default settings, creating it if there is none.
    pub async fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::builder(folder).open().await
    }

    /// Begins to open the store in `folder` with other settings.
    pub fn builder(folder: impl AsRef<Path>) -> Builder {
        Builder {
            folder: folder.as_ref().to_owned(),
            config: Config::default(),
            options: Options::default(),
            provider: None,
            probe: None,
            tracer: wiring::tracer(),
            #[cfg(feature = "git")]
            git: wiring::git(),
            clock: Arc::new(wiring::SystemClock),
            routes: Vec::new(),
            granted: Vec::new(),
            upkeep: Upkeep::default(),
            progress: Arc::new(drop),
        }
    }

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

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (span, subscriber) = (tracing::Span::current(), tracing::dispatcher::get_default(Clone::clone));
    let traced = move || tracing::dispatcher::with_default(&subscriber, || span.in_scope(work));
    tokio::task::spawn_blocking(traced).await.unwrap_or(Err(Error::CutShort))
}

impl std::fmt::Debug for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ledger").finish_non_exhaustive()
    }
}

impl Builder {
    /// Uses these settings, limits included.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Uses these limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.config.limits = limits;
        self
    }

    /// Registers a route of the host's own.
    pub fn route(mut self, route: RouteSpec) -> Self {
        self.routes.push(route);
        self
    }

    /// Keeps the view of a host's own projector current, and has `rebuild` and `verify` cover it.
    pub fn projector<P: Projector>(mut self) -> Self {
        self.options.views.push(ViewSpec::of::<P>());
        self
    }

    /// Lets operations reach `folder`, although it is outside their workspace.
    pub fn grant(mut self, folder: impl AsRef<Path>) -> Self {
        self.granted.push(folder.as_ref().to_owned());
        self
    }

    /// Reaches workspaces through `provider` instead of the local filesystem.
    pub fn provider(self, provider: Arc<dyn Provider>) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// Audits workspaces through `probe`. A provider whose files are not local needs its own.
    pub fn probe(self, probe: Arc<dyn ChangeProbe>) -> Self {
        Self { probe: Some(probe), ..self }
    }

    /// Traces runs through `tracer`. A provider whose files are not local needs its own, or `NoTracer`.
    pub fn tracer(self, tracer: Arc<dyn Tracer>) -> Self {
        Self { tracer, ..self }
    }

    /// Reads repositories through `git` instead of from the local filesystem.
    #[cfg(feature = "git")]
    pub fn git(self, git: Arc<dyn whodid_workspace::Git>) -> Self {
        Self { git, ..self }
    }

    /// Takes times from `clock`.
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Keeps the store on `disk`.
    pub fn disk(mut self, disk: Arc<dyn Disk>) -> Self {
        self.options.disk = disk;
        self
    }

    /// Says who does the work that no caller waits for.
    pub fn upkeep(self, upkeep: Upkeep) -> Self {
        Self { upkeep, ..self }
    }

    /// Calls `progress` while views are built.
    pub fn progress(self, progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(progress), ..self }
    }

    /// Opens the store, creating it if there is none.
    #[tracing::instrument(name = "open", level = "debug", skip_all)]
    pub async fn open(self) -> Result<Ledger> {
        blocking(move || self.open_core()).await.map(|core| Ledger { core: core.into() })
    }

    /// Instead of opening the store, copies every event that is provably intact to a new one in
    /// `folder`, with the evidence. Each root that may have lost an event gets a gap there.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn salvage(self, folder: impl AsRef<Path>) -> Result<Salvaged> {
        let (into, now) = (folder.as_ref().to_owned(), self.clock.now());
        blocking(move || Ok(whodid_store::salvage(&self.folder, &into, &self.options, now, &*self.progress)?))
            .await
    }

    fn open_core(self) -> Result<Core> {
        let Self {
            folder,
            config,
            mut options,
            provider,
            probe,
            clock,
            routes,
            granted,
            upkeep,
            progress,
            ..
        } = self;
        let mut registry = Registry::default();
        routes.into_iter().try_for_each(|route| registry.register(route))?;
        let mut names = foldhash::HashSet::from_iter(ViewSpec::on_demand().iter().map(|spec| spec.name));
        if let Some(twice) = options.views.iter().find(|spec| !names.insert(spec.name)) {
            return Err(Invalid::SameProjector(twice.name).into());
        }
        options.building =
            if upkeep == Upkeep::Minimal { Building::InMemory } else { Building::Stored(progress.clone()) };
        let store = Store::open(&folder, options)?;
        let provider = provider.unwrap_or_else(wiring::provider);
        let resolve =
            |folder: &Path| Ok(wait(provider.resolve(&std::path::absolute(folder)?, Leaf::Follow))?.path);
        let core = Core {
            granted: granted
                .iter()
                .map(|folder| resolve(folder))
                .collect::<Result<_, _>>()
                .map_err(Error::Workspace)?,
            own_storage: resolve(store.folder()).map_err(StoreError::from)?,
            probe: probe.unwrap_or_else(|| wiring::probe(store.folder())),
            store: Some(store),
            tracer: self.tracer,
            provider,
            #[cfg(feature = "git")]
            git: self.git,
            clock,
            config,
            registry,
            contexts: Contexts::default(),
            home: wiring::home(),
            upkeep,
            next_upkeep: AtomicU64::new(0),
            progress,
        };
        core.let_recorder_catch_up();
        match core.take_in_gap_notes() {
            // `verify` and `rebuild` need the store open. The notes stay, and each query tries them again.
            Ok(()) | Err(Error::Store(StoreError::Damaged(_) | StoreError::Panicked)) => Ok(core),
            Err(error) => Err(error),
        }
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
        if let (Ok(runtime), Some(store)) = (Handle::try_current(), self.store.take()) {
            runtime.spawn_blocking(move || drop(store));
        }
    }
}

/// Waits for a port's future, on the blocking pool.
pub(crate) fn wait<T>(future: impl Future<Output = T>) -> T {
    Handle::current().block_on(future)
}
