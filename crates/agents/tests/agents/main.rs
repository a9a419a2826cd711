//! The parsers and the settings editor, on generated input. `PROPTEST_CASES` makes a run longer.

mod compressed;
mod fuzz;
mod settings;

use proptest::test_runner::{Config, RngSeed, TestRunner};

fn runner(cases: u32) -> TestRunner {
    let usual = Config::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { cases };
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..usual })
}
