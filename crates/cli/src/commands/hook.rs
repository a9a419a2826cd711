//! `whodid hook`: what an agent's client runs around each tool call.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;
use whodid_agents::Agent;
use whodid_agents::hook::{self, IF_ENABLED, Scope};

/// Record one hook payload from standard input. Agents run this; `whodid init` sets it up
///
/// It always exits with 0, and prints nothing but the denial of an edit that can't be recorded.
#[derive(clap::Args)]
#[command(after_help = "Example: whodid hook claude < payload.json")]
pub struct Hook {
    /// The client that sends the payload
    #[arg(value_parser = crate::user::agent_parser())]
    agent: Agent,
    /// Record only where `whodid init` has enabled it
    #[arg(long)]
    if_enabled: bool,
}

impl Hook {
    /// Runs the hook, if the command line asks for it. This comes before clap, which takes time to
    /// set up, and whose exit status for a wrong flag would block the agent's call.
    pub fn intercept() -> Option<ExitCode> {
        let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        let has = |word: &str| arguments.iter().any(|argument| argument == word);
        let agent = arguments.iter().find_map(|argument| Agent::named(argument.to_str()?));
        let wants_help = has("--help") || has("-h") || agent.is_none() && std::io::stdin().is_terminal();
        (arguments.first()? == "hook" && !wants_help).then(|| run(agent, has(IF_ENABLED)))
    }

    pub fn run(self) -> ExitCode {
        let hook = std::thread::spawn(move || run(Some(self.agent), self.if_enabled));
        hook.join().unwrap_or(ExitCode::SUCCESS)
    }
}

fn run(agent: Option<Agent>, if_enabled: bool) -> ExitCode {
    hook::run(agent, if if_enabled { Scope::IfEnabled } else { Scope::Always });
    ExitCode::SUCCESS
}
