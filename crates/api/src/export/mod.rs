//! Records for other tools: the log's events, and Agent Trace records.

mod trace;

pub use trace::*;

use crate::ledger::Core;
use crate::{EventView, Label, Ledger, Provenance, Result, Session, Subscription};
use foldhash::HashMap;
use serde::{Serialize, Serializer};
use whodid_events::exposure::{At, Boundary, Expose};
use whodid_events::{Position, SessionNo};
use whodid_projections::views::Lineage;
use whodid_store::Snapshot;

/// Who will read an export, and what to label it with.
#[derive(Debug, Clone, Default)]
pub struct ExportOptions {
    /// Whether it is for other people. Session ids then become aliases.
    pub share: bool,
    /// Labels for every record.
    pub labels: Vec<Label>,
}

impl ExportOptions {
    fn boundary(&self) -> Boundary {
        if self.share { Boundary::Share } else { Boundary::Export }
    }
}

/// A value whose only JSON form is the one that its export's boundary allows.
#[derive(Debug, Clone)]
pub struct Exported<T> {
    value: T,
    boundary: Boundary,
}

impl<T: Expose> Serialize for Exported<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.at(self.boundary).serialize(serializer)
    }
}

/// An event and its stamp, side by side in one JSON object. Its `store` and `position` name it
/// among the records of every machine.
#[derive(Debug, Clone)]
pub struct StampedEvent(Provenance, EventView);

impl Expose for StampedEvent {
    const FIELD: whodid_events::exposure::Field = EventView::FIELD;
    whodid_events::shaped!(Any);

    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<'a> {
            #[serde(flatten)]
            stamp: At<'a, Provenance>,
            #[serde(flatten)]
            event: At<'a, EventView>,
        }
        Flat { stamp: self.0.at(boundary), event: self.1.at(boundary) }.serialize(serializer)
    }
}

/// Events as records for export, in order and each once. See [`Subscription`].
#[derive(Debug, Clone)]
pub struct Export {
    ledger: Ledger,
    events: Subscription,
    options: ExportOptions,
}

impl Ledger {
    /// Exports every event after `after`.
    pub fn export(&self, after: Position, options: ExportOptions) -> Export {
        Export { ledger: self.clone(), events: self.subscribe(after), options }
    }
}

impl Session {
    /// Exports the events of this session and its descendants after `after`.
    pub fn export(&self, after: Position, options: ExportOptions) -> Export {
        Export { ledger: self.ledger.clone(), events: self.subscribe(after), options }
    }
}

impl Export {
    /// The next records that are already in the log, about a page of them. None means caught up.
    pub async fn ready(&mut self) -> Result<Vec<Exported<StampedEvent>>> {
        self.advance(Subscription::ready).await
    }

    /// Waits for the next records, and returns at least one.
    pub async fn next(&mut self) -> Result<Vec<Exported<StampedEvent>>> {
        self.advance(Subscription::next).await
    }

    /// The subscription moves on only once its events are stamped, so a dropped future loses none.
    async fn advance(
        &mut self,
        take: impl AsyncFnOnce(&mut Subscription) -> Result<Vec<EventView>>,
    ) -> Result<Vec<Exported<StampedEvent>>> {
        let (mut moved_on, options) = (self.events.clone(), self.options.clone());
        let events = take(&mut moved_on).await?;
        let stamped = self.ledger.run(move |core| {
            let mut stamps = HashMap::<_, Provenance>::default();
            let record = |event: EventView| {
                // A forgotten root's id may be used again.
                if event.kind == "Started" && event.parent.is_none() || !stamps.contains_key(&event.root) {
                    let stamp = core.read(|snapshot| core.provenance_of(snapshot, &event, &options))?;
                    stamps.insert(event.root.clone(), stamp);
                }
                Ok(Exported {
                    value: StampedEvent(stamps[&event.root].clone(), event),
                    boundary: options.boundary(),
                })
            };
            events.into_iter().map(record).collect()
        });
        let records = stamped.await?;
        self.events = moved_on;
        Ok(records)
    }
}

impl Core {
    /// The stamp of an event's root. A tombstone is a stream of its own.
    fn provenance_of(
        &self,
        snapshot: &Snapshot,
        event: &EventView,
        options: &ExportOptions,
    ) -> Result<Provenance> {
        let root =
            snapshot.view::<Lineage>()?.named(&event.root)?.filter(|root| root.no.0 <= event.position.0);
        let run = root.as_ref().map_or(SessionNo(event.position.0), |root| root.no);
        let labels = options.labels.iter().cloned().collect();
        self.provenance(snapshot, run, root.as_ref().map(|root| &root.workspace), labels)
    }
}
