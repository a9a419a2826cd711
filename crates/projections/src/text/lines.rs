//! Lines, and the ranges of them that differ.

use gix_imara_diff::{Algorithm, Diff, Interner, NoSliderHeuristic, Token};
use std::{hash::Hash, ops::Range};
use whodid_events::Hunk;

/// A diff may slide a change along repeated lines, so it is shown this many equal ones on each side.
const MARGIN: usize = 64;
/// A hunk of at most so many lines is searched for the shortest diff, which can take their square in time.
const EXACT: usize = 4096;

/// A range of old lines, and the new ones that take its place.
pub type Ranges = (Range<usize>, Range<usize>);

/// Splits text into lines, each with its ending. UTF-16 is known by its byte-order mark.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    lines(text).collect()
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let newline: &[u8] = match text {
        [0xff, 0xfe, ..] => b"\n\0",
        [0xfe, 0xff, ..] => b"\0\n",
        _ => b"\n",
    };
    let units = memchr::memchr_iter(b'\n', text).map(|found| found & !(newline.len() - 1));
    let ends = units.filter(move |&unit| newline.len() == 1 || text[unit..].starts_with(newline));
    let ends = ends.map(|unit| unit + newline.len()).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end])).filter(|line| !line.is_empty())
}

/// The ranges of `old` and `new` that differ, in order. No two of them touch.
pub fn changed_ranges(old: &[&[u8]], new: &[&[u8]]) -> Vec<Ranges> {
    diff([old, new].map(|lines| lines.iter().copied()), old.len() + new.len())
}

/// Git's diff, and then the shortest one within each of its hunks. Git's alone counts a common line
/// amid rewritten ones as changed, which would make that line the writer's.
fn diff<'a>(sides: [impl Iterator<Item = &'a [u8]>; 2], lines: usize) -> Vec<Ranges> {
    let (rough, [old, new]) = search(Algorithm::Myers, sides, lines);
    let mut exact = Vec::with_capacity(rough.len());
    for (removed, added) in rough {
        let lines = removed.len() + added.len();
        if removed.is_empty() || added.is_empty() || lines > EXACT {
            exact.push((removed, added));
            continue;
        }
        let (within, _) =
            search(Algorithm::MyersMinimal, [old[removed.clone()].iter(), new[added.clone()].iter()], lines);
        let from = |start: usize, range: Range<usize>| start + range.start..start + range.end;
        exact.extend(within.into_iter().map(|(old, new)| (from(removed.start, old), from(added.start, new))));
    }
    exact
}

/// Also returns the sides, which have `count` items in all, with a number for each distinct item.
fn search<T: Hash + Eq>(
    algorithm: Algorithm,
    sides: [impl Iterator<Item = T>; 2],
    count: usize,
) -> (Vec<Ranges>, [Vec<Token>; 2]) {
    let (mut interner, mut diff) = (Interner::new(count), Diff::default());
    let [old, new] = sides.map(|items| Vec::from_iter(items.map(|item| interner.intern(item))));
    let distinct = interner.num_tokens();
    // It takes more memory than all that follows.
    drop(interner);
    diff.compute_with(algorithm, &old, &new, distinct);
    diff.postprocess_with(&old, &new, NoSliderHeuristic);
    let wide = |range: Range<u32>| range.start as usize..range.end as usize;
    (diff.hunks().map(|hunk| (wide(hunk.before), wide(hunk.after))).collect(), [old, new])
}

/// The hunks that turn `old` into `new`. Only the lines from the first to the last of them take memory.
pub fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let hunk = |start: usize, removed: usize, added: usize| Hunk {
        start: start as u32,
        removed: removed as u32,
        added: added as u32,
    };
    let counts = [old, new].map(|text| lines(text).count());
    if old.is_empty() != new.is_empty() {
        return vec![hunk(0, counts[0], counts[1])];
    }
    let head = lines(old).zip(lines(new)).take_while(|(old, new)| old == new).count();
    let rest = counts[0].min(counts[1]) - head;
    let ends = lines(old).skip(counts[0] - rest).zip(lines(new).skip(counts[1] - rest));
    let tail = ends.fold(0, |run, (old, new)| if old == new { run + 1 } else { 0 });
    let [head, tail] = [head, tail].map(|equal: usize| equal.saturating_sub(MARGIN));
    let sides =
        [(old, counts[0]), (new, counts[1])].map(|(text, count)| lines(text).take(count - tail).skip(head));
    let ranges = diff(sides, counts[0] + counts[1] - 2 * (head + tail)).into_iter();
    ranges.map(|(old, new)| hunk(head + old.start, old.len(), new.len())).collect()
}

/// The lines that `hunks` add and remove.
pub fn count(hunks: &[Hunk]) -> (u64, u64) {
    hunks
        .iter()
        .fold((0, 0), |(added, removed), h| (added + u64::from(h.added), removed + u64::from(h.removed)))
}
