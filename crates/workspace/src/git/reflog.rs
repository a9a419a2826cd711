//! What each worktree's reflog says about the commits that were made in it.

use super::{damaged, ours};
use gix::bstr::ByteSlice;
use std::{collections::HashMap, fs, io};
use whodid_events::{CanonicalPath, FolderTag, GitId, Time, Worktree};

/// The worktrees of a repository, and what was made in them.
#[derive(Default)]
pub struct Reflogs {
    pub worktrees: Vec<Worktree>,
    /// What each has checked out.
    pub heads: Vec<GitId>,
    /// Where a commit was made, and at which line of that reflog.
    pub made: HashMap<GitId, (FolderTag, usize)>,
}

impl Reflogs {
    pub fn read(repository: &gix::Repository) -> io::Result<Self> {
        let mut all = Self::default();
        // A worktree that can't be opened has no reflog to go by, like one that was removed.
        let linked = repository.worktrees().map_err(damaged)?.into_iter();
        let linked = linked.flat_map(|linked| linked.into_repo_with_possibly_inaccessible_worktree());
        for checkout in linked.chain(repository.main_repo()) {
            all.add(&checkout)?;
        }
        Ok(all)
    }

    fn add(&mut self, checkout: &gix::Repository) -> io::Result<()> {
        let head = checkout.head().map_err(damaged)?;
        self.heads.extend(head.id().map(|id| ours(&id)));
        let Some(top) = checkout.workdir() else { return Ok(()) };
        let folder = CanonicalPath::new(fs::canonicalize(top).unwrap_or_else(|_| top.into()));
        let (tag, mut logged_since, mut log) = (FolderTag::of(&folder), None, head.log_iter());
        for (number, line) in log.all()?.into_iter().flatten().flatten().enumerate() {
            logged_since.get_or_insert_with(|| time(line.signature.seconds()));
            if creates(line.message) {
                self.made.entry(ours(&line.new_oid())).or_insert((tag, number));
            }
        }
        let is_on = checkout.config_snapshot().boolean("core.logAllRefUpdates") != Some(false);
        self.worktrees.push(Worktree { folder, logged_since: logged_since.filter(|_| is_on) });
        Ok(())
    }
}

pub fn time(seconds: i64) -> Time {
    Time(u64::try_from(seconds).unwrap_or(0).saturating_mul(1000))
}

/// Tells a new commit from a move of `HEAD`. Git does not translate these messages.
fn creates(message: &[u8]) -> bool {
    const STEPS: [&str; 7] = ["(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(merge)", "(continue)"];
    let Some((action, detail)) = message.split_once_str(": ") else { return false };
    action.starts_with(b"commit")
        || matches!(action, b"revert" | b"am" | b"cherry-pick") && detail != b"fast-forward"
        || STEPS.iter().any(|step| action.ends_with_str(step))
        || detail.starts_with(b"Merge made by")
        || detail.starts_with(b"In-index merge")
}
