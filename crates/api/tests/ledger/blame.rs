//! Who introduced each line.

use std::time::Duration;
use whodid::*;
use whodid_testkit::World;

/// The session of each line, with `-` for nobody.
pub async fn owners(world: &World, path: &str) -> Vec<String> {
    let mut owners = Vec::new();
    for lines in world.ledger.blame(world.path(path)).await.unwrap().lines {
        assert_eq!(lines.start as usize, owners.len() + 1);
        owners.resize(lines.end as usize, lines.session.map_or("-".into(), |session| session.to_string()));
    }
    owners
}

#[tokio::test]
async fn a_line_that_was_rewritten_outside_is_nobodys() {
    let world = World::new().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("file", "one\ntwo\nthree\n")).await;
    world.put("file", "zero\none\nTWO\nthree\n");
    assert_eq!(owners(&world, "file").await, ["-", "a", "-", "a"]);
    assert_eq!(world.row(&a, "file").await.conflict.unwrap().kind, ConflictKind::Overwritten);
}

#[tokio::test]
async fn it_follows_moves_and_links_and_outlives_the_evidence() {
    let world = World::new().await;
    world.put("old/file", "1\n2\n3\n");
    let (a, b) = (world.start("a").await, world.start("b").await);
    let child = b.spawn("child", Edge::Task).await.unwrap();
    world.apply(&a, Change::new().edit("old/file", "1", "one").write("touched", "a\nb\n")).await;
    world.apply(&b, Change::new().rename("old", "new")).await;
    world.apply(&child, Change::new().rename("new/file", "last").edit("last", "3", "three\nfour")).await;
    world
        .apply(&b, Change::new().chmod("last", 0o755).symlink("link", "last").write("new/file", "one\n"))
        .await;
    world.put("touched", "a\nb\nc\n");
    assert_eq!(owners(&world, "touched").await, ["a", "a", "-"]);
    for _ in 0..2 {
        assert_eq!(owners(&world, "link").await, ["a", "-", "child", "child"]);
        assert_eq!(owners(&world, "new/file").await, ["b"]);
        assert!(world.ledger.blame(world.path("last")).await.unwrap().complete);
        world.clock.advance(Duration::from_secs(31 * 24 * 3600));
        world.ledger.upkeep().await.unwrap();
    }
    assert_eq!(owners(&world, "touched").await, ["-", "-", "-"]);
    assert!(!world.ledger.blame(world.path("touched")).await.unwrap().complete);
}

#[tokio::test]
async fn a_path_without_lines_says_why() {
    let world = World::new().await;
    world.put("image", "\0");
    world.put("folder/empty", "");
    for (path, why) in
        [("image", "it is not text"), ("folder", "it is not a file"), ("gone", "there is no such file")]
    {
        let error = world.ledger.blame(world.path(path)).await.unwrap_err().to_string();
        assert!(error.ends_with(why), "{error}");
    }
    assert_eq!(owners(&world, "folder/empty").await, [""; 0]);
}
