//! The resident process: it makes audits cheap, and does other processes' errands.
//!
//! Nothing needs it. Whoever gets no answer from it does the same work alone.

use crate::ledger::{Core, wait};
use crate::{Error, Ledger, Limits, Result, StoreError, wiring};
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::{ffi::OsStrExt, fs::DirBuilderExt};
use std::{path::Path, sync::Arc};
use whodid_events::{Position, RootNo};
use whodid_workspace::{BaselineId, Depth, Door, LocalWatcher, OpenDoor, Patience, Watches};

const ERRANDS: &str = "errands";

/// Keeps watches on each workspace that any process audits with this store, until it is dropped.
///
/// An audit then looks only at the folders in which something has happened.
#[must_use = "it stops when it is dropped"]
pub struct Watcher {
    ledger: Ledger,
    errands: Option<OpenDoor>,
    scans: Arc<LocalWatcher>,
    /// Last, so that the next watcher's sockets are never the ones removed.
    _only_one: File,
}

impl Ledger {
    /// Starts the store's watcher. `None` if another process has one.
    pub async fn watch(&self) -> Result<Option<Watcher>> {
        let started = self.run(|core| core.start_watcher().map_err(Error::Watch)).await?;
        Ok(started.map(|(scans, lock)| Watcher {
            ledger: self.clone(),
            errands: None,
            scans: scans.into(),
            _only_one: lock,
        }))
    }
}

impl Watcher {
    /// Sets the watches of the workspace that holds `folder` now, instead of in its first audit.
    pub async fn prime(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (folder, scans) = (folder.as_ref().to_owned(), self.scans.clone());
        self.ledger.run(move |core| core.prime(&folder, &scans)).await
    }

    /// How far the watches go.
    pub fn watches(&self) -> Watches {
        self.scans.watches()
    }
}

impl std::fmt::Debug for Watcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Watcher").finish_non_exhaustive()
    }
}

impl Core {
    fn start_watcher(&self) -> std::io::Result<Option<(LocalWatcher, File)>> {
        let store = self.store().folder();
        DirBuilder::new().recursive(true).mode(0o700).create(wiring::doors(store))?;
        let lock = File::open(wiring::doors(store))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let watcher = wiring::watcher(store, self.limits().watches)?;
        watcher.keep_up()?;
        Ok(Some((watcher, lock)))
    }

    /// Each round is as short as a hook's audit, so that hooks get their turn.
    fn prime(&self, folder: &Path, scans: &LocalWatcher) -> Result<()> {
        let watches = [self.watch(self.locate(folder)?.folder, Depth::Quick)];
        let nobody = BaselineId { root: RootNo(0), call: Position::ZERO };
        loop {
            let before = scans.watches().held;
            let scanned = wait(self.probe.watch(nobody, &watches, self.hook_budget()));
            scanned.and(wait(self.probe.release(nobody))).map_err(StoreError::from)?;
            if scans.watches().held <= before {
                return Ok(());
            }
        }
    }
}

/// Has `work` answer what other processes [send](send_errand) with the same `kin`. It
/// runs on a thread of its own for each errand, and may block.
pub fn take_errands(
    watcher: &mut Watcher,
    kin: &[u8],
    work: impl Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> Result<()> {
    watcher.errands = None;
    let door = errands(watcher.ledger.core.store().folder());
    watcher.errands = Some(door.open(&with_surroundings(kin), work).map_err(Error::Watch)?);
    Ok(())
}

/// Sends the parts of one hook's errand to the watcher of the store in `store`, and waits for the
/// answer. `kin` holds all that the result depends on, apart from the errand and the files.
///
/// Without an answer, some or all of the work may still have been done.
pub fn send_errand(
    store: &Path,
    kin: impl FnOnce() -> Vec<u8>,
    parts: &[&[u8]],
    limits: &Limits,
) -> Option<Vec<u8>> {
    // A traced hook works alone, since the watcher can't reach its recorder.
    if store.canonicalize().is_ok_and(|store| wiring::tracer().knock(&store)) {
        return None;
    }
    let kin = || with_surroundings(&kin());
    // The rest of the hook's time is for doing the work alone.
    let patience = Patience { greeting: limits.greeting_time(), answer: limits.hook_time / 5 * 3 };
    errands(store).ask(kin, parts, patience)
}

fn errands(store: &Path) -> Door {
    Door::new(wiring::doors(store), ERRANDS)
}

/// Adds what a ledger takes from its process.
fn with_surroundings(kin: &[u8]) -> Vec<u8> {
    let home = wiring::home().unwrap_or_default();
    [&wiring::provider().umask().to_le_bytes(), home.as_os_str().as_bytes(), &[0], kin].concat()
}
