//! Rebuilding, a host's projector, verifying, backing up and salvaging.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Once};
use std::{fs, path::Path, path::PathBuf, time::Duration};
use whodid::internal::GapNote;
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

/// Writes enough for a checkpoint every hundred files or so.
async fn write(world: &World, session: &Session, numbers: std::ops::Range<u32>) {
    for number in numbers {
        world
            .apply(session, Change::new().write(format!("{:-<250}", number % 20), format!("{number}\n")))
            .await;
    }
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

fn replace_in(file: &Path, old: &str, new: &str) {
    fs::write(file, bstr::ByteSlice::replace(&*fs::read(file).unwrap(), old, new)).unwrap();
}

fn findings(found: Verification) -> Vec<(FindingKind, Option<&'static str>)> {
    assert_eq!(found.intact, found.findings.is_empty());
    found.findings.iter().map(|finding| (finding.kind, finding.view)).collect()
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

#[tokio::test]
async fn forget_erases_the_scratch_file_of_a_killed_verify() {
    let world = World::new().await;
    let session = world.start("session").await;
    fs::write(world.store().join("log-2.redb"), "canary").unwrap();
    world.ledger.forget(&session).await.unwrap();
    assert!(!world.store_holds("canary"));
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

#[tokio::test]
async fn verify_reads_the_journal_again_although_the_ledger_has_it_in_memory() {
    let world = World::new().await;
    world.changes(&world.start("the-session").await).await;
    replace_in(&world.store().join("journal"), "the-session", "the-sessiom");
    assert_eq!(findings(world.ledger.verify().await.unwrap()), [(FindingKind::File, None)]);
}

#[tokio::test]
async fn verify_reports_a_log_that_is_cut_short_wherever_the_cut_is() {
    let world = World::new().await;
    write(&world, &world.start("session").await, 0..20).await;
    let copy = world.top().join("copy");
    world.ledger.backup(&copy).await.unwrap();
    let whole = fs::read(copy.join("log-1.redb")).unwrap();
    let used = whole.chunks(4096).enumerate().filter(|(_, page)| page.iter().any(|&byte| byte > 0));
    for cut in used.flat_map(|(page, _)| [page * 4096, page * 4096 + 100]) {
        fs::write(copy.join("log-1.redb"), &whole[..cut]).unwrap();
        let found = open(&world, &copy).await.verify().await;
        let first = found.map(|found| findings(found).first().copied());
        assert!(matches!(first, Ok(Some((FindingKind::File, None)))), "cut at {cut}: {first:?}");
    }
}

#[tokio::test]
async fn a_damaged_view_can_be_rebuilt_while_a_gap_note_waits_for_it() {
    // A compressed row of the log does not hold this id as it is, so only views are damaged.
    let (world, id) = (World::new().await, "s".repeat(60));
    world.start(&id).await;
    world.ledger.gc().await.unwrap();
    replace_in(&world.store().join("log-2.redb"), &id, &"t".repeat(60));
    let note =
        GapNote { reason: GapReason::StoreUnavailable, session: Some(id.as_str().into()), folder: None };
    note.leave(&world.store()).unwrap();

    let ledger = world.builder().open().await.unwrap();
    assert!(matches!(ledger.sessions(None, Page::first()).await, Err(Error::Store(StoreError::Damaged(_)))));
    ledger.rebuild(None).await.unwrap();
    assert_eq!(world.changes(&ledger.session(id.as_str()).await.unwrap()).await.coverage.gaps, 1);
}

fn too_large_for_the_journal(world: &World) -> Change {
    let deep = PathBuf::from_iter(std::iter::repeat_n("x".repeat(250), 14));
    fs::create_dir_all(world.path(&deep)).unwrap();
    (0..320).fold(Change::new(), |change, number| change.declare(deep.join(number.to_string()), Verb::Write))
}

fn evidence(world: &World, content: &str) -> PathBuf {
    let name = blake3::hash(content.as_bytes()).to_hex();
    world.store().join("evidence").join(&name[..1]).join(name.as_str())
}

#[tokio::test]
async fn verify_finds_lost_evidence_until_it_expires() {
    let world = World::new().await;
    world.put("file", "before\n");
    world.apply(&world.start("session").await, Change::new().write("file", "after\n")).await;
    assert_eq!(findings(world.ledger.verify().await.unwrap()), []);
    fs::remove_file(evidence(&world, "before\n")).unwrap();
    fs::write(evidence(&world, "after\n"), "noise").unwrap();
    let mut found = findings(world.ledger.verify().await.unwrap());
    found.sort();
    assert_eq!(found, [(FindingKind::Preimage, None), (FindingKind::AfterImage, None)]);

    world.clock.advance(Limits::default().evidence_lifetime * 2);
    world.ledger.upkeep().await.unwrap();
    assert_eq!(findings(world.ledger.verify().await.unwrap()), []);
}

async fn open(world: &World, folder: &Path) -> Ledger {
    Ledger::builder(folder).clock(world.clock.clone()).upkeep(Upkeep::Manual).open().await.unwrap()
}

#[tokio::test]
async fn a_backup_of_a_store_in_use_is_whole_as_of_one_position() {
    let (world, mut copies) = (World::new().await, Vec::new());
    let session = world.start("session").await;
    write(&world, &session, 0..110).await;
    let back_up = async {
        for folder in ["copies/one", "copies/two"].map(|name| world.top().join(name)) {
            copies.push((world.ledger.backup(&folder).await.unwrap().position, folder));
            world.ledger.gc().await.unwrap();
        }
    };
    tokio::join!(write(&world, &session, 110..160), back_up);
    for (position, folder) in &copies {
        let copy = open(&world, folder).await;
        assert_eq!((copy.position().await.unwrap(), copy.verify().await.unwrap().intact), (*position, true));
        let copied = copy.session("session").await.unwrap();
        assert_eq!(world.patch(&copied.at(*position)).await, world.patch(&session.at(*position)).await);
        world.apply(&copied, Change::new().write("more", "")).await;
    }
    assert!(matches!(world.ledger.backup(&copies[0].1).await, Err(Error::Store(StoreError::NotEmpty))));
}

#[tokio::test]
async fn a_folder_that_cant_hold_a_copy_is_not_the_stores_fault() {
    let world = World::new().await;
    world.put("file", "");
    world.sh("ln -s ../store link");
    let inside = [world.store(), world.store().join("copy"), world.path("link/deep/copy")];
    for folder in [world.path("file"), world.path("file/copy")].iter().chain(&inside) {
        assert!(matches!(world.ledger.backup(folder).await, Err(Error::Destination(_))), "{folder:?}");
        assert!(matches!(world.builder().salvage(folder).await, Err(Error::Destination(_))), "{folder:?}");
    }
    assert!(!inside[1].exists() && !world.store().join("deep").exists());
}

#[tokio::test]
async fn salvage_of_an_intact_store_loses_nothing_and_a_lost_start_gets_a_stand_in() {
    let world = World::new().await;
    let session = world.start("the-session").await;
    let huge = too_large_for_the_journal(&world);
    world.apply(&session, Change::new().write("file", "text\n")).await;
    // Its events pass the journal by.
    world.prepare(&session, huge).await.abort().await.unwrap();
    let whole = world.builder().salvage(world.top().join("whole")).await.unwrap();
    assert_eq!(whole, Salvaged { events: 5, ..Salvaged::default() });

    fs::write(world.store().join("journal"), "").unwrap();
    replace_in(&world.store().join("log-1.redb"), "the-session", "the-sessiom");
    let damaged = World::tree_of(&world.store());
    let rest = world.builder().salvage(world.top().join("rest")).await.unwrap();
    assert_eq!(rest, Salvaged { events: 4, lost: 1, end_unknown: true, gaps: 1, renamed: 1 });
    assert!(World::tree_of(&world.store()) == damaged);

    let stand_in = open(&world, &world.top().join("rest")).await.session("salvaged:1").await.unwrap();
    let changed = world.changes(&stand_in).await;
    assert_eq!((changed.mode, changed.coverage.gap_reasons), (Mode::Partial, vec![GapReason::Damage]));
    assert_eq!(stand_in.workspace(), session.workspace());
    let request = DiffRequest { paths: vec!["file".into()], ..DiffRequest::default() };
    assert!(stand_in.diff(request).await.unwrap().files[0].patch.0.ends_with(b"+text\n"));
}

#[tokio::test]
async fn a_store_from_a_newer_format_is_refused_untouched() {
    let world = World::new().await;
    world.start("session").await;
    fs::write(world.store().join("format"), "whodid store 2\n").unwrap();
    let before = World::tree_of(&world.store());
    assert!(matches!(world.builder().open().await, Err(Error::Store(StoreError::Newer))));
    assert!(matches!(
        world.builder().salvage(world.top().join("saved")).await,
        Err(Error::Store(StoreError::Newer))
    ));
    assert!(World::tree_of(&world.store()) == before);
}
