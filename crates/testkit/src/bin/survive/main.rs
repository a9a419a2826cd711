//! Long runs of the crash simulation, of real processes that are killed, and of damaged files.

mod fill;
mod flips;
mod kills;
mod worker;

use std::{path::Path, process::ExitCode};
use whodid_testkit::Simulation;

const USAGE: &str =
    "usage: survive (simulate FIRST_SEED SEEDS | kill SEED KILLS | flip SEED FLIPS | fill FOLDER)";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let numbers = |a: &str, b: &str| a.parse().ok().zip(b.parse().ok()).ok_or(USAGE);
    let run = || match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["simulate", first, seeds] => simulate(numbers(first, seeds)?),
        ["kill", seed, kills] => kills::run(numbers(seed, kills)?),
        ["flip", seed, flips] => flips::run(numbers(seed, flips)?),
        ["fill", small] => {
            tokio::runtime::Builder::new_current_thread().build()?.block_on(fill::run(Path::new(small)))
        }
        ["work", role, top] => worker::run(role, Path::new(top)),
        _ => Err(USAGE.into()),
    };
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn simulate((first, seeds): (u64, u64)) -> Result {
    let (mut in_work, mut in_resumed_work, mut in_recovery) = (0, 0, 0);
    for seed in first..first + seeds {
        let tally = Simulation { seed, one_in: 1, recovery_one_in: 400, ignore_syncs_of: None }.run()?;
        in_work += tally.in_work;
        in_resumed_work += tally.in_resumed_work;
        in_recovery += tally.in_recovery;
        println!(
            "after seed {seed}: {in_work} crash points in work, {in_resumed_work} in resumed work, \
             {in_recovery} in recovery"
        );
    }
    Ok(())
}
