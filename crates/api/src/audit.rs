//! Audits: what differed while an opaque call ran, less what receipts explain.
//!
//! A probe that fails never fails the call. The audit then says that it is incomplete.

use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::{Result, StoreError, query};
use std::path::Path;
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::views::{Gate, History};
use whodid_store::Snapshot;
use whodid_workspace::{BaselineId, Comparison, Depth, Difference, Glimpse, Purge, ScanBudget, Watch};

/// An audit names so many of the places that it did not see for one reason.
const UNSEEN_PER_KIND: usize = 5;

impl SessionFacts {
    pub fn baseline(&self, call: Position) -> BaselineId {
        BaselineId { root: self.root, call }
    }
}

impl Core {
    pub fn hook_budget(&self) -> ScanBudget {
        let limits = self.limits();
        ScanBudget { entries: limits.audit_entries, time: limits.audit_time, hashed: limits.hashed_file }
    }

    /// A watch that leaves out the ledger's own storage.
    pub fn watch(&self, path: CanonicalPath, depth: Depth) -> Watch {
        Watch { path, depth, except: vec![self.own_storage.clone()] }
    }

    /// Takes the baseline of the session's workspace, and of the one that holds `folder`.
    pub fn begin_audit(&self, session: &SessionFacts, call: Position, folder: Option<&Path>) {
        let other = folder.and_then(|folder| self.locate(&session.absolute(folder)).ok());
        let other = other.filter(|other| {
            other.folder != session.folder
                && (other.repository.is_some() || !other.folder.is_within(&session.folder))
        });
        let folders = [session.folder.clone()].into_iter().chain(other.map(|other| other.folder));
        let watches: Vec<_> = folders.map(|folder| self.watch(folder, Depth::Quick)).collect();
        if let Err(error) = wait(self.probe.watch(session.baseline(call), &watches, self.hook_budget())) {
            tracing::warn!(%error, "an audit's baseline was not saved");
        }
    }

    pub fn compare_since(&self, session: &SessionFacts, call: Position, budget: ScanBudget) -> Comparison {
        let compared = wait(self.probe.compare(session.baseline(call), budget));
        compared.ok().filter(|_| !session.folder.is_within(&self.own_storage)).unwrap_or_else(|| Comparison {
            differences: Vec::new(),
            unseen: vec![(UnseenKind::NoBaseline, None)],
        })
    }

    /// The record of a comparison.
    pub fn audit(&self, session: &SessionFacts, call: Position, comparison: &Comparison) -> Result<Audited> {
        let logical = |path: &CanonicalPath| self.logical(session, path.as_path());
        let mut audit = Audited { call, seen: Vec::new(), count: 0, unseen: Vec::new() };
        self.read(|snapshot| {
            for difference in &comparison.differences {
                if writer(snapshot, call, difference)?.is_none() {
                    audit.count += 1;
                    if audit.count <= self.limits().audit_paths {
                        audit.seen.push(Target::new(difference.path.clone(), logical(&difference.path)));
                    }
                }
            }
            Ok(())
        })?;
        let first = comparison
            .unseen
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|alike| alike.iter().take(UNSEEN_PER_KIND));
        audit.unseen = first.map(|(kind, path)| (*kind, path.as_ref().map(logical))).collect();
        Ok(audit)
    }

    pub fn release_baseline(&self, session: &SessionFacts, call: Position) {
        // The next upkeep tries again.
        let _ = wait(self.probe.release(session.baseline(call)));
    }

    /// Lets go of the baselines of calls that are no longer open, and of what only they needed.
    pub fn purge_baselines(&self, purge: Purge) -> Result<()> {
        // A call opens before its baseline is saved, so the log is read after the list.
        for id in wait(self.probe.baselines()).map_err(StoreError::from)? {
            if self.read(|snapshot| Ok(snapshot.view::<Gate>()?.open(id.root, id.call)?))?.is_none() {
                wait(self.probe.release(id)).map_err(StoreError::from)?;
            }
        }
        Ok(wait(self.probe.purge(purge)).map_err(StoreError::from)?)
    }
}

/// The session of the last receipt, if receipts since `call` lead without a break from what was
/// there to what is there.
pub(crate) fn writer(
    snapshot: &Snapshot,
    call: Position,
    difference: &Difference,
) -> Result<Option<SessionNo>> {
    let (history, mut last) = (snapshot.view::<History>()?, None);
    let mut reached: Option<State> = None;
    for entry in history.between(&difference.path, (call, Position::MAX), Order::Descending)? {
        let Some(entry) = Some(entry?).filter(|entry| entry.is_change) else { continue };
        let Receipt { resource: Resource { before, after, .. }, outcome, disturbed, .. } =
            query::receipt(snapshot, entry.id)?;
        let follows =
            reached.map_or_else(|| Glimpse::fits(difference.after, &after), |next| after.is_same(&next));
        if !follows || disturbed || outcome == Outcome::Interrupted {
            break;
        }
        let last = *last.get_or_insert(entry.session);
        if Glimpse::fits(difference.before, &before) {
            return Ok(Some(last));
        }
        reached = Some(before);
    }
    Ok(None)
}
