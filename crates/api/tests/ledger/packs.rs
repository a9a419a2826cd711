//! The evidence of large groups, which shares files.

use crate::undo::undo;
use std::{fs, ops::Range, path::PathBuf};
use whodid::*;
use whodid_testkit::World;

fn content(number: usize) -> String {
    format!("content {number}.\n")
}

fn group(folder: &str, numbers: Range<usize>) -> Change {
    numbers.fold(Change::new(), |change, number| change.write(format!("{folder}/{number}"), content(number)))
}

fn files(world: &World) -> Vec<PathBuf> {
    let evidence = world.store().join("evidence");
    let paths = World::tree_of(&evidence).into_keys().map(|path| evidence.join(path));
    paths.filter(|path| path.is_file()).collect()
}

async fn assert_whole(world: &World, ledger: &Ledger, id: &str, lines: usize) {
    let patch = String::from_utf8(world.patch(&ledger.session(id).await.unwrap()).await).unwrap();
    assert_eq!(patch.matches("\n+content ").count(), lines);
    let found = ledger.verify().await.unwrap();
    assert_eq!((found.intact, found.never_stored), (true, 0));
}

#[tokio::test]
async fn a_large_group_shares_one_file_and_no_content_is_packed_twice() {
    let world = World::new().await;
    world.apply(&world.start("maker").await, group("a", 0..100)).await;
    let (before, remover) = (world.tree(), world.start("remover").await);
    world.apply(&remover, Change::new().delete_tree("a")).await;
    assert_eq!(undo(&remover).await.status, UndoStatus::Done);
    assert_eq!((world.tree(), files(&world).len(), world.stored_contents().len()), (before, 1, 100));
}

#[tokio::test]
async fn a_group_of_many_bytes_goes_on_in_another_pack() {
    let (world, mut rng) = (World::new().await, fastrand::Rng::with_seed(1));
    for number in 0..20 {
        world.put(
            format!("a/{number}"),
            Vec::from_iter(std::iter::repeat_with(|| rng.u8(128..)).take(1 << 20)),
        );
    }
    let (before, session) = (world.tree(), world.start("s").await);
    world.apply(&session, Change::new().delete_tree("a")).await;
    assert_eq!(files(&world).len(), 2);
    assert_eq!(undo(&session).await.status, UndoStatus::Done);
    assert!(world.tree() == before);
}

#[tokio::test]
async fn forgetting_and_expiry_take_out_of_a_pack_what_no_other_root_keeps() {
    let world = World::new().await;
    let (gone, reader) = (world.start("gone").await, world.builder().open().await.unwrap());
    world.apply(&gone, group("a", 0..60)).await;
    world.apply(&world.start("kept").await, group("b", 40..80)).await;
    assert_whole(&world, &reader, "kept", 40).await;

    assert_eq!(world.ledger.forget(&gone).await.unwrap().evidence_removed, 40);
    assert_eq!([0, 39, 40].map(|number| world.store_holds(&content(number))), [false, false, true]);
    assert_whole(&world, &reader, "kept", 40).await;

    world.clock.advance(Limits::default().evidence_lifetime);
    world.ledger.upkeep().await.unwrap();
    assert_eq!(files(&world).len(), 0);
}

#[tokio::test]
async fn a_backup_and_a_salvage_hold_the_packs() {
    let world = World::new().await;
    world.apply(&world.start("s").await, group("a", 0..40)).await;
    let copies = ["backup", "salvage"].map(|name| world.top().join(name));
    world.ledger.backup(&copies[0]).await.unwrap();
    world.builder().salvage(&copies[1]).await.unwrap();
    for copy in copies {
        let copy = Ledger::builder(copy).upkeep(Upkeep::Manual).open().await.unwrap();
        assert_whole(&world, &copy, "s", 40).await;
    }
}

#[tokio::test]
async fn verify_finds_damage_in_each_part_of_a_pack_and_the_next_writer_mends_it() {
    let world = World::new().await;
    let session = world.start("s").await;
    // No intent names these contents, so only the pack's own damage shows that they were stored.
    let declared =
        (0..40).fold(Change::new(), |change, number| change.declare(number.to_string(), Verb::Write));
    let lease = world.prepare(&session, declared).await;
    (0..40).for_each(|number| world.put(number.to_string(), content(number)));
    lease.commit(Report::done()).await.unwrap();
    let pack = files(&world).remove(0);
    let whole = fs::read(&pack).unwrap();
    let (seal, frame, key, slot) = (0, 40, whole.len() - 40 * 52, whole.len() - 1);
    for place in [seal, frame, key, slot] {
        let mut damaged = whole.clone();
        damaged[place] ^= 0x80;
        fs::write(&pack, damaged).unwrap();
        let found = world.builder().open().await.unwrap().verify().await.unwrap();
        assert!(!found.intact, "byte {place}");
    }
    world.apply(&session, group("b", 0..40)).await;
    assert_whole(&world, &world.ledger, "s", 80).await;
}

#[tokio::test]
async fn gc_removes_a_pack_whose_writer_died() {
    let world = World::new().await;
    world.apply(&world.start("s").await, group("a", 0..40)).await;
    fs::write(world.store().join("evidence/pack-0000000000000001"), [&[0; 24][..], b"canary"].concat())
        .unwrap();
    world.ledger.gc().await.unwrap();
    assert_eq!((world.store_holds("canary"), files(&world).len()), (false, 1));
}

#[tokio::test]
async fn a_sweep_mends_a_damaged_seal_or_index_and_still_erases() {
    for place in [0, 8, 16, -40 * 52, -40 * 48, -1_isize] {
        let world = World::new().await;
        let gone = world.start("gone").await;
        world.apply(&gone, group("a", 0..40)).await;
        world.apply(&world.start("kept").await, group("b", 1..40)).await;
        let pack = files(&world).remove(0);
        let mut bytes = fs::read(&pack).unwrap();
        let at = place.rem_euclid(bytes.len() as isize) as usize;
        bytes[at] ^= 0x80;
        fs::write(&pack, bytes).unwrap();

        let ledger = world.builder().open().await.unwrap();
        ledger.forget(&ledger.session("gone").await.unwrap()).await.unwrap();
        assert!(!world.store_holds(&content(0)), "byte {place}");
        assert_whole(&world, &ledger, "kept", 39).await;
    }
}

#[tokio::test]
async fn upkeep_merges_small_packs_once_they_are_many() {
    let world = World::new().await;
    let (session, reader) = (world.start("s").await, world.builder().open().await.unwrap());
    for round in 0..70 {
        world.apply(&session, group("a", round * 20..round * 20 + 20)).await;
        if round == 4 {
            world.ledger.upkeep().await.unwrap();
            assert_eq!(files(&world).len(), 5);
            assert_whole(&world, &reader, "s", 100).await;
        }
    }
    world.ledger.upkeep().await.unwrap();
    assert_eq!((files(&world).len(), world.stored_contents().len()), (1, 1400));
    let found = reader.verify().await.unwrap();
    assert_eq!((found.intact, found.never_stored), (true, 0));
}
