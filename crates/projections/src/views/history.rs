//! Every receipt of each path, across all roots.

use crate::fold::*;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// Receipts by path and position.
#[derive(Default, Clone)]
pub struct History {
    entries: Table<(CanonicalPath, Position), HistoryEntry>,
}

/// The facts of one receipt. Its states and line ranges are in the log.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    /// The receipt, or the declaration while it is pending.
    pub id: ReceiptId,
    /// Its stream.
    pub root: RootNo,
    /// Its session.
    pub session: SessionNo,
    /// Its origin.
    pub origin: Origin,
    /// Its verb.
    pub verb: Verb,
    /// Its outcome.
    pub outcome: Outcome,
    /// Its confidence.
    pub confidence: Confidence,
    /// Its time.
    pub time: Time,
    /// Whether the resource changed, or may have.
    pub is_change: bool,
}

impl History {
    /// The receipts of `path` that lie strictly between two positions.
    pub fn between(
        &self,
        path: &CanonicalPath,
        (after, before): (Position, Position),
        order: Order,
    ) -> Result<impl Iterator<Item = Result<HistoryEntry>> + use<'_>> {
        let span = Span::all().after((path, after)).before((path, before));
        Ok(self.entries.scan(span, order)?.map(|row| Ok(row?.1)))
    }

    fn add(&mut self, record: &Record, index: u32, origin: Origin, resource: &Resource, end: End) {
        let Record { position, root, session, time, .. } = *record;
        let End { outcome, confidence, is_change } = end;
        let (id, verb) = (ReceiptId { position, index }, resource.verb);
        let entry = HistoryEntry { id, root, session, origin, verb, outcome, confidence, time, is_change };
        self.entries.insert_new((resource.target.canonical(), position), entry);
    }
}

/// How far a receipt has got.
struct End {
    outcome: Outcome,
    confidence: Confidence,
    is_change: bool,
}

impl Projector for History {
    const NAME: &'static str = "history";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![&mut self.entries]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        match &record.event {
            Event::Intended(intent) => {
                let confidence = intent.manner.pending_confidence();
                for (resource, index) in intent.resources.iter().zip(0..) {
                    let end = End { outcome: Outcome::Pending, confidence, is_change: false };
                    self.add(record, index, intent.origin, resource, end);
                }
            }
            Event::Settled(settled) => {
                for (receipt, index) in settled.receipts.iter().zip(0..) {
                    if let Basis::Intent(intent) = settled.basis {
                        self.entries.remove((receipt.resource.target.canonical(), intent));
                    }
                    let Receipt { outcome, confidence, .. } = *receipt;
                    let end = End { outcome, confidence, is_change: receipt.is_change() };
                    self.add(record, index, settled.origin, &receipt.resource, end);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
