//! A seeded simulation of I/O faults, kills and power cuts.
//!
//! A seed picks a script of work. Each step is first done without a fault, which numbers its calls
//! on the disk and the workspace. It is then done again from the same state for each call and each
//! way in which that call can fail. After every such trial the power is cut, the store recovers,
//! and what it promises is checked. For a sample of trials, each call of what follows the fault is
//! struck in the same ways: the work that goes on, and the recovery after the power cut.

mod promises;
mod provider;
mod trial;
mod work;

use crate::{Failure, Faults, Io, Loss, ManualClock, MemoryDisk, World, drain};
use fastrand::Rng;
use promises::Recovered;
use provider::FaultyProvider;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, sync::Arc};
use trial::{Sequel, Trial};
use whodid::{Error, Ledger, Position, StoreError, Upkeep};
use work::{Ack, Work};

type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;
type Verdict<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// One run. The same values give the same trials.
#[derive(Debug, Clone, Copy)]
pub struct Simulation {
    /// Picks the work, and all that is left to chance.
    pub seed: u64,
    /// One trial in so many is run; with 1, all.
    pub one_in: u32,
    /// After one trial in so many, what follows is struck too, at each of its calls as `one_in` allows.
    pub recovery_one_in: u32,
    /// See [`MemoryDisk::ignore_syncs_of`]. The run should then fail.
    pub ignore_syncs_of: Option<&'static str>,
}

/// How many crash points a run has checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// With a fault during the work.
    pub in_work: u64,
    /// With a second fault in the work that goes on after the first, with no power cut between.
    pub in_resumed_work: u64,
    /// With a second fault during recovery from the power cut.
    pub in_recovery: u64,
}

/// The disk, the workspace, and what callers have been told, with no process running.
struct Scene {
    disk: MemoryDisk,
    tree: Tree,
    acks: Vec<Ack>,
}

/// What trials and their power cut have left.
struct Crash {
    scene: Scene,
    /// The calls of the work that went on after the last fault.
    resumed: Vec<Io>,
}

/// A simulated process.
struct Process {
    /// `None` until it has opened the store.
    ledger: Option<Ledger>,
    faults: Arc<Faults>,
    provider: Arc<FaultyProvider>,
    /// Whether it finds every lease past its deadline.
    is_late: bool,
}

impl Process {
    fn new() -> Self {
        let faults = Arc::<Faults>::default();
        Self { ledger: None, provider: FaultyProvider::new(faults.clone()).into(), faults, is_late: false }
    }

    fn late() -> Self {
        Self { is_late: true, ..Self::new() }
    }
}

struct Run {
    settings: Simulation,
    runtime: tokio::runtime::Runtime,
    folder: PathBuf,
    first: Tree,
    tally: Tally,
}

impl Simulation {
    /// Runs it, up to the first promise that is broken. The error names the seed and the trial.
    pub fn run(self) -> Result<Tally, String> {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().canonicalize().unwrap().join("work");
        fs::create_dir(&folder).and_then(|()| fs::write(folder.join("old"), "from before\n")).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (first, mut rng) = (World::tree_of(&folder), Rng::with_seed(self.seed));
        let mut scene = Scene { disk: MemoryDisk::default(), tree: first.clone(), acks: Vec::new() };
        self.ignore_syncs_of.into_iter().for_each(|name| scene.disk.ignore_syncs_of(name));
        let mut run = Run { settings: self, runtime, folder, first, tally: Tally::default() };
        for (number, pick) in Work::script(&mut rng).into_iter().enumerate() {
            let work = pick(&mut rng, &scene.tree);
            let stepped = run.step(&scene, (&work, number), rng.u64(..));
            scene =
                stepped.map_err(|error| format!("seed {}, step {number}, {work:?}: {error}", self.seed))?;
        }
        Ok(run.tally)
    }
}

impl Run {
    /// Runs the trials of one step, and returns the scene after it has gone well.
    fn step(&mut self, scene: &Scene, (work, mark): (&Work, usize), seed: u64) -> Verdict<Scene> {
        let (mut next, mut process) = (self.enter(scene), Process::new());
        self.work(&mut process, &mut next, work, mark)?;
        process.ledger = None;
        next.tree = World::tree_of(&self.folder);
        self.each_trial(&process.faults.calls(), seed, |run, first, rng| {
            let seed = rng.u64(..);
            let Some(crash) = run.crash(scene, (work, mark), &[first], seed)? else { return Ok(()) };
            run.tally.in_work += 1;
            let recovery = run.check(&crash.scene)?;
            if rng.u32(..run.settings.recovery_one_in) > 0 {
                return Ok(());
            }
            run.each_trial(&crash.resumed, rng.u64(..), |run, second, _| {
                let Some(again) = run.crash(scene, (work, mark), &[first, second], seed)? else {
                    return Ok(());
                };
                run.tally.in_resumed_work += 1;
                run.check(&again.scene).map(drop)
            })?;
            run.each_trial(&recovery, rng.u64(..), |run, second, rng| {
                let Some(again) = run.crash_in_recovery(&crash.scene, second, rng)? else { return Ok(()) };
                run.tally.in_recovery += 1;
                run.check(&again).map(drop)
            })
        })?;
        Ok(next)
    }

    fn each_trial(
        &mut self,
        calls: &[Io],
        seed: u64,
        mut run: impl FnMut(&mut Self, Trial, &mut Rng) -> Verdict,
    ) -> Verdict {
        let mut rng = Rng::with_seed(seed);
        for trial in Trial::all(calls, &mut rng) {
            let mut own = rng.fork();
            if own.u32(..self.settings.one_in) == 0 {
                run(self, trial, &mut own)
                    .map_err(|error| format!("{trial:?} on a {:?}: {error}", calls[trial.call]))?;
            }
        }
        Ok(())
    }

    /// The first trial strikes `work`, and each later one the work that goes on. Then the power is
    /// cut. `None` if a call that was to fail was never made.
    fn crash(
        &self,
        scene: &Scene,
        (work, mut mark): (&Work, usize),
        trials: &[Trial],
        seed: u64,
    ) -> Verdict<Option<Crash>> {
        let (mut scene, mut rng) = (self.enter(scene), Rng::with_seed(seed));
        // A process that was there before has the files open, so it sees no sign of a crash.
        let mut bystander = Process::new();
        if trials[0].sequel != Sequel::Nothing && !scene.acks.is_empty() {
            self.runtime.block_on(self.ledger(&mut bystander, &scene.disk)?.position())?;
        }
        let (more, last) = (Work::Write(vec!["a"]), trials[trials.len() - 1]);
        let (mut process, mut work) = (Process::new(), work);
        for trial in trials {
            process.faults.start_over(Some((trial.call, trial.failure)), rng.u64(..));
            tolerated(self.work(&mut process, &mut scene, work, mark))?;
            let lives_on = trial.failure == Failure::Once && process.faults.has_struck();
            // Closing the store makes calls too.
            process.ledger.take_if(|_| !lives_on);
            if !process.faults.has_struck() {
                return Ok(None);
            } else if trial.failure == Failure::Kill && trial.sequel == Sequel::Nothing {
                process.provider.lose_power(trial.loss, &mut rng);
            } else if process.ledger.is_none() {
                process = std::mem::replace(&mut bystander, Process::new());
            }
            (work, mark) = (&more, mark + 1000);
        }
        process.faults.start_over(None, 0);
        let mut resumed = Vec::new();
        match last.sequel {
            Sequel::Nothing => {}
            Sequel::Reads => {
                self.read(&mut process, &mut scene)?;
                self.read(&mut bystander, &mut scene)?;
            }
            Sequel::Work => {
                let done = self.work(&mut process, &mut scene, work, mark);
                done.map_err(|error| format!("work did not resume: {error}"))?;
                resumed = process.faults.calls();
            }
        }
        Ok(Some(Crash { scene: self.cut_power(scene, last.loss, &mut rng), resumed }))
    }

    fn crash_in_recovery(&self, scene: &Scene, trial: Trial, rng: &mut Rng) -> Verdict<Option<Scene>> {
        let (mut scene, mut victim, mut next) = (self.enter(scene), Process::late(), Process::late());
        victim.faults.start_over(Some((trial.call, trial.failure)), rng.u64(..));
        tolerated(self.recover(&mut victim, &scene.disk))?;
        victim.ledger = None;
        match trial.sequel {
            Sequel::Nothing => {}
            Sequel::Reads => self.read(&mut next, &mut scene)?,
            Sequel::Work => drop(self.recover(&mut next, &scene.disk)?),
        }
        next.ledger = None;
        Ok(victim.faults.has_struck().then(|| self.cut_power(scene, trial.loss, rng)))
    }

    /// Recovers twice, with a power cut in between. Returns the calls of the first recovery.
    fn check(&self, scene: &Scene) -> Verdict<Vec<Io>> {
        let (Scene { disk, acks, .. }, mut first, mut second) =
            (self.enter(scene), Process::late(), Process::late());
        let once = self.recover(&mut first, &disk)?;
        let (calls, disk) = (first.faults.calls(), disk.after_power_cut(Loss::Drop, &mut Rng::with_seed(0)));
        promises::acknowledged_events_survive(&once.events, &acks)?;
        promises::the_record_explains_the_files(&once, &self.first, &self.folder)?;
        if self.recover(&mut second, &disk)?.events != once.events {
            return Err("recovering twice differs from recovering once".into());
        }
        let found = self.runtime.block_on(self.ledger(&mut second, &disk)?.verify())?;
        promises::the_store_is_intact(&found).map(|()| calls)
    }

    fn work(&self, process: &mut Process, scene: &mut Scene, work: &Work, mark: usize) -> whodid::Result<()> {
        let ledger = self.ledger(process, &scene.disk)?;
        self.runtime.block_on(work.run(ledger, &self.folder, mark, &mut scene.acks))
    }

    fn recover(&self, process: &mut Process, disk: &MemoryDisk) -> whodid::Result<Recovered> {
        self.runtime.block_on(promises::recover(self.ledger(process, disk)?))
    }

    /// What a reader is shown counts as acknowledged.
    fn read(&self, process: &mut Process, scene: &mut Scene) -> Verdict {
        let ledger = self.ledger(process, &scene.disk)?;
        let events = self.runtime.block_on(drain(ledger.subscribe(Position::ZERO)))?;
        scene.acks.extend(events.last().map(|last| Ack::Seen(last.kind, last.position)));
        Ok(())
    }

    /// The process's ledger, which it opens when it first needs it.
    fn ledger<'a>(&self, process: &'a mut Process, disk: &MemoryDisk) -> whodid::Result<&'a Ledger> {
        if let Some(ledger) = process.ledger.take() {
            return Ok(process.ledger.insert(ledger));
        }
        let clock = ManualClock::default();
        let mut limits = whodid::Limits::default();
        if self.settings.seed.is_multiple_of(2) {
            // So little that views are built in runs.
            limits.build_memory = 64 << 10;
        }
        clock.advance(limits.lease_deadline * if process.is_late { 2 } else { 0 });
        let builder = Ledger::builder(self.folder.with_file_name("store"))
            .upkeep(Upkeep::Manual)
            .limits(limits)
            .clock(Arc::new(clock))
            .disk(disk.seen_with(process.faults.clone()))
            .provider(process.provider.clone());
        Ok(process.ledger.insert(self.runtime.block_on(builder.open())?))
    }

    /// Puts the workspace back as it is in `scene`, and returns a copy to work on.
    fn enter(&self, scene: &Scene) -> Scene {
        if World::tree_of(&self.folder) != scene.tree {
            fs::remove_dir_all(&self.folder).and_then(|()| fs::create_dir(&self.folder)).unwrap();
            scene.tree.iter().for_each(|(path, (_, content))| restore(&self.folder.join(path), content));
        }
        Scene { disk: scene.disk.fork(), tree: Tree::new(), acks: scene.acks.clone() }
    }

    fn cut_power(&self, Scene { disk, acks, .. }: Scene, loss: Loss, rng: &mut Rng) -> Scene {
        Scene { disk: disk.after_power_cut(loss, rng), tree: World::tree_of(&self.folder), acks }
    }
}

/// No file of the simulation is empty, so what has no content is a folder.
fn restore(path: &Path, content: &[u8]) {
    if content.is_empty() { fs::create_dir(path) } else { fs::write(path, content) }.unwrap();
}

/// A fault may fail a call. It may not cause a panic, or be taken for damage.
fn tolerated<T>(result: whodid::Result<T>) -> Verdict<Option<T>> {
    match result {
        Err(error @ (Error::CutShort | Error::Store(StoreError::Panicked | StoreError::Damaged(_)))) => {
            Err(format!("a fault was reported as: {error}").into())
        }
        result => Ok(result.ok()),
    }
}
