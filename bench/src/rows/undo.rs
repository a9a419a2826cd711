//! Undo and blame, beside Git's nearest commands. Both sides are whole processes.

use crate::binary::{output, whodid};
use crate::table::{self, Target};
use crate::timing::{interleaved, runtime, settle, timed};
use crate::tree::{Tree, name, source};
use std::fmt::Write as _;
use std::{fs, process::Command};
use whodid::{Change, Ledger, Route};
use whodid_testkit::{git, panel};

const FILES: usize = 1_000;
const LINES: usize = 10_000;
const RECEIPTS: usize = 1_000;

/// Applies each change in its session, and closes the store.
fn record(tree: &Tree, changes: impl Iterator<Item = (String, Change)>) {
    runtime().block_on(async {
        let ledger = Ledger::open(tree.store()).await.unwrap();
        for (id, change) in changes {
            let session = ledger.start(id, tree.work()).await.unwrap();
            let context = session.authorize(Route::AGENT_PATCH, &panel(), &change).await.unwrap();
            ledger.apply(&context, change).await.unwrap();
        }
    });
}

pub fn undo() {
    let tree = Tree::repository(FILES);
    let edited = |number: usize, round: usize| format!("{}// round {round}\n", source(number, 30));
    let restoring = |restore: &mut dyn FnMut()| {
        settle();
        let took = timed(restore);
        assert_eq!(git(&tree.work(), &["status", "--porcelain"]), "");
        took
    };
    let ours = |round| {
        let change = (0..FILES).fold(Change::new(), |change, n| change.write(name(n), edited(n, round)));
        let (session, mut command) = (format!("round-{round}"), whodid(&tree));
        record(&tree, [(session.clone(), change)].into_iter());
        restoring(&mut || drop(output(command.args(["undo", &session]), b"")))
    };
    let theirs = |round| {
        (0..FILES).for_each(|n| fs::write(tree.work().join(name(n)), edited(n, round)).unwrap());
        restoring(&mut || drop(git(&tree.work(), &["checkout", "--", "."])))
    };
    let baseline = "`git checkout -- .`, which syncs no file and keeps no copy";
    table::row("`undo` of 1,000 files", baseline, interleaved(5, ours, theirs), Target::None);
}

pub fn blame() {
    let (tree, first) = (Tree::plain(0), source(0, LINES));
    fs::write(tree.work().join("big.rs"), &first).unwrap();
    // Each edit rewrites one line of its own. Git gets the same history, with a commit for each.
    let edit = |number: usize| {
        let line = number * 7919 % LINES;
        (format!("pub fn item_0_{line}()"), format!("pub fn edited_{number}()"))
    };
    let changes = (0..RECEIPTS)
        .map(|n| (format!("session-{}", n % 20), Change::new().edit("big.rs", edit(n).0, edit(n).1)));
    record(&tree, changes);
    let (mut stream, mut text) = (String::new(), first);
    for number in 0..=RECEIPTS {
        let heading =
            format!("commit refs/heads/main\ncommitter Bench <bench@example.invalid> {number} +0000\ndata 0");
        writeln!(stream, "{heading}\nM 644 inline big.rs\ndata {}\n{text}", text.len()).unwrap();
        text = text.replacen(&edit(number).0, &edit(number).1, 1);
    }
    git(&tree.work(), &["init", "-q"]);
    output(Command::new("git").args(["fast-import", "--quiet"]).current_dir(tree.work()), stream.as_bytes());
    git(&tree.work(), &["reset", "-q"]);
    git(&tree.work(), &["commit-graph", "write", "--reachable", "--changed-paths"]);
    settle();

    // Each side marks a line that no edit introduced by its first character.
    let edited = |blame: &str, mark| {
        assert_eq!(blame.lines().filter(|line| !line.starts_with(mark)).count(), RECEIPTS)
    };
    let ours = |_| {
        let mut command = whodid(&tree);
        timed(|| edited(&String::from_utf8_lossy(&output(command.args(["blame", "big.rs"]), b"")), '-'))
    };
    let theirs = |_| timed(|| edited(&git(&tree.work(), &["blame", "big.rs"]), '^'));
    let work = "`blame` of 10,000 lines with 1,000 receipts";
    table::row(work, "`git blame`, a commit for each", interleaved(5, ours, theirs), Target::Faster(2.0));
}
