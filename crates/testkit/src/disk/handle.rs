//! An open file, with byte-range locks that end when it is closed.

use super::file::{File, SECTOR};
use super::{MemoryDisk, State};
use crate::fault::{Device, Faults, Io};
use std::ops::{Bound, RangeInclusive};
use std::{io, sync::Arc, time::Duration};
use whodid::port::{Access, BackendError, StorageBackend};

type Result<T> = std::result::Result<T, BackendError>;

/// A wait this long is a deadlock, which should fail a test and not hang it.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Handle {
    pub disk: MemoryDisk,
    pub faults: Arc<Faults>,
    pub file: usize,
    pub number: u64,
    pub access: Access,
    pub is_deaf: bool,
}

#[derive(Debug, Clone)]
pub struct Held {
    file: usize,
    handle: u64,
    bytes: RangeInclusive<u64>,
    is_shared: bool,
}

impl Held {
    fn is_blocked(&self, state: &State) -> bool {
        let overlaps =
            |other: &Held| other.bytes.start() <= self.bytes.end() && self.bytes.start() <= other.bytes.end();
        let mut others =
            state.locks.iter().filter(|other| other.file == self.file && other.handle != self.handle);
        others.any(|other| overlaps(other) && !(self.is_shared && other.is_shared))
    }
}

impl Handle {
    fn with_file<T>(&self, io: Io, call: impl FnOnce(&mut File) -> T) -> io::Result<T> {
        assert!(io != Io::Write || self.access != Access::Read, "a write to a file that is open for reading");
        self.faults.call(Device::Store, io).map(|()| call(&mut self.disk.state().files[self.file]))
    }

    fn held(&self, start: Bound<u64>, end: Bound<u64>, is_shared: bool) -> Held {
        let byte = |bound, step, open| match bound {
            Bound::Included(byte) => byte,
            Bound::Excluded(byte) => u64::saturating_add_signed(byte, step),
            Bound::Unbounded => open,
        };
        Held {
            file: self.file,
            handle: self.number,
            bytes: byte(start, 1, 0)..=byte(end, -1, u64::MAX),
            is_shared,
        }
    }

    fn take(&self, lock: Held, patience: Duration) -> bool {
        let waited = self
            .disk
            .0
            .unlocked
            .wait_timeout_while(self.disk.state(), patience, |state| lock.is_blocked(state));
        let (mut state, wait) = waited.unwrap();
        state.locks.extend((!wait.timed_out()).then_some(lock));
        !wait.timed_out()
    }

    fn wait(&self, lock: Held) -> Result<()> {
        if self.take(lock, PATIENCE) { Ok(()) } else { Err(io::Error::from(io::ErrorKind::Deadlock).into()) }
    }

    fn release(&self, is_released: impl Fn(&Held) -> bool) -> Result<()> {
        self.disk.state().locks.retain(|held| held.handle != self.number || !is_released(held));
        self.disk.0.unlocked.notify_all();
        Ok(())
    }
}

impl StorageBackend for Handle {
    fn len(&self) -> Result<u64> {
        Ok(self.with_file(Io::Read, |file| file.len() as u64)?)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        Ok(self.with_file(Io::Read, |file| file.read(offset as usize, out))??)
    }

    fn set_len(&self, len: u64) -> Result<()> {
        Ok(self.with_file(Io::Write, |file| file.set_len(len as usize))?)
    }

    fn sync_data(&self) -> Result<()> {
        let synced = self.with_file(Io::Sync, |file| (!self.is_deaf).then(|| file.sync()));
        if let Some(mut rng) = self.faults.take_strike().filter(|_| !self.faults.is_killed()) {
            self.disk.state().files[self.file].fail_to_sync(&mut rng);
        }
        Ok(synced.map(drop)?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let offset = offset as usize;
        let written = self.with_file(Io::Write, |file| file.write(offset, data));
        // The write that is struck may get some way.
        if let Some(mut rng) = self.faults.take_strike() {
            let part = ((offset + rng.usize(..=data.len())) / SECTOR * SECTOR).saturating_sub(offset);
            if part > 0 {
                self.disk.state().files[self.file].write(offset, &data[..part]);
            }
        }
        Ok(written?)
    }

    fn close(&self) -> Result<()> {
        self.release(|_| true)
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        Ok(self.take(self.held(start, end, false), Duration::ZERO))
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        Ok(self.take(self.held(start, end, true), Duration::ZERO))
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<()> {
        self.wait(self.held(start, end, false))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<()> {
        self.wait(self.held(start, end, true))
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<()> {
        let bytes = self.held(start, end, false).bytes;
        self.release(|held| held.bytes == bytes)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        Ok(self.held(start, end, false).is_blocked(&self.disk.state()))
    }
}
