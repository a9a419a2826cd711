//! A new file that is filled under a temporary name, and then takes its place in one step.

use super::entry::{Entry, SAFE, raw_mode};
use crate::{Fault, Permit};
use rustix::fs::{self, AtFlags, Gid, OFlags, Stat, Uid};
use rustix::io::Errno;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

/// Dropping it removes the temporary file.
pub struct Staged {
    temporary: Entry,
    target: Entry,
    placed: bool,
}

impl Staged {
    /// Creates the temporary file beside `target`, readable by its owner alone.
    pub fn create(permit: Permit, target: &Entry) -> Result<(Self, File), Fault> {
        let temporary = temporary(permit, target);
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | SAFE;
        let file = fs::openat(&*temporary.folder, &temporary.name, flags, raw_mode(0o600))?;
        Ok((Self { temporary, target: target.clone(), placed: false }, file.into()))
    }

    /// The name that the file will take.
    pub fn target(&self) -> &Entry {
        &self.target
    }

    /// Becomes another name of the file at `twin`.
    pub fn link_to(&self, twin: &Entry) -> Result<(), Fault> {
        let own = &self.temporary;
        unlink(own)?;
        Ok(fs::linkat(&*twin.folder, &twin.name, &*own.folder, &own.name, AtFlags::empty())?)
    }

    /// Takes the target's name, which must be free.
    pub fn place(mut self) -> Result<(), Fault> {
        let (from, to) = (&self.temporary, &self.target);
        match from.rename_to_new(to) {
            // NFS and some FUSE filesystems have no such rename. A link does not overwrite either.
            Err(Errno::INVAL) => {
                Ok(fs::linkat(&*from.folder, &from.name, &*to.folder, &to.name, AtFlags::empty())?)
            }
            Err(Errno::EXIST) => Err(Fault::Changed),
            renamed => {
                self.placed = renamed.is_ok();
                Ok(renamed?)
            }
        }
    }

    /// Takes the place of the file that is there.
    pub fn replace(mut self) -> Result<(), Fault> {
        fs::renameat(&*self.temporary.folder, &self.temporary.name, &*self.target.folder, &self.target.name)?;
        self.placed = true;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if !self.placed {
            // The caller is already reporting the error that matters.
            let _ = unlink(&self.temporary);
        }
    }
}

/// Gives a filled file its mode and, as far as this user may, the owner of the file it stands for.
pub fn dress(file: &File, mode: u32, like: Option<&Stat>) -> Result<(), Fault> {
    if let Some(like) = like {
        // The owner goes first, because changing it clears the set-id bits.
        let (owner, group) = (Uid::from_raw(like.st_uid), Gid::from_raw(like.st_gid));
        let _ = fs::fchown(file, Some(owner), Some(group)).or_else(|_| fs::fchown(file, None, Some(group)));
    }
    Ok(fs::fchmod(file, raw_mode(mode))?)
}

pub fn tidy(permit: Permit, target: &Entry) -> Result<(), Fault> {
    match unlink(&temporary(permit, target)) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

fn unlink(entry: &Entry) -> Result<(), Errno> {
    fs::unlinkat(&*entry.folder, &entry.name, AtFlags::empty())
}

/// The name follows from the intent, so that recovery can find it.
fn temporary(permit: Permit, target: &Entry) -> Entry {
    let name = blake3::hash(target.name.as_bytes()).to_hex();
    target.sibling(format!(".whodid-{:x}-{}.tmp", permit.0, &name[..16]))
}
