//! The library, used as a host uses it.

mod against_model;
mod attribution;
mod audits;
mod blame;
mod budgets;
mod building;
mod care;
mod commits;
mod contexts;
mod format;
mod guard;
mod leases;
mod lineage;
mod manual;
mod namesakes;
mod packs;
mod privacy;
mod processes;
mod replay;
mod retention;
mod shared_files;
mod subscription;
mod targets;
mod tracing;
mod undo;
mod verbs;
mod watcher;

use proptest::test_runner::{Config, RngSeed};

/// So many cases from one seed. For a long search, set `PROPTEST_CASES`.
fn seeded(cases: u32, seed: u64) -> Config {
    let usual = Config::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..usual }
}
