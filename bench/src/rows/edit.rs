//! One edit by an agent: both hooks, as whole processes.

use crate::binary::{changes, hook, watched};
use crate::shadow_git::ShadowGit;
use crate::table::{self, Target};
use crate::timing::{interleaved_means, settle};
use crate::tree::{self, Tree};
use serde_json::json;
use std::{fs, time::Duration};

/// So many edits hold a checkpoint.
const BATCH: usize = 150;
const ROUNDS: usize = 3;

pub fn run() {
    measure("one edit, both hooks; 1,000 files", (1_000, 0), [2.0, 4.5]);
    measure("one edit, both hooks; 100,000 files, 1M events stored", (100_000, 1_000_000), [40.0, 80.0]);
}

fn measure(work: &str, (files, events): (usize, u64), targets: [f64; 2]) {
    let tree = Tree::repository(files);
    if events > 0 {
        crate::history::fill(&tree.store(), 1_000, events);
    }
    let shadow = ShadowGit::new(&tree);
    hook(&tree, "SessionStart", json!({"source": "startup"}));
    settle();
    let edits_from = |first: usize| {
        // Shadow Git's cost has no lumps, so a few runs stand for its batch.
        let mut latest = Duration::ZERO;
        let theirs = |run: usize| {
            if run.is_multiple_of(30) {
                let (path, text) = (tree::name(900 + run % 7), tree::source(first + run + files, 30));
                latest = shadow.around(|| fs::write(tree.work().join(path), text).unwrap());
            }
            latest
        };
        interleaved_means(ROUNDS, BATCH, |run| edit(&tree, first + run), theirs)
    };
    table::row(work, "shadow Git", edits_from(0), Target::Faster(targets[0]));
    let times = watched(&tree, || edits_from(ROUNDS * BATCH));
    table::row("the same, with `watch`", "shadow Git", times, Target::Faster(targets[1]));
    let changed = changes(&tree);
    assert_eq!(
        (&changed["coverage"]["declared"], &changed["files"][0]["confidence"]),
        (&json!(2 * ROUNDS * BATCH), &json!("verified"))
    );
}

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
