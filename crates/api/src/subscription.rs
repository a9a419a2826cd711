//! Following the log from a position, without loss or repeats.

use crate::ledger::Core;
use crate::query::{EventView, Names};
use crate::session::SessionFacts;
use crate::{Error, Invalid, Ledger, Result, Session};
use std::{ops::ControlFlow, sync::Arc, time::Duration};
use whodid_events::Position;
use whodid_store::Selection;

/// How often a subscription that has caught up looks for what any process has appended.
const POLL: Duration = Duration::from_millis(50);

/// A place in the log, from which events come in order and each once.
///
/// It holds nothing open. To go on after a restart, keep [`position`](Self::position) and subscribe
/// from there. Positions stay valid through `gc`; those of a forgotten root are skipped.
#[derive(Debug, Clone)]
pub struct Subscription {
    ledger: Ledger,
    lineage: Option<Arc<SessionFacts>>,
    position: Position,
}

impl Ledger {
    /// The position of the last event.
    pub async fn position(&self) -> Result<Position> {
        self.run(|core| core.read(|snapshot| Ok(snapshot.position()))).await
    }

    /// Follows every event after `after`, whichever process appends it.
    pub fn subscribe(&self, after: Position) -> Subscription {
        Subscription { ledger: self.clone(), lineage: None, position: after }
    }
}

impl Session {
    /// Follows the events of this session and its descendants, and those that hold for its whole root.
    pub fn subscribe(&self, after: Position) -> Subscription {
        Subscription { lineage: Some(self.facts.clone()), ..self.ledger.subscribe(after) }
    }
}

impl Subscription {
    /// Every event up to here has been returned.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Waits for the next events, and returns at least one. It needs tokio's timer.
    ///
    /// Dropping the future loses nothing, so it can be used in `select!` or under a timeout.
    pub async fn next(&mut self) -> Result<Vec<EventView>> {
        loop {
            match self.ready().await? {
                events if events.is_empty() => tokio::time::sleep(POLL).await,
                events => return Ok(events),
            }
        }
    }

    /// The next events that are already in the log, about a page of them. None means caught up.
    pub async fn ready(&mut self) -> Result<Vec<EventView>> {
        let (lineage, after) = (self.lineage.clone(), self.position);
        let (events, position) = self.ledger.run(move |core| core.events(lineage.as_deref(), after)).await?;
        self.position = position;
        Ok(events)
    }
}

impl Core {
    fn events(&self, lineage: Option<&SessionFacts>, after: Position) -> Result<(Vec<EventView>, Position)> {
        self.take_in_gap_notes()?;
        self.read(|snapshot| {
            let (names, mut reached) = (Names::new(snapshot)?, snapshot.position());
            if after > reached {
                return Err(Invalid::Position(reached).into());
            }
            lineage.map(|session| session.rows(snapshot)).transpose()?;
            let (mut events, mut rows) = (Vec::new(), 0);
            let wanted = Selection { root: lineage.map(|session| session.root), ..Selection::after(after) };
            snapshot.each(wanted, |record| {
                if lineage.map_or(Ok(true), |session| names.concerns(record, session))? {
                    let event = EventView::of(record, &names)?;
                    rows += event.receipts.len().max(1) as u64;
                    events.push(event);
                }
                if rows < self.limits().max_page_rows {
                    return Ok::<_, Error>(ControlFlow::Continue(()));
                }
                reached = record.position;
                Ok(ControlFlow::Break(()))
            })?;
            Ok((events, reached))
        })
    }
}
