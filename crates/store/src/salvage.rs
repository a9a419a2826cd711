//! Copies what is intact in a damaged store to a new one, and marks the loss as gaps.

use crate::carve::{Carving, Piece};
use crate::copy::Copy;
use crate::disk::Access;
use crate::journal::{Header, Journal};
use crate::layout::{JOURNAL, Layout, found};
use crate::link::{Chain, Link, OpenLink};
use crate::{Blobs, Error, Options, Progress, Result, error::contain, markers};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;
use std::path::Path;
use whodid_events::*;

exposed! {
    /// What a salvage copied.
    #[derive(Default)]
    pub struct Salvaged {
        /// The events that were intact.
        pub events: u64,
        /// The events that are known to be lost.
        pub lost: u64,
        /// Whether the end of the log can't be told, so that newer ones may be lost too.
        pub end_unknown: bool,
        /// The roots that may have lost events. Each has a gap now.
        pub gaps: u64,
        /// The sessions whose start is lost. Each is now named `salvaged:` and its first position.
        pub renamed: u64,
    }
}

/// Makes a store in `into` of every event in `damaged` that its hash chain proves intact, at the same
/// positions. It only reads `damaged`, and does not open it as a store.
pub fn salvage(
    damaged: &Path,
    into: &Path,
    options: &Options,
    now: Time,
    report: &(dyn Fn(Progress) + Sync),
) -> Result<Salvaged> {
    let (from, to) = (Layout::at(options.disk.clone(), damaged)?, Layout::at(options.disk.clone(), into)?);
    if let Err(Error::Newer) = from.is_created() {
        return Err(Error::Newer);
    }
    contain(|| {
        let (header, end) = journal_end(&from);
        let generations = from.generations()?;
        // Of two files, the later may be a repack that never ended.
        let generation = header.map(|header| header.generation).or(generations.into_iter().min());
        let names = generation.map(Layout::log_name).into_iter().chain([JOURNAL.into()]);
        let files = names.filter_map(|name| found(from.file(name, Access::Read)).transpose());
        let carving = Carving::of(files.collect::<Result<_, _>>()?)?;
        let survey = Survey::of(&carving, end)?;
        let mut salvaged = survey.salvaged.clone();
        to.create_filled(None, || {
            let mut rewrite = Rewrite { copy: Copy::new(&to, 1, &[])?, chains: HashMap::default() };
            salvaged.gaps = rewrite.copy(&carving, survey, now)?;
            rewrite.copy.build(options, report)?;
            Blobs::new(&from).copy_to(Blobs::new(&to))?;
            markers::pending(damaged)?.iter().try_for_each(|marker| markers::leave(into, &marker.note))?;
            Ok(rewrite.copy.through)
        })?;
        Ok(salvaged)
    })
}

/// The journal's header and the last acknowledged position, as far as each can be trusted.
fn journal_end(layout: &Layout) -> (Option<Header>, Option<Position>) {
    let Ok(journal) = Journal::open(layout, Access::Read) else { return (None, None) };
    let Ok(Some(header)) = journal.header() else { return (None, None) };
    let (mut seen, mut links) = (Header::at(header.generation, header.base), Vec::new());
    let is_whole = journal.read_on(&mut seen, header.synced, &mut links).unwrap_or(false)
        && journal.read_uncounted(&mut seen, &mut links).is_ok();
    let last = Link::each(&links).map_while(Result::ok).last().map_or(header.base, |(link, _)| link.last());
    (Some(header), is_whole.then_some(last))
}

/// What is left, and what must be made up for.
#[derive(Default)]
struct Survey {
    salvaged: Salvaged,
    end: Position,
    /// How many losses came before each root's last link. A later one may have held more of the root.
    roots: BTreeMap<RootNo, u64>,
    losses: u64,
    /// Roots whose chain has a link missing.
    broken: HashSet<RootNo>,
    /// The workspace of each session whose start is intact.
    started: HashMap<SessionNo, Workspace>,
    /// The root of each other session, the time of its first event, and where it seems to have worked.
    unstarted: BTreeMap<SessionNo, (RootNo, Time, Option<CanonicalPath>)>,
}

impl Survey {
    fn of(carving: &Carving, end: Option<Position>) -> Result<Self> {
        let mut survey = Self::default();
        let last = carving.each(|piece| survey.take(piece))?;
        if end.is_none_or(|end| end > last) {
            survey.take(Piece::Loss(end.map_or(0, |end| end.0 - last.0)))?;
        }
        survey.end = last.max(end.unwrap_or(last));
        survey.salvaged.end_unknown = end.is_none();
        survey.salvaged.renamed = survey.unstarted.len() as u64;
        Ok(survey)
    }

    fn take(&mut self, piece: Piece) -> Result<()> {
        match piece {
            Piece::Loss(events) => {
                self.losses += 1;
                self.salvaged.lost += events;
            }
            Piece::Link(link, follows) => {
                self.roots.insert(link.root, self.losses);
                if !follows {
                    self.broken.insert(link.root);
                }
                self.salvaged.events += u64::from(link.count);
                link.records().try_for_each(|record| record.map(|record| self.note_sessions(record)))?;
            }
        }
        Ok(())
    }

    fn note_sessions(&mut self, Record { root, session, time, event, .. }: Record) {
        let mut named = vec![root.session(), session];
        match &event {
            Event::Forgotten(_) => {
                self.roots.remove(&root);
                return;
            }
            Event::Started(started) => {
                self.started.insert(session, started.workspace.clone());
                if let Descent::Child { parent, .. } = started.descent {
                    named.push(parent);
                }
            }
            _ => {}
        }
        for session in named.into_iter().filter(|session| !self.started.contains_key(session)) {
            let (.., folder) = self.unstarted.entry(session).or_insert((root, time, None));
            *folder = folder
                .take()
                .or_else(|| event.resources().find_map(|resource| workspace_of(&resource.target)));
        }
    }

    /// A start that stands in for a lost one. A child's parent is not known, so it is its root's.
    fn stand_in(&self, session: SessionNo, root: RootNo, folder: Option<CanonicalPath>) -> Event {
        let guessed = || {
            let folder = folder.unwrap_or_else(|| CanonicalPath::new("/"));
            let known = self.started.values().find(|workspace| workspace.folder == folder).cloned();
            known.unwrap_or(Workspace { folder, repository: None, branch: None })
        };
        let descent = if session == root.session() {
            Descent::Root { mode: Mode::Partial, retention: Retention::default(), forked_from: None }
        } else {
            Descent::Child { parent: root.session(), edge: Edge::Session }
        };
        let workspace = self.started.get(&root.session()).cloned().unwrap_or_else(guessed);
        let id = format!("salvaged:{}", session.0).into();
        Started { id, workspace, title: None, origin: Origin::System, descent }.into()
    }
}

/// The folder that the target's logical name is relative to.
fn workspace_of(target: &Target) -> Option<CanonicalPath> {
    let logical = Some(target.logical()).filter(LogicalPath::is_inside)?;
    Some(CanonicalPath::from_bytes(
        target.canonical().as_bytes().strip_suffix(logical.as_bytes())?.strip_suffix(b"/")?,
    ))
}

/// The new log. Frames are kept byte for byte, and chained again around what is lost.
struct Rewrite {
    copy: Copy,
    chains: HashMap<RootNo, Chain>,
}

impl Rewrite {
    /// Returns how many roots got a gap.
    fn copy(&mut self, carving: &Carving, mut survey: Survey, now: Time) -> Result<u64> {
        carving.each(|piece| {
            let Piece::Link(link, _) = piece else { return Ok(()) };
            while let Some(lost) = survey.unstarted.first_entry().filter(|lost| lost.key().0 < link.first.0) {
                let (session, (root, time, folder)) = lost.remove_entry();
                self.add_event(
                    Position(session.0),
                    (root, session),
                    time,
                    &survey.stand_in(session, root, folder),
                )?;
            }
            self.add(link.root, link.first, link.count, link.frames.to_vec())
        })?;
        let mut last = survey.end;
        for (&root, &losses) in &survey.roots {
            if losses < survey.losses || survey.broken.contains(&root) {
                last = last.next();
                self.add_event(last, (root, root.session()), now, &Gap { reason: GapReason::Damage }.into())?;
            }
        }
        self.copy.flush(last).map(|()| last.0 - survey.end.0)
    }

    fn add_event(
        &mut self,
        at: Position,
        (root, session): (RootNo, SessionNo),
        time: Time,
        event: &Event,
    ) -> Result<()> {
        let mut frames = Vec::new();
        frame::encode(session, time, event, &mut frames);
        self.add(root, at, 1, frames)
    }

    fn add(&mut self, root: RootNo, first: Position, count: u32, frames: Vec<u8>) -> Result<()> {
        let (chain, mut link) = (self.chains.entry(root).or_default(), Vec::new());
        *chain = OpenLink { root, first, count, frames, previous: *chain }.seal(&mut link);
        self.copy.take(&link)
    }
}
