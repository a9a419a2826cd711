//! The `whodid` binary, run as a user runs it.

mod architecture;
mod audits;
mod commits;
mod export;
mod reports;
mod run;
mod terminal;
mod undo;
