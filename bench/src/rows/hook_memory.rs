//! The peak memory of each hook, beside 16 MiB and twice its payload.

use crate::binary::{changes, peak_memory, whodid};
use crate::table;
use crate::tree::{Tree, source};
use serde_json::{Value, json};
use std::fs;

/// So many lines make 7 MB.
const LARGE: usize = 170_000;

pub fn run() {
    let tree = Tree::plain(20_000);
    let path = |lines: usize| tree.work().join(format!("new-{lines}"));
    for (work, lines) in [("a small write", 30), ("a write of 7 MB", LARGE), ("a write of 40 MB", 900_000)] {
        let text = source(0, lines);
        let call =
            json!({ "tool_name": "Write", "tool_input": { "file_path": path(lines), "content": text } });
        measure(&tree, work, call, || fs::write(path(lines), &text).unwrap());
    }

    let (file, first) = (path(LARGE), source(0, LARGE));
    let (second, third) = (first.replacen("item_0_85000(", "renamed(", 1), source(1, LARGE));
    let input = json!({ "file_path": file, "old_string": "item_0_85000(", "new_string": "renamed(" });
    let call =
        json!({ "tool_name": "Edit", "tool_input": input, "tool_response": { "originalFile": first } });
    measure(&tree, "an edit in a file of 7 MB", call, || fs::write(&file, &second).unwrap());
    let (input, response) =
        (json!({ "file_path": file, "content": third }), json!({ "originalFile": second }));
    let call = json!({ "tool_name": "Write", "tool_input": input, "tool_response": response });
    measure(&tree, "an overwrite of every line of 7 MB", call, || fs::write(&file, &third).unwrap());

    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "git commit -a" } });
    measure(&tree, "a shell call; 20,000 files", call, || ());
    assert_eq!(changes(&tree)["coverage"]["declared"], 5);
}

/// `call` is as the closing hook gets it.
fn measure(tree: &Tree, work: &str, mut call: Value, tool: impl FnOnce()) {
    (call["session_id"], call["cwd"], call["tool_use_id"]) =
        ("bench".into(), json!(tree.work()), work.into());
    let hook = |name: &str, event: &str, mut call: Value| {
        call["hook_event_name"] = event.into();
        let payload = call.to_string();
        let peak = peak_memory(whodid(tree).args(["hook", "claude"]), payload.as_bytes());
        let limit = 16 + ((2 * payload.len()) >> 20);
        table::amount(&format!("peak memory of the {name} hook of {work}"), peak, limit as f64, "MiB");
    };
    let mut opening = call.clone();
    opening["tool_response"].take();
    hook("opening", "PreToolUse", opening);
    tool();
    hook("closing", "PostToolUse", call);
}
