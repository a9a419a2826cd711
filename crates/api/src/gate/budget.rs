//! Budgets. They are checked in the transaction that appends, so two requests never share a slot.

use crate::ledger::Core;
use crate::retention::idle_holders;
use crate::session::SessionFacts;
use crate::{Budget, Result};
use foldhash::HashSet;
use whodid_events::*;
use whodid_projections::views::{EvidenceIndex, Gate, Usage};
use whodid_store::{Snapshot, Transaction};

/// Amounts of a session's and its root's budgets.
#[derive(Clone, Copy, Default)]
pub(crate) struct Room {
    receipts: u64,
    metadata: u64,
    session_evidence: u64,
    root_evidence: u64,
}

impl Room {
    pub fn cost(receipts: u64, metadata: u64, evidence: u64) -> Self {
        Self { receipts, metadata, session_evidence: evidence, root_evidence: evidence }
    }

    pub fn evidence(self) -> u64 {
        self.session_evidence.min(self.root_evidence)
    }

    /// What is left after `cost`, or the budget that has too little.
    pub fn less(self, cost: Self) -> Result<Self, Budget> {
        Ok(Self {
            receipts: self.receipts.checked_sub(cost.receipts).ok_or(Budget::Receipts)?,
            metadata: self.metadata.checked_sub(cost.metadata).ok_or(Budget::Metadata)?,
            session_evidence: self
                .session_evidence
                .checked_sub(cost.session_evidence)
                .ok_or(Budget::SessionEvidence)?,
            root_evidence: self.root_evidence.checked_sub(cost.root_evidence).ok_or(Budget::RootEvidence)?,
        })
    }
}

impl Core {
    /// What is left of every budget.
    pub fn room(&self, snapshot: &Snapshot, session: &SessionFacts) -> Result<Room> {
        let Room { receipts, metadata, .. } = self.room_for_events(snapshot, session)?;
        Ok(Room { receipts, metadata, ..self.room_for_evidence(&*snapshot.view()?, session)? })
    }

    fn room_for_events(&self, snapshot: &Snapshot, session: &SessionFacts) -> Result<Room> {
        let (usage, limits) = (snapshot.view::<Gate>()?.usage(session.root)?, self.limits());
        let receipts = limits.receipts_per_root.saturating_sub(usage.receipts);
        Ok(Room::cost(receipts, limits.metadata_per_root.saturating_sub(usage.metadata), 0))
    }

    fn room_for_evidence(&self, index: &EvidenceIndex, session: &SessionFacts) -> Result<Room> {
        let (limits, root) = (self.limits(), session.root);
        Ok(Room {
            session_evidence: limits
                .evidence_per_session
                .saturating_sub(index.session_bytes(root, session.no)?),
            root_evidence: limits.evidence_per_root.saturating_sub(index.holding(root)?.bytes),
            ..Room::default()
        })
    }

    /// Denies ahead of time an undo of `resources` that its admission would deny for a budget.
    pub fn check_budgets(
        &self,
        transaction: &mut Transaction,
        session: &SessionFacts,
        resources: Vec<Resource>,
    ) -> Result<()> {
        let count = resources.len();
        if count as u64 > self.limits().resources_per_operation {
            return Err(Budget::Resources.into());
        }
        let intent = Event::from(Intended {
            key: "".into(),
            request: Fingerprint::default(),
            route: Route::USER_UNDO,
            origin: Origin::User,
            manner: Manner::Apply { owner: 0 },
            resources,
            left_out: 0,
        });
        self.check_room(transaction, session, count, &intent)?;
        self.make_room_for_evidence(transaction, session, intent.resources())
    }

    /// Denies work that opens with `event` unless its root has room for it and for its outcome.
    pub fn check_room(
        &self,
        snapshot: &Snapshot,
        session: &SessionFacts,
        receipts: usize,
        event: &Event,
    ) -> Result<()> {
        let size = frame::encode(session.no, self.now(), event, &mut Vec::new());
        let cost = Room::cost(receipts as u64, u64::from(size) + Usage::reserve_for(size), 0);
        Ok(self.room_for_events(snapshot, session)?.less(cost).map(drop)?)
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
        }
        self.room_for_evidence(&index, session)?.less(Room::cost(0, 0, new))?;
        let mut excess = (index.total()?.bytes + new).saturating_sub(limits.evidence_per_store);
        drop(index);
        if excess == 0 {
            return Ok(());
        }
        let giving = idle_holders(transaction, self.now(), |holder, bytes| {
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
