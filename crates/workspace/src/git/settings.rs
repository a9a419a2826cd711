//! Where a repository's config and hooks really are.

use crate::local::resolve::resolve;
use crate::{Depth, Leaf};
use gix::Repository;
use gix::bstr::ByteSlice;
use gix::config::source::Kind;
use std::fs;
use std::path::{Path, PathBuf};
use whodid_events::CanonicalPath;

/// The places that a thorough scan of `top` leaves out. They need not exist yet.
pub fn beyond(top: &CanonicalPath, repository: &Repository) -> Vec<(CanonicalPath, Depth)> {
    let real = |path: &Path| Some(resolve(path, Leaf::Follow).ok()?.path);
    let Some(common) = real(repository.common_dir()) else { return Vec::new() };
    let (config, usual_hooks) = (common.join(b"config"), common.join(b"hooks"));
    let hooks = repository.config_snapshot().trusted_path("core.hooksPath").ok().flatten();
    let hooks = hooks.map_or_else(|| usual_hooks.as_path().to_owned(), |hooks| top.as_path().join(hooks));
    let entries = fs::read_dir(&hooks).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let named = [hooks, config.as_path().to_owned()].into_iter().chain(links.map(|link| link.path()));
    let files = named.chain(included(repository)).filter_map(|path| real(&path)).filter(|path| {
        let is_in_worktree = path.is_within(top) && !path.is_within(&top.join(b".git"));
        !(is_in_worktree || *path == config || path.is_within(&usual_hooks))
    });
    let folders = real(repository.git_dir()).into_iter().chain([common.clone()]);
    let folders = folders.filter(|git| !git.is_within(top)).map(|git| (git, Depth::GitFolder));
    folders.chain(files.map(|file| (file, Depth::Thorough))).collect()
}

/// The files that the repository's own config includes, on whichever condition.
fn included(repository: &Repository) -> Vec<PathBuf> {
    let (config, mut files) = (repository.config_snapshot(), Vec::new());
    let sections = ["include", "includeIf"].into_iter().filter_map(|name| config.sections_by_name(name));
    for section in sections.flatten().filter(|section| section.meta().source.kind() == Kind::Repository) {
        let folder = section.meta().path.as_deref().and_then(Path::parent);
        files.extend(section.values("path").iter().filter_map(|value| {
            let path = value.to_path().ok()?;
            match path.strip_prefix("~") {
                Ok(below) => Some(std::env::home_dir()?.join(below)),
                Err(_) => Some(folder?.join(path)),
            }
        }));
    }
    files
}
