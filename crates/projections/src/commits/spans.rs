//! A party's direct commits cut its time into spans. Each edit lies in the span in which it began.

use super::{Join, Parties, last_instant};
use crate::views::{AppliedEdit, Moment};
use foldhash::HashMap;
use whodid_events::*;

/// An edit, as one party's.
pub struct Placed<'a> {
    pub party: usize,
    /// The commit that ends its span.
    pub span: Option<usize>,
    pub edit: &'a AppliedEdit,
}

/// The edits of one path.
pub struct PathEdits<'a> {
    /// Sorted by party, and then by span.
    placed: Vec<Placed<'a>>,
    /// Sorted.
    contents: Vec<(Digest, RootNo, SessionNo)>,
}

impl<'a> PathEdits<'a> {
    pub fn count(&self) -> usize {
        self.placed.len()
    }

    pub fn parties(&self) -> impl Iterator<Item = usize> {
        self.placed.chunk_by(|a, b| a.party == b.party).map(|edits| edits[0].party)
    }

    pub fn of(&self, party: usize) -> &[Placed<'a>] {
        equal_range(&self.placed, party, |placed| placed.party)
    }

    pub fn in_span(&self, party: usize, commit: usize) -> &[Placed<'a>] {
        equal_range(self.of(party), Some(commit), |placed| placed.span)
    }

    pub fn writers(&self, digest: Digest) -> impl Iterator<Item = (RootNo, SessionNo)> {
        equal_range(&self.contents, digest, |content| content.0)
            .iter()
            .map(|(_, root, session)| (*root, *session))
    }
}

fn equal_range<T, K: Ord>(sorted: &[T], wanted: K, key: impl Fn(&T) -> K) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| key(item) < wanted)..];
    &rest[..rest.partition_point(|item| key(item) == wanted)]
}

/// Where spans end, by party and worktree. A commit whose worktree is not known ends them in all.
type Ends = HashMap<(usize, Option<FolderTag>), Vec<(Moment, usize)>>;

pub fn place_edits<'a>(join: &Join<'a>, parties: &Parties) -> HashMap<&'a [u8], PathEdits<'a>> {
    let ends = ends(join);
    let span = |party, worktree, edit: &AppliedEdit| {
        let ends = [Some(worktree), None].into_iter().filter_map(|worktree| ends.get(&(party, worktree)));
        let next = ends.filter_map(|ends| ends.get(ends.partition_point(|(end, _)| *end < edit.began)));
        next.min().map(|(_, commit)| *commit)
    };
    let of_path = |edits: &'a [(FolderTag, AppliedEdit)]| {
        let (mut placed, mut contents) = (Vec::with_capacity(edits.len()), Vec::with_capacity(edits.len()));
        for (worktree, edit) in edits {
            let parties = parties.of(edit.root, edit.session);
            placed.extend(parties.map(|party| Placed { party, span: span(party, *worktree, edit), edit }));
            contents.extend(edit.digest.map(|digest| (digest, edit.root, edit.session)));
        }
        placed.sort_unstable_by_key(|placed| (placed.party, placed.span, placed.edit.began));
        contents.sort_unstable();
        contents.dedup();
        PathEdits { placed, contents }
    };
    join.recorded.edits.iter().map(|(path, edits)| (&path[..], of_path(edits))).collect()
}

fn ends(join: &Join) -> Ends {
    let mut ends = Ends::default();
    for (index, commit) in join.recorded.commits.iter().enumerate() {
        for &party in &join.direct[index] {
            let (mut end, mut worktree) = ((last_instant(commit), Position::MAX), commit.made_in);
            // The call is timed more finely than the commit, and by the same clock as the edits.
            if let Some((sighting, call)) = join.sighting(index, party) {
                (end, worktree) = (end.clamp(call.began, call.end()), worktree.or(sighting.site));
            }
            ends.entry((party, worktree)).or_default().push((end, index));
        }
    }
    ends.values_mut().for_each(|ends| ends.sort_unstable());
    ends
}
