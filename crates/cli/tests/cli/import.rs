//! `whodid import`, on transcripts in each client's form.

use crate::client::{Client, feed, with, words};
use crate::terminal::{configure, json, run, stdout};
use serde_json::{Value, json};
use whodid_testkit::World;

const ROW: &[&str] = &["net", "path", "added", "removed", "confidence"];
const PROJECT: &str = "../home/.claude/projects/work";

fn at(second: u32) -> String {
    format!("2026-01-01T00:{:02}:{:02}Z", second / 60, second % 60)
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

/// A call and its result, as Claude Code writes them.
fn call(world: &World, session: &str, second: u32, tool: &str, input: Value, result: Value) -> [Value; 2] {
    let id = format!("toolu_{second}");
    let record = |kind, block| json!({ "type": kind, "sessionId": session, "cwd": world.path(""), "timestamp": at(second), "message": { "content": [block] } });
    [
        record("assistant", json!({ "type": "tool_use", "id": id, "name": tool, "input": input })),
        with(
            record("user", json!({ "type": "tool_result", "tool_use_id": id, "content": "ok" })),
            "toolUseResult",
            result,
        ),
    ]
}

fn write(world: &World, session: &str, second: u32, path: &str) -> [Value; 2] {
    call(
        world,
        session,
        second,
        "Write",
        json!({ "file_path": path, "content": "a\nb\n" }),
        json!({ "type": "create" }),
    )
}

fn session(world: &World, id: &str) -> Vec<Value> {
    let patch =
        json!({ "structuredPatch": [{ "oldStart": 1, "oldLines": 2, "lines": [" a", "-b", "+B", "+C"] }] });
    [
        write(world, id, 1, "新しい.txt"),
        call(world, id, 2, "Read", json!({ "file_path": "old.txt" }), json!({})),
        call(
            world,
            id,
            10,
            "Edit",
            json!({ "file_path": "old.txt", "old_string": "b", "new_string": "B\nC" }),
            patch,
        ),
        call(world, id, 11, "Bash", json!({ "command": "make" }), json!({ "stdout": "" })),
    ]
    .concat()
}

const SESSION_ROWS: [&str; 2] = ["modified old.txt 2 1 reported", "added 新しい.txt 2 0 reported"];

fn import(world: &World, counts: &[&str]) -> String {
    words(&json!([json(world, &["import", "--json"])]), counts).remove(0)
}

#[tokio::test]
async fn this_repositorys_transcripts_are_found_and_imported_once() {
    let world = World::new().await;
    world.put(format!("{PROJECT}/a.jsonl"), lines(session(&world, "a")));
    let elsewhere = write(&world, "b", 30, "b").map(|record| with(record, "cwd", "/gone/elsewhere"));
    world.put(format!("{PROJECT}/b.jsonl"), lines(elsewhere));
    let home = World::tree_of(&world.top().join("home"));
    assert_eq!(import(&world, &["sessions", "calls", "skipped"]), "1 3 0");
    assert_eq!(import(&world, &["sessions", "calls", "known"]), "0 0 3");
    let a = Client::unseen(&world, "claude", "a");
    assert_eq!(
        (a.rows(ROW), a.calls(&["summary", "outcome"])),
        (SESSION_ROWS.map(Into::into).into(), vec!["make applied".into()])
    );
    assert_eq!(a.changes()["mode"], "legacy");
    assert_eq!(
        json(&world, &["log", "old.txt", "--json"])["receipts"][0]["time"],
        "2026-01-01T00:00:10.000Z"
    );
    assert_eq!(json(&world, &["import", "--all", "--json"])["sessions"], 1);
    assert_eq!(World::tree_of(&world.top().join("home")), home);
}

#[tokio::test]
async fn a_subagents_calls_fall_between_its_parents() {
    let world = World::new().await;
    world.put(format!("{PROJECT}/a.jsonl"), lines(session(&world, "a")));
    let own = write(&world, "a", 5, "old.txt")
        .map(|record| with(with(record, "isSidechain", true), "agentId", "inner"));
    world.put(format!("{PROJECT}/a/subagents/agent-inner.jsonl"), lines(own));
    world.put(format!("{PROJECT}/a/subagents/agent-inner.meta.json"), r#"{"parentAgentId":"outer"}"#);
    stdout(&world, &["import", &format!("{PROJECT}/a.jsonl")]);
    assert_eq!(words(&json(&world, &["log", "old.txt", "--json"])["receipts"], &["session"]).len(), 2);
    assert_eq!(Client::unseen(&world, "claude", "a").rows(ROW)[0], "added old.txt 3 0 reported");
    let sessions = words(&json(&world, &["sessions", "--json"])["sessions"], &["id", "parent"]);
    assert_eq!(sessions, ["claude:a null", "claude:a/outer claude:a", "claude:a/inner claude:a/outer"]);
}

#[tokio::test]
async fn a_fork_keeps_only_its_own_calls_whether_or_not_it_names_its_source() {
    let world = World::new().await;
    world.put(format!("{PROJECT}/source.jsonl"), lines(session(&world, "source")));
    import(&world, &[]);
    let named = session(&world, "named").into_iter().map(|record| with(record, "requestSessionId", "source"));
    world.put(format!("{PROJECT}/named.jsonl"), lines(named.chain(write(&world, "named", 20, "own"))));
    world.put(
        format!("{PROJECT}/mute.jsonl"),
        lines(session(&world, "mute").into_iter().chain(write(&world, "mute", 21, "own"))),
    );
    assert_eq!(import(&world, &["sessions", "calls"]), "2 2");
    assert!(
        ["named", "mute"].iter().all(|id| Client::unseen(&world, "claude", id).rows(&["path"]) == ["own"])
    );
}

#[tokio::test]
async fn a_fork_that_was_made_while_a_call_ran_does_not_double_it() {
    let world = World::new().await;
    let shell = |id| call(&world, id, 1, "Bash", json!({ "command": "make" }), json!({ "stdout": "" }));
    let [request, result] = shell("source");
    world.put(format!("{PROJECT}/source.jsonl"), lines([request, with(result, "timestamp", at(300))]));
    assert_eq!(import(&world, &["calls"]), "1");
    world.put(format!("{PROJECT}/fork.jsonl"), lines(shell("fork").into_iter().take(1)));
    assert_eq!(import(&world, &["calls", "known"]), "0 2");
}

#[tokio::test]
async fn a_json_chat_that_is_cut_short_is_named() {
    let world = World::new().await;
    let chat = "{\n \"sessionId\": \"s\",\n \"projectHash\": \"0\",\n \"messages\": [\n  {\"type\": \"us";
    world.put("../home/.gemini/tmp/work/chats/cut.json", chat);
    let output = run(&world, &["import", "--all"]);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains("cut.json: the transcript is damaged"), "{said}");
}

#[tokio::test]
async fn a_json_file_past_the_limit_is_named_and_the_rest_is_read() {
    let world = World::new().await;
    world.put(format!("{PROJECT}/a.jsonl"), lines(session(&world, "a")));
    let huge = std::fs::File::create(world.path(format!("{PROJECT}/huge.json"))).unwrap();
    huge.set_len((64 << 20) + 1).unwrap();
    let said = String::from_utf8(run(&world, &["import"]).stderr).unwrap();
    assert!(said.contains("huge.json") && said.contains("raise payload"), "{said}");
    assert_eq!(Client::unseen(&world, "claude", "a").rows(ROW), SESSION_ROWS);
}

#[tokio::test]
async fn sessions_that_hooks_recorded_or_the_user_forgot_get_nothing() {
    let world = World::new().await;
    Client::start(&world, "claude", "live").write("toolu_1", "新しい.txt", "a\nb\n");
    world.put(format!("{PROJECT}/live.jsonl"), lines(session(&world, "live")));
    for (id, second) in [("forgotten", 20), ("resumed", 21)] {
        world.put(format!("{PROJECT}/{id}.jsonl"), lines(write(&world, id, second, id)));
    }
    assert_eq!(import(&world, &["calls", "left_out"]), "2 1");
    stdout(&world, &["forget", "forgotten"]);
    let resumed = Client::unseen(&world, "claude", "resumed");
    resumed.write("2", "today", "x");
    assert_eq!(import(&world, &["calls", "left_out"]), "0 2");
    assert_eq!(
        (resumed.rows(&["confidence"]), &resumed.changes()["mode"]),
        (vec!["reported".into(), "verified".into()], &json!("partial"))
    );
}

#[tokio::test]
async fn what_a_session_did_before_hooks_first_saw_it_gets_a_root_of_its_own() {
    let world = World::new().await;
    let a = Client::unseen(&world, "claude", "a");
    a.write("toolu_20", "hooked", "a\nb\n");
    let now = jiff::Timestamp::now().to_string();
    let later = write(&world, "a", 21, "later").map(|record| with(record, "timestamp", &*now));
    let records = session(&world, "a").into_iter().chain(write(&world, "a", 20, "hooked")).chain(later);
    world.put(format!("{PROJECT}/a.jsonl"), lines(records));
    assert_eq!([import(&world, &["calls", "known"]), import(&world, &["calls", "known"])], ["3 2", "0 5"]);
    let earlier = Client::unseen(&world, "claude", "earlier:a");
    assert_eq!(
        (earlier.rows(ROW), a.rows(&["path"])),
        (SESSION_ROWS.map(Into::into).into(), vec!["hooked".into()])
    );
    assert_eq!([&earlier.changes()["mode"], &a.changes()["mode"]], ["legacy", "partial"]);
    stdout(&world, &["forget", "a"]);
    assert_eq!(import(&world, &["calls", "left_out"]), "0 1");
    assert_eq!(json(&world, &["sessions", "--json"])["sessions"], json!([]));
}

#[tokio::test]
async fn what_was_done_during_a_pause_is_not_imported() {
    let world = World::new().await;
    stdout(&world, &["pause"]);
    Client::unseen(&world, "claude", "a").write("toolu_1", "新しい.txt", "a\nb\n");
    world.put(format!("{PROJECT}/a.jsonl"), lines(session(&world, "a")));
    assert_eq!(import(&world, &["calls", "left_out"]), "0 1");
}

#[tokio::test]
async fn another_repositorys_unchanged_transcripts_are_not_counted_here() {
    let world = World::new().await;
    let elsewhere = write(&world, "b", 30, "b").map(|record| with(record, "cwd", "/gone/elsewhere"));
    for (id, records) in [("a", lines(session(&world, "a"))), ("b", lines(elsewhere))] {
        let path = world.path(format!("{PROJECT}/{id}.jsonl"));
        world.put(&path, records);
        std::fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    stdout(&world, &["import", "--all"]);
    assert_eq!(import(&world, &["transcripts", "unchanged", "known"]), "1 1 3");
    assert_eq!(json(&world, &["import", "--all", "--json"])["unchanged"], 2);
    assert_eq!(json(&world, &["import", "--agent", "codex", "--json"])["transcripts"], 0);
}

#[tokio::test]
async fn an_agent_that_was_forgotten_with_the_run_around_it_does_not_come_back() {
    let world = World::new().await;
    world.start("run:1").await;
    let a = Client::unseen(&world, "claude", "a");
    feed(a.command().env("WHODID_SESSION", "run:1"), &a.payload("SessionStart", json!({})));
    world.put(format!("{PROJECT}/a.jsonl"), lines(session(&world, "a")));
    stdout(&world, &["forget", "run:1"]);
    assert_eq!(import(&world, &["calls", "left_out"]), "0 1");
}

#[tokio::test]
async fn an_opencode_call_that_ended_and_cant_be_read_is_counted() {
    let world = World::new().await;
    let part =
        |status| json!({ "type": "tool", "tool": "bash", "callID": "1", "state": { "status": status } });
    let parts = json!([part("completed"), part("pending"), { "type": "text" }]);
    world.put(
        "../export.json",
        json!({ "info": { "id": "a" }, "messages": [{ "parts": parts }] }).to_string(),
    );
    assert_eq!(json(&world, &["import", "--json", "../export.json"])["skipped"], 1);
}

#[tokio::test]
async fn a_transcript_that_is_cut_anywhere_is_completed_by_the_next_import() {
    let world = World::new().await;
    let now = format!("{}", jiff::Timestamp::now());
    let whole = lines(session(&world, "a").into_iter().map(|record| with(record, "timestamp", &*now)));
    for end in (400..whole.len()).step_by(150).chain([whole.len()]) {
        world.put(format!("{PROJECT}/a.jsonl"), &whole.as_bytes()[..end]);
        assert_eq!(import(&world, &["skipped"]), "0");
    }
    let a = Client::unseen(&world, "claude", "a");
    assert_eq!((a.rows(&["receipts"]), a.calls(&["outcome"])), (vec!["1".into(); 2], vec!["applied".into()]));
}

#[tokio::test]
async fn a_mark_crlf_blank_lines_spaces_and_strange_records_change_no_result() {
    let world = World::new().await;
    let saved = lines(session(&world, "a")).replace('\n', "\r\n\r\n").replace("\":", "\": ");
    world.put(format!("{PROJECT}/a.jsonl"), format!("\u{feff}{saved}{{\"type\":\"novel\"}}\nnot JSON\n"));
    assert_eq!(import(&world, &["calls", "skipped"]), "3 2");
    assert_eq!(Client::unseen(&world, "claude", "a").rows(ROW), SESSION_ROWS);
}

#[tokio::test]
async fn what_is_no_transcript_is_an_error_that_names_it() {
    let world = World::new().await;
    world.put("notes.jsonl", "{}\n");
    for name in ["notes.jsonl", "missing.jsonl"] {
        let output = run(&world, &["import", name]);
        assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(name));
    }
}

#[tokio::test]
async fn calls_past_the_budget_are_counted_and_leave_one_gap() {
    let world = World::new().await;
    configure(&world, "receipts_per_root = 1");
    world.put(format!("{PROJECT}/a.jsonl"), lines(session(&world, "a")));
    assert_eq!(
        [import(&world, &["calls", "refused"]), import(&world, &["calls", "refused"])],
        ["1 2", "0 2"]
    );
    assert_eq!(Client::unseen(&world, "claude", "a").changes()["coverage"]["gaps"], 1);
}

#[tokio::test]
async fn earlier_forms_of_codex_and_gemini_and_an_opencode_export_are_read() {
    let world = World::new().await;
    let record = |kind, payload| json!({ "timestamp": at(1), "type": kind, "payload": payload });
    let patch = "*** Begin Patch\n*** Add File: f\n+x\n*** End Patch";
    let rollout = lines([
        record("session_meta", json!({ "id": "a", "cwd": world.path("") })),
        record(
            "response_item",
            json!({ "type": "custom_tool_call", "name": "apply_patch", "call_id": "1", "input": patch }),
        ),
        record(
            "response_item",
            json!({ "type": "custom_tool_call_output", "call_id": "1", "output": "Exit code: 0" }),
        ),
    ]);
    world.put("../old/rollout.jsonl", rollout);
    let calls = json!([{ "id": "2", "name": "write_file", "args": { "file_path": "f", "content": "x\n" }, "status": "success", "resultDisplay": { "isNewFile": true } }]);
    let chat = json!({ "sessionId": "a", "projectHash": "", "messages": [{ "type": "gemini", "timestamp": at(2), "toolCalls": calls }] });
    world.put("../old/chat.json", format!("{chat:#}"));
    let part = |path, start| {
        json!({ "type": "tool", "tool": "write", "callID": "call_0", "state": {
        "status": "completed", "input": { "filePath": path, "content": "x\n" }, "metadata": { "exists": false }, "time": { "start": start, "end": start },
    } })
    };
    let info = json!({ "id": "a", "directory": world.path(""), "time": { "created": 5 } });
    world.put(
        "../old/export.JSON",
        format!(
            "{:#}",
            json!({ "info": info, "messages": [{ "parts": [part("copied", 4), part("f", 6)] }] })
        ),
    );
    stdout(&world, &["import", "../old"]);
    for agent in ["codex", "gemini", "opencode"] {
        assert_eq!(Client::unseen(&world, agent, "a").rows(ROW), ["added f 1 0 reported"], "{agent}");
    }
}
