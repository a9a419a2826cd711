//! A workspace and a store with a history, in which anything can be timed.

use crate::agent::{edit, shell_call};
use crate::binary::{hook, whodid};
use crate::history;
use crate::timing::settle;
use crate::tree::{self, Tree};
use serde_json::json;
use std::process::{Command, Stdio};

/// The history's first root.
pub const OLD: &str = "made-up:00000001";
/// A session of a shell call and [`EDITS`] edits.
pub const NEW: &str = "claude:bench";
pub const EDITS: usize = 9;

/// The whole history is in the one workspace.
pub struct Scene {
    pub name: &'static str,
    files: usize,
    roots: u64,
    events: u64,
}

pub const TINY: Scene = Scene { name: "10 files, 1,000 events", files: 10, roots: 1, events: 1_000 };
pub const USUAL: Scene =
    Scene { name: "1,000 files, 100,000 events in 1,000 roots", files: 1_000, roots: 1_000, events: 100_000 };
pub const WIDE: Scene = Scene {
    name: "100,000 files, 1M events in 10,000 roots",
    files: 100_000,
    roots: 10_000,
    events: 1_000_000,
};
pub const DEEP: Scene =
    Scene { name: "1,000 files, 1M events in one root", files: 1_000, roots: 1, events: 1_000_000 };
pub const HUGE: Scene = Scene {
    name: "1,000 files, 10M events in 100,000 roots",
    files: 1_000,
    roots: 100_000,
    events: 10_000_000,
};

impl Scene {
    pub fn build(&self) -> Tree {
        let tree = Tree::repository(self.files);
        // An edit that was left open would keep its root's evidence from expiring.
        let events = self.events + (self.events - self.roots) % 2;
        history::fill_in(&tree.store(), &tree.work(), self.roots, events);
        hook(&tree, "SessionStart", json!({ "source": "startup" }));
        (0..EDITS).for_each(|run| _ = edit(&tree, run));
        shell_call(&tree, "first", || ());
        settle();
        tree
    }
}

/// `whodid`, with the words of `line` [`spelt`].
pub fn command(tree: &Tree, line: &str) -> Command {
    let mut command = whodid(tree);
    command.args(spelt(line).split_whitespace()).stderr(Stdio::null());
    command
}

/// `text` with the names of `OLD`, of `NEW`, and of `FILE`, which `NEW` has edited.
pub fn spelt(text: &str) -> String {
    text.replace("OLD", OLD).replace("NEW", NEW).replace("FILE", &tree::name(0))
}
