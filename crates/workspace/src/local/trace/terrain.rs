//! What kind of place a path is, and whether its file is still being written.

use super::super::audit::rules;
use super::super::entry::SAFE;
use super::holders::{self, Holders};
use crate::{Ground, Outsiders, Terrain};
use ignore::gitignore::Gitignore;
use rustix::fs::{self, Mode, OFlags};
use std::collections::{BTreeSet, HashMap};
use std::os::{fd::AsFd, unix::ffi::OsStrExt};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{ffi::OsStr, path::Path};
use whodid_events::CanonicalPath;

const KERNEL: [&str; 3] = ["/dev", "/proc", "/sys"];
/// An ordinary filesystem, although it lies in `/dev`.
const SHARED_MEMORY: &str = "/dev/shm";

pub struct LocalTerrain {
    workspace: CanonicalPath,
    folders: Mutex<Folders>,
    indexes: Mutex<Indexes>,
    holders: Mutex<Holders>,
}

type Folders = HashMap<CanonicalPath, Folder>;

#[derive(Clone)]
enum Folder {
    /// It is in no workspace or repository, so no ignore file counts.
    Loose,
    Ruled(Option<Arc<Rules>>),
    /// It is the ignored `folder`, or lies in it. `top` is the worktree whose rules say so.
    Ignored {
        folder: CanonicalPath,
        top: CanonicalPath,
    },
}

/// The index of each worktree, read when it is first needed.
#[derive(Default)]
struct Indexes(#[cfg(feature = "git")] HashMap<CanonicalPath, Option<crate::git::Tracked>>);

impl Indexes {
    /// What the worktree at `top` tracks at or below `path`.
    #[cfg(feature = "git")]
    fn tracked(&mut self, top: &CanonicalPath, path: &CanonicalPath) -> impl Iterator<Item = CanonicalPath> {
        let index = self.0.entry(top.clone()).or_insert_with(|| crate::git::Tracked::read(top).ok());
        index.iter().flat_map(move |index| index.at(path))
    }

    #[cfg(not(feature = "git"))]
    fn tracked(&mut self, _: &CanonicalPath, _: &CanonicalPath) -> impl Iterator<Item = CanonicalPath> {
        std::iter::empty()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Rules {
    above: Option<Arc<Self>>,
    folder: CanonicalPath,
    compiled: Gitignore,
}

impl LocalTerrain {
    pub fn new(workspace: &CanonicalPath) -> Self {
        let (folders, indexes, holders) = Default::default();
        Self { workspace: workspace.clone(), folders, indexes, holders }
    }

    fn folder(&self, folders: &mut Folders, path: &CanonicalPath) -> Folder {
        if let Some(known) = folders.get(path) {
            return known.clone();
        }
        let holds = |name: &[u8]| path.join(name).as_path().symlink_metadata().is_ok();
        let parent = path.parent().filter(|_| *path != self.workspace);
        let folder = match parent.map(|parent| self.folder(folders, &parent)) {
            Some(ignored @ Folder::Ignored { .. }) => ignored,
            Some(Folder::Ruled(Some(above))) if above.ignore(path) => {
                Folder::Ignored { folder: path.clone(), top: above.top().clone() }
            }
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

impl Rules {
    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |rules| rules.above.as_deref())
    }

    fn ignore(&self, folder: &CanonicalPath) -> bool {
        rules::ignore(self.chain().map(|rules| (&rules.folder, &rules.compiled)), folder)
    }

    fn top(&self) -> &CanonicalPath {
        &self.chain().last().unwrap_or(self).folder
    }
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
        let is_in = |folder: &str| path.as_path().starts_with(folder);
        if inside.is_none() && KERNEL.into_iter().any(is_in) && !is_in(SHARED_MEMORY) {
            return Ground::Kernel;
        }
        let mut parts = Path::new(OsStr::from_bytes(inside.unwrap_or(path.as_bytes()))).iter();
        if parts.any(|name| name == ".git") && !is_git_setting(parts.as_path()) {
            return Ground::Git;
        }
        let Some(folder) = (if is_folder { Some(path.clone()) } else { path.parent() }) else {
            return Ground::Plain;
        };
        let folder = self.folder(&mut lock(&self.folders), &folder);
        match folder {
            Folder::Ignored { folder, top } if lock(&self.indexes).tracked(&top, path).next().is_none() => {
                Ground::Ignored(folder)
            }
            _ => Ground::Plain,
        }
    }

    fn tracked_in(&self, folders: &BTreeSet<CanonicalPath>) -> BTreeSet<CanonicalPath> {
        let (mut indexes, mut tracked) = (Indexes::default(), BTreeSet::new());
        for folder in folders {
            let known = lock(&self.folders).get(folder).cloned();
            if let Some(Folder::Ignored { top, .. }) = known {
                tracked.extend(indexes.tracked(&top, folder));
            }
        }
        tracked
    }

    fn is_open(&self, path: &CanonicalPath) -> bool {
        holders::is_open(path.as_path())
    }

    fn is_open_in_trace(&self, path: &CanonicalPath) -> bool {
        lock(&self.holders).is_open_in_trace(path.as_path())
    }

    fn outsiders(&self, path: &CanonicalPath) -> Option<Outsiders> {
        lock(&self.holders).outsiders(path.as_path())
    }
}
