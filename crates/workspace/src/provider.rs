//! The port through which the ledger reads and changes files.

use async_trait::async_trait;
use std::{fmt, io, path::Path, sync::Arc};
use whodid_events::{CanonicalPath, Digest, FileState, Keeping, LinkTarget, State, Workspace};

/// A filesystem, as the ledger needs it.
///
/// The ledger polls these futures on a blocking thread, so they may block.
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// Whether [`perform`](Self::perform) reaches each target again without following links.
    /// If not, the ledger denies every `apply`.
    fn writes_safely(&self) -> bool;

    /// The permission bits that new files and folders do not get.
    fn umask(&self) -> u32;

    /// Finds the workspace that holds `folder`.
    async fn locate(&self, folder: &Path) -> io::Result<Workspace>;

    /// Whether Git is in the middle of a rebase in the workspace whose top is `folder`.
    async fn is_rebasing(&self, folder: &CanonicalPath) -> bool;

    /// The top levels of a repository's linked worktrees, if the provider can list them.
    async fn linked_worktrees(&self, _repository: &CanonicalPath) -> Vec<CanonicalPath> {
        Vec::new()
    }

    /// Resolves an absolute path, which need not exist.
    async fn resolve(&self, path: &Path, leaf: Leaf) -> io::Result<Resolved>;

    /// Reads what is at `path`, following no link.
    async fn read(&self, path: &CanonicalPath, limits: ReadLimits) -> Result<Reading, Fault>;

    /// Lists the first `limit` descendants of `folder`.
    async fn list(&self, folder: &CanonicalPath, limit: usize, rest: Rest) -> Result<Manifest, Fault>;

    /// Picks an unused place in the trash for `path`, and creates nothing.
    async fn trash_slot(&self, path: &CanonicalPath) -> io::Result<CanonicalPath>;

    /// Finds the newest entry of the trash that came from `path`.
    async fn find_trashed(&self, path: &CanonicalPath) -> io::Result<Option<CanonicalPath>>;

    /// Does the actions in order, stops at the first failure, and makes what it did durable.
    async fn perform(&self, permit: Permit, actions: &[Action]) -> Result<(), Stopped>;

    /// Removes the temporary file that a dead `perform` may have left for `path`.
    async fn tidy(&self, permit: Permit, path: &CanonicalPath) -> Result<(), Fault>;
}

/// Shows that an operation has passed the gate, and names its temporary files.
///
/// The `whodid` crate does not export a way to make one, so a host has no raw write.
#[derive(Debug, Clone, Copy)]
pub struct Permit(pub(crate) u64);

/// Makes the permit of the operation whose durable intent names `owner`.
pub fn permit(owner: u64) -> Permit {
    Permit(owner)
}

/// What to do when the last component of a path is a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leaf {
    /// Resolve to what it names, even if that is missing.
    Follow,
    /// Resolve to the link itself.
    Keep,
}

/// Where a path leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resolved {
    /// The physical path, spelled as the filesystem spells it.
    pub path: CanonicalPath,
    /// How many of its nearest ancestors are not folders yet.
    pub missing_parents: usize,
    /// Whether a folder is there.
    pub is_folder: bool,
}

/// How much of a file to read.
#[derive(Debug, Clone, Copy)]
pub struct ReadLimits {
    /// A larger file is hashed as a stream, and its content is not returned.
    pub content: u64,
    /// A larger file is not read. Its size, inode and modification time stand for its content.
    pub hashed: u64,
}

/// What was at a path.
#[derive(Clone)]
pub struct Reading {
    /// Its state.
    pub state: State,
    /// A file's bytes, if they are within the limit.
    pub content: Option<Arc<Vec<u8>>>,
    /// Identifies this version; `None` if nothing was there.
    pub stamp: Option<Stamp>,
}

impl Reading {
    /// Nothing was there.
    pub const ABSENT: Self = Self { state: State::Absent, content: None, stamp: None };

    /// A file whose whole content is at hand.
    pub fn file(mode: u32, content: Arc<Vec<u8>>, stamp: Option<Stamp>) -> Self {
        let (digest, keeping) = (Digest::of(&content), Keeping::of(&content));
        let state = State::File(FileState { mode, size: content.len() as u64, digest, keeping });
        Self { state, content: Some(content), stamp }
    }
}

impl fmt::Debug for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reading").field("state", &self.state).finish_non_exhaustive()
    }
}

/// Identifies one version of one file without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// Device and inode. Hard links share them.
    pub file: (u64, u64),
    /// Changes whenever the file does.
    pub version: u64,
}

/// What [`Provider::list`] does past its limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    /// Stop at the first entry that does not fit.
    Stop,
    /// Count every entry that does not fit.
    Count,
}

/// The descendants of a folder.
#[derive(Debug, Clone, Default)]
pub struct Manifest {
    /// Their paths below the folder, each folder before its content.
    pub entries: Vec<Vec<u8>>,
    /// How many more were seen.
    pub left_out: u64,
}

/// One change to a filesystem.
#[derive(Debug, Clone)]
pub struct Action {
    /// Where.
    pub path: CanonicalPath,
    /// What must be there; `None` for nothing.
    pub expected: Option<Stamp>,
    /// What to do.
    pub effect: Effect,
}

/// What an [`Action`] does at its path.
#[derive(Clone, PartialEq, Eq)]
pub enum Effect {
    /// Atomically creates or replaces a file.
    Write {
        /// The new bytes.
        content: Arc<Vec<u8>>,
        /// The exact permission bits.
        mode: u32,
    },
    /// Creates a folder with these permission bits.
    Mkdir(u32),
    /// Creates a link.
    Symlink(LinkTarget),
    /// Sets permission bits.
    Chmod(u32),
    /// Removes a file, a link or an empty folder.
    Remove,
    /// Removes a folder and whatever it holds.
    RemoveTree,
    /// Moves to a path at which nothing is.
    Move(CanonicalPath),
    /// Moves to this place in the trash.
    Trash(CanonicalPath),
    /// Moves here from this place in the trash.
    Restore(CanonicalPath),
}

impl fmt::Debug for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        std::mem::discriminant(self).fmt(f)
    }
}

/// Why a provider could not read or change a path. It never names the path.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// One of the path's folders is now a link.
    #[error("one of its folders was replaced by a link")]
    Swapped,
    /// What is there is not what was expected.
    #[error("it changed after it was read")]
    Changed,
    /// The filesystem refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Where and why [`Provider::perform`] stopped.
#[derive(Debug)]
pub struct Stopped {
    /// The action that failed, possibly half done. All earlier ones are complete.
    pub at: usize,
    /// Why.
    pub fault: Fault,
}
