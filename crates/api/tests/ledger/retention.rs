//! Expiry, `forget` and `gc`.

use std::time::Duration;
use whodid::*;
use whodid_testkit::World;

const DAY: Duration = Duration::from_secs(86_400);

#[tokio::test]
async fn evidence_expires_after_the_roots_last_operation_and_counts_stay() {
    let world = World::new().await;
    world.put("f", "1\n2\n3\n");
    let (s, other) = (world.start("s").await, world.start("other").await);
    world.apply(&s, Change::new().edit("f", "2\n", "a\nb\n")).await;
    world.clock.advance(DAY);
    world.apply(&s, Change::new().edit("f", "b\n3\n", "c\n")).await;
    let expires = world.row(&s, "f").await.expires.unwrap();
    assert_eq!(expires, world.ledger.now() + 30 * DAY);
    world.clock.advance(DAY);
    world.apply(&other, Change::new().write("same", world.text("f"))).await;

    for (time, evidence) in [(Time(expires.0 - 1), Evidence::Available), (expires, Evidence::Expired)] {
        world.clock.set(time);
        world.ledger.upkeep().await.unwrap();
        let row = world.row(&s, "f").await;
        assert_eq!((row.evidence, row.added, row.removed), (evidence, Some(2), Some(2)));
    }
    assert_eq!(s.diff(DiffRequest::default()).await.unwrap().left_out[0].reason, "expired");
    assert_eq!(world.stored_contents(), [world.text("f").into_bytes()]);
    assert_eq!(world.row(&other, "same").await.evidence, Evidence::Available);

    // New work keeps its own contents, and brings back no others.
    world.apply(&s, Change::new().write("g", "1\na\nb\n3\n")).await;
    world.ledger.gc().await.unwrap();
    let evidence = [world.row(&s, "f").await.evidence, world.row(&s, "g").await.evidence];
    assert_eq!((evidence, world.stored_contents().len()), ([Evidence::Expired, Evidence::Available], 2));
}

#[tokio::test]
async fn expiry_runs_by_itself() {
    let world = World::new().await;
    world.apply(&world.start("s").await, Change::new().write("f", "x")).await;
    world.clock.advance(31 * DAY);
    world.builder().upkeep(Upkeep::Automatic).open().await.unwrap().session("s").await.unwrap();
    let is_swept =
        || world.store().join("swept").exists() || (std::thread::sleep(Duration::from_millis(10)), false).1;
    assert!((0..3000).any(|_| is_swept()));
    assert_eq!(world.stored_contents().len(), 0);
}

#[tokio::test]
async fn lost_evidence_is_unavailable_and_the_next_writer_mends_it() {
    let world = World::new().await;
    let s = world.start("s").await;
    world.apply(&s, Change::new().write("f", "x\n")).await;
    let evidence = world.store().join("evidence");
    let blob =
        evidence.join(World::tree_of(&evidence).into_keys().find(|path| path.iter().count() == 2).unwrap());
    std::fs::write(&blob, "torn by a crash").unwrap();
    assert_eq!(s.diff(DiffRequest::default()).await.unwrap().left_out[0].reason, "unavailable");
    std::fs::write(&blob, "").unwrap();
    assert_eq!(world.row(&s, "f").await.evidence, Evidence::Unavailable);
    world.apply(&s, Change::new().write("g", "x\n")).await;
    assert_eq!(world.row(&s, "f").await.evidence, Evidence::Available);
}

#[tokio::test]
async fn a_forgotten_root_leaves_only_a_tombstone() {
    let world = World::new().await;
    let (gone, kept) = (world.start("gone").await, world.start("kept").await);
    let child = gone.spawn("child", Edge::Task).await.unwrap();
    world.apply(&child, Change::new().write("only", "only").write("shared", "shared")).await;
    world.apply(&kept, Change::new().write("shared", "kept")).await;
    let open = world.prepare(&gone, Change::new().write("late", "late")).await;
    let before = world.changes(&kept).await.files;
    let past = world.builder().open().await.unwrap().session("gone").await.unwrap();
    let past = past.at(world.ledger.position().await.unwrap());
    world.changes(&past).await;

    assert_eq!(world.ledger.forget(&child).await.unwrap().evidence_removed, 2);
    assert!(matches!(past.files_changed(Page::first()).await, Err(Error::UnknownSession(_))));
    assert!(matches!(gone.record_gap(GapReason::Paused).await, Err(Error::UnknownSession(_))));
    assert_eq!(world.changes(&kept).await.files, before);
    assert!(matches!(open.commit(Report::done()).await, Err(Error::UnknownSession(_))));
    assert!(matches!(
        world.try_apply(&child, Change::new().delete("only")).await,
        Err(Error::UnknownSession(_))
    ));
    assert_eq!(world.ledger.log(world.path("shared"), Page::first()).await.unwrap().receipts.len(), 1);
    assert_eq!(world.ledger.forgotten("gone").await.unwrap(), Some(world.ledger.now()));
    let again = world.changes(&world.start("gone").await).await;
    assert_eq!((again.mode, again.files.len()), (Mode::Partial, 0));
}

#[tokio::test]
async fn roots_past_a_set_lifetime_are_erased() {
    let world = World::limited(Limits { receipt_lifetime: Some(DAY), ..Limits::default() }).await;
    world.start("old").await;
    world.clock.advance(Duration::from_millis(1));
    world.start("young").await;
    world.clock.advance(DAY - Duration::from_millis(1));
    world.ledger.upkeep().await.unwrap();
    let listed = world.ledger.sessions(None, Page::first()).await.unwrap().sessions;
    assert_eq!(Vec::from_iter(listed.into_iter().map(|session| session.id)), ["young"]);
}

#[tokio::test]
async fn a_root_that_goes_back_to_work_while_it_is_being_erased_stays() {
    let world = World::new().await;
    let (_, back) = (world.start("old").await, world.start("back").await);
    world.clock.advance(DAY);
    let (runtime, once) = (tokio::runtime::Handle::current(), std::sync::Once::new());
    let work = move |_| {
        once.call_once(|| {
            let change = Change::new().write("file", "text");
            let context =
                runtime.block_on(back.authorize(Route::AGENT_WRITE, &Panel::from("window"), &change));
            runtime.block_on(back.ledger().apply(&context.unwrap(), change)).unwrap();
        });
    };
    let limits = Limits { receipt_lifetime: Some(DAY), ..Limits::default() };
    world.builder().limits(limits).progress(work).open().await.unwrap().gc().await.unwrap();
    assert!(world.ledger.forgotten("old").await.unwrap().is_some());
    assert_eq!(world.changes(&world.ledger.session("back").await.unwrap()).await.files.len(), 1);
}
