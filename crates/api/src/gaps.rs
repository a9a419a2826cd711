//! Gaps: the ledger's own word that something may have happened unrecorded.

use crate::ledger::Core;
use crate::{Ledger, NewSession, Result, Session, StoreError};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use whodid_events::*;
use whodid_projections::views::Lineage;
use whodid_store::{Snapshot, Transaction, markers};

/// A loss whose session is not known counts against the roots that were at work this recently.
const RECENT: Duration = Duration::from_secs(24 * 60 * 60);

/// A gap, written down by a process that can't use the store. Whoever next opens or queries the
/// store puts it in the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GapNote {
    /// Why something went unrecorded.
    pub reason: GapReason,
    /// The session that it happened in. Without one, the gap goes to each root at work in `folder`.
    pub session: Option<SessionId>,
    /// The folder that it happened in. Without one either, the gap goes to each root at work.
    pub folder: Option<CanonicalPath>,
}

impl GapNote {
    /// Leaves the note for the store in `store`. This blocks, and takes no lock.
    pub fn leave(&self, store: &Path) -> std::io::Result<()> {
        markers::leave(store, &self.encoded())
    }

    /// Leaves a note that counts only once the marker is dropped, or this process has died.
    pub(crate) fn hold(&self, store: &Path) -> std::io::Result<markers::Marker> {
        markers::hold(store, &self.encoded())
    }

    fn encoded(&self) -> Vec<u8> {
        let mut note = Vec::new();
        frame::append(self, &mut note);
        note
    }
}

impl Session {
    /// Records that something in this session's root may have happened unrecorded.
    pub async fn record_gap(&self, reason: GapReason) -> Result<()> {
        self.run(move |core, session| core.append(session, Gap { reason })).await
    }
}

/// Like [`Session::record_gap`], unless the root has a gap, which may be the same loss.
pub async fn record_first_gap(session: &Session, reason: GapReason) -> Result<()> {
    session
        .run(move |core, session| {
            core.write(|transaction| {
                if session.rows(transaction)?.1.gaps == 0 {
                    session.append(transaction, core.now(), Gap { reason })?;
                }
                Ok(())
            })
        })
        .await
}

/// Puts the [notes](GapNote) that were left since in the log. Opening and each query do so too.
pub async fn take_in_gap_notes(ledger: &Ledger) -> Result<()> {
    ledger.run(Core::take_in_gap_notes).await
}

impl Core {
    pub fn take_in_gap_notes(&self) -> Result<()> {
        for marker in markers::pending(self.store().folder()).map_err(StoreError::from)? {
            let torn = GapNote { reason: GapReason::Crash, session: None, folder: None };
            let note = frame::exactly(&marker.note).unwrap_or(torn);
            let folder = note.folder.as_ref().map(|folder| PathBuf::from(folder.as_path()));
            let workspace = folder.and_then(|folder| self.locate(&folder).ok());
            self.write(|transaction| self.append_gaps(transaction, note, workspace))?;
            marker.remove().map_err(StoreError::from)?;
        }
        Ok(())
    }

    fn append_gaps(
        &self,
        transaction: &mut Transaction,
        note: GapNote,
        workspace: Option<Workspace>,
    ) -> Result<()> {
        let (now, id) = (self.now(), note.session.filter(SessionId::is_valid));
        let known = id.as_ref().map(|id| Ok::<_, crate::Error>(transaction.view::<Lineage>()?.named(id)?));
        let roots = match (known.transpose()?.flatten(), id, workspace) {
            (Some(session), ..) => vec![session.root],
            (None, Some(id), workspace @ Some(_)) => {
                vec![
                    self.append_start(
                        transaction,
                        NewSession::new(id).mode(Mode::Partial),
                        workspace,
                        None,
                        now,
                    )?
                    .root,
                ]
            }
            // If it is ever seen again, that is mid-session, which makes it partial.
            (None, Some(_), None) => Vec::new(),
            (None, None, workspace) => roots_at_work(transaction, workspace.as_ref(), now)?,
        };
        for root in roots {
            transaction.append(root, root.session(), now, Gap { reason: note.reason })?;
        }
        Ok(())
    }
}

fn roots_at_work(snapshot: &Snapshot, workspace: Option<&Workspace>, now: Time) -> Result<Vec<RootNo>> {
    let (lineage, mut roots) = (snapshot.view::<Lineage>()?, Vec::new());
    for row in lineage.roots()? {
        let (no, root) = row?;
        let is_here = workspace.is_none_or(|workspace| *workspace.project() == root.project);
        if is_here && root.recording && now.since(root.active) < RECENT {
            let is_active =
                lineage.session(no.session())?.is_some_and(|row| row.state == SessionState::Active);
            roots.extend(is_active.then_some(no));
        }
    }
    Ok(roots)
}
