//! A session's calls, edits and commits by clock time.

use super::lane::Lane;
use super::view::CommitView;
use crate::query::{Scope, shown_summary};
use crate::{Error, Page, Result, Session};
use std::ops::ControlFlow;
use whodid_events::*;
use whodid_projections::views::Calls;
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
        /// A call's id, as a commit's link names it.
        pub call: Option<Key>,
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

impl Session {
    /// The calls, edits and direct commits of this session and its descendants.
    pub async fn timeline(&self, page: Page) -> Result<Timeline> {
        self.run(move |core, session| {
            core.query(session, |scope| {
                let ((entries, next), lane) = (scope.entries(page)?, scope.lane()?);
                let (in_git, neighbours) =
                    (lane.is_some(), lane.as_ref().is_some_and(|lane| lane.are_neighbours));
                let commits = lane.filter(|_| page.after.is_none()).map_or(Ok(Vec::new()), Lane::show)?;
                Ok(Timeline { entries, commits, neighbours, in_git, next })
            })
        })
        .await
    }
}

impl Scope<'_> {
    fn entries(&self, page: Page) -> Result<(Vec<TimelineEntry>, Option<ReceiptId>)> {
        let limits = self.core.limits();
        let (calls, most) = (self.snapshot.view::<Calls>()?, page.size(limits)?);
        let (mut found, after) = (Vec::new(), page.position().unwrap_or_default());
        let wanted = Selection { after, through: self.snapshot.position(), root: Some(self.session.root) };
        self.snapshot.each(wanted, |record| {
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
                call: Some(call.opened.key),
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
                call: None,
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
