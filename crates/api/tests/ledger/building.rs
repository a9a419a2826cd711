//! Building views whose changes outgrow the memory that they may take.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use whodid::projector::events::Record;
use whodid::projector::{self, Order, Overlay, Projector, Span, Table, ViewError};
use whodid::*;
use whodid_testkit::World;

const LITTLE: u64 = 48 << 10;
/// They fill the journal up to a checkpoint, and leave a view far behind.
const EVENTS: u64 = 8000;

/// Does a random thing for each event, and keeps a sum of all that it reads. `SALT` makes another
/// fold of the same name and version.
#[derive(Default, Clone)]
struct Churn<const SALT: u64> {
    rows: Table<u64, String>,
    sum: Table<(), u64>,
}

impl<const SALT: u64> Projector for Churn<SALT> {
    const NAME: &'static str = "churn";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![&mut self.rows, &mut self.sum]
    }

    fn fold(&mut self, record: &Record) -> projector::Result<()> {
        let mut rng = fastrand::Rng::with_seed(record.position.0 + SALT);
        let (key, mut read) = (rng.u64(..1500), Vec::new());
        match rng.u8(..20) {
            0 => {
                let order = if rng.bool() { Order::Ascending } else { Order::Descending };
                let rows = self.rows.scan(Span::all().after(key).before(key + rng.u64(..200)), order)?;
                read = rows.take(30).map(|row| Ok(row?.1)).collect::<projector::Result<_>>()?;
            }
            1..4 => self.rows.remove(key),
            4..8 => read.extend(self.rows.update(key, Option::take)?),
            8..12 => read.extend(self.rows.get(key)?),
            // Some are larger than a page.
            _ => self.rows.insert(key, "x".repeat(if rng.u8(..50) == 0 { 9000 } else { rng.usize(..300) })),
        }
        self.sum.upsert((), |sum| {
            *sum = read.iter().fold(*sum, |sum, row| sum.wrapping_mul(31).wrapping_add(row.len() as u64 + 1));
        })
    }
}

async fn state(ledger: &Ledger) -> (Option<u64>, Vec<(u64, String)>) {
    let rows = |churn: &Churn<0>| churn.rows.scan(Span::all(), Order::Ascending)?.collect::<Result<_, _>>();
    ledger.view(move |churn: &Churn<0>| Ok((churn.sum.get(())?, rows(churn)?))).await.unwrap()
}

/// Puts events in redb, and no view of a host's own.
async fn store_events(world: &World) {
    let session = world.start("session").await;
    let gaps = (0..EVENTS).map(|_| session.clone());
    let gaps = gaps.map(|session| async move { session.record_gap(GapReason::Paused).await });
    tokio::task::JoinSet::from_iter(gaps).join_all().await.into_iter().for_each(Result::unwrap);
    // The second writer in a row that is alone makes a checkpoint, if one is due.
    for _ in 0..2 {
        session.record_gap(GapReason::Paused).await.unwrap();
    }
}

fn with_little_memory(world: &World) -> Builder {
    world.builder().limits(Limits { build_memory: LITTLE, ..Limits::default() })
}

async fn in_memory(world: &World) -> (Option<u64>, Vec<(u64, String)>) {
    state(&world.builder().upkeep(Upkeep::Minimal).open().await.unwrap()).await
}

fn redb_files(store: &std::path::Path) -> usize {
    store.read_dir().unwrap().filter(|file| file.as_ref().unwrap().path().extension().is_some()).count()
}

#[tokio::test]
async fn a_view_is_the_same_however_little_memory_builds_it() {
    let world = World::new().await;
    // The second round builds on top of stored rows.
    for round in 1..=2 {
        store_events(&world).await;
        let expected = in_memory(&world).await;
        let built = Arc::new(AtomicU64::new(0));
        let open = async || {
            let built = built.clone();
            with_little_memory(&world)
                .progress(move |at| built.store(at.total.0, SeqCst))
                .open()
                .await
                .unwrap()
        };
        let (one, other) = (open().await, open().await);
        assert_eq!(tokio::join!(state(&one), state(&other)), (expected.clone(), expected));
        // Fewer than 512 events stay in the journal.
        assert!(built.load(SeqCst) > round * EVENTS - 512);
    }
    let expected = in_memory(&world).await;
    assert!(expected.1.len() > 300);
    let ledger = with_little_memory(&world).projector::<Churn<0>>().open().await.unwrap();
    let roomy = world.builder().projector::<Churn<0>>().open().await.unwrap();
    assert!(roomy.verify().await.unwrap().intact);
    ledger.rebuild(None).await.unwrap();
    assert!(roomy.verify().await.unwrap().intact);
    ledger.gc().await.unwrap();
    assert!(roomy.verify().await.unwrap().intact);
    assert_eq!(state(&ledger).await, expected);
}

#[tokio::test]
async fn verify_and_gc_work_in_a_scratch_file_and_remove_it() {
    let world = World::new().await;
    store_events(&world).await;
    let (store, most) = (world.store(), Arc::new(AtomicU64::new(0)));
    let seen = most.clone();
    let watching =
        with_little_memory(&world).progress(move |_| _ = seen.fetch_max(redb_files(&store) as u64, SeqCst));
    let ledger = watching.projector::<Churn<0>>().open().await.unwrap();
    ledger.gc().await.unwrap();
    assert_eq!((most.swap(0, SeqCst), redb_files(&world.store())), (3, 1));
    assert!(ledger.verify().await.unwrap().intact);
    assert_eq!((most.swap(0, SeqCst), redb_files(&world.store())), (2, 1));

    let changed = with_little_memory(&world).projector::<Churn<1>>().open().await.unwrap();
    let findings = changed.verify().await.unwrap().findings;
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.view)), [Some("churn")]);
}

#[tokio::test]
async fn forgetting_clears_the_scratch_files_that_a_kill_left() {
    let world = World::new().await;
    let session = world.start("gone").await;
    // Those of `verify` and of `gc`.
    for name in ["log-2.redb", "log-3.redb"] {
        std::fs::write(world.store().join(name), "a run of its rows").unwrap();
    }
    world.ledger.forget(&session).await.unwrap();
    assert_eq!(redb_files(&world.store()), 1);
    assert!(world.ledger.verify().await.unwrap().intact);
}

/// A [`Churn`] that fails once, half-way, and notes the events that it folds.
#[derive(Default, Clone)]
struct Interrupted(Churn<0>);

static FOLDED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

impl Projector for Interrupted {
    const NAME: &'static str = Churn::<0>::NAME;
    const VERSION: u32 = Churn::<0>::VERSION;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        self.0.tables()
    }

    fn fold(&mut self, record: &Record) -> projector::Result<()> {
        static HAS_FAILED: AtomicBool = AtomicBool::new(false);
        if record.position.0 == EVENTS / 2 && !HAS_FAILED.swap(true, SeqCst) {
            return Err(ViewError::Damaged);
        }
        FOLDED.lock().unwrap().push(record.position.0);
        self.0.fold(record)
    }
}

#[tokio::test]
async fn an_interrupted_rebuild_goes_on_where_it_stopped() {
    let world = World::new().await;
    store_events(&world).await;
    let expected = in_memory(&world).await;
    let open = async || with_little_memory(&world).projector::<Interrupted>().open().await.unwrap();
    open().await.rebuild(Some("churn")).await.unwrap_err();
    FOLDED.lock().unwrap().clear();
    open().await.rebuild(Some("churn")).await.unwrap();
    let first = FOLDED.lock().unwrap()[0];
    assert!((EVENTS / 4..=EVENTS / 2).contains(&first), "{first}");
    assert_eq!(state(&world.ledger).await, expected);
}
