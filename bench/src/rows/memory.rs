//! The peak memory of a process that works through a long history.

use crate::binary::{peak_memory, whodid};
use crate::tree::Tree;
use crate::{history, table};
use std::{ops::ControlFlow, path::Path, process::Command};
use whodid::{Ledger, ReplayFilter, Upkeep};
use whodid_store::{Error, Selection, ViewSpec};

const EVENTS: u64 = 10_000_000;
/// Each root then has 50,000 receipts.
const ROOTS: u64 = 100;
const LIMIT_MIB: f64 = 256.0;

/// Set to `WORK:STORE` in the process that is measured.
pub const MEASURED: &str = "WHODID_BENCH_MEASURED";

pub fn run() {
    let tree = Tree::plain(0);
    let store = tree.store();
    history::append(&history::log_only(&store), history::records("/project".as_ref(), ROOTS, EVENTS));
    for work in ["replay of the log", "rebuild of all views", "replay of one root, step by step"] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.env(MEASURED, format!("{work}:{}", store.display())).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let kib: f64 = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap();
        table::amount(&format!("peak memory at 10M events: {work}"), kib / 1024.0, LIMIT_MIB, "MiB");
    }
    let peak = peak_memory(whodid(&tree).args(["export", "--all"]), b"");
    table::amount("peak memory at 10M events: export", peak, LIMIT_MIB, "MiB");
}

/// Does the work, and prints the process's peak in KiB.
pub fn be_measured(task: &str) {
    let (work, folder) = task.split_once(':').map(|(work, folder)| (work, Path::new(folder))).unwrap();
    match work {
        "rebuild of all views" => history::log_only(folder).rebuild(&ViewSpec::built_in(), &drop).unwrap(),
        "replay of the log" => {
            let mut events = 0;
            let count = |_: &_| {
                events += 1;
                Ok::<_, Error>(ControlFlow::Continue(()))
            };
            history::log_only(folder).read(|snapshot| snapshot.each(Selection::ALL, count)).unwrap();
            assert_eq!(events, EVENTS);
        }
        _ => tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(step(folder)),
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    println!("{}", peak.unwrap());
}

async fn step(folder: &Path) {
    let ledger = Ledger::builder(folder).upkeep(Upkeep::Manual).open().await.unwrap();
    let (mut replay, mut steps) = (ledger.find("00000001").await.unwrap().replay(ReplayFilter::default()), 0);
    while let page @ [_, ..] = &*replay.next().await.unwrap() {
        steps += page.len() as u64;
    }
    assert!(steps >= EVENTS / ROOTS);
}
