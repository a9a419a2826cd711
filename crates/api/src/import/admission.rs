//! Which of a conversation's calls an import may add, and to which root.
//!
//! A root's views fold its events in order, so calls from before its recording began can't follow
//! the recorded ones. They get a `legacy` root of their own.

use super::{HOOK_LAG, ToldCall, ToldSession};
use crate::Result;
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::views::{Gate, Lineage};
use whodid_store::Snapshot;

/// What imports have made of a root, and can still add to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intake {
    /// They can add nothing: it was recorded from its start, paused or forgotten.
    Closed,
    /// They have added so many receipts, and refused none.
    Whole(u64),
    /// They have refused some of its calls, or the store has lost some.
    Lacking,
}

#[derive(Clone, Copy)]
pub(super) enum Admission {
    All,
    /// Those that this root does not have, and that ended before its recording began.
    Before(RootNo, Time),
    Nothing,
}

impl Admission {
    pub fn of(snapshot: &Snapshot, id: &SessionId) -> Result<Self> {
        let lineage = snapshot.view::<Lineage>()?;
        let was_forgotten = lineage.forgotten(id)?.is_some();
        let Some(session) = lineage.named(id)? else {
            return Ok(if was_forgotten { Self::Nothing } else { Self::All });
        };
        let Some(root) = lineage.root(session.root)? else { return Ok(Self::Nothing) };
        if !root.recording {
            return Ok(Self::All);
        }
        // What the user chose to leave unrecorded stays so.
        let is_withheld = was_forgotten
            || root.gap_reasons.contains(&GapReason::Paused)
            || lineage.forgotten(&earlier_id(id))?.is_some();
        Ok(match root.epoch {
            Some((_, since)) if session.parent.is_none() && !is_withheld => Self::Before(session.root, since),
            _ => Self::Nothing,
        })
    }
}

impl Intake {
    pub(super) fn of(snapshot: &Snapshot, id: &SessionId) -> Result<Self> {
        let taker = match Admission::of(snapshot, id)? {
            Admission::All => id.clone(),
            Admission::Before(..) => earlier_id(id),
            Admission::Nothing => return Ok(Self::Closed),
        };
        let lineage = snapshot.view::<Lineage>()?;
        let Some(session) = lineage.named(&taker)? else {
            return Ok(if taker.is_valid() { Self::Whole(0) } else { Self::Lacking });
        };
        Ok(match lineage.root(session.root)? {
            Some(root) if root.gaps == 0 => {
                Self::Whole(snapshot.view::<Gate>()?.usage(session.root)?.receipts)
            }
            _ => Self::Lacking,
        })
    }
}

/// The root that holds what `root` did before its recording began.
pub(crate) fn earlier_root(snapshot: &Snapshot, root: RootNo) -> Result<Option<RootNo>> {
    let lineage = snapshot.view::<Lineage>()?;
    let Some(session) = lineage.session(root.session())? else { return Ok(None) };
    let earlier = lineage.named(&earlier_id(&session.id))?;
    Ok(earlier.filter(|earlier| earlier.parent.is_none()).map(|earlier| earlier.root))
}

/// The word goes first, so that a prefix of the recorded session's id still finds that alone.
fn earlier_id(id: &SessionId) -> SessionId {
    match id.as_str().split_once(':') {
        Some((agent, own)) => format!("{agent}:earlier:{own}").into(),
        None => format!("earlier:{}", id.as_str()).into(),
    }
}

impl ToldSession {
    /// This session's counterpart in the earlier root.
    pub(super) fn earlier(&self) -> Arc<Self> {
        Arc::new(Self {
            id: earlier_id(&self.id),
            parent: self.parent.as_deref().map(Self::earlier),
            folder: self.folder.clone(),
            branch: self.branch.clone(),
            forked_from: self.forked_from.clone(),
            began: self.began,
        })
    }
}

impl ToldCall {
    /// A call with no result has only the time at which it was asked for, and its hook came later.
    pub(super) fn ended_before(&self, time: Time) -> bool {
        match self.outcome {
            Outcome::Pending | Outcome::Interrupted => time.since(self.ended) > HOOK_LAG,
            _ => self.ended < time,
        }
    }
}
