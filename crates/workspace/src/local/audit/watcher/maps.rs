//! Which files may have been written through memory maps, of which inotify tells only on closing.
//!
//! Such a write moves a file's times only in a page fault. So only a process that has faulted since
//! the last look can have made one, and only its maps are read.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirEntryExt, MetadataExt};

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
    /// The inode numbers of the files that are mapped shared by a process that has faulted since the last call.
    pub fn suspects(&mut self) -> io::Result<HashSet<u64>> {
        let (earlier, mut inodes) = (std::mem::take(&mut self.faults), HashSet::new());
        let user = rustix::process::geteuid();
        for entry in fs::read_dir("/proc")? {
            let entry = entry?;
            let id = entry.file_name().to_str().and_then(|name| name.parse().ok());
            let Some(process) = id.map(|id| (id, entry.ino())) else { continue };
            if earlier.get(&process) == Some(&None) {
                self.faults.insert(process, None);
            } else if (user.is_root() || entry.metadata().is_ok_and(|it| it.uid() == user.as_raw()))
                // One that has ended has closed its files.
                && let Some(faults) = faults(&entry)
            {
                self.faults.insert(process, faults);
                if faults.is_some() && earlier.get(&process) != Some(&faults) {
                    inodes.extend(shared(&fs::read(entry.path().join("maps")).unwrap_or_default()));
                }
            }
        }
        Ok(inodes)
    }
}

/// The minor and major faults of all its threads, unless it is the kernel's. proc_pid_stat(5) has the fields.
fn faults(process: &DirEntry) -> Option<Option<u64>> {
    let mut line = [0; 512];
    let length = File::open(process.path().join("stat")).ok()?.read(&mut line).ok()?;
    // Its name may hold anything.
    let after_name = line[..length].rsplit(|&byte| byte == b')').next()?;
    let [flags, minor, major] =
        [7, 8, 10].map(|place| number(after_name.split(|&byte| byte == b' ').nth(place)?));
    Some((flags? & KERNEL_THREAD == 0).then_some(minor? + major?))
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
