//! Finds work by its key, in any process, and ends the work that no result will come for.

use super::{OpenCall, Prepared, call::is_detached};
use crate::session::SessionFacts;
use crate::{Operation, Result, Session, query};
use whodid_events::*;
use whodid_projections::views::{Calls, Gate, KeyRow, Lineage, OpenWork, Work};
use whodid_store::Snapshot;

/// What a key names.
#[derive(Debug)]
pub enum Resumed {
    /// A lease that is still open.
    Prepared(Prepared),
    /// An opaque call that is still open.
    Call(OpenCall),
    /// Work that has ended, or that the ledger is doing.
    Over,
    /// Nothing in this session's root.
    Unknown,
}

impl Session {
    /// Finds the work that was begun with `key` in this session's root, in any process.
    pub async fn resume(&self, key: impl Into<Key>) -> Result<Resumed> {
        let (key, this) = (key.into(), self.clone());
        self.run(move |core, session| {
            core.read(|snapshot| match use_of(snapshot, session, &key)? {
                Some(used) => this.resumed(snapshot, &used),
                None => Ok(Resumed::Unknown),
            })
        })
        .await
    }

    /// The result of the operation that was begun with `key` in this session's root, if it has ended.
    pub async fn result(&self, key: impl Into<Key>) -> Result<Option<Operation>> {
        let key = key.into();
        self.run(move |core, session| core.read(|snapshot| result_of(snapshot, session, &key))).await
    }

    /// Like [`result`](Self::result), for a caller who has done the work and finds it [`Resumed::Over`].
    /// If the lease ended before the disk showed that work, or the call was taken for interrupted
    /// while it still ran, this records a gap.
    pub async fn report_late(&self, key: impl Into<Key>) -> Result<Option<Operation>> {
        let key = key.into();
        self.run(move |core, session| {
            let Some(result) = core.read(|snapshot| result_of(snapshot, session, &key))? else {
                if core.read(|snapshot| is_interrupted_call(snapshot, session, &key))? {
                    core.append(session, Gap { reason: GapReason::LateResult })?;
                }
                return Ok(None);
            };
            core.note_late_work(session, &result)?;
            Ok(Some(result))
        })
        .await
    }

    /// Ends the leases and opaque calls of this session, not of its children, that a later event
    /// has proved to be over. `is_over` picks them by key. Leases are settled from the disk.
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn end_open_work(&self, is_over: impl Fn(&Key) -> bool + Send + 'static) -> Result<()> {
        self.end_picked(move |_, open| Ok(is_over(&open.key))).await
    }

    async fn end_picked(
        &self,
        is_over: impl Fn(&Snapshot, &OpenWork) -> Result<bool> + Send + 'static,
    ) -> Result<()> {
        self.run(move |core, session| {
            let is_lease = |work| !matches!(work, Work::Operation(Manner::Apply { .. }));
            let over = core.read(|snapshot| {
                let mut over = Vec::new();
                for open in snapshot.view::<Gate>()?.open_in(Some(session.root))? {
                    if open.session == session.no && is_lease(open.work) && is_over(snapshot, &open)? {
                        over.push(open);
                    }
                }
                Ok(over)
            })?;
            over.iter().try_for_each(|open| core.settle_without_result(open))
        })
        .await
    }

    /// The work belongs to the session that began it, which may be another of this root.
    fn resumed(&self, snapshot: &Snapshot, used: &KeyRow) -> Result<Resumed> {
        let Some(open) = snapshot.view::<Gate>()?.open(self.facts.root, used.operation)? else {
            return Ok(Resumed::Over);
        };
        let Some(owner) = snapshot.view::<Lineage>()?.session(open.session)? else {
            return Ok(Resumed::Over);
        };
        let session = self.ledger.handle(SessionFacts::of(snapshot, owner)?);
        Ok(match open.work {
            Work::Operation(Manner::Lease { .. }) => {
                Resumed::Prepared(Prepared::resumed(session, open.position))
            }
            Work::Operation(Manner::Apply { .. }) => Resumed::Over,
            Work::Call { .. } => Resumed::Call(OpenCall { session, call: open.position }),
        })
    }
}

/// Like [`Session::resume`], for a caller that knows only how the key begins. It finds the latest such
/// work that is open. Work that had ended before the caller's own did, at `ended`, is not the caller's.
pub async fn resume_alike(session: &Session, prefix: &str, ended: Time) -> Result<Resumed> {
    let (prefix, this) = (prefix.to_owned(), session.clone());
    let find = move |snapshot: &Snapshot| {
        let alike = snapshot.view::<Gate>()?.keys_starting_with(this.facts.root, &prefix)?;
        let latest =
            alike.into_iter().max_by_key(|(_, used)| (used.result.is_none(), used.result, used.operation));
        let Some((_, used)) = latest else { return Ok(Resumed::Unknown) };
        match used.result {
            Some(result) if query::record(snapshot, result)?.time < ended => Ok(Resumed::Unknown),
            _ => this.resumed(snapshot, &used),
        }
    };
    session.ledger.run(|core| core.read(find)).await
}

/// Like [`Session::end_open_work`], and leaves opaque calls open.
pub async fn end_leases(session: &Session, is_over: impl Fn(&Key) -> bool + Send + 'static) -> Result<()> {
    session.end_picked(move |_, open| Ok(matches!(open.work, Work::Operation(_)) && is_over(&open.key))).await
}

/// Like [`Session::end_open_work`], and leaves open the calls that were [detached](super::detach).
pub async fn end_awaited(session: &Session, is_over: impl Fn(&Key) -> bool + Send + 'static) -> Result<()> {
    session
        .end_picked(move |snapshot, open| Ok(is_over(&open.key) && !is_detached(snapshot, open.position)?))
        .await
}

fn is_interrupted_call(snapshot: &Snapshot, session: &SessionFacts, key: &Key) -> Result<bool> {
    let Some(used) = use_of(snapshot, session, key)? else { return Ok(false) };
    Ok(snapshot
        .view::<Calls>()?
        .call(used.operation)?
        .is_some_and(|call| call.outcome == Outcome::Interrupted))
}

fn use_of(snapshot: &Snapshot, session: &SessionFacts, key: &Key) -> Result<Option<KeyRow>> {
    Ok(snapshot.view::<Gate>()?.key(session.root, key)?.filter(|_| key.is_valid()))
}

fn result_of(snapshot: &Snapshot, session: &SessionFacts, key: &Key) -> Result<Option<Operation>> {
    use_of(snapshot, session, key)?
        .map_or(Ok(None), |used| query::result_of(snapshot, session, used.operation))
}
