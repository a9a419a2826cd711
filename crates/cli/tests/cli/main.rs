//! The `whodid` binary, run as a user runs it.

mod architecture;
mod audits;
mod care;
mod client;
mod commits;
mod export;
mod hook_faults;
mod hooks;
mod import;
mod install;
mod manual;
mod release;
mod reports;
mod run;
mod sparse;
mod terminal;
mod undo;
mod watch;
