//! Records what the gate refused, within a bound.

use super::context::Grant;
use crate::Result;
use crate::ledger::Core;
use crate::session::SessionFacts;
use whodid_events::*;
use whodid_projections::views::Gate;

/// A denied request gets receipts for so many of its paths. The rest are counted.
pub(super) const MAX_PATHS: usize = 32;

impl Core {
    /// Passes `result` on, and records it in the grant's root if it is a denial.
    pub(super) fn recording_denial<T>(&self, grant: &Grant, result: Result<T>) -> Result<T> {
        if let Some(kind) = result.as_ref().err().and_then(crate::Error::denial) {
            tracing::debug!(%kind, "denied");
            // The caller must learn of the denial, whatever becomes of its record.
            let targets = grant.endpoints.iter().map(|end| (&end.target, end.verb));
            let by = (grant.route.clone(), grant.origin);
            if let Err(error) = self.record_denial(&grant.session, by, kind, Confidence::Performed, targets) {
                tracing::warn!(error = error.for_log(), "a denial was not recorded");
            }
        }
        result
    }

    pub(super) fn record_denial<'a>(
        &self,
        session: &SessionFacts,
        by: (Route, Origin),
        kind: DenialKind,
        confidence: Confidence,
        targets: impl Iterator<Item = (&'a Target, Verb)>,
    ) -> Result<()> {
        let mut seen = foldhash::HashSet::default();
        let targets = targets.filter(|(target, _)| !target.canonical().is_within(&self.own_storage));
        let mut receipts =
            targets.filter(|(target, _)| seen.insert(target.canonical())).map(|(target, verb)| {
                let resource = Resource::new(target.clone(), verb, Role::Target, State::Unknown);
                Receipt::untouched(resource, Outcome::Denied, confidence)
            });
        let (listed, left_out): (Vec<_>, _) = (receipts.by_ref().take(MAX_PATHS).collect(), receipts.count());
        let now = self.now();
        self.write(|transaction| {
            session.rows(transaction)?;
            let is_in_bound =
                transaction.view::<Gate>()?.usage(session.root)?.denials < self.limits().denials_per_root;
            let event: Event = if is_in_bound {
                let denied = Settled::new(Basis::Denied(kind), now, by, listed);
                Settled { outcome: Outcome::Denied, left_out: left_out as u64, ..denied }.into()
            } else {
                DenialCounted.into()
            };
            session.append(transaction, now, event).map(drop)
        })
    }
}
