//! Finds a folder's workspace from a few small files of Git's, with no Git reader and no program.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};
use whodid_events::{CanonicalPath, Name, Workspace};

/// The folders in which Git keeps a rebase that is under way.
const REBASES: [&str; 2] = ["rebase-merge", "rebase-apply"];

pub fn workspace(folder: &Path) -> io::Result<Workspace> {
    let folder = fs::canonicalize(folder)?;
    if !folder.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    let outside_git = || Workspace { folder: CanonicalPath::new(&folder), repository: None, branch: None };
    Ok(folder.ancestors().find_map(worktree).unwrap_or_else(outside_git))
}

pub fn is_rebasing(top: &Path) -> bool {
    git_folder(top).is_some_and(|git| REBASES.iter().any(|name| git.join(name).is_dir()))
}

pub fn linked_worktrees(repository: &Path) -> Vec<CanonicalPath> {
    let top = |git: PathBuf| {
        let dot_git = git.join(as_path(&first_line(&git.join("gitdir"))?));
        fs::canonicalize(dot_git.parent()?).ok().map(CanonicalPath::new)
    };
    let linked = fs::read_dir(repository.join("worktrees")).into_iter().flatten().flatten();
    linked.filter_map(|entry| top(entry.path())).collect()
}

fn git_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    // A linked worktree or a submodule has a file that names its Git folder.
    Some(match first_line(&dot_git) {
        Some(line) => top.join(as_path(line.strip_prefix(b"gitdir: ")?)),
        None => dot_git,
    })
}

fn worktree(top: &Path) -> Option<Workspace> {
    let git = git_folder(top)?;
    let head = first_line(&git.join("HEAD"))?;
    let shared = first_line(&git.join("commondir")).map_or(git.clone(), |line| git.join(as_path(&line)));
    // A rebase detaches the head, and what is done meanwhile ends up on the branch that it names.
    let rebased = || REBASES.iter().find_map(|name| first_line(&git.join(name).join("head-name")));
    let reference = head.strip_prefix(b"ref: ").map(<[u8]>::to_vec).or_else(rebased).unwrap_or_default();
    let branch = reference.strip_prefix(b"refs/heads/");
    Some(Workspace {
        folder: CanonicalPath::new(top),
        repository: Some(CanonicalPath::new(fs::canonicalize(shared).ok()?)),
        branch: branch.map(|name| Name::new(&String::from_utf8_lossy(name))),
    })
}

fn first_line(file: &Path) -> Option<Vec<u8>> {
    file.is_file().then_some(())?;
    let mut start = Vec::new();
    fs::File::open(file).ok()?.take(8192).read_to_end(&mut start).ok()?;
    Some(start.split(|&byte| byte == b'\n').next()?.trim_ascii_end().to_vec())
}

fn as_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
