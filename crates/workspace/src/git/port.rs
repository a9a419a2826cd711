//! The port through which the ledger reads Git.

use async_trait::async_trait;
use std::{io, path::Path};
use whodid_events::{Commit, CommitPath, Digest, GitId, Workspace, Worktree};

/// Git repositories, as the ledger needs them. Nothing here writes.
///
/// The ledger polls these futures on a blocking thread, so they may block.
#[async_trait]
pub trait Git: Send + Sync + 'static {
    /// What `git NAME` stands for in the worktree whose top level is `top`.
    async fn alias(&self, top: &Path, name: &str) -> Option<String>;

    /// The commit that `revision` names, or at most `limit` of a range `A..B`. `None` if it is neither.
    async fn resolve(
        &self,
        workspace: &Workspace,
        revision: &str,
        limit: usize,
    ) -> io::Result<Option<Vec<GitId>>>;

    /// The `wanted` commits, and the newest `limit` that they or any branch, tag or worktree lead to.
    async fn history(&self, workspace: &Workspace, wanted: &[GitId], limit: usize) -> io::Result<GitHistory>;

    /// What each commit changes, sorted by path. `None` where the repository lacks what would tell,
    /// as at the edge of a shallow clone.
    async fn changes(
        &self,
        workspace: &Workspace,
        commits: &[&Commit],
    ) -> io::Result<Vec<Option<Vec<CommitPath>>>>;

    /// The digests of each blob: as it is stored, and with the line ends that `autocrlf` gives it.
    /// None for a blob that is missing, or larger than `limit`.
    async fn digests(
        &self,
        workspace: &Workspace,
        blobs: &[GitId],
        limit: u64,
    ) -> io::Result<Vec<Vec<Digest>>>;
}

/// A repository's commits and worktrees.
#[derive(Debug, Clone, Default)]
pub struct GitHistory {
    /// By committer time, oldest first. Those of one second are in the order in which they were made.
    pub commits: Vec<Commit>,
    /// Every worktree that Git knows of.
    pub worktrees: Vec<Worktree>,
    /// Whether there are older commits than these.
    pub is_cut: bool,
}
