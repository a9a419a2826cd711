//! Following the log.

use std::time::Duration;
use whodid::*;
use whodid_testkit::World;

fn positions(events: &[EventView]) -> Vec<u64> {
    events.iter().map(|event| event.position.0).collect()
}

#[tokio::test]
async fn events_of_another_ledger_come_in_order_and_once_across_pages_checkpoints_and_gc() {
    let world = World::limited(Limits { max_page_rows: 7, ..Limits::default() }).await;
    let other = world.builder().open().await.unwrap();
    let session = other.start("writer", world.path("")).await.unwrap();
    let write = async {
        for number in 0..150 {
            world.apply(&session, Change::new().write(format!("{number:0>200}"), "text")).await;
            if number == 20 {
                other.gc().await.unwrap();
            }
        }
    };
    let follow = async {
        let mut seen = Vec::new();
        while seen.len() < 301 {
            let mut resumed = world.ledger.subscribe(Position(seen.last().copied().unwrap_or(0)));
            let events = resumed.next().await.unwrap();
            assert!((1..=7).contains(&events.len()));
            seen.extend(positions(&events));
        }
        seen
    };
    assert_eq!(tokio::join!(write, follow).1, Vec::from_iter(1..=301));
}

#[tokio::test]
async fn a_child_follows_its_own_lineage_and_its_roots_gaps() {
    let world = World::new().await;
    let root = world.start("root").await;
    let child = root.spawn("child", Edge::Task).await.unwrap();
    let mut subscription = child.subscribe(world.ledger.position().await.unwrap());
    assert!(tokio::time::timeout(Duration::from_millis(1), subscription.next()).await.is_err());
    world.apply(&root, Change::new().write("root.txt", "")).await;
    world.apply(&child, Change::new().write("child.txt", "")).await;
    root.record_gap(GapReason::Paused).await.unwrap();
    world.start("unrelated").await;

    let events = subscription.next().await.unwrap();
    assert_eq!(Vec::from_iter(events.iter().map(|event| event.kind)), ["Intended", "Settled", "Gap"]);
    assert_eq!((events[1].receipts[0].path.to_string(), &events[1].root), ("child.txt".into(), root.id()));
    assert_eq!(subscription.position(), world.ledger.position().await.unwrap());
    assert_eq!(subscription.ready().await.unwrap(), []);
}

#[tokio::test]
async fn a_forgotten_root_leaves_only_its_tombstone_and_a_position_past_the_end_is_refused() {
    let world = World::new().await;
    let gone = world.start("gone").await;
    world.start("kept").await;
    world.ledger.forget(&gone).await.unwrap();
    let events = world.ledger.subscribe(Position::ZERO).ready().await.unwrap();
    assert_eq!((positions(&events), events[1].kind), (vec![2, 3], "Forgotten"));
    assert!(matches!(gone.subscribe(Position::ZERO).ready().await, Err(Error::UnknownSession(_))));
    let error = world.ledger.subscribe(Position(4)).ready().await.unwrap_err();
    assert_eq!(error.to_string(), "the log ends at position 3");
}
