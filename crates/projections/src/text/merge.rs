//! The three-way merge of lines.

use super::lines::{changed_ranges, split};
use std::ops::Range;

/// Makes in `base` both the changes that lead to `ours` and those that lead to `theirs`.
///
/// It is `None` if two of them overlap or touch, unless they are the same change. That is Git's rule.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let (base, ours, theirs) = (split(base), split(ours), split(theirs));
    let mut edits: Vec<(Range<usize>, &[&[u8]])> = Vec::new();
    for side in [&ours, &theirs] {
        edits.extend(changed_ranges(&base, side).into_iter().map(|(old, new)| (old, &side[new])));
    }
    edits.sort_by_key(|(old, _)| old.start);
    edits.dedup();
    if edits.windows(2).any(|pair| pair[1].0.start <= pair[0].0.end) {
        return None;
    }
    let (mut merged, mut done) = (Vec::<&[u8]>::new(), 0);
    for (old, new) in edits {
        merged.extend(base[done..old.start].iter().chain(new));
        done = old.end;
    }
    merged.extend(&base[done..]);
    Some(merged.concat())
}
