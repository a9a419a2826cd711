//! The probe for this machine's own filesystems.

mod compare;
mod hint;
mod meter;
mod mount;
pub(super) mod rules;
mod scan;
mod shelf;
mod tree;
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
mod vigil;
#[cfg(target_os = "linux")]
mod watcher;

#[cfg(target_os = "linux")]
pub use watcher::{LocalWatcher, Watches};

pub use hint::take_hint;

use crate::*;
use meter::Meter;
use scan::{RulesOf, Scan, Scanned};
use shelf::{Head, Overrun, Shelf, Snapshot};
use std::time::{Duration, SystemTime};
use std::{io, path::PathBuf, sync::OnceLock};
use tree::{Node, Pack};
use whodid_events::{CanonicalPath, Kind, UnseenKind};

/// More threads only contend for the kernel's locks.
const MAX_THREADS: usize = 8;
/// A thread that waits for a subfolder takes on other folders, on top of its own.
const STACK: usize = 32 << 20;
/// A pack is written anew once it is twice its latest tree and this much.
const PACK_SLACK: u64 = 1 << 20;
/// A scan of so many entries that takes so long would gain from a watcher.
const SLOW: (u64, Duration) = (10_000, Duration::from_millis(10));
/// After a quick scan runs past its budget, none is tried for so long. The first pause is short,
/// since the cause may be a cold cache.
const PAUSES: [Duration; 3] =
    [Duration::from_secs(60), Duration::from_secs(10 * 60), Duration::from_secs(60 * 60)];

/// Compares local folders with snapshots of their metadata and digests. It keeps no file's content,
/// apart from ignore rules.
pub struct LocalProbe {
    shelf: Shelf,
    threads: OnceLock<rayon::ThreadPool>,
    /// Where a watcher has its sockets, and how long it may take to greet.
    watcher: Option<(PathBuf, Duration)>,
}

impl LocalProbe {
    /// Keeps its snapshots in `folder`, which it creates when it first needs it.
    pub fn new(folder: PathBuf) -> Self {
        Self { shelf: Shelf(folder), threads: OnceLock::new(), watcher: None }
    }

    /// Leaves its scans to the watcher that has its sockets in `doors`, whenever there is one that
    /// gives a sign of life within `greeting`.
    #[must_use]
    pub fn with_watcher(self, doors: PathBuf, greeting: Duration) -> Self {
        Self { watcher: Some((doors, greeting)), ..self }
    }

    fn threads(&self) -> io::Result<&rayon::ThreadPool> {
        if let Some(threads) = self.threads.get() {
            return Ok(threads);
        }
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let built = rayon::ThreadPoolBuilder::new().num_threads(count).stack_size(STACK).build();
        let built = built.map_err(io::Error::other)?;
        Ok(self.threads.get_or_init(|| built))
    }

    fn scan(&self, scan: Scan, earlier: Option<&Node>) -> io::Result<Scanned> {
        #[cfg(target_os = "linux")]
        if let Some(scanned) = self.watcher.clone().and_then(|watcher| watcher::ask(watcher, &scan, earlier))
        {
            return Ok(scanned);
        }
        let meter = scan.meter;
        let scanned = self.threads()?.install(|| scan.run(earlier, None))?;
        let used = meter.usage();
        if let Some((doors, _)) =
            self.watcher.as_ref().filter(|_| used.entries >= SLOW.0 && used.time >= SLOW.1)
        {
            hint::note_slow_scan(doors);
        }
        Ok(scanned)
    }

    /// Also returns whether a pack has lost its head.
    fn snapshot(&self, watch: &Watch, meter: &Meter) -> io::Result<(Result<Snapshot, UnseenKind>, bool)> {
        let head = self.shelf.head(watch);
        let overrun =
            head.overrun.filter(|overrun| watch.depth == Depth::Quick && overrun.budget == meter.budget);
        let is_paused = overrun.is_some_and(|Overrun { at, times, .. }| {
            at.elapsed().is_ok_and(|since| since < PAUSES[(times as usize).min(PAUSES.len() - 1)])
        });
        if is_paused || meter.is_spent() {
            return Ok((Err(UnseenKind::Budget), false));
        }
        let (pack, earlier) = match head.snapshot.map(|old| (self.shelf.pack(old.pack), old.top)) {
            Some((Ok(pack), top)) => (pack, top),
            _ => (self.shelf.new_pack()?, None),
        };
        let top =
            self.scan(Scan { watch, pack: &pack, meter, rules_of: RulesOf::Now }, earlier.as_ref())?.top;
        let mut snapshot = Snapshot { pack: pack.id, top };
        let is_bloated =
            pack.size()? > 2 * top.and_then(|top| top.address()).map_or(0, |top| top.weight) + PACK_SLACK;
        if is_bloated {
            snapshot = self.shelf.repack(snapshot)?;
        }
        // What an overrun scan has listed and read still makes the next one cheaper.
        let times = overrun.map_or(0, |overrun| overrun.times + 1);
        let overrun =
            meter.is_spent().then(|| Overrun { budget: meter.budget, at: SystemTime::now(), times });
        let new = Head { snapshot: Some(snapshot), overrun };
        if new != head {
            self.shelf.set_head(watch, &new)?;
        }
        Ok((if overrun.is_some() { Err(UnseenKind::Budget) } else { Ok(snapshot) }, is_bloated))
    }

    /// Scans again, and adds to `found` where it did not look.
    fn rescan(
        &self,
        watch: &Watch,
        (pack, earlier): (&Pack, Option<&Node>),
        meter: &Meter,
        found: &mut Comparison,
    ) -> io::Result<Option<Node>> {
        let Scanned { top, unseen } =
            self.scan(Scan { watch, pack, meter, rules_of: RulesOf::Earlier }, earlier)?;
        found.unseen.extend(unseen.into_iter().map(|(kind, path)| (kind, Some(path))));
        found.unseen.extend(meter.is_spent().then_some((UnseenKind::Budget, None)));
        Ok(top)
    }

    fn compare_one(
        &self,
        watch: &Watch,
        before: Snapshot,
        meter: &Meter,
        found: &mut Comparison,
    ) -> io::Result<()> {
        let pack = self.shelf.pack(before.pack)?;
        let top = self.rescan(watch, (&pack, before.top.as_ref()), meter, found)?;
        compare::differences(&pack, &watch.path, [before.top.as_ref(), top.as_ref()], found);
        if top != before.top && !meter.is_spent() {
            self.shelf
                .set_head(watch, &Head { snapshot: Some(Snapshot { top, ..before }), overrun: None })?;
        }
        Ok(())
    }
}

#[async_trait]
impl ChangeProbe for LocalProbe {
    async fn watch(&self, id: BaselineId, watches: &[Watch], budget: ScanBudget) -> io::Result<()> {
        let (held, meter) = (self.shelf.hold()?, Meter::new(budget));
        let earlier = match self.shelf.baseline(id) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            baseline => Some(baseline?),
        };
        let (mut baseline, mut has_litter) = (earlier.clone().unwrap_or_default(), false);
        for watch in watches {
            if baseline.iter().all(|(known, _)| known != watch) {
                let (snapshot, is_repacked) = self.snapshot(watch, &meter)?;
                baseline.push((watch.clone(), snapshot));
                has_litter |= is_repacked;
            }
        }
        match earlier {
            None => self.shelf.begin_baseline(id, &baseline)?,
            Some(earlier) if earlier != baseline => self.shelf.set_baseline(id, &baseline)?,
            Some(_) => {}
        }
        drop(held);
        if has_litter { self.shelf.purge(Purge::Stale) } else { Ok(()) }
    }

    async fn list(&self, id: BaselineId, enter: Pick<'_>) -> io::Result<Vec<(CanonicalPath, Kind)>> {
        let (_held, mut found) = (self.shelf.hold()?, Vec::new());
        for (watch, snapshot) in self.shelf.baseline(id)? {
            if let Ok(Snapshot { pack, top: Some(top) }) = snapshot {
                compare::leaves(&self.shelf.pack(pack)?, (watch.path, &top), enter, &mut found)?;
            }
        }
        Ok(found)
    }

    async fn compare(&self, id: BaselineId, budget: ScanBudget) -> io::Result<Comparison> {
        let (_held, meter, mut found) = (self.shelf.hold()?, Meter::new(budget), Comparison::default());
        for (watch, snapshot) in self.shelf.baseline(id)? {
            match snapshot {
                Ok(before) => self.compare_one(&watch, before, &meter, &mut found)?,
                Err(kind) => found.unseen.push((kind, None)),
            }
        }
        Ok(found.in_order())
    }

    async fn written_since(
        &self,
        id: BaselineId,
        watches: &[Watch],
        budget: ScanBudget,
    ) -> io::Result<Comparison> {
        let (_held, meter, mut found) = (self.shelf.hold()?, Meter::new(budget), Comparison::default());
        let (since, pack) = (self.shelf.saved_at(id)?, self.shelf.new_pack()?);
        for watch in watches {
            if let Some(top) = self.rescan(watch, (&pack, None), &meter, &mut found)? {
                compare::written(&pack, (watch.path.clone(), &top), since, &mut found.differences)?;
            }
        }
        Ok(found.in_order())
    }

    #[cfg(feature = "git")]
    async fn checkout(&self, top: &CanonicalPath, region: &dyn Region) -> io::Result<Box<dyn Checkout>> {
        Ok(Box::new(crate::git::LocalCheckout::read(top, region)?))
    }

    #[cfg(feature = "git")]
    async fn head(&self, top: &CanonicalPath) -> Option<whodid_events::Name> {
        Some(whodid_events::Name::new(&open_repository(top.as_path()).ok()?.head_id().ok()?.to_string()))
    }

    fn redirections(&self) -> Vec<std::path::PathBuf> {
        let streams = ["/dev/fd/1", "/dev/fd/2"].into_iter();
        streams
            .filter_map(|stream| std::fs::canonicalize(stream).ok())
            .filter(|file| file.is_file())
            .collect()
    }

    async fn release(&self, id: BaselineId) -> io::Result<()> {
        self.shelf.release(id)
    }

    async fn baselines(&self) -> io::Result<Vec<BaselineId>> {
        self.shelf.baselines()
    }

    async fn purge(&self, purge: Purge) -> io::Result<()> {
        self.shelf.purge(purge)
    }
}
