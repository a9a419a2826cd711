//! Files Changed: one row for every resource that a lineage ever touched.

use super::conflict::{Conflict, Notice};
use super::{Page, Scope, UnknownCall};
use crate::{Invalid, Result, Session};
use std::path::Path;
use whodid_events::*;
use whodid_projections::views::{Calls, EvidenceIndex, Gate, NetRow, NetState};

exposed! {
    /// One page of what a session and its descendants changed.
    pub struct FilesChanged {
        /// The session.
        pub session: SessionId,
        /// How much of its root is recorded.
        pub mode: Mode,
        /// When recording last began or stopped, unless it ran from the start.
        pub epoch: Option<Time>,
        /// The last event that the page takes in.
        pub position: Position,
        /// What holds for many rows at once.
        pub notices: Vec<Notice>,
        /// The rows, in path order.
        pub files: Vec<FileRow>,
        /// On the first page, the first calls whose effects are not known.
        pub unknown: Vec<UnknownCall>,
        /// The verdict of the session's latest guarded run, if it made one.
        pub run: Option<crate::RunVerdict>,
        /// How much is known.
        pub coverage: Coverage,
        /// The cursor of the next page of files.
        pub next: Option<ReceiptId>,
        /// The cursor for [`Session::unknown_calls`], if there are more.
        pub next_unknown: Option<ReceiptId>,
    }

    /// One resource that a lineage touched.
    pub struct FileRow {
        /// The name by which it was first touched.
        pub path: LogicalPath,
        /// Its kind.
        pub kind: Kind,
        /// What the lineage did, from its first state to its last.
        pub net: Net,
        /// The outcome of its latest receipt; `pending` while an operation is open.
        pub outcome: Outcome,
        /// How it departs from the lineage's receipts.
        pub conflict: Option<Conflict>,
        /// Whether its contents are at hand.
        pub evidence: Evidence,
        /// When they expire, unless the root goes on working.
        pub expires: Option<Time>,
        /// The weakest way in which its changes are known.
        pub confidence: Confidence,
        /// The sessions that touched it.
        pub sessions: Vec<SessionId>,
        /// The origins of their receipts.
        pub origins: Vec<Origin>,
        /// How many receipts it has.
        pub receipts: u64,
        /// The lines that the lineage added; `None` if they were not seen as text.
        pub added: Option<u64>,
        /// The lines that it removed.
        pub removed: Option<u64>,
        /// Where the lineage moved it from.
        pub moved_from: Option<LogicalPath>,
        /// Where the lineage moved it to.
        pub moved_to: Option<LogicalPath>,
        /// Whether it is a folder that was only ever a missing parent.
        pub implicit: bool,
        /// The host's link to the artifact that owns it.
        pub artifact: Option<Summary>,
    }

    /// How much of a lineage's work is known.
    pub struct Coverage {
        /// Rows, on all pages.
        pub resources: u64,
        /// Receipts that name a resource.
        pub declared: u64,
        /// Calls whose effects are not known.
        pub unknown: u64,
        /// Resources that bounded manifests changed and do not list.
        pub left_out: u64,
        /// Requests that the gate denied, in the whole root.
        pub denied: u64,
        /// Times that something may have happened unrecorded, in the whole root.
        pub gaps: u64,
        /// The reasons for them.
        pub gap_reasons: Vec<GapReason>,
    }
}

impl IntoIterator for FilesChanged {
    type Item = FileRow;
    type IntoIter = std::vec::IntoIter<FileRow>;

    fn into_iter(self) -> Self::IntoIter {
        self.files.into_iter()
    }
}

/// Which rows of Files Changed to return. The default picks all.
#[derive(Debug, Clone, Default)]
pub struct FileFilter {
    /// Only those whose path holds this text, in any case.
    pub text: Option<String>,
    /// Only those with a receipt of this origin.
    pub origin: Option<Origin>,
    /// Only those in this net state.
    pub net: Option<Net>,
}

impl FileFilter {
    fn picker(&self, scope: &Scope) -> impl Fn(&NetRow) -> bool {
        // A row that can't be read is picked, so that its error shows.
        let is_in = |row: &NetRow, wanted| match (row.net(), wanted) {
            (Net::Modified, Net::Modified | Net::Reverted) => {
                scope.own_edits(row).and_then(|own| scope.net(row, &own)).map_or(true, |net| net == wanted)
            }
            (net, _) => net == wanted,
        };
        let text = self.text.as_deref().map(str::to_lowercase);
        move |row| {
            self.origin.is_none_or(|origin| row.origins.contains(&origin))
                && self.net.is_none_or(|net| is_in(row, net))
                && text.as_ref().is_none_or(|text| {
                    String::from_utf8_lossy(row.target.logical().as_bytes()).to_lowercase().contains(text)
                })
        }
    }
}

/// What only the host may know of a row, such as why its content was withheld.
#[derive(Debug, Clone)]
pub struct HostRow {
    /// The physical path.
    pub canonical: CanonicalPath,
    /// The states before the lineage's first change and after its last, if it changed anything.
    pub states: Option<(State, State)>,
}

impl Session {
    /// What this session and its descendants changed. The rows returned are compared with the disk.
    pub async fn files_changed(&self, page: Page) -> Result<FilesChanged> {
        self.files_matching(FileFilter::default(), page).await
    }

    /// Like [`files_changed`](Self::files_changed), with only the rows that `filter` picks. The
    /// coverage and the unknown calls are still those of the whole lineage.
    #[tracing::instrument(name = "files_changed", level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn files_matching(&self, filter: FileFilter, page: Page) -> Result<FilesChanged> {
        self.run(move |core, session| core.query(session, |scope| scope.files_changed(&filter, page))).await
    }

    /// The host-only facts of the row for `path`, if there is one.
    pub async fn inspect(&self, path: impl AsRef<Path>) -> Result<Option<HostRow>> {
        let path = self.facts.absolute(path.as_ref());
        let host_row = |row: NetRow| HostRow {
            canonical: row.target.canonical().clone(),
            states: row.change.map(|change| (change.first, change.last)),
        };
        self.run(move |core, session| core.query(session, |scope| Ok(scope.row_at(&path)?.map(host_row))))
            .await
    }
}

impl Scope<'_> {
    fn files_changed(&self, filter: &FileFilter, page: Page) -> Result<FilesChanged> {
        let (rows, next) = self.net_rows(page, filter.picker(self))?;
        let (conflicts, notices) = self.conflicts(&rows)?;
        let files = rows.into_iter().zip(conflicts).map(|(row, conflict)| self.file_row(row, conflict));
        let unknown = page.after.is_none().then(|| self.unknown_calls(page)).transpose()?;
        let (unknown, next_unknown) = unknown.map_or((Vec::new(), None), |page| (page.unknown, page.next));
        Ok(FilesChanged {
            session: self.session.id.clone(),
            mode: self.root.mode,
            epoch: self.root.epoch.map(|(_, time)| time),
            position: self.snapshot.position(),
            notices,
            files: files.collect::<Result<_>>()?,
            unknown,
            run: self.snapshot.view::<Calls>()?.verdict(self.session.no)?.map(Into::into),
            coverage: self.coverage()?,
            next,
            next_unknown,
        })
    }

    pub fn coverage(&self) -> Result<Coverage> {
        let totals = self.snapshot.view::<NetState>()?.totals(self.session.no)?;
        Ok(Coverage {
            resources: totals.resources,
            declared: totals.receipts,
            unknown: self.snapshot.view::<Calls>()?.count(self.session.no)?,
            left_out: totals.left_out,
            denied: self.snapshot.view::<Gate>()?.usage(self.session.root)?.denials,
            gaps: self.root.gaps,
            gap_reasons: self.root.gap_reasons.clone(),
        })
    }

    /// A page of the rows that `wanted` picks. A cursor is a receipt, so that it gives away no path.
    pub fn net_rows(
        &self,
        page: Page,
        wanted: impl Fn(&NetRow) -> bool,
    ) -> Result<(Vec<NetRow>, Option<ReceiptId>)> {
        let path_of = |id: ReceiptId| {
            let record = self.snapshot.record(id.position)?.filter(|record| record.root == self.session.root);
            let path = record.and_then(|record| {
                Some(record.event.resources().nth(id.index as usize)?.target.canonical().clone())
            });
            Ok::<_, crate::Error>(path.ok_or(Invalid::Cursor)?)
        };
        let (net, after) = (self.snapshot.view::<NetState>()?, page.after.map(path_of).transpose()?);
        let rows =
            net.rows(self.session.no, after.as_ref())?.filter(|row| row.as_ref().map_or(true, &wanted));
        page.take(self.core.limits(), rows, |row| row.declared)
    }

    pub fn net_row(&self, path: &CanonicalPath) -> Result<Option<NetRow>> {
        Ok(self.snapshot.view::<NetState>()?.row(self.session.no, path)?)
    }

    /// The row for an absolute path: that of a link itself, else that of what it names.
    pub fn row_at(&self, path: &Path) -> Result<Option<NetRow>> {
        self.core.identities(path).iter().find_map(|path| self.net_row(path).transpose()).transpose()
    }

    fn file_row(&self, row: NetRow, conflict: Option<Conflict>) -> Result<FileRow> {
        let own = self.own_edits(&row)?;
        let net = self.net(&row, &own)?;
        let (evidence, lines) = (self.evidence(&row, &own)?, self.line_counts(&row, &own)?);
        let last_operation =
            self.snapshot.view::<EvidenceIndex>()?.holding(self.session.root)?.last_operation;
        let moved = row.change.as_ref().filter(|_| net == Net::Moved);
        let end = |end: Option<&Target>| end.map(Target::logical);
        Ok(FileRow {
            path: row.target.logical(),
            kind: row.kind,
            net,
            outcome: if row.open > 0 { Outcome::Pending } else { row.outcome },
            conflict,
            evidence,
            expires: (evidence == Evidence::Available)
                .then(|| last_operation + self.core.limits().evidence_lifetime),
            confidence: row.confidence,
            sessions: row.sessions.iter().map(|no| self.names.id(*no)).collect::<Result<_>>()?,
            receipts: row.receipts + u64::from(row.open),
            added: lines.map(|(added, _)| added),
            removed: lines.map(|(_, removed)| removed),
            moved_from: end(moved
                .filter(|change| !change.last.is_absent())
                .and_then(|change| change.from.as_deref())),
            moved_to: end(moved
                .filter(|change| change.last.is_absent())
                .and_then(|change| change.to.as_deref())),
            implicit: row.implicit,
            origins: row.origins,
            artifact: row.artifact,
        })
    }
}
