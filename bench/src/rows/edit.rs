//! One edit by an agent: both hooks, as whole processes.

use crate::agent::edit;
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
