//! Which sessions' views an event belongs in.

use super::{Overlay, Result, Table};
use whodid_events::{Descent, Event, Record, SessionNo, Started};

/// A projector's own copy of the spawn edges.
///
/// A view of a session covers its descendants, so a projector keeps one row for each ancestor.
/// A page of any session's view is then one range of rows.
#[derive(Default, Clone)]
pub struct Ancestry {
    parents: Table<SessionNo, SessionNo>,
}

impl Ancestry {
    /// The table, for [`Projector::tables`](super::Projector::tables).
    pub fn table(&mut self) -> &mut dyn Overlay {
        &mut self.parents
    }

    /// Takes in one event.
    pub fn fold(&mut self, record: &Record) {
        if let Event::Started(Started { descent: Descent::Child { parent, .. }, .. }) = record.event {
            self.parents.insert_new(record.session, parent);
        }
    }

    /// The event's session and each of its ancestors, the root last.
    pub fn scopes(&self, record: &Record) -> Result<impl Iterator<Item = SessionNo> + use<>> {
        let (mut below_root, mut session) = (Vec::new(), record.session);
        while session > record.root.session() {
            below_root.push(session);
            // A parent starts before its child, so this ends even on a damaged log.
            session = self.parents.get(session)?.filter(|parent| *parent < session).unwrap_or_default();
        }
        Ok(below_root.into_iter().chain([record.root.session()]))
    }
}
