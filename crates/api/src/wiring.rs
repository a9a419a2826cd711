//! The one place that names this machine's own clock, files and folders.

use crate::{Clock, Error, Result};
use etcetera::BaseStrategy;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use whodid_events::Time;
use whodid_workspace::{ChangeProbe, LocalProbe, LocalProvider, LocalTracer, Provider, Tracer};

const SNAPSHOTS: &str = "audits";

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        jiff::Timestamp::now().into()
    }
}

pub(crate) fn provider() -> Arc<dyn Provider> {
    Arc::new(LocalProvider::new(etcetera::choose_base_strategy().ok().map(|user| user.data_dir())))
}

pub(crate) fn probe(store: &Path, limits: &crate::Limits) -> Arc<dyn ChangeProbe> {
    Arc::new(LocalProbe::new(store.join(SNAPSHOTS)).with_watcher(doors(store), limits.greeting_time()))
}

#[cfg(target_os = "linux")]
pub(crate) fn watcher(store: &Path, watches: u64) -> std::io::Result<whodid_workspace::LocalWatcher> {
    whodid_workspace::LocalWatcher::start(store.join(SNAPSHOTS), doors(store), watches)
}

/// Where the watcher has its sockets.
pub(crate) fn doors(store: &Path) -> PathBuf {
    store.join("watch")
}

/// True once for the store in `store`: after the first slow audit that no watcher took.
pub fn take_watch_hint(store: &Path) -> bool {
    whodid_workspace::take_hint(&doors(store))
}

pub(crate) fn tracer() -> Arc<dyn Tracer> {
    Arc::new(LocalTracer)
}

#[cfg(feature = "git")]
pub(crate) fn git() -> Arc<dyn whodid_workspace::Git> {
    Arc::new(whodid_workspace::LocalGit)
}

pub(crate) fn home() -> Option<PathBuf> {
    etcetera::home_dir().ok()
}

/// Finds the workspace that holds a folder of this machine, with no store.
pub async fn workspace_of(folder: impl AsRef<Path>) -> Result<whodid_events::Workspace> {
    LocalProvider::new(None).locate(folder.as_ref()).await.map_err(Error::Workspace)
}

/// Where the `whodid` command keeps this user's store and settings.
#[derive(Debug, Clone)]
pub struct Places {
    /// The store: `$WHODID_HOME`, else `whodid` in the user's state folder.
    pub store: PathBuf,
    /// The folder of `config.toml`: `$WHODID_HOME`, else `whodid` in the user's config folder.
    pub settings: PathBuf,
}

impl Places {
    /// Reads the places from the environment.
    pub fn of_user() -> Result<Self> {
        if let Some(home) = std::env::var_os("WHODID_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self { store: home.clone().into(), settings: home.into() });
        }
        let user = etcetera::choose_base_strategy().map_err(|_| Error::NoHome)?;
        let state = user.state_dir().unwrap_or_else(|| user.data_dir());
        Ok(Self { store: state.join("whodid"), settings: user.config_dir().join("whodid") })
    }
}
