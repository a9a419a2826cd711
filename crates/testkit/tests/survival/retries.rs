//! Work that follows a failed or interrupted sync must not rely on it.

use fastrand::Rng;
use std::{fs, sync::Arc};
use tokio::runtime::Runtime;
use whodid::*;
use whodid_testkit::{Failure, Faults, Io, Loss, MemoryDisk, panel};

struct Machine {
    runtime: Runtime,
    top: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let top = tempfile::tempdir().unwrap();
        fs::create_dir(top.path().join("work")).unwrap();
        Self { runtime, top }
    }

    fn open(&self, disk: &MemoryDisk, faults: Arc<Faults>) -> Result<Ledger> {
        let builder = Ledger::builder(self.top.path().join("store")).upkeep(Upkeep::Manual);
        self.runtime.block_on(builder.disk(disk.seen_with(faults)).open())
    }

    /// Runs one process, with one session.
    fn run<T>(
        &self,
        disk: &MemoryDisk,
        faults: Arc<Faults>,
        work: impl AsyncFn(&Session) -> Result<T>,
    ) -> Result<T> {
        let ledger = self.open(disk, faults)?;
        self.runtime
            .block_on(async { work(&ledger.start("session", self.top.path().join("work")).await?).await })
    }

    /// The numbers of the calls with which `work` would sync.
    fn syncs(&self, disk: &MemoryDisk, work: impl AsyncFn(&Session) -> Result<()>) -> Vec<usize> {
        let faults = Arc::<Faults>::default();
        self.run(&disk.fork(), faults.clone(), work).unwrap();
        faults
            .calls()
            .into_iter()
            .enumerate()
            .filter(|(_, io)| *io == Io::Sync)
            .map(|(call, _)| call)
            .collect()
    }

    fn reset(&self, files: usize) {
        for file in 0..files {
            fs::write(self.top.path().join(format!("work/{file}")), before(file)).unwrap();
        }
    }

    fn lost_preimages(&self, disk: &MemoryDisk) -> usize {
        let found = self.run(disk, Arc::default(), async |session| session.ledger().verify().await).unwrap();
        found.findings.iter().filter(|finding| finding.kind == FindingKind::Preimage).count()
    }

    fn disk_with_events(&self) -> MemoryDisk {
        let disk = MemoryDisk::default();
        (0..3).for_each(|_| self.run(&disk, Arc::default(), append).unwrap());
        disk
    }
}

async fn append(session: &Session) -> Result<()> {
    session.record_gap(GapReason::Paused).await
}

#[test]
fn a_power_cut_in_the_append_after_a_killed_gc_loses_nothing() {
    let machine = Machine::new();
    let (start, gc) =
        (machine.disk_with_events(), async |session: &Session| session.ledger().gc().await.map(drop));
    for first in machine.syncs(&start, gc) {
        let disk = start.fork();
        let _ = machine.run(&disk, Faults::at(first, Failure::Kill, 0), gc);
        // The append's own sync is the last that can fail it. Those after it close the store.
        let killed = machine.syncs(&disk, append).into_iter().rev().find_map(|second| {
            let disk = disk.fork();
            machine.run(&disk, Faults::at(second, Failure::Kill, 0), append).is_err().then_some(disk)
        });
        let disk = killed.unwrap();
        for seed in 0..12 {
            let disk = disk.after_power_cut(Loss::Tear, &mut Rng::with_seed(seed));
            let end = machine.run(&disk, Arc::default(), async |session| session.ledger().position().await);
            assert!(matches!(end, Ok(Position(4..=5))), "call {first}, seed {seed}: {end:?}");
        }
    }
}

async fn write_all(session: &Session, files: usize, text: impl Fn(usize) -> String) -> Result<()> {
    let change = (0..files).fold(Change::new(), |change, file| change.write(file.to_string(), text(file)));
    let context = session.authorize(Route::AGENT_WRITE, &panel(), &change).await?;
    session.ledger().apply(&context, change).await.map(drop)
}

fn before(file: usize) -> String {
    format!("before {file}\n")
}

#[test]
fn a_preimage_whose_sync_failed_is_durable_after_the_retry() {
    // The evidence of the first is loose, and that of the second is packed.
    for files in [1, 20] {
        let machine = Machine::new();
        let start = machine.disk_with_events();
        let write = async |session: &Session| write_all(session, files, |_| "after\n".into()).await;
        machine.reset(files);
        for call in machine.syncs(&start, write) {
            for seed in 0..6 {
                let disk = start.fork();
                machine.reset(files);
                let _ = machine.run(&disk, Faults::at(call, Failure::Once, seed), write);
                machine.run(&disk, Arc::default(), write).unwrap();
                let disk = disk.after_power_cut(Loss::Drop, &mut Rng::with_seed(seed));
                assert_eq!(machine.lost_preimages(&disk), 0, "{files} files, call {call}, seed {seed}");
            }
        }
    }
}

#[test]
fn a_sweep_that_is_cut_short_loses_none_of_a_packs_preimages() {
    let machine = Machine::new();
    let start = machine.disk_with_events();
    let share_a_pack = async |session: &Session| {
        let doomed = session.ledger().start("doomed", machine.top.path().join("work")).await?;
        write_all(&doomed, 40, before).await?;
        write_all(session, 20, |_| "after\n".into()).await
    };
    machine.run(&start, Arc::default(), share_a_pack).unwrap();
    let forget = async |session: &Session| {
        session.ledger().forget(&session.ledger().session("doomed").await?).await.map(drop)
    };
    for call in machine.syncs(&start, forget) {
        for seed in 0..6 {
            let disk = start.fork();
            let _ = machine.run(&disk, Faults::at(call, Failure::Kill, seed), forget);
            let disk = disk.after_power_cut(Loss::Tear, &mut Rng::with_seed(seed));
            assert_eq!(machine.lost_preimages(&disk), 0, "call {call}, seed {seed}");
        }
    }
}

#[test]
fn a_reader_is_shown_no_event_that_a_power_cut_then_takes_back() {
    let machine = Machine::new();
    let start = machine.disk_with_events();
    let end = |disk: &MemoryDisk| {
        let ledger = machine.open(disk, Arc::default()).unwrap();
        machine.runtime.block_on(ledger.position()).unwrap()
    };
    let forget = async |session: &Session| session.ledger().forget(session).await.map(drop);
    let check = |call, work: &dyn Fn(&MemoryDisk, Arc<Faults>) -> Result<()>| {
        for seed in 0..6 {
            let disk = start.fork();
            let _ = work(&disk, Faults::at(call, Failure::ForGood, seed));
            let shown = end(&disk);
            let kept = end(&disk.after_power_cut(Loss::Drop, &mut Rng::with_seed(seed)));
            assert!(kept >= shown, "call {call}, seed {seed}: {shown:?} was shown, {kept:?} kept");
        }
    };
    for call in machine.syncs(&start, append) {
        check(call, &|disk, faults| machine.run(disk, faults, append));
    }
    for call in machine.syncs(&start, forget) {
        check(call, &|disk, faults| machine.run(disk, faults, forget));
    }
}
