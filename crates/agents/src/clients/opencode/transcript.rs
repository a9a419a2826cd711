//! OpenCode's history: its SQLite database, or what `opencode export` prints.

use super::{HARMLESS, effect, ending};
use crate::clients::from_environment;
use crate::import::transcript::*;
use crate::json::Object;
use crate::{Agent, patch};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};
use std::io::{self, Read};
use std::path::Path;
use whodid::{Outcome, Time};

pub(super) const HISTORY: History = History {
    places: |home| {
        vec![from_environment("XDG_DATA_HOME", home.join(".local/share")).join("opencode/opencode.db")]
    },
    recognise: |sample| {
        let mut start = Vec::new();
        std::fs::File::open(sample.path)?.take(15).read_to_end(&mut start)?;
        if start == b"SQLite format 3" {
            sessions(sample.path).map_err(io::Error::other)
        } else {
            Ok(Vec::from_iter(export(sample)))
        }
    },
};

fn transcript(
    id: String,
    file: &Path,
    (parent, folder, began): (Option<String>, Option<String>, Time),
) -> Transcript {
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
    let facts = (
        info.name("parentID"),
        info.name("directory"),
        info.object("time").time("created").unwrap_or_default(),
    );
    let parts = |export: &Object| {
        export.objects("messages").iter().flat_map(|message| message.items("parts")).collect()
    };
    Some(transcript(info.name("id")?, sample.path, facts).of_document(parts))
}

/// With no write-ahead log beside it, nobody has it open, and a plain reader would create one.
fn connect(file: &Path) -> rusqlite::Result<Connection> {
    let mut log = file.as_os_str().to_owned();
    log.push("-wal");
    let name = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let url = format!("file:{name}?immutable={}", u8::from(!Path::new(&log).exists()));
    Connection::open_with_flags(url, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
}

fn sessions(file: &Path) -> rusqlite::Result<Vec<Transcript>> {
    let database = connect(file)?;
    if !database.table_exists(None, "session")? || !database.table_exists(None, "part")? {
        return Ok(Vec::new());
    }
    let mut query = database.prepare(
        "SELECT id, parent_id, directory, time_created, (SELECT count(*) FROM part WHERE session_id = session.id) FROM session",
    )?;
    let session = |row: &rusqlite::Row| {
        let (id, path): (String, _) = (row.get(0)?, file.to_owned());
        let facts = (row.get(1)?, row.get(2)?, Time(row.get::<_, i64>(3)?.unsigned_abs()));
        let (size, transcript) =
            (row.get::<_, i64>(4)?.unsigned_abs() * PART_BYTES, transcript(id.clone(), file, facts));
        let open = move || Ok(Box::new(io::Cursor::new(parts(&path, &id).map_err(io::Error::other)?)) as _);
        Ok(Transcript { size, open: Box::new(open), ..transcript })
    };
    query.query_map([], session)?.collect()
}

/// A guess that serves progress. The true sizes would take a scan of the whole database.
const PART_BYTES: u64 = 1024;

/// A session's parts that may be calls, one a line.
fn parts(file: &Path, session: &str) -> rusqlite::Result<Vec<u8>> {
    let (database, mut lines) = (connect(file)?, Vec::new());
    let mut query =
        database.prepare("SELECT data FROM part WHERE session_id = ?1 ORDER BY time_created, id")?;
    let mut rows = query.query([session])?;
    while let Some(row) = rows.next()? {
        let part = row.get_ref(0)?.as_bytes().unwrap_or_default();
        let text = crate::json::decode(part);
        if !Object::parse(&text).is_ok_and(|part| tool(&part).is_none()) {
            lines.extend(part.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }).chain(*b"\n"));
        }
    }
    Ok(lines)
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

    fn read(&mut self, part: &Object, cwd: &Path, calls: &mut Vec<Heard>) -> bool {
        let Some(call) = read(part, cwd) else {
            // A call has no time until it starts.
            return part.has("type")
                && (tool(part).is_none() || part.object("state").is("status", "pending"));
        };
        if call.began >= self.began {
            if call.outcome == Outcome::Pending { &mut self.unfinished } else { calls }.push(call);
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
    let ending = ending(&state);
    let outcome = match state.text("status").as_deref() {
        Some("completed") => ending.outcome,
        Some("error") => Outcome::Failed,
        _ => Outcome::Pending,
    };
    Some(call.end(time.time("end"), outcome, || ending.output))
}
