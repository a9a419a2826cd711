//! Scans for other processes, skipping the folders in which nothing has happened.
//!
//! It is the same scan into the same pack that the caller would make, so nothing depends on it.

mod lookout;
mod maps;

pub use lookout::Watches;

use super::LocalProbe;
use super::meter::{Meter, Usage};
use super::scan::{RulesOf, Scan, Scanned};
use super::tree::Node;
use super::vigil::Vigil;
use crate::{Depth, Door, OpenDoor, Patience, ScanBudget, Watch};
use lookout::Lookout;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, path::PathBuf};
use whodid_events::frame;

const DOOR: &str = "scans";
/// The watches of a workspace are given back once it has not been scanned for so long.
const IDLE: Duration = Duration::from_secs(4 * 60 * 60);
const TIDYING: Duration = Duration::from_secs(60);
/// The longest that the thread outlives its watcher.
const GLANCE: Duration = Duration::from_secs(1);
/// Events gather for so long, so that a build is not slowed by waking the watcher for each.
const BATCH: Duration = Duration::from_millis(10);

#[derive(Serialize, Deserialize)]
struct Question {
    watch: Watch,
    pack: u64,
    earlier: Option<Node>,
    rules_of: RulesOf,
    budget: ScanBudget,
    used: Usage,
}

/// Keeps watches on the workspaces that are audited, for as long as it lives.
pub struct LocalWatcher {
    post: Arc<Post>,
    _door: OpenDoor,
}

struct Post {
    probe: LocalProbe,
    lookout: Lookout,
    trees: Mutex<Vec<Tree>>,
}

struct Tree {
    watch: Watch,
    /// The largest file that its scans read.
    hashed: u64,
    scanned: Instant,
    /// Locked for each scan.
    top: Arc<Mutex<Top>>,
}

#[derive(Default)]
struct Top {
    vigil: Arc<Vigil>,
    /// What the barrier of the latest scan gave.
    blind_spots: u64,
}

impl LocalWatcher {
    /// Serves the probes that keep their snapshots in `snapshots` and ask in `doors`. It holds at
    /// most so many `watches`. The caller makes sure that it is the only one there.
    pub fn start(snapshots: PathBuf, doors: PathBuf, watches: u64) -> io::Result<Self> {
        let (probe, lookout) = (LocalProbe::new(snapshots), Lookout::new(watches)?);
        let post = Arc::new(Post { probe, lookout, trees: Mutex::default() });
        let answering = post.clone();
        let door = Door::new(doors, DOOR).open(&[], move |question| {
            let mut answer = Vec::new();
            frame::append(&answering.scan(frame::exactly(question).ok()?).ok()?, &mut answer);
            Some(answer)
        })?;
        Ok(Self { post, _door: door })
    }

    /// Starts a thread that keeps the kernel's queue short, and gives back the watches that are not
    /// needed. Without it, a burst of changes costs a whole scan.
    pub fn keep_up(&self) -> io::Result<()> {
        let (post, mut tidied) = (Arc::downgrade(&self.post), Instant::now());
        let tend = move || {
            while let Some(post) = post.upgrade() {
                post.lookout.wait(GLANCE);
                post.lookout.catch_up();
                if tidied.elapsed() >= TIDYING || post.lookout.is_crowded() {
                    post.trees().retain(|tree| tree.scanned.elapsed() < IDLE);
                    post.lookout.tidy();
                    tidied = Instant::now();
                }
                std::thread::sleep(BATCH);
            }
        };
        std::thread::Builder::new().name("whodid-watch".into()).spawn(tend).map(drop)
    }

    /// How far the watches go.
    pub fn watches(&self) -> Watches {
        self.post.lookout.watches()
    }
}

impl Post {
    fn scan(&self, question: Question) -> io::Result<(Scanned, Usage)> {
        let Question { watch, pack, earlier, rules_of, budget, used } = question;
        let (pack, top) = (self.probe.shelf.pack(pack)?, self.top_of(&watch, budget.hashed));
        // After a panic, a vigil's unfinished scan is like one that ran out of time.
        let mut top = top.lock().unwrap_or_else(PoisonError::into_inner);
        let meter = Meter::for_watcher(budget, used);
        let blind_spots = self.lookout.barrier()?;
        // A verdict rests on a thorough scan, so that takes no chance.
        if std::mem::replace(&mut top.blind_spots, blind_spots) != blind_spots
            && watch.depth == Depth::Thorough
        {
            top.vigil.forget_listings();
        }
        let watched = Some((&self.lookout as _, &top.vigil));
        let scan = Scan { watch: &watch, pack: &pack, meter: &meter, rules_of };
        let scanned = self.probe.threads()?.install(|| scan.run(earlier.as_ref(), watched))?;
        Ok((scanned, meter.usage()))
    }

    fn top_of(&self, watch: &Watch, hashed: u64) -> Arc<Mutex<Top>> {
        let mut trees = self.trees();
        let known = trees.extract_if(.., |tree| tree.watch == *watch).find(|tree| tree.hashed == hashed);
        let top = known.map(|tree| tree.top).unwrap_or_default();
        trees.push(Tree { watch: watch.clone(), hashed, scanned: Instant::now(), top: top.clone() });
        top
    }

    fn trees(&self) -> MutexGuard<'_, Vec<Tree>> {
        self.trees.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Has the watcher in `doors` make a scan, if there is one and it answers.
pub(super) fn ask(
    (doors, greeting): (PathBuf, Duration),
    scan: &Scan,
    earlier: Option<&Node>,
) -> Option<Scanned> {
    let Scan { watch, pack, meter, rules_of } = *scan;
    // The other depths are for places beyond a workspace, which may be anything.
    matches!(watch.depth, Depth::Quick | Depth::Thorough).then_some(())?;
    let (budget, used, mut question) = (meter.budget, meter.usage(), Vec::new());
    let asked =
        Question { watch: watch.clone(), pack: pack.id, earlier: earlier.copied(), rules_of, budget, used };
    frame::append(&asked, &mut question);
    let patience = Patience { greeting, answer: budget.time.saturating_mul(2) };
    let answer = Door::new(doors, DOOR).ask(Vec::new, &[&question], patience);
    let answer = answer.and_then(|answer| frame::exactly::<(Scanned, Usage)>(&answer).ok());
    // The wait for an answer that never came is not the scan's to pay for.
    meter.set_usage(answer.as_ref().map_or(used, |(_, usage)| usage.after(used.time)));
    answer.map(|(scanned, _)| scanned)
}
