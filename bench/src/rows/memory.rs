//! The peak memory of a process that works through a long history.

use crate::binary::{peak_memory, whodid};
use crate::tree::Tree;
use crate::{history, table};
use std::{ops::ControlFlow, path::Path, process::Command};
use whodid::{Ledger, ReplayFilter, Upkeep};
use whodid_store::{Error, Selection};

const EVENTS: u64 = 10_000_000;
/// Each root then has 50,000 receipts.
const ROOTS: u64 = 100;
/// Many roots then edit each file.
const SMALL_ROOTS: u64 = 100_000;
const LIMIT_MIB: f64 = 256.0;

/// Set to `WORK:STORE` in the process that is measured.
pub const MEASURED: &str = "WHODID_BENCH_MEASURED";

pub fn run() {
    rebuilt(SMALL_ROOTS);
    let tree = rebuilt(ROOTS);
    for work in ["replay of the log", "replay of one root, step by step"] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.env(MEASURED, format!("{work}:{}", tree.store().display())).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let kib: f64 = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap();
        report(work, kib / 1024.0);
    }
    report("export", peak_memory(whodid(&tree).args(["export", "--all"]), b""));
}

fn rebuilt(roots: u64) -> Tree {
    let tree = Tree::plain(0);
    history::append(&history::log_only(&tree.store()), history::records("/project".as_ref(), roots, EVENTS));
    report(&format!("`whodid rebuild`, {roots} roots"), peak_memory(whodid(&tree).arg("rebuild"), b""));
    tree
}

fn report(work: &str, mebibytes: f64) {
    table::amount(&format!("peak memory at 10M events: {work}"), mebibytes, LIMIT_MIB, "MiB");
}

/// Does the work, and prints the process's peak in KiB.
pub fn be_measured(task: &str) {
    let (work, folder) = task.split_once(':').map(|(work, folder)| (work, Path::new(folder))).unwrap();
    match work {
        "replay of the log" => {
            let mut events = 0;
            let count = |_: &_| {
                events += 1;
                Ok::<_, Error>(ControlFlow::Continue(()))
            };
            history::log_only(folder).read(|snapshot| snapshot.each(Selection::ALL, count)).unwrap();
            assert!(events >= EVENTS);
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
