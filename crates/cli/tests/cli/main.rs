//! The `whodid` binary, run as a user runs it.

mod commits;
mod reports;
mod terminal;
