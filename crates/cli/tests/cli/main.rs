//! The `whodid` binary, run as a user runs it.

mod reports;
mod terminal;
