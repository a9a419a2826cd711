//! Moves a file or a tree, also to another device, and never overwrites.

use super::entry::{Entry, is_folder, kind, mode, raw_mode, stamp};
use super::manifest::{Found, Visit, Walk};
use super::perform::make_folder;
use super::read::link_target;
use super::staged::{Staged, dress};
use crate::{Fault, Permit};
use rustix::fs::{self, FileType, Timespec, Timestamps};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use whodid_events::CanonicalPath;

pub fn relocate(permit: Permit, from: &CanonicalPath, to: &CanonicalPath) -> Result<(), Fault> {
    let (source, destination) = (Entry::reach(from)?, Entry::reach(to)?);
    match source.rename_to_new(&destination) {
        Err(Errno::EXIST) => return Err(Fault::Changed),
        // EINVAL: the filesystem has no rename that refuses to overwrite.
        Err(Errno::XDEV | Errno::INVAL) if !to.is_within(from) => {}
        renamed => return Ok(renamed?),
    }
    // Nothing is removed before every copy is durable, and nothing that changed since its copy.
    let mut copied = Vec::new();
    for visit in Walk::new(&source) {
        match visit? {
            Visit::Enter(found) => copy(permit, &found, &Entry::reach(&to.join(&found.path))?)?,
            Visit::Leave(found) => {
                if is_folder(&found.stat) {
                    let copy = Entry::reach(&to.join(&found.path))?;
                    let made = copy.stat()?.ok_or(Fault::Changed)?;
                    fs::fchmod(copy.open(&made)?, raw_mode(mode(&found.stat)))?;
                }
                copied.push((found.path, found.stat));
            }
        }
    }
    destination.sync_filesystem()?;
    copied.iter().try_for_each(|(path, stat)| {
        let original = Entry::reach(&from.join(path))?;
        original.expect(Some(stamp(stat)))?;
        original.remove(stat)
    })
}

fn copy(permit: Permit, Found { entry, stat, .. }: &Found, to: &Entry) -> Result<(), Fault> {
    match kind(stat) {
        // The folder stays writable until its content is in.
        FileType::Directory => make_folder(to, 0o700),
        FileType::Symlink => {
            Ok(fs::symlinkat(OsStr::from_bytes(&link_target(entry)?.0), &*to.folder, &to.name)?)
        }
        _ => {
            let mut original = entry.open(stat)?;
            let (staged, mut file) = Staged::create(permit, to)?;
            std::io::copy(&mut original, &mut file)?;
            dress(&file, mode(stat), Some(stat))?;
            let time = Timespec { tv_sec: stat.st_mtime as _, tv_nsec: stat.st_mtime_nsec as _ };
            fs::futimens(&file, &Timestamps { last_access: time, last_modification: time })?;
            staged.place()
        }
    }
}
