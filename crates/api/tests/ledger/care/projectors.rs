//! A host's projector, and building its view again.

use super::{findings, too_large_for_the_journal, write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Once};
use std::time::Duration;
use whodid::projector::events::Record;
use whodid::projector::{self, Overlay, Projector, Table};
use whodid::*;
use whodid_testkit::World;

/// Adds `WEIGHT` for each event.
#[derive(Default, Clone)]
struct Count<const VERSION: u32, const WEIGHT: u64>(Table<(), u64>);

impl<const VERSION: u32, const WEIGHT: u64> Projector for Count<VERSION, WEIGHT> {
    const NAME: &'static str = "count";
    const VERSION: u32 = VERSION;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![&mut self.0]
    }

    fn fold(&mut self, _: &Record) -> projector::Result<()> {
        self.0.upsert((), |count| *count += WEIGHT)
    }
}

async fn count<const VERSION: u32, const WEIGHT: u64>(ledger: &Ledger) -> u64 {
    ledger.view(|count: &Count<VERSION, WEIGHT>| count.0.get(())).await.unwrap().unwrap_or(0)
}

/// Puts 5,001 events in redb, which leaves a new view far behind.
async fn store_a_long_log(world: &World) {
    let session = world.start("session").await;
    for _ in 0..5 {
        let gaps = (0..1000)
            .map(|_| session.clone())
            .map(|session| async move { session.record_gap(GapReason::Paused).await });
        tokio::task::JoinSet::from_iter(gaps).join_all().await.into_iter().for_each(Result::unwrap);
    }
    world.ledger.gc().await.unwrap();
}

#[tokio::test]
async fn verify_finds_a_view_that_differs_from_replay_and_rebuild_mends_it_beside_a_writer() {
    let world = World::with(|builder, _| builder.projector::<Count<1, 2>>()).await;
    let session = world.start("session").await;
    write(&world, &session, 0..120).await;
    assert_eq!(count::<1, 2>(&world.ledger).await, 2 * 241);

    // The fold changed, and its version did not.
    let changed = world.builder().projector::<Count<1, 1>>().open().await.unwrap();
    assert_eq!(findings(changed.verify().await.unwrap()), [(FindingKind::View, Some("count"))]);
    let writer = changed.session("session").await.unwrap();
    let before = world.changes(&session).await.files.len();
    let (rebuilt, ()) = tokio::join!(changed.rebuild(None), write(&world, &writer, 120..240));
    assert!(rebuilt.unwrap().views.contains(&"count"));
    assert_eq!((count::<1, 1>(&changed).await, world.changes(&session).await.files.len()), (481, before));
    assert_eq!(findings(changed.verify().await.unwrap()), []);

    let unknown = changed.rebuild(Some("nett")).await.unwrap_err().to_string();
    assert!(unknown.starts_with("nett is not a projector; the projectors are net, "), "{unknown}");
    assert!(world.builder().projector::<Count<1, 1>>().projector::<Count<2, 1>>().open().await.is_err());
}

#[tokio::test]
async fn what_a_ledger_had_folded_over_a_wrong_view_does_not_outlive_its_rebuild() {
    let world = World::with(|builder, _| builder.projector::<Count<1, 2>>()).await;
    let session = world.start("session").await;
    world.ledger.gc().await.unwrap();
    // This one is only in the journal, so the rebuilt view has the cursor of the wrong one.
    session.record_gap(GapReason::Paused).await.unwrap();
    let open = async || world.builder().projector::<Count<1, 1>>().open().await.unwrap();
    let running = open().await;
    assert_eq!(count::<1, 1>(&running).await, 2 + 1);
    open().await.rebuild(Some("count")).await.unwrap();
    assert_eq!(count::<1, 1>(&running).await, 1 + 1);
}

#[tokio::test]
async fn a_new_version_is_built_when_first_read_alone_and_never_by_a_hook() {
    let world = World::with(|builder, _| builder.projector::<Count<1, 1>>()).await;
    store_a_long_log(&world).await;
    let mut reports = Vec::new();
    for upkeep in [Upkeep::Minimal, Upkeep::Manual, Upkeep::Manual] {
        let (built, other) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)));
        let (done, is_other) = (built.clone(), other.clone());
        let builder = world.builder().upkeep(upkeep).progress(move |progress| {
            done.store(progress.done.0, SeqCst);
            is_other.fetch_or(progress.view != "count", SeqCst);
        });
        assert_eq!(count::<2, 3>(&builder.projector::<Count<2, 3>>().open().await.unwrap()).await, 3 * 5001);
        reports.push((built.load(SeqCst), other.load(SeqCst)));
    }
    assert_eq!(reports, [(0, false), (5001, false), (0, false)]);
    assert_eq!(count::<1, 1>(&world.ledger).await, 5001);
}

/// Its one row waits twice at `FLUSHING` when it is first stored.
#[derive(Default, Clone)]
struct SlowToStore(Table<(), SlowRow>);

#[derive(Clone, serde::Deserialize)]
struct SlowRow;

static FLUSHING: Barrier = Barrier::new(2);

impl serde::Serialize for SlowRow {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| (0..2).for_each(|_| _ = FLUSHING.wait()));
        serializer.serialize_unit()
    }
}

impl Projector for SlowToStore {
    const NAME: &'static str = "slow";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![&mut self.0]
    }

    fn fold(&mut self, _: &Record) -> projector::Result<()> {
        self.0.insert((), SlowRow);
        Ok(())
    }
}

#[tokio::test]
async fn a_writer_does_not_wait_for_the_flush_of_a_rebuild() {
    let world = World::new().await;
    let session = world.start("session").await;
    world.ledger.gc().await.unwrap();
    let builder = world.builder().projector::<SlowToStore>().open().await.unwrap();
    let meet = || tokio::task::spawn_blocking(|| FLUSHING.wait());
    let work = async {
        meet().await.unwrap();
        let written = tokio::time::timeout(Duration::from_secs(60), write(&world, &session, 0..150)).await;
        meet().await.unwrap();
        written
    };
    let (rebuilt, written) = tokio::join!(builder.rebuild(Some("slow")), work);
    rebuilt.unwrap();
    written.unwrap();
}

/// Panics, or else waits twice at `MEETING` when it first folds.
#[derive(Default, Clone)]
struct Awkward<const PANICS: bool>;

static MEETING: Barrier = Barrier::new(2);

impl<const PANICS: bool> Projector for Awkward<PANICS> {
    const NAME: &'static str = "awkward";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        Vec::new()
    }

    fn fold(&mut self, _: &Record) -> projector::Result<()> {
        static FIRST: Once = Once::new();
        assert!(!PANICS, "a host's bug");
        FIRST.call_once(|| (0..2).for_each(|_| _ = MEETING.wait()));
        Ok(())
    }
}

#[tokio::test]
async fn a_projector_that_panics_does_not_stop_the_log() {
    let world = World::with(|builder, _| builder.projector::<Awkward<true>>()).await;
    // Its events do not fit in the journal, so they need a checkpoint.
    let change = too_large_for_the_journal(&world);
    world.prepare(&world.start("session").await, change).await.abort().await.unwrap();
    let read = world.ledger.view(|_: &Awkward<true>| Ok(())).await;
    assert!(matches!(read, Err(Error::Store(StoreError::Panicked))));
}

#[tokio::test]
async fn a_read_that_builds_a_view_outlives_a_gc() {
    let world = World::new().await;
    store_a_long_log(&world).await;
    let reader = world.builder().open().await.unwrap();
    let meet = || tokio::task::spawn_blocking(|| MEETING.wait());
    let collect = async {
        meet().await.unwrap();
        let collected = world.ledger.gc().await;
        meet().await.unwrap();
        collected
    };
    let (read, collected) = tokio::join!(reader.view(|_: &Awkward<false>| Ok(())), collect);
    read.and(collected).unwrap();
}
