//! What must hold after any crash.

use super::work::{Ack, DOOMED, MAIN};
use super::{Tree, Verdict};
use crate::{World, drain};
use std::path::Path;
use whodid::*;

/// What a store shows after recovery.
pub struct Recovered {
    pub events: Vec<EventView>,
    /// The main root's rows, if it has started.
    changed: Option<FilesChanged>,
}

/// Settles whatever was left open, and compares the rows with the disk.
pub async fn recover(ledger: &Ledger) -> Result<Recovered> {
    ledger.upkeep().await?;
    let changed = match ledger.session(MAIN).await {
        Err(Error::UnknownSession(_)) => None,
        main => Some(main?.files_changed(Page::first()).await?),
    };
    Ok(Recovered { events: drain(ledger.subscribe(Position::ZERO)).await?, changed })
}

pub fn acknowledged_events_survive(events: &[EventView], acks: &[Ack]) -> Verdict {
    let is_kept = |ack: &&Ack| match ack {
        Ack::Receipts(receipts) => events.iter().any(|event| event.receipts == *receipts),
        Ack::Event(kind, position) => events.iter().any(|event| {
            event.root == MAIN
                && event.kind == *kind
                && position.is_none_or(|position| position == event.position)
        }),
        Ack::Seen(kind, position) => {
            events.iter().any(|event| (event.kind, event.position) == (kind, *position))
        }
        Ack::Forgotten => {
            events.iter().filter(|event| event.root == DOOMED).map(|event| event.kind).eq(["Forgotten"])
        }
    };
    acks.iter()
        .find(|ack| !is_kept(ack))
        .map_or(Ok(()), |ack| Err(format!("acknowledged and lost: {ack:?}").into()))
}

/// Nobody else writes, so a change without a row had no durable intent, and a conflict is a change
/// that a receipt hides. A row may say that it does not know.
pub fn the_record_explains_the_files(
    Recovered { events, changed }: &Recovered,
    first: &Tree,
    folder: &Path,
) -> Verdict {
    let (rows, now) = (changed.as_ref().map_or(&[][..], |changed| &changed.files), World::tree_of(folder));
    for path in first.keys().chain(now.keys()).filter(|path| first.get(*path) != now.get(*path)) {
        let has_row = rows.iter().any(|row| row.path.as_path() == path && row.net != Net::Unchanged);
        if !has_row && path != Path::new(DOOMED) {
            return Err(format!("{} changed, and no row says so", path.display()).into());
        }
    }
    // What an interrupted receipt left is nobody's, so it lies between that one and the next.
    let follows_unknown = |row: &FileRow| {
        let mut receipts = events.iter().flat_map(|event| &event.receipts);
        row.conflict.as_ref().is_some_and(|conflict| conflict.kind == ConflictKind::Interleaved)
            && receipts.any(|receipt| receipt.path == row.path && receipt.outcome == Outcome::Interrupted)
    };
    let wrong = rows
        .iter()
        .find(|row| row.conflict.is_some() && !follows_unknown(row) || row.outcome == Outcome::Pending);
    wrong.map_or(Ok(()), |row| Err(format!("a row is not true to the disk: {row:?}").into()))
}

/// Only after-images are not synced.
pub fn the_store_is_intact(found: &Verification) -> Verdict {
    let damage = found.findings.iter().find(|finding| finding.kind != FindingKind::AfterImage);
    damage.map_or(Ok(()), |finding| Err(format!("verify found {finding:?}").into()))
}
