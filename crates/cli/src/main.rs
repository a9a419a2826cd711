//! The `whodid` command: arguments and rendering. The work is the library's.

mod commands;
mod failure;
mod findings;
mod output;
mod progress;
mod uncertainty;
mod user;

use clap::Parser;
use commands::Arguments;
use std::process::ExitCode;

fn main() -> ExitCode {
    // The store turns a panic on a damaged file into an error, which is what the user should see.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| tracing::error!(%panic)));
    }
    if let Some(status) = commands::hook::Hook::intercept() {
        return status;
    }
    let command = Arguments::parse().into_command();
    // Dropping the runtime waits for the store to close, so that the next reader need not repair it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(command.run()))
        .unwrap_or_else(failure::Failure::report)
}
