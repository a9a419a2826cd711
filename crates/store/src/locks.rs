//! Kernel locks on bytes of one empty file. They hold between threads and processes, and end with
//! their holder, which also makes them a proof of life.

use crate::disk::{Access, Handle};
use crate::layout::{LOCKS, Layout};
use crate::{Result, Store};
use redb::StorageBackend;
use std::ops::Bound::Included;
use whodid_events::CanonicalPath;

/// A byte each for the current redb file, the next, and a scratch file. A build holds it while it flushes.
const FLUSHES: u64 = 16;
/// Paths hash into this range. Two that collide only take turns.
const PATHS: std::ops::Range<u64> = 1 << 24..1 << 25;
/// An operation on more paths than this locks the whole range, since the kernel keeps a list.
const MAX_PATH_LOCKS: usize = 256;
/// Each running `apply` holds one byte from here on.
const OWNERS: u64 = 1 << 32;

/// Work of which one instance runs at a time.
#[derive(Debug, Clone, Copy)]
pub enum Chore {
    /// Removing evidence. Writers of evidence hold this lock shared.
    Sweep = 0,
    /// Repacking the log, or rebuilding a view in it.
    Repack = 1,
    /// Expiring evidence.
    Upkeep = 2,
}

/// Holds locks until it is dropped.
#[derive(Debug)]
pub struct Lock(Handle);

impl Lock {
    fn new(layout: &Layout) -> Result<Self> {
        Ok(Self(layout.file(LOCKS, Access::Create)?))
    }

    pub(crate) fn shared(layout: &Layout, chore: Chore) -> Result<Self> {
        let lock = Self::new(layout)?;
        lock.0.lock_shared_range(Included(chore as u64), Included(chore as u64))?;
        Ok(lock)
    }

    /// Waits for the turn to flush views into the redb file of `generation`, which can take seconds.
    pub(crate) fn flush(layout: &Layout, generation: u64) -> Result<Self> {
        let (lock, byte) = (Self::new(layout)?, FLUSHES + generation % 3);
        lock.wait(byte, byte).map(|()| lock)
    }

    /// Keeps such a flush from starting. `None` if one is running.
    pub(crate) fn before_flush(layout: &Layout, generation: u64) -> Result<Option<Self>> {
        Self::new(layout)?.try_take(FLUSHES + generation % 3)
    }

    fn try_take(self, byte: u64) -> Result<Option<Self>> {
        Ok(self.0.try_lock_range(Included(byte), Included(byte))?.then_some(self))
    }

    fn wait(&self, first: u64, last: u64) -> Result<()> {
        Ok(self.0.lock_range(Included(first), Included(last))?)
    }

    /// Takes a random byte, and returns the number that [`Store::is_alive`] knows it by.
    pub fn own(&self) -> Result<u64> {
        let owner = getrandom::u64().map_err(std::io::Error::from)? >> 16;
        self.wait(OWNERS + owner, OWNERS + owner).map(|()| owner)
    }
}

impl Store {
    /// Waits until no other operation holds any of `paths`. All take their locks in one order.
    pub fn lock_paths<'a>(&self, paths: impl IntoIterator<Item = &'a CanonicalPath>) -> Result<Lock> {
        let byte = |path: &CanonicalPath| {
            PATHS.start + u64::from(crc32fast::hash(path.as_bytes())) % (PATHS.end - PATHS.start)
        };
        let bytes: std::collections::BTreeSet<u64> = paths.into_iter().map(byte).collect();
        let lock = Lock::new(&self.shared.layout)?;
        if bytes.len() > MAX_PATH_LOCKS {
            lock.wait(PATHS.start, PATHS.end - 1)?;
        } else {
            bytes.into_iter().try_for_each(|byte| lock.wait(byte, byte))?;
        }
        Ok(lock)
    }

    /// Waits until no other operation holds any path.
    pub fn lock_all_paths(&self) -> Result<Lock> {
        let lock = Lock::new(&self.shared.layout)?;
        lock.wait(PATHS.start, PATHS.end - 1).map(|()| lock)
    }

    /// Whether the lock that [`Lock::own`] named `owner` is still held.
    pub fn is_alive(&self, owner: u64) -> Result<bool> {
        let byte = Included(OWNERS + owner);
        Ok(self.shared.layout.file(LOCKS, Access::Read)?.query_lock_range(byte, byte)?)
    }

    /// Waits until nobody else is doing `chore`.
    pub fn wait_for(&self, chore: Chore) -> Result<Lock> {
        let lock = Lock::new(&self.shared.layout)?;
        lock.wait(chore as u64, chore as u64).map(|()| lock)
    }

    /// `None` if somebody else is doing `chore`.
    pub fn try_begin(&self, chore: Chore) -> Result<Option<Lock>> {
        Lock::new(&self.shared.layout)?.try_take(chore as u64)
    }
}
