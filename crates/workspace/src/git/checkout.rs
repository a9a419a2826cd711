//! A worktree's HEAD, index and stash at one moment, and what has passed through them since.

use super::changes::changes;
use super::index::HeldIndex;
use super::{damaged, open_repository, ours, settings, uncommitted};
use crate::{Checkout, Depth, Region};
use gix::bstr::ByteSlice;
use gix::index::entry::Flags;
use gix::{ObjectId, Repository, ThreadSafeRepository};
use std::collections::{BTreeSet, HashSet};
use std::{fs, io};
use whodid_events::{CanonicalPath, CommitPath};

pub struct LocalCheckout {
    pub(super) top: CanonicalPath,
    /// As it was opened then.
    pub(super) repository: ThreadSafeRepository,
    pub(super) head: Option<ObjectId>,
    pub(super) index: HeldIndex,
    /// The reflogs of HEAD and of the stash.
    logs: [Vec<u8>; 2],
    /// The commits of HEAD and of the branches.
    tips: BTreeSet<ObjectId>,
    settings: Vec<(CanonicalPath, Depth)>,
    /// The submodules that are checked out.
    pub(super) modules: Vec<Self>,
}

impl LocalCheckout {
    pub fn read(top: &CanonicalPath, region: &dyn Region) -> io::Result<Self> {
        let repository = open_repository(top.as_path())?;
        let index = HeldIndex::read(&repository, top, region)?;
        let links = index.part.entries().iter().filter(|entry| entry.mode.is_submodule());
        let tops = links.map(|entry| top.join(entry.path(&index.part))).filter(|module| {
            module.as_path().join(".git").exists()
                && fs::canonicalize(module.as_path()).is_ok_and(|real| real == module.as_path())
        });
        let modules = tops.map(|module| Self::read(&module, region)).collect::<io::Result<_>>()?;
        let (head, logs, tips) = (head(&repository)?, logs(&repository), tips(&repository)?);
        let settings = settings::beyond(top, &repository);
        Ok(Self {
            top: top.clone(),
            repository: repository.into_sync(),
            head,
            index,
            logs,
            tips,
            settings,
            modules,
        })
    }

    /// The pairs of commits between which HEAD has moved, and those that tell what went into or
    /// out of the stash.
    fn moves(&self, repository: &Repository) -> io::Result<BTreeSet<[Option<ObjectId>; 2]>> {
        let ([old_heads, old_stash], [heads, stash]) = (&self.logs, logs(repository));
        let mut moves = BTreeSet::from([[self.head, head(repository)?]]);
        match heads.strip_prefix(&**old_heads) {
            Some(added) => moves.extend(added.lines().map(ends)),
            None => {
                let old: HashSet<_> = old_heads.lines().collect();
                moves.extend(heads.lines().filter(|line| !old.contains(line)).map(ends));
            }
        }
        if heads.is_empty() || !heads.starts_with(old_heads) {
            moves.extend(self.new_commits(repository)?);
        }
        let [old, new] =
            [old_stash, &stash].map(|log| BTreeSet::from_iter(log.lines().filter_map(|line| ends(line)[1])));
        for &stash in old.symmetric_difference(&new) {
            // Its parents are HEAD, the index, and the untracked files if it took any.
            let commit = repository.find_commit(stash).map_err(damaged)?;
            let mut parents = commit.parent_ids().map(|id| id.detach());
            let (base, staged, untracked) = (parents.next(), parents.next(), parents.next());
            moves.extend([[base, Some(stash)], [base, staged], [None, untracked]]);
        }
        Ok(moves)
    }

    /// Each commit that has come onto HEAD or a branch, after its first parent. They stand in for a
    /// reflog that is not kept or was cut, and may be another worktree's.
    fn new_commits(&self, repository: &Repository) -> io::Result<Vec<[Option<ObjectId>; 2]>> {
        let now = tips(repository)?;
        if now.is_subset(&self.tips) {
            return Ok(Vec::new());
        }
        let old = self.tips.iter().copied().filter(|id| repository.has_object(id));
        let walk = repository.rev_walk(now).with_hidden(old).all().map_err(damaged)?;
        walk.map(|info| info.map(|info| [info.parent_ids.first().copied(), Some(info.id)]).map_err(damaged))
            .collect()
    }

    fn restaged(&self, repository: &Repository) -> io::Result<Vec<CanonicalPath>> {
        let meant = Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
        let differing = self.index.if_changed(repository, |both| {
            let [old, new] = both.map(|index| {
                let entries = index.entries().iter();
                HashSet::<_>::from_iter(entries.map(|entry| {
                    (entry.path(index), entry.id, entry.mode.bits(), (entry.flags & meant).bits())
                }))
            });
            old.symmetric_difference(&new).map(|(path, ..)| self.top.join(path)).collect()
        });
        Ok(differing?.unwrap_or_default())
    }
}

impl Checkout for LocalCheckout {
    fn settings(&self) -> Vec<(CanonicalPath, Depth)> {
        self.settings.clone()
    }

    fn uncommitted(&self, region: &dyn Region, present: &[CanonicalPath]) -> io::Result<Vec<CanonicalPath>> {
        uncommitted::find(self, region, present)
    }

    fn changed_since(&self) -> io::Result<Vec<CanonicalPath>> {
        let repository = open_repository(self.top.as_path())?;
        let mut paths = self.restaged(&repository)?;
        for commits in self.moves(&repository)?.into_iter().filter(|[from, to]| from != to) {
            paths.extend(differing(&repository, commits)?.iter().map(|changed| self.top.join(&changed.path)));
        }
        // One that was removed shows in the files.
        for module in self.modules.iter().filter(|module| module.top.as_path().join(".git").exists()) {
            paths.extend(module.changed_since()?);
        }
        Ok(paths)
    }
}

fn head(repository: &Repository) -> io::Result<Option<ObjectId>> {
    Ok(repository.head().map_err(damaged)?.id().map(|id| id.detach()))
}

fn tips(repository: &Repository) -> io::Result<BTreeSet<ObjectId>> {
    let references = repository.references().map_err(damaged)?;
    // Git, too, passes over a broken reference.
    let branches = references.local_branches().map_err(damaged)?.flatten();
    Ok(branches.filter_map(|branch| Some(branch.try_id()?.detach())).chain(head(repository)?).collect())
}

fn logs(repository: &Repository) -> [Vec<u8>; 2] {
    let logs = [repository.git_dir().join("logs/HEAD"), repository.common_dir().join("logs/refs/stash")];
    logs.map(|log| fs::read(log).unwrap_or_default())
}

/// The commits from and to which a line of a reflog leads.
fn ends(line: &[u8]) -> [Option<ObjectId>; 2] {
    let mut ids =
        line.split(|&byte| byte == b' ').map(|hex| ObjectId::from_hex(hex).ok().filter(|id| !id.is_null()));
    [ids.next().flatten(), ids.next().flatten()]
}

fn differing(repository: &Repository, commits: [Option<ObjectId>; 2]) -> io::Result<Vec<CommitPath>> {
    // The same paths differ either way round, so a missing commit can go first.
    let ([from, Some(to)] | [Some(to), from]) = commits else { return Ok(Vec::new()) };
    let tree = repository.find_commit(to).map_err(damaged)?.tree_id().map_err(damaged)?;
    changes(repository, from.map(|id| ours(&id)).as_ref(), ours(&tree)).ok_or_else(|| damaged(()))
}
