//! What real hook processes record.

use crate::client::{Client, feed, tool, with, words};
use crate::terminal::{configure, json, stdout};
use serde_json::{Value, json};
use whodid_testkit::World;

fn bash(id: &str, command: &str) -> Value {
    tool(id, "Bash", json!({ "command": command }))
}

fn edit(id: &str, path: &str, old: &str, new: &str) -> Value {
    tool(id, "Edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
}

fn patch(id: &str, body: &str) -> Value {
    tool(id, "apply_patch", json!({ "command": format!("*** Begin Patch\n{body}\n*** End Patch\n") }))
}

#[tokio::test]
async fn interleaved_sessions_list_only_their_own_files() {
    let world = World::new().await;
    let [a, b] = ["a", "b"].map(|id| Client::start(&world, "claude", id));
    a.around(a.write_call("1", "a.txt", "a\n"), || {
        world.put("a.txt", "a\n");
        b.write("1", "b.txt", "b\n");
    });
    assert_eq!(a.rows(&["net", "path", "confidence", "added"]), ["added a.txt verified 1"]);
    assert_eq!(b.rows(&["net", "path"]), ["added b.txt"]);
    assert_eq!(a.changes()["mode"], "full");
}

#[tokio::test]
async fn what_differs_during_a_shell_call_is_seen_and_not_owned() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    a.around(bash("1", "sleep 9"), || world.put("x", "theirs"));
    assert_eq!(a.rows(&["path"]), [""; 0]);
    assert_eq!(a.calls(&["tool", "summary", "outcome", "seen"]), ["Bash sleep 9 applied [x]"]);
}

#[tokio::test]
async fn a_look_between_the_hooks_and_duplicate_deliveries_leave_one_receipt() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    let call = a.write_call("1", "a.txt", "a\n");
    a.around(call.clone(), || {
        a.around(call, || {
            world.put("a.txt", "a\n");
            assert_eq!(a.rows(&["outcome", "conflict"]), ["pending null"]);
        });
    });
    assert_eq!(a.rows(&["net", "receipts", "conflict"]), ["added 1 null"]);
    world.put("a.txt", "rewritten\n");
    assert_eq!(a.changes()["files"][0]["conflict"]["kind"], "overwritten");
}

#[tokio::test]
async fn a_save_during_the_permission_prompt_is_not_the_agents() {
    let world = World::new().await;
    world.put("f", "one\r\ntwo\r\n");
    let (a, call) = (Client::start(&world, "claude", "a"), edit("1", "f", "two", "TWO"));
    a.send("PreToolUse", call.clone());
    world.put("f", "mine\r\none\r\nTWO\r\n");
    a.send("PostToolUse", with(call, "tool_response", json!({ "originalFile": "mine\none\ntwo\n" })));
    assert_eq!(a.rows(&["added", "removed", "confidence"]), ["1 1 verified"]);
    let patch = String::from_utf8(stdout(&world, &["diff", "claude:a"])).unwrap();
    assert!(patch.contains("+TWO") && !patch.contains("+mine"), "{patch}");
}

#[tokio::test]
async fn a_grandchild_that_outlives_its_parents_turn_is_listed_and_a_fork_is_not() {
    let world = World::new().await;
    world.put("../t/subagents/agent-inner.meta.json", r#"{"parentAgentId":"outer"}"#);
    let a =
        Client::start(&world, "claude", "a").with("transcript_path", world.top().join("t.jsonl").to_str());
    let inner = a.with("agent_id", "inner");
    inner.around(inner.write_call("1", "deep.txt", "x\n"), || {
        a.send("Stop", json!({ "background_tasks": [] }));
        a.with("agent_id", "outer").send("SubagentStop", json!({}));
        world.put("deep.txt", "x\n");
    });
    let fork = Client::unseen(&world, "claude", "f");
    fork.send("SessionStart", json!({ "source": "fork" }));
    fork.write("2", "fork.txt", "x\n");
    assert_eq!(a.rows(&["path", "sessions", "confidence"]), ["deep.txt [claude:a/inner] verified"]);
    let mut sessions = words(&json(&world, &["sessions", "--json"])["sessions"], &["id", "parent"]);
    sessions.sort();
    assert_eq!(
        sessions,
        ["claude:a null", "claude:a/inner claude:a/outer", "claude:a/outer claude:a", "claude:f null"]
    );
}

#[tokio::test]
async fn an_agent_started_inside_another_session_is_its_child() {
    let world = World::new().await;
    world.start("run:1").await;
    let a = Client::unseen(&world, "claude", "a").installed();
    for (event, content) in [("PreToolUse", "a\n"), ("PostToolUse", "a\n")] {
        feed(
            a.command().env("WHODID_SESSION", "run:1"),
            &a.payload(event, a.write_call("1", "a.txt", content)),
        );
        world.put("a.txt", content);
    }
    assert_eq!(
        words(&json(&world, &["changes", "run:1", "--json"])["files"], &["net", "sessions"]),
        ["added [claude:a]"]
    );
}

#[tokio::test]
async fn later_events_end_calls_whose_closing_hook_never_came() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    let refused = a.write_call("1", "refused.txt", "x");
    a.send("PreToolUse", refused.clone());
    a.send("PostToolBatch", json!({ "tool_calls": [refused] }));
    assert_eq!(a.rows(&["net", "outcome"]), ["unchanged aborted"]);
    a.send("PreToolUse", bash("2", "escaped"));
    a.send("UserPromptSubmit", json!({ "prompt": "stop that" }));
    assert_eq!(a.calls(&["outcome"]), ["interrupted"]);
    a.with("agent_id", "sub").send("PreToolUse", a.write_call("3", "written.txt", "x"));
    world.put("written.txt", "x");
    a.send("SessionEnd", json!({}));
    assert_eq!(a.rows(&["net", "outcome"]), ["unchanged aborted", "added applied"]);
}

#[tokio::test]
async fn a_call_that_lost_both_hooks_is_one_gap_when_its_batch_lists_it() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    let batch = |id, said| json!({ "tool_calls": [with(a.write_call(id, "f", "x"), "tool_response", said)] });
    a.write("heard", "f", "x");
    a.send("PostToolBatch", batch("heard", "File created"));
    a.send("PostToolBatch", batch("refused", "<tool_use_error>File has not been read yet"));
    a.send("PostToolBatch", json!({ "tool_calls": [tool("read", "Read", json!({}))] }));
    assert_eq!(a.changes()["mode"], "full");
    for _ in 0..2 {
        a.with("agent_id", "sub").send("PostToolBatch", batch("lost", "File created"));
        assert_eq!([&a.changes()["mode"], &a.changes()["coverage"]["gaps"]], [&json!("partial"), &json!(1)]);
    }
}

#[tokio::test]
async fn a_generated_id_is_shown_short_and_is_found_by_that() {
    let world = World::new().await;
    Client::unseen(&world, "opencode", "ses_d2adc509fffeNqEs3F21s4sqhg")
        .send("", json!({ "event": "created" }));
    let shown = crate::terminal::stdout(&world, &["changes", "opencode:ses_d2adc509fffe"]);
    let shown = String::from_utf8(shown).unwrap();
    assert!(shown.starts_with("opencode:ses_d2adc509fffe · full"), "{shown}");
}

#[tokio::test]
async fn a_background_shell_is_open_until_its_end_is_announced() {
    let task = || json!({ "backgroundTaskId": "b" });
    for (name, asked, response, said) in [
        ("Bash", true, task(), "Command running in background with ID: b"),
        ("Bash", false, task(), "start\nIt was moved to the background (ID: b)"),
        ("Monitor", false, json!({ "taskId": "b", "timeoutMs": 9 }), "Monitor started (task b)"),
    ] {
        let world = World::new().await;
        let a = Client::start(&world, "claude", "a");
        a.write("0", "early", "a\n");
        let call = tool("1", name, json!({ "command": "make", "run_in_background": asked }));
        a.around(with(call.clone(), "tool_response", response), || world.put("early", "b\n"));
        a.send("PostToolBatch", json!({ "tool_calls": [with(call, "tool_response", said)] }));
        a.send("Stop", json!({ "background_tasks": [{ "id": "b" }] }));
        a.send("PreToolUse", tool("2", "Bash", json!({ "command": "stopped by Esc" })));
        a.send("UserPromptSubmit", json!({ "prompt": "go on" }));
        assert_eq!(a.calls(&["outcome", "audit"]), ["pending pending", "interrupted complete"], "{said}");
        world.put("late.o", "");
        let notice = "<task-notification>\n<tool-use-id>1</tool-use-id>\n<status>failed</status>";
        a.send("UserPromptSubmit", json!({ "prompt": notice }));
        assert_eq!(a.calls(&["outcome", "seen"])[0], "failed [early,late.o]");
        let changes = a.changes();
        assert_eq!(changes["files"][0]["conflict"]["seen_during"].as_array().unwrap().len(), 1);
        assert_eq!(changes["mode"], "full");
    }
}

#[tokio::test]
async fn a_shell_that_ran_on_after_its_audit_leaves_a_gap() {
    let world = World::new().await;
    let call = tool("1", "Bash", json!({ "command": "make" }));
    for event in ["PostToolUse", "PostToolUseFailure"] {
        let a = Client::start(&world, "claude", event);
        a.send("PreToolUse", call.clone());
        a.send("Stop", json!({}));
        let shown = String::from_utf8(stdout(&world, &["changes", &format!("claude:{event}")])).unwrap();
        assert!(shown.contains("no result came"), "{shown}");
        a.send(event, call.clone());
        assert_eq!(a.changes()["coverage"]["gap_reasons"], json!(["late_result"]));
    }
    for is_interrupt in [false, true] {
        let a = Client::start(&world, "claude", &format!("twice-{is_interrupt}"));
        a.send("PreToolUse", call.clone());
        (0..2).for_each(|_| a.send("PostToolUseFailure", with(call.clone(), "is_interrupt", is_interrupt)));
        assert_eq!(a.changes()["mode"], "full");
    }
    let aborted = Client::unseen(&world, "opencode", "a");
    for event in ["created", "before", "idle", "error"] {
        aborted.send("", json!({ "event": event, "tool": "bash", "call": "1" }));
    }
    assert_eq!(aborted.calls(&["outcome"]), ["interrupted"]);
    assert_eq!(aborted.changes()["mode"], "full");
}

#[tokio::test]
async fn tools_are_read_only_declared_or_opaque() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    for name in ["Read", "Agent", "mcp__files__save", "NewTool", "Write"] {
        a.around(tool(name, name, json!({ "prompt": "private" })), || {});
    }
    a.around(tool("n", "NotebookEdit", json!({ "notebook_path": "n.ipynb" })), || world.put("n.ipynb", "{}"));
    a.write("o", "../elsewhere.txt", "x");
    assert_eq!(a.calls(&["summary"]), ["mcp__files__save", "NewTool", "Write"]);
    assert_eq!(a.rows(&["net", "confidence"]), ["added verified", "added declared"]);
}

#[tokio::test]
async fn a_session_that_is_first_seen_midway_or_misses_an_opening_hook_is_partial() {
    let world = World::new().await;
    let late = Client::unseen(&world, "claude", "late");
    late.write("1", "a.txt", "a");
    let lossy = Client::start(&world, "claude", "lossy");
    lossy.send("PostToolUse", bash("2", "true"));
    assert_eq!([&late.changes()["mode"], &lossy.changes()["mode"]], ["partial"; 2]);
}

#[tokio::test]
async fn a_half_applied_patch_owns_what_it_wrote_and_not_a_later_shells_change() {
    let world = World::new().await;
    world.put("old.txt", "one\n");
    let a = Client::start(&world, "codex", "a");
    a.send("PreToolUse", patch("1", "*** Add File: half.txt\n+x\n*** Update File: old.txt\n@@\n-nope\n+x"));
    world.put("half.txt", "x\n");
    a.around(bash("2", "sed"), || world.put("old.txt", "ONE\n"));
    a.send("Stop", json!({}));
    assert_eq!(a.rows(&["net", "path"]), ["added half.txt", "unchanged old.txt"]);
}

#[tokio::test]
async fn a_patch_in_a_shell_closes_that_shell_and_may_end_the_last_line() {
    let world = World::new().await;
    world.put("f", "a\nb\na\nb\nc");
    let a = Client::start(&world, "codex", "a");
    a.send("PreToolUse", bash("outer", "apply_patch <<EOF"));
    let call = patch("1", "*** Update File: f\n*** Move to: g\n@@ b\n-a\n+A\n b");
    a.around(with(call, "parent_tool_use_id", "outer"), || {
        a.around(bash("beside", "true"), || {});
        std::fs::remove_file(world.path("f")).unwrap();
        world.put("g", "a\nb\nA\nb\nc\n");
    });
    assert_eq!(
        a.rows(&["net", "path", "confidence", "conflict"]),
        ["moved f verified null", "moved g verified null"]
    );
    assert_eq!(a.calls(&["outcome"]), ["applied"; 2]);
}

#[tokio::test]
async fn calls_without_ids_are_paired_by_their_input() {
    let world = World::new().await;
    let a = Client::start(&world, "gemini", "a");
    for (second, printed) in [(1, "Output: x"), (2, "Output: x\nExit Code: 3")] {
        let call = json!({ "tool_name": "run_shell_command", "tool_input": { "command": "make" } });
        let call = with(call, "timestamp", format!("2020-01-02T00:00:0{second}Z"));
        let after = with(call.clone(), "tool_response", json!({ "llmContent": printed }));
        for (event, fields) in
            [("BeforeTool", &call), ("BeforeTool", &call), ("AfterTool", &after), ("AfterTool", &after)]
        {
            a.send(event, fields.clone());
        }
    }
    assert_eq!(a.calls(&["outcome"]), ["applied", "failed"]);
    assert_eq!(a.changes()["mode"], "full");
}

#[tokio::test]
async fn a_second_edit_without_an_id_or_an_opening_hook_is_not_taken_for_a_duplicate() {
    let world = World::new().await;
    let a = Client::start(&world, "gemini", "a");
    let call = json!({ "tool_name": "write_file", "tool_input": { "file_path": "f", "content": "x" } });
    let send = |event| a.send(event, with(call.clone(), "timestamp", jiff::Timestamp::now().to_string()));
    send("BeforeTool");
    world.put("f", "x");
    send("AfterTool");
    assert_eq!(a.changes()["mode"], "full");
    send("AfterTool");
    assert_eq!(a.changes()["coverage"]["gap_reasons"], json!(["missed_start"]));
}

#[tokio::test]
async fn an_edit_that_is_allowed_after_its_lease_ran_out_leaves_a_gap() {
    let world = World::new().await;
    configure(&world, "lease_deadline = '1ms'");
    let a = Client::start(&world, "claude", "a");
    a.around(a.write_call("1", "early", "x"), || {
        world.put("early", "x");
        assert_eq!(a.rows(&["outcome"]), ["applied"]);
    });
    assert_eq!(a.changes()["mode"], "full");
    a.around(a.write_call("2", "late", "x"), || {
        assert_eq!(a.rows(&["outcome"]), ["applied", "aborted"]);
        world.put("late", "x");
    });
    assert_eq!(a.changes()["coverage"]["gap_reasons"], json!(["late_result"]));
}

#[tokio::test]
async fn compaction_and_resume_go_on_in_one_root_and_clear_starts_another() {
    let world = World::new().await;
    let begin = |client: &Client, source| client.send("SessionStart", json!({ "source": source }));
    let a = Client::start(&world, "claude", "a");
    a.write("1", "first", "x");
    a.send("PreToolUse", tool("2", "Bash", json!({ "command": "serve", "run_in_background": true })));
    a.send("PreCompact", json!({}));
    a.with("agent_id", "summary").send("SubagentStop", json!({ "agent_type": "", "background_tasks": [] }));
    begin(&a, "compact");
    assert_eq!(a.calls(&["outcome"]), ["pending"]);
    // The client is killed, so no hook ends the shell.
    begin(&a, "resume");
    assert_eq!(a.calls(&["outcome"]), ["interrupted"]);
    a.write("3", "second", "x");
    a.send("SessionEnd", json!({ "reason": "clear" }));
    let [cleared, old] = ["cleared", "old"].map(|id| Client::unseen(&world, "claude", id));
    begin(&cleared, "clear");
    cleared.write("4", "third", "x");
    begin(&old, "resume");
    assert_eq!([a.rows(&["path"]), cleared.rows(&["path"])], [vec!["first", "second"], vec!["third"]]);
    let mut sessions = words(&json(&world, &["sessions", "--json"])["sessions"], &["id", "mode"]);
    sessions.sort();
    assert_eq!(sessions, ["claude:a full", "claude:cleared full", "claude:old partial"]);
}

#[tokio::test]
async fn eight_processes_lose_no_edit_while_others_are_killed() {
    let world = World::new().await;
    let a = Client::start(&world, "claude", "a");
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let a = a.with("agent_id", format!("w{writer}"));
            scope.spawn(move || {
                (0..8).map(|n| format!("{writer}-{n}")).for_each(|name| a.write(&name, &name, &name))
            });
        }
        let doomed = Client::unseen(&world, "claude", "doomed");
        for n in 0..24 {
            let mut hook = doomed.spawn("PreToolUse", doomed.write_call(&format!("d{n}"), "never", "x"));
            std::thread::sleep(std::time::Duration::from_millis(4 * n));
            hook.kill().and_then(|()| hook.wait()).unwrap();
        }
    });
    a.write("last", "last", "x");
    assert_eq!(a.rows(&["net", "confidence"]), ["added verified"; 65]);
}
