//! Git repositories, read through gix.

mod changes;
mod checkout;
mod history;
mod index;
mod open;
mod port;
mod reflog;
mod settings;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tracked;
mod uncommitted;

pub use checkout::LocalCheckout;
pub use open::open_repository;
pub use port::*;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use tracked::Tracked;

use async_trait::async_trait;
use std::{io, path::Path};
use whodid_events::{Commit, CommitPath, Digest, GitId, Workspace};

/// Reads this machine's repositories, and runs no program.
#[derive(Debug, Clone, Copy, Default)]
pub struct LocalGit;

#[async_trait]
impl Git for LocalGit {
    async fn alias(&self, top: &Path, name: &str) -> Option<String> {
        let repository = open_repository(top).ok()?;
        let alias = repository.config_snapshot().string(&*format!("alias.{name}"))?;
        Some(alias.to_string())
    }

    async fn resolve(
        &self,
        workspace: &Workspace,
        revision: &str,
        limit: usize,
    ) -> io::Result<Option<Vec<GitId>>> {
        history::resolve(&open_workspace(workspace)?, revision, limit)
    }

    async fn history(&self, workspace: &Workspace, wanted: &[GitId], limit: usize) -> io::Result<GitHistory> {
        history::read(&open_workspace(workspace)?, wanted, limit)
    }

    async fn changes(
        &self,
        workspace: &Workspace,
        commits: &[&Commit],
    ) -> io::Result<Vec<Option<Vec<CommitPath>>>> {
        changes::of_commits(open_workspace(workspace)?, commits)
    }

    async fn digests(
        &self,
        workspace: &Workspace,
        blobs: &[GitId],
        limit: u64,
    ) -> io::Result<Vec<Vec<Digest>>> {
        changes::digests(open_workspace(workspace)?, blobs, limit)
    }
}

/// A session's worktree may be gone while its repository is not.
fn open_workspace(workspace: &Workspace) -> io::Result<gix::Repository> {
    let top = workspace.folder.as_path();
    open_repository(if top.join(".git").exists() { top } else { workspace.project().as_path() })
}

/// Drops gix's own message, which may name a host-only path.
fn damaged<E>(_: E) -> io::Error {
    io::Error::other("the Git repository is damaged")
}

fn ours(id: &gix::oid) -> GitId {
    GitId::new(id.as_bytes())
}

fn theirs(id: &GitId) -> &gix::oid {
    gix::oid::from_bytes_unchecked(id.as_bytes())
}
