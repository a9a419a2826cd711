//! Budgets. They are checked in the transaction that appends, so two requests never share a slot.

use crate::ledger::Core;
use crate::retention::idle_holders;
use crate::session::SessionFacts;
use crate::{Budget, Result};
use foldhash::HashSet;
use whodid_events::*;
use whodid_projections::views::{EvidenceIndex, Gate, Usage};
use whodid_store::{Snapshot, Transaction};

impl Core {
    /// Denies work that opens with `event` unless its root has room for it and for its outcome.
    pub fn check_room(
        &self,
        snapshot: &Snapshot,
        session: &SessionFacts,
        receipts: usize,
        event: &Event,
    ) -> Result<()> {
        let usage = snapshot.view::<Gate>()?.usage(session.root)?;
        let size = frame::encode(session.no, self.now(), event, &mut Vec::new());
        if usage.receipts + receipts as u64 > self.limits().receipts_per_root {
            Err(Budget::Receipts.into())
        } else if usage.metadata + u64::from(size) + Usage::reserve_for(size)
            > self.limits().metadata_per_root
        {
            Err(Budget::Metadata.into())
        } else {
            Ok(())
        }
    }

    /// Denies the evidence of `resources` unless there is room. At the store's cap, idle roots make it.
    pub fn make_room_for_evidence<'a>(
        &self,
        transaction: &mut Transaction,
        session: &SessionFacts,
        resources: impl Iterator<Item = &'a Resource>,
    ) -> Result<()> {
        let (index, limits, root) = (transaction.view::<EvidenceIndex>()?, self.limits(), session.root);
        let (mut seen, mut new) = (HashSet::default(), 0);
        for file in resources.flat_map(|resource| [&resource.before, &resource.after]).filter_map(State::kept)
        {
            if seen.insert(file.digest) && !index.keeps(root, file.digest)? {
                new += file.size;
            }
        }
        if new == 0 {
            return Ok(());
        } else if index.session_bytes(root, session.no)? + new > limits.evidence_per_session {
            return Err(Budget::SessionEvidence.into());
        } else if index.holding(root)?.bytes + new > limits.evidence_per_root {
            return Err(Budget::RootEvidence.into());
        }
        let mut excess = (index.total()?.bytes + new).saturating_sub(limits.evidence_per_store);
        drop(index);
        if excess == 0 {
            return Ok(());
        }
        let giving = idle_holders(transaction, self.now(), |(holder, bytes)| {
            let gives = holder != root && excess > 0;
            excess = excess.saturating_sub(if gives { bytes } else { 0 });
            gives
        })?;
        if excess > 0 {
            return Err(Budget::StoreEvidence.into());
        }
        for holder in giving {
            transaction.append(holder, holder.session(), self.now(), EvidenceExpired)?;
        }
        self.want_upkeep();
        Ok(())
    }
}
