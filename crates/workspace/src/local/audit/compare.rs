//! Reads snapshots: what one holds, and how two differ. It never looks at the workspace.

use super::tree::{Content, Node, Pack};
use crate::{Comparison, Difference, Pick};
use std::io;
use whodid_events::{CanonicalPath, Kind, UnseenKind};

/// Adds how `after` differs from `before`. Folders that the two share are not read.
pub fn differences(
    pack: &Pack,
    path: &CanonicalPath,
    [before, after]: [Option<&Node>; 2],
    found: &mut Comparison,
) {
    if before == after {
        return;
    }
    let unseen = |node: Option<&Node>| match node?.content {
        Content::Unseen(kind) => Some(kind),
        _ => None,
    };
    let gap = unseen(before).or(unseen(after));
    found
        .unseen
        .extend(gap.filter(|kind| *kind != UnseenKind::Budget).map(|kind| (kind, Some(path.clone()))));
    let listed = found.differences.len();
    if gap.is_none() && within(pack, path, [before, after], found).is_err() {
        found.unseen.push((UnseenKind::NoBaseline, Some(path.clone())));
    }
    let differs = match (before, after) {
        (Some(node), _) | (_, Some(node)) if node.mode == 0 => false,
        (Some(before), Some(after)) => after.mode != 0 && is_changed(before, after),
        _ => found.differences.len() == listed,
    };
    if differs {
        let [before, after] = [before, after].map(|node| node.map(Node::glimpse));
        found.differences.push(Difference { path: path.clone(), before, after });
    }
}

fn within(
    pack: &Pack,
    path: &CanonicalPath,
    [before, after]: [Option<&Node>; 2],
    found: &mut Comparison,
) -> io::Result<()> {
    if before.and_then(Node::address) == after.and_then(Node::address) {
        return Ok(());
    }
    let (mut old, mut new) = (Vec::new(), Vec::new());
    let (old, new) = (pack.read(before, &mut old)?, pack.read(after, &mut new)?);
    let kept = new.entries.iter().map(|entry| (entry.name, [old.find(entry.name), Some(&entry.node)]));
    let gone = old.entries.iter().filter(|entry| new.find(entry.name).is_none());
    for (name, pair) in kept.chain(gone.map(|entry| (entry.name, [Some(&entry.node), None]))) {
        if pair[0] != pair[1] {
            differences(pack, &path.join(name), pair, found);
        }
    }
    Ok(())
}

/// Without both digests, any sign of a write counts.
fn is_changed(before: &Node, after: &Node) -> bool {
    before.mode != after.mode
        || match (after.kind(), before.digest().zip(after.digest())) {
            (Some(Kind::Directory) | None, _) => false,
            (_, Some((before, after))) => before != after,
            (_, None) => before.version != after.version,
        }
}

/// Adds what was written at or below `node` from `since` on, in nanoseconds.
pub fn written(
    pack: &Pack,
    (path, node): (CanonicalPath, &Node),
    since: i64,
    found: &mut Vec<Difference>,
) -> io::Result<()> {
    let (listed, mut bytes) = (found.len(), Vec::new());
    for entry in pack.read(Some(node), &mut bytes)?.entries {
        written(pack, (path.join(entry.name), &entry.node), since, found)?;
    }
    if node.version.changed >= since && found.len() == listed {
        found.push(Difference { path, before: None, after: Some(node.glimpse()) });
    }
    Ok(())
}

/// Adds the files and links at or below `node`, in the folders that `enter` picks.
pub fn leaves(
    pack: &Pack,
    (path, node): (CanonicalPath, &Node),
    enter: Pick,
    found: &mut Vec<(CanonicalPath, Kind)>,
) -> io::Result<()> {
    match node.kind() {
        Some(Kind::Directory) if enter(&path) => {
            let mut bytes = Vec::new();
            for entry in pack.read(Some(node), &mut bytes)?.entries {
                leaves(pack, (path.join(entry.name), &entry.node), enter, found)?;
            }
        }
        Some(Kind::Directory) | None => {}
        Some(kind) => found.push((path, kind)),
    }
    Ok(())
}
