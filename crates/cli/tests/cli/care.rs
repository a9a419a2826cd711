//! `replay`, `changes --at`, `rebuild`, `verify` and `backup`.

use crate::terminal::{json, screen, whodid};
use whodid::{Call, Change, Outcome};
use whodid_testkit::World;

async fn world() -> World {
    let world = World::new().await;
    world.put("lib.rs", "one\n");
    let session = world.start("the-chat").await;
    world.apply(&session, Change::new().write("lib.rs", "one\ntwo\n")).await;
    world.shell(&session, Call::new("shell", "cargo test")).await.close(Outcome::Applied).await.unwrap();
    world.apply(&session, Change::new().write("lib.rs", "one\n")).await;
    world
}

#[tokio::test]
async fn replay_and_at_show_how_a_row_came_to_be() {
    let world = world().await;
    insta::assert_snapshot!("replay", screen(whodid(&world).arg("replay")));
    let steps = json(&world, &["replay", "--json", "--from", "4", "--path", "lib.rs", "--kind", "settled"]);
    assert_eq!(
        (steps["steps"].as_array().unwrap().len(), &steps["steps"][0]["event"]["position"]),
        (1, &8.into())
    );
    let net = |at| json(&world, &["changes", "--json", "--at", at])["files"][0]["net"].clone();
    assert_eq!([net("3"), net("8")], ["modified", "reverted"]);
}

#[tokio::test]
async fn a_damaged_store_is_found_and_salvaged() {
    let world = world().await;
    let run = |arguments: &[&str]| screen(whodid(&world).args(arguments));
    assert_eq!(json(&world, &["backup", "../copy", "--json"])["position"], 8);
    assert_eq!(json(&world, &["rebuild", "net", "--json"])["views"][0], "net");
    assert_eq!(json(&world, &["verify", "--json"])["intact"], true);
    let mistyped = screen(whodid(&world).env("WHODID_HOME", world.top().join("cpoy")).arg("verify"));
    assert!(mistyped.contains("there is no store to check"), "{mistyped}");

    let journal = world.store().join("journal");
    let mut bytes = std::fs::read(&journal).unwrap();
    let at = bytes.windows(10).position(|bytes| bytes == b"cargo test").unwrap();
    bytes[at] ^= 1;
    std::fs::write(journal, bytes).unwrap();
    let screens = [&["changes"][..], &["verify"], &["verify", "--salvage", "../saved"]].map(run);
    insta::assert_snapshot!("damaged", screens.join("\n"));
    let saved = screen(whodid(&world).env("WHODID_HOME", world.top().join("saved")).arg("changes"));
    assert!(saved.contains("1 gap in the record (damage)") && saved.contains("reverted"), "{saved}");
}
