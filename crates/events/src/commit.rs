//! Commits as Git tells of them, and the small facts by which a call is known to have made one.

use crate::{CanonicalPath, Digest, Name, Time};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Stands for a folder in the log, which stores no path for a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FolderTag([u8; 8]);

impl FolderTag {
    /// The tag of `folder`.
    pub fn of(folder: &CanonicalPath) -> Self {
        Self(*Digest::of(folder.as_bytes()).0.first_chunk().expect("a digest has 32 bytes"))
    }
}

/// A worktree in which a command commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitSite {
    /// The Git folder that the repository's worktrees share.
    pub repository: FolderTag,
    /// The worktree's top level.
    pub worktree: FolderTag,
}

/// What the text of a command says about the commits that it can create.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitIntent {
    /// Where it commits. A folder that the text does not tell, as after `cd "$x"`, is left out.
    pub sites: Vec<CommitSite>,
    /// The most commits that it can create, if there is a bound.
    pub at_most: Option<u32>,
    /// Whether it also fetches, and so can bring in commits that others have just made.
    pub fetches: bool,
    /// Whether it ends with its only `git commit`, so that it has made nothing if it fails.
    pub ends_with_commit: bool,
}

/// The first seven digits of a hash that a call's output gave as that of a new commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Announced(u32);

impl Announced {
    /// The most that one call keeps.
    pub const MAX: usize = 1000;

    /// Whether `output` may announce a commit. It can be plain text or a JSON string.
    pub fn may_be_in(output: &str) -> bool {
        memchr::memmem::find(output.as_bytes(), b"] ").is_some()
    }

    /// Finds the lines that Git prints for a new commit, such as `[main 1a2b3c4] subject`.
    pub fn in_output(output: &str) -> Vec<Self> {
        let in_line = |line: &str| {
            let (_, hash) = line.split_once('[')?.1.split_once("] ")?.0.rsplit_once(' ')?;
            let is_hash = hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u32::from_str_radix(hash.get(..7).filter(|_| is_hash)?, 16).ok().map(Self)
        };
        // A rebase overwrites its progress line, which ends with a carriage return.
        let mut found: Vec<_> = output.rsplit(['\n', '\r']).filter_map(in_line).take(Self::MAX).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// The hash of a Git object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitId {
    bytes: [u8; 32],
    len: u8,
}

impl GitId {
    /// Wraps a SHA-1 or SHA-256 hash.
    pub fn new(hash: &[u8]) -> Self {
        let (mut bytes, len) = ([0; 32], hash.len().min(32));
        bytes[..len].copy_from_slice(&hash[..len]);
        Self { bytes, len: len as u8 }
    }

    /// The hash's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    /// What a call keeps of this hash when its output announces it.
    pub fn announced(&self) -> Announced {
        let [a, b, c, d, ..] = self.bytes;
        Announced(u32::from_be_bytes([a, b, c, d]) >> 4)
    }

    /// The hash in hexadecimal.
    pub fn name(&self) -> Name {
        Name::new(&blake3::Hash::from(self.bytes).to_hex()[..usize::from(self.len) * 2])
    }
}

impl fmt::Debug for GitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name().as_str())
    }
}

/// A commit, without its changes.
#[derive(Debug, Clone)]
pub struct Commit {
    /// Its hash.
    pub id: GitId,
    /// The start of the second that is its committer time.
    pub time: Time,
    /// Its subject, as it was written.
    pub subject: String,
    /// The values of its `Whodid-Session` and `Harness-Session` trailers.
    pub trailers: Vec<String>,
    /// The worktree whose reflog says that it was made there.
    pub made_in: Option<FolderTag>,
    /// Its tree.
    pub tree: GitId,
    /// Its first parent.
    pub parent: Option<GitId>,
}

/// A path in which a commit differs from its first parent. A rename is two of these.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitPath {
    /// The path below the top level.
    pub path: Vec<u8>,
    /// The file or link that the commit has there.
    pub blob: Option<GitId>,
}

/// One checkout of a repository.
#[derive(Debug, Clone)]
pub struct Worktree {
    /// Its top level.
    pub folder: CanonicalPath,
    /// The time from which its reflog lists every commit that a command made in it.
    pub logged_since: Option<Time>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gits_own_line_announces_a_commit() {
        let id = GitId::new(&[0x1a, 0x2b, 0x3c, 0x4d, 0x5e]);
        for output in [
            "[main 1a2b3c4] subject [x]",
            "hook says hello\r\n[main (root-commit) 1a2b3c4d5e] subject\r\n",
            "Output: [detached HEAD 1a2b3c4] subject",
            "Rebasing (1/2)\r[fix/a]b 1a2b3c4] subject",
        ] {
            assert_eq!(Announced::in_output(output), [id.announced()], "{output}");
        }
        for output in
            ["1a2b3c4 subject", "HEAD is now at 1a2b3c4 x", "[1a2b3c4] x", "[main +a2b3c4] x", "[a 1a2] x"]
        {
            assert_eq!(Announced::in_output(output), [], "{output}");
        }
    }
}
