//! Generated payloads and patches. Damaged ones never panic or spoil the store, and sound patches
//! are understood exactly.

use crate::mutation::{PATCH, TIME, mutated, mutations};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use std::cell::Cell;
use tokio::runtime::Runtime;
use whodid::{Confidence, Error, Mode};
use whodid_agents::Agent;
use whodid_testkit::World;

/// A payload for each event, with every field that any client reads.
fn hooks(agent: Agent, events: &[&str], tool: &str, input: Value) -> (Agent, Value) {
    let display = json!({ "originalContent": "a\nb\n", "newContent": "a\n" });
    let response = json!({ "originalFile": "a\nb\n", "returnDisplay": display, "llmContent": "Exit Code: 3", "stdout": "" });
    let listed =
        json!([{ "tool_name": tool, "tool": tool, "tool_use_id": "1", "call": "1", "tool_response": "ok" }]);
    let notice = "<task-notification><tool-use-id>1</tool-use-id><status>completed</status>";
    let fields = |event: &&str| match agent {
        Agent::OpenCode => json!({
            "event": event, "session_id": "SESSION", "subagents": ["sub", "inner"], "tool": tool, "call": "1",
            "args": input, "metadata": { "exit": 0 }, "unheard": listed,
        }),
        _ if event.contains("Tool") && !event.ends_with("Batch") => json!({
            "hook_event_name": event, "session_id": "SESSION", "agent_id": "sub", "timestamp": TIME, "cwd": ".",
            "tool_name": tool, "tool_use_id": "1", "tool_input": input, "tool_response": response,
        }),
        _ => {
            json!({ "hook_event_name": event, "session_id": "SESSION", "tool_calls": listed, "prompt": notice })
        }
    };
    (agent, events.iter().map(fields).collect())
}

fn payloads() -> Vec<(Agent, Value)> {
    let edits = json!([{ "old_string": "a", "new_string": "é" }]);
    let edit =
        json!({ "file_path": "f", "old_string": "b", "new_string": "", "content": "a\n", "edits": edits });
    let shell = json!({ "command": "cd n && git commit -m 'x'", "run_in_background": true, "dir_path": "n" });
    let (usual, gemini) =
        (["SessionStart", "PreToolUse", "PostToolUse"], ["BeforeTool", "AfterTool", "AfterAgent"]);
    vec![
        hooks(Agent::Claude, &usual, "Edit", edit.clone()),
        hooks(Agent::Claude, &usual, "MultiEdit", edit.clone()),
        hooks(Agent::Claude, &["PreToolUse", "PostToolUseFailure", "PostToolBatch"], "Write", edit.clone()),
        hooks(Agent::Claude, &["PreToolUse", "UserPromptSubmit", "SessionEnd"], "Bash", shell.clone()),
        hooks(Agent::Codex, &usual, "apply_patch", json!({ "command": PATCH })),
        hooks(
            Agent::Codex,
            &["PreToolUse", "Stop", "PostToolUse"],
            "apply_patch",
            json!({ "command": PATCH }),
        ),
        hooks(Agent::OpenCode, &["before", "error", "idle"], "apply_patch", json!({ "patchText": PATCH })),
        hooks(
            Agent::OpenCode,
            &["before", "after"],
            "edit",
            json!({ "filePath": "f", "oldString": "b\n", "newString": "" }),
        ),
        hooks(Agent::Gemini, &gemini, "replace", edit),
        hooks(Agent::Gemini, &gemini, "run_shell_command", shell),
    ]
}

#[test]
fn damaged_payloads_and_patches() {
    let runtime = Runtime::new().unwrap();
    let (world, run, recorded) = (runtime.block_on(World::new()), Cell::new(0), Cell::new(0));
    let check = |((agent, records), mutations): ((Agent, Value), _)| {
        world.put("f", "a\nb\n");
        let id = format!("s{}", run.replace(run.get() + 1));
        for payload in mutated(records, mutations) {
            let payload = payload.replace("SESSION", &id);
            let Ok(delivery) = agent.read_payload(payload.as_bytes(), &world.path("")) else { continue };
            let result = runtime.block_on(whodid_agents::record(&world.ledger, delivery, None));
            // Bad input may be refused. It must not be taken for a fault of the store, as a panic is.
            prop_assert!(!matches!(result, Err(Error::Store(_) | Error::CutShort)), "{result:?}");
            recorded.set(recorded.get() + u32::from(result.is_ok()));
            if payload.contains("PreToolUse") || payload.to_lowercase().contains("before") {
                world.put("f", "a\n");
            }
        }
        Ok(runtime.block_on(crate::read_views(&world, &format!("{agent}:{id}")))?)
    };
    crate::runner(150).run(&(select(payloads()), mutations()), check).unwrap();
    assert!(recorded.get() > run.get(), "most cases must reach the ledger");
}

/// The sign and the text of each line in a hunk. Texts look like the format's own markers.
fn hunks() -> impl Strategy<Value = Vec<Vec<(char, &'static str)>>> {
    let texts = [
        "",
        " ",
        "a",
        "\ta ",
        "é",
        "@@",
        "@@ a",
        "+a",
        "-",
        "*** End Patch",
        "*** Add File: x",
        "*** Move to: y",
    ];
    let line = (select(vec![' ', '-', '+']), select(texts.to_vec()));
    prop::collection::vec(prop::collection::vec(line, 1..5), 1..4)
}

#[test]
fn a_patch_that_was_applied_as_written_is_verified() {
    let runtime = Runtime::new().unwrap();
    let (world, run) = (runtime.block_on(World::new()), Cell::new(0));
    let check = |(hunks, has_landmarks, is_crlf): (Vec<Vec<(char, &str)>>, bool, bool)| {
        let (mut old, mut new, mut patch) = (String::new(), String::new(), String::new());
        for (number, hunk) in hunks.iter().enumerate() {
            // Numbered lines give each hunk one place.
            let (landmark, first) = (format!("part {number}"), format!("start {number}"));
            patch += &if has_landmarks { format!("@@ {landmark}\n") } else { "@@\n".into() };
            for side in [&mut old, &mut new] {
                *side += &format!("{landmark}\n");
            }
            for (sign, text) in [(' ', &*first)].into_iter().chain(hunk.iter().copied()) {
                patch += &format!("{sign}{text}\n");
                old.extend((sign != '+').then(|| format!("{text}\n")));
                new.extend((sign != '-').then(|| format!("{text}\n")));
            }
        }
        let patch = format!("*** Begin Patch\n*** Update File: f\n{patch}*** End Patch\n");
        let id = format!("s{}", run.replace(run.get() + 1));
        for (event, text) in [("SessionStart", &old), ("PreToolUse", &old), ("PostToolUse", &new)] {
            world.put("f", text.replace('\n', if is_crlf { "\r\n" } else { "\n" }));
            let payload = json!({
                "hook_event_name": event, "session_id": id, "tool_name": "apply_patch", "tool_use_id": "1",
                "tool_input": { "command": patch },
            });
            let delivery = Agent::Codex.read_payload(payload.to_string().as_bytes(), &world.path(""))?;
            runtime.block_on(whodid_agents::record(&world.ledger, delivery, None))?;
        }
        let session = runtime.block_on(world.ledger.session(format!("codex:{id}")))?;
        let changes = runtime.block_on(world.changes(&session));
        let rows = Vec::from_iter(changes.files.iter().map(|row| (row.confidence, row.conflict.is_some())));
        prop_assert_eq!((changes.mode, rows), (Mode::Full, vec![(Confidence::Verified, false)]));
        Ok(())
    };
    crate::runner(60).run(&(hunks(), any::<bool>(), any::<bool>()), check).unwrap();
}
