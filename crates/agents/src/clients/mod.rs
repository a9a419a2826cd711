//! The clients. Another one needs a module here, and a word in [`Agent`].

mod claude;
mod codex;
mod gemini;
mod opencode;

use crate::call::{Actor, Delivery, Happening};
use crate::import::transcript::History;
use crate::json::{self, Object};
use crate::setup::Wiring;
use std::path::{Path, PathBuf};
use whodid::{Guard, Replacement, SessionId, Which};

whodid::internal::words! {
    /// A coding agent's client.
    pub enum Agent {
        /// Claude Code.
        Claude = "claude",
        /// Codex.
        Codex = "codex",
        /// OpenCode.
        OpenCode = "opencode",
        /// Gemini CLI.
        Gemini = "gemini",
    }
}

/// All that differs between clients.
pub(crate) struct Client {
    pub title: &'static str,
    /// Its folder of settings, given the user's home.
    pub folder: fn(&Path) -> PathBuf,
    /// Patterns for the other places in which it keeps its state.
    pub state: fn(&Path) -> Vec<PathBuf>,
    /// The variable in which its shell commands get their call's id.
    pub call_variable: Option<&'static str>,
    pub wiring: Wiring,
    pub history: History,
    /// What a hook payload tells.
    pub happenings: fn(&Object, &Path) -> Result<Vec<Happening>, BadPayload>,
    /// The subagents from the conversation down to a payload's own.
    pub subagents: fn(&Object) -> Vec<String>,
    /// What a hook prints to stop a call.
    pub denial: fn(&str) -> serde_json::Value,
    /// The opening and closing payloads of a tool that writes `content` to a file, without the
    /// session and the folder.
    pub probe: fn(file: &str, content: &str) -> [serde_json::Value; 2],
    /// What its users should know that it does not tell.
    pub caveat: Option<&'static str>,
}

/// A hook's payload can't be used.
#[derive(Debug, thiserror::Error)]
pub enum BadPayload {
    /// It does not parse.
    #[error("the payload is not a JSON object (line {}, column {})", .0.line(), .0.column())]
    Syntax(#[from] serde_json::Error),
    /// A field is missing.
    #[error("the payload has no {0}")]
    Lacks(&'static str),
}

/// Readies a traced run for any client: their own state is scratch space, and a shell's writes go
/// to its tool call where the client names that.
pub fn around_any_client(guard: Guard, home: Option<&Path>) -> Guard {
    Agent::ALL.iter().map(|agent| agent.client()).fold(guard, |guard, client| {
        let own =
            home.into_iter().flat_map(|home| (client.state)(home).into_iter().chain([(client.folder)(home)]));
        client.call_variable.into_iter().fold(own.fold(guard, Guard::scratch), Guard::call_variable)
    })
}

impl Agent {
    pub(crate) fn client(self) -> &'static Client {
        match self {
            Self::Claude => &claude::CLIENT,
            Self::Codex => &codex::CLIENT,
            Self::OpenCode => &opencode::CLIENT,
            Self::Gemini => &gemini::CLIENT,
        }
    }

    /// The agent that `word` names.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|agent| agent.as_str() == word)
    }

    /// The product's name.
    pub fn title(self) -> &'static str {
        self.client().title
    }

    /// What its users should know that it does not tell.
    pub fn caveat(self) -> Option<&'static str> {
        self.client().caveat
    }

    /// The conversation that a payload names, even if the rest of it can't be read.
    pub(crate) fn conversation_in(self, payload: &[u8]) -> Option<SessionId> {
        let root = Object::parse_start(&json::decode(payload)).name("session_id")?;
        Some(Actor { agent: self, root, subagents: Vec::new() }.root_id()).filter(SessionId::is_valid)
    }

    /// Reads one of its hook payloads. One that names no folder happened in `here`.
    pub fn read_payload(self, payload: &[u8], here: &Path) -> Result<Delivery, BadPayload> {
        let (client, text) = (self.client(), json::decode(payload));
        let payload = Object::parse(&text)?;
        let (root, cwd) = (required(&payload, "session_id")?, folder(here, payload.name("cwd")));
        let happenings = (client.happenings)(&payload, &cwd)?;
        let subagents = if happenings.is_empty() { Vec::new() } else { (client.subagents)(&payload) };
        Ok(Delivery { actor: Actor { agent: self, root, subagents }, cwd, happenings })
    }
}

fn required(object: &Object, name: &'static str) -> Result<String, BadPayload> {
    object.name(name).ok_or(BadPayload::Lacks(name))
}

/// The tool that a field names, unless it is among the `harmless`.
fn changing_tool(
    payload: &Object,
    field: &'static str,
    harmless: &[&str],
) -> Result<Option<String>, BadPayload> {
    Ok(Some(required(payload, field)?).filter(|tool| !harmless.contains(&&**tool)))
}

/// The folder that `named` leads to from `cwd`.
fn folder(cwd: &Path, named: Option<String>) -> PathBuf {
    named.map_or_else(|| cwd.to_owned(), |named| cwd.join(named))
}

/// The folder that an environment variable names, else `default`.
fn from_environment(variable: &str, default: PathBuf) -> PathBuf {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map_or(default, PathBuf::from)
}

fn replacement(old: String, new: String, is_everywhere: bool) -> Replacement {
    Replacement::new(old, new).of(if is_everywhere { Which::All } else { Which::Only })
}

/// What `SessionStart` tells. Claude Code, Codex and Gemini CLI use the same words.
fn session_start(payload: &Object) -> Vec<Happening> {
    match payload.text("source").as_deref() {
        None | Some("startup" | "clear" | "fork") => vec![Happening::Began],
        // What the earlier process left open has ended with it.
        Some("resume") => vec![Happening::Continued, Happening::Over(crate::call::Work::All)],
        Some(_) => vec![Happening::Continued],
    }
}

fn sha256(bytes: &[u8]) -> String {
    <sha2::Sha256 as sha2::Digest>::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// No client nests subagents nearly this deep.
const MAX_DEPTH: usize = 256;

/// The subagents from a conversation down to `own`, given a way to find each one's parent.
pub(crate) fn descent(own: Option<String>, parent: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let (mut chain, mut next) = (Vec::new(), own);
    while let Some(id) = next.filter(|id| chain.len() < MAX_DEPTH && !chain.contains(id)) {
        next = parent(&id);
        chain.push(id);
    }
    chain.reverse();
    chain
}
