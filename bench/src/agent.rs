//! An agent's calls, each timed as the whole processes of its two hooks.

use crate::binary::hook;
use crate::tree::{self, Tree};
use serde_json::json;
use std::{fs, time::Duration};

/// Times the hooks around the edit with this number, which is on one of 30 files.
pub fn edit(tree: &Tree, run: usize) -> Duration {
    let (number, line) = (run % 30, run / 30);
    let path = tree.work().join(tree::name(number));
    let (old, new, text) =
        (format!("item_{number}_{line}("), format!("renamed_{run}("), fs::read_to_string(&path).unwrap());
    let input = json!({"file_path": path, "old_string": old, "new_string": new, "replace_all": false});
    let mut call = json!({"tool_name": "Edit", "tool_use_id": format!("toolu_{run}"), "tool_input": input});
    let opening = hook(tree, "PreToolUse", call.clone());
    fs::write(&path, text.replace(&old, &new)).unwrap();
    call["tool_response"] = json!({"filePath": path, "oldString": old, "newString": new, "originalFile": text, "userModified": false});
    opening + hook(tree, "PostToolUse", call)
}

/// Times the hooks around a shell call that does `work`.
pub fn shell_call(tree: &Tree, id: &str, work: impl FnOnce()) -> Duration {
    let call = json!({ "tool_name": "Bash", "tool_use_id": id, "tool_input": { "command": "make" } });
    let opening = hook(tree, "PreToolUse", call.clone());
    work();
    opening + hook(tree, "PostToolUse", call)
}
