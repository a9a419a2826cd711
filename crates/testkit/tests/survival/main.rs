//! Short runs of what `survive` does at length.

mod retries;

use std::process::Command;
use whodid_testkit::Simulation;

const QUICK: Simulation = Simulation { seed: 1, one_in: 25, recovery_one_in: 20, ignore_syncs_of: None };

#[test]
fn every_promise_holds_after_faults_in_work_and_in_recovery() {
    let tally = QUICK.run().unwrap();
    assert!(tally.in_work > 150 && tally.in_resumed_work > 15 && tally.in_recovery > 30, "{tally:?}");
}

#[test]
fn every_promise_holds_when_views_are_built_in_runs() {
    let tally = Simulation { seed: 2, one_in: 50, recovery_one_in: u32::MAX, ..QUICK }.run().unwrap();
    assert!(tally.in_work > 75, "{tally:?}");
}

#[test]
fn the_simulation_finds_each_missing_sync_and_its_seed_replays_the_failure() {
    for name in ["journal", "log-", "evidence"] {
        let simulation = Simulation { ignore_syncs_of: Some(name), recovery_one_in: u32::MAX, ..QUICK };
        let failure = simulation.run().expect_err(name);
        assert_eq!(simulation.run(), Err(failure));
    }
}

#[test]
fn real_processes_that_are_killed_lose_nothing_acknowledged() {
    survive(["kill", "1", "60"]);
}

#[test]
fn flipped_bits_and_cut_files_give_no_wrong_answer_and_are_found_and_salvaged() {
    survive(["flip", "1", "24"]);
}

fn survive(arguments: [&str; 3]) {
    let output = Command::new(env!("CARGO_BIN_EXE_survive")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
