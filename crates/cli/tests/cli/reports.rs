//! `changes`, `log`, `sessions` and `diff`. The world's clock is in the future, so all is "just now".

use crate::terminal::{json, run, screen, stdout, whodid};
use insta::assert_snapshot;
use serde_json::json;
use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};
use whodid::*;
use whodid_testkit::{World, git};

const ROOT: &str = "claude:9f651b1d-e7dc-44b2-ab98-18f927deb4a2";

async fn busy_world() -> World {
    let world = World::new().await;
    git(&world.path(""), &["init", "-q"]);
    world.put("lib.rs", "one\ntwo\n");
    world.put("old name.txt", "moved\n");
    let (root, other) = (world.start(ROOT).await, world.start("codex:7").await);
    let child = root.spawn(format!("{ROOT}/af9c23c88320fb4e6"), Edge::Task).await.unwrap();
    world
        .apply(&root, Change::new().write("src/new/hello.txt", "hello\n").edit("lib.rs", "two", "TWO\nTHREE"))
        .await;
    world
        .apply(&child, Change::new().write("tests/parse.rs", "a\nb\n").rename("old name.txt", "new name.txt"))
        .await;
    world.apply(&root, Change::new().write("scratch.txt", "x")).await;
    world.apply(&root, Change::new().delete("scratch.txt")).await;
    world.try_apply(&root, Change::new().edit("Cargo.toml", "a", "b")).await.unwrap_err();
    world.apply(&other, Change::new().write("lib.rs", "one\n2\n")).await;
    other.end().await.unwrap();
    world
        .shell(&root, Call::new("Bash", "make \u{1b}[31mtest").key("call-1"))
        .await
        .close(Outcome::Failed)
        .await
        .unwrap();
    world
}

#[tokio::test]
async fn text_reads_at_a_glance() {
    let world = busy_world().await;
    assert_snapshot!("changes", screen(&mut whodid(&world)));
    assert_snapshot!("log", screen(whodid(&world).arg("lib.rs")));
    assert_snapshot!("sessions", screen(whodid(&world).arg("sessions")));
    assert_snapshot!("diff", screen(whodid(&world).args(["diff", "9f6"])));
}

#[tokio::test]
async fn a_file_that_was_moved_over_another_keeps_its_line() {
    let world = World::new().await;
    world.put("draft", "new\n");
    world.put("final", "old\n");
    world.apply(&world.start("s").await, Change::new().delete("final").rename("draft", "final")).await;
    let shown = screen(&mut whodid(&world));
    assert!(shown.lines().any(|line| line.contains("draft") && line.ends_with("to final")), "{shown}");
}

#[tokio::test]
async fn json_has_the_documented_keys() {
    let world = busy_world().await;
    let changes = json(&world, &["changes", "claude:9f", "--json"]);
    assert_eq!((&changes["session"], &changes["mode"]), (&json!(ROOT), &json!("full")));
    insta::assert_json_snapshot!("file_row", changes["files"][1]);
    assert_eq!(changes["unknown"][0]["tool"], "Bash");
    assert_eq!(
        ["declared", "unknown", "gaps"].map(|key| changes["coverage"][key].as_u64()),
        [11, 1, 0].map(Some)
    );
    insta::assert_json_snapshot!("receipt", json(&world, &["log", "lib.rs", "--json"])["receipts"][1]);
    assert_eq!(json(&world, &["sessions", "--json"])["sessions"][1]["parent"], ROOT);
    assert!(
        json(&world, &["diff", "--json", "--", "src"])["files"][0]["patch"]
            .as_str()
            .unwrap()
            .ends_with("+hello\n")
    );
}

#[tokio::test]
async fn several_roots_at_work_are_listed_instead_of_guessed() {
    let world = World::new().await;
    for id in ["a", "b"] {
        world.apply(&world.start(id).await, Change::new().write(id, "x\n")).await;
    }
    assert_snapshot!("several_at_work", screen(&mut whodid(&world)));
    assert_snapshot!("diff_needs_one", screen(whodid(&world).arg("diff")));
}

#[tokio::test]
async fn errors_give_a_cause_and_a_hint() {
    let world = World::new().await;
    assert_snapshot!("nothing_recorded", screen(&mut whodid(&world)));
    assert_snapshot!("unknown_session", screen(whodid(&world).args(["changes", "nope"])));
    assert_snapshot!("mistyped_command", screen(whodid(&world).arg("sesions")));
    assert_eq!(run(&world, &["changes", "--nope"]).status.code(), Some(2));
    world.put("a-file", "");
    assert_snapshot!("unusable_store", screen(whodid(&world).env("WHODID_HOME", world.path("a-file/store"))));
    fs::write(world.store().join("config.toml"), "[limits]\r\n\r\npatch = \"lots\"\r\n").unwrap();
    assert_snapshot!("wrong_setting", screen(&mut whodid(&world)));
}

#[tokio::test]
async fn no_error_lacks_a_hint() {
    let world = World::new().await;
    world.apply(&world.start("a").await, Change::new().write("f", "x\n")).await;
    std::os::unix::fs::symlink("loop", world.path("loop")).unwrap();
    let gone = "mkdir gone && cd gone && rmdir ../gone &&";
    for (before, arguments, cause) in [
        ("", "rebuild nope", "not a projector"),
        ("", "export --after 999", "the log ends"),
        ("", "changes --at 999", "the log ends"),
        ("", "run --no-git --allow [ -- true", "not a glob"),
        ("", "blame loop/f", "loop/f"),
        ("", "sessions > /dev/full", "No space"),
        (gone, "sessions", "workspace can't be opened"),
        (gone, "log f", "workspace can't be opened"),
        (gone, "diff a -- f", "No such file"),
    ] {
        let program = env!("CARGO_BIN_EXE_whodid");
        let (_, said) = world
            .try_sh(&format!("{before} WHODID_HOME='{}' '{program}' {arguments}", world.store().display()));
        assert!(said.contains(cause) && said.contains("\nhint: "), "{arguments}: {said}");
    }
}

#[tokio::test]
async fn a_folder_without_receipts_does_not_pass_for_untouched() {
    let world = World::new().await;
    world.put("src/f", "old\n");
    world.apply(&world.start("a").await, Change::new().write("src/f", "x\n")).await;
    assert!(String::from_utf8(stdout(&world, &["src"])).unwrap().contains("Each file in it has a log"));
}

#[tokio::test]
async fn any_name_survives_every_command() {
    let names: [&[u8]; 8] = [
        "日本語.txt".as_bytes(),
        "e\u{301}.txt".as_bytes(),
        b"line\nbreak",
        b":colon",
        b"-dash",
        b"\xff\xfe.bin",
        b"\"quoted\" \\",
        b"~/x",
    ];
    let (world, fresh) = (World::new().await, World::new().await);
    let change =
        names.iter().fold(Change::new(), |change, name| change.write(OsStr::from_bytes(name), "text\n"));
    world.apply(&world.start("s").await, change).await;

    let listed = json(&world, &["--json"]);
    let listed: Vec<_> = listed["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| LogicalPath::unquote(row["path"].as_str().unwrap()))
        .collect();
    for name in names.map(OsStr::from_bytes) {
        assert!(listed.iter().any(|path| world.path(path.as_path()) == world.path(name)), "{name:?}");
        let log = json(&world, &["log".as_ref(), "--json".as_ref(), "--".as_ref(), name]);
        assert_eq!(log["receipts"].as_array().unwrap().len(), 1, "{name:?}");
        assert!(stdout(&world, &["diff".as_ref(), "--".as_ref(), name]).ends_with(b"+text\n"), "{name:?}");
    }
    assert_eq!(String::from_utf8(stdout(&world, &["changes"])).unwrap().lines().count(), 2 + names.len());
    fs::write(fresh.top().join("patch"), stdout(&world, &["diff"])).unwrap();
    git(&fresh.path(""), &["apply", "../patch"]);
    assert_eq!(fresh.tree(), world.tree());
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let world = busy_world().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = whodid(&world).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
}

#[tokio::test]
async fn forget_erases_a_root_and_gc_keeps_the_rest() {
    let world = busy_world().await;
    let before = json(&world, &["changes", "codex:7", "--json"])["files"].clone();
    assert_eq!(json(&world, &["forget", &format!("{ROOT}/af"), "--json"])["erased"], json!(null));
    assert_eq!(json(&world, &["sessions", "--json"])["sessions"][1]["state"], "deleted");
    assert_eq!(json(&world, &["forget", "9f", "--json"])["session"], ROOT);
    assert_eq!(json(&world, &["gc", "--json"])["evidence_removed"], 0);
    assert_eq!(run(&world, &["changes", "9f"]).status.code(), Some(1));
    assert_eq!(json(&world, &["--json"])["files"], before);
}

#[tokio::test]
async fn log_and_blame_show_what_was_written_in_a_merged_worktree() {
    let world = World::new().await;
    world.sh("git init -qb main && git commit -qm first --allow-empty && git worktree add -q ../home/side");
    let side = world.ledger.start("side", world.top().join("home/side")).await.unwrap();
    world.apply(&side, Change::new().write("new", "text\n")).await;
    world.sh(
        "(cd ../home/side && git add new && git commit -qm new) && git merge -q side && echo mine >> new",
    );
    world.sh("git worktree remove ../home/side");
    let screens = ["log", "blame"].map(|command| screen(whodid(&world).args([command, "new"])));
    insta::assert_snapshot!("merged_worktree", screens.join("\n"));
}
