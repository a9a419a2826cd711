//! Letting go: expiry of evidence, deletion of roots, and reclaiming space.

use crate::ledger::Core;
use crate::{Error, Ledger, Result, Session, SessionId, Upkeep};
use std::sync::atomic::Ordering;
use std::time::Duration;
use whodid_events::*;
use whodid_projections::views::{EvidenceIndex, Gate, Lineage, SessionRow};
use whodid_store::{Chore, Snapshot, Transaction};
use whodid_workspace::Purge;

/// How often a ledger that is in use looks for evidence to expire.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(10 * 60);

exposed! {
    /// What [`Ledger::gc`] or [`Ledger::forget`] reclaimed.
    pub struct Collected {
        /// The bytes of the log and its views before.
        pub bytes_before: u64,
        /// Their bytes now.
        pub bytes_after: u64,
        /// How many contents were removed from the evidence.
        pub evidence_removed: u64,
    }
}

impl Ledger {
    /// Ends leases that are past their deadline, expires evidence and roots that are past their
    /// lifetime, and removes what has expired. By default this runs by itself.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn upkeep(&self) -> Result<()> {
        self.run(Core::keep_up).await
    }

    /// Repacks the log and removes evidence that no root keeps, while others go on working.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn gc(&self) -> Result<Collected> {
        self.run(|core| {
            core.settle_overdue(None)?;
            core.expire_evidence()?;
            core.erase_outlived()
        })
        .await
    }

    /// Deletes the root of `session` with all its descendants, events, views and evidence. Only a
    /// tombstone with the root's id stays. What was imported from before its recording goes too.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn forget(&self, session: &Session) -> Result<Collected> {
        let session = session.facts.clone();
        self.run(move |core| {
            core.take_in_gap_notes()?;
            core.read(|snapshot| session.rows(snapshot))?;
            let earlier = core.read(|snapshot| crate::import::earlier_root(snapshot, session.root))?;
            core.erase(&Vec::from_iter(earlier.into_iter().chain([session.root])), |_| Ok(()))
        })
        .await
    }

    /// When the root with this id was deleted, if it was.
    pub async fn forgotten(&self, id: impl Into<SessionId>) -> Result<Option<Time>> {
        let id = id.into();
        self.run(move |core| core.read(|snapshot| Ok(snapshot.view::<Lineage>()?.forgotten(&id)?))).await
    }

    pub(crate) fn start_upkeep_if_due(&self) {
        let (core, now) = (&self.core, self.now());
        let claim = |due| (now.0 >= due).then_some((now + UPKEEP_INTERVAL).0);
        if core.upkeep == Upkeep::Automatic
            && core.next_upkeep.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).is_ok()
        {
            let core = core.clone();
            tokio::task::spawn_blocking(move || {
                core.keep_up().inspect_err(|error| tracing::warn!(error = error.for_log(), "upkeep failed"))
            });
        }
    }
}

impl Core {
    /// Has the next call start an upkeep.
    pub fn want_upkeep(&self) {
        self.next_upkeep.store(0, Ordering::Relaxed);
    }

    fn keep_up(&self) -> Result<()> {
        let Some(_only_one) = self.store().try_begin(Chore::Upkeep)? else { return Ok(()) };
        self.settle_overdue(None)?;
        self.expire_evidence()?;
        self.purge_baselines(Purge::Stale)?;
        self.store().finish_repack(|| self.purge_baselines(Purge::History))?;
        // Erasing copies the whole log, which is no work for a hook.
        if self.upkeep != Upkeep::Minimal && !self.read(|snapshot| self.outlived_roots(snapshot))?.is_empty()
        {
            self.erase_outlived()?;
        } else if self.store().is_sweep_due()? {
            self.store().sweep()?;
        }
        Ok(())
    }

    /// The event comes first. The bytes go with the next sweep.
    fn expire_evidence(&self) -> Result<()> {
        let now = self.now();
        let lifetime = self.limits().evidence_lifetime.as_millis().try_into().unwrap_or(u64::MAX);
        let Some(idle_since) = now.0.checked_sub(lifetime).map(Time) else { return Ok(()) };
        let due = |snapshot: &Snapshot| idle_holders(snapshot, idle_since, |_, _| true);
        if self.read(due)?.is_empty() {
            return Ok(());
        }
        self.write(|transaction| {
            for root in due(transaction)? {
                transaction.append(root, root.session(), now, EvidenceExpired)?;
            }
            Ok(())
        })
    }

    fn outlived_roots(&self, snapshot: &Snapshot) -> Result<Vec<RootNo>> {
        let Some(lifetime) = self.limits().receipt_lifetime else { return Ok(Vec::new()) };
        let (lineage, gate, mut outlived) =
            (snapshot.view::<Lineage>()?, snapshot.view::<Gate>()?, Vec::new());
        for row in lineage.roots()? {
            let (no, root) = row?;
            if self.now().since(root.active) >= lifetime && gate.open_in(Some(no))?.is_empty() {
                outlived.push(no);
            }
        }
        Ok(outlived)
    }

    /// A root may go back to work while the log is copied. The copy is then made again, with it.
    fn erase_outlived(&self) -> Result<Collected> {
        loop {
            let (roots, mut is_stale) = (self.read(|snapshot| self.outlived_roots(snapshot))?, false);
            let collected = self.erase(&roots, |snapshot| {
                let still = foldhash::HashSet::from_iter(self.outlived_roots(snapshot)?);
                is_stale = !roots.iter().all(|root| still.contains(root));
                if is_stale { Err(Error::CutShort) } else { Ok(()) }
            });
            if !is_stale {
                return collected;
            }
        }
    }

    /// `confirm` has the last word, while no other writer runs.
    fn erase(&self, roots: &[RootNo], confirm: impl FnOnce(&Snapshot) -> Result<()>) -> Result<Collected> {
        let leave_tombstones = |transaction: &mut Transaction| {
            confirm(transaction)?;
            for root in roots {
                let Some(row) = transaction.view::<Lineage>()?.session(root.session())? else { continue };
                // An agent that was started inside a run has a transcript of its own to come back from.
                let is_own = |member: &SessionRow| {
                    member
                        .parent
                        .is_none_or(|(_, edge)| edge == Edge::Session && member.origin == Origin::Agent)
                };
                let members = transaction.view::<Lineage>()?.lineage_of(&row)?;
                for SessionRow { id, .. } in members.into_iter().filter(is_own) {
                    let own = RootNo(transaction.next_position().0);
                    transaction.append(own, own.session(), self.now(), Forgotten { id })?;
                }
            }
            Ok::<_, Error>(())
        };
        let purge = || self.purge_baselines(Purge::History);
        let repacked = self.store().repack(roots, &*self.progress, leave_tombstones, purge)?;
        self.purge_baselines(Purge::Stale)?;
        let evidence_removed = self.store().sweep()?;
        Ok(Collected { bytes_before: repacked.before, bytes_after: repacked.after, evidence_removed })
    }
}

/// The roots that hold evidence, have no work open, and began none after `idle_since`, longest
/// idle first. `wants` sees each with its bytes, and picks.
pub(crate) fn idle_holders(
    snapshot: &Snapshot,
    idle_since: Time,
    mut wants: impl FnMut(RootNo, u64) -> bool,
) -> Result<Vec<RootNo>> {
    let (evidence, gate) = (snapshot.view::<EvidenceIndex>()?, snapshot.view::<Gate>()?);
    let mut holders = evidence.idle(idle_since)?.collect::<Result<Vec<_>, _>>()?;
    holders.sort_by_key(|(_, holding)| holding.last_operation);
    let mut roots = Vec::new();
    for (root, holding) in holders {
        if gate.open_in(Some(root))?.is_empty() && wants(root, holding.bytes) {
            roots.push(root);
        }
    }
    Ok(roots)
}
