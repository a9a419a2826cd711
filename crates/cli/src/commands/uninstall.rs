//! `whodid uninstall`: undoes `whodid init`.

use crate::failure::Result;
use crate::findings::{Finding, Findings};
use crate::output::{DIM, Format, paint};
use crate::user::Agents;
use whodid::internal::GapNote;
use whodid::{GapReason, Places};
use whodid_agents::{Reach, Switches};

/// Remove the hooks that `whodid init` installed. What was recorded stays
#[derive(clap::Args)]
#[command(after_help = "Example: whodid uninstall --here")]
pub struct Uninstall {
    #[command(flatten)]
    agents: Agents,
    /// Keep the hooks, and only stop recording new sessions in this repository
    #[arg(long, conflicts_with = "agent")]
    here: bool,
    #[command(flatten)]
    format: Format,
}

impl Uninstall {
    pub async fn run(self) -> Result {
        let places = Places::of_user()?;
        let (switches, mut findings) = (Switches::of(&places), Findings::default());
        if self.here {
            let workspace = whodid::internal::workspace_of(".").await?;
            switches.disable(Reach::Project(&workspace))?;
            let stopped = match switches.is_enabled(Reach::Project(&workspace)) {
                true => Err(
                    "still on, for a folder above or for all; run `whodid uninstall`, then `whodid init` where it is wanted",
                ),
                false => Ok(format!("stopped in {}", workspace.folder.as_path().display())),
            };
            findings.push(Finding::of("recording", stopped));
            return findings.print(self.format, None);
        }
        let mut was_any = false;
        for (agent, hooks) in self.agents.installations()? {
            let removed =
                hooks.uninstall().inspect(|was_there| was_any |= *was_there).map(
                    |was_there| match was_there {
                        true => format!("hooks removed from {}", hooks.file().display()),
                        false => "no hooks to remove".into(),
                    },
                );
            findings.push(Finding::of(agent.title(), removed));
        }
        if self.agents.agent.is_empty() {
            switches.disable_all()?;
        }
        // Sessions that are at work go on unrecorded.
        if was_any && places.store.exists() {
            GapNote { reason: GapReason::Paused, session: None, folder: None }.leave(&places.store)?;
        }
        findings.print(
            self.format,
            Some(&paint(DIM, "What was recorded stays. `whodid forget` erases a session.")),
        )
    }
}
