//! What each client's adapter gives the importer.

use crate::Agent;
use crate::call::{Edit, Effect, FileEdit};
use crate::json::{self, Object};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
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
    pub path: &'a Path,
    /// Its first records, or the one object that is the whole file.
    pub records: &'a [Object<'a>],
    /// Whether a longer sample follows if no client knows this one.
    pub has_more: bool,
    /// The workspace that the user is in.
    pub here: &'a Path,
}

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
    pub file: PathBuf,
    /// Bytes to read.
    pub size: u64,
    /// Gives its records, one a line.
    pub open: Box<dyn FnOnce() -> io::Result<Box<dyn BufRead>> + Send>,
    pub reader: Box<dyn Reader>,
}

impl Transcript {
    /// A conversation that is a file of JSON Lines.
    pub fn new(agent: Agent, id: String, file: &Path, reader: impl Reader + 'static) -> Self {
        let (file, size) = (file.to_owned(), file.metadata().map_or(0, |found| found.len()));
        let (open, reader) = (file.clone(), Box::new(reader));
        let open = Box::new(move || open_lines(&open));
        let (root, parent, cwd, branch, forked_from, began) = Default::default();
        Self { agent, id, root, parent, cwd, branch, forked_from, began, file, size, open, reader }
    }

    /// Takes its records from the one object that is its file.
    pub fn of_document(self, records: fn(&Object) -> Vec<String>) -> Self {
        let file = self.file.clone();
        let open = move || {
            let text = std::fs::read(file)?;
            // A line break in JSON is never inside a string.
            let lines = records(&Object::parse(&json::decode(&text))?)
                .into_iter()
                .map(|record| record.replace('\n', " ") + "\n");
            Ok(Box::new(io::Cursor::new(String::from_iter(lines))) as _)
        };
        Self { open: Box::new(open), ..self }
    }
}

/// Opens a file of JSON Lines, which Codex compresses once it is old.
pub(crate) fn open_lines(path: &Path) -> io::Result<Box<dyn BufRead>> {
    const BUFFER: usize = 128 << 10;
    let file = std::fs::File::open(path)?;
    Ok(match path.extension().is_some_and(|extension| extension == "zst") {
        true => Box::new(BufReader::with_capacity(BUFFER, zstd::Decoder::new(file)?)),
        false => Box::new(BufReader::with_capacity(BUFFER, file)),
    })
}

/// Turns one client's records into calls.
pub(crate) trait Reader: Send {
    /// Whether a search of its bytes shows that a line is of a known kind, and tells of no call.
    /// Most of a transcript is such lines, and they are not parsed.
    fn is_idle(&self, line: &[u8]) -> bool;

    /// Adds the calls that end in `record`. Returns whether its kind is known.
    fn read(&mut self, record: &Object, cwd: &Path, calls: &mut Vec<Heard>) -> bool;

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
    line[start..].split(|&byte| byte == b'"').next().unwrap_or_default()
}

/// A call in a transcript.
pub(crate) struct Heard {
    pub key: String,
    pub route: Route,
    pub began: Time,
    pub ended: Time,
    pub outcome: Outcome,
    pub deed: ToldDeed,
}

impl Heard {
    /// A call that has begun.
    pub fn new(key: String, tool: &str, effect: Effect, began: Time) -> Self {
        let (route, deed) = match effect {
            Effect::Edits(route, edits) => (route, ToldDeed::Files(edits.into_iter().map(told).collect())),
            Effect::Opaque(opaque) => {
                let call = opaque.call(tool, key.as_str().into());
                (opaque.route, ToldDeed::Opaque(call, String::new()))
            }
        };
        Self { key, route, began, ended: began, outcome: Outcome::Pending, deed }
    }

    /// `output` is asked for only if the call is a shell's.
    pub fn end(mut self, time: Option<Time>, outcome: Outcome, output: impl FnOnce() -> String) -> Self {
        if let ToldDeed::Opaque(_, printed) = &mut self.deed
            && self.route == Route::SHELL
        {
            *printed = output();
        }
        Self { ended: time.unwrap_or_default().max(self.began), outcome, ..self }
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
