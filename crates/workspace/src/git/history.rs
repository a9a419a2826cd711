//! Walks a repository's commits.

use super::reflog::{self, Reflogs};
use super::{GitHistory, damaged, ours, theirs};
use gix::objs::{CommitRef, Find};
use gix::revision::plumbing::Spec;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::io;
use whodid_events::{Commit, GitId, Time};

const TRAILERS: [&[u8]; 2] = [b"Whodid-Session", b"Harness-Session"];

pub fn resolve(repository: &gix::Repository, revision: &str, limit: usize) -> io::Result<Option<Vec<GitId>>> {
    let commit = |id| Some(repository.find_object(id).ok()?.peel_to_commit().ok()?.id);
    match repository.rev_parse(revision).map(|spec| spec.detach()) {
        Ok(Spec::Include(id)) => Ok(commit(id).map(|id| vec![ours(&id)])),
        Ok(Spec::Range { from, to }) => {
            let Some((from, to)) = commit(from).zip(commit(to)) else { return Ok(None) };
            let walk = repository.rev_walk([to]).with_hidden([from]).all().map_err(damaged)?;
            walk.take(limit).map(|info| Ok(Some(ours(&info.map_err(damaged)?.id)))).collect()
        }
        _ => Ok(None),
    }
}

pub fn read(repository: &gix::Repository, wanted: &[GitId], limit: usize) -> io::Result<GitHistory> {
    let (reflogs, mut walk) = (Reflogs::read(repository)?, Walk::default());
    for id in wanted.iter().chain(&reflogs.heads).chain(&tips(repository)?) {
        walk.reach(repository, *id)?;
    }
    for _ in 0..limit {
        let Some((_, index)) = walk.waiting.pop() else { break };
        for parent in walk.found[index].1.clone() {
            walk.reach(repository, parent)?;
        }
    }
    let wanted: HashSet<_> = wanted.iter().collect();
    let waiting = walk.waiting.iter().map(|(_, index)| *index);
    let left_out: HashSet<_> = waiting.filter(|index| !wanted.contains(&walk.found[*index].0.id)).collect();
    let depths = walk.depths();
    let mut commits = Vec::with_capacity(walk.found.len());
    for (index, (mut commit, _)) in
        walk.found.into_iter().enumerate().filter(|(index, _)| !left_out.contains(index))
    {
        let made = reflogs.made.get(&commit.id);
        commit.made_in = made.map(|(worktree, _)| *worktree);
        commits.push(((commit.time, made.map(|(_, line)| *line), depths[index], commit.id), commit));
    }
    commits.sort_unstable_by_key(|(order, _)| *order);
    let commits = commits.into_iter().map(|(_, commit)| commit).collect();
    Ok(GitHistory { commits, worktrees: reflogs.worktrees, is_cut: !left_out.is_empty() })
}

/// Branches and tags. Stashes and notes are commits too, and nobody's work.
fn tips(repository: &gix::Repository) -> io::Result<Vec<GitId>> {
    let references = repository.references().map_err(damaged)?;
    let mut tips = Vec::new();
    for kind in [references.local_branches(), references.remote_branches(), references.tags()] {
        // Git, too, passes over a broken reference.
        let peeled = kind.and_then(|kind| kind.peeled()).map_err(damaged)?.flatten();
        tips.extend(peeled.filter_map(|reference| reference.try_id().map(|id| ours(&id))));
    }
    Ok(tips)
}

/// A walk from the newest commit to the oldest.
#[derive(Default)]
struct Walk {
    /// Each commit with its parents.
    found: Vec<(Commit, Vec<GitId>)>,
    index: HashMap<GitId, usize>,
    waiting: BinaryHeap<(Time, usize)>,
    buffer: Vec<u8>,
}

impl Walk {
    /// Passes over what is no commit, and over the parents that a shallow clone lacks.
    fn reach(&mut self, repository: &gix::Repository, id: GitId) -> io::Result<()> {
        if self.index.contains_key(&id) {
            return Ok(());
        }
        let object = repository.objects.try_find(theirs(&id), &mut self.buffer).map_err(damaged)?;
        let Some(object) = object.filter(|object| object.kind.is_commit()) else { return Ok(()) };
        let raw = CommitRef::from_bytes(object.data, object.object_hash).map_err(damaged)?;
        let parents: Vec<_> = raw.parents().map(|id| ours(&id)).collect();
        let trailers = raw
            .message_trailers()
            .filter(|trailer| TRAILERS.iter().any(|token| trailer.token.eq_ignore_ascii_case(token)));
        let commit = Commit {
            id,
            time: reflog::time(raw.committer().map_or(0, |committer| committer.seconds())),
            subject: raw.message_summary().to_string(),
            trailers: trailers.map(|trailer| trailer.value.to_string()).collect(),
            made_in: None,
            tree: ours(&raw.tree()),
            parent: parents.first().copied(),
        };
        self.index.insert(id, self.found.len());
        self.waiting.push((commit.time, self.found.len()));
        self.found.push((commit, parents));
        Ok(())
    }

    /// For each commit, a number that is greater than those of its parents.
    fn depths(&self) -> Vec<usize> {
        let mut depths = vec![0; self.found.len()];
        let mut todo: Vec<_> = (0..self.found.len()).collect();
        while let Some(&index) = todo.last() {
            let parents = || self.found[index].1.iter().filter_map(|parent| self.index.get(parent).copied());
            if depths[index] == 0 {
                // Marks the commit as begun, so that this ends even in a damaged repository.
                depths[index] = 1;
                todo.extend(parents().filter(|parent| depths[*parent] == 0));
            } else {
                depths[index] = 1 + parents().map(|parent| depths[parent]).max().unwrap_or(0);
                todo.pop();
            }
        }
        depths
    }
}
