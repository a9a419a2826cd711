//! Audits: one shell call's hooks, and a guarded run, as whole processes.

use crate::agent;
use crate::binary::{changes, hook, output, watched, whodid};
use crate::shadow_git::ShadowGit;
use crate::table::{self, Target};
use crate::timing::{interleaved, settle, timed};
use crate::tree::{self, Tree};
use serde_json::json;
use std::process::{Command, Stdio};
use std::{fs, time::Duration};
use whodid_testkit::git;

const ROUNDS: usize = 15;

pub fn run() {
    let tree = Tree::repository(100_000);
    let (shadow, git, also) = (ShadowGit::new(&tree), "`git status` twice", "the same, with `watch`");
    let work = "one shell call, both hooks with audit; 100,000 files";
    table::row(work, "shadow Git", shell_call(&tree, &shadow, 0), Target::Faster(1.6));
    table::row(
        also,
        "shadow Git",
        watched(&tree, || shell_call(&tree, &shadow, ROUNDS)),
        Target::Faster(40.0),
    );
    table::row(
        "guarded run of `true`, repeated; 100,000 files",
        git,
        guarded_run(&tree),
        Target::Faster(1.5),
    );
    table::row(also, git, watched(&tree, || guarded_run(&tree)), Target::Faster(20.0));
}

/// The same on real source: the crates that Cargo has unpacked on this machine.
pub fn on_cargo_sources() {
    let cargo =
        std::env::var_os("CARGO_HOME").map_or(std::env::home_dir().unwrap().join(".cargo"), Into::into);
    let tree = Tree::plain(1);
    output(Command::new("cp").arg("-R").arg(cargo.join("registry/src")).arg(tree.work().join("crates")), b"");
    tree.commit();
    let files = git(&tree.work(), &["ls-files"]).lines().count();
    let shadow = ShadowGit::new(&tree);
    settle();
    let rows = [
        ("first guarded run", "`git status` twice", [run_true(&tree), status_twice(&tree)]),
        ("guarded run, repeated", "`git status` twice", guarded_run(&tree)),
        ("guarded run with `watch`", "`git status` twice", watched(&tree, || guarded_run(&tree))),
        ("one shell call", "shadow Git", shell_call(&tree, &shadow, 0)),
        ("one shell call with `watch`", "shadow Git", watched(&tree, || shell_call(&tree, &shadow, ROUNDS))),
    ];
    for (work, baseline, times) in rows {
        table::row(&format!("{work}; Cargo's source cache, {files} files"), baseline, times, Target::None);
    }
}

/// So many calls were `made` before.
fn shell_call(tree: &Tree, shadow: &ShadowGit, made: usize) -> [Duration; 2] {
    let write = |seed| fs::write(tree.work().join(tree::name(0)), tree::source(seed, 30)).unwrap();
    hook(tree, "SessionStart", json!({"source": "startup"}));
    // Git leaves a new index on its way to the disk, for which the next sync of any file would wait.
    let ours = |round: usize| {
        settle();
        agent::shell_call(tree, &format!("toolu_{}", made + round), || write(2 * round + 1))
    };
    let theirs = |round| {
        settle();
        shadow.around(|| write(2 * round + 2))
    };
    let times = interleaved(ROUNDS, ours, theirs);
    let last = &changes(tree)["unknown"][made + ROUNDS - 1];
    assert_eq!((&last["seen"], &last["audit"]), (&json!([tree::name(0)]), &json!("complete")));
    write(0);
    times
}

fn guarded_run(tree: &Tree) -> [Duration; 2] {
    settle();
    interleaved(ROUNDS, |_| run_true(tree), |_| status_twice(tree))
}

/// It succeeds only with the verdict `clean`.
fn run_true(tree: &Tree) -> Duration {
    let mut command = whodid(tree);
    timed(|| output(command.args(["run", "--allow", "src/part0", "--", "true"]).stderr(Stdio::null()), b""))
}

fn status_twice(tree: &Tree) -> Duration {
    timed(|| [(); 2].map(|()| git(&tree.work(), &["status", "--porcelain"])))
}
