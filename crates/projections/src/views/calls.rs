//! Opaque calls: the unknown receipts of each lineage.

use crate::fold::*;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// Opaque calls.
#[derive(Default, Clone)]
pub struct Calls {
    ancestry: Ancestry,
    calls: Table<Position, CallRow>,
    in_scope: Table<(SessionNo, Position), ()>,
    counts: Table<SessionNo, u64>,
}

/// One opaque call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallRow {
    /// Where it opened.
    pub position: Position,
    /// Its session.
    pub session: SessionNo,
    /// When it opened.
    pub began: Time,
    /// What it was.
    pub opened: CallOpened,
    /// How it ended; `pending` while it is open.
    pub outcome: Outcome,
    /// Where and when it ended.
    pub ended: Option<(Position, Time)>,
}

impl Calls {
    /// The call that opened at `position`.
    pub fn call(&self, position: Position) -> Result<Option<CallRow>> {
        self.calls.get(position)
    }

    /// The calls of a session and its descendants, in order, after `after`.
    pub fn of(&self, scope: SessionNo, after: Position) -> Result<impl Iterator<Item = Result<CallRow>>> {
        let rows = self.in_scope.scan(Span::prefix((scope,)).after((scope, after)), Order::Ascending)?;
        Ok(rows.map(|row| self.call(row?.0.1)?.ok_or(ViewError::Damaged)))
    }

    /// How many calls a session and its descendants made.
    pub fn count(&self, scope: SessionNo) -> Result<u64> {
        Ok(self.counts.get(scope)?.unwrap_or(0))
    }
}

impl Projector for Calls {
    const NAME: &'static str = "calls";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![self.ancestry.table(), &mut self.calls, &mut self.in_scope, &mut self.counts]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        self.ancestry.fold(record);
        let Record { position, session, time, .. } = *record;
        match &record.event {
            Event::CallOpened(opened) => {
                let (opened, outcome) = (opened.clone(), Outcome::Pending);
                self.calls.insert_new(
                    position,
                    CallRow { position, session, began: time, opened, outcome, ended: None },
                );
                for scope in self.ancestry.scopes(record)? {
                    self.in_scope.insert_new((scope, position), ());
                    self.counts.upsert(scope, |count| *count += 1)?;
                }
            }
            Event::CallClosed(closed) => {
                self.calls.alter(closed.call, |call| {
                    (call.outcome, call.ended) = (closed.outcome, Some((position, time)))
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}
