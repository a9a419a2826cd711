//! The one seam between the store and the disk, through which tests inject faults.

use redb::{BackendError, StorageBackend, backends::FileBackend};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, ops::Bound, path::Path};

/// Files and folders, as the store needs them. Every file is reached through redb's own storage
/// trait, whose byte-range locks also hold between threads.
pub trait Disk: Send + Sync + 'static {
    /// Opens a file. A new one is private to its owner.
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn StorageBackend>>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Creates a private folder and its parents, unless they are there.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>>;
    /// Makes the names in a folder durable.
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    /// Makes everything durable on the filesystem that holds a folder.
    fn sync_filesystem(&self, folder: &Path) -> io::Result<()>;
}

/// How to open a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// For reading.
    Read,
    /// For reading and writing.
    Write,
    /// For reading and writing, creating it if it is missing.
    Create,
}

/// The operating system's files.
#[derive(Debug, Clone, Copy)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn StorageBackend>> {
        let mut options = OpenOptions::new();
        options.read(true).write(access != Access::Read).create(access == Access::Create).mode(0o600);
        Ok(Box::new(FileBackend::new(options.open(path)?)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        File::open(folder)?.sync_all()
    }

    #[cfg(target_os = "linux")]
    fn sync_filesystem(&self, folder: &Path) -> io::Result<()> {
        Ok(rustix::fs::syncfs(File::open(folder)?)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn sync_filesystem(&self, _: &Path) -> io::Result<()> {
        rustix::fs::sync();
        Ok(())
    }
}

/// An open file. It is closed exactly once, which releases its locks.
#[derive(Debug)]
pub(crate) struct Handle {
    file: Box<dyn StorageBackend>,
    closed: AtomicBool,
}

impl Handle {
    pub fn open(disk: &dyn Disk, path: &Path, access: Access) -> io::Result<Self> {
        Ok(Self { file: disk.open(path, access)?, closed: AtomicBool::new(false) })
    }

    pub fn read_vec(&self, offset: u64, len: usize) -> Result<Vec<u8>, BackendError> {
        let mut bytes = vec![0; len];
        self.read(offset, &mut bytes).map(|()| bytes)
    }

    /// The first `limit` bytes, or all if there are fewer.
    pub fn read_start(&self, limit: u64) -> Result<Vec<u8>, BackendError> {
        self.read_vec(0, self.len()?.min(limit) as usize)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // The kernel releases the locks in any case.
        let _ = self.close();
    }
}

macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty),*) -> $result:ty;)+) => {$(
        fn $method(&self, $($argument: $type),*) -> Result<$result, BackendError> {
            self.file.$method($($argument),*)
        }
    )+};
}

impl StorageBackend for Handle {
    delegate! {
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        set_len(len: u64) -> ();
        sync_data() -> ();
        write(offset: u64, data: &[u8]) -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }

    fn close(&self) -> Result<(), BackendError> {
        if self.closed.swap(true, Ordering::Relaxed) { Ok(()) } else { self.file.close() }
    }
}
