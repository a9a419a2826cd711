//! What commits change, and the bytes that they hold.

use super::{damaged, ours, theirs};
use gix::bstr::ByteSlice;
use gix::objs::{FindExt, TreeRefIter, tree::EntryRef};
use std::{collections::HashMap, io, num::NonZero, thread};
use whodid_events::{Commit, CommitPath, Digest, GitId};

/// Neighbouring commits share most of their trees, and the bases of their deltas.
const CACHE_BYTES: usize = 16 << 20;
/// Fewer objects than this are not worth another thread.
const PER_THREAD: usize = 256;

pub fn of_commits(
    repository: gix::Repository,
    commits: &[&Commit],
) -> io::Result<Vec<Option<Vec<CommitPath>>>> {
    let trees: HashMap<_, _> = commits.iter().map(|commit| (&commit.id, commit.tree)).collect();
    in_parallel(repository, commits, |repository, buffers: &mut Buffers, commit| {
        let before = commit.parent.as_ref().map(|parent| {
            trees.get(parent).copied().or_else(|| tree_of(repository, &mut buffers.before, parent))
        });
        Ok(if before == Some(None) {
            None
        } else {
            between(repository, buffers, before.flatten(), commit.tree)
        })
    })
}

pub fn digests(repository: gix::Repository, blobs: &[GitId], limit: u64) -> io::Result<Vec<Vec<Digest>>> {
    in_parallel(repository, blobs, |repository, buffer: &mut Vec<u8>, blob| {
        let header = repository.try_find_header(theirs(blob)).map_err(damaged)?;
        if header.is_none_or(|header| header.size() > limit) {
            return Ok(Vec::new());
        }
        let stored = repository.objects.find(theirs(blob), buffer).map_err(damaged)?.data;
        let is_converted = stored.find_byte(b'\n').is_some() && stored.find_byteset(b"\r\0").is_none();
        let checked_out = is_converted.then(|| Digest::of(&stored.replace("\n", "\r\n")));
        Ok([Digest::of(stored)].into_iter().chain(checked_out).collect())
    })
}

#[derive(Default)]
struct Buffers {
    before: Vec<u8>,
    after: Vec<u8>,
}

/// How `tree` differs from the commit `parent`; `None` if an object is missing.
pub fn changes(repository: &gix::Repository, parent: Option<&GitId>, tree: GitId) -> Option<Vec<CommitPath>> {
    let mut buffers = Buffers::default();
    let before = match parent {
        Some(parent) => Some(tree_of(repository, &mut buffers.before, parent)?),
        None => None,
    };
    between(repository, &mut buffers, before, tree)
}

fn tree_of(repository: &gix::Repository, buffer: &mut Vec<u8>, commit: &GitId) -> Option<GitId> {
    Some(ours(&repository.objects.find_commit_iter(theirs(commit), buffer).ok()?.tree_id().ok()?))
}

/// gix's own diff parses every entry and tracks its path, which doubles the cost of a long history.
fn between(
    repository: &gix::Repository,
    buffers: &mut Buffers,
    before: Option<GitId>,
    after: GitId,
) -> Option<Vec<CommitPath>> {
    let (mut paths, mut folders) = (Vec::new(), vec![(Vec::new(), [before, Some(after)])]);
    while let Some((folder, [before, after])) = folders.pop() {
        let trees = [
            entries(repository, before, &mut buffers.before)?,
            entries(repository, after, &mut buffers.after)?,
        ];
        each_difference(trees, repository.object_hash(), |named, [old, new]| {
            if named.mode.is_tree() {
                let trees = [old, new].map(|entry| entry.map(|entry| ours(entry.oid)));
                folders.push(([&folder[..], named.filename, b"/"].concat(), trees));
            } else if old.map(|old| (old.mode, old.oid)) != new.map(|new| (new.mode, new.oid)) {
                let blob = new.filter(|new| new.mode.is_blob_or_symlink()).map(|new| ours(new.oid));
                paths.push(CommitPath { path: [&folder[..], named.filename].concat(), blob });
            }
        })?;
    }
    paths.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Some(paths)
}

fn entries<'a>(
    repository: &gix::Repository,
    tree: Option<GitId>,
    buffer: &'a mut Vec<u8>,
) -> Option<&'a [u8]> {
    let Some(tree) = tree else { return Some(&[]) };
    let object = repository.objects.find(theirs(&tree), buffer).ok()?;
    object.kind.is_tree().then_some(object.data)
}

/// Visits each entry that differs between two trees, with both its sides. A folder and a file of one
/// name are two entries. `None` if a tree is damaged.
fn each_difference<'a>(
    mut trees: [&'a [u8]; 2],
    hash: gix::hash::Kind,
    mut visit: impl FnMut(EntryRef<'a>, [Option<EntryRef<'a>>; 2]),
) -> Option<()> {
    while trees[0] != trees[1] {
        // An entry ends with a NUL and a hash, so equal ones are passed over unparsed.
        while let Some(entry) =
            trees[0].find_byte(0).and_then(|nul| trees[0].get(..=nul + hash.len_in_bytes()))
            && trees[1].starts_with(entry)
        {
            trees = trees.map(|tree| &tree[entry.len()..]);
        }
        let mut readers = trees.map(|tree| TreeRefIter::from_bytes(tree, hash));
        let [old, new] = readers.each_mut().map(|reader| reader.next().transpose().ok());
        let next = [old?, new?];
        let first = next.into_iter().flatten().min()?;
        let sides = next.map(|entry| entry.filter(|entry| entry.cmp(&first).is_eq()));
        for side in (0..2).filter(|side| sides[*side].is_some()) {
            trees[side] = &trees[side][readers[side].offset_to_next_entry(trees[side])..];
        }
        visit(first, sides);
    }
    Some(())
}

/// Gives each thread one run of `items`, and works through it from the end: a pack keeps the newest
/// version of an object whole, and older ones as deltas.
fn in_parallel<T: Sync, S: Default, R: Send>(
    repository: gix::Repository,
    items: &[T],
    work: impl Fn(&gix::Repository, &mut S, &T) -> io::Result<R> + Sync,
) -> io::Result<Vec<R>> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(8);
    let repository = repository.into_sync();
    let run = |items: &[T]| {
        let (mut repository, mut state) = (repository.to_thread_local(), S::default());
        let deltas = || Box::new(gix::odb::pack::cache::lru::MemoryCappedHashmap::new(CACHE_BYTES)) as _;
        repository.objects.set_pack_cache(deltas);
        items.iter().rev().map(|item| work(&repository, &mut state, item)).collect::<io::Result<Vec<R>>>()
    };
    thread::scope(|scope| {
        let runs = items.chunks(items.len().div_ceil(threads).max(PER_THREAD));
        let running: Vec<_> = runs.map(|items| scope.spawn(|| run(items))).collect();
        let mut results = Vec::with_capacity(items.len());
        for thread in running {
            results.extend(thread.join().map_err(damaged)??.into_iter().rev());
        }
        Ok(results)
    })
}
