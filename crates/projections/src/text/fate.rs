//! What other writers left of a lineage's lines.

use super::OwnChange;
use super::lines::{changed_ranges, split};
use foldhash::HashSet;
use whodid_events::Lines;

/// Compares a lineage's own change with what the file holds now.
pub fn fate(own: &OwnChange, now: &[u8]) -> Lines {
    let (base, result, now) = (split(&own.base), split(&own.result), split(now));
    let (ours, theirs) = (changed_ranges(&base, &result), changed_ranges(&result, &now));
    let only_spacing = squeeze(&result) == squeeze(&now);
    let mut fate = Lines::Intact;
    for (lost, put) in theirs {
        let near = ours.partition_point(|(_, added)| added.end < lost.start);
        let near = ours[near..].iter().take_while(|(_, added)| added.start <= lost.end);
        let reflowed = only_spacing || squeeze(&result[lost.clone()]) == squeeze(&now[put.clone()]);
        let put: HashSet<_> = now[put].chunks(1).map(squeeze).collect();
        let is_put = |line: &[&[u8]]| line.iter().all(|line| is_blank(line)) || put.contains(&squeeze(line));
        for (removed, added) in near {
            let touched =
                result.get(added.start.max(lost.start)..added.end.min(lost.end)).unwrap_or_default();
            let is_undone = added.is_empty() && !reflowed && base[removed.clone()].chunks(1).all(is_put);
            if is_undone || !reflowed && !touched.chunks(1).all(is_put) {
                return Lines::Gone;
            }
            if !touched.is_empty() {
                fate = Lines::Whitespace;
            }
        }
    }
    fate
}

fn is_blank(line: &[u8]) -> bool {
    line.iter().all(is_spacing)
}

/// NUL is here as the other half of a UTF-16 space.
fn is_spacing(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == 0
}

fn squeeze(lines: &[&[u8]]) -> Vec<u8> {
    let bare = lines.iter().map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
    bare.flatten().filter(|byte| !is_spacing(byte)).copied().collect()
}
