//! Receipts for changes that a tracer saw. Their intent is the opaque call during which they were made.

use super::denial::MAX_PATHS;
use super::item::Version;
use crate::Result;
use crate::ledger::Core;
use crate::session::SessionFacts;
use whodid_events::*;
use whodid_store::Durability;

impl Core {
    /// Appends the events with one sync, and then stores the contents that they keep.
    pub fn append_traced(
        &self,
        events: Vec<(&SessionFacts, Settled)>,
        evidence: &[(Version, Durability)],
    ) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let mut kept = foldhash::HashSet::default();
        self.write(|transaction| {
            for (session, mut settled) in events {
                session.rows(transaction)?;
                self.fit_evidence(transaction, session, &mut settled, evidence)?;
                let states = settled
                    .receipts
                    .iter()
                    .flat_map(|receipt| [&receipt.resource.before, &receipt.resource.after]);
                kept.extend(states.filter_map(|state| Some(state.kept()?.digest)));
                session.append(transaction, self.now(), settled)?;
            }
            Ok(())
        })?;
        self.keep_all(
            evidence
                .iter()
                .filter(|(version, _)| version.state.kept().is_some_and(|file| kept.contains(&file.digest))),
        )
    }

    /// Records writes that were refused.
    pub fn record_refusals(
        &self,
        session: &SessionFacts,
        by: (Route, Origin),
        refusals: &[(DenialKind, Target, Verb)],
    ) -> Result<()> {
        let mut groups = refusals.chunk_by(|a, b| a.0 == b.0).flat_map(|alike| alike.chunks(MAX_PATHS));
        groups.try_for_each(|group| {
            let targets = group.iter().map(|(_, target, verb)| (target, *verb));
            self.record_denial(session, by.clone(), group[0].0, Confidence::Traced, targets)
        })
    }
}
