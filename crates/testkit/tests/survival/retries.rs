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
        let (runtime, top) =
            (tokio::runtime::Builder::new_current_thread().build(), tempfile::tempdir().unwrap());
        fs::create_dir(top.path().join("work")).unwrap();
        Self { runtime: runtime.unwrap(), top }
    }

    /// Runs one process, with one session.
    fn run<T>(
        &self,
        disk: &MemoryDisk,
        faults: Arc<Faults>,
        work: impl AsyncFn(&Session) -> Result<T>,
    ) -> Result<T> {
        let builder = Ledger::builder(self.top.path().join("store")).upkeep(Upkeep::Manual);
        let ledger = self.runtime.block_on(builder.disk(disk.seen_with(faults)).open())?;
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

#[test]
fn a_preimage_whose_sync_failed_is_durable_after_the_retry() {
    let machine = Machine::new();
    let start = machine.disk_with_events();
    let reset = || fs::write(machine.top.path().join("work/file"), "before\n").unwrap();
    let write = async |session: &Session| {
        let change = Change::new().write("file", "after\n");
        let context = session.authorize(Route::AGENT_WRITE, &panel(), &change).await?;
        session.ledger().apply(&context, change).await.map(drop)
    };
    reset();
    for call in machine.syncs(&start, write) {
        for seed in 0..6 {
            let disk = start.fork();
            reset();
            let _ = machine.run(&disk, Faults::at(call, Failure::Once, seed), write);
            machine.run(&disk, Arc::default(), write).unwrap();
            let disk = disk.after_power_cut(Loss::Drop, &mut Rng::with_seed(seed));
            let found =
                machine.run(&disk, Arc::default(), async |session| session.ledger().verify().await).unwrap();
            let is_kept = found.findings.iter().all(|finding| finding.kind != FindingKind::Preimage);
            assert!(is_kept, "call {call}, seed {seed}: {found:?}");
        }
    }
}
