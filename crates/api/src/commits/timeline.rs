//! A session's calls, edits and commits by clock time, and what relates to each.

use super::linked::{Linker, Opened};
use super::view::CommitView;
use crate::ledger::Core;
use crate::query::{Scope, receipt, shown_summary};
use crate::session::SessionFacts;
use crate::{Error, Page, Result, Session};
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use whodid_events::*;
use whodid_projections::commits::{Link, Reach};
use whodid_projections::views::{AppliedEdit, Calls};
use whodid_store::Selection;

/// An operation lists so many of its paths, and counts the rest.
const LISTED_PATHS: usize = 20;

exposed! {
    /// One page of a lineage's calls and edits, and its commits.
    pub struct Timeline {
        /// Opaque calls and operations. Pages follow the log; within one, entries are by clock time.
        pub entries: Vec<TimelineEntry>,
        /// On the first page, its direct commits, oldest first. Each has only this session's link.
        pub commits: Vec<CommitView>,
        /// Whether it has no direct commit, so that `commits` are the newest that share a path with it.
        pub neighbours: bool,
        /// Whether its repository could be read. If not, nothing is known of its commits.
        pub in_git: bool,
        /// The cursor of the next page.
        pub next: Option<ReceiptId>,
    }

    /// An opaque call, or an operation that has ended.
    pub struct TimelineEntry {
        /// The position that names it. Edits that were traced during a call have the call's.
        pub position: Position,
        /// Which of the two it is.
        pub kind: EntryKind,
        /// Its session.
        pub session: SessionId,
        /// Its route.
        pub route: Route,
        /// A call's command, without secrets.
        pub summary: Option<Summary>,
        /// How it ended.
        pub outcome: Outcome,
        /// When it began.
        pub time: Time,
        /// When it ended.
        pub ended: Option<Time>,
        /// The first paths of an operation.
        pub paths: Vec<LogicalPath>,
        /// How many more it has.
        pub more_paths: u64,
    }

    /// What relates to one thing in a session's timeline.
    pub struct Related {
        /// The hashes of commits.
        pub commits: Vec<Name>,
        /// The positions that name calls and operations.
        pub calls: Vec<Position>,
        /// Paths, as Files Changed names them.
        pub paths: Vec<LogicalPath>,
        /// Whether the session has no direct commit, so that only a shared path relates these.
        pub neighbours: bool,
    }
}

words! {
    /// What an entry of a timeline is.
    pub enum EntryKind {
        /// An opaque call.
        Call = "call",
        /// An operation with receipts.
        Edit = "edit",
    }
}

/// Something that is selected in a session's view.
#[derive(Debug, Clone, PartialEq)]
pub enum Selected {
    /// A commit, by its whole hash.
    Commit(Name),
    /// A call or an operation, by the position that names it.
    Call(Position),
    /// A row of Files Changed.
    Path(LogicalPath),
}

/// A commit in a session's lane, with the session's link to it.
type Lane<'a> = Vec<(Opened, Link<'a>)>;

impl Session {
    /// The calls, edits and direct commits of this session and its descendants.
    pub async fn timeline(&self, page: Page) -> Result<Timeline> {
        self.run(move |core, session| {
            core.query(session, |scope| {
                let (entries, next) = scope.entries(page)?;
                let lane = scope.with_lane(|linker, lane| {
                    let shown = lane.iter().filter(|_| page.after.is_none());
                    let views = shown.map(|(commit, link)| linker.view(commit, std::slice::from_ref(link)));
                    Ok((views.collect::<Result<_>>()?, are_neighbours(lane)))
                })?;
                let (in_git, (commits, neighbours)) = (lane.is_some(), lane.unwrap_or_default());
                Ok(Timeline { entries, commits, neighbours, in_git, next })
            })
        })
        .await
    }

    /// What relates to `selected`. A commit and the call that made it relate to each other and to the
    /// edits that link to the commit. An edit or a path relates to those commits and their calls.
    pub async fn related(&self, selected: Selected) -> Result<Related> {
        self.run(move |core, session| {
            core.query(session, |scope| {
                let related = scope.with_lane(|linker, lane| scope.related(linker, lane, &selected))?;
                let nothing = || Related {
                    commits: Vec::new(),
                    calls: Vec::new(),
                    paths: Vec::new(),
                    neighbours: false,
                };
                Ok(related.unwrap_or_else(nothing))
            })
        })
        .await
    }
}

fn are_neighbours(lane: &Lane) -> bool {
    lane.iter().any(|(_, link)| !link.kind.is_direct())
}

impl Scope<'_> {
    /// `None` if the session has no repository that can be read.
    fn with_lane<T>(&self, query: impl FnOnce(&Linker, &Lane) -> Result<T>) -> Result<Option<T>> {
        let Self { core, snapshot, session, .. } = *self;
        let gathered =
            core.repository_of(session).and_then(|own| core.gather(snapshot, own, Some(session), &[]));
        let gathered = match gathered {
            Err(Error::NotInGit | Error::Workspace(_)) => return Ok(None),
            gathered => gathered?,
        };
        let (linker, party) =
            (Linker::new(core, snapshot, &gathered)?, gathered.asked.ok_or(Error::CutShort)?);
        let mut commits = linker.open(linker.direct(party))?;
        if commits.is_empty() {
            commits = linker.open(0..gathered.recorded.commits.len())?;
            commits.retain(|commit| linker.shares_a_path(commit, party));
            commits.drain(..commits.len().saturating_sub(core.limits().page_rows as usize));
        }
        linker.compare_contents(&mut commits)?;
        let links =
            linker.links(&commits, Reach::All).into_iter().flatten().filter(|link| link.party == party);
        query(&linker, &commits.into_iter().zip(links).collect()).map(Some)
    }

    fn related(&self, linker: &Linker, lane: &Lane, selected: &Selected) -> Result<Related> {
        let (mut commits, mut calls, mut paths) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let identities = identities(self.core, self.session, selected);
        for (commit, link) in lane {
            let (hash, call) =
                (linker.recorded.commits[commit.index].id.name(), link.call.map(|(_, call)| call.began.1));
            let is_whole = *selected == Selected::Commit(hash.clone())
                || call.map(Selected::Call).as_ref() == Some(selected);
            let mut is_related = is_whole;
            for edit in edits(linker, link) {
                let is_picked = is_whole || *selected == Selected::Call(edit.began.1);
                if is_picked || !identities.is_empty() {
                    let target = receipt(self.snapshot, edit.id)?.resource.target;
                    if is_picked || identities.contains(target.canonical()) {
                        is_related = true;
                        calls.insert(edit.began.1);
                        paths.insert(target.logical());
                    }
                }
            }
            if is_related {
                commits.push(hash);
                calls.extend(call);
            }
        }
        Ok(Related {
            commits,
            calls: Vec::from_iter(calls),
            paths: Vec::from_iter(paths),
            neighbours: are_neighbours(lane),
        })
    }

    fn entries(&self, page: Page) -> Result<(Vec<TimelineEntry>, Option<ReceiptId>)> {
        let limits = self.core.limits();
        let (calls, most) = (self.snapshot.view::<Calls>()?, page.size(limits)?);
        let (mut found, after) = (Vec::new(), page.position().unwrap_or_default());
        self.snapshot.each(Selection { after, ..Selection::root(self.session.root) }, |record| {
            if self.covers(record.root, record.session)? && !self.names.is_collapsed(record.session)? {
                found.extend(self.entry(&calls, record)?.map(|entry| (record.position, entry)));
            }
            Ok::<_, Error>(if found.len() as u64 > most {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        let found = found.into_iter().map(Ok::<_, Error>);
        let (found, next) = page.take(limits, found, |(position, _)| (*position).into())?;
        let mut entries: Vec<_> = found.into_iter().map(|(_, entry)| entry).collect();
        entries.sort_by_key(|entry| (entry.time, entry.position));
        Ok((entries, next))
    }

    fn entry(&self, calls: &Calls, record: &Record) -> Result<Option<TimelineEntry>> {
        let session = self.names.row(record.session)?;
        Ok(match &record.event {
            Event::CallOpened(_) => calls.call(record.position)?.map(|call| TimelineEntry {
                position: call.position,
                kind: EntryKind::Call,
                session: session.id.clone(),
                route: call.opened.route,
                summary: shown_summary(&session, call.opened.summary),
                outcome: call.outcome,
                time: call.began,
                ended: call.ended.map(|(_, time)| time),
                paths: Vec::new(),
                more_paths: 0,
            }),
            Event::Settled(settled) => Some(TimelineEntry {
                position: settled.operation(record.position),
                kind: EntryKind::Edit,
                session: session.id.clone(),
                route: settled.route.clone(),
                summary: None,
                outcome: settled.outcome,
                time: settled.began,
                ended: Some(record.time),
                paths: record
                    .event
                    .resources()
                    .take(LISTED_PATHS)
                    .map(|resource| resource.target.logical())
                    .collect(),
                more_paths: settled.receipts.len().saturating_sub(LISTED_PATHS) as u64 + settled.left_out,
            }),
            _ => None,
        })
    }
}

fn identities(core: &Core, session: &SessionFacts, selected: &Selected) -> Vec<CanonicalPath> {
    match selected {
        Selected::Path(path) => core.identities(&core.named(session, path)),
        Selected::Commit(_) | Selected::Call(_) => Vec::new(),
    }
}

/// The edits that link to a direct commit, or every edit of the paths that a neighbour shares.
fn edits<'a>(linker: &Linker<'a>, link: &Link<'a>) -> Vec<&'a AppliedEdit> {
    if link.kind.is_direct() {
        link.edits.iter().map(|(_, edit)| *edit).collect()
    } else {
        link.shared.iter().flat_map(|path| linker.join.edits_of(path, link.party)).collect()
    }
}
