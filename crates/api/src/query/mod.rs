//! Queries, and the display types that they return.
//!
//! Every type here is declared with `exposed!`, so it holds nothing host-only, and its JSON follows
//! the exposure matrix.

mod blame;
mod calls;
mod conflict;
mod diff;
mod events;
mod files;
mod history;
mod namesakes;
mod own;
mod page;
mod sessions;
mod subagent;

pub use blame::*;
pub use calls::*;
pub(crate) use conflict::MAX_SUSPECTS;
pub use conflict::{Conflict, Notice, NoticeKind, Overlap};
pub use diff::*;
pub use events::EventView;
pub use files::*;
pub use history::*;
pub use page::Page;
pub use sessions::*;

use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Invalid, Result, StoreError};
use foldhash::HashMap;
use std::{cell::RefCell, rc::Rc, sync::Arc};
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::views::{History, HistoryEntry, Lineage, RootRow, SessionRow};
use whodid_store::Snapshot;

/// The event that a view points to.
pub(crate) fn record(snapshot: &Snapshot, position: Position) -> Result<Arc<Record>> {
    Ok(snapshot.record(position)?.ok_or(StoreError::Damaged("a view names an event that the log lacks"))?)
}

/// The receipt that a view points to.
pub(crate) fn receipt(snapshot: &Snapshot, id: ReceiptId) -> Result<Receipt> {
    let found = match &record(snapshot, id.position)?.event {
        Event::Settled(settled) => settled.receipts.get(id.index as usize).cloned(),
        _ => None,
    };
    Ok(found.ok_or(StoreError::Damaged("a view names a receipt that the log lacks"))?)
}

/// What the event at `at` added to the history of `path`.
fn entry_at(snapshot: &Snapshot, path: &CanonicalPath, at: Position) -> Result<Option<HistoryEntry>> {
    let history = snapshot.view::<History>()?;
    Ok(history.between(path, (at.previous(), at.next()), Order::Ascending)?.next().transpose()?)
}

/// The source's side of the move that brought a file to `destination`, in the event at `at`.
pub(crate) fn source_of(
    snapshot: &Snapshot,
    at: Position,
    destination: &Resource,
) -> Result<Option<Resource>> {
    let (Role::Destination, Some(source)) = (destination.role, &destination.peer) else { return Ok(None) };
    let entry = entry_at(snapshot, source.canonical(), at)?;
    entry.filter(|entry| entry.is_change).map(|entry| Ok(receipt(snapshot, entry.id)?.resource)).transpose()
}

/// A session's title or command, which is hidden once the session is archived or deleted.
pub(crate) fn shown_summary(session: &SessionRow, summary: Summary) -> Option<Summary> {
    (!session.state.is_retired()).then_some(summary)
}

/// Looks sessions up by number, each once.
pub(crate) struct Names {
    lineage: Arc<Lineage>,
    /// The same, unless the snapshot is rewound. It then has the other roots, and who has retired since.
    latest: Arc<Lineage>,
    known: RefCell<HashMap<SessionNo, Rc<SessionRow>>>,
}

impl Names {
    pub fn new(snapshot: &Snapshot) -> Result<Self> {
        Ok(Self { lineage: snapshot.view()?, latest: snapshot.latest_view()?, known: RefCell::default() })
    }

    pub fn row(&self, no: SessionNo) -> Result<Rc<SessionRow>> {
        if let Some(row) = self.known.borrow().get(&no) {
            return Ok(row.clone());
        }
        let mut row = self
            .latest
            .session(no)?
            .ok_or(StoreError::Damaged("a view names a session that the log lacks"))?;
        // Looking back shows nothing that retiring a session has hidden.
        if !Arc::ptr_eq(&self.lineage, &self.latest) && !row.state.is_retired() {
            row = self.lineage.session(no)?.unwrap_or(row);
        }
        Ok(self.known.borrow_mut().entry(no).or_insert(row.into()).clone())
    }

    pub fn id(&self, no: SessionNo) -> Result<SessionId> {
        Ok(self.row(no)?.id.clone())
    }

    /// Whether a session is a retired child whose root shows only counts of such.
    pub fn is_collapsed(&self, no: SessionNo) -> Result<bool> {
        let row = self.row(no)?;
        let is_retired_child = row.state.is_retired() && row.parent.is_some();
        Ok(is_retired_child
            && self.lineage.root(row.root)?.is_some_and(|root| root.retention == Retention::Counts))
    }
}

/// One session's view of one snapshot: the session and its descendants.
pub(crate) struct Scope<'a> {
    pub core: &'a Core,
    pub snapshot: &'a Snapshot,
    pub session: &'a SessionFacts,
    pub root: RootRow,
    pub names: Names,
}

impl Scope<'_> {
    /// Whether `session`, of the stream `root`, is in this lineage.
    pub fn covers(&self, root: RootNo, session: SessionNo) -> Result<bool> {
        Ok(root == self.session.root
            && (self.session.is_root() || self.names.lineage.is_within(session, self.session.no)?))
    }
}

impl Core {
    /// Runs `query` on a session's view, once gaps and overdue work are in the log.
    pub fn query<T>(&self, session: &SessionFacts, query: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
        if session.at.is_none() {
            self.take_in_gap_notes()?;
            self.settle_overdue(Some(session.root))?;
        }
        self.store().read_at(session.at.map(|at| (session.root, at)), |snapshot| {
            match session.at {
                Some(at) if at > snapshot.position() => Err(Invalid::Position(snapshot.position())),
                Some(at) if at.0 < session.no.0 => Err(Invalid::BeforeStart(Position(session.no.0))),
                _ => Ok(()),
            }?;
            let (_, root) = session.rows(snapshot)?;
            query(&Scope { core: self, snapshot, session, root, names: Names::new(snapshot)? })
        })
    }
}

/// A caller's path, from the current folder, which may be gone.
fn absolute(path: &std::path::Path) -> Result<std::path::PathBuf> {
    let is_empty = path.as_os_str().is_empty();
    std::path::absolute(path)
        .map_err(|cause| if is_empty { crate::Invalid::Path.into() } else { crate::Error::Workspace(cause) })
}
