//! A seeded simulation of I/O faults, kills and power cuts.
//!
//! A seed picks a script of work. Each step is first done without a fault, which numbers its calls
//! on the disk and the workspace. It is then done again from the same state for each call and each
//! way in which that call can fail. After every such trial the power is cut, the store recovers,
//! and what it promises is checked.

mod promises;
mod provider;
mod work;

use crate::{Failure, Faults, Io, Loss, ManualClock, MemoryDisk, World};
use fastrand::Rng;
use provider::FaultyProvider;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, sync::Arc};
use whodid::{Error, Ledger, StoreError, Upkeep};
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
    /// After one trial in so many, recovery too is struck, at each of its calls as `one_in` allows.
    pub recovery_one_in: u32,
    /// See [`MemoryDisk::ignore_syncs_of`]. The run should then fail.
    pub ignore_syncs_of: Option<&'static str>,
}

/// How many crash points a run has checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// With a fault during the work.
    pub in_work: u64,
    /// With a second fault during recovery.
    pub in_recovery: u64,
}

/// One way for one call to fail, and what happens before the power is cut.
#[derive(Debug, Clone, Copy)]
struct Trial {
    call: usize,
    failure: Failure,
    /// Whether more work follows: in the same process after a single fault, else in one that was open already.
    goes_on: bool,
    loss: Loss,
}

/// The disk, the workspace, and what callers have been told, with no process running.
struct Scene {
    disk: MemoryDisk,
    tree: Tree,
    acks: Vec<Ack>,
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

impl Trial {
    /// A kill before a read leaves what a kill before the next write does, so it is no trial of its own.
    fn all(calls: &[Io], rng: &mut Rng) -> Vec<Self> {
        let mut trials = Vec::new();
        for (call, io) in calls.iter().enumerate() {
            let mut add = |failure, goes_on, loss: Option<Loss>| {
                trials.push(Self { call, failure, goes_on, loss: loss.unwrap_or(Loss::ALL[rng.usize(..3)]) });
            };
            add(Failure::Once, true, None);
            add(Failure::ForGood, call % 2 == 0, None);
            if *io != Io::Read {
                add(Failure::Full, true, None);
                add(Failure::Kill, true, Some(Loss::Drop));
                Loss::ALL.into_iter().for_each(|loss| add(Failure::Kill, false, Some(loss)));
            }
        }
        trials
    }
}

impl Run {
    /// Runs the trials of one step, and returns the scene after it has gone well.
    fn step(&mut self, scene: &Scene, (work, mark): (&Work, usize), seed: u64) -> Verdict<Scene> {
        let (mut next, faults) = (self.enter(scene), Arc::<Faults>::default());
        let ledger = self.open(&next.disk, &faults, false).0?;
        self.runtime.block_on(work.run(&ledger, &self.folder, mark, &mut next.acks))?;
        drop(ledger);
        next.tree = World::tree_of(&self.folder);
        self.each_trial(&faults.calls(), seed, |run, trial, rng| {
            let Some(crashed) = run.crash(scene, (work, mark), trial, rng)? else { return Ok(()) };
            run.tally.in_work += 1;
            let calls = run.check(&crashed)?;
            if rng.u32(..run.settings.recovery_one_in) > 0 {
                return Ok(());
            }
            run.each_trial(&calls, rng.u64(..), |run, trial, rng| {
                let Some(again) = run.crash_in_recovery(&crashed, trial, rng)? else { return Ok(()) };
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

    /// The scene after the trial and its power cut, unless the call was never made.
    fn crash(
        &self,
        scene: &Scene,
        (work, mark): (&Work, usize),
        trial: Trial,
        rng: &mut Rng,
    ) -> Verdict<Option<Scene>> {
        let Scene { disk, mut acks, .. } = self.enter(scene);
        // A process that was there before has the files open, so it sees no sign of a crash.
        let bystander = self.open_bystander(&disk, trial.goes_on && !acks.is_empty())?;
        let faults = Faults::at(trial.call, trial.failure, rng.u64(..));
        let (victim, provider) = self.open(&disk, &faults, false);
        let victim = tolerated(victim)?;
        if let Some(ledger) = &victim {
            tolerated(self.runtime.block_on(work.run(ledger, &self.folder, mark, &mut acks)))?;
        }
        let victim = victim.filter(|_| trial.failure == Failure::Once && faults.has_struck());
        if trial.goes_on {
            let ledger =
                victim.or(bystander).map_or_else(|| self.open(&disk, &Arc::default(), false).0, Ok)?;
            let more = Work::Write(vec!["a"]);
            let done = self.runtime.block_on(more.run(&ledger, &self.folder, mark + 1000, &mut acks));
            done.map_err(|error| format!("work did not resume: {error}"))?;
            return Ok(faults.has_struck().then(|| self.cut_power(&disk, acks, trial.loss, rng)));
        } else if trial.failure == Failure::Kill {
            provider.lose_power(trial.loss, rng);
        }
        Ok(faults.has_struck().then(|| self.cut_power(&disk, acks, trial.loss, rng)))
    }

    fn crash_in_recovery(&self, scene: &Scene, trial: Trial, rng: &mut Rng) -> Verdict<Option<Scene>> {
        let (Scene { disk, acks, .. }, faults) =
            (self.enter(scene), Faults::at(trial.call, trial.failure, rng.u64(..)));
        if let Some(ledger) = tolerated(self.open(&disk, &faults, true).0)? {
            tolerated(self.runtime.block_on(promises::recover(&ledger)))?;
        }
        if trial.goes_on {
            let ledger = self.open(&disk, &Arc::default(), true).0?;
            self.runtime.block_on(promises::recover(&ledger))?;
        }
        Ok(faults.has_struck().then(|| self.cut_power(&disk, acks, trial.loss, rng)))
    }

    /// Recovers twice, with a power cut in between. Returns the calls of the first recovery.
    fn check(&self, scene: &Scene) -> Verdict<Vec<Io>> {
        let (Scene { disk, acks, .. }, faults) = (self.enter(scene), Arc::<Faults>::default());
        let ledger = self.open(&disk, &faults, true).0?;
        let once = self.runtime.block_on(promises::recover(&ledger))?;
        let (calls, disk) = (faults.calls(), disk.after_power_cut(Loss::Drop, &mut Rng::with_seed(0)));
        promises::acknowledged_events_survive(&once.0, &acks)?;
        promises::the_record_explains_the_files(&once, &self.first, &self.folder)?;
        let ledger = self.open(&disk, &Arc::default(), true).0?;
        if self.runtime.block_on(promises::recover(&ledger))?.0 != once.0 {
            return Err("recovering twice differs from recovering once".into());
        }
        promises::the_store_is_intact(&self.runtime.block_on(ledger.verify())?).map(|()| calls)
    }

    /// Starts a process. One that is `late` finds every lease past its deadline.
    fn open(
        &self,
        disk: &MemoryDisk,
        faults: &Arc<Faults>,
        late: bool,
    ) -> (whodid::Result<Ledger>, Arc<FaultyProvider>) {
        let (clock, provider) = (ManualClock::default(), Arc::new(FaultyProvider::new(faults.clone())));
        clock.advance(whodid::Limits::default().lease_deadline * if late { 2 } else { 0 });
        let builder = Ledger::builder(self.folder.with_file_name("store"))
            .upkeep(Upkeep::Manual)
            .clock(Arc::new(clock));
        (
            self.runtime
                .block_on(builder.disk(disk.seen_with(faults.clone())).provider(provider.clone()).open()),
            provider,
        )
    }

    fn open_bystander(&self, disk: &MemoryDisk, is_wanted: bool) -> Verdict<Option<Ledger>> {
        let ledger = is_wanted.then(|| self.open(disk, &Arc::default(), false).0).transpose()?;
        ledger.as_ref().map(|ledger| self.runtime.block_on(ledger.position())).transpose()?;
        Ok(ledger)
    }

    /// Puts the workspace back as it is in `scene`, and returns a copy to work on.
    fn enter(&self, scene: &Scene) -> Scene {
        if World::tree_of(&self.folder) != scene.tree {
            fs::remove_dir_all(&self.folder).and_then(|()| fs::create_dir(&self.folder)).unwrap();
            scene.tree.iter().for_each(|(path, (_, content))| restore(&self.folder.join(path), content));
        }
        Scene { disk: scene.disk.fork(), tree: Tree::new(), acks: scene.acks.clone() }
    }

    fn cut_power(&self, disk: &MemoryDisk, acks: Vec<Ack>, loss: Loss, rng: &mut Rng) -> Scene {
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
