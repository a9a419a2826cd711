//! Gemini CLI's chats: a log of updates, in which a message is written again as its calls end.

use super::{CLIENT, HARMLESS, effect, outcome};
use crate::import::transcript::*;
use crate::json::Object;
use crate::{Agent, patch};
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use whodid::{Outcome, Time};

pub(super) const HISTORY: History = History {
    places: |home| {
        let projects = std::fs::read_dir((CLIENT.folder)(home).join("tmp")).into_iter().flatten().flatten();
        projects.map(|project| project.path().join("chats")).collect()
    },
    recognise: |sample| Ok(Vec::from_iter(recognise(sample))),
};

const KINDS: &[&str] = &["user", "gemini", "info", "warning", "error"];

fn recognise(sample: &Sample) -> Option<Transcript> {
    let header = sample.records.iter().find(|record| record.has("sessionId") && record.has("projectHash"))?;
    let began = header.time("startTime").unwrap_or_default();
    // A subagent's file is in a folder that is named for its parent.
    let parent =
        sample.file.path.parent().and_then(Path::file_name).filter(|_| header.is("kind", "subagent"));
    let transcript = Transcript {
        parent: parent.map(|name| name.to_string_lossy().into()),
        cwd: project(sample, header),
        began,
        ..Transcript::new(
            Agent::Gemini,
            header.name("sessionId")?,
            sample.file,
            Calls { began, ..Calls::default() },
        )
    };
    // Earlier releases kept a chat as one object.
    Some(if header.has("messages") {
        transcript.of_document(|chat| chat.items("messages").collect())
    } else {
        transcript
    })
}

/// The header has only a hash of the folder. A file above the chats has its name.
fn project(sample: &Sample, header: &Object) -> Option<PathBuf> {
    let named = sample
        .file
        .path
        .ancestors()
        .take(4)
        .find_map(|above| std::fs::read_to_string(above.join(".project_root")).ok());
    let is_here =
        || header.is("projectHash", &crate::clients::sha256(sample.here.as_os_str().as_encoded_bytes()));
    named
        .map(|name| name.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
        .or_else(|| is_here().then(|| sample.here.into()))
}

#[derive(Default)]
struct Calls {
    /// Messages from before this are copies from another chat.
    began: Time,
    open: HashMap<String, Heard>,
    /// The calls of the latest message that have ended. It may be written again.
    told: HashSet<String>,
}

impl Reader for Calls {
    fn is_idle(&self, line: &[u8]) -> bool {
        memchr::memmem::find(line, b"\"toolCalls\"").is_none() && has_type(line, KINDS)
    }

    fn read(&mut self, record: &Object, cwd: &Path, calls: &mut VecDeque<Heard>) -> bool {
        let began = record.time("timestamp").unwrap_or(self.began);
        let listed = if began < self.began { Vec::new() } else { record.objects("toolCalls") };
        let listed: Vec<_> = listed.iter().filter_map(|call| read(call, began, cwd)).collect();
        if !listed.is_empty() {
            self.told = listed.iter().filter_map(|call| self.told.take(&call.key)).collect();
        }
        for call in listed {
            if self.told.contains(&call.key) {
                continue;
            } else if call.outcome == Outcome::Pending {
                self.open.insert(call.key.clone(), call);
            } else {
                self.open.remove(&call.key);
                self.told.insert(call.key.clone());
                calls.push_back(call);
            }
        }
        record.has("sessionId")
            || record.keys().any(|key| key.starts_with('$'))
            || record.text("type").is_some_and(|kind| KINDS.contains(&&*kind))
    }

    fn unfinished(&mut self) -> Vec<Heard> {
        self.open.drain().map(|(_, call)| call).collect()
    }
}

fn read(call: &Object, began: Time, cwd: &Path) -> Option<Heard> {
    let (id, tool) = (call.name("id")?, call.text("name").filter(|tool| !HARMLESS.contains(&&**tool))?);
    let display = call.object("resultDisplay");
    // A replacement's account is the whole file twice, and its diff says all that is kept.
    let account = if tool == "write_file" { &display } else { &Object::default() };
    let mut heard = Heard::new(id, &tool, effect(&tool, &call.object("args"), account, cwd), began);
    let existed = display
        .get::<bool>("isNewFile")
        .map(|is_new| !is_new)
        .or_else(|| display.has("originalContent").then(|| display.raw("originalContent") != Some(r#""""#)));
    heard.refine(existed, display.text("fileDiff").and_then(|diff| patch::unified_hunks(&diff)));
    if let ([file], Some(path)) = (heard.files(), display.name("filePath")) {
        file.path = cwd.join(path);
    }
    let results = call.objects("result");
    let mut responses = results.iter().map(|result| result.object("functionResponse").object("response"));
    let response = responses.find(|response| response.has("output")).unwrap_or_default();
    let outcome = match call.text("status").as_deref() {
        Some("success") => outcome(&tool, &response.text("output").unwrap_or_default()),
        Some("error") => Outcome::Failed,
        Some("cancelled") if !heard.files().is_empty() => Outcome::Aborted,
        Some("cancelled") => Outcome::Interrupted,
        _ => Outcome::Pending,
    };
    Some(heard.end(call.time("timestamp"), outcome).printed(&response, "output"))
}
