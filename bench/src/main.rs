//! Times whodid beside its baselines, interleaved and with full durability, and prints each ratio
//! beside its target.
//!
//! `cargo run --release -p whodid-bench [GROUP]...`

mod agent;
mod binary;
mod history;
mod rows;
mod scene;
mod shadow_git;
mod slow_disk;
mod sqlite;
mod table;
mod timing;
mod tree;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(store) = std::env::var_os(rows::reading::VICTIM) {
        rows::reading::be_the_victim(store.as_ref());
        return ExitCode::SUCCESS;
    }
    if let Ok(task) = std::env::var(rows::memory::MEASURED) {
        rows::memory::be_measured(&task);
        return ExitCode::SUCCESS;
    }
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<_> = rows::GROUPS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("no group is named {unknown}; there are: {}", names.join(" "));
        return ExitCode::from(2);
    }
    // A group that lacks a tool must not cost the figures of those after it.
    let chosen =
        rows::GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name));
    let failed = chosen.filter(|(_, group)| std::panic::catch_unwind(group).is_err());
    let failed = Vec::from_iter(failed.map(|(name, _)| *name));
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("these groups did not finish: {}", failed.join(" "));
    ExitCode::FAILURE
}
