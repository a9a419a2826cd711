//! The command line, and one module for each command.

mod backup;
mod blame;
mod changes;
mod commits;
mod completions;
mod diff;
mod doctor;
mod export;
mod forget;
mod gc;
pub mod hook;
mod import;
mod init;
mod log;
mod pause;
mod rebuild;
mod replay;
mod run;
mod serve;
mod sessions;
mod stop;
mod undo;
mod uninstall;
mod verify;
#[cfg(target_os = "linux")]
mod watch;

use crate::failure::Result;
use crate::output::Format;
use std::path::PathBuf;

/// Which agent session changed which file, how we know, and what we don't.
///
/// With no command, it shows what this workspace's latest session changed. With a path, it shows
/// who changed that file.
#[derive(clap::Parser)]
#[command(name = "whodid", version, args_conflicts_with_subcommands = true)]
#[command(after_help = "Example: whodid init, then let an agent work, then: whodid")]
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
    Commits(commits::Commits),
    Blame(blame::Blame),
    Undo(undo::Undo),
    Run(run::Run),
    Export(export::Export),
    Ui(serve::Ui),
    Serve(serve::Serve),
    #[cfg(target_os = "linux")]
    Watch(watch::Watch),
    Init(init::Init),
    Import(import::Import),
    Doctor(doctor::Doctor),
    Pause(pause::Pause),
    Resume(pause::Resume),
    Uninstall(uninstall::Uninstall),
    Hook(hook::Hook),
    Replay(replay::Replay),
    Rebuild(rebuild::Rebuild),
    Verify(verify::Verify),
    Backup(backup::Backup),
    Gc(gc::Gc),
    Forget(forget::Forget),
    Completions(completions::Completions),
}

impl Arguments {
    pub fn into_command(self) -> Command {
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
            Self::Commits(command) => command.run().await,
            Self::Blame(command) => command.run().await,
            Self::Undo(command) => command.run().await,
            Self::Export(command) => command.run().await,
            Self::Ui(command) => command.run().await,
            Self::Serve(command) => command.run().await,
            #[cfg(target_os = "linux")]
            Self::Watch(command) => command.run().await,
            Self::Init(command) => command.run().await,
            Self::Import(command) => command.run().await,
            Self::Doctor(command) => command.run().await,
            Self::Pause(command) => command.run(),
            Self::Resume(command) => command.run(),
            Self::Uninstall(command) => command.run().await,
            Self::Hook(command) => Ok(command.run()),
            Self::Replay(command) => command.run().await,
            Self::Rebuild(command) => command.run().await,
            Self::Verify(command) => command.run().await,
            Self::Backup(command) => command.run().await,
            Self::Run(command) => command.run().await,
            Self::Gc(command) => command.run().await,
            Self::Forget(command) => command.run().await,
            Self::Completions(command) => command.run(),
        }
    }
}
