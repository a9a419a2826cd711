//! A lineage's own edits to one file, with other writers' left out.

use super::Scope;
use crate::Result;
use std::{cell::OnceCell, sync::Arc};
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::text::{self, OwnChange, Tally};
use whodid_projections::views::{EvidenceIndex, History, NetRow};

/// Receipts of one lineage with no other writer between them.
pub(crate) struct Run {
    pub before: State,
    pub after: State,
}

/// What a lineage did to the content of the file that a row stands for.
#[derive(Default)]
pub(crate) struct OwnEdits {
    /// In order. A run that ends with the content it began with is left out.
    pub runs: Vec<Run>,
    /// The state in which the lineage first found the file, under whichever name.
    pub first: Option<State>,
    /// The mode that the lineage last gave the file, if it gave it one.
    pub mode: Option<u32>,
    /// Whether an interrupted operation left a change that no run holds.
    pub interrupted: bool,
    change: OnceCell<Option<OwnChange>>,
}

/// One receipt's part in that.
struct Edit {
    before: State,
    after: State,
    hunks: Option<Vec<Hunk>>,
}

impl Scope<'_> {
    pub fn own_edits(&self, row: &NetRow) -> Result<OwnEdits> {
        let Some(change) = &row.change else { return Ok(OwnEdits::default()) };
        let (mut runs, mut mode, mut interrupted) = (Vec::<Run>::new(), None, false);
        if change.plain {
            mode = change.last.mode();
            runs.push(Run { before: change.first.clone(), after: change.last.clone() });
        } else if !self.is_renamed_away(row)? {
            for Edit { before, after, .. } in self.edits(row)? {
                mode = after.mode().filter(|_| after.mode() != before.mode()).or(mode);
                match runs.last_mut() {
                    // What an interrupted operation left is nobody's.
                    _ if after == State::Unknown => interrupted = true,
                    Some(run) if run.after.has_same_content(&before) => run.after = after,
                    _ => runs.push(Run { before, after }),
                }
            }
        }
        let first = runs.first().map(|run| run.before.clone());
        runs.retain(|run| !run.before.has_same_content(&run.after));
        Ok(OwnEdits { runs, first, mode, interrupted, change: OnceCell::new() })
    }

    /// Whether the row is the source of a move whose destination's row speaks for both.
    pub fn is_renamed_away(&self, row: &NetRow) -> Result<bool> {
        let to = row
            .change
            .as_ref()
            .filter(|change| change.last.is_absent())
            .and_then(|change| change.to.as_ref());
        let destination = to.map(|to| self.net_row(to.canonical())).transpose()?.flatten();
        Ok(row.net() == Net::Moved && destination.is_some_and(|destination| destination.net() == Net::Moved))
    }

    /// The lineage's changing receipts, oldest first. A file that it moved to a new name is followed
    /// back through the move.
    fn edits(&self, row: &NetRow) -> Result<Vec<Edit>> {
        let Some(change) = &row.change else { return Ok(Vec::new()) };
        let history = self.snapshot.view::<History>()?;
        let (mut edits, mut path, mut before) =
            (Vec::new(), row.target.canonical().clone(), change.latest.position.next());
        let follows_moves = change.first.is_absent() && !change.last.is_absent();
        'paths: while let Some(declared) = self.net_row(&path)?.map(|row| row.declared.position) {
            for entry in history.between(&path, (declared.previous(), before), Order::Descending)? {
                let entry = entry?;
                if !entry.is_change || !self.covers(entry.root, entry.session)? {
                    continue;
                }
                let Receipt { resource, hunks, .. } = super::receipt(self.snapshot, entry.id)?;
                let at = entry.id.position;
                if follows_moves && let Some(source) = super::source_of(self.snapshot, at, &resource)? {
                    (path, before) = (source.target.canonical().clone(), at);
                    edits.push(Edit { before: source.before, after: resource.after, hunks });
                    continue 'paths;
                }
                let is_birth = follows_moves && resource.before.is_absent();
                let hunks = hunks.filter(|_| resource.verb != Verb::Move);
                edits.push(Edit { before: resource.before, after: resource.after, hunks });
                if is_birth {
                    break;
                }
            }
            break;
        }
        edits.reverse();
        Ok(edits)
    }

    /// The two versions that differ by the lineage's edits alone; `None` without the evidence.
    pub fn own_change<'e>(&self, own: &'e OwnEdits) -> Result<Option<&'e OwnChange>> {
        if own.change.get().is_none() {
            let texts = own.runs.iter().map(|run| Ok(self.text(&run.before)?.zip(self.text(&run.after)?)));
            let texts: Option<Vec<_>> = texts.collect::<Result<_>>()?;
            own.change.get_or_init(|| match texts? {
                mut only if only.len() == 1 => only.pop().map(|(base, result)| OwnChange { base, result }),
                texts => Some(OwnChange::of(&texts)),
            });
        }
        Ok(own.change.get().and_then(Option::as_ref))
    }

    /// What the lineage did. A file from which it has taken all its edits out again is reverted, also
    /// if others' changes remain.
    pub fn net(&self, row: &NetRow, own: &OwnEdits) -> Result<Net> {
        let change = row.change.as_ref().filter(|change| !change.plain && !own.interrupted);
        let ends = change.and_then(|change| change.first.file().zip(change.last.file()));
        let is_reverted = ends.is_some_and(|(first, last)| first.mode == last.mode || own.mode.is_none())
            && self.own_change(own)?.is_some_and(|own| own.base == own.result);
        Ok(if is_reverted { Net::Reverted } else { row.net() })
    }

    /// The text of a state that this lineage's root has recorded, if it still keeps it.
    pub fn text(&self, state: &State) -> Result<Option<Vec<u8>>> {
        if state.file().is_some() && self.availability(state)? != Evidence::Available {
            return Ok(None);
        }
        let version = self.core.recall(state)?;
        Ok(if state.file().is_some() {
            version.content.map(Arc::unwrap_or_clone)
        } else {
            version.text().map(<[u8]>::to_vec)
        })
    }

    pub fn availability(&self, state: &State) -> Result<Evidence> {
        Ok(self.snapshot.view::<EvidenceIndex>()?.availability(self.session.root, state)?)
    }

    /// The worst that holds for any content which the row's diff needs.
    pub fn evidence(&self, row: &NetRow, own: &OwnEdits) -> Result<Evidence> {
        let Some(change) = &row.change else { return Ok(Evidence::None) };
        let ends = [&change.first, &change.last].into_iter().filter(|state| match state {
            State::File(file) => own.runs.is_empty() && file.keeping != Keeping::Skipped,
            state => **state == State::Unknown,
        });
        let mut worst = Evidence::None;
        for state in own.runs.iter().flat_map(|run| [&run.before, &run.after]).chain(ends) {
            worst = worst.max(match (self.availability(state)?, state.file()) {
                (Evidence::Available, Some(file)) if !self.core.store().blobs().has(file.digest)? => {
                    Evidence::Unavailable
                }
                (evidence, _) => evidence,
            });
        }
        Ok(worst)
    }

    /// The lines that the lineage added and removed. Without evidence, the log's ranges give them.
    pub fn line_counts(&self, row: &NetRow, own: &OwnEdits) -> Result<Option<(u64, u64)>> {
        let Some(change) = &row.change else { return Ok(Some((0, 0))) };
        if change.last == State::Unknown {
            return Ok(None);
        } else if own.runs.is_empty() || row.net() == Net::Transient {
            return Ok(Some((0, 0)));
        } else if (change.count > 1 || change.lines.is_none())
            && let Some(change) = self.own_change(own)?
        {
            return Ok(Some(text::count(&text::hunks(&change.base, &change.result))));
        } else if row.net() != Net::Moved {
            return Ok(change.lines.as_ref().map(Tally::counts));
        }
        let (mut lines, mut left) = (Tally::default(), State::Unknown);
        let seen = self.edits(row)?.into_iter().filter(|edit| edit.after != State::Unknown);
        for Edit { before, after, hunks } in seen {
            if std::mem::replace(&mut left, after).differs_from(&before) {
                lines.interrupt();
            }
            let Some(hunks) = hunks else { return Ok(None) };
            lines.take_in(&hunks);
        }
        Ok(Some(lines.counts()))
    }
}
