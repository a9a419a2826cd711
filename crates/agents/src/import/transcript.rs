//! What each client's adapter gives the importer.

use super::listing::{Listed, Tag, has_extension, tag};
use crate::Agent;
use crate::call::{Edit, Effect, FileEdit};
use crate::json::{self, Object};
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use whodid::host::Announced;
use whodid::{Hunk, Outcome, Route, Time, ToldDeed, ToldFile, Verb};

/// How a client keeps its history.
pub(crate) struct History {
    /// The files and folders that hold it, given the user's home.
    pub places: fn(&Path) -> Vec<PathBuf>,
    /// The sessions in a file. There are none if it is not this client's.
    pub recognise: fn(&Sample) -> io::Result<Vec<Transcript>>,
}

/// The start of a file.
pub(crate) struct Sample<'a> {
    pub file: &'a Listed,
    /// Its first records, or the one object that is the whole file.
    pub records: &'a [Object<'a>],
    /// Whether a longer sample follows if no client knows this one.
    pub has_more: bool,
    /// The workspace that the user is in.
    pub here: &'a Path,
}

/// Gives a transcript's records, one a line, from its file.
type Open = dyn FnOnce(&Path) -> io::Result<Box<dyn BufRead>> + Send;

/// The record of one session or subagent, not yet read.
pub(crate) struct Transcript {
    pub agent: Agent,
    pub id: String,
    /// For a subagent, its conversation.
    pub root: Option<String>,
    /// For a subagent, the session or subagent that spawned it.
    pub parent: Option<String>,
    pub cwd: Option<PathBuf>,
    pub branch: Option<String>,
    pub forked_from: Option<String>,
    pub began: Time,
    pub file: Listed,
    pub open: Box<Open>,
    pub reader: Box<dyn Reader>,
}

impl Transcript {
    /// A conversation that is a file of JSON Lines.
    pub fn new(agent: Agent, id: String, file: &Listed, reader: impl Reader + 'static) -> Self {
        Self {
            agent,
            id,
            root: None,
            parent: None,
            cwd: None,
            branch: None,
            forked_from: None,
            began: Time::default(),
            file: file.clone(),
            open: Box::new(|file| open_lines(file, 64 << 10)),
            reader: Box::new(reader),
        }
    }

    /// Takes its records from the one object that is its file.
    pub fn of_document(self, records: for<'a> fn(&Object<'a>) -> Vec<&'a str>) -> Self {
        let open = move |file: &Path| {
            let (text, mut lines) = (std::fs::read(file)?, Vec::new());
            for record in records(&Object::parse(&json::decode(&text))?) {
                push_line(&mut lines, record.as_bytes());
            }
            Ok(Box::new(io::Cursor::new(lines)) as _)
        };
        Self { open: Box::new(open), ..self }
    }

    /// The sessions of its conversation that it names.
    pub(super) fn members(&self) -> impl Iterator<Item = Tag> {
        let ids = [&self.id].into_iter().chain(&self.parent).chain(&self.root);
        ids.map(|id| tag(&[self.agent.as_str().as_bytes(), id.as_bytes()]))
    }
}

/// Adds a record as one line. A line break in JSON is never inside a string.
pub(crate) fn push_line(lines: &mut Vec<u8>, record: &[u8]) {
    lines.extend(record.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    lines.push(b'\n');
}

/// Opens a file of JSON Lines, which Codex compresses once it is old.
pub(super) fn open_lines(path: &Path, buffer: usize) -> io::Result<Box<dyn BufRead>> {
    let file = std::fs::File::open(path)?;
    Ok(match has_extension(path, "zst") {
        true => Box::new(BufReader::with_capacity(buffer, zstd::Decoder::new(file)?)),
        false => Box::new(BufReader::with_capacity(buffer, file)),
    })
}

/// Turns one client's records into calls.
pub(crate) trait Reader: Send {
    /// Whether a search of its bytes shows that a line is of a known kind, and tells of no call.
    /// Most of a transcript is such lines, and they are not parsed.
    fn is_idle(&self, line: &[u8]) -> bool;

    /// Adds the calls that end in `record`. Returns whether its kind is known.
    fn read(&mut self, record: &Object, cwd: &Path, calls: &mut VecDeque<Heard>) -> bool;

    /// The calls that have no result, as `pending`.
    fn unfinished(&mut self) -> Vec<Heard>;
}

/// Whether a line has a `"type"` that is one of `kinds`, at any depth.
pub(crate) fn has_type(line: &[u8], kinds: &[&str]) -> bool {
    static TYPE: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new(r#""type":""#));
    TYPE.find_iter(line).any(|at| {
        let word = string_at(line, at + TYPE.needle().len());
        kinds.iter().any(|kind| kind.as_bytes() == word)
    })
}

/// The bytes from `start` to the next quote.
pub(crate) fn string_at(line: &[u8], start: usize) -> &[u8] {
    let rest = &line[start..];
    &rest[..memchr::memchr(b'"', rest).unwrap_or(rest.len())]
}

/// A call in a transcript.
pub(crate) struct Heard {
    pub key: String,
    pub route: Route,
    pub began: Time,
    pub ended: Time,
    pub outcome: Outcome,
    pub deed: ToldDeed,
    /// About what its command or its paths take in memory.
    pub bytes: usize,
}

impl Heard {
    /// A call that has begun.
    pub fn new(key: String, tool: &str, effect: Effect, began: Time) -> Self {
        let (route, bytes, deed) = match effect {
            Effect::Edits(route, edits) => {
                let bytes = edits.iter().map(|edit| edit.path.as_os_str().len()).sum();
                (route, bytes, ToldDeed::Files(edits.into_iter().map(told).collect()))
            }
            Effect::Opaque(opaque) => {
                let call = opaque.call(tool);
                (opaque.route, opaque.command.len(), ToldDeed::Opaque(call, Vec::new()))
            }
        };
        Self { key, route, began, ended: began, outcome: Outcome::Pending, deed, bytes }
    }

    pub fn end(self, time: Option<Time>, outcome: Outcome) -> Self {
        Self { ended: time.unwrap_or_default().max(self.began), outcome, ..self }
    }

    /// Notes the commits that a shell announced in a field of its result. Few do, and the output of
    /// the others is not decoded.
    pub fn printed(mut self, result: &Object, field: &str) -> Self {
        if let ToldDeed::Opaque(_, announced) = &mut self.deed
            && self.route == Route::SHELL
            && result.raw(field).is_some_and(Announced::may_be_in)
        {
            announced.extend(Announced::in_output(&result.text(field).unwrap_or_default()));
            announced.sort_unstable();
            announced.dedup();
        }
        self
    }

    pub fn files(&mut self) -> &mut [ToldFile] {
        if let ToldDeed::Files(files) = &mut self.deed { files } else { &mut [] }
    }

    /// Adds what the result of an edit of one file says. A file is taken to be new only on its word.
    pub fn refine(&mut self, existed: Option<bool>, hunks: Option<Vec<Hunk>>) {
        if let [file] = self.files() {
            file.existed = existed.or(file.existed);
            file.hunks = if file.existed == Some(false) { file.hunks.take().or(hunks) } else { hunks };
        }
    }
}

fn told(FileEdit { path, edit, moved_to }: FileEdit) -> ToldFile {
    let (verb, existed, hunks) = match edit {
        Edit::Write(content) => (Verb::Write, None, Some(whole(0, lines(&content)))),
        Edit::Unsaid(Verb::Write) => (Verb::Write, None, None),
        Edit::Replace(verb, _) | Edit::Unsaid(verb) => (verb, Some(true), None),
        Edit::Delete => (Verb::Delete, Some(true), None),
    };
    ToldFile { path, verb, existed, hunks, moved_to }
}

pub(crate) fn lines(text: &str) -> u32 {
    let is_unended = !text.is_empty() && !text.ends_with('\n');
    (memchr::memchr_iter(b'\n', text.as_bytes()).count() + usize::from(is_unended))
        .try_into()
        .unwrap_or(u32::MAX)
}

/// The change of a whole file's lines.
pub(crate) fn whole(removed: u32, added: u32) -> Vec<Hunk> {
    Vec::from_iter((removed > 0 || added > 0).then_some(Hunk { start: 0, removed, added }))
}
