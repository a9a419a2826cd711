//! Events as they may be shown.

use super::{Names, ReceiptView};
use crate::Result;
use crate::session::SessionFacts;
use whodid_events::*;

exposed! {
    /// One event of the log. A field that its kind does not have is `None` or empty.
    pub struct EventView {
        /// Its place in the store's order.
        pub position: Position,
        /// When it happened.
        pub time: Time,
        /// One of [`EventView::KINDS`], such as `Settled`.
        pub kind: &'static str,
        /// The root whose stream it is in.
        pub root: SessionId,
        /// The session it speaks of.
        pub session: SessionId,
        /// The session that spawned that one.
        pub parent: Option<SessionId>,
        /// The position that names the operation or call that it begins or ends.
        pub operation: Option<Position>,
        /// How that operation or call stands after it.
        pub outcome: Option<Outcome>,
        /// The resources that it declares or settles; none once a root shows only their counts.
        pub receipts: Vec<ReceiptView>,
        /// The tool of an opaque call that begins.
        pub tool: Option<Name>,
        /// That call's command, or a new session's title; `None` once the session is retired.
        pub summary: Option<Summary>,
        /// A session's new state.
        pub state: Option<SessionState>,
        /// Why something may have happened unrecorded.
        pub gap: Option<GapReason>,
    }
}

impl EventView {
    /// The name of every kind of event.
    pub const KINDS: &[&str] = Event::NAMES;

    pub(crate) fn of(record: &Record, names: &Names) -> Result<Self> {
        let Record { position, time, event, .. } = record;
        let about = |root, session, parent| Self {
            position: *position,
            time: *time,
            kind: event.name(),
            root,
            session,
            parent,
            operation: None,
            outcome: None,
            receipts: Vec::new(),
            tool: None,
            summary: None,
            state: None,
            gap: None,
        };
        if let Event::Forgotten(Forgotten { id }) = event {
            return Ok(about(id.clone(), id.clone(), None));
        }
        let row = names.row(record.session)?;
        let parent = row.parent.map(|(parent, _)| names.id(parent)).transpose()?;
        let mut view = about(names.id(record.root.session())?, row.id.clone(), parent);
        (view.operation, view.outcome) = match event {
            Event::Intended(_) | Event::CallOpened(_) => Some((*position, Outcome::Pending)),
            Event::Settled(settled) => Some((settled.operation(*position), settled.outcome)),
            Event::CallClosed(closed) => Some((closed.call, closed.outcome)),
            _ => None,
        }
        .unzip();
        match event {
            Event::Audited(Audited { call, .. }) | Event::Judged(Judged { call, .. }) => {
                view.operation = Some(*call)
            }
            Event::Started(started) => view.summary = started.title.clone(),
            Event::CallOpened(call) => {
                (view.tool, view.summary) = (Some(call.tool.clone()), Some(call.summary.clone()));
            }
            Event::StateChanged(changed) => view.state = Some(changed.state),
            Event::Gap(gap) => view.gap = Some(gap.reason),
            _ => {}
        }
        view.summary = view.summary.and_then(|summary| super::shown_summary(&row, summary));
        if !names.is_collapsed(record.session)? {
            view.receipts = (0..).map_while(|index| ReceiptView::of(record, index, &row.id)).collect();
        }
        Ok(view)
    }
}

impl Names {
    /// Whether an event of `session`'s root bears on the view of `session`.
    pub fn concerns(&self, record: &Record, session: &SessionFacts) -> Result<bool> {
        let is_of_root = matches!(record.event, Event::Gap(_) | Event::Epoch(_) | Event::EvidenceExpired(_));
        Ok(is_of_root || session.is_root() || self.lineage.is_within(record.session, session.no)?)
    }
}
