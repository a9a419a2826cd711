//! A party's direct commits cut its time into spans. Each edit lies in the span in which it began.

use super::{Join, Party, last_instant};
use crate::views::Moment;
use foldhash::HashMap;
use whodid_events::*;

/// Where one party's spans end, by worktree. A commit whose worktree is not known ends them in all.
pub struct Spans(HashMap<Option<FolderTag>, Vec<(Moment, usize)>>);

impl Spans {
    /// The spans of `party`.
    pub fn of(join: &Join, party: &Party) -> Self {
        let mut ends = HashMap::<_, Vec<_>>::default();
        for index in join.direct(party) {
            let commit = &join.recorded.commits[index];
            let (mut end, mut worktree) = ((last_instant(commit), Position::MAX), commit.made_in);
            // The call is timed more finely than the commit, and by the same clock as the edits.
            if let Some((sighting, call)) = join.sighting(index, party) {
                (end, worktree) = (end.clamp(call.began, call.end()), worktree.or(sighting.site));
            }
            ends.entry(worktree).or_default().push((end, index));
        }
        ends.values_mut().for_each(|ends| ends.sort_unstable());
        Self(ends)
    }

    /// The commit that ends the span of an edit that `began` in `worktree`.
    pub fn end(&self, worktree: FolderTag, began: Moment) -> Option<usize> {
        let ends = [Some(worktree), None].into_iter().filter_map(|worktree| self.0.get(&worktree));
        let next = ends.filter_map(|ends| ends.get(ends.partition_point(|(end, _)| *end < began)));
        next.min().map(|(_, commit)| *commit)
    }
}
