//! The `whodid` binary, run as a user runs it.

mod audits;
mod commits;
mod architecture;
mod reports;
mod run;
mod terminal;
