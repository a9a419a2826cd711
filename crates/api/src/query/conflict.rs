//! Conflicts: compares rows with the disk, and names the other writer where a receipt does.

use super::Scope;
use crate::Result;
use crate::ledger::wait;
use foldhash::HashMap;
use std::time::Duration;
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::text;
use whodid_projections::views::{Calls, ConflictRow, Conflicts, History, NetRow, NetState};

/// Another lineage's open operation holds a conflict back for so long. One that is left open must
/// not hide a change for the rest of its lease.
const OPEN_GRACE: Duration = Duration::from_secs(10 * 60);
/// So many receipts of other writers are looked at to name one.
pub(crate) const MAX_SUSPECTS: usize = 32;
/// A conflict lists so many of the calls during which its file differed.
const MAX_OVERLAPS: usize = 8;

exposed! {
    /// How a resource departs from a lineage's receipts.
    pub struct Conflict {
        /// In which way.
        pub kind: ConflictKind,
        /// The session whose receipt did it. `None` means that the writer is unknown.
        pub by: Option<SessionId>,
        /// What is left of the lineage's lines; `None` if that can't be told.
        pub lines: Option<Lines>,
        /// The latest opaque calls during which the resource differed. None is known to be the writer.
        pub seen_during: Vec<Overlap>,
    }

    /// An opaque call that was running when a resource changed.
    pub struct Overlap {
        /// The position that names the call.
        pub position: Position,
        /// Its session.
        pub session: SessionId,
        /// The tool.
        pub tool: Name,
        /// The command, without secrets; `None` once its session is archived or deleted.
        pub summary: Option<Summary>,
    }

    /// Something that holds for many rows at once. Those rows show no conflict with the disk.
    pub struct Notice {
        /// What holds.
        pub kind: NoticeKind,
        /// The session whose workspace it is.
        pub session: SessionId,
        /// The branch on which that session last changed files.
        pub worked_on: Option<Name>,
        /// The branch that is checked out now.
        pub checked_out: Option<Name>,
    }
}

words! {
    /// Why rows were not held against the disk.
    pub enum NoticeKind {
        /// Another branch is checked out, and files differ.
        OtherBranch = "other_branch",
        /// The workspace is no longer there.
        WorkspaceGone = "workspace_gone",
    }
}

/// A row, and how it stands.
struct Standing {
    row: ConflictRow,
    /// What the disk holds, if it was read.
    now: Option<State>,
}

impl Scope<'_> {
    /// The conflict of each row. An event is appended only for one whose assessment has changed.
    pub fn conflicts(&self, rows: &[NetRow]) -> Result<(Vec<Option<Conflict>>, Vec<Notice>)> {
        let view = self.snapshot.view::<Conflicts>()?;
        let (mut standings, mut observed, mut notices) = (Vec::new(), Vec::new(), HashMap::default());
        for (place, row) in rows.iter().enumerate() {
            let mut standing =
                view.row(self.session.no, row.target.canonical())?.map(|row| Standing { row, now: None });
            if let Some(standing) = &mut standing {
                match self.compare(row, standing)? {
                    Some(_) if !self.snapshot.is_rewound() && self.has_notice(row, &mut notices)? => {
                        standing.row.departure = None
                    }
                    departure if departure != standing.row.departure => observed.push((place, departure)),
                    _ => {}
                }
            }
            standings.push(standing);
        }
        for (place, departure) in self.observe(rows, &standings, observed) {
            if let Some(standing) = &mut standings[place] {
                standing.row.departure = departure;
            }
        }
        let conflicts = rows
            .iter()
            .zip(standings)
            .map(|(row, standing)| standing.map_or(Ok(None), |s| self.conflict(row, &s)));
        let mut notices: Vec<_> = notices.into_values().flatten().collect();
        notices.sort_by(|a, b| a.session.cmp(&b.session));
        Ok((conflicts.collect::<Result<_>>()?, notices))
    }

    /// How the disk departs from the lineage's last change.
    fn compare(&self, row: &NetRow, standing: &mut Standing) -> Result<Option<Departure>> {
        let left = &standing.row.left;
        if self.snapshot.is_rewound() {
            standing.now = Some(State::Unknown);
        }
        if row.open > 0 || !left.is_known() || self.snapshot.is_rewound() {
            return Ok(standing.row.departure);
        }
        let now = match self.core.look(&row.target) {
            Ok(now) => now,
            // What was removed is still gone when a link has taken its folder's place.
            Err(whodid_workspace::Fault::Swapped) if left.is_absent() => return Ok(None),
            Err(_) => return Ok(Some(Departure { kind: ConflictKind::Unreadable, lines: None })),
        };
        // A folder's mode follows the umask and its parent, and is nobody's work.
        if now.state.is_same(left)
            || matches!((left, &now.state), (State::Directory { .. }, State::Directory { .. }))
        {
            return Ok(None);
        } else if self.is_open_elsewhere(row, standing.row.at)? {
            return Ok(standing.row.departure);
        }
        let lines = self.lines_in(row, left, &now.state, now.text())?;
        standing.now = Some(now.state);
        Ok(Some(Departure { kind: ConflictKind::Overwritten, lines }))
    }

    /// What `state`, whose text is `text`, has left of the lineage's lines.
    fn lines_in(
        &self,
        row: &NetRow,
        left: &State,
        state: &State,
        text: Option<&[u8]>,
    ) -> Result<Option<Lines>> {
        let own = self.own_edits(row)?;
        if state.has_same_content(left) && own.runs.len() <= 1 || row.net() == Net::Transient {
            return Ok(Some(Lines::Intact));
        } else if state.kind() != left.kind() {
            return Ok(Some(Lines::Gone));
        }
        Ok(self.own_change(&own)?.zip(text).map(|(own, text)| text::fate(own, text)))
    }

    fn is_open_elsewhere(&self, row: &NetRow, since: Position) -> Result<bool> {
        let history = self.snapshot.view::<History>()?;
        let latest = history
            .between(row.target.canonical(), (since, Position::MAX), Order::Descending)?
            .next()
            .transpose()?;
        Ok(latest.is_some_and(|entry| {
            entry.outcome == Outcome::Pending && self.core.now().since(entry.time) < OPEN_GRACE
        }))
    }

    /// Whether the workspace that holds the row has vanished or is on another branch.
    fn has_notice(&self, row: &NetRow, notices: &mut HashMap<CanonicalPath, Option<Notice>>) -> Result<bool> {
        let sessions = row.sessions.iter().map(|no| self.names.row(*no)).collect::<Result<Vec<_>>>()?;
        let holders =
            sessions.iter().filter(|session| row.target.canonical().is_within(&session.workspace.folder));
        let Some(holder) =
            holders.max_by_key(|session| (session.workspace.folder.as_bytes().len(), session.active))
        else {
            return Ok(false);
        };
        let Workspace { folder, branch: worked_on, .. } = &holder.workspace;
        let notice = notices.entry(folder.clone()).or_insert_with(|| {
            let (kind, checked_out) = match self.core.locate(folder.as_path()) {
                Err(crate::Error::Workspace(error)) if error.kind() == std::io::ErrorKind::NotFound => {
                    (NoticeKind::WorkspaceGone, None)
                }
                Ok(_) if worked_on.is_some() && wait(self.core.provider.is_rebasing(folder)) => {
                    (NoticeKind::OtherBranch, None)
                }
                Ok(now) if now.branch != *worked_on && holder.workspace.repository.is_some() => {
                    (NoticeKind::OtherBranch, now.branch)
                }
                _ => return None,
            };
            Some(Notice { kind, session: holder.id.clone(), worked_on: worked_on.clone(), checked_out })
        });
        Ok(notice.is_some())
    }

    /// Appends the observations whose rows have had no operation since, and returns those. If the
    /// store can't be written, they are still true, so all are returned.
    fn observe(
        &self,
        rows: &[NetRow],
        standings: &[Option<Standing>],
        seen: Vec<(usize, Option<Departure>)>,
    ) -> Vec<(usize, Option<Departure>)> {
        if seen.is_empty() {
            return seen;
        }
        let appended = self.core.write(|transaction| {
            let mut current = Vec::new();
            for &(place, departure) in &seen {
                let (path, against) = (
                    rows[place].target.canonical(),
                    standings[place].as_ref().map(|standing| standing.row.at),
                );
                let is_idle = transaction
                    .view::<NetState>()?
                    .row(self.session.no, path)?
                    .is_some_and(|row| row.open == 0);
                let stored = transaction.view::<Conflicts>()?.row(self.session.no, path)?;
                if let Some(stored) = stored.filter(|stored| is_idle && Some(stored.at) == against) {
                    if stored.departure != departure {
                        self.session.append(
                            transaction,
                            self.core.now(),
                            Observed { path: path.clone(), against: stored.at, departure },
                        )?;
                    }
                    current.push((place, departure));
                }
            }
            Ok(current)
        });
        appended
            .inspect_err(|error| tracing::warn!(error = error.for_log(), "observations were not recorded"))
            .unwrap_or(seen)
    }

    fn conflict(&self, row: &NetRow, Standing { row: standing, now }: &Standing) -> Result<Option<Conflict>> {
        let Some(kind) = standing.kind() else { return Ok(None) };
        let (lines, window, reached) = match (standing.departure, standing.interleaved) {
            (Some(departure), _) => {
                (departure.lines, (standing.at, self.snapshot.position().next()), now.clone())
            }
            (None, window) => {
                let (window, left) = (window.unwrap_or_default(), &standing.left);
                (
                    self.lines_in(row, left, left, self.text(left)?.as_deref())?,
                    window,
                    self.state_before(row, window.1)?,
                )
            }
        };
        let by =
            reached.map(|reached| self.writer(row, window, &reached, (kind, lines))).transpose()?.flatten();
        let (by, seen_during) = (by.map(|no| self.names.id(no)).transpose()?, self.overlaps(row, window)?);
        Ok(Some(Conflict { kind, by, lines, seen_during }))
    }

    /// The calls that overlap `window`, and whose audits list the row.
    fn overlaps(&self, row: &NetRow, (after, before): (Position, Position)) -> Result<Vec<Overlap>> {
        let calls = self.snapshot.latest_view::<Calls>()?;
        let seeing = calls.seeing(row.target.canonical(), after)?;
        let is_audited = |at| at <= self.snapshot.position();
        let overlapping = seeing.filter(|call| {
            call.as_ref().map_or(true, |call| call.position < before && call.audit.is_some_and(is_audited))
        });
        overlapping
            .take(MAX_OVERLAPS)
            .map(|call| {
                let call = call?;
                let session = self.names.row(call.session)?;
                let summary = super::shown_summary(&session, call.opened.summary);
                Ok(Overlap {
                    position: call.position,
                    session: session.id.clone(),
                    tool: call.opened.tool,
                    summary,
                })
            })
            .collect()
    }

    /// What the lineage's receipt at `position` found in the file.
    fn state_before(&self, row: &NetRow, position: Position) -> Result<Option<State>> {
        let entry = super::entry_at(self.snapshot, row.target.canonical(), position)?;
        entry.map(|entry| Ok(super::receipt(self.snapshot, entry.id)?.resource.before)).transpose()
    }

    /// The session outside this lineage whose receipt accounts for the conflict.
    ///
    /// Where lines are gone, that is the receipt across which they went. Otherwise it is the last
    /// one in `window`, if it left exactly the state that the file `reached`.
    fn writer(
        &self,
        row: &NetRow,
        window: (Position, Position),
        reached: &State,
        (kind, lines): (ConflictKind, Option<Lines>),
    ) -> Result<Option<SessionNo>> {
        let history = self.snapshot.latest_view::<History>()?;
        let mut suspects = Vec::new();
        for entry in history.between(row.target.canonical(), window, Order::Descending)? {
            let entry = entry?;
            if entry.is_change && !self.covers(entry.root, entry.session)? {
                suspects.push((entry.session, super::receipt(self.snapshot, entry.id)?.resource));
            }
            if suspects.len() == MAX_SUSPECTS {
                break;
            }
        }
        if let (ConflictKind::Overwritten, Some(Lines::Gone), Some(change)) = (kind, lines, &row.change) {
            let lines =
                |state: &State| self.lines_in(row, &change.last, state, self.core.recall(state)?.text());
            for (session, Resource { before, after, .. }) in &suspects {
                match (lines(before)?, lines(after)?) {
                    (Some(Lines::Gone), Some(Lines::Gone)) => {}
                    (Some(Lines::Intact | Lines::Whitespace), Some(Lines::Gone) | None) => {
                        return Ok(Some(*session));
                    }
                    _ => break,
                }
            }
            return Ok(None);
        }
        Ok(suspects.first().filter(|(_, last)| last.after.is_same(reached)).map(|(session, _)| *session))
    }
}
