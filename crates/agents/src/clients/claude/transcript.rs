//! Claude Code's transcripts: a file for each session, and a folder of subagents beside it.

use super::{
    CLIENT, HARMLESS, INPUT_REFUSED, INTERRUPTED, USER_REFUSED, effect, notifications, outcome, parent,
};
use crate::clients::folder;
use crate::import::transcript::*;
use crate::json::Object;
use crate::{Agent, patch};
use foldhash::HashMap;
use memchr::memmem::Finder;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::LazyLock;
use whodid::{Hunk, Outcome, Route};

pub(super) const HISTORY: History = History {
    places: |home| vec![(CLIENT.folder)(home).join("projects")],
    recognise: |sample| Ok(Vec::from_iter(recognise(sample))),
};

const KINDS: &[&str] = &[
    "user",
    "assistant",
    "agent-name",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attachment",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "tools-used",
];

fn recognise(sample: &Sample) -> Option<Transcript> {
    let is_message = |record: &&Object| record.has("cwd") && record.has("sessionId") && record.has("type");
    let first = sample.records.iter().find(is_message)?;
    let session = first.name("sessionId")?;
    let subagent = first.name("agentId").filter(|_| first.is_set("isSidechain"));
    // The first reply tells whether this is a fork.
    let reply = sample.records.iter().find(|record| record.is("type", "assistant"));
    let source = first.object("forkedFrom").name("sessionId").or_else(|| reply?.name("requestSessionId"));
    if source.is_none() && reply.is_none() && sample.has_more {
        return None;
    }
    Some(Transcript {
        parent: subagent.as_ref().and_then(|id| parent(sample.file.path.parent()?, id)),
        root: subagent.is_some().then(|| session.clone()),
        forked_from: source.filter(|source| *source != session && subagent.is_none()),
        cwd: first.name("cwd").map(Into::into),
        branch: first.name("gitBranch").filter(|branch| branch != "HEAD"),
        began: first.time("timestamp").unwrap_or_default(),
        ..Transcript::new(Agent::Claude, subagent.unwrap_or(session), sample.file, Calls::default())
    })
}

#[derive(Default)]
struct Calls {
    open: HashMap<String, Heard>,
}

impl Reader for Calls {
    fn is_idle(&self, line: &[u8]) -> bool {
        static USE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"tool_use"));
        static START: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"toolUseId\""));
        static NOTICE: LazyLock<Finder> = LazyLock::new(|| Finder::new("<tool-use-id>"));
        let matters = |at: usize| match line[at + USE.needle().len()..].strip_prefix(br#"_id":""#) {
            Some(rest) => self.open.contains_key(&*crate::json::decode(string_at(rest, 0))),
            None => true,
        };
        !USE.find_iter(line).any(matters)
            && (self.open.is_empty() || START.find(line).is_none() && NOTICE.find(line).is_none())
            && has_type(line, KINDS)
    }

    fn read(&mut self, record: &Object, cwd: &Path, calls: &mut VecDeque<Heard>) -> bool {
        let kind = record.text("type").unwrap_or_default();
        match &*kind {
            "assistant" => self.begin(record, cwd),
            "call-started" => {
                let call = record.text("toolUseId").and_then(|id| self.open.get_mut(&*id));
                if let Some((call, time)) = call.zip(record.time("timestamp")) {
                    (call.began, call.ended) = (time, time);
                }
            }
            "user" => self.end(record, calls),
            "queue-operation" => self.notice(&record.text("content").unwrap_or_default(), record, calls),
            _ => {}
        }
        KINDS.contains(&&*kind)
    }

    fn unfinished(&mut self) -> Vec<Heard> {
        self.open.drain().map(|(_, call)| call).collect()
    }
}

impl Calls {
    fn begin(&mut self, record: &Object, cwd: &Path) {
        let is_copy = record.has("forkedFrom")
            || record.has("requestSessionId") && record.raw("requestSessionId") != record.raw("sessionId");
        if !is_copy {
            let blocks = record.object("message").objects("content");
            let calls = blocks.iter().filter_map(|block| request(block, record, cwd));
            self.open.extend(calls.map(|call| (call.key.clone(), call)));
        }
    }

    fn end(&mut self, record: &Object, calls: &mut VecDeque<Heard>) {
        let message = record.object("message");
        self.notice(&message.text("content").unwrap_or_default(), record, calls);
        for block in message.objects("content") {
            let Some((id, mut call)) = block.text("tool_use_id").and_then(|id| self.open.remove_entry(&*id))
            else {
                continue;
            };
            let result = record.object("toolUseResult");
            let Some(outcome) = fate(record, &block, &result) else { continue };
            if outcome == Outcome::Pending {
                self.open.insert(id, call);
                continue;
            }
            let existed = if call.route == Route::AGENT_WRITE { existed(&block, &result) } else { None };
            call.refine(existed, hunks(&result));
            let call = call.end(record.time("timestamp"), outcome);
            calls.push_back(match result.has("stdout") {
                true => call.printed(&result, "stdout").printed(&result, "stderr"),
                false => call.printed(&block, "content"),
            });
        }
    }

    fn notice(&mut self, text: &str, record: &Object, calls: &mut VecDeque<Heard>) {
        for (id, outcome) in notifications(text) {
            calls.extend(self.open.remove(id).map(|call| call.end(record.time("timestamp"), outcome)));
        }
    }
}

/// The call that a block of a reply asks for, if it can change files.
fn request(block: &Object, record: &Object, cwd: &Path) -> Option<Heard> {
    let tool =
        block.text("name").filter(|tool| block.is("type", "tool_use") && !HARMLESS.contains(&&**tool))?;
    let (input, cwd) = (block.object("input"), folder(cwd, record.name("cwd")));
    let effect = effect(&tool, &input, &Object::default(), None, &cwd);
    let mut call = Heard::new(block.name("id")?, &tool, effect, record.time("timestamp").unwrap_or_default());
    if input.is("old_string", "")
        && let Some(content) = input.text("new_string")
    {
        call.refine(Some(false), Some(whole(0, lines(&content))));
    }
    Some(call)
}

/// How a call ended. It is `None` if its input was refused, which no hook hears of either.
fn fate(record: &Object, block: &Object, result: &Object) -> Option<Outcome> {
    if !block.is_set("is_error") {
        let goes_on = block.starts_with("content", "Command running in background");
        return Some(if goes_on { Outcome::Pending } else { outcome(result) });
    }
    let said = block.text("content").unwrap_or_default();
    if said.starts_with(INPUT_REFUSED) {
        None
    } else if record.has("toolDenialKind") || said.starts_with(USER_REFUSED) {
        Some(Outcome::Aborted)
    } else if said.starts_with(INTERRUPTED) {
        Some(Outcome::Interrupted)
    } else {
        Some(Outcome::Failed)
    }
}

/// Whether a write found its file. A subagent's record may have only the text that the model got.
fn existed(block: &Object, result: &Object) -> Option<bool> {
    let is_new = result.is("type", "create") || block.starts_with("content", "File created");
    let is_old = result.is("type", "update") || block.starts_with("content", "The file ");
    (is_new || is_old).then_some(!is_new)
}

/// An empty list stands for a patch that was left out too.
fn hunks(result: &Object) -> Option<Vec<Hunk>> {
    let mut hunks = Vec::new();
    for block in result.objects("structuredPatch") {
        block.raw("lines")?;
        let signs = block.items("lines").map(|quoted| quoted.as_bytes().get(1).copied());
        patch::add_runs(&mut hunks, block.get("oldStart")?, block.get("oldLines").unwrap_or(1), signs);
    }
    Some(hunks).filter(|hunks| !hunks.is_empty())
}
