//! What every client's hooks and transcripts are turned into.

use crate::Agent;
use std::path::PathBuf;
use whodid::{Call, Change, Key, Outcome, Replacement, Route, SessionId, Time, Verb};

/// One hook payload.
pub struct Delivery {
    /// Whose it is.
    pub(crate) actor: Actor,
    /// The folder that the client was in.
    pub(crate) cwd: PathBuf,
    /// What it tells, in order. A payload about a read-only tool tells nothing.
    pub(crate) happenings: Vec<Happening>,
}

/// A client's session, or one of its subagents, by the client's own ids.
#[derive(Clone)]
pub(crate) struct Actor {
    /// The client.
    pub agent: Agent,
    /// The conversation that the user started.
    pub root: String,
    /// The subagents from there down to the actor; none for the conversation itself.
    pub subagents: Vec<String>,
}

impl Actor {
    /// The ledger's ids for the conversation and each subagent, outermost first.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = SessionId> {
        let below =
            self.subagents.iter().map(|subagent| format!("{}/{subagent}", self.root_id().as_str()).into());
        [self.root_id()].into_iter().chain(below)
    }

    /// The ledger's id for the conversation.
    pub fn root_id(&self) -> SessionId {
        format!("{}:{}", self.agent, self.root).into()
    }

    /// The ledger's id for the actor itself.
    pub fn id(&self) -> SessionId {
        self.ids().next_back().unwrap_or_else(|| self.root_id())
    }
}

/// Something that a hook tells.
pub(crate) enum Happening {
    /// The session begins, and has done nothing yet.
    Began,
    /// The session goes on from an earlier conversation.
    Continued,
    /// A tool is about to run. A permission prompt may still come first.
    Before(ToolCall),
    /// A tool has returned.
    After(ToolCall, Ending),
    /// The opaque call with this key has ended, if there is one.
    Finished(Key, Outcome),
    /// This work has ended, whether or not its closing hook came.
    Over(Work),
    /// The calls with these ids have run. One that the ledger does not have is a gap.
    Ran(Vec<String>),
    /// The client's process ends.
    Ended,
}

/// Some of a session's open work.
pub(crate) enum Work {
    /// The calls with these keys, unless they were moved to the background.
    Calls(Vec<Key>),
    /// The edits that are not in the background.
    Edits,
    /// All but the calls that run in the background.
    Foreground,
    /// All of it.
    All,
}

/// Ends the key of a call that runs in the background, so that later events don't prove it over.
pub(crate) const BACKGROUND: char = '&';

/// The keys that the call with this id may have.
pub(crate) fn keys_of(id: &str) -> [Key; 2] {
    [id.into(), format!("{id}{BACKGROUND}").into()]
}

/// A call of a tool that can change files.
pub(crate) struct ToolCall {
    /// What pairs its two hooks.
    pub id: CallId,
    /// The client's name for the tool.
    pub tool: String,
    /// What it does.
    pub effect: Effect,
}

/// What pairs a call's two hooks.
pub(crate) enum CallId {
    /// The client's id for the call.
    Given(Key),
    /// The client gives none, so the closing hook looks for an open call with the same input.
    Alike {
        /// A hash of the session, the tool and its input.
        input: String,
        /// When the client sent the payload, which tells this call from others with that input.
        told: Time,
        /// Whether the call goes on in the background.
        is_background: bool,
    },
}

impl CallId {
    /// The key under which the call is recorded.
    pub fn key(&self) -> Key {
        match self {
            Self::Given(key) => key.clone(),
            Self::Alike { input, told, is_background } => {
                let mut key = format!("{input}-{:x}", told.0);
                key.extend(is_background.then_some(BACKGROUND));
                key.into()
            }
        }
    }
}

/// What a tool does to files.
pub(crate) enum Effect {
    /// It changes the files that it names.
    Edits(Route, Vec<FileEdit>),
    /// It names no file.
    Opaque(Opaque),
}

/// A call that names no file.
pub(crate) struct Opaque {
    /// Whether it is a shell, an MCP tool or another one.
    pub route: Route,
    /// A shell's whole command. Other tools' input may hold prompts, and is left out.
    pub command: String,
    /// The folder that it starts in.
    pub cwd: PathBuf,
}

impl Opaque {
    /// The ledger's form of this call.
    pub fn call(&self, tool: &str) -> Call {
        Call::new(tool, if self.command.is_empty() { tool } else { &self.command }).folder(&self.cwd)
    }
}

impl Effect {
    pub fn shell(command: Option<String>, cwd: PathBuf) -> Self {
        Self::Opaque(Opaque { route: Route::SHELL, command: command.unwrap_or_default(), cwd })
    }

    /// A tool that is not known, or whose input is not as expected.
    pub fn unknown(tool: &str, cwd: PathBuf) -> Self {
        let route = if tool.starts_with("mcp_") { Route::MCP } else { Route::CUSTOM_TOOL };
        Self::Opaque(Opaque { route, command: String::new(), cwd })
    }

    pub fn write(path: PathBuf, content: Option<String>) -> Self {
        let edit = content.map_or(Edit::Unsaid(Verb::Write), Edit::Write);
        Self::Edits(Route::AGENT_WRITE, vec![FileEdit::new(path, edit)])
    }

    pub fn edit(path: PathBuf, replacements: Option<Vec<Replacement>>) -> Self {
        let edit = replacements.map_or(Edit::Unsaid(Verb::Edit), |list| Edit::Replace(Verb::Edit, list));
        Self::Edits(Route::AGENT_EDIT, vec![FileEdit::new(path, edit)])
    }
}

/// What a tool says it does to one file.
pub(crate) struct FileEdit {
    /// The file's absolute path.
    pub path: PathBuf,
    /// What is done to it.
    pub edit: Edit,
    /// Where it goes afterwards.
    pub moved_to: Option<PathBuf>,
}

/// A change to one file.
pub(crate) enum Edit {
    /// It gets this content.
    Write(String),
    /// Text in it is replaced.
    Replace(Verb, Vec<Replacement>),
    /// Its content changes, and the tool does not say how.
    Unsaid(Verb),
    /// It is removed.
    Delete,
}

impl FileEdit {
    pub fn new(path: PathBuf, edit: Edit) -> Self {
        Self { path, edit, moved_to: None }
    }

    /// `change`, with this edit's steps.
    pub fn add_to(self, change: Change) -> Change {
        let change = match self.edit {
            Edit::Write(content) => change.write(&self.path, content),
            Edit::Replace(_, list) if list.is_empty() && self.moved_to.is_some() => change,
            Edit::Replace(verb, list) => change.replace(&self.path, verb, list),
            Edit::Unsaid(verb) => change.declare(&self.path, verb),
            Edit::Delete => change.delete(&self.path),
        };
        match self.moved_to {
            Some(to) => change.rename(self.path, to),
            None => change,
        }
    }
}

/// What a tool returned.
pub(crate) struct Ending {
    /// `applied` if it reported success; `pending` if it goes on in the background.
    pub outcome: Outcome,
    /// What a shell printed.
    pub output: String,
    /// The text that an edit of one file found there just before it wrote.
    pub found: Option<String>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, output: String::new(), found: None }
    }
}
