//! Turns a caller's path into the physical one.
//!
//! This works by name, and may be outrun. That is safe: every read and write reaches the result
//! again by descriptors, and fails at a link.

use super::entry::is_missing;
use crate::{Leaf, Resolved};
use rustix::io::Errno;
use std::ffi::OsString;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, io};
use whodid_events::CanonicalPath;

/// Linux's own limit on the links in one path.
const MAX_LINKS: usize = 40;

/// The files as one process sees them.
pub trait View {
    fn stat(&self, path: &Path) -> io::Result<fs::Metadata> {
        fs::symlink_metadata(path)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }
}

struct Own;

impl View for Own {}

pub fn resolve(path: &Path, leaf: Leaf) -> io::Result<Resolved> {
    resolve_in(&Own, path, leaf)
}

pub fn resolve_in(view: &impl View, path: &Path, leaf: Leaf) -> io::Result<Resolved> {
    let mut todo = Vec::new();
    push_components(&mut todo, path);
    let (mut resolved, mut missing_parents, mut links) = (PathBuf::from("/"), 0, 0);
    while let Some(name) = todo.pop() {
        let is_leaf = todo.is_empty();
        if name == ".." {
            // The kernel does not go back up through a folder that is missing.
            if missing_parents > 0 {
                return Err(Errno::NOENT.into());
            }
            resolved.pop();
            continue;
        }
        resolved.push(name);
        let found = match view.stat(&resolved) {
            Err(error) if is_missing(&error) => None,
            found => Some(found?),
        };
        if let Some(found) = &found {
            if found.is_symlink() && !(is_leaf && leaf == Leaf::Keep) {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                push_components(&mut todo, &view.read_link(&resolved)?);
                resolved.pop();
                continue;
            }
            respell(&mut resolved, found);
        }
        missing_parents += usize::from(!is_leaf && !found.is_some_and(|found| found.is_dir()));
    }
    let is_folder = view.stat(&resolved).is_ok_and(|found| found.is_dir());
    Ok(Resolved { path: CanonicalPath::new(resolved), missing_parents, is_folder })
}

/// The root goes in as the name "/", which makes `PathBuf::push` start over.
fn push_components(todo: &mut Vec<OsString>, path: &Path) {
    todo.extend(path.iter().rev().filter(|name| *name != ".").map(OsString::from));
}

/// Where the filesystem folds case, replaces the last name by the folder's own spelling of it.
fn respell(path: &mut PathBuf, found: &fs::Metadata) -> Option<()> {
    let name = path.file_name()?.to_str()?;
    let other_case = [name.to_uppercase(), name.to_lowercase()].into_iter().find(|other| other != name)?;
    let twin = fs::symlink_metadata(path.with_file_name(other_case)).ok()?;
    ((twin.dev(), twin.ino()) == (found.dev(), found.ino())).then_some(())?;
    let entries = fs::read_dir(path.parent()?).ok()?.flatten().filter(|entry| entry.ino() == found.ino());
    // Hard links share an inode without any folding; then the caller's name is itself listed.
    let mut spellings: Vec<_> = entries.map(|entry| entry.file_name()).collect();
    spellings.sort_by_key(|s| (s != name, s.to_string_lossy().to_lowercase() != name.to_lowercase()));
    path.set_file_name(spellings.first()?);
    Some(())
}
