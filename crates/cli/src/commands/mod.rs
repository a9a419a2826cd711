//! The command line, and one module for each command.

mod changes;
mod diff;
mod forget;
mod gc;
mod log;
mod sessions;

use crate::failure::Result;
use crate::output::Format;
use std::path::PathBuf;

/// Which agent session changed which file, how we know, and what we don't.
///
/// With no command, it shows what this workspace's latest session changed. With a path, it shows
/// who changed that file.
#[derive(clap::Parser)]
#[command(name = "whodid", version, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Show this file's receipts, like `whodid log PATH`
    path: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Changes(changes::Changes),
    Log(log::Log),
    Sessions(sessions::Sessions),
    Diff(diff::Diff),
    Gc(gc::Gc),
    Forget(forget::Forget),
}

impl Arguments {
    pub fn command(self) -> Command {
        let Self { command, path, format } = self;
        command.unwrap_or_else(|| match path {
            Some(path) => Command::Log(log::Log { path, format, may_be_a_typo: true }),
            None => Command::Changes(changes::Changes::of_latest(format)),
        })
    }
}

impl Command {
    pub async fn run(self) -> Result {
        match self {
            Self::Changes(command) => command.run().await,
            Self::Log(command) => command.run().await,
            Self::Sessions(command) => command.run().await,
            Self::Diff(command) => command.run().await,
            Self::Gc(command) => command.run().await,
            Self::Forget(command) => command.run().await,
        }
    }
}
