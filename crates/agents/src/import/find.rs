//! Tells whose each file is from its first records, and groups transcripts into conversations.

use super::bookmarks::{Bookmark, Bookmarks};
use super::conversation::Conversation;
use super::lines::{Line, Lines};
use super::listing::{Listed, Listing, Tag, tag};
use super::transcript::{Sample, Transcript, open_lines};
use super::{Request, Source, Summary, Unreadable, ordered};
use crate::Agent;
use crate::clients::descent;
use crate::json::{self, Object};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};
use whodid::host::Workspace;

/// A sample grows by so many lines. A file that no client knows by then is no transcript.
const SAMPLE_LINES: [usize; 4] = [2, 8, 32, 256];
/// A thread samples so many files at a time.
const FILES_PER_JOB: usize = 64;

/// The conversations to read, oldest first, and the counts of those that need no reading.
pub(super) struct Found {
    pub conversations: Vec<Conversation>,
    pub summary: Summary,
}

/// A path that the user gave, or in which a client keeps its history.
struct Place<'a> {
    path: PathBuf,
    agents: &'a [Agent],
    listing: Listing,
    has_transcript: bool,
}

/// This blocks.
pub(super) fn find(request: &Request, bookmarks: &Bookmarks, longest: u64) -> Result<Found, Unreadable> {
    let mut search = Search { request, longest, places: places(request), transcripts: Vec::new() };
    let unchanged = search.recognise_changed(bookmarks);
    let mut summary = Summary::default();
    unchanged.iter().for_each(|bookmark| bookmark.count_in(&mut summary));
    let is_given = matches!(request.source, Source::Paths(_));
    for Place { path, listing, has_transcript, .. } in search.places {
        if is_given && !has_transcript {
            let nothing = Unreadable { file: path, error: io::Error::other("no transcript is there") };
            return Err(listing.unreadable.into_iter().next().unwrap_or(nothing));
        }
        summary.unreadable.extend(listing.unreadable);
    }

    let (mut conversations, mut workspaces) = (Vec::new(), HashMap::new());
    for mut conversation in group(search.transcripts, is_given.then(|| request.here.folder.as_path())) {
        let folder = &conversation.folder;
        let workspace = workspaces.entry(folder.clone()).or_insert_with(|| nearest_workspace(folder));
        if !request.covers(workspace.as_ref()) {
            continue;
        }
        conversation.project = workspace.as_ref().map(project_tag);
        // A database's sessions are known only now that it has been opened.
        match bookmarks.by_root.get(&conversation.root_id()) {
            Some(bookmark) if bookmark.stamps == conversation.stamps() => bookmark.count_in(&mut summary),
            _ => conversations.push(conversation),
        }
    }
    Ok(Found { conversations, summary })
}

fn places(request: &Request) -> Vec<Place<'_>> {
    let place = |path: PathBuf, agents| {
        let mut listing = Listing::default();
        listing.add(path.clone());
        // A session's subagents are in a folder beside its file.
        let beside = path.with_extension("");
        if path.is_file() && beside.is_dir() {
            listing.add(beside);
        }
        Place { path, agents, listing, has_transcript: false }
    };
    let mut places = Vec::new();
    match &request.source {
        Source::Paths(paths) => {
            places.extend(paths.iter().map(|path| place(path.clone(), &request.agents[..])))
        }
        Source::Home(home) | Source::HomeForHere(home) => {
            for agent in &request.agents {
                let paths = (agent.client().history.places)(home).into_iter().filter(|path| path.exists());
                places.extend(paths.map(|path| place(path, std::slice::from_ref(agent))));
            }
        }
    }
    places
}

impl Request {
    fn covers(&self, workspace: Option<&Workspace>) -> bool {
        match (&self.source, workspace) {
            (Source::Paths(_) | Source::Home(_), _) => true,
            (_, Some(found)) if found.repository.is_some() => found.project() == self.here.project(),
            (_, Some(found)) => found.folder.is_within(&self.here.folder),
            (_, None) => false,
        }
    }
}

/// A folder that is gone belongs to the workspace that held it.
fn nearest_workspace(folder: &Path) -> Option<Workspace> {
    let nearest = folder.ancestors().find(|above| above.is_dir()).unwrap_or(folder);
    tokio::runtime::Handle::current().block_on(whodid::internal::workspace_of(nearest)).ok()
}

fn project_tag(workspace: &Workspace) -> Tag {
    tag(&[workspace.project().as_path().as_os_str().as_encoded_bytes()])
}

struct Search<'a> {
    request: &'a Request,
    longest: u64,
    places: Vec<Place<'a>>,
    transcripts: Vec<Transcript>,
}

impl Search<'_> {
    /// Recognises each file but those of unchanged conversations, and returns their bookmarks.
    fn recognise_changed<'b>(&mut self, bookmarks: &'b Bookmarks) -> Vec<&'b Bookmark> {
        let files = self.places.iter().flat_map(|place| &place.listing.files);
        let listed: HashSet<_> = files.map(|file| file.stamp).collect();
        let (Request { agents, source, here }, project) = (self.request, project_tag(&self.request.here));
        let is_wanted = |bookmark: &Bookmark| {
            let agent = bookmark.root.as_str().split(':').next().and_then(Agent::named);
            let is_anywhere = !matches!(source, Source::HomeForHere(_));
            agent.is_some_and(|agent| agents.contains(&agent))
                && (is_anywhere || bookmark.project == Some(project))
        };
        let is_unchanged = |bookmark: &&Bookmark| bookmark.stamps.iter().all(|stamp| listed.contains(stamp));
        let unchanged: Vec<_> =
            bookmarks.by_root.values().filter(is_unchanged).filter(|own| is_wanted(own)).collect();
        let stamps = |bookmarks: &[&Bookmark]| -> HashSet<Tag> {
            bookmarks.iter().flat_map(|bookmark| bookmark.stamps.iter().copied()).collect()
        };
        let set_aside = stamps(&unchanged);
        for place in &mut self.places {
            place.has_transcript = place.listing.files.iter().any(|file| set_aside.contains(&file.stamp));
        }
        self.recognise(here, |stamp| !set_aside.contains(stamp));

        // A conversation that has a new transcript is read whole, so that its calls fall in place.
        let named: HashSet<_> = self.transcripts.iter().flat_map(Transcript::members).collect();
        let (grown, unchanged): (Vec<_>, _) =
            unchanged.into_iter().partition(|own| own.members.iter().any(|member| named.contains(member)));
        let wanted = stamps(&grown);
        self.recognise(here, |stamp| wanted.contains(stamp));
        unchanged
    }

    fn recognise(&mut self, here: &Workspace, is_wanted: impl Fn(&Tag) -> bool) {
        let mut files = Vec::new();
        for (number, place) in self.places.iter().enumerate() {
            let wanted = place.listing.files.iter().filter(|file| is_wanted(&file.stamp));
            files.extend(wanted.map(|file| (number, place.agents, file.clone())));
        }
        let (here, longest) = (here.folder.as_path(), self.longest);
        let one = |(place, agents, file): &(usize, &[Agent], Listed)| {
            let found = sessions_in(file, agents, here, longest);
            (*place, found.map_err(|error| Unreadable { file: file.path.clone(), error }))
        };
        let take = |answers: Vec<(usize, Result<Vec<Transcript>, _>)>| {
            for (place, answer) in answers {
                match answer {
                    Ok(found) => {
                        self.places[place].has_transcript |= !found.is_empty();
                        self.transcripts.extend(found);
                    }
                    Err(unreadable) => self.places[place].listing.unreadable.push(unreadable),
                }
            }
            true
        };
        let jobs = files.chunks(FILES_PER_JOB).collect();
        let holds = |files: &&[(_, _, Listed)]| files.iter().map(|(.., file)| file.held()).fold(0, u64::max);
        ordered::run(jobs, holds, |files, give| _ = give(files.iter().map(one).collect()), take);
    }
}

/// The sessions in a file, as the first of `agents` that knows it tells them.
fn sessions_in(file: &Listed, agents: &[Agent], here: &Path, longest: u64) -> io::Result<Vec<Transcript>> {
    let ask = |records: &[Object], has_more| -> io::Result<Vec<Transcript>> {
        for agent in agents {
            let found = (agent.client().history.recognise)(&Sample { file, records, has_more, here })?;
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    };
    if file.is_document() {
        // It is one record, and is held whole as a line is.
        if file.size > longest {
            return Err(io::Error::other(format!(
                "a .json transcript is read whole, and this one is larger than the payload limit of {longest} bytes; \
                 raise payload under [limits] in whodid's config.toml"
            )));
        }
        let bytes = fs::read(&file.path)?;
        let text = json::decode(&bytes);
        let flaw = match Object::parse(&text) {
            Ok(whole) => return ask(&[whole], false),
            Err(flaw) => flaw,
        };
        // With a whole record on its first line it is JSON Lines, whatever its name.
        let is_lines = text.lines().find(|line| !line.trim().is_empty()).and_then(Object::split).is_some();
        if !is_lines && !ask(&[Object::parse_start(&text)], false)?.is_empty() {
            return Err(io::Error::other(format!("the transcript is damaged or cut short: {flaw}")));
        }
    }
    let (mut lines, mut start) = (Lines::new(open_lines(&file.path, 16 << 10)?, longest), Vec::new());
    let mut bytes = 0;
    for (step, more) in SAMPLE_LINES.into_iter().enumerate() {
        let mut has_more = true;
        for _ in 0..more {
            let length = lines.next(|line| match line {
                Line::Whole(line) | Line::Last(line) => {
                    bytes += line.len() as u64;
                    start.push(json::decode(line).into_owned());
                }
                Line::TooLong => {}
            })?;
            has_more = length > 0 && bytes < longest;
            if !has_more {
                break;
            }
        }
        has_more &= step + 1 < SAMPLE_LINES.len();
        let found = ask(&Vec::from_iter(start.iter().filter_map(|line| Object::split(line))), has_more)?;
        if !found.is_empty() || !has_more {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

/// A conversation whose folder is not known worked in `fallback`, or else is left out.
fn group(mut transcripts: Vec<Transcript>, fallback: Option<&Path>) -> Vec<Conversation> {
    transcripts.sort_by(|a, b| (a.began, &a.id, &a.file.path).cmp(&(b.began, &b.id, &b.file.path)));
    transcripts.dedup_by(|a, b| (&a.id, &a.file.path) == (&b.id, &b.file.path));
    let above = |transcript: &Transcript| transcript.root.clone().or_else(|| transcript.parent.clone());
    let parents: HashMap<_, _> =
        transcripts.iter().map(|own| ((own.agent, own.id.clone()), above(own))).collect();
    let mut groups = BTreeMap::<_, Vec<Transcript>>::new();
    for transcript in transcripts {
        let parent = |id: &str| parents.get(&(transcript.agent, id.into()))?.clone();
        let start = above(&transcript).unwrap_or_else(|| transcript.id.clone());
        let root = descent(Some(start), parent).swap_remove(0);
        groups.entry((transcript.agent, root)).or_default().push(transcript);
    }
    let conversation = |((agent, root), transcripts): ((Agent, String), Vec<Transcript>)| {
        let own_first = transcripts.iter().filter(|own| own.id == root).chain(&transcripts);
        let folder = own_first.filter_map(|own| own.cwd.as_deref()).chain(fallback).next()?.to_owned();
        Some(Conversation { agent, root, folder, project: None, transcripts })
    };
    let mut conversations: Vec<_> = groups.into_iter().filter_map(conversation).collect();
    // A fork that does not name its source has the same first time, and is the younger file.
    conversations
        .sort_by_key(|Conversation { transcripts, .. }| (transcripts[0].began, transcripts[0].file.made));
    conversations
}
