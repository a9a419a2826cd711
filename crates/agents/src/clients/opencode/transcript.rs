//! OpenCode's history: its SQLite database, or what `opencode export` prints.

use super::{HARMLESS, data_folder, database, effect, outcome};
use crate::import::listing::Listed;
use crate::import::transcript::*;
use crate::json::Object;
use crate::{Agent, patch};
use std::collections::VecDeque;
use std::io::{self, BufReader};
use std::path::Path;
use whodid::{Outcome, Time};

pub(super) const HISTORY: History = History {
    places: |home| vec![data_folder(home).join("opencode.db")],
    recognise: |sample| match database::is_database(&sample.file.path)? {
        true => sessions(sample.file).map_err(io::Error::other),
        false => Ok(Vec::from_iter(export(sample))),
    },
};

/// A guess that serves progress. The true sizes would take a scan of the whole database.
const PART_BYTES: u64 = 1024;

fn transcript(session: database::Session, file: &Listed) -> Transcript {
    let database::Session { id, parent, folder, began, .. } = session;
    let reader = Calls { began, unfinished: Vec::new() };
    Transcript {
        parent,
        cwd: folder.map(Into::into),
        began,
        ..Transcript::new(Agent::OpenCode, id, file, reader)
    }
}

fn export(sample: &Sample) -> Option<Transcript> {
    let info = sample.records.first().filter(|whole| whole.has("messages"))?.object("info");
    let session = database::Session {
        id: info.name("id")?,
        parent: info.name("parentID"),
        folder: info.name("directory"),
        began: info.object("time").time("created").unwrap_or_default(),
        parts: 0,
    };
    Some(transcript(session, sample.file).of_document(|export| {
        export.objects("messages").iter().flat_map(|message| message.items("parts")).collect()
    }))
}

fn sessions(file: &Listed) -> rusqlite::Result<Vec<Transcript>> {
    let log = database::log_of(&file.path);
    let log = log.metadata().ok().map(|found| Listed::new(log, &found));
    let one = |session: database::Session| {
        let (own, id) =
            (file.part(&session.id, session.parts * PART_BYTES, log.as_ref()), session.id.clone());
        let open = move |file: &Path| {
            Ok(Box::new(BufReader::new(database::Parts::of(file, &id).map_err(io::Error::other)?)) as _)
        };
        Transcript { open: Box::new(open), ..transcript(session, &own) }
    };
    Ok(database::sessions(&file.path)?.into_iter().map(one).collect())
}

/// The part's tool, if it is a call of one that can change files.
fn tool(part: &Object) -> Option<String> {
    part.name("tool").filter(|tool| part.is("type", "tool") && !HARMLESS.contains(&&**tool))
}

struct Calls {
    /// Calls from before this are a fork's copies.
    began: Time,
    unfinished: Vec<Heard>,
}

impl Reader for Calls {
    fn is_idle(&self, _: &[u8]) -> bool {
        false
    }

    fn read(&mut self, part: &Object, cwd: &Path, calls: &mut VecDeque<Heard>) -> bool {
        let Some(call) = read(part, cwd) else {
            // A call has no time until it starts.
            return part.has("type")
                && (tool(part).is_none() || part.object("state").is("status", "pending"));
        };
        match call.outcome {
            _ if call.began < self.began => {}
            Outcome::Pending => self.unfinished.push(call),
            _ => calls.push_back(call),
        }
        true
    }

    fn unfinished(&mut self) -> Vec<Heard> {
        std::mem::take(&mut self.unfinished)
    }
}

fn read(part: &Object, cwd: &Path) -> Option<Heard> {
    let (tool, state) = (tool(part)?, part.object("state"));
    let (time, metadata, input) = (state.object("time"), state.object("metadata"), state.object("input"));
    // Some providers number their calls anew in each reply.
    let (id, began) = (part.name("callID")?, time.time("start")?);
    let mut call = Heard::new(format!("{id}@{}", began.0), &tool, effect(&tool, &input, cwd), began);
    if matches!(&*tool, "apply_patch" | "patch") {
        let listed = metadata.objects("files");
        for (place, file) in call.files().iter_mut().enumerate() {
            let diff =
                listed.get(place).and_then(|listed| listed.text("patch").or_else(|| listed.text("diff")));
            file.existed = file.existed.or(Some(false));
            file.hunks = file.hunks.take().or_else(|| patch::unified_hunks(&diff?));
        }
    } else {
        let existed = metadata.get("exists").or(input.is("oldString", "").then_some(false));
        call.refine(existed, metadata.text("diff").and_then(|diff| patch::unified_hunks(&diff)));
    }
    let outcome = match state.text("status").as_deref() {
        Some("completed") => outcome(&metadata),
        Some("error") => Outcome::Failed,
        _ => Outcome::Pending,
    };
    Some(call.end(time.time("end"), outcome).printed(&state, "output"))
}
