//! The user's own ledger, and the session that a command is about.

use crate::failure::{Failure, Result};
use crate::{output, progress};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::path::Path;
use whodid::{Builder, Config, Error, Ledger, Places, Session};
use whodid_agents::{Agent, setup::Installation};

/// The user's store with the user's settings.
pub fn builder() -> whodid::Result<Builder> {
    let places = Places::of_user()?;
    Ok(Ledger::builder(places.store).config(Config::load(&places.settings)?))
}

pub async fn ledger() -> Result<Ledger> {
    Ok(builder()?.progress(progress::of_views()).open().await?)
}

#[derive(clap::Args, Default)]
pub struct Which {
    /// Any unambiguous prefix of a session's id [default: this workspace's latest root]
    pub session: Option<String>,
}

impl Which {
    pub async fn find(&self, ledger: &Ledger) -> Result<Session> {
        match self.find_if_any(ledger).await {
            Ok(session) => session.ok_or_else(|| Failure::new(NONE_HERE, HOW_TO_BEGIN)),
            Err(Error::Ambiguous(ids)) if self.session.is_none() => {
                let ids: Vec<_> = ids.iter().map(output::short).collect();
                Err(Failure::new(
                    format!("several sessions are at work here: {}", ids.join(", ")),
                    "name one of them",
                ))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub async fn find_if_any(&self, ledger: &Ledger) -> whodid::Result<Option<Session>> {
        match &self.session {
            Some(prefix) => ledger.find(prefix).await.map(Some),
            None => ledger.latest(Path::new(".")).await,
        }
    }
}

pub const NONE_HERE: &str = "no session has been recorded in this workspace";
pub const HOW_TO_BEGIN: &str =
    "`whodid init` records agents from now on; `whodid sessions --all` lists other workspaces";

pub const NO_AGENT: &str = "no agent was found on this machine";

#[derive(clap::Args)]
pub struct Agents {
    /// Only this agent; may be repeated [default: every agent that is found]
    #[arg(long, value_parser = agent_parser(), value_delimiter = ',')]
    pub agent: Vec<Agent>,
}

impl Agents {
    /// The agents that were named, else those that the user has.
    pub fn installations(&self) -> Result<Vec<(Agent, Installation)>> {
        let home = std::env::home_dir().ok_or(Error::NoHome)?;
        let all = Agent::ALL.iter().map(|&agent| (agent, Installation::new(agent, &home)));
        Ok(all
            .filter(|(agent, hooks)| self.agent.contains(agent) || self.agent.is_empty() && hooks.is_found())
            .collect())
    }
}

pub fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(Agent::ALL.iter().map(|agent| agent.as_str()))
        .try_map(|word| Agent::named(&word).ok_or("not an agent"))
}
