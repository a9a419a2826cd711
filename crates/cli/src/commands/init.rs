//! `whodid init`: has agents report to whodid.

use crate::failure::{Failure, Result};
use crate::findings::{Finding, Findings};
use crate::output::{DIM, Format, paint};
use crate::user::{self, Agents};
use whodid::Places;
use whodid_agents::{Reach, Switches};

/// Install hooks in your own agent settings, and record agents in this repository
///
/// Nothing is written in the repository, so teammates are not affected.
#[derive(clap::Args)]
#[command(after_help = "Example: whodid init --agent claude")]
pub struct Init {
    #[command(flatten)]
    agents: Agents,
    /// Record in every folder, not only in this repository and its worktrees
    #[arg(long)]
    global: bool,
    #[command(flatten)]
    format: Format,
}

impl Init {
    pub async fn run(self) -> Result {
        let (chosen, program) = (self.agents.installations()?, std::env::current_exe()?);
        if chosen.is_empty() {
            return Err(Failure::new(
                user::NO_AGENT,
                "name one with --agent claude, codex, opencode or gemini",
            ));
        }
        let program =
            program.to_str().ok_or_else(|| Failure::new("whodid's own path is not UTF-8", "move it"))?;
        let (workspace, switches) =
            (whodid::internal::workspace_of(".").await?, Switches::of(&Places::of_user()?));
        let mut findings = Findings::default();
        for (agent, hooks) in chosen {
            let installed = hooks
                .install(program)
                .map(|is_new| if is_new { "hooks installed in" } else { "hooks already in" });
            findings.push(Finding::of(
                agent.title(),
                installed.map(|done| format!("{done} {}", hooks.file().display())),
            ));
            findings.extend(
                hooks
                    .obstacle()
                    .into_iter()
                    .chain(agent.caveat().map(Into::into))
                    .map(|note| Finding::note(agent.title(), note)),
            );
        }
        let (reach, place) = match self.global {
            true => (Reach::Everywhere, "every folder".into()),
            false => (Reach::Project(&workspace), workspace.folder.as_path().display().to_string()),
        };
        let enabled =
            switches.enable(reach).map_err(|error| format!("whodid's settings can't be written: {error}"));
        findings.push(Finding::of("recording", enabled.map(|()| format!("in {place}"))));
        findings.extend(switches.is_paused().then(|| Finding::note("recording", super::pause::PAUSED)));
        let next = "Agents that are running need a restart. `whodid import` reads earlier sessions.";
        findings.print(self.format, Some(&paint(DIM, next)))
    }
}
