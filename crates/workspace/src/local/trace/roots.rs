//! Which threads see the files as we do.

use super::tracee::Tracee;
use rustix::fs::{AtFlags, CWD, StatxFlags};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

/// No other thread gets a thread's number within so short a time.
const SAME_THREAD: Duration = Duration::from_millis(10);

pub struct Roots {
    /// The mount and the inode of our own root.
    own: (u64, u64),
    /// The thread that was last found to share it, and when. Most calls come from the same one.
    shared_by: Option<(Tracee, Instant)>,
    /// Some traced thread has made a call that can change a living thread's root.
    may_change: bool,
}

/// The root of a thread that has other mounts or another root than we do.
pub struct ForeignRoot {
    /// The link in `/proc` that leads there.
    pub way: PathBuf,
    /// Our own name for it.
    pub name: PathBuf,
}

impl Roots {
    pub fn new() -> io::Result<Self> {
        Ok(Self { own: mount_and_inode(Path::new("/proc/self/root"))?, shared_by: None, may_change: false })
    }

    /// From now on, each call's root is looked up.
    pub fn expect_changes(&mut self) {
        self.may_change = true;
    }

    /// `None` if the thread's root is ours.
    pub fn of(&mut self, tracee: Tracee) -> io::Result<Option<ForeignRoot>> {
        let is_known = self.shared_by.is_some_and(|(last, at)| last == tracee && at.elapsed() < SAME_THREAD);
        if is_known && !self.may_change {
            return Ok(None);
        }
        let way = tracee.entry("root");
        if mount_and_inode(&way)? == self.own {
            self.shared_by = Some((tracee, Instant::now()));
            return Ok(None);
        }
        Ok(Some(ForeignRoot { name: fs::read_link(&way)?, way }))
    }
}

fn mount_and_inode(path: &Path) -> io::Result<(u64, u64)> {
    let found = rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID | StatxFlags::INO)?;
    Ok((found.stx_mnt_id, found.stx_ino))
}
