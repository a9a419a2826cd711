//! Where other writers have come between or after a lineage's changes.
//!
//! It names no writer. That is a look-up in the [`History`](super::History), at query time.

use crate::fold::*;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// One row for every resource that a session or its descendants changed.
#[derive(Default, Clone)]
pub struct Conflicts {
    ancestry: Ancestry,
    rows: Table<(SessionNo, CanonicalPath), ConflictRow>,
}

/// How one resource stands against one lineage's changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConflictRow {
    /// The state that the last change left.
    pub left: State,
    /// That change.
    pub at: Position,
    /// How the disk departed from that when last compared.
    pub departure: Option<Departure>,
    /// The latest two events between which another writer came.
    pub interleaved: Option<(Position, Position)>,
}

impl ConflictRow {
    /// The conflict. One with the disk as it is now comes before one in the past.
    pub fn kind(&self) -> Option<ConflictKind> {
        self.departure.map(|departure| departure.kind).or(self.interleaved.map(|_| ConflictKind::Interleaved))
    }
}

impl Conflicts {
    /// One row of a session's view.
    pub fn row(&self, scope: SessionNo, path: &CanonicalPath) -> Result<Option<ConflictRow>> {
        self.rows.get((scope, path))
    }

    fn change(
        &mut self,
        scope: SessionNo,
        record: &Record,
        began: Position,
        receipt: &Receipt,
    ) -> Result<()> {
        let Resource { target, before, after, .. } = &receipt.resource;
        self.rows.update((scope, target.canonical()), |row| {
            let interleaved = match row.take() {
                // What an interrupted operation left is nobody's, and a later change must not hide it.
                Some(row) if row.left.differs_from(before) || row.left == State::Unknown => {
                    Some((row.at, record.position))
                }
                _ if receipt.disturbed => Some((began, record.position)),
                row => row.and_then(|row| row.interleaved),
            };
            *row =
                Some(ConflictRow { left: after.clone(), at: record.position, departure: None, interleaved });
        })
    }
}

impl Projector for Conflicts {
    const NAME: &'static str = "conflict";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![self.ancestry.table(), &mut self.rows]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        self.ancestry.fold(record);
        match &record.event {
            Event::Settled(settled) => {
                for scope in self.ancestry.scopes(record)? {
                    for receipt in settled.receipts.iter().filter(|receipt| receipt.is_change()) {
                        self.change(scope, record, settled.operation(record.position), receipt)?;
                    }
                }
            }
            Event::Observed(Observed { path, against, departure }) => {
                self.rows.alter((record.session, path), |row| {
                    if row.at == *against {
                        row.departure = *departure;
                    }
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}
