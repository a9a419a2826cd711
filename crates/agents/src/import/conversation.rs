//! Reads a conversation's transcripts side by side, so that its subagents' calls fall in place.

use super::lines::{Line, Lines};
use super::transcript::{Heard, Reader, Transcript};
use super::{Summary, Unreadable};
use crate::Agent;
use crate::call::Actor;
use crate::clients::descent;
use crate::json::{self, Object};
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::{io, sync::Arc, time::Duration};
use whodid::{Name, Outcome, SessionId, Time, ToldCall, ToldDeed, ToldSession};

/// A transcript that changed this recently may still be written, so its open calls may yet end.
const STILL_LIVE: Duration = Duration::from_secs(10 * 60);
/// Progress is reported after so many bytes.
const PROGRESS_BYTES: u64 = 1 << 20;

/// The transcripts of one root and its subagents.
pub(super) struct Conversation {
    pub agent: Agent,
    pub root: String,
    pub folder: PathBuf,
    /// Oldest first.
    pub transcripts: Vec<Transcript>,
}

impl Conversation {
    pub fn root_id(&self) -> SessionId {
        self.actor(&self.root).id()
    }

    pub fn size(&self) -> u64 {
        self.transcripts.iter().map(|transcript| transcript.size).sum()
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

    /// Gives `take` each call, in the order in which they ended, for as long as it returns true.
    pub fn read(
        self,
        longest: u64,
        progress: &dyn Fn(u64),
        summary: &mut Summary,
        take: &mut dyn FnMut(ToldCall) -> bool,
    ) -> bool {
        let sessions = self.sessions();
        let (mut waiting, mut open) =
            (self.transcripts.into_iter().zip(sessions).peekable(), Vec::<Source>::new());
        loop {
            open.retain_mut(|source| source.fill(progress, summary));
            let first = open.iter_mut().min_by_key(|source| source.next_time());
            // A transcript is opened when its time comes, so few files are open at once.
            let now = first.as_ref().map(|source| source.next_time());
            if let Some((transcript, session)) =
                waiting.next_if(|(next, _)| now.is_none_or(|now| next.began <= now))
            {
                let file = transcript.file.clone();
                match Source::open(transcript, session, longest) {
                    Ok(source) => open.push(source),
                    Err(error) => summary.unreadable.push(Unreadable { file, error }),
                }
                summary.transcripts += 1;
            } else if let Some(call) = first.and_then(Source::pop) {
                if !take(call) {
                    return false;
                }
            } else {
                return true;
            }
        }
    }
}

/// A transcript that is being read.
struct Source {
    session: Arc<ToldSession>,
    file: PathBuf,
    /// `None` once its end is reached.
    lines: Option<Lines>,
    reader: Box<dyn Reader>,
    ready: VecDeque<Heard>,
    /// Bytes of its size that progress has not been told of, and how many of those have been read.
    untold: (u64, u64),
}

impl Source {
    fn open(transcript: Transcript, session: Arc<ToldSession>, longest: u64) -> io::Result<Self> {
        let Transcript { file, size, open, reader, .. } = transcript;
        Ok(Self {
            session,
            file,
            lines: Some(Lines::new(open()?, longest)),
            reader,
            ready: VecDeque::new(),
            untold: (size, 0),
        })
    }

    fn next_time(&self) -> Time {
        self.ready.front().map_or(Time(0), |call| call.ended)
    }

    fn pop(&mut self) -> Option<ToldCall> {
        let Heard { key, route, began, ended, outcome, deed } = self.ready.pop_front()?;
        Some(ToldCall { session: self.session.clone(), key: key.into(), route, began, ended, outcome, deed })
    }

    /// Reads until a call is ready. Returns whether one is.
    fn fill(&mut self, progress: &dyn Fn(u64), summary: &mut Summary) -> bool {
        while self.ready.is_empty()
            && let Some(lines) = &mut self.lines
        {
            let (reader, mut calls) = (&mut *self.reader, Vec::new());
            let length = lines.next(|line| {
                summary.skipped += u64::from(!read(reader, line, &self.session.folder, &mut calls))
            });
            self.ready.extend(calls);
            let length = length.unwrap_or_else(|error| {
                summary.unreadable.push(Unreadable { file: self.file.clone(), error });
                0
            });
            let (left, unreported) = &mut self.untold;
            *unreported += length as u64;
            if length == 0 || *unreported >= PROGRESS_BYTES {
                let more = if length == 0 { *left } else { std::mem::take(unreported).min(*left) };
                *left -= more;
                progress(more);
            }
            if length == 0 {
                self.finish();
            }
        }
        !self.ready.is_empty()
    }

    /// An edit that may yet end is left for the next import. An opaque call stays open for it.
    fn finish(&mut self) {
        self.lines = None;
        let changed = self.file.metadata().and_then(|found| found.modified());
        let is_live = changed.is_ok_and(|time| time.elapsed().unwrap_or_default() < STILL_LIVE);
        let mut calls = self.reader.unfinished();
        calls.sort_by(|a, b| (a.began, &a.key).cmp(&(b.began, &b.key)));
        for call in calls {
            match (is_live, &call.deed) {
                (true, ToldDeed::Files(_)) => {}
                (true, ToldDeed::Opaque(..)) => self.ready.push_back(call),
                (false, _) => self.ready.push_back(Heard { outcome: Outcome::Interrupted, ..call }),
            }
        }
    }
}

/// Returns whether the line is understood.
fn read(reader: &mut dyn Reader, line: Line, cwd: &Path, calls: &mut Vec<Heard>) -> bool {
    let (line, may_be_torn) = match line {
        Line::Whole(line) => (line.trim_ascii(), false),
        Line::Last(line) => (line.trim_ascii(), true),
        Line::TooLong => return false,
    };
    if line.is_empty() || line.ends_with(b"}") && reader.is_idle(line) {
        return true;
    }
    let text = json::decode(line);
    match Object::parse(&text) {
        Ok(record) => reader.read(&record, cwd, calls),
        Err(_) => may_be_torn || text == "\u{feff}",
    }
}
