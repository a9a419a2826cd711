//! A traced thread, as seen from outside: its memory, its descriptors and its view of the files.

use super::super::entry::is_missing;
use super::super::resolve::{View, resolve_in};
use super::kernel;
use super::roots::{ForeignRoot, Roots};
use crate::Leaf;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use whodid_events::CanonicalPath;

const LONGEST_PATH: usize = 4096;
/// A name is read in aligned pieces of this size. None crosses a page, so each is all or nothing.
const PIECE: usize = 512;

/// Why a call names no file that can be recorded.
pub enum Miss {
    /// It will fail, or change nothing that lasts.
    Harmless,
    /// What it names can't be told.
    Unseen,
}

impl From<io::Error> for Miss {
    /// What is missing or malformed for us is so for the caller too. A path that is too long is
    /// not: the caller may reach the file by a shorter, relative one.
    fn from(error: io::Error) -> Self {
        let harmless = [Errno::SRCH, Errno::FAULT, Errno::LOOP];
        let is_harmless = Errno::from_io_error(&error).is_some_and(|errno| harmless.contains(&errno));
        if is_harmless || is_missing(&error) { Self::Harmless } else { Self::Unseen }
    }
}

/// A physical path in our own view, and what is there.
pub struct Spot {
    pub path: CanonicalPath,
    pub found: Option<Metadata>,
}

/// Device and inode.
pub type FileId = (u64, u64);

pub fn id(found: &Metadata) -> FileId {
    (found.dev(), found.ino())
}

/// What a traced thread's view is compared with.
pub struct OwnView {
    pub roots: Roots,
    pub workspace: CanonicalPath,
    workspace_id: FileId,
}

impl OwnView {
    pub fn new(workspace: &CanonicalPath) -> io::Result<Self> {
        let workspace_id = id(&fs::metadata(workspace.as_path())?);
        Ok(Self { roots: Roots::new()?, workspace: workspace.clone(), workspace_id })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Tracee(pub u32);

impl Tracee {
    pub fn entry(self, name: impl std::fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub fn words<const N: usize>(self, address: u64) -> io::Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        kernel::read_memory(self.0, address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    pub fn name(self, address: u64) -> io::Result<PathBuf> {
        let (mut name, mut piece) = (Vec::new(), [0; PIECE]);
        while name.len() < LONGEST_PATH {
            let at = address.wrapping_add(name.len() as u64);
            let part = &mut piece[at as usize % PIECE..];
            kernel::read_memory(self.0, at, part)?;
            let end = part.iter().position(|&byte| byte == 0);
            name.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(name).into());
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// The path in a socket's address. Other families, and abstract names, have none.
    pub fn socket_name(self, address: u64, len: u32) -> io::Result<Option<PathBuf>> {
        let mut bytes = vec![0; size_of::<libc::sockaddr_un>().min(len as usize)];
        kernel::read_memory(self.0, address, &mut bytes)?;
        let path = bytes.strip_prefix(&(libc::AF_UNIX as libc::sa_family_t).to_ne_bytes());
        let path = path.and_then(|path| path.split(|&byte| byte == 0).next()).filter(|path| !path.is_empty());
        Ok(path.map(|path| OsString::from_vec(path.to_vec()).into()))
    }

    /// Where `name` leads from the descriptor `folder`. An empty name is the descriptor's own file.
    pub fn locate(self, own: &mut OwnView, (folder, name): (i32, &Path), leaf: Leaf) -> Result<Spot, Miss> {
        let view = TraceeView { tracee: self, root: own.roots.of(self)? };
        let path = match folder {
            _ if name.is_absolute() => name.components().collect(),
            libc::AT_FDCWD => view.onward(&self.entry("cwd"), name)?,
            folder => view.onward(&self.entry(format_args!("fd/{folder}")), name)?,
        };
        let known = match view.root {
            Some(_) => None,
            // The kernel names a descriptor's file by its physical path.
            None if name.as_os_str().is_empty() => {
                Some(Spot { found: path.symlink_metadata().ok(), path: CanonicalPath::new(&path) })
            }
            None => without_links(&path, leaf),
        };
        let spot = match known {
            Some(spot) => spot,
            None => {
                let path = resolve_in(&view, &path, leaf)?.path;
                Spot { found: view.stat(path.as_path()).ok(), path }
            }
        };
        if view.root.is_none() && spot.path.is_within(&own.workspace) {
            return Ok(spot);
        }
        Ok(Spot { path: view.translate(own, spot.path)?, ..spot })
    }

    /// The descriptors through which it can write, and that will outlast an `exec`.
    pub fn writable_descriptors(self) -> io::Result<Vec<i32>> {
        let is_writable = |number: &i32| {
            let about = fs::read_to_string(self.entry(format_args!("fdinfo/{number}"))).unwrap_or_default();
            let flags = about
                .lines()
                .find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
            flags.is_some_and(|flags| {
                flags & libc::O_ACCMODE != libc::O_RDONLY && flags & libc::O_CLOEXEC == 0
            })
        };
        let numbers = fs::read_dir(self.entry("fd"))?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(numbers.filter(is_writable).collect())
    }
}

/// Most paths have no link on their way, which the kernel confirms in one call.
fn without_links(path: &Path, leaf: Leaf) -> Option<Spot> {
    if path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let flags =
        OFlags::PATH | OFlags::CLOEXEC | if leaf == Leaf::Keep { OFlags::NOFOLLOW } else { OFlags::empty() };
    let found = match rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOENT) => None,
        opened => Some(File::from(opened.ok()?).metadata().ok()?),
    };
    Some(Spot { path: CanonicalPath::new(path), found })
}

struct TraceeView {
    tracee: Tracee,
    root: Option<ForeignRoot>,
}

impl TraceeView {
    fn reach(&self, path: &Path) -> PathBuf {
        match &self.root {
            Some(root) => root.way.join(path.strip_prefix("/").unwrap_or(path)),
            None => path.into(),
        }
    }

    /// The path of the file behind one of `/proc`'s links, unless it has none, like a pipe.
    fn held(&self, link: &Path) -> io::Result<PathBuf> {
        let path = fs::read_link(link)?;
        let is_gone =
            path.as_os_str().as_bytes().ends_with(b" (deleted)") && fs::metadata(link)?.nlink() == 0;
        if is_gone { Err(Errno::NOENT.into()) } else { self.below_root(path) }
    }

    /// Where `name` leads from such a file. `..` leads out of a folder even once that is removed.
    fn onward(&self, link: &Path, name: &Path) -> io::Result<PathBuf> {
        if name.as_os_str().is_empty() {
            return self.held(link);
        }
        let mut parts = name.components().filter(|part| *part != Component::CurDir).peekable();
        let goes_up = parts.peek() == Some(&Component::ParentDir);
        let mut path = if goes_up { self.below_root(fs::read_link(link)?)? } else { self.held(link)? };
        while parts.next_if_eq(&Component::ParentDir).is_some() {
            path.pop();
        }
        path.extend(parts);
        Ok(path)
    }

    /// Its name for what a link of `/proc` has named for us.
    fn below_root(&self, path: PathBuf) -> io::Result<PathBuf> {
        if path.is_relative() {
            return Err(Errno::NOENT.into());
        }
        let below = self.root.as_ref().and_then(|root| path.strip_prefix(&root.name).ok());
        Ok(below.map(|below| Path::new("/").join(below)).unwrap_or(path))
    }

    /// Our own name for a path of this view, going by devices and inodes.
    fn translate(&self, own: &OwnView, path: CanonicalPath) -> Result<CanonicalPath, Miss> {
        let mut nearest = None;
        for folder in path.as_path().ancestors() {
            let Ok(found) = fs::metadata(self.reach(folder)) else { continue };
            if id(&found) == own.workspace_id {
                return Ok(own.workspace.join(path.below(&CanonicalPath::new(folder)).unwrap_or_default()));
            }
            nearest.get_or_insert((folder, id(&found)));
        }
        let (folder, theirs) = nearest.ok_or(Miss::Harmless)?;
        if self.root.is_none() || fs::metadata(folder).is_ok_and(|ours| id(&ours) == theirs) {
            return Ok(path);
        }
        // A sandbox's own /tmp, /dev and /proc end with it.
        let kind = rustix::fs::statfs(self.reach(folder)).map_err(io::Error::from)?.f_type as i64;
        let is_private = [libc::TMPFS_MAGIC, libc::PROC_SUPER_MAGIC].iter().any(|&magic| kind == magic as _);
        Err(if is_private && theirs.0 != own.workspace_id.0 { Miss::Harmless } else { Miss::Unseen })
    }
}

impl View for TraceeView {
    fn stat(&self, path: &Path) -> io::Result<Metadata> {
        // `/proc` is read in our view, where the thread has the number that we know it by.
        fs::symlink_metadata(if path.starts_with("/proc") { path.into() } else { self.reach(path) })
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match path.strip_prefix("/proc") {
            Ok(name) if name == "self" || name == "thread-self" => Ok(self.tracee.entry("")),
            Ok(_) => self.held(path),
            Err(_) => fs::read_link(self.reach(path)),
        }
    }
}
