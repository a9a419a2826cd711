//! A hook never harms the agent, and never loses anything silently.

use crate::client::{Client, feed, tool};
use crate::terminal::{configure, stdout, whodid};
use serde_json::{Value, json};
use std::fs;
use std::sync::{Arc, Mutex, mpsc};
use whodid_testkit::World;

fn denial(printed: &str) -> String {
    let answer = &serde_json::from_str::<Value>(printed).unwrap()["hookSpecificOutput"];
    assert_eq!(answer["permissionDecision"], "deny");
    answer["permissionDecisionReason"].as_str().unwrap().into()
}

#[tokio::test]
async fn bad_input_and_bad_flags_print_nothing_and_leave_a_gap() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    configure(&world, "payload = 1000");
    let (nameless, oversized) = (a.payload("PreToolUse", json!({})), vec![b' '; 200_000]);
    let bad_path = a.payload("PreToolUse", a.write_call("1", "nul\0", "x"));
    let payloads: [&[u8]; 7] = [b"", b"{", b"[]", b"\xff\xfe", &nameless, &oversized, &bad_path];
    for (gaps, payload) in (1..).zip(payloads) {
        assert_eq!(feed(&mut a.command(), payload).stdout, b"");
        assert_eq!(a.changes()["coverage"]["gaps"], gaps);
    }
    for arguments in [&["hook"][..], &["hook", "nobody"], &["hook", "claude", "--wrong"]] {
        assert_eq!(feed(whodid(&world).args(arguments), b"{}").stdout, b"");
    }
    assert_eq!(a.changes()["mode"], "partial");
}

#[tokio::test]
async fn an_oversized_payload_is_a_gap_in_its_own_session_even_just_after_a_resume() {
    let world = World::new().await;
    let [a, b] = ["a", "b"].map(|id| Client::start(&world, "claude", id));
    a.send("SessionEnd", json!({}));
    a.send("SessionStart", json!({ "source": "resume" }));
    configure(&world, "payload = 1000");
    assert_eq!(a.ask("PreToolUse", a.write_call("1", "big", &"é".repeat(1000))), "");
    assert_eq!([&a.changes()["mode"], &b.changes()["mode"]], ["partial", "full"]);
}

#[tokio::test]
async fn a_marked_payload_with_half_a_surrogate_pair_reads_like_a_clean_one() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    let payload = a.payload("PreToolUse", tool("1", "Bash", json!({ "command": "echo HALF" })));
    let payload = String::from_utf8(payload).unwrap().replace("HALF", "\\ud83d").replace(",\"", ",\r\n\"");
    feed(&mut a.command(), format!("\u{feff}{payload}\r\n").as_bytes());
    assert_eq!((a.calls(&["tool"]), &a.changes()["mode"]), (vec!["Bash".into()], &json!("full")));
}

#[tokio::test]
async fn a_spent_budget_stops_an_edit_and_lets_a_shell_run_with_a_gap() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    configure(&world, "receipts_per_root = 0");
    assert!(denial(&a.ask("PreToolUse", a.write_call("1", "a", "x"))).contains("raise receipts_per_root"));
    assert_eq!((a.rows(&["outcome"]), &a.changes()["mode"]), (vec!["denied".into()], &json!("full")));
    assert_eq!(a.ask("PreToolUse", tool("2", "Bash", json!({ "command": "true" }))), "");
    assert_eq!(a.changes()["mode"], "partial");
}

/// Edits are denied and other calls run until `mend` is called, and a gap shows then.
fn survives(a: &Client, fix: &str, mend: impl FnOnce()) {
    let reason = denial(&a.ask("PreToolUse", a.write_call("1", "a", "x")));
    assert!(reason.contains(fix) && reason.contains("whodid pause"), "{reason}");
    assert_eq!(a.ask("PreToolUse", tool("2", "Bash", json!({ "command": "true" }))), "");
    a.send("PreToolUse", tool("3", "Read", json!({})));
    mend();
    assert_eq!(a.changes()["mode"], "partial");
}

#[tokio::test]
async fn a_locked_store_holds_a_hook_only_until_its_deadline() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    configure(&world, "hook_time = '1s'");
    let ((holds, is_held), (let_go, goes)) = (mpsc::channel(), mpsc::channel::<()>());
    world.start("holder").await;
    let holder = world.builder().clock(Arc::new(Stall(holds, goes.into()))).open().await.unwrap();
    let holder = holder.session("holder").await.unwrap();
    let ended = tokio::spawn(async move { holder.end().await });
    tokio::task::yield_now().await;
    is_held.recv().unwrap();
    survives(&a, "hook_time", || drop(let_go));
    ended.await.unwrap().unwrap();
}

/// Stops a writer that asks for the time, which it does while it holds the store.
struct Stall(mpsc::Sender<()>, Mutex<mpsc::Receiver<()>>);

impl whodid::Clock for Stall {
    fn now(&self) -> whodid::Time {
        // Only the blocking pool writes.
        if std::thread::current().name().is_some_and(|name| name.starts_with("tokio")) {
            let _ = (self.0.send(()), self.1.lock().unwrap().recv());
        }
        whodid::Time(0)
    }
}

#[tokio::test]
async fn a_damaged_store_denies_edits_until_recording_is_paused() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    let files = World::tree_of(&world.store()).into_keys().map(|name| world.store().join(name));
    let files = files.filter(|file| !file.ends_with("config.toml"));
    let saved: Vec<_> = files.filter_map(|file| Some((fs::read(&file).ok()?, file))).collect();
    saved.iter().for_each(|(_, file)| fs::write(file, "damaged").unwrap());
    survives(&a, "the store is damaged", || {
        stdout(&world, &["pause"]);
        a.write("4", "a", "x");
        stdout(&world, &["resume"]);
        saved.iter().for_each(|(bytes, file)| fs::write(file, bytes).unwrap());
    });
}

#[tokio::test]
async fn a_pause_shows_as_a_gap_and_needs_no_folder_for_the_store() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    stdout(&world, &["pause"]);
    a.write("1", "unseen", "x");
    stdout(&world, &["resume"]);
    a.write("2", "seen", "x");
    assert_eq!(
        (a.rows(&["path"]), &a.changes()["coverage"]["gap_reasons"]),
        (vec!["seen".into()], &json!(["paused"]))
    );
    let paused = whodid(&world).env("WHODID_HOME", world.path("seen/store")).arg("pause").output().unwrap();
    assert!(paused.status.success(), "{paused:?}");
}
