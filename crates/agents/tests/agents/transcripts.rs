//! Damaged transcripts never panic or spoil the store, and no call of theirs is imported twice.

use crate::mutation::{PATCH, TIME, mutated, mutations};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use std::cell::Cell;
use whodid_agents::import::ImportError;
use whodid_testkit::World;

const DIFF: &str = "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline\n+B\n@@ -9,0 +9 @@\n+z\n";
const ANNOUNCEMENT: &str = "[main 1a2b3c4] subject\n";

fn claude() -> Value {
    let record = |kind, content| {
        json!({
            "type": kind, "sessionId": "SESSION", "isSidechain": true, "agentId": "sub", "cwd": "CWD",
            "timestamp": TIME, "gitBranch": "main", "message": { "content": content },
        })
    };
    let call = |id, name, input, result| {
        let mut end = record("user", json!([{ "type": "tool_result", "tool_use_id": id, "content": "ok" }]));
        end["toolUseResult"] = result;
        [record("assistant", json!([{ "type": "tool_use", "id": id, "name": name, "input": input }])), end]
    };
    let patch = json!({ "structuredPatch": [{ "oldStart": 1, "oldLines": 2, "lines": [" a", "-b", "+B"] }] });
    let notice = "<task-notification><tool-use-id>SESSION4</tool-use-id><status>failed</status>";
    let calls = [
        call(
            "SESSION1",
            "Write",
            json!({ "file_path": "f", "content": "a\nb\n" }),
            json!({ "type": "create" }),
        ),
        call("SESSION2", "Edit", json!({ "file_path": "f", "old_string": "b", "new_string": "B" }), patch),
        call("SESSION3", "Bash", json!({ "command": "git commit" }), json!({ "stdout": ANNOUNCEMENT })),
        call("SESSION4", "Bash", json!({ "command": "make" }), json!({ "backgroundTaskId": "b" })),
    ];
    calls.concat().into_iter().chain([record("user", notice.into())]).collect()
}

fn codex() -> [Value; 2] {
    let meta = |mode| {
        let meta =
            json!({ "id": "SESSION", "parent_thread_id": "SESSION-up", "cwd": "CWD", "history_mode": mode });
        json!({ "type": "session_meta", "timestamp": TIME, "payload": meta })
    };
    let item = |item| {
        let payload =
            json!({ "type": "item_completed", "started_at_ms": 1, "completed_at_ms": 2, "item": item });
        json!({ "type": "event_msg", "payload": payload })
    };
    let change = |id, changes| {
        item(json!({ "type": "FileChange", "id": id, "status": "completed", "changes": changes }))
    };
    let response = |payload| json!({ "type": "response_item", "timestamp": TIME, "payload": payload });
    let output = json!({ "output": ANNOUNCEMENT, "metadata": { "exit_code": 0 } }).to_string();
    let paginated = json!([
        meta("paginated"),
        change(
            "SESSION1",
            json!({ "f": { "type": "update", "unified_diff": DIFF }, "d": { "type": "delete", "content": "x" } })
        ),
        change("SESSION2", json!({ "f": { "type": "update", "unified_diff": DIFF, "move_path": "g" } })),
        item(
            json!({ "type": "CommandExecution", "id": "SESSION3", "command": ["git", "commit"], "cwd": "file://CWD" })
        ),
    ]);
    let legacy = json!([
        meta("legacy"),
        response(
            json!({ "type": "custom_tool_call", "name": "apply_patch", "call_id": "SESSION1", "input": PATCH })
        ),
        response(
            json!({ "type": "custom_tool_call_output", "call_id": "SESSION1", "output": "Exit code: 0" })
        ),
        response(
            json!({ "type": "function_call", "name": "shell", "call_id": "SESSION2", "arguments": r#"{"cmd":"git am"}"# })
        ),
        response(json!({ "type": "function_call_output", "call_id": "SESSION2", "output": output })),
    ]);
    [paginated, legacy]
}

fn gemini() -> Value {
    let message = |status| {
        let display = json!({ "fileDiff": DIFF, "filePath": "f", "originalContent": "a" });
        let result = json!([{ "functionResponse": { "response": { "output": ANNOUNCEMENT } } }]);
        json!({ "type": "gemini", "timestamp": TIME, "toolCalls": [
            { "id": "SESSION1", "name": "replace", "status": status, "args": { "file_path": "f" }, "resultDisplay": display },
            { "id": "SESSION2", "name": "run_shell_command", "status": status, "args": { "command": "git am" }, "result": result },
        ] })
    };
    json!([{ "sessionId": "SESSION", "projectHash": "", "startTime": TIME }, message("scheduled"), message("success")])
}

fn opencode() -> Value {
    let part = |id, tool, input| {
        let metadata = json!({ "files": [{}, { "patch": DIFF }], "diff": DIFF });
        let state = json!({ "status": "completed", "input": input, "metadata": metadata, "time": { "start": 2, "end": 3 } });
        json!({ "type": "tool", "tool": tool, "callID": id, "state": state })
    };
    let parts = [
        part("SESSION1", "edit", json!({ "filePath": "f" })),
        part("SESSION2", "apply_patch", json!({ "patchText": PATCH })),
    ];
    json!([{ "info": { "id": "SESSION", "directory": "CWD", "time": { "created": 1 } }, "messages": [{ "parts": parts }] }])
}

#[test]
fn damaged_transcripts() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (world, run, calls) = (runtime.block_on(World::new()), Cell::new(0), Cell::new(0));
    let import = |bytes: &[u8]| {
        world.put("t.jsonl", bytes);
        match runtime.block_on(crate::import_into(&world.ledger, &world, "t.jsonl")) {
            Ok(summary) => Ok(summary.imported.calls),
            Err(ImportError::Path(_)) => Ok(0),
            Err(ImportError::Ledger(error)) => Err(error),
        }
    };
    let check = |(records, mutations, flip, cut): (Value, _, Option<(Index, u8)>, Index)| {
        let id = format!("s{}", run.replace(run.get() + 1));
        let text = mutated(records, mutations).join("\n").replace("SESSION", &id);
        let mut bytes = text.replace("CWD", world.path("").to_str().unwrap()).into_bytes();
        if let Some((place, byte)) = flip {
            *place.get_mut(&mut bytes) = byte;
        }
        calls.set(calls.get() + import(&bytes[..cut.index(bytes.len())])? + import(&bytes)?);
        prop_assert_eq!(import(&bytes)?, 0);
        for root in [
            format!("claude:{id}"),
            format!("codex:{id}-up"),
            format!("gemini:{id}"),
            format!("opencode:{id}"),
        ] {
            runtime.block_on(crate::read_views(&world, &root))?;
        }
        Ok(())
    };
    let samples = Vec::from_iter([claude(), gemini(), opencode()].into_iter().chain(codex()));
    let flip = prop::option::weighted(0.2, any::<(Index, u8)>());
    crate::runner(120).run(&(select(samples), mutations(), flip, any::<Index>()), check).unwrap();
    assert!(calls.get() > run.get(), "most cases must reach the ledger");
}
