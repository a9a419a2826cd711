//! Backing up and salvaging.

use super::{open, replace_in, too_large_for_the_journal, write};
use std::fs;
use whodid::*;
use whodid_testkit::World;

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
