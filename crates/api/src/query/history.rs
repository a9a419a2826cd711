//! Receipts: those of one operation, and those of one path.

use super::{Names, Page, namesakes::Namesake};
use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::{Error, Ledger, Result, Session};
use std::path::{Path, PathBuf};
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::text;
use whodid_projections::views::{Gate, History, HistoryEntry, NetRow};
use whodid_store::Snapshot;
use whodid_workspace::Leaf;

exposed! {
    /// An operation that has ended.
    pub struct Operation {
        /// The position that names it.
        pub id: Position,
        /// Its session.
        pub session: SessionId,
        /// How the whole ended.
        pub outcome: Outcome,
        /// Why it failed.
        pub failure: Option<Name>,
        /// One receipt for each resource that it declared.
        pub receipts: Vec<ReceiptView>,
        /// Descendants that a bounded manifest does not list.
        pub left_out: u64,
    }

    /// The record of one resource in one operation.
    pub struct ReceiptView {
        /// Its event.
        pub position: Position,
        /// The position that names its operation.
        pub operation: Position,
        /// The caller's name for the resource.
        pub path: LogicalPath,
        /// Its session.
        pub session: SessionId,
        /// Its route's origin.
        pub origin: Origin,
        /// The route it came by.
        pub route: Route,
        /// What was done.
        pub verb: Verb,
        /// The resource's part in that.
        pub role: Role,
        /// How it ended.
        pub outcome: Outcome,
        /// Why it was denied.
        pub denial: Option<DenialKind>,
        /// How that is known.
        pub confidence: Confidence,
        /// Whether the result was read from the disk because none was reported.
        pub recovered: bool,
        /// When it was recorded.
        pub time: Time,
        /// The lines that it added; `None` if they were not seen as text.
        pub added: Option<u64>,
        /// The lines that it removed.
        pub removed: Option<u64>,
        /// The other end of a move.
        pub peer: Option<LogicalPath>,
    }

    /// One page of the receipts of one path.
    pub struct PathLog {
        /// The path.
        pub path: LogicalPath,
        /// Its receipts, oldest first.
        pub receipts: Vec<ReceiptView>,
        /// The receipts of the same path in the repository's other worktrees, each with its `path` as seen
        /// from this one. They changed another file, which a merge may have carried here.
        pub elsewhere: Vec<ReceiptView>,
        /// Receipts on this page of which their root shows only counts.
        pub collapsed: Vec<Collapsed>,
        /// The sessions on this page whose roots are not wholly recorded.
        pub incomplete: Vec<SessionMode>,
        /// The cursor of the next page.
        pub next: Option<ReceiptId>,
    }

    /// The receipts of an archived or deleted child, as a count.
    pub struct Collapsed {
        /// The child.
        pub session: SessionId,
        /// How many.
        pub receipts: u64,
    }

    /// How much of a session's root is recorded.
    pub struct SessionMode {
        /// The session.
        pub session: SessionId,
        /// Its root's mode.
        pub mode: Mode,
    }
}

/// What a log is of.
struct Subject {
    name: LogicalPath,
    identities: Vec<CanonicalPath>,
    namesakes: Vec<Namesake>,
}

impl Ledger {
    /// The receipts of `path` in all sessions. A relative path starts at the current folder.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn log(&self, path: impl AsRef<Path>, page: Page) -> Result<PathLog> {
        let path = path.as_ref().to_owned();
        self.run(move |core| {
            let path = super::absolute(&path)?;
            core.take_in_gap_notes()?;
            core.settle_overdue(None)?;
            let name = core.name_in_own_workspace(&path)?;
            core.read(|snapshot| {
                let identities = core.identities(&path);
                let mut namesakes = Vec::new();
                for identity in &identities {
                    namesakes.extend(core.namesakes(snapshot, identity)?);
                }
                namesakes.retain(|namesake| !identities.contains(namesake.target.canonical()));
                core.path_log(snapshot, Subject { name, identities, namesakes }, page, |_| Ok(true))
            })
        })
        .await
    }
}

impl Session {
    /// The receipts behind a row of [`files_changed`](Self::files_changed).
    pub async fn receipts(&self, path: &LogicalPath, page: Page) -> Result<PathLog> {
        let path = path.clone();
        self.run(move |core, session| {
            core.query(session, |scope| {
                let identities = scope.resources_named(&path)?;
                let subject = Subject { name: path, identities, namesakes: Vec::new() };
                core.path_log(scope.snapshot, subject, page, |e| scope.covers(e.root, e.session))
            })
        })
        .await
    }
}

impl super::Scope<'_> {
    /// The resources that a row's name stands for, also if the name now leads elsewhere.
    pub fn resources_named(&self, name: &LogicalPath) -> Result<Vec<CanonicalPath>> {
        let (now, is_named) = (self.core.identities(&self.core.named(self.session, name)), |row: &NetRow| {
            row.target.logical() == *name
        });
        for path in &now {
            if self.net_row(path)?.as_ref().is_some_and(is_named) {
                return Ok(now);
            }
        }
        let (rows, _) = self.net_rows(Page::first().rows(1), is_named)?;
        Ok(rows.first().map_or(now, |row| vec![row.target.canonical().clone()]))
    }
}

impl Core {
    /// The resources that an absolute path may mean: a link itself, and what it names.
    pub fn identities(&self, path: &Path) -> Vec<CanonicalPath> {
        let resolve = |leaf| {
            wait(self.provider.resolve(path, leaf))
                .map_or_else(|_| CanonicalPath::new(path), |found| found.path)
        };
        let mut found = vec![resolve(Leaf::Keep), resolve(Leaf::Follow)];
        found.dedup();
        found
    }

    /// Names an absolute path relative to the Git top level above it, else to the current folder.
    pub fn name_in_own_workspace(&self, path: &Path) -> Result<LogicalPath> {
        let physical: PathBuf = self.identities(path)[0].as_path().into();
        let repository = self.repository_above(&physical);
        let workspace = repository.map_or_else(|| self.locate(Path::new(".")), Ok::<_, Error>)?;
        Ok(LogicalPath::new(&physical, &workspace.folder, self.home.as_deref()))
    }

    /// The worktree that holds a path, which need not exist.
    pub(super) fn repository_above(&self, path: &Path) -> Option<Workspace> {
        let nearest = path.ancestors().skip(1).find_map(|folder| self.locate(folder).ok());
        nearest.filter(|found| found.repository.is_some())
    }

    fn path_log(
        &self,
        snapshot: &Snapshot,
        Subject { name, identities, namesakes }: Subject,
        page: Page,
        wanted: impl Fn(&HistoryEntry) -> Result<bool>,
    ) -> Result<PathLog> {
        let (history, names) = (snapshot.view::<History>()?, Names::new(snapshot)?);
        let (mut entries, after) = (Vec::new(), page.after.unwrap_or_default());
        let others = namesakes.iter().map(|namesake| (namesake.target.canonical(), Some(namesake)));
        for (identity, namesake) in identities.iter().map(|own| (own, None)).chain(others) {
            let all =
                history.between(identity, (after.position.previous(), Position::MAX), Order::Ascending)?;
            let admits = |session| namesake.map_or(Ok(true), |namesake| namesake.admits(&names, session));
            let picked = all.filter_map(|entry| {
                entry
                    .map_err(Error::from)
                    .and_then(|e| {
                        Ok((e.id > after && wanted(&e)? && admits(e.session)?).then_some((e, namesake)))
                    })
                    .transpose()
            });
            entries.extend(picked.take(page.size(self.limits())? as usize + 1));
        }
        entries.sort_by_key(|entry| entry.as_ref().ok().map(|(entry, _)| entry.id));
        let (entries, next) = page.take(self.limits(), entries.into_iter(), |(entry, _)| entry.id)?;
        let mut log = PathLog {
            path: name,
            receipts: Vec::new(),
            elsewhere: Vec::new(),
            collapsed: Vec::new(),
            incomplete: Vec::new(),
            next,
        };
        for (entry, namesake) in entries {
            let session = names.id(entry.session)?;
            let mode = names.lineage.root(entry.root)?.map_or(Mode::Partial, |root| root.mode);
            if mode != Mode::Full && !log.incomplete.iter().any(|known| known.session == session) {
                log.incomplete.push(SessionMode { session: session.clone(), mode });
            }
            if !names.is_collapsed(entry.session)? {
                let record = super::record(snapshot, entry.id.position)?;
                let receipt = ReceiptView::of(&record, entry.id.index as usize, &session);
                match namesake.map(|namesake| namesake.target.logical()) {
                    Some(path) => {
                        log.elsewhere.extend(receipt.map(|receipt| ReceiptView { path, ..receipt }))
                    }
                    None => log.receipts.extend(receipt),
                }
            } else if namesake.is_some() {
                // The counts are of this file's own receipts.
            } else if let Some(known) = log.collapsed.iter_mut().find(|known| known.session == session) {
                known.receipts += 1;
            } else {
                log.collapsed.push(Collapsed { session, receipts: 1 });
            }
        }
        Ok(log)
    }
}

impl ReceiptView {
    /// The receipt at `index` of an outcome, or the pending one of an intent.
    pub(crate) fn of(record: &Record, index: usize, session: &SessionId) -> Option<Self> {
        let pending = |resource: &Resource, route: &Route, origin, confidence| Self {
            position: record.position,
            operation: record.position,
            path: resource.target.logical(),
            session: session.clone(),
            origin,
            route: route.clone(),
            verb: resource.verb,
            role: resource.role,
            outcome: Outcome::Pending,
            denial: None,
            confidence,
            recovered: false,
            time: record.time,
            added: None,
            removed: None,
            peer: resource.peer.as_ref().filter(|_| resource.verb == Verb::Move).map(|peer| peer.logical()),
        };
        match &record.event {
            Event::Intended(intent) => Some(pending(
                intent.resources.get(index)?,
                &intent.route,
                intent.origin,
                intent.manner.pending_confidence(),
            )),
            Event::Settled(settled) => {
                let receipt = settled.receipts.get(index)?;
                let lines = if receipt.is_change() {
                    receipt.hunks.as_deref().map(text::count)
                } else {
                    Some((0, 0))
                };
                Some(Self {
                    operation: settled.operation(record.position),
                    outcome: receipt.outcome,
                    denial: if let Basis::Denied(kind) = settled.basis { Some(kind) } else { None },
                    recovered: settled.recovered,
                    added: lines.map(|(added, _)| added),
                    removed: lines.map(|(_, removed)| removed),
                    ..pending(&receipt.resource, &settled.route, settled.origin, receipt.confidence)
                })
            }
            _ => None,
        }
    }
}

/// The result of the intent at `operation`, if it has ended.
pub(crate) fn result_of(
    snapshot: &Snapshot,
    session: &SessionFacts,
    operation: Position,
) -> Result<Option<Operation>> {
    let Event::Intended(intent) = &super::record(snapshot, operation)?.event else { return Ok(None) };
    let Some(result) = snapshot.view::<Gate>()?.key(session.root, &intent.key)?.and_then(|used| used.result)
    else {
        return Ok(None);
    };
    let record = super::record(snapshot, result)?;
    let Event::Settled(settled) = &record.event else { return Ok(None) };
    let owner = Names::new(snapshot)?.id(record.session)?;
    Ok(Some(Operation {
        id: operation,
        session: owner.clone(),
        outcome: settled.outcome,
        failure: settled.failure.clone(),
        receipts: (0..settled.receipts.len())
            .filter_map(|index| ReceiptView::of(&record, index, &owner))
            .collect(),
        left_out: settled.left_out,
    }))
}
