//! A name in a folder that was reached by descriptors, following no link.

use crate::{Fault, Stamp};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};
use std::{io, rc::Rc};
use whodid_events::CanonicalPath;

/// Passing through a folder needs no right to list it, where the system has a flag for that.
#[cfg(target_os = "linux")]
const TRAVERSE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const TRAVERSE: OFlags = OFlags::RDONLY;

/// The flags of every open.
pub const SAFE: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NOCTTY);

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Io(errno.into())
    }
}

/// A name, and the open folder that holds it. Swapping an ancestor afterwards redirects nothing.
#[derive(Clone)]
pub struct Entry {
    pub folder: Rc<OwnedFd>,
    pub name: OsString,
}

impl Entry {
    /// Walks down from the root. A link on the way is [`Fault::Swapped`].
    pub fn reach(path: &CanonicalPath) -> Result<Self, Fault> {
        let path = path.as_path();
        let folder = open_folder(path.parent().unwrap_or(path))?;
        Ok(Self { folder: Rc::new(folder), name: path.file_name().unwrap_or(".".as_ref()).into() })
    }

    /// Like [`reach`](Self::reach), with `None` if a folder on the way is missing or is a file.
    pub fn reach_existing(path: &CanonicalPath) -> Result<Option<Self>, Fault> {
        match Self::reach(path) {
            Err(Fault::Io(error)) if is_missing(&error) => Ok(None),
            reached => reached.map(Some),
        }
    }

    /// Another name in the same folder.
    pub fn sibling(&self, name: impl Into<OsString>) -> Self {
        Self { folder: self.folder.clone(), name: name.into() }
    }

    /// What is there, not following a link.
    pub fn stat(&self) -> Result<Option<Stat>, Fault> {
        match fs::statat(&*self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(stat?)),
        }
    }

    /// What is there, if it is the version that the caller saw.
    pub fn expect(&self, expected: Option<Stamp>) -> Result<Option<Stat>, Fault> {
        let stat = self.stat()?;
        if stat.as_ref().map(stamp) == expected { Ok(stat) } else { Err(Fault::Changed) }
    }

    /// Opens the regular file or folder that `seen` describes, and nothing else.
    pub fn open(&self, seen: &Stat) -> Result<std::fs::File, Fault> {
        if !matches!(kind(seen), FileType::RegularFile | FileType::Directory) {
            return Err(io::Error::other("it is not a regular file or a folder").into());
        }
        // NONBLOCK, so that a FIFO put there since the stat can't hang us.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | SAFE;
        let file = match fs::openat(&*self.folder, &self.name, flags, Mode::empty()) {
            Err(Errno::LOOP | Errno::NOENT) => return Err(Fault::Changed),
            opened => opened?,
        };
        if stamp(&fs::fstat(&file)?).file == stamp(seen).file { Ok(file.into()) } else { Err(Fault::Changed) }
    }

    /// The entries of this folder, in byte order.
    pub fn children(&self, seen: &Stat) -> Result<Vec<Self>, Fault> {
        let folder = Rc::new(OwnedFd::from(self.open(seen)?));
        let mut children = Vec::new();
        for child in fs::Dir::read_from(&*folder)? {
            let child = child?;
            let name = OsStr::from_bytes(child.file_name().to_bytes());
            if name != "." && name != ".." {
                children.push(Self { folder: folder.clone(), name: name.into() });
            }
        }
        children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(children)
    }

    /// Removes the file, link or empty folder that `seen` describes.
    pub fn remove(&self, seen: &Stat) -> Result<(), Fault> {
        let flags = if is_folder(seen) { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        Ok(fs::unlinkat(&*self.folder, &self.name, flags)?)
    }

    /// Renames to a name that must be free. The kernel checks that, so nothing is overwritten.
    pub fn rename_to_new(&self, to: &Self) -> Result<(), Errno> {
        let flags = fs::RenameFlags::NOREPLACE;
        fs::renameat_with(&*self.folder, &self.name, &*to.folder, &to.name, flags)
    }

    /// Makes the names in this entry's folder durable.
    pub fn sync_folder(&self) -> Result<(), Fault> {
        Ok(fs::fsync(self.readable_folder()?)?)
    }

    /// Makes everything on this entry's filesystem durable, with one call.
    pub fn sync_filesystem(&self) -> Result<(), Fault> {
        #[cfg(target_os = "linux")]
        fs::syncfs(self.readable_folder()?)?;
        #[cfg(not(target_os = "linux"))]
        fs::sync();
        Ok(())
    }

    /// The device of this entry's folder.
    pub fn device(&self) -> Result<u64, Fault> {
        Ok(stamp(&fs::fstat(&*self.folder)?).file.0)
    }

    fn readable_folder(&self) -> Result<OwnedFd, Errno> {
        fs::openat(&*self.folder, ".", OFlags::RDONLY | OFlags::DIRECTORY | SAFE, Mode::empty())
    }
}

fn open_folder(path: &Path) -> Result<OwnedFd, Fault> {
    let flags = TRAVERSE | OFlags::DIRECTORY | SAFE;
    // Linux walks the whole way in one call. Only a walk by steps tells why that failed.
    #[cfg(target_os = "linux")]
    if path.is_absolute()
        && path.components().all(|component| component != Component::ParentDir)
        && let Ok(folder) =
            fs::openat2(fs::CWD, path, flags - OFlags::NOCTTY, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS)
    {
        return Ok(folder);
    }
    let mut folder = fs::open("/", flags, Mode::empty())?;
    for component in path.components() {
        let name = match component {
            Component::RootDir => continue,
            Component::Normal(name) => name,
            _ => return Err(Errno::INVAL.into()),
        };
        folder = match fs::openat(&folder, name, flags, Mode::empty()) {
            // Systems differ in the errno for a link, and ENOTDIR also means a plain file.
            Err(Errno::LOOP | Errno::NOTDIR | Errno::MLINK) if is_link(&folder, name) => {
                return Err(Fault::Swapped);
            }
            opened => opened?,
        };
    }
    Ok(folder)
}

fn is_link(folder: impl AsFd, name: &OsStr) -> bool {
    fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|stat| kind(&stat).is_symlink())
}

/// Whether an error says that the path, or a folder on its way, is not there.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub fn is_folder(stat: &Stat) -> bool {
    kind(stat).is_dir()
}

#[allow(clippy::unnecessary_cast, reason = "the width of the field differs between systems")]
pub fn mode(stat: &Stat) -> u32 {
    stat.st_mode as u32 & 0o7777
}

pub fn raw_mode(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as fs::RawMode)
}

/// The change time is left out, because removing one hard link changes it for the others. A
/// folder's times are left out, because they change with its content.
#[allow(clippy::unnecessary_cast, reason = "the width of the fields differs between systems")]
pub fn stamp(stat: &Stat) -> Stamp {
    let mut version = DefaultHasher::new();
    stat.st_mode.hash(&mut version);
    if !is_folder(stat) {
        (stat.st_size, stat.st_mtime, stat.st_mtime_nsec).hash(&mut version);
    }
    Stamp { file: (stat.st_dev as u64, stat.st_ino as u64), version: version.finish() }
}
