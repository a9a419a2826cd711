//! An import reads only the conversations that have changed, and gives what reading all would.

use crate::{import, import_into};
use serde_json::json;
use std::time::{Duration, SystemTime};
use whodid::{Ledger, Limits};
use whodid_testkit::World;

/// A Codex thread that adds each of `files`.
fn rollout(world: &World, id: &str, parent: Option<&str>, files: &[&str]) -> String {
    let meta =
        json!({ "id": id, "parent_thread_id": parent, "cwd": world.path(""), "history_mode": "paginated" });
    let add = |file: &&str| {
        let item = json!({ "type": "FileChange", "id": file, "status": "completed", "changes": { *file: { "type": "add" } } });
        format!("{}\n", json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": item } }))
    };
    format!(
        "{}\n{}",
        json!({ "type": "session_meta", "payload": meta }),
        String::from_iter(files.iter().map(add))
    )
}

fn age(world: &World, path: &str, time: SystemTime) {
    std::fs::File::options().write(true).open(world.path(path)).unwrap().set_modified(time).unwrap();
}

/// Writes an old transcript. Each version of it has the same modification time.
fn put(world: &World, id: &str, parent: Option<&str>, files: &[&str]) {
    let path = format!("old/{id}.jsonl");
    world.put(&path, rollout(world, id, parent, files));
    age(world, &path, SystemTime::UNIX_EPOCH);
}

/// Unchanged transcripts, new calls and known calls.
async fn counts(world: &World) -> [u64; 3] {
    let summary = import(world, "old").await;
    [summary.unchanged, summary.imported.calls, summary.imported.known]
}

#[tokio::test]
async fn a_grown_or_rewritten_transcript_is_read_again_and_no_other() {
    let world = World::new().await;
    put(&world, "a", None, &["a1"]);
    put(&world, "b", None, &["b1"]);
    assert_eq!([counts(&world).await, counts(&world).await], [[0, 2, 0], [2, 0, 2]]);
    put(&world, "a", None, &["a1", "a2"]);
    assert_eq!(counts(&world).await, [1, 1, 2]);
    put(&world, "b", None, &["b2"]);
    assert_eq!([counts(&world).await, counts(&world).await], [[1, 1, 2], [2, 0, 3]]);
}

#[tokio::test]
async fn a_new_subagent_finds_its_unchanged_ancestors() {
    let world = World::new().await;
    put(&world, "a", None, &["1"]);
    put(&world, "b", Some("a"), &["2"]);
    counts(&world).await;
    put(&world, "c", Some("b"), &["3"]);
    assert_eq!([counts(&world).await, counts(&world).await], [[0, 1, 2], [3, 0, 3]]);
    let lineage = world.ledger.session("codex:a").await.unwrap().lineage().await.unwrap();
    assert_eq!(Vec::from_iter(lineage.iter().map(|member| member.depth)), [0, 1, 2]);
}

#[tokio::test]
async fn an_import_that_died_while_it_wrote_a_bookmark_goes_on_from_there() {
    let world = World::new().await;
    put(&world, "a", None, &["a1"]);
    put(&world, "b", None, &["b1"]);
    counts(&world).await;
    let bookmarks = world.store().join("bookmarks");
    let whole = std::fs::read(&bookmarks).unwrap();
    std::fs::write(&bookmarks, &whole[..whole.len() - 9]).unwrap();
    put(&world, "c", None, &["c1"]);
    assert_eq!([counts(&world).await, counts(&world).await], [[1, 1, 2], [3, 0, 3]]);
}

#[tokio::test]
async fn bookmarks_count_for_nothing_in_a_store_that_lacks_their_calls() {
    let world = World::new().await;
    put(&world, "a", None, &["a1"]);
    let earlier = world.top().join("backup");
    world.ledger.backup(&earlier).await.unwrap();
    counts(&world).await;
    std::fs::copy(world.store().join("bookmarks"), earlier.join("bookmarks")).unwrap();
    let summary = import_into(&Ledger::open(earlier).await.unwrap(), &world, "old").await.unwrap();
    assert_eq!((summary.unchanged, summary.imported.calls), (0, 1));
}

#[tokio::test]
async fn a_forgotten_root_stays_out_and_leaves_no_path_in_a_bookmark() {
    let world = World::new().await;
    put(&world, "a", None, &["canary"]);
    counts(&world).await;
    world.ledger.forget(&world.ledger.session("codex:a").await.unwrap()).await.unwrap();
    for _ in 0..2 {
        let summary = import(&world, "old").await;
        assert_eq!((summary.left_out, summary.transcripts, summary.imported.calls), (1, 0, 0));
    }
    assert!(!world.store_holds("canary") && !world.store_holds("a.jsonl"));
}

#[tokio::test]
async fn calls_that_a_budget_refused_are_added_once_it_is_raised() {
    let world = World::limited(Limits { receipts_per_root: 1, ..Limits::default() }).await;
    put(&world, "a", None, &["1", "2"]);
    assert_eq!(import(&world, "old").await.imported.refused, 1);
    let roomy = Ledger::open(world.store()).await.unwrap();
    assert_eq!(import_into(&roomy, &world, "old").await.unwrap().imported.calls, 1);
}

#[tokio::test]
async fn a_transcript_whose_call_may_yet_end_is_read_again() {
    let world = World::new().await;
    let request = json!({ "type": "function_call", "name": "shell", "call_id": "1" });
    let records = [
        json!({ "type": "session_meta", "payload": { "id": "a" } }),
        json!({ "type": "response_item", "payload": request }),
    ];
    world.put("old/a.jsonl", format!("{}\n{}\n", records[0], records[1]));
    age(&world, "old/a.jsonl", SystemTime::now() - Duration::from_secs(60));
    assert_eq!([counts(&world).await, counts(&world).await], [[0, 1, 0], [0, 0, 1]]);
}

#[tokio::test]
async fn a_database_is_read_again_when_only_its_log_has_changed() {
    let world = World::new().await;
    world.put("old/opencode.db", "");
    let database = rusqlite::Connection::open(world.path("old/opencode.db")).unwrap();
    let tables = "PRAGMA journal_mode = WAL; CREATE TABLE session (id, parent_id, directory, time_created);
                  CREATE TABLE part (id, session_id, time_created, data); INSERT INTO session VALUES ('a', NULL, NULL, 0)";
    database.execute_batch(tables).unwrap();
    age(&world, "old/opencode.db", SystemTime::UNIX_EPOCH);
    for known in 0..2 {
        let state = json!({ "status": "completed", "time": { "start": known } });
        let part = json!({ "type": "tool", "tool": "bash", "callID": "1", "state": state });
        database.execute("INSERT INTO part VALUES (0, 'a', 0, ?1)", [format!("{part:#}")]).unwrap();
        age(&world, "old/opencode.db-wal", SystemTime::UNIX_EPOCH);
        assert_eq!([counts(&world).await, counts(&world).await], [[0, 1, known], [1, 0, known + 1]]);
    }
}
