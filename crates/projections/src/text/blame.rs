//! Finds the change that introduced each line, from line ranges alone.

use std::ops::Range;
use whodid_events::Hunk;

/// Follows a file's lines back through its changes, newest first.
///
/// `T` names a change. The work for one change grows with the number of ranges, not of lines.
pub struct Backtrack<T> {
    open: Vec<Stretch>,
    found: Vec<(Range<u64>, Option<T>)>,
}

/// Consecutive lines that no change so far has introduced.
struct Stretch {
    /// Their zero-based numbers in the version reached.
    then: Range<u64>,
    /// The number of the first in the newest version.
    now: u64,
}

impl<T: Clone + PartialEq> Backtrack<T> {
    /// Starts at a version that has so many `lines`.
    pub fn new(lines: u64) -> Self {
        let whole = (lines > 0).then_some(Stretch { then: 0..lines, now: 0 });
        Self { open: Vec::from_iter(whole), found: Vec::new() }
    }

    /// Whether older changes can't matter any more.
    pub fn is_settled(&self) -> bool {
        self.open.is_empty()
    }

    /// Steps back over a change. The lines that it added are `by`'s.
    pub fn step_back(&mut self, hunks: &[Hunk], by: Option<&T>) {
        // What the hunks before the current line add and remove.
        let (mut hunks, mut added, mut removed) = (hunks.iter().peekable(), 0, 0);
        for Stretch { mut then, mut now } in std::mem::take(&mut self.open) {
            while !then.is_empty() {
                let new_lines = hunks.peek().map_or(u64::MAX..u64::MAX, |hunk| {
                    let start = (u64::from(hunk.start) + added).saturating_sub(removed);
                    start..start + u64::from(hunk.added)
                });
                if let Some(passed) = hunks.next_if(|_| new_lines.end <= then.start) {
                    (added, removed) = (added + u64::from(passed.added), removed + u64::from(passed.removed));
                    continue;
                }
                let is_new = new_lines.start <= then.start;
                let count = then.end.min(if is_new { new_lines.end } else { new_lines.start }) - then.start;
                if is_new {
                    self.found.push((now..now + count, by.cloned()));
                } else {
                    let start = (then.start + removed).saturating_sub(added);
                    self.open.push(Stretch { then: start..start + count, now });
                }
                (then.start, now) = (then.start + count, now + count);
            }
        }
    }

    /// Every line of the newest version, in zero-based ranges, with the change that introduced it.
    pub fn finish(mut self) -> Vec<(Range<u64>, Option<T>)> {
        let older = self.open.iter().map(|Stretch { then, now }| (*now..now + then.end - then.start, None));
        self.found.extend(older);
        self.found.sort_by_key(|(lines, _)| lines.start);
        self.found.dedup_by(|(later, by), (earlier, same)| {
            let joins = by == same;
            if joins {
                earlier.end = later.end;
            }
            joins
        });
        self.found
    }
}
