//! Finds the other names of a file that has hard links.

use super::tracee::{FileId, Spot, id};
use crate::{Ground, Terrain};
use std::collections::{BTreeSet, HashMap};
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::{fs, sync::Arc};
use whodid_events::CanonicalPath;

/// The names that files with several have had, in the workspace or in the trace's own calls.
pub struct HardLinks {
    terrain: Arc<dyn Terrain>,
    names: HashMap<FileId, BTreeSet<CanonicalPath>>,
    /// The workspace is walked when such a file is first changed, and again after a folder's move.
    is_walked: bool,
}

impl HardLinks {
    pub fn new(terrain: Arc<dyn Terrain>) -> Self {
        Self { terrain, names: HashMap::new(), is_walked: false }
    }

    pub fn linked(&mut self, old: &Spot, new: &CanonicalPath) {
        if let Some(found) = &old.found {
            self.names.entry(id(found)).or_default().extend([old.path.clone(), new.clone()]);
        }
    }

    pub fn moved(&mut self, from: &Spot, to: &CanonicalPath) {
        match &from.found {
            Some(found) if found.is_dir() => self.is_walked &= self.terrain.ground(to, true) != Ground::Plain,
            Some(found) if found.nlink() > 1 => self.linked(from, to),
            _ => {}
        }
    }

    pub fn other_names(&mut self, spot: &Spot, workspace: &CanonicalPath) -> Vec<CanonicalPath> {
        let Some(file) = spot.found.as_ref().filter(|found| found.is_file() && found.nlink() > 1) else {
            return Vec::new();
        };
        if !std::mem::replace(&mut self.is_walked, true) {
            self.walk(workspace);
        }
        let is_same_file = |name: &&CanonicalPath| {
            **name != spot.path && name.as_path().symlink_metadata().is_ok_and(|found| id(&found) == id(file))
        };
        self.names.get(&id(file)).into_iter().flatten().filter(is_same_file).cloned().collect()
    }

    /// What can't be read here is left to the audit.
    fn walk(&mut self, workspace: &CanonicalPath) {
        let mut folders = vec![workspace.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder.as_path()).into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name().as_bytes());
                match entry.metadata() {
                    Ok(found) if found.is_dir() && self.terrain.ground(&path, true) == Ground::Plain => {
                        folders.push(path);
                    }
                    Ok(found) if found.is_file() && found.nlink() > 1 => {
                        self.names.entry(id(&found)).or_default().insert(path);
                    }
                    _ => {}
                }
            }
        }
    }
}
