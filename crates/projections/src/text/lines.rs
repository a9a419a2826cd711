//! Lines, and the ranges of them that differ.

use similar::{Algorithm, DiffOp, DiffTag};
use std::ops::Range;
use whodid_events::Hunk;

/// Splits text into lines, each with its ending. UTF-16 is known by its byte-order mark.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    let newline: &[u8] = match text {
        [0xff, 0xfe, ..] => b"\n\0",
        [0xfe, 0xff, ..] => b"\0\n",
        _ => b"\n",
    };
    let (mut lines, mut start) = (Vec::new(), 0);
    for found in memchr::memchr_iter(b'\n', text) {
        let unit = found - found % newline.len();
        if text[unit..].starts_with(newline) {
            lines.push(&text[start..unit + newline.len()]);
            start = unit + newline.len();
        }
    }
    lines.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
    lines
}

pub(super) fn diff(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}

/// The ranges of `old` and `new` that differ, in order. No two of them touch.
pub fn changed_ranges(old: &[&[u8]], new: &[&[u8]]) -> Vec<(Range<usize>, Range<usize>)> {
    let (mut ranges, mut at) = (Vec::<(Range<usize>, Range<usize>)>::new(), (0, 0));
    for op in diff(old, new) {
        let end = (at.0 + op.old_range().len(), at.1 + op.new_range().len());
        match ranges.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some((old, new)) if (old.end, new.end) == at => (old.end, new.end) = end,
            _ => ranges.push((at.0..end.0, at.1..end.1)),
        }
        at = end;
    }
    ranges
}

/// The hunks that turn `old` into `new`.
pub fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let hunk = |(old, new): (Range<usize>, Range<usize>)| Hunk {
        start: old.start as u32,
        removed: old.len() as u32,
        added: new.len() as u32,
    };
    changed_ranges(&split(old), &split(new)).into_iter().map(hunk).collect()
}

/// The lines that `hunks` add and remove.
pub fn count(hunks: &[Hunk]) -> (u64, u64) {
    hunks
        .iter()
        .fold((0, 0), |(added, removed), h| (added + u64::from(h.added), removed + u64::from(h.removed)))
}
