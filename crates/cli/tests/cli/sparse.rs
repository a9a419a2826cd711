//! A huge file, and hooks that are killed while they record it.

use crate::client::{Client, tool};
use serde_json::json;
use std::{fs::File, time::Duration};
use whodid_testkit::World;

#[tokio::test]
async fn killed_hooks_on_a_huge_sparse_file_leave_only_metadata() {
    let world = World::new().await;
    let (file, client) = (File::create(world.path("huge")).unwrap(), Client::start(&world, "claude", "s"));
    file.set_len(2 << 30).unwrap();
    let edit = |id: &str| {
        tool(id, "Edit", json!({"file_path": world.path("huge"), "old_string": "a", "new_string": "b"}))
    };
    for round in 0..10 {
        let mut hook = client.spawn("PreToolUse", edit(&round.to_string()));
        std::thread::sleep(Duration::from_millis(round * 2));
        hook.kill().and_then(|()| hook.wait()).unwrap();
    }
    client.send("Stop", json!({}));
    client.around(edit("last"), || file.set_len((2 << 30) + 1).unwrap());

    assert_eq!(client.rows(&["path", "net", "outcome", "evidence"]), ["huge modified applied oversized"]);
    assert_eq!((world.path("").read_dir().unwrap().count(), world.stored_contents().len()), (1, 0));
    assert!(World::tree_of(&world.store()).values().map(|(_, bytes)| bytes.len()).sum::<usize>() < 4 << 20);
}
