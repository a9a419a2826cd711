//! The `whodid` binary, run as a user runs it.

mod audits;
mod commits;
mod reports;
mod run;
mod terminal;
