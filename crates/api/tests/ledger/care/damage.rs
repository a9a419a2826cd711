//! Stores that are damaged, or of a newer format.

use super::{findings, open, replace_in, write};
use std::{fs, path::PathBuf};
use whodid::internal::GapNote;
use whodid::*;
use whodid_testkit::World;

#[tokio::test]
async fn forget_erases_the_scratch_file_of_a_killed_verify() {
    let world = World::new().await;
    let session = world.start("session").await;
    fs::write(world.store().join("log-2.redb"), "canary").unwrap();
    world.ledger.forget(&session).await.unwrap();
    assert!(!world.store_holds("canary"));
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
