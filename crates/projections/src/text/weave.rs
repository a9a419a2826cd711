//! A lineage's own change to a file that others changed too.

use super::lines::{changed_ranges, split};

/// Two versions of a file that differ by one lineage's edits alone.
#[derive(Default, Clone, PartialEq, Eq)]
pub struct OwnChange {
    /// The file before the lineage's first edit.
    pub base: Vec<u8>,
    /// `base` with the lineage's edits, and none of the edits that others made in between.
    pub result: Vec<u8>,
}

/// A line of any version of the file.
struct Strand<'a> {
    text: &'a [u8],
    in_base: bool,
    in_result: bool,
    /// Whether it stands for a line of the newest version taken in. Another writer's rewording
    /// leaves the strand, and its text, in place.
    live: bool,
}

impl OwnChange {
    /// Takes a lineage's edits, each as the content before and after. Where one does not start
    /// from the end of the one before, the difference is another writer's.
    pub fn of<T: AsRef<[u8]>>(edits: &[(T, T)]) -> Self {
        let Some((first, _)) = edits.first() else { return Self::default() };
        let mut current = split(first.as_ref());
        let strand = |text| Strand { text, in_base: true, in_result: true, live: true };
        let mut weave: Vec<_> = current.iter().copied().map(strand).collect();
        for (before, after) in edits {
            for (version, own) in [(before, false), (after, true)] {
                let next = split(version.as_ref());
                if own {
                    overlook_last_ending(&weave, &mut current, &next);
                }
                weave = take_in(weave, &current, &next, own);
                current = next;
            }
        }
        let join = |wanted: fn(&Strand) -> bool| join(weave.iter().filter(|s| wanted(s)).map(|s| s.text));
        Self { base: join(|strand| strand.in_base), result: join(|strand| strand.in_result) }
    }
}

/// An edit at the end of a file can give or take a line's ending. That must not make another
/// writer's line our own, so in `old` such a line is spelled as in `new`.
fn overlook_last_ending<'a>(weave: &[Strand], old: &mut [&'a [u8]], new: &[&'a [u8]]) {
    let is_ended = |bare: &[u8], ended: &[u8]| matches!(ended.strip_prefix(bare), Some(b"\n" | b"\r\n"));
    let copies = |lines: &[&[u8]], line: &[u8]| lines.iter().filter(|other| **other == line).count();
    let live = weave.iter().filter(|strand| strand.live);
    let is_theirs = |strand: &Strand, line: &[u8]| strand.text != line || !strand.in_result;
    let theirs = Vec::from_iter(live.zip(&*old).map(|(strand, line)| is_theirs(strand, line)));
    let (Some(&old_last), Some(&new_last)) = (old.last(), new.last()) else { return };
    let gained = new.iter().rfind(|line| is_ended(old_last, line)).map(|&ended| (old.len() - 1, ended));
    let lost = old.iter().rposition(|line| is_ended(new_last, line)).map(|place| (place, new_last));
    for (place, spelling) in gained.into_iter().chain(lost) {
        let has_gone = copies(new, old[place]) < copies(old, old[place]);
        if theirs[place] && has_gone && copies(new, spelling) > copies(old, spelling) {
            old[place] = spelling;
        }
    }
}

fn take_in<'a>(weave: Vec<Strand<'a>>, old: &[&[u8]], new: &[&'a [u8]], own: bool) -> Vec<Strand<'a>> {
    let mut next = Vec::with_capacity(weave.len());
    let (mut strands, mut line) = (weave.into_iter().peekable(), 0);
    for (removed, added) in changed_ranges(old, new) {
        let reworded = if own { 0 } else { removed.len().min(added.len()) };
        while line < removed.end {
            let Some(mut strand) = strands.next() else { break };
            let is_removed = strand.live && line >= removed.start + reworded;
            line += usize::from(strand.live);
            if is_removed {
                strand.live = false;
                // Own lines that another writer joined to this one go with it.
                let goes = own || added.is_empty();
                strand.in_result &= !(own || goes && !strand.in_base);
                next.push(strand);
                while let Some(mut joined) = strands.next_if(|strand| !strand.live) {
                    joined.in_result &= joined.in_base || !goes;
                    next.push(joined);
                }
            } else {
                next.push(strand);
            }
        }
        next.extend(std::iter::from_fn(|| strands.next_if(|strand| !strand.live)));
        let inserted = new[added].iter().skip(reworded);
        next.extend(inserted.map(|text| Strand { text, in_base: false, in_result: own, live: true }));
    }
    next.extend(strands);
    next.retain(|strand| strand.live || strand.in_base || strand.in_result);
    next
}

/// A last line with no ending gets one if it is no longer last.
fn join<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        if !(text.is_empty() || text.ends_with(b"\n") || text.ends_with(b"\n\0")) {
            text.push(b'\n');
        }
        text.extend_from_slice(line);
    }
    text
}
