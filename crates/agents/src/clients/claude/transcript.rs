//! Claude Code's transcripts: a file for each session, and a folder of subagents beside it.

use super::{CLIENT, HARMLESS, effect, notifications, outcome, output, parent};
use crate::import::transcript::*;
use crate::json::Object;
use crate::{Agent, patch};
use foldhash::HashMap;
use memchr::memmem::Finder;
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
    let (session, subagent) =
        (first.name("sessionId")?, first.name("agentId").filter(|_| first.is_set("isSidechain")));
    let replies = sample.records.iter().filter(|record| record.is("type", "assistant"));
    let source = first
        .object("forkedFrom")
        .name("sessionId")
        .or_else(|| replies.filter_map(|reply| reply.name("requestSessionId")).next());
    // The first reply tells whether this is a fork.
    if source.is_none()
        && sample.has_more
        && !sample.records.iter().any(|record| record.is("type", "assistant"))
    {
        return None;
    }
    Some(Transcript {
        parent: subagent.as_ref().and_then(|id| parent(sample.path.parent()?, id)),
        root: subagent.is_some().then(|| session.clone()),
        forked_from: source.filter(|source| *source != session && subagent.is_none()),
        cwd: first.name("cwd").map(Into::into),
        branch: first.name("gitBranch").filter(|branch| branch != "HEAD"),
        began: first.time("timestamp").unwrap_or_default(),
        ..Transcript::new(Agent::Claude, subagent.unwrap_or(session), sample.path, Calls::default())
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

    fn read(&mut self, record: &Object, cwd: &Path, calls: &mut Vec<Heard>) -> bool {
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
        for block in record
            .object("message")
            .objects("content")
            .iter()
            .filter(|block| !is_copy && block.is("type", "tool_use"))
        {
            let Some((id, tool)) =
                block.name("id").zip(block.text("name").filter(|tool| !HARMLESS.contains(&&**tool)))
            else {
                continue;
            };
            let (input, cwd) = (block.object("input"), crate::clients::folder(cwd, record.name("cwd")));
            let effect = effect(&tool, &input, &Object::default(), None, &cwd);
            let mut call =
                Heard::new(id.clone(), &tool, effect, record.time("timestamp").unwrap_or_default());
            if let Some(content) = input.text("new_string").filter(|_| input.is("old_string", "")) {
                call.refine(Some(false), Some(whole(0, lines(&content))));
            }
            self.open.insert(id, call);
        }
    }

    fn end(&mut self, record: &Object, calls: &mut Vec<Heard>) {
        let message = record.object("message");
        self.notice(&message.text("content").unwrap_or_default(), record, calls);
        for block in message.objects("content") {
            let Some(mut call) = block.text("tool_use_id").and_then(|id| self.open.remove(&*id)) else {
                continue;
            };
            let (result, said) = (record.object("toolUseResult"), block.text("content").unwrap_or_default());
            let outcome = match () {
                // The input was refused before the tool ran, and no hook hears of that either.
                () if block.is_set("is_error") && said.starts_with("<tool_use_error>") => continue,
                () if block.is_set("is_error")
                    && (record.has("toolDenialKind") || said.starts_with("The user doesn't want")) =>
                {
                    Outcome::Aborted
                }
                () if block.is_set("is_error") && said.starts_with("[Request interrupted") => {
                    Outcome::Interrupted
                }
                () if block.is_set("is_error") => Outcome::Failed,
                () if said.starts_with("Command running in background") => Outcome::Pending,
                () => outcome(&result),
            };
            if outcome == Outcome::Pending {
                self.open.insert(call.key.clone(), call);
                continue;
            } else if call.route == Route::AGENT_WRITE {
                let is_new = result.is("type", "create") || said.starts_with("File created");
                let is_old = result.is("type", "update") || said.starts_with("The file ");
                call.refine((is_new || is_old).then_some(!is_new), hunks(&result));
            } else {
                call.refine(None, hunks(&result));
            }
            calls.push(call.end(record.time("timestamp"), outcome, || {
                if result.has("stdout") { output(&result) } else { said.into() }
            }));
        }
    }

    fn notice(&mut self, text: &str, record: &Object, calls: &mut Vec<Heard>) {
        for (id, outcome) in notifications(text) {
            calls.extend(
                self.open.remove(id).map(|call| call.end(record.time("timestamp"), outcome, String::new)),
            );
        }
    }
}

/// An empty list stands for a patch that was left out too.
fn hunks(result: &Object) -> Option<Vec<Hunk>> {
    let mut hunks = Vec::new();
    for block in result.objects("structuredPatch") {
        let lines: Vec<&serde_json::value::RawValue> = block.get("lines")?;
        let signs = lines.iter().map(|line| line.get().as_bytes().get(1).copied());
        patch::add_runs(&mut hunks, (block.get("oldStart")?, block.raw("oldLines") != Some("0")), signs);
    }
    Some(hunks).filter(|hunks| !hunks.is_empty())
}
