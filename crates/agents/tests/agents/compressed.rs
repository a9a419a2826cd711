//! Codex compresses its old rollouts.

use serde_json::json;
use whodid_testkit::World;

#[tokio::test]
async fn a_compressed_rollout_is_read_and_its_plain_copy_adds_nothing() {
    let world = World::new().await;
    let meta = json!({ "id": "a", "cwd": world.path(""), "history_mode": "paginated" });
    let changes = json!({ "f": { "type": "add", "content": "x\n" } });
    let item = json!({ "type": "FileChange", "id": "1", "status": "completed", "changes": changes });
    let rollout = format!(
        "{}\n{}\n",
        json!({ "type": "session_meta", "payload": meta }),
        json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": item } })
    );
    world.put("old/rollout.jsonl.zst", zstd::encode_all(rollout.as_bytes(), 0).unwrap());
    world.put("copy/rollout.jsonl", rollout);
    for (folder, counts) in [("old", (1, 0, 0)), ("copy", (0, 1, 0))] {
        let summary = crate::import(&world, folder).await;
        assert_eq!((summary.imported.calls, summary.imported.known, summary.skipped), counts);
    }
}
