//! Which files may have been written through memory maps, of which inotify tells only on closing.
//!
//! Any file that a process maps or holds open is suspect. Such a write moves a file's times only in
//! a page fault, so what a process holds is read again only once it has faulted.

use bstr::ByteSlice;
use rustix::fs::{AtFlags, CWD, FileType, StatxFlags, statx};
use rustix::io::Errno;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::DirEntryExt;
use std::path::Path;

/// `PF_KTHREAD`, among a process's flags.
const KERNEL_THREAD: u64 = 0x0020_0000;

#[derive(Default)]
pub struct Maps {
    /// By id, and by the inode of its folder in `/proc`, which a later one with that id does not share.
    processes: HashMap<(u32, u64), Process>,
    blind_spots: u64,
}

enum Process {
    /// One of the kernel's own threads, which map nothing.
    Kernel,
    /// `held` has the inode numbers of its files, unless they are hidden.
    User { faults: u64, held: Option<BTreeSet<u64>> },
}

impl Maps {
    /// Looks at the processes again.
    pub fn refresh(&mut self) -> io::Result<()> {
        let (mut earlier, mut is_blind) = (std::mem::take(&mut self.processes), false);
        for entry in fs::read_dir("/proc")? {
            let entry = entry?;
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            let key = (id, entry.ino());
            match Process::read(&entry.path(), earlier.remove(&key)) {
                Ok((process, has_faulted)) => {
                    is_blind |= has_faulted && process.is_hidden();
                    self.processes.insert(key, process);
                }
                Err(error) => is_blind |= !has_ended(&error),
            }
        }
        // In a container, or under `hidepid`, the list lacks the kernel's threads and any number of others.
        is_blind |= !self.processes.values().any(|process| matches!(process, Process::Kernel));
        // One that has ended may have left its file to another, so that no closing tells of it.
        is_blind |= earlier.values().any(Process::is_hidden);
        self.blind_spots += u64::from(is_blind);
        Ok(())
    }

    /// The inode numbers of the files that are held.
    pub fn suspects(&self) -> impl Iterator<Item = u64> {
        let held = self.processes.values().filter_map(|process| match process {
            Process::User { held, .. } => held.as_ref(),
            Process::Kernel => None,
        });
        held.flatten().copied()
    }

    /// Rises whenever a process whose files are hidden may have written to one.
    pub fn blind_spots(&self) -> u64 {
        self.blind_spots
    }
}

impl Process {
    /// Also returns whether it has faulted since it was `earlier`.
    fn read(folder: &Path, earlier: Option<Self>) -> io::Result<(Self, bool)> {
        if let Some(Self::Kernel) = earlier {
            return Ok((Self::Kernel, false));
        }
        let mut line = [0; 512];
        let length = File::open(folder.join("stat"))?.read(&mut line)?;
        let status = Status::parse(&line[..length]).ok_or(io::ErrorKind::InvalidData)?;
        let held = match earlier {
            _ if status.is_kernel => return Ok((Self::Kernel, false)),
            Some(same @ Self::User { faults, .. }) if faults == status.faults => return Ok((same, false)),
            _ if status.is_over => Some(BTreeSet::new()),
            // Its main thread has ended, and `/proc` shows no other thread's files here.
            _ if !status.has_memory => None,
            _ => match held(folder) {
                Err(error) if has_ended(&error) => return Err(error),
                held => held.ok(),
            },
        };
        Ok((Self::User { faults: status.faults, held }, true))
    }

    fn is_hidden(&self) -> bool {
        matches!(self, Self::User { held: None, .. })
    }
}

/// What any user may know of a process.
struct Status {
    is_kernel: bool,
    /// All its threads have ended, and its files are closed.
    is_over: bool,
    has_memory: bool,
    /// Those of all its threads, and of its ended children, since it may hold a file open for them.
    faults: u64,
}

impl Status {
    /// proc_pid_stat(5) numbers the fields.
    fn parse(line: &[u8]) -> Option<Self> {
        // The second is its name, which may hold anything.
        let fields = Vec::from_iter(line.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' '));
        let field = |place: usize| number(fields.get(place - 2)?);
        Some(Self {
            is_kernel: field(9)? & KERNEL_THREAD != 0,
            is_over: field(20)? <= 1 && matches!(fields[1], b"Z" | b"X"),
            has_memory: field(23)? > 0,
            faults: (10..=13).map(field).sum::<Option<_>>()?,
        })
    }
}

fn has_ended(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::SRCH))
}

/// A map that is gone raises no event either while its descriptor stays open.
fn held(process: &Path) -> io::Result<BTreeSet<u64>> {
    // With room to spare, each read gets a whole page.
    let mut maps = Vec::with_capacity(64 << 10);
    File::open(process.join("maps"))?.read_to_end(&mut maps)?;
    let mut inodes = BTreeSet::from_iter(shared(&maps));
    for descriptor in fs::read_dir(process.join("fd"))? {
        // This asks no server of a network filesystem.
        match statx(CWD, descriptor?.path(), AtFlags::STATX_DONT_SYNC, StatxFlags::INO | StatxFlags::TYPE) {
            Ok(held) if FileType::from_raw_mode(held.stx_mode.into()).is_file() => {
                _ = inodes.insert(held.stx_ino)
            }
            _ => {}
        }
    }
    Ok(inodes)
}

/// A line has an address, permissions, an offset, a device, an inode and a name. The device may not
/// be the one that `stat` gives, and a file that only shares its number just gets another look.
fn shared(maps: &[u8]) -> impl Iterator<Item = u64> {
    maps.lines().filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b' ');
        fields.nth(1)?.ends_with(b"s").then(|| number(fields.nth(2)?))?
    })
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
