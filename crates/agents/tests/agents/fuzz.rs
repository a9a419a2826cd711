//! Damaged payloads, patches and transcripts never panic, and never spoil the store.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use std::cell::Cell;
use whodid::{Error, Page};
use whodid_agents::{Agent, import::Found};
use whodid_testkit::World;

const PATCH: &str = "*** Begin Patch\n*** Add File: n/é\n+x\n*** Update File: f\n*** Move to: g\n@@ a\n-b\n+B\n\n@@\n+z\n*** End of File\n*** Delete File: d\n*** End Patch";
const DIFF: &str = "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline\n+B\n@@ -9,0 +9 @@\n+z\n";
const TIME: &str = "2026-01-01T00:00:00Z";

fn payloads() -> Vec<(Agent, Value)> {
    let edit = json!({ "file_path": "f", "old_string": "b", "new_string": "", "edits": [{ "old_string": "a", "new_string": "é" }] });
    let response = json!({ "originalFile": "a\nb\n", "returnDisplay": { "originalContent": "a\nb\n", "newContent": "a\n" } });
    let hooks = |agent, events: [&str; 2], tool: &str, input: &Value| {
        let fields = |event| {
            json!({
                "hook_event_name": event, "event": event, "session_id": "s", "agent_id": "sub", "subagents": ["sub"], "timestamp": TIME,
                "tool_name": tool, "tool": tool, "tool_use_id": "1", "call": "1", "tool_input": input, "args": input, "tool_response": response,
            })
        };
        (agent, json!(events.map(fields)))
    };
    let usual = ["PreToolUse", "PostToolUse"];
    vec![
        hooks(Agent::Claude, usual, "Edit", &edit),
        hooks(Agent::Claude, usual, "MultiEdit", &edit),
        hooks(Agent::Claude, ["PreToolUse", "SessionEnd"], "Bash", &json!({ "command": "git commit" })),
        hooks(Agent::Codex, usual, "apply_patch", &json!({ "command": PATCH })),
        hooks(Agent::OpenCode, ["before", "error"], "apply_patch", &json!({ "patchText": PATCH })),
        hooks(Agent::Gemini, ["BeforeTool", "AfterTool"], "replace", &edit),
    ]
}

fn transcripts() -> Vec<Value> {
    let claude = |kind, block| {
        json!({
            "type": kind, "sessionId": "SESSION", "isSidechain": true, "agentId": "sub", "cwd": "CWD", "timestamp": TIME, "message": { "content": [block] },
            "toolUseResult": { "structuredPatch": [{ "oldStart": 1, "oldLines": 2, "lines": [" a", "-b", "+B"] }] },
        })
    };
    let edit = |id| {
        [
            claude(
                "assistant",
                json!({ "type": "tool_use", "id": id, "name": "Edit", "input": { "file_path": "f" } }),
            ),
            claude("user", json!({ "type": "tool_result", "tool_use_id": id })),
        ]
    };
    let item = |id, changes| {
        json!({ "type": "event_msg", "payload": {
        "type": "item_completed", "started_at_ms": 1, "completed_at_ms": 2, "item": { "type": "FileChange", "id": id, "status": "completed", "changes": changes },
    } })
    };
    let display = json!({ "fileDiff": DIFF, "filePath": "f" });
    let part = json!({ "type": "tool", "tool": "apply_patch", "callID": "SESSION", "state": {
        "status": "completed", "input": { "patchText": PATCH }, "metadata": { "files": [{}, { "patch": DIFF }] }, "time": { "start": 2, "end": 3 },
    } });
    vec![
        json!([edit("SESSION1"), edit("SESSION2")].concat()),
        json!([
            { "type": "session_meta", "payload": { "id": "SESSION", "parent_thread_id": "SESSION-up", "cwd": "CWD", "history_mode": "paginated" } },
            item("SESSION1", json!({ "f": { "type": "update", "unified_diff": DIFF }, "d": { "type": "delete", "content": "x" } })),
            item("SESSION2", json!({ "f": { "type": "update", "unified_diff": DIFF, "move_path": "g" } })),
        ]),
        json!([
            { "sessionId": "SESSION", "projectHash": "", "startTime": TIME },
            { "type": "gemini", "toolCalls": [{ "id": "SESSION", "name": "replace", "status": "success", "args": { "file_path": "f" }, "resultDisplay": display }] },
        ]),
        json!([{ "info": { "id": "SESSION", "directory": "CWD" }, "messages": [{ "parts": [part] }] }]),
    ]
}

/// Replaces one value, or puts text into one string.
type Mutation = (Index, Index, Value, bool);

fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let texts = [
        "",
        "\n",
        "\r\n",
        "\0",
        "é\u{301}",
        "..",
        ".",
        "f",
        "f/",
        "sub",
        "SESSION",
        "@@",
        "\n@@ -4294967295,0 +1 @@\n+\n",
        "\n@@ -0 \n-",
        "\n*** Move to: f\n",
        "\n*** Add File: f\n",
        "\n*** Delete File: n\n",
    ];
    let others = [
        json!(null),
        json!(true),
        json!(-1),
        json!(0),
        json!(u32::MAX),
        json!(u64::MAX),
        json!([]),
        json!({}),
        json!("x".repeat(5000)),
    ];
    let values = Vec::from_iter(texts.map(Value::from).into_iter().chain(others));
    prop::collection::vec((any::<Index>(), any::<Index>(), select(values), any::<bool>()), 0..4)
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    value
        .as_array()
        .into_iter()
        .flatten()
        .zip(0..)
        .for_each(|(item, n)| pointers(item, format!("{at}/{n}"), all));
    value
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, item)| pointers(item, format!("{at}/{key}"), all));
    // A patch has more ways to be wrong than any other value.
    let weight =
        if value.as_str().is_some_and(|text| text.contains("@@")) { 8 } else { usize::from(!at.is_empty()) };
    all.extend(vec![at; weight]);
}

fn mutated(mut records: Value, mutations: Vec<Mutation>) -> Vec<String> {
    for (which, place, new, is_spliced) in mutations {
        let mut all = Vec::new();
        pointers(&records, String::new(), &mut all);
        match (records.pointer_mut(which.get::<String>(&all)).unwrap(), new) {
            (Value::String(text), Value::String(new)) if is_spliced => {
                text.insert_str(text.floor_char_boundary(place.index(text.len() + 1)), &new)
            }
            (old, new) => *old = new,
        }
    }
    records.as_array().unwrap().iter().map(Value::to_string).collect()
}

/// Bad input may be refused. It must not be taken for a fault of the store, which includes a panic.
fn is_sound<T>(result: &whodid::Result<T>) -> bool {
    !matches!(result, Err(Error::Store(_) | Error::CutShort))
}

async fn every_view_reads(world: &World, id: &str) -> bool {
    let found = world.ledger.sessions(None, Page::first().rows(4)).await.unwrap().sessions;
    let mut is_sound = true;
    for id in found.into_iter().map(|session| session.id).chain([id.into()]) {
        if let Ok(session) = world.ledger.session(id).await {
            is_sound &= session.files_changed(Page::first()).await.is_ok();
        }
    }
    is_sound
}

#[test]
fn damaged_payloads_and_patches() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (world, run, recorded) = (runtime.block_on(World::new()), Cell::new(0), Cell::new(0));
    let check = |((agent, records), mutations): ((Agent, Value), _)| {
        world.put("f", "a\nb\n");
        let id = format!("s{}", run.replace(run.get() + 1));
        for payload in mutated(records, mutations) {
            let Ok(delivery) =
                agent.read_payload(payload.replace("\"s\"", &format!("{id:?}")).as_bytes(), &world.path(""))
            else {
                continue;
            };
            let result = runtime.block_on(whodid_agents::record(&world.ledger, delivery, None));
            prop_assert!(is_sound(&result), "{result:?}");
            recorded.set(recorded.get() + u32::from(result.is_ok()));
            world.put("f", "a\n");
        }
        prop_assert!(runtime.block_on(every_view_reads(&world, &format!("{agent}:{id}"))), "a view failed");
        Ok(())
    };
    crate::runner(150).run(&(select(payloads()), mutations()), check).unwrap();
    assert!(recorded.get() > run.get(), "most cases must reach the ledger");
}

#[test]
fn damaged_transcripts() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (world, run, calls) = (runtime.block_on(World::new()), Cell::new(0), Cell::new(0));
    let here = runtime.block_on(whodid::workspace_of(world.path(""))).unwrap();
    let check = |(records, mutations, flip): (Value, _, Option<(Index, u8)>)| {
        let id = format!("s{}", run.replace(run.get() + 1));
        let text = mutated(records, mutations).join("\n").replace("SESSION", &id);
        let mut bytes = text.replace("CWD", world.path("").to_str().unwrap()).into_bytes();
        flip.inspect(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
        world.put("t.jsonl", bytes);
        let Ok(found) = Found::at(&[world.path("t.jsonl")], Agent::ALL, &here) else { return Ok(()) };
        calls.set(calls.get() + runtime.block_on(found.import(&world.ledger, |_, _| ()))?.imported.calls);
        for root in ["claude:#", "codex:#-up", "gemini:#", "opencode:#"] {
            prop_assert!(runtime.block_on(every_view_reads(&world, &root.replace('#', &id))));
        }
        Ok(())
    };
    crate::runner(150)
        .run(&(select(transcripts()), mutations(), prop::option::weighted(0.2, any::<(Index, u8)>())), check)
        .unwrap();
    assert!(calls.get() > run.get() / 2, "most cases must reach the ledger");
}
