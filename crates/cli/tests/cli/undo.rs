//! `undo` and `blame`, also on what real hook processes recorded.

use crate::client::{Client, tool};
use crate::terminal::{json, run, screen, stdout, whodid};
use insta::assert_snapshot;
use serde_json::{Value, json};
use std::process::Stdio;
use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};
use whodid::*;
use whodid_testkit::World;

const NINE: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// Runs `work` between the two hooks of one of Claude Code's tool calls.
fn tool_call(world: &World, (session, name, input): (&str, &str, Value), work: impl FnOnce()) {
    Client::unseen(world, "claude", session).around(tool(&input.to_string(), name, input), work);
}

/// The agent edits a file, after `meanwhile` has happened during its permission prompt.
fn edit(world: &World, (session, path): (&str, &str), (old, new): (&str, &str), meanwhile: impl FnOnce()) {
    let input = json!({"file_path": world.path(path), "old_string": old, "new_string": new});
    tool_call(world, (session, "Edit", input), || {
        meanwhile();
        world.put(path, world.text(path).replace(old, new));
    });
}

#[tokio::test]
async fn a_persons_save_during_the_permission_prompt_survives() {
    let world = World::new().await;
    world.put("file", NINE);
    edit(&world, ("a", "file"), ("2", "two"), || world.put("file", format!("{NINE}mine\n")));
    let blamed = json(&world, &["blame", "file", "--json"]);
    let ranges =
        blamed["lines"].as_array().unwrap().iter().map(|l| json!([l["start"], l["end"], l["session"]]));
    assert_eq!(Value::from_iter(ranges), json!([[1, 1, null], [2, 2, "claude:a"], [3, 10, null]]));
    assert_eq!((&blamed["path"], blamed.get("text")), (&json!("file"), None));
    assert_eq!(json(&world, &["undo", "a", "--json"])["restored"], json!(["file"]));
    assert_eq!(world.text("file"), format!("{NINE}mine\n"));
}

#[tokio::test]
async fn a_look_between_the_hooks_makes_no_conflict_and_files_outside_come_back() {
    let world = World::new().await;
    ["file", "../elsewhere/file"].iter().for_each(|path| world.put(path, NINE));
    let input = json!({"file_path": world.path("file"), "content": "new\n"});
    tool_call(&world, ("a", "Write", input), || {
        world.put("file", "new\n");
        stdout(&world, &["changes"]);
        let refused: Value = serde_json::from_slice(&run(&world, &["undo", "a", "--json"]).stdout).unwrap();
        assert_eq!(refused["refused"][0]["reason"], "call_open");
    });
    let row = &json(&world, &["changes", "--json"])["files"][0];
    assert_eq!((&row["receipts"], &row["conflict"]), (&json!(1), &Value::Null));
    edit(&world, ("a", "../elsewhere/file"), ("5", "five"), || ());
    stdout(&world, &["undo", "a"]);
    assert_eq!([world.text("file"), world.text("../elsewhere/file")], [NINE, NINE]);
}

#[tokio::test]
async fn a_call_that_a_dead_agent_left_open_can_be_ended() {
    let world = World::new().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("file", NINE)).await;
    drop(world.prepare(&a, Change::new().edit("file", "1", "one")).await);
    assert_snapshot!("call_open", screen(whodid(&world).args(["undo", "a"])));
    stdout(&world, &["undo", "a", "--end-calls"]);
    assert!(world.tree().is_empty());
}

#[tokio::test]
async fn the_text_says_what_is_done_and_what_is_not() {
    let world = World::new().await;
    world.put("shared", NINE);
    world.put("own", "first\n2\n3\n4\n\tlast \u{1b}[2J\r\n");
    let (a, b) = (world.start("claude:a").await, world.start("codex:b").await);
    world
        .apply(
            &a,
            Change::new().edit("shared", "2", "two").edit("own", "first", "1st").write("new/file", "x\n"),
        )
        .await;
    world.apply(&b, Change::new().edit("shared", "two", "TWO").write("new/other", "y\n")).await;
    let call = world.shell(&a, Call::new("Bash", "make docs")).await;
    world.put("docs.html", "");
    call.close(Outcome::Applied).await.unwrap();
    let shown = |arguments: &[&str]| screen(whodid(&world).args(arguments));
    assert_snapshot!("blame", shown(&["blame", "own"]));
    assert_snapshot!("blame_of_nothing", shown(&["blame", "missing"]));
    assert_snapshot!("refused", shown(&["undo", "a"]));
    assert_snapshot!("dry_run", shown(&["undo", "a", "--dry-run", "--", "own"]));
    let nothing_else = shown(&["undo", "a", "--", "shared"]);
    assert!(nothing_else.contains("hint: there is nothing else to take back"), "{nothing_else}");
    let before = world.tree();
    assert_snapshot!("partial", shown(&["undo", "a", "--partial"]));
    assert_snapshot!("changes_afterwards", shown(&["changes", "a"]));
    let last = json(&world, &["log", "own", "--json"])["receipts"][1]["session"].take();
    stdout(&world, &["undo", last.as_str().unwrap()]);
    assert_eq!(world.tree(), before);
    assert_eq!(run(&world, &["undo"]).status.code(), Some(2));
}

#[tokio::test]
async fn odd_names_and_encodings_round_trip() {
    let (world, name) = (World::new().await, OsStr::from_bytes(b"-\xff\n:name"));
    let utf16 = Vec::from_iter("\u{feff}é\r\n文".encode_utf16().flat_map(u16::to_le_bytes));
    world.apply(&world.start("a").await, Change::new().write(name, utf16)).await;
    let blamed = String::from_utf8(stdout(&world, &[OsStr::new("blame"), "--".as_ref(), name])).unwrap();
    assert_eq!(Vec::from_iter(blamed.lines().filter_map(|line| line.rsplit(' ').next())), ["é", "文"]);
    let undone = json(&world, &[OsStr::new("undo"), "a".as_ref(), "--json".as_ref(), "--".as_ref(), name]);
    assert_eq!(LogicalPath::unquote(undone["restored"][0].as_str().unwrap()).as_bytes(), name.as_bytes());
    assert_eq!(fs::read_dir(world.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_process_killed_among_its_writes_is_finished_by_the_next() {
    let (world, names) = (World::new().await, Vec::from_iter((0..600).map(|number| format!("{number:03}"))));
    names.iter().for_each(|name| world.put(name, "old\n"));
    let before = world.tree();
    world
        .apply(
            &world.start("a").await,
            names.iter().fold(Change::new(), |all, name| all.write(name, "new\n")),
        )
        .await;
    let mut undo = whodid(&world).args(["undo", "a"]).stdout(Stdio::null()).spawn().unwrap();
    while world.text("000") == "new\n" {
        assert!(undo.try_wait().unwrap().is_none_or(|status| status.success()));
        std::thread::yield_now();
    }
    undo.kill().and_then(|()| undo.wait()).unwrap();
    assert!(names.iter().all(|name| ["old\n", "new\n"].contains(&&*world.text(name))));
    stdout(&world, &["undo", "a"]);
    assert_eq!(world.tree(), before);
}
