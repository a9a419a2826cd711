//! Finds transcripts, tells whose they are from their first records, and groups them.

use super::conversation::Conversation;
use super::lines::{Line, Lines};
use super::transcript::{Sample, Transcript, open_lines};
use crate::Agent;
use crate::json::{self, Object};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};
use whodid::host::Workspace;

/// A file that no client knows by so many lines, of at most this length, is no transcript.
const SAMPLE_LINES: [usize; 3] = [1, 16, 256];
const LONGEST_LINE: u64 = 64 << 20;

/// Transcripts that are ready to import.
#[derive(Default)]
pub struct Found {
    pub(super) conversations: Vec<Conversation>,
    pub(super) unreadable: Vec<Unreadable>,
}

/// A file or a folder that can't be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {error}", file.display())]
pub struct Unreadable {
    /// Its path.
    pub file: PathBuf,
    /// Why.
    pub error: io::Error,
}

impl Found {
    /// The transcripts of `agents` in these files and folders. Each must hold some. This blocks.
    pub fn at(paths: &[PathBuf], agents: &[Agent], here: &Workspace) -> Result<Self, Unreadable> {
        let mut search = Search::new(here);
        for path in paths {
            let (found, failed) = (search.transcripts.len(), search.unreadable.len());
            search.visit(path, agents);
            // A session's subagents are in a folder beside its file.
            Some(path.with_extension(""))
                .filter(|beside| beside != path && beside.is_dir())
                .inspect(|beside| search.visit(beside, agents));
            if search.transcripts.len() == found {
                let error = io::Error::other("no transcript is there");
                return Err(search
                    .unreadable
                    .drain(failed..)
                    .next()
                    .unwrap_or(Unreadable { file: path.clone(), error }));
            }
        }
        Ok(search.group(Some(here.folder.as_path())))
    }

    /// The transcripts of `agents` in their own folders, for the user whose home is `home`. This blocks.
    pub fn at_home(home: &Path, agents: &[Agent], here: &Workspace) -> Self {
        let mut search = Search::new(here);
        for &agent in agents {
            for place in (agent.client().history.places)(home).iter().filter(|place| place.exists()) {
                search.visit(place, &[agent]);
            }
        }
        search.group(None)
    }

    /// Keeps the conversations that began in the repository of `here`, or else below its folder.
    pub async fn keep_within(&mut self, here: &Workspace) {
        let mut is_within = HashMap::new();
        for Conversation { folder, .. } in &self.conversations {
            if !is_within.contains_key(folder) {
                let nearest = folder.ancestors().find(|above| above.is_dir()).unwrap_or(folder);
                let found = whodid::workspace_of(nearest).await.is_ok_and(|found| match found.repository {
                    Some(_) => found.project() == here.project(),
                    None => found.folder.is_within(&here.folder),
                });
                is_within.insert(folder.clone(), found);
            }
        }
        self.conversations.retain(|conversation| is_within[&conversation.folder]);
    }
}

struct Search<'a> {
    here: &'a Path,
    transcripts: Vec<Transcript>,
    unreadable: Vec<Unreadable>,
}

impl<'a> Search<'a> {
    fn new(here: &'a Workspace) -> Self {
        Self { here: here.folder.as_path(), transcripts: Vec::new(), unreadable: Vec::new() }
    }

    fn visit(&mut self, path: &Path, agents: &[Agent]) {
        let visited = path.metadata().and_then(|found| match found.is_dir() {
            true => self.visit_folder(path, agents),
            false if found.is_file() => {
                self.recognise(path, agents).map(|found| self.transcripts.extend(found))
            }
            false => Ok(()),
        });
        self.unreadable.extend(visited.err().map(|error| Unreadable { file: path.into(), error }));
    }

    /// Links to folders are not followed, so there is no cycle.
    fn visit_folder(&mut self, folder: &Path, agents: &[Agent]) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let (entry, kinds) = (entry?, ["jsonl", "json", "zst", "db"]);
            let is_candidate =
                entry.path().extension().is_some_and(|own| kinds.iter().any(|kind| own == *kind));
            if entry.file_type()?.is_dir() || is_candidate && entry.path().is_file() {
                self.visit(&entry.path(), agents);
            }
        }
        Ok(())
    }

    fn recognise(&self, path: &Path, agents: &[Agent]) -> io::Result<Vec<Transcript>> {
        let by_any = |records: &[Object], has_more| {
            let sample = Sample { path, records, has_more, here: self.here };
            let mut answers = agents.iter().map(|agent| (agent.client().history.recognise)(&sample));
            answers.find(|answer| !answer.as_ref().is_ok_and(Vec::is_empty)).transpose()
        };
        if path.extension().is_some_and(|extension| extension == "json")
            && path.metadata()?.len() <= 4 * LONGEST_LINE
        {
            let text = fs::read(path)?;
            if let Ok(whole) = Object::parse(&json::decode(&text)) {
                return Ok(by_any(&[whole], false)?.unwrap_or_default());
            }
        }
        let (mut lines, mut start) = (Lines::new(open_lines(path)?, LONGEST_LINE), Vec::new());
        for wanted in SAMPLE_LINES {
            let mut keep = |line: Line| match line {
                Line::Whole(line) | Line::Last(line) => start.push(json::decode(line).into_owned()),
                Line::TooLong => {}
            };
            for _ in 0..wanted {
                lines.next(&mut keep)?;
            }
            if let Some(found) = by_any(
                &Vec::from_iter(start.iter().filter_map(|line| Object::parse(line).ok())),
                wanted < SAMPLE_LINES[2],
            )? {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    /// A conversation whose folder is not known worked in `fallback`, or else is left out.
    fn group(mut self, fallback: Option<&Path>) -> Found {
        self.transcripts.sort_by(|a, b| (a.began, &a.id, &a.file).cmp(&(b.began, &b.id, &b.file)));
        self.transcripts.dedup_by(|a, b| (&a.id, &a.file) == (&b.id, &b.file));
        let above = |transcript: &Transcript| transcript.root.clone().or(transcript.parent.clone());
        let parents: HashMap<_, _> =
            self.transcripts.iter().map(|own| ((own.agent, own.id.clone()), above(own))).collect();
        let mut groups = BTreeMap::<_, Vec<Transcript>>::new();
        for transcript in self.transcripts {
            let parent = |id: &str| parents.get(&(transcript.agent, id.into()))?.clone();
            let root = above(&transcript).or(Some(transcript.id.clone()));
            let root = crate::clients::descent(root, parent).swap_remove(0);
            groups.entry((transcript.agent, root)).or_default().push(transcript);
        }
        let conversation = |((agent, root), transcripts): ((Agent, String), Vec<Transcript>)| {
            let own = transcripts.iter().filter(|own| own.id == root).chain(&transcripts);
            let folder = own.filter_map(|own| own.cwd.as_deref()).chain(fallback).next()?.to_owned();
            Some(Conversation { agent, root, folder, transcripts })
        };
        let mut conversations: Vec<_> = groups.into_iter().filter_map(conversation).collect();
        // A fork that does not name its source has the same first time, and is the younger file.
        conversations.sort_by_cached_key(|Conversation { transcripts, .. }| {
            let made = transcripts[0]
                .file
                .metadata()
                .and_then(|found| found.created().or_else(|_| found.modified()));
            (transcripts[0].began, made.ok())
        });
        Found { conversations, unreadable: self.unreadable }
    }
}
