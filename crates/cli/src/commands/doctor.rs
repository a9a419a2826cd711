//! `whodid doctor`: checks the way from each agent to the ledger.

use crate::failure::Result;
use crate::findings::{Finding, Findings};
use crate::output::Format;
use crate::user::{self, Agents};
use std::time::Duration;
use whodid::{Config, Places};
use whodid_agents::setup::Installation;
use whodid_agents::{Agent, Reach, Switches};

/// Check that agents here are recorded, by running each installed hook on a test edit
#[derive(clap::Args)]
#[command(after_help = "Example: whodid doctor")]
pub struct Doctor {
    #[command(flatten)]
    agents: Agents,
    #[command(flatten)]
    format: Format,
}

impl Doctor {
    pub async fn run(self) -> Result {
        let mut findings = Findings::default();
        // The check of the store names what is wrong with the settings.
        let hook_time = Config::load(&Places::of_user()?.settings).unwrap_or_default().limits.hook_time;
        findings.push(Finding::of("store", store(hook_time).await));
        findings.push(Finding::of("recording", recording().await));
        let (chosen, mut missing) = (self.agents.installations()?, Vec::new());
        for (agent, hooks) in &chosen {
            match hooks.command() {
                Ok(Some(command)) => {
                    findings.push(Finding::of(agent.title(), hooks_work(hooks, &command, hook_time).await));
                    findings.extend(agent.caveat().map(|caveat| Finding::note(agent.title(), caveat)));
                }
                Ok(None) => missing.push(*agent),
                Err(error) => findings.push(Finding::problem(agent.title(), error)),
            }
        }
        // The user may have left an agent out on purpose, but hardly all of them.
        let is_problem = missing.len() == chosen.len() || !self.agents.agent.is_empty();
        findings.extend(missing.into_iter().map(|agent| not_installed(agent, is_problem)));
        findings.extend(chosen.is_empty().then(|| Finding::problem("agents", user::NO_AGENT)));
        findings.print(self.format, None)
    }
}

async fn store(hook_time: Duration) -> std::result::Result<String, String> {
    let check = async {
        whodid::internal::check_store(&user::builder()?.open().await?).await?;
        Ok(format!("{} can be read and written", Places::of_user()?.store.display()))
    };
    // Opening a store that another program holds can wait for ever.
    match tokio::time::timeout(hook_time, check).await {
        Ok(checked) => {
            checked.map_err(|error: whodid::Error| format!("{error}; {}", error.hint().unwrap_or_default()))
        }
        Err(_) => Err("another program holds it; end that program".into()),
    }
}

async fn recording() -> std::result::Result<String, Box<dyn std::error::Error>> {
    let (workspace, switches) =
        (whodid::internal::workspace_of(".").await?, Switches::of(&Places::of_user()?));
    let folder = workspace.folder.as_path().display();
    if switches.is_paused() {
        Err(super::pause::PAUSED.into())
    } else if switches.is_enabled(Reach::Project(&workspace)) {
        Ok(format!("in {folder}"))
    } else {
        Err(format!("not enabled in {folder}; run `whodid init` there").into())
    }
}

async fn hooks_work(
    hooks: &Installation,
    command: &str,
    hook_time: Duration,
) -> std::result::Result<&'static str, String> {
    hooks.probe(command, hook_time).await.map_err(|error| format!("{error}; run `whodid init` again"))?;
    hooks.obstacle().map_or(Ok("its hook recorded a test edit"), Err)
}

fn not_installed(agent: Agent, is_problem: bool) -> Finding {
    let text = format!("hooks are not installed; run `whodid init --agent {agent}`");
    if is_problem { Finding::problem(agent.title(), text) } else { Finding::note(agent.title(), text) }
}
