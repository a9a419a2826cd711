//! Reads that must not slow down as the store grows, as whole processes.

use crate::binary::{output, whodid};
use crate::history;
use crate::table::{self, Target};
use crate::timing::{interleaved, runtime, settle, timed};
use crate::tree::{self, Tree};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use whodid::{Change, Ledger, Route};
use whodid_testkit::panel;

/// Names the store that a copy of this program writes to until it is killed.
pub const VICTIM: &str = "WHODID_BENCH_VICTIM";
const BASELINE: &str = "whodid at 1,000 events";

pub fn run() {
    let (large, small) = (store_with(1_000_000), store_with(1_000));
    settle();
    let compare = |work, rounds, time: &dyn Fn(&Tree) -> Duration| {
        table::row(
            work,
            BASELINE,
            interleaved(rounds, |_| time(&large), |_| time(&small)),
            Target::Within(1.5),
        );
    };
    let run = |tree: &Tree, arguments: &[&str]| {
        timed(|| assert_ne!(output(whodid(tree).args(arguments), b""), b""))
    };
    compare("`whodid changes`, 200 rows; 1M events", 41, &|tree| run(tree, &["changes", "bench"]));
    compare("`whodid log PATH`; 1M events", 41, &|tree| run(tree, &["log", &tree::name(0)]));
    compare("`whodid log PATH` after a kill; 1M events", 15, &|tree| {
        (kill_a_writer(tree), run(tree, &["log", &tree::name(0)])).1
    });
}

/// A real session that has edited 200 files twice, after a history of other roots.
fn store_with(events: u64) -> Tree {
    let tree = Tree::plain(200);
    history::fill(&tree.store(), events / 1_000, events);
    runtime().block_on(async {
        let ledger = Ledger::builder(tree.store()).upkeep(whodid::Upkeep::Manual).open().await.unwrap();
        let session = ledger.start("bench", tree.work()).await.unwrap();
        for edit in 0..400 {
            let change = Change::new().edit(tree::name(edit % 200), format!("_{}(", edit / 200), "_renamed(");
            ledger
                .apply(&session.authorize(Route::AGENT_EDIT, &panel(), &change).await.unwrap(), change)
                .await
                .unwrap();
        }
        ledger.upkeep().await.unwrap();
    });
    tree
}

fn kill_a_writer(tree: &Tree) {
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .env(VICTIM, tree.store())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(BufReader::new(victim.stdout.take().unwrap()).lines().next().is_some());
    victim.kill().and_then(|()| victim.wait()).unwrap();
}

/// Commits to the redb file, says so, and leaves it open.
pub fn be_the_victim(store: &std::path::Path) {
    let store = history::log_only(store);
    store.rebuild(&[], &drop).unwrap();
    println!("writing");
    std::thread::sleep(Duration::from_secs(60));
}
