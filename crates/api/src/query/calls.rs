//! The uncertainty group: calls whose effects on files are not known.

use super::{Page, Scope};
use crate::{Result, Session};
use whodid_events::*;
use whodid_projections::views::{CallRow, Calls};

exposed! {
    /// One page of a lineage's unknown receipts.
    pub struct UnknownCalls {
        /// The calls, in order.
        pub unknown: Vec<UnknownCall>,
        /// The cursor of the next page.
        pub next: Option<ReceiptId>,
    }

    /// An unknown receipt: a call that may have changed any file.
    pub struct UnknownCall {
        /// The position that names the call.
        pub position: Position,
        /// Its session.
        pub session: SessionId,
        /// Its id.
        pub call: Key,
        /// The tool.
        pub tool: Name,
        /// The command, without secrets; `None` once its session is archived or deleted.
        pub summary: Option<Summary>,
        /// How the call ended. This says nothing of what it changed.
        pub outcome: Outcome,
        /// When it began.
        pub time: Time,
        /// When it ended.
        pub ended: Option<Time>,
        /// The first paths that differed while it ran, and that no receipt explains. Their writer
        /// is unknown.
        pub seen: Vec<SeenPath>,
        /// How many such paths there are.
        pub seen_count: u64,
        /// How far `seen` can be relied on.
        pub audit: AuditState,
        /// What the audit did not look at.
        pub not_seen: Vec<NotSeen>,
    }

    /// Something that an audit did not look at.
    pub struct NotSeen {
        /// Why.
        pub kind: UnseenKind,
        /// Where, if it is one place.
        pub path: Option<SeenPath>,
    }
}

words! {
    /// How much the audit of a call saw.
    pub enum AuditState {
        /// All that it sets out to see.
        Complete = "complete",
        /// Less, so more may have differed.
        Incomplete = "incomplete",
        /// The call is still open.
        Pending = "pending",
        /// The call has no audit, as in a transcript.
        None = "none",
    }
}

impl NotSeen {
    /// What `audit` could not see, and then what none can.
    pub(crate) fn by(audit: &Audited) -> Vec<Self> {
        let listed =
            audit.unseen.iter().map(|(kind, path)| Self { kind: *kind, path: path.clone().map(SeenPath) });
        listed
            .chain([UnseenKind::Outside, UnseenKind::Undone].map(|kind| Self { kind, path: None }))
            .collect()
    }
}

impl Session {
    /// The calls of this session and its descendants whose effects are not known.
    pub async fn unknown_calls(&self, page: Page) -> Result<UnknownCalls> {
        self.run(move |core, session| core.query(session, |scope| scope.unknown_calls(page))).await
    }
}

impl Scope<'_> {
    pub fn unknown_calls(&self, page: Page) -> Result<UnknownCalls> {
        let calls = self.snapshot.view::<Calls>()?;
        let rows = calls.of(self.session.no, page.position().unwrap_or_default())?;
        let shown =
            rows.filter_map(|row| row.map_err(Into::into).and_then(|row| self.unknown_call(row)).transpose());
        let (unknown, next) = page.take(self.core.limits(), shown, |call| call.position.into())?;
        Ok(UnknownCalls { unknown, next })
    }

    /// `None` if its session's history has collapsed to counts.
    pub fn unknown_call(&self, row: CallRow) -> Result<Option<UnknownCall>> {
        let session = self.names.row(row.session)?;
        let record = row.audit.map(|position| super::record(self.snapshot, position)).transpose()?;
        let audit = record.as_ref().and_then(|record| match &record.event {
            Event::Audited(audit) => Some(audit),
            _ => None,
        });
        Ok((!self.names.is_collapsed(row.session)?).then(|| UnknownCall {
            position: row.position,
            session: session.id.clone(),
            call: row.opened.key,
            tool: row.opened.tool,
            summary: super::shown_summary(&session, row.opened.summary),
            outcome: row.outcome,
            time: row.began,
            ended: row.ended.map(|(_, time)| time),
            seen: audit.iter().flat_map(|audit| &audit.seen).map(|seen| SeenPath(seen.logical())).collect(),
            seen_count: audit.map_or(0, |audit| audit.count),
            audit: match audit {
                _ if row.ended.is_none() => AuditState::Pending,
                Some(audit) if audit.is_complete() => AuditState::Complete,
                Some(_) => AuditState::Incomplete,
                None => AuditState::None,
            },
            not_seen: audit.map(NotSeen::by).unwrap_or_default(),
        }))
    }
}
