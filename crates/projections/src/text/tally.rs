//! Line counts over many changes, from their ranges alone.

use serde::{Deserialize, Serialize};
use std::ops::Range;
use whodid_events::Hunk;

/// The lines that consecutive changes add and remove in all. A line that one adds and a later one
/// removes counts for neither.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The added lines, by their numbers in the latest content.
    runs: Vec<Range<u64>>,
    /// Added lines whose numbers are no longer known.
    unplaced: u64,
    removed: u64,
}

impl Tally {
    /// The lines added and removed.
    pub fn counts(&self) -> (u64, u64) {
        (self.unplaced + self.runs.iter().map(|run| run.end - run.start).sum::<u64>(), self.removed)
    }

    /// Notes that another writer has changed the content, and so the lines' numbers.
    pub fn interrupt(&mut self) {
        self.unplaced = self.counts().0;
        self.runs.clear();
    }

    /// Takes in the next change.
    pub fn take_in(&mut self, hunks: &[Hunk]) {
        let mut old = std::mem::take(&mut self.runs).into_iter().peekable();
        // Lines from `from` on in the old content stand from `to` on in the new.
        let (mut from, mut to) = (0, 0);
        for hunk in hunks.iter().map(Some).chain([None]) {
            let start = hunk.map_or(u64::MAX / 2, |hunk| u64::from(hunk.start).max(from));
            let [removed, added] = hunk.map_or([0, 0], |hunk| [hunk.removed, hunk.added].map(u64::from));
            let (end, mut own) = (start + removed, 0);
            while let Some(run) = old.peek_mut().filter(|run| run.start < end) {
                self.add(run.start - from + to..run.end.min(start) - from + to);
                own += run.end.min(end).saturating_sub(run.start.max(start));
                run.start = end;
                old.next_if(|run| run.is_empty());
            }
            self.removed += removed - own;
            (from, to) = (end, start - from + to + added);
            self.add(to - added..to);
        }
    }

    fn add(&mut self, run: Range<u64>) {
        match self.runs.last_mut() {
            _ if run.is_empty() => {}
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.runs.push(run),
        }
    }
}
