//! What commits change, and the bytes that they hold.

use super::{damaged, ours, theirs};
use gix::bstr::ByteSlice;
use gix::diff::tree::{Recorder, State, recorder::Change};
use gix::objs::{FindExt, TreeRefIter};
use std::{io, num::NonZero, thread};
use whodid_events::{Commit, CommitPath, Digest, GitId};

/// Neighbouring commits share most of their trees, and the bases of their deltas.
const CACHE_BYTES: usize = 16 << 20;
/// Fewer objects than this are not worth another thread.
const PER_THREAD: usize = 256;

pub fn of_commits(
    repository: gix::Repository,
    commits: &[&Commit],
) -> io::Result<Vec<Option<Vec<CommitPath>>>> {
    in_parallel(repository, commits, |repository, buffers, commit| {
        Ok(changes(repository, buffers, commit.parent.as_ref(), &commit.tree))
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
pub struct Buffers {
    before: Vec<u8>,
    after: Vec<u8>,
    state: State,
}

/// How `tree` differs from the commit `parent`; `None` if an object is missing.
pub fn changes(
    repository: &gix::Repository,
    buffers: &mut Buffers,
    parent: Option<&GitId>,
    tree: &GitId,
) -> Option<Vec<CommitPath>> {
    let (objects, Buffers { before, after, state }) = (&repository.objects, buffers);
    let before = match parent {
        Some(parent) => {
            let tree = objects.find_commit_iter(theirs(parent), before).ok()?.tree_id().ok()?;
            objects.find_tree_iter(&tree, before).ok()?
        }
        None => TreeRefIter::from_bytes(&[], repository.object_hash()),
    };
    let (after, mut recorder) = (objects.find_tree_iter(theirs(tree), after).ok()?, Recorder::default());
    gix::diff::tree(before, after, state, objects, &mut recorder).ok()?;
    let paths = recorder.records.into_iter().filter_map(|change| {
        let (mode, path, blob) = match change {
            Change::Deletion { entry_mode, path, .. } => (entry_mode, path, None),
            Change::Addition { entry_mode, path, oid, .. }
            | Change::Modification { entry_mode, path, oid, .. } => {
                (entry_mode, path, entry_mode.is_blob_or_symlink().then(|| ours(&oid)))
            }
        };
        (!mode.is_tree()).then(|| CommitPath { path: path.into(), blob })
    });
    let mut paths: Vec<_> = paths.collect();
    paths.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Some(paths)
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
