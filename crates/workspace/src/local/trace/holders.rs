//! Who holds a file open for writing.
//!
//! A lease tells at once whether anybody does. Only then is `/proc` searched for who.

use super::super::entry::SAFE;
use super::kernel;
use super::tracee::{FileId, id};
use crate::Outsiders;
use rustix::fs::{Mode, OFlags};
use std::collections::HashMap;
use std::os::{fd::AsFd, unix::fs::MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

/// A census this young still says who the outsiders are, so that many files share one.
const FRESH: Duration = Duration::from_millis(25);
/// A holder that can't be found is looked for again after so long.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Holders {
    census: Option<Census>,
    /// When each file's holders were last looked for in vain.
    hidden: HashMap<FileId, Instant>,
}

/// The files that processes held for writing at one moment.
struct Census {
    taken: Instant,
    by_inode: HashMap<u64, Vec<Hold>>,
    /// Some traced process can't be read.
    is_blind: bool,
}

struct Hold {
    process: Process,
    is_traced: bool,
    /// Its descriptor's link in `/proc`, and the file's device. A mapping has neither.
    descriptor: Option<(PathBuf, u64)>,
}

enum Lease {
    Free,
    Held(FileId),
    /// Only its owner can lease a file, and not on every filesystem.
    Unknown,
}

fn lease(path: &Path) -> Lease {
    let Some(found) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) else { return Lease::Free };
    let opened = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | SAFE, Mode::empty());
    match opened.map_err(io::Error::from).and_then(|file| kernel::lease(file.as_fd())) {
        Ok(()) => Lease::Free,
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Lease::Held(id(&found)),
        Err(_) => Lease::Unknown,
    }
}

pub fn is_open(path: &Path) -> bool {
    !matches!(lease(path), Lease::Free)
}

impl Holders {
    /// The answer is no only if nobody holds the file, or if its holders are found and none is traced.
    pub fn is_open_in_trace(&mut self, path: &Path) -> bool {
        let file = match lease(path) {
            Lease::Held(file) => file,
            Lease::Free => return false,
            Lease::Unknown => return true,
        };
        let mut known = self.census.iter().flat_map(|census| census.holds_on(file));
        if known.any(|hold| hold.is_traced && hold.lasts(file)) {
            return true;
        }
        drop(known);
        if self.hidden.get(&file).is_some_and(|since| since.elapsed() < RETRY) {
            return true;
        }
        let census = self.census.insert(Census::take());
        if census.is_blind || census.holds_on(file).next().is_none() {
            self.hidden.insert(file, Instant::now());
            return true;
        }
        census.holds_on(file).any(|hold| hold.is_traced)
    }

    pub fn outsiders(&mut self, path: &Path) -> Option<Outsiders> {
        let Lease::Held(file) = lease(path) else { return None };
        self.census
            .take_if(|census| census.taken.elapsed() > FRESH || census.holds_on(file).next().is_none());
        let census = self.census.get_or_insert_with(Census::take);
        if census.holds_on(file).next().is_none() && !census.is_blind {
            return is_open(path).then_some(Outsiders::Uncounted);
        }
        let writes = |hold: &Hold| {
            hold.descriptor.as_ref()?;
            Some((hold.process.0, hold.process.number("io", "syscw:")?))
        };
        let counts: Option<Vec<_>> =
            census.holds_on(file).filter(|hold| !hold.is_traced).map(writes).collect();
        Some(match counts {
            Some(counts) => Outsiders::Counted(counts.into_iter().filter(|(_, calls)| *calls > 0).collect()),
            None => Outsiders::Uncounted,
        })
    }
}

impl Census {
    fn take() -> Self {
        let (mut by_inode, mut is_blind) = (HashMap::<_, Vec<_>>::new(), false);
        let names = fs::read_dir("/proc").into_iter().flatten().flatten();
        for process in names.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Process)) {
            let files = match process.written_files() {
                Ok(files) => files,
                Err(error) => {
                    // One that ends meanwhile passes for traced, so its memory is asked for last.
                    is_blind |= error.kind() == io::ErrorKind::PermissionDenied
                        && process.is_traced()
                        && process.number("status", "VmSize:").is_some();
                    continue;
                }
            };
            let mapped = process.mapped_inodes().into_iter().map(|inode| (inode, None));
            let open = files.into_iter().map(|(link, (device, inode))| (inode, Some((link, device))));
            let mut is_traced = None;
            for (inode, descriptor) in open.chain(mapped) {
                let is_traced = *is_traced.get_or_insert_with(|| process.is_traced());
                by_inode.entry(inode).or_default().push(Hold { process, is_traced, descriptor });
            }
        }
        Self { taken: Instant::now(), by_inode, is_blind }
    }

    /// On some filesystems a mapping names another device than `stat` does, so its inode must do.
    fn holds_on(&self, (device, inode): FileId) -> impl Iterator<Item = &Hold> {
        let holds = self.by_inode.get(&inode).into_iter().flatten();
        holds.filter(move |hold| hold.descriptor.as_ref().is_none_or(|(_, on)| *on == device))
    }
}

impl Hold {
    fn lasts(&self, file: FileId) -> bool {
        match &self.descriptor {
            Some((link, _)) => written_file(link) == Some(file),
            None => self.process.mapped_inodes().contains(&file.1),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Process(u32);

impl Process {
    /// The number after `label` in one of its files in `/proc`.
    fn number(self, file: &str, label: &str) -> Option<u64> {
        let text = fs::read(format!("/proc/{}/{file}", self.0)).ok()?;
        let text = String::from_utf8_lossy(&text);
        text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
    }

    /// Whether it may be: it has a filter that we lack, and is not known to descend from another.
    /// An orphan still descends from us only if we are a subreaper.
    fn is_traced(self) -> bool {
        let (own, filters) = (Self(std::process::id()), |of: Self| of.number("status", "Seccomp_filters:"));
        if filters(self).is_some_and(|count| Some(count) <= filters(own)) {
            return false;
        }
        let parent = |child: &Self| child.number("status", "PPid:").map(|parent| Self(parent as u32));
        let adopts_orphans = rustix::process::child_subreaper().is_ok_and(|set| set.is_some());
        let mut line = std::iter::successors(Some(self), parent).take_while(|ancestor| *ancestor != own);
        !adopts_orphans || !line.any(|ancestor| ancestor.0 == 0)
    }

    fn written_files(self) -> io::Result<Vec<(PathBuf, FileId)>> {
        let links = fs::read_dir(format!("/proc/{}/fd", self.0))?.flatten().map(|entry| entry.path());
        Ok(links.filter_map(|link| written_file(&link).map(|file| (link, file))).collect())
    }

    /// The inodes of its shared, writable mappings.
    fn mapped_inodes(self) -> Vec<u64> {
        let inode = |line: &str| {
            let mut fields = line.split_whitespace();
            fields.nth(1).filter(|rights| rights.contains('w') && rights.ends_with('s'))?;
            fields.nth(2)?.parse().ok()
        };
        let maps = fs::read(format!("/proc/{}/maps", self.0)).unwrap_or_default();
        String::from_utf8_lossy(&maps).lines().filter_map(inode).collect()
    }
}

/// The file behind a descriptor's link, if it is open for writing, which the link's own mode shows.
fn written_file(link: &Path) -> Option<FileId> {
    link.symlink_metadata().ok().filter(|link| link.mode() & libc::S_IWUSR != 0)?;
    fs::metadata(link).ok().filter(fs::Metadata::is_file).map(|found| id(&found))
}
