//! Tests that need more than Rust and Git. The files in `.ci/steps` install what each module needs.

#[allow(dead_code, reason = "shared with the `cli` tests, which use all of it")]
#[path = "../cli/client.rs"]
mod client;
mod clients;
mod duckdb;
mod filesystems;
#[allow(dead_code, reason = "shared with the `cli` tests, which use all of it")]
#[path = "../cli/terminal.rs"]
mod terminal;
mod tracing;
