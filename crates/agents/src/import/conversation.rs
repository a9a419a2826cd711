//! Reads a conversation's transcripts side by side, so that its subagents' calls fall in place.

use super::Unreadable;
use super::bookmarks::Bookmark;
use super::lines::{Line, Lines};
use super::listing::{Listed, Tag};
use super::transcript::{Heard, Reader, Transcript};
use crate::Agent;
use crate::call::Actor;
use crate::clients::descent;
use crate::json::{self, Object};
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::{io, sync::Arc};
use whodid::{Name, Outcome, SessionId, Time, ToldCall, ToldDeed, ToldSession};

/// Progress is reported after so many bytes.
const PROGRESS_BYTES: u64 = 1 << 20;
/// A piece is full at so many calls or bytes.
const PIECE_CALLS: usize = 512;
const PIECE_BYTES: usize = 128 << 10;

/// The transcripts of one root and its subagents.
pub(super) struct Conversation {
    pub agent: Agent,
    pub root: String,
    pub folder: PathBuf,
    pub project: Option<Tag>,
    /// Oldest first.
    pub transcripts: Vec<Transcript>,
}

/// A conversation's next calls.
#[derive(Default)]
pub(super) struct Piece {
    pub calls: Vec<ToldCall>,
    /// About what their text takes in memory.
    pub bytes: usize,
    /// The last piece has this.
    pub end: Option<End>,
}

/// How the reading of a conversation went.
pub(super) struct End {
    pub transcripts: u64,
    pub skipped: u64,
    pub unreadable: Vec<Unreadable>,
    /// There is none if reading the same files again could give more.
    pub bookmark: Option<Bookmark>,
}

impl Conversation {
    pub fn root_id(&self) -> SessionId {
        self.actor(&self.root).id()
    }

    pub fn stamps(&self) -> Vec<Tag> {
        self.transcripts.iter().map(|transcript| transcript.file.stamp).collect()
    }

    /// Its bookmark, with nothing counted yet.
    pub fn bookmark(&self) -> Bookmark {
        let mut members: Vec<_> = self.transcripts.iter().flat_map(Transcript::members).collect();
        members.sort_unstable();
        members.dedup();
        let (root, project, stamps) = (self.root_id(), self.project, self.stamps());
        Bookmark { root, project, stamps, members, calls: 0, skipped: 0, receipts: None }
    }

    pub fn size(&self) -> u64 {
        self.transcripts.iter().map(|transcript| transcript.file.size).sum()
    }

    /// The most bytes that reading it holds at once, if all its transcripts are open.
    pub fn held(&self) -> u64 {
        self.transcripts.iter().map(|transcript| transcript.file.held()).sum()
    }

    fn actor(&self, id: &str) -> Actor {
        Actor {
            agent: self.agent,
            root: self.root.clone(),
            subagents: Vec::from_iter((id != self.root).then(|| id.into())),
        }
    }

    /// The session of each transcript. An ancestor whose own is missing stands in by its id.
    fn sessions(&self) -> Vec<Arc<ToldSession>> {
        let by_id: HashMap<_, _> =
            self.transcripts.iter().rev().map(|transcript| (&*transcript.id, transcript)).collect();
        let session = |transcript: &Transcript| {
            let parent = |id: &str| by_id.get(id)?.parent.clone().filter(|parent| *parent != self.root);
            let below = descent(Some(transcript.id.clone()).filter(|id| *id != self.root), parent);
            let one = |parent, id: &String| {
                let own = by_id.get(&**id);
                let source = own.and_then(|own| own.forked_from.as_ref());
                Arc::new(ToldSession {
                    id: self.actor(id).id(),
                    parent,
                    folder: own.and_then(|own| own.cwd.clone()).unwrap_or_else(|| self.folder.clone()),
                    branch: own.and_then(|own| own.branch.as_deref()).map(Name::new),
                    forked_from: source.map(|source| format!("{}:{source}", self.agent).into()),
                    began: own.map_or(transcript.began, |own| own.began),
                })
            };
            below.iter().fold(one(None, &self.root), |parent, id| one(Some(parent), id))
        };
        self.transcripts.iter().map(session).collect()
    }

    /// Gives its calls in the order in which they ended, for as long as `give` returns true.
    pub fn read(self, longest: u64, progress: &dyn Fn(u64), give: &dyn Fn(Piece) -> bool) {
        let is_settled = self.transcripts.iter().all(|transcript| transcript.file.is_settled());
        let (transcripts, bookmark) = (self.transcripts.len() as u64, is_settled.then(|| self.bookmark()));
        let mut end = End { transcripts, skipped: 0, unreadable: Vec::new(), bookmark };
        let sessions = self.sessions();
        let mut waiting = self.transcripts.into_iter().zip(sessions).peekable();
        let (mut open, mut piece, mut calls) = (Vec::<Source>::new(), Piece::default(), 0);
        loop {
            open.retain_mut(|source| source.fill(progress, &mut end));
            let first = open.iter_mut().min_by_key(|source| source.next_time());
            // A transcript is opened when its time comes, so few files are open at once.
            let now = first.as_ref().map(|source| source.next_time());
            let is_due = |(next, _): &(Transcript, _)| now.is_none_or(|now| next.began <= now);
            if let Some((transcript, session)) = waiting.next_if(is_due) {
                let file = transcript.file.path.clone();
                match Source::open(transcript, session, longest) {
                    Ok(source) => open.push(source),
                    Err(error) => end.unreadable.push(Unreadable { file, error }),
                }
                continue;
            }
            let Some(source) = first else { break };
            source.move_next_to(&mut piece);
            calls += 1;
            let is_full = piece.calls.len() >= PIECE_CALLS || piece.bytes >= PIECE_BYTES;
            if is_full && !give(std::mem::take(&mut piece)) {
                return;
            }
        }
        let bookmark = end.bookmark.filter(|_| end.unreadable.is_empty());
        end.bookmark = bookmark.map(|bookmark| Bookmark { calls, skipped: end.skipped, ..bookmark });
        give(Piece { end: Some(end), ..piece });
    }
}

/// A transcript that is being read.
struct Source {
    session: Arc<ToldSession>,
    file: Listed,
    /// `None` once its end is reached.
    lines: Option<Lines>,
    reader: Box<dyn Reader>,
    ready: VecDeque<Heard>,
    read: u64,
    /// How much of that progress has been told of. It is told of exactly the listed size in all.
    reported: u64,
}

impl Source {
    fn open(transcript: Transcript, session: Arc<ToldSession>, longest: u64) -> io::Result<Self> {
        let Transcript { file, open, reader, .. } = transcript;
        let lines = Some(Lines::new(open(&file.path)?, longest));
        Ok(Self { session, file, lines, reader, ready: VecDeque::new(), read: 0, reported: 0 })
    }

    fn next_time(&self) -> Time {
        self.ready.front().map_or(Time(0), |call| call.ended)
    }

    fn move_next_to(&mut self, piece: &mut Piece) {
        if let Some(Heard { key, route, began, ended, outcome, deed, bytes }) = self.ready.pop_front() {
            let (session, key) = (self.session.clone(), key.into());
            piece.calls.push(ToldCall { session, key, route, began, ended, outcome, deed });
            piece.bytes += bytes;
        }
    }

    /// Reads until a call is ready. Returns whether one is.
    fn fill(&mut self, progress: &dyn Fn(u64), end: &mut End) -> bool {
        while self.ready.is_empty()
            && let Some(lines) = &mut self.lines
        {
            let length = lines.next(|line| {
                let is_understood = read(&mut *self.reader, line, &self.session.folder, &mut self.ready);
                end.skipped += u64::from(!is_understood);
            });
            match length {
                Ok(0) => self.finish(end),
                Ok(length) => self.read = (self.read + length as u64).min(self.file.size),
                Err(error) => {
                    end.unreadable.push(Unreadable { file: self.file.path.clone(), error });
                    self.finish(end);
                }
            }
            if self.lines.is_none() || self.read - self.reported >= PROGRESS_BYTES {
                progress(self.read - self.reported);
                self.reported = self.read;
            }
        }
        !self.ready.is_empty()
    }

    /// An edit that may yet end is left for the next import. An opaque call stays open for it.
    fn finish(&mut self, end: &mut End) {
        (self.lines, self.read) = (None, self.file.size);
        let mut calls = self.reader.unfinished();
        calls.sort_by(|a, b| (a.began, &a.key).cmp(&(b.began, &b.key)));
        if !calls.is_empty() && self.file.is_live() {
            end.bookmark = None;
            calls.retain(|call| matches!(call.deed, ToldDeed::Opaque(..)));
        } else {
            calls.iter_mut().for_each(|call| call.outcome = Outcome::Interrupted);
        }
        self.ready.extend(calls);
    }
}

/// Returns whether the line is understood.
fn read(reader: &mut dyn Reader, line: Line, cwd: &Path, calls: &mut VecDeque<Heard>) -> bool {
    let (line, may_be_torn) = match line {
        Line::Whole(line) => (line.trim_ascii(), false),
        Line::Last(line) => (line.trim_ascii(), true),
        Line::TooLong => return false,
    };
    if line.is_empty() || line.ends_with(b"}") && reader.is_idle(line) {
        return true;
    }
    let text = json::decode(line);
    match Object::split(&text) {
        Some(record) => reader.read(&record, cwd, calls),
        None => may_be_torn || text == "\u{feff}",
    }
}
