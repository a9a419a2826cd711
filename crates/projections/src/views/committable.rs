//! What commits are linked to: applied edits, and the calls that may have made a commit.

use crate::fold::*;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// Applied edits by path, and the calls that may have made a commit.
///
/// No checkpoint keeps this view current, so it costs a hook nothing. It is caught up when read.
#[derive(Default, Clone)]
pub struct Committable {
    edits: Table<(CanonicalPath, Position), AppliedEdit>,
    calls: Table<Position, CommitCall>,
    /// Any open call may yet announce a commit.
    open_calls: Table<Position, CommitCall>,
    open_keys: Table<Position, Key>,
}

/// An instant. Positions order the events of one millisecond.
pub type Moment = (Time, Position);

/// A receipt that changed a file or a link.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AppliedEdit {
    /// The receipt.
    pub id: ReceiptId,
    /// Its stream.
    pub root: RootNo,
    /// Its session.
    pub session: SessionNo,
    /// When its operation began, and the position that names that.
    pub began: Moment,
    /// The id of its call.
    pub key: Option<Key>,
    /// The digest of what it left, if that was seen.
    pub digest: Option<Digest>,
}

/// A call whose command can create a commit, or whose output announced one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommitCall {
    /// Its stream.
    pub root: RootNo,
    /// Its session.
    pub session: SessionNo,
    /// Its id.
    pub key: Key,
    /// When it opened, and the position that names it.
    pub began: Moment,
    /// When it was closed.
    pub ended: Option<Moment>,
    /// How it ended.
    pub outcome: Outcome,
    /// What its command says.
    pub intent: Option<CommitIntent>,
    /// What its output says.
    pub announced: Vec<Announced>,
}

impl Committable {
    /// The edits of every path in `folder`, by path and then in order.
    pub fn edits_in(
        &self,
        folder: &CanonicalPath,
    ) -> Result<impl Iterator<Item = Result<(CanonicalPath, AppliedEdit)>> + use<'_>> {
        let prefix = [folder.as_bytes().strip_suffix(b"/").unwrap_or(folder.as_bytes()), b"/"].concat();
        let rows = self.edits.scan(Span::prefix(StartsWith(&prefix)), Order::Ascending)?;
        Ok(rows.map(|row| row.map(|((path, _), edit)| (path, edit))))
    }

    /// The calls of every root, in order.
    pub fn calls(&self) -> Result<Vec<CommitCall>> {
        self.calls.scan(Span::all(), Order::Ascending)?.map(|row| Ok(row?.1)).collect()
    }

    fn settle(&mut self, record: &Record, settled: &Settled) -> Result<()> {
        let Record { position, root, session, .. } = *record;
        let key = match &settled.basis {
            Basis::Intent(intent) => self.open_keys.update(*intent, Option::take)?,
            Basis::Call(call) => self.open_calls.get(*call)?.map(|call| call.key),
            Basis::Reported(key) => Some(key.clone()),
            Basis::Denied(_) => None,
        };
        // An undo is recorded under the session that it undoes, and what it leaves is not that one's work.
        if settled.route == Route::USER_UNDO {
            return Ok(());
        }
        for (receipt, index) in settled.receipts.iter().zip(0..) {
            let Resource { target, before, after, .. } = &receipt.resource;
            let is_folder = after.kind().or(before.kind()) == Some(Kind::Directory);
            if receipt.outcome == Outcome::Applied && receipt.is_change() && !is_folder {
                let digest = match after {
                    State::Symlink(link) => Some(Digest::of(&link.0)),
                    _ => after.file().map(|file| file.digest),
                };
                let (id, began) =
                    (ReceiptId { position, index }, (settled.began, settled.operation(position)));
                let edit = AppliedEdit { id, root, session, began, key: key.clone(), digest };
                self.edits.insert_new((target.canonical(), position), edit);
            }
        }
        Ok(())
    }
}

impl Projector for Committable {
    const NAME: &'static str = "committable";
    const VERSION: u32 = 2;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        let Self { edits, calls, open_calls, open_keys } = self;
        vec![edits, calls, open_calls, open_keys]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        let Record { position, root, session, time, .. } = *record;
        match &record.event {
            Event::Intended(intent) => self.open_keys.insert_new(position, intent.key.clone()),
            Event::Settled(settled) => self.settle(record, settled)?,
            Event::CallOpened(opened) => {
                let call = CommitCall {
                    root,
                    session,
                    key: opened.key.clone(),
                    began: (time, position),
                    ended: None,
                    outcome: Outcome::Pending,
                    intent: opened.commits.clone(),
                    announced: Vec::new(),
                };
                if call.intent.is_some() {
                    self.calls.insert_new(position, call.clone());
                }
                self.open_calls.insert_new(position, call);
            }
            Event::CallClosed(closed) => {
                let open = self.open_calls.update(closed.call, Option::take)?;
                if let Some(call) = open.filter(|call| call.intent.is_some() || !closed.announced.is_empty())
                {
                    let (ended, announced) = (Some((time, position)), closed.announced.clone());
                    self.calls.insert(
                        closed.call,
                        CommitCall { ended, announced, outcome: closed.outcome, ..call },
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }
}
