//! Opening a ledger, with the host's settings and ports.

use super::{Core, Ledger, Upkeep, blocking, wait};
use crate::gate::Contexts;
use crate::{Clock, Config, Error, Invalid, Limits, Progress, Result, StoreError, wiring};
use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::AtomicU64};
use whodid_events::{Registry, RouteSpec};
use whodid_projections::Projector;
use whodid_store::{Building, Disk, Options, Salvaged, Store, ViewSpec};
use whodid_workspace::{ChangeProbe, Leaf, Provider, Tracer};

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
}

impl Builder {
    /// Uses these settings, limits included.
    pub fn config(self, config: Config) -> Self {
        let limits = config.limits.clone();
        Self { config, ..self }.limits(limits)
    }

    /// Uses these limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.build_memory = limits.build_memory.try_into().unwrap_or(usize::MAX);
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
        blocking(move || {
            let copy = || whodid_store::salvage(&self.folder, &into, &self.options, now, &*self.progress);
            crate::care::copy_into(&self.folder, &into, copy)
        })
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
            probe: probe.unwrap_or_else(|| wiring::probe(store.folder(), &config.limits)),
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
