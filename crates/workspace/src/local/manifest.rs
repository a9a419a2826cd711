//! Walks everything below a folder: hidden and ignored entries too, and never through a link.

use super::entry::{Entry, is_folder};
use crate::{Fault, Manifest, Rest};
use rustix::fs::Stat;
use std::os::unix::ffi::OsStrExt;

pub fn list(folder: &Entry, limit: usize, rest: Rest) -> Result<Manifest, Fault> {
    let mut manifest = Manifest::default();
    for visit in Walk::new(folder) {
        match visit? {
            Visit::Enter(found) if found.path.is_empty() => {}
            Visit::Enter(found) if manifest.entries.len() < limit => manifest.entries.push(found.path),
            Visit::Enter(_) => {
                manifest.left_out += 1;
                if rest == Rest::Stop {
                    break;
                }
            }
            Visit::Leave(_) => {}
        }
    }
    Ok(manifest)
}

/// An entry met on a walk.
#[derive(Clone)]
pub struct Found {
    pub entry: Entry,
    pub stat: Stat,
    /// Its path below the top; empty for the top itself.
    pub path: Vec<u8>,
}

/// Every entry is entered, and left after whatever it holds.
pub enum Visit {
    Enter(Found),
    Leave(Found),
}

enum Todo {
    Enter(Entry, Vec<u8>),
    Leave(Box<Found>),
}

/// A depth-first walk in byte order. It holds one descriptor for each level.
pub struct Walk(Vec<Todo>);

impl Walk {
    pub fn new(top: &Entry) -> Self {
        Self(vec![Todo::Enter(top.clone(), Vec::new())])
    }

    fn enter(&mut self, entry: Entry, path: Vec<u8>) -> Result<Visit, Fault> {
        let stat = entry.stat()?.ok_or(Fault::Changed)?;
        let found = Found { entry, stat, path };
        self.0.push(Todo::Leave(found.clone().into()));
        if is_folder(&stat) {
            let separator: &[u8] = if found.path.is_empty() { b"" } else { b"/" };
            for child in found.entry.children(&stat)?.into_iter().rev() {
                let path = [&found.path, separator, child.name.as_bytes()].concat();
                self.0.push(Todo::Enter(child, path));
            }
        }
        Ok(Visit::Enter(found))
    }
}

impl Iterator for Walk {
    type Item = Result<Visit, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.0.pop()? {
            Todo::Enter(entry, path) => self.enter(entry, path),
            Todo::Leave(found) => Ok(Visit::Leave(*found)),
        })
    }
}
