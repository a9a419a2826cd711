//! What kind of place a path is, and whether its file is still being written.

use super::super::audit::rules;
use super::super::entry::SAFE;
use super::kernel;
use crate::{Ground, Terrain};
use ignore::gitignore::Gitignore;
use rustix::fs::{self, Mode, OFlags};
use std::collections::HashMap;
use std::os::{fd::AsFd, unix::ffi::OsStrExt};
use std::sync::{Arc, Mutex, PoisonError};
use std::{ffi::OsStr, path::Path};
use whodid_events::CanonicalPath;

const KERNEL: [&str; 3] = ["/dev", "/proc", "/sys"];

pub struct LocalTerrain {
    workspace: CanonicalPath,
    folders: Mutex<Folders>,
}

type Folders = HashMap<CanonicalPath, Folder>;

#[derive(Clone)]
enum Folder {
    /// It is in no workspace or repository, so no ignore file counts.
    Loose,
    Ruled(Option<Arc<Rules>>),
    /// It is this ignored folder, or lies in it.
    Ignored(CanonicalPath),
}

struct Rules {
    above: Option<Arc<Self>>,
    folder: CanonicalPath,
    compiled: Gitignore,
}

impl LocalTerrain {
    pub fn new(workspace: &CanonicalPath) -> Self {
        Self { workspace: workspace.clone(), folders: Mutex::default() }
    }

    fn folder(&self, folders: &mut Folders, path: &CanonicalPath) -> Folder {
        if let Some(known) = folders.get(path) {
            return known.clone();
        }
        let holds = |name: &[u8]| path.join(name).as_path().symlink_metadata().is_ok();
        let parent = path.parent().filter(|_| *path != self.workspace);
        let folder = match parent.map(|parent| self.folder(folders, &parent)) {
            Some(ignored @ Folder::Ignored(_)) => ignored,
            Some(Folder::Ruled(above)) if ignores(&above, path) => Folder::Ignored(path.clone()),
            _ if *path == self.workspace || holds(b".git") => Folder::Ruled(read_rules(None, path, holds)),
            Some(Folder::Ruled(above)) if holds(b".gitignore") => {
                Folder::Ruled(read_rules(above, path, holds))
            }
            above => above.unwrap_or(Folder::Loose),
        };
        folders.insert(path.clone(), folder.clone());
        folder
    }
}

fn read_rules(
    above: Option<Arc<Rules>>,
    folder: &CanonicalPath,
    holds: impl Fn(&[u8]) -> bool,
) -> Option<Arc<Rules>> {
    let Ok(opened) = fs::open(folder.as_path(), OFlags::PATH | SAFE, Mode::empty()) else { return above };
    let compiled = rules::compile(&rules::read(opened.as_fd(), folder, holds));
    Some(Rules { above, folder: folder.clone(), compiled }.into())
}

fn ignores(rules: &Option<Arc<Rules>>, folder: &CanonicalPath) -> bool {
    let chain = std::iter::successors(rules.as_deref(), |rules| rules.above.as_deref());
    rules::ignore(chain.map(|rules| (&rules.folder, &rules.compiled)), folder)
}

/// A submodule's Git folder lies in `modules`, under a name of any depth.
fn is_git_setting(below: &Path) -> bool {
    match below.strip_prefix("modules") {
        Ok(inner) => inner.ends_with("config") || inner.iter().any(|name| name == "hooks"),
        Err(_) => rules::is_git_setting(below.as_os_str().as_bytes()),
    }
}

impl Terrain for LocalTerrain {
    fn ground(&self, path: &CanonicalPath, is_folder: bool) -> Ground {
        let inside = path.below(&self.workspace);
        if inside.is_none() && KERNEL.iter().any(|top| path.as_path().starts_with(top)) {
            return Ground::Kernel;
        }
        let mut parts = Path::new(OsStr::from_bytes(inside.unwrap_or(path.as_bytes()))).iter();
        if parts.any(|name| name == ".git") && !is_git_setting(parts.as_path()) {
            return Ground::Git;
        }
        let Some(folder) = (if is_folder { Some(path.clone()) } else { path.parent() }) else {
            return Ground::Plain;
        };
        match self.folder(&mut self.folders.lock().unwrap_or_else(PoisonError::into_inner), &folder) {
            Folder::Ignored(top) => Ground::Ignored(top),
            Folder::Loose | Folder::Ruled(_) => Ground::Plain,
        }
    }

    /// Only its owner can lease a file, and not on every filesystem. Then it may always be.
    fn may_be_written(&self, path: &CanonicalPath) -> bool {
        let opened = || fs::open(path.as_path(), OFlags::RDONLY | OFlags::NONBLOCK | SAFE, Mode::empty());
        path.as_path().symlink_metadata().is_ok_and(|found| found.is_file())
            && !opened().is_ok_and(|file| kernel::lease(file.as_fd()).is_ok())
    }
}
