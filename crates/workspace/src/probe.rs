//! The port through which the ledger learns what differs in a workspace. It names no writer.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use std::{io, path::PathBuf, time::Duration};
use whodid_events::{CanonicalPath, Digest, Kind, Name, Position, RootNo, State, UnseenKind};

/// Compares folders with their earlier state. Baselines outlive the process that took them.
///
/// The ledger polls these futures on a blocking thread, so they may block.
#[async_trait]
pub trait ChangeProbe: Send + Sync + 'static {
    /// Adds to a baseline, which begins empty, the present state of those `watches` that it lacks.
    async fn watch(&self, baseline: BaselineId, watches: &[Watch], budget: ScanBudget) -> io::Result<()>;

    /// The files and links that a baseline holds, in the folders that `enter` picks.
    async fn list(&self, baseline: BaselineId, enter: Pick<'_>) -> io::Result<Vec<(CanonicalPath, Kind)>>;

    /// What differs from a baseline now.
    async fn compare(&self, baseline: BaselineId, budget: ScanBudget) -> io::Result<Comparison>;

    /// What was written since a baseline was taken, going by times alone, in places that it lacks.
    async fn written_since(
        &self,
        baseline: BaselineId,
        watches: &[Watch],
        budget: ScanBudget,
    ) -> io::Result<Comparison>;

    /// Reads the Git state of the worktree at `top`, for questions about `region`. A probe that can't
    /// passes no guarded run there.
    async fn checkout(&self, _top: &CanonicalPath, _region: &dyn Region) -> io::Result<Box<dyn Checkout>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The hash of the commit that is checked out at `top`.
    async fn head(&self, _top: &CanonicalPath) -> Option<Name> {
        None
    }

    /// The files that this process's standard output and error go to, and so those of a command that it starts.
    fn redirections(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Lets a baseline go.
    async fn release(&self, baseline: BaselineId) -> io::Result<()>;

    /// The baselines that are held.
    async fn baselines(&self) -> io::Result<Vec<BaselineId>>;

    /// Removes what no baseline needs.
    async fn purge(&self, purge: Purge) -> io::Result<()>;
}

/// A worktree's HEAD, index and stash at one moment. Its methods may block.
pub trait Checkout: Send + Sync {
    /// Where its config and its hooks are, if a thorough scan of the worktree leaves them out.
    fn settings(&self) -> Vec<(CanonicalPath, Depth)>;

    /// What is staged, modified or untracked in the `region` that it was read for, whose files and links are `present`.
    fn uncommitted(&self, region: &dyn Region, present: &[CanonicalPath]) -> io::Result<Vec<CanonicalPath>>;

    /// The paths that have since been staged, committed, stashed, or changed by a move of HEAD.
    fn changed_since(&self) -> io::Result<Vec<CanonicalPath>>;
}

/// Some of the paths of a workspace.
pub trait Region: Sync {
    /// Whether `path` is one of them.
    fn contains(&self, path: &CanonicalPath) -> bool;

    /// Whether any may lie in `folder`.
    fn reaches(&self, folder: &CanonicalPath) -> bool;
}

/// Picks paths.
pub type Pick<'a> = &'a (dyn Fn(&CanonicalPath) -> bool + Sync);

/// Names a baseline by the call that it was taken for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BaselineId {
    /// The call's stream.
    pub root: RootNo,
    /// Where the call opened.
    pub call: Position,
}

/// A folder or a file to look at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// Where it is. It need not exist.
    pub path: CanonicalPath,
    /// How closely to look.
    pub depth: Depth,
    /// Folders below it to treat as if they were not there.
    pub except: Vec<CanonicalPath>,
}

/// How closely a scan looks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Depth {
    /// Skips ignored folders and `.git`, and reads only files that it has seen change.
    Quick,
    /// Reads every file outside ignored folders, and stats those inside. In `.git` it covers the
    /// config and the hooks.
    Thorough,
    /// Stats everything.
    Stat,
    /// Covers the config and the hooks of a Git folder.
    GitFolder,
}

/// What the scans of one request may cost together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanBudget {
    /// Files, links and folders.
    pub entries: u64,
    /// Time.
    pub time: Duration,
    /// The largest file that is read.
    pub hashed: u64,
}

/// What differs from a baseline, and what was not looked at.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// In path order. A folder that came or went is listed only if nothing in it is.
    pub differences: Vec<Difference>,
    /// Why and where nothing can be said.
    pub unseen: Vec<(UnseenKind, Option<CanonicalPath>)>,
}

impl Comparison {
    /// Sorted, with each path once.
    #[must_use]
    pub fn in_order(mut self) -> Self {
        self.differences.sort_by(|a, b| a.path.cmp(&b.path));
        self.differences.dedup_by(|a, b| a.path == b.path);
        self.unseen.sort_unstable();
        self.unseen.dedup();
        self
    }
}

/// One path that differs.
#[derive(Debug, Clone)]
pub struct Difference {
    /// The path.
    pub path: CanonicalPath,
    /// What was there.
    pub before: Option<Glimpse>,
    /// What is there.
    pub after: Option<Glimpse>,
}

/// As much as a scan learned of one path.
#[derive(Debug, Clone, Copy)]
pub struct Glimpse {
    /// What it is; `None` for a FIFO, a socket or a device.
    pub kind: Option<Kind>,
    /// Its permission bits.
    pub mode: u32,
    /// Its length.
    pub size: u64,
    /// The hash of a file's content or of a link's text, if that was read.
    pub digest: Option<Digest>,
}

impl Glimpse {
    /// Whether all that `seen` tells agrees with `state`.
    pub fn fits(seen: Option<Self>, state: &State) -> bool {
        let Some(seen) = seen else { return state.is_absent() };
        let has = |digest| seen.digest.is_none_or(|own| own == digest);
        let Some(kind) = seen.kind else { return *state == State::Special };
        Some(kind) == state.kind()
            && match state {
                State::File(file) => (file.mode, file.size) == (seen.mode, seen.size) && has(file.digest),
                State::Directory { mode } => *mode == seen.mode,
                State::Symlink(target) => has(Digest::of(&target.0)),
                _ => false,
            }
    }
}

/// How much [`ChangeProbe::purge`] removes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purge {
    /// What has long been of no use, unless a scan is under way.
    Stale,
    /// Every path that is not part of a baseline which is still held.
    History,
}
