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
    /// The call of each audit that lists a path.
    seen: Table<(CanonicalPath, Position), Position>,
    verdicts: Table<SessionNo, Judged>,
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
    /// Where its latest audit is in the log. An open call has one once it has gone to the background.
    pub audit: Option<Position>,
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

    /// The calls of any root whose latest audits, taken after `after`, list `path`. The latest is first.
    pub fn seeing(
        &self,
        path: &CanonicalPath,
        after: Position,
    ) -> Result<impl Iterator<Item = Result<CallRow>> + use<'_>> {
        let rows = self.seen.scan(Span::prefix((path,)).after((path, after)), Order::Descending)?;
        let call = |((_, audit), call)| {
            let call = self.call(call)?.ok_or(ViewError::Damaged)?;
            Ok((call.audit == Some(audit)).then_some(call))
        };
        Ok(rows.filter_map(move |row| row.and_then(call).transpose()))
    }

    /// The verdict of a session's latest guarded run.
    pub fn verdict(&self, session: SessionNo) -> Result<Option<Judged>> {
        self.verdicts.get(session)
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
        vec![
            self.ancestry.table(),
            &mut self.calls,
            &mut self.in_scope,
            &mut self.counts,
            &mut self.seen,
            &mut self.verdicts,
        ]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        self.ancestry.fold(record);
        let Record { position, session, time, .. } = *record;
        match &record.event {
            Event::CallOpened(opened) => {
                let (opened, outcome) = (opened.clone(), Outcome::Pending);
                self.calls.insert_new(
                    position,
                    CallRow { position, session, began: time, opened, outcome, ended: None, audit: None },
                );
                for scope in self.ancestry.scopes(record)? {
                    self.in_scope.insert_new((scope, position), ());
                    self.counts.upsert(scope, |count| *count += 1)?;
                }
            }
            Event::CallClosed(closed) => {
                self.calls.alter(closed.call, |call| {
                    call.outcome = closed.outcome;
                    call.ended = Some((position, time));
                })?;
            }
            Event::Audited(audit) => {
                self.calls.alter(audit.call, |call| call.audit = Some(position))?;
                for target in &audit.seen {
                    self.seen.insert_new((target.canonical(), position), audit.call);
                }
            }
            Event::Judged(judged) => self.verdicts.insert(session, judged.clone()),
            _ => {}
        }
        Ok(())
    }
}
