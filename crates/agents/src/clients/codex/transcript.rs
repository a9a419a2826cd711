//! Codex's rollouts: a file for each thread.

use super::{CLIENT, is_harmless};
use crate::call::{Edit, Effect, FileEdit};
use crate::clients::folder;
use crate::import::transcript::*;
use crate::json::Object;
use crate::{Agent, patch};
use foldhash::HashMap;
use std::collections::VecDeque;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use whodid::{Outcome, Route, Time, Verb};

pub(super) const HISTORY: History = History {
    places: |home| ["sessions", "archived_sessions"].map(|name| (CLIENT.folder)(home).join(name)).into(),
    recognise: |sample| Ok(Vec::from_iter(recognise(sample))),
};

const KINDS: &[&str] = &[
    "event_msg",
    "response_item",
    "compacted",
    "inter_agent_communication_metadata",
    "session_meta",
    "token_usage_record",
    "turn_context",
    "world_state",
];
const ITEMS: &[&str] = &["FileChange", "CommandExecution", "McpToolCall", "DynamicToolCall"];
const REQUESTS: &[&str] =
    &["function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"];

fn recognise(sample: &Sample) -> Option<Transcript> {
    let header = sample.records.iter().find(|record| record.is("type", "session_meta"))?;
    let meta = header.object("payload");
    let spawn = meta.object("source").object("subagent").object("thread_spawn");
    let (id, parent) =
        (meta.name("id")?, meta.name("parent_thread_id").or_else(|| spawn.name("parent_thread_id")));
    let reader = Calls { has_items: meta.is("history_mode", "paginated"), open: HashMap::default() };
    Some(Transcript {
        root: meta.name("session_id").filter(|root| parent.is_some() && *root != id),
        forked_from: meta.name("forked_from_id").filter(|_| parent.is_none()),
        parent,
        cwd: meta.name("cwd").map(Into::into),
        branch: meta.object("git").name("branch"),
        began: meta.time("timestamp").or_else(|| header.time("timestamp")).unwrap_or_default(),
        ..Transcript::new(Agent::Codex, id, sample.file, reader)
    })
}

struct Calls {
    /// Whether the rollout has an item for each call. Earlier ones have only the model's requests.
    has_items: bool,
    open: HashMap<String, Heard>,
}

impl Reader for Calls {
    fn is_idle(&self, line: &[u8]) -> bool {
        !has_type(line, if self.has_items { ITEMS } else { REQUESTS }) && has_type(line, KINDS)
    }

    fn read(&mut self, record: &Object, cwd: &Path, calls: &mut VecDeque<Heard>) -> bool {
        let (payload, time) = (record.object("payload"), record.time("timestamp").unwrap_or_default());
        match &*payload.text("type").unwrap_or_default() {
            "item_completed" if self.has_items => calls.extend(item(&payload, time, cwd)),
            "function_call" | "custom_tool_call" if !self.has_items => {
                self.open.extend(request(&payload, time, cwd).map(|call| (call.key.clone(), call)));
            }
            "function_call_output" | "custom_tool_call_output" => {
                let call = payload.text("call_id").and_then(|id| self.open.remove(&*id));
                calls.extend(call.map(|call| answer(call, &payload, time)));
            }
            _ => {}
        }
        record.text("type").is_some_and(|kind| KINDS.contains(&&*kind))
    }

    fn unfinished(&mut self) -> Vec<Heard> {
        self.open.drain().map(|(_, call)| call).collect()
    }
}

fn item(payload: &Object, time: Time, cwd: &Path) -> Option<Heard> {
    let (item, began) = (payload.object("item"), payload.time("started_at_ms").unwrap_or(time));
    let (id, kind) = (item.name("id")?, item.text("type")?);
    let call = match &*kind {
        "FileChange" => file_change(id, &item.object("changes"), cwd, began),
        "CommandExecution" => {
            let cwd = item.name("cwd").map_or_else(|| cwd.into(), |named| cwd.join(url_path(&named)));
            Heard::new(id, "Bash", Effect::shell(command(&item, "command"), cwd), began)
        }
        "McpToolCall" | "DynamicToolCall" => {
            let tool = item.string("tool").unwrap_or_default();
            let tool = item.name("server").map_or(tool.clone(), |server| format!("mcp__{server}__{tool}"));
            Heard::new(id, &tool, Effect::unknown(&tool, cwd.into()), began)
        }
        _ => return None,
    };
    let outcome = match item.text("status").as_deref() {
        Some("completed") if matches!(item.raw("exit_code"), None | Some("0")) => Outcome::Applied,
        Some("completed" | "failed") => Outcome::Failed,
        Some("declined") => Outcome::Aborted,
        _ => Outcome::Interrupted,
    };
    let ended = payload.time("completed_at_ms").or(Some(time));
    Some(call.end(ended, outcome).printed(&item, "aggregated_output"))
}

fn file_change(id: String, changes: &Object, cwd: &Path, began: Time) -> Heard {
    let described = |(path, change): (&str, Object)| {
        let content = change.text("content").map(|content| lines(&content));
        let (edit, existed, hunks) = match change.text("type").as_deref() {
            Some("add") => (Edit::Unsaid(Verb::Write), false, content.map(|added| whole(0, added))),
            Some("delete") => (Edit::Delete, true, content.map(|removed| whole(removed, 0))),
            _ => (
                Edit::Unsaid(Verb::Patch),
                true,
                change.text("unified_diff").and_then(|diff| patch::unified_hunks(&diff)),
            ),
        };
        let moved_to = change.name("move_path").map(|to| cwd.join(to));
        (FileEdit { path: cwd.join(path), edit, moved_to }, (Some(existed), hunks))
    };
    let (edits, facts): (_, Vec<_>) = changes.entries().map(described).unzip();
    let mut call = Heard::new(id, "apply_patch", Effect::Edits(Route::AGENT_PATCH, edits), began);
    for (file, facts) in call.files().iter_mut().zip(facts) {
        (file.existed, file.hunks) = facts;
    }
    call
}

fn request(payload: &Object, time: Time, cwd: &Path) -> Option<Heard> {
    let (id, tool) = (payload.name("call_id")?, payload.text("name").filter(|tool| !is_harmless(tool))?);
    let arguments = payload.text("arguments").unwrap_or_default();
    let arguments = Object::parse(&arguments).unwrap_or_default();
    let effect = match &*tool {
        "apply_patch" => {
            patch::effect(&tool, payload.text("input").or_else(|| arguments.text("input")).as_deref(), cwd)
        }
        "shell" | "shell_command" | "exec_command" => {
            let command = command(&arguments, "command").or_else(|| arguments.string("cmd"));
            Effect::shell(command, folder(cwd, arguments.name("workdir")))
        }
        "write_stdin" => return None,
        _ => Effect::unknown(&tool, cwd.into()),
    };
    let mut call = Heard::new(id, &tool, effect, time);
    call.files().iter_mut().for_each(|file| file.existed = file.existed.or(Some(false)));
    Some(call)
}

/// The output is plain text, or JSON with the exit code beside it.
fn answer(mut call: Heard, payload: &Object, time: Time) -> Heard {
    let output = payload.text("output").unwrap_or_default();
    let wrapped = Object::parse(&output).unwrap_or_default();
    let result = if wrapped.has("output") { &wrapped } else { payload };
    let text = result.text("output").unwrap_or_default();
    let told = text
        .lines()
        .take(4)
        .find_map(|line| line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code ")));
    let outcome = match wrapped.object("metadata").raw("exit_code").or(told) {
        _ if call.files().is_empty() && told.is_none() && !wrapped.has("metadata") => Outcome::Applied,
        _ if text.starts_with("apply_patch verification failed") => Outcome::Aborted,
        Some("0") => Outcome::Applied,
        None if text.starts_with("Success.") => Outcome::Applied,
        _ => Outcome::Failed,
    };
    call.end(Some(time), outcome).printed(result, "output")
}

/// A command is a script, or the words of a program that is often a shell with a script.
fn command(object: &Object, name: &str) -> Option<String> {
    object.string(name).or_else(|| match &object.get::<Vec<String>>(name)?[..] {
        [_, flag, script] if flag == "-c" || flag == "-lc" => Some(script.clone()),
        words => shlex::try_join(words.iter().map(String::as_str)).ok(),
    })
}

fn url_path(named: &str) -> PathBuf {
    let decoded =
        named.strip_prefix("file://").map(|path| percent_encoding::percent_decode_str(path).collect());
    decoded.map_or_else(|| named.into(), |bytes| std::ffi::OsString::from_vec(bytes).into())
}
