//! Which files may have been written through memory maps, of which inotify tells only on closing.
//!
//! Such a write moves a file's times only in a page fault. So only a process that has faulted since
//! the last look can have made one, and only the files that it maps or holds open are suspect.

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::Path;

/// `PF_KTHREAD`, among a process's flags.
const KERNEL_THREAD: u64 = 0x0020_0000;

/// A process's id, and the inode of its folder in `/proc`, which a later one with that id does not share.
type Process = (u32, u64);

#[derive(Default)]
pub struct Maps {
    /// `None` for the kernel's own threads, which map nothing.
    faults: HashMap<Process, Option<u64>>,
}

impl Maps {
    /// The inode numbers of the files that are held by a process that has faulted since the last call.
    pub fn suspects(&mut self) -> io::Result<HashSet<u64>> {
        let (earlier, mut inodes) = (std::mem::take(&mut self.faults), HashSet::new());
        let user = rustix::process::geteuid();
        let is_visible =
            |entry: &DirEntry| user.is_root() || entry.metadata().is_ok_and(|it| it.uid() == user.as_raw());
        for entry in fs::read_dir("/proc")? {
            let entry = entry?;
            let id = entry.file_name().to_str().and_then(|name| name.parse().ok());
            let Some(process) = id.map(|id| (id, entry.ino())) else { continue };
            let now = match earlier.get(&process) {
                Some(None) => Some(None),
                _ => is_visible(&entry).then(|| faults(&entry)).flatten(),
            };
            // One that has ended has closed its files. One that can't be read is tried again.
            let Some(now) = now else { continue };
            if now.is_none()
                || earlier.get(&process) == Some(&now)
                || add_held(&entry.path(), &mut inodes).is_ok()
            {
                self.faults.insert(process, now);
            }
        }
        Ok(inodes)
    }
}

/// The faults of all its threads, unless it is the kernel's. Those of its ended children count too, since
/// it may hold a file open for them. proc_pid_stat(5) has the fields.
fn faults(process: &DirEntry) -> Option<Option<u64>> {
    let mut line = [0; 512];
    let length = File::open(process.path().join("stat")).ok()?.read(&mut line).ok()?;
    // Its name may hold anything.
    let after_name = line[..length].rsplit(|&byte| byte == b')').next()?;
    let mut fields = after_name.split(|&byte| byte == b' ').skip(7).map(number);
    if fields.next()?? & KERNEL_THREAD == 0 {
        fields.take(4).sum::<Option<u64>>().map(Some)
    } else {
        Some(None)
    }
}

/// A map that is gone raises no event either while its descriptor stays open.
fn add_held(process: &Path, inodes: &mut HashSet<u64>) -> io::Result<()> {
    inodes.extend(shared(&fs::read(process.join("maps"))?));
    for descriptor in fs::read_dir(process.join("fd"))? {
        // This asks no server of a network filesystem.
        let held = statx(CWD, descriptor?.path(), AtFlags::STATX_DONT_SYNC, StatxFlags::INO);
        inodes.extend(held.map(|held| held.stx_ino));
    }
    Ok(())
}

/// A line has an address, permissions, an offset, a device, an inode and a name. The device may not
/// be the one that `stat` gives, and a file that only shares its number just gets another look.
fn shared(maps: &[u8]) -> impl Iterator<Item = u64> {
    maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b' ');
        fields.nth(1)?.ends_with(b"s").then(|| number(fields.nth(2)?))?
    })
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
