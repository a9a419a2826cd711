//! The files of a store, and how a new one comes to be.

use crate::blobs::Catalog;
use crate::database::Database;
use crate::disk::{Access, Disk, Handle};
use crate::journal::Journal;
use crate::{Error, Result};
use redb::StorageBackend;
use std::path::{Path, PathBuf};
use std::{io, sync::Arc};
use whodid_events::Position;

/// The layout of the files and the log. Opening a store never raises it.
const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "format";
const FORMAT_WORDS: &str = "whodid store ";
pub const JOURNAL: &str = "journal";
pub const LOCKS: &str = "locks";

/// The folder of a store, on its disk.
#[derive(Clone)]
pub struct Layout {
    pub disk: Arc<dyn Disk>,
    folder: PathBuf,
    pub packs: Arc<Catalog>,
}

impl Layout {
    pub fn open(disk: Arc<dyn Disk>, folder: &Path) -> Result<Self> {
        let layout = Self::at(disk, folder)?;
        if !layout.is_created()? {
            layout.create(None, || Ok(Position::ZERO))?;
        }
        Ok(layout)
    }

    /// The folder as it is, whatever it holds.
    pub fn at(disk: Arc<dyn Disk>, folder: &Path) -> Result<Self> {
        Ok(Self { disk, folder: std::path::absolute(folder)?, packs: Arc::default() })
    }

    /// Makes a store in a folder that is empty or missing. `fill` returns where its log ends. Until
    /// that is done and durable, the folder does not open as a store with events.
    pub fn create_filled(&self, id: Option<u64>, fill: impl FnOnce() -> Result<Position>) -> Result<()> {
        if !found(self.disk.list(&self.folder))?.unwrap_or_default().is_empty() {
            return Err(Error::NotEmpty);
        }
        let mut is_ours = false;
        self.create(id, || {
            is_ours = true;
            fill().and_then(|end| Ok(self.disk.sync_filesystem(&self.folder).map(|()| end)?))
        })?;
        // Another process may have made a store there first.
        if is_ours { Ok(()) } else { Err(Error::NotEmpty) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn file(&self, name: impl AsRef<Path>, access: Access) -> io::Result<Handle> {
        Handle::open(&*self.disk, &self.folder.join(name), access)
    }

    /// Removes a file unless it is gone.
    pub fn remove(&self, name: impl AsRef<Path>) -> io::Result<()> {
        found(self.disk.remove(&self.folder.join(name))).map(drop)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.disk.sync_folder(&self.folder)
    }

    pub fn log_name(generation: u64) -> String {
        format!("log-{generation}.redb")
    }

    /// The generations of the redb files that are there.
    pub fn generations(&self) -> io::Result<Vec<u64>> {
        let generation = |name: &str| name.strip_prefix("log-")?.strip_suffix(".redb")?.parse().ok();
        Ok(self.disk.list(&self.folder)?.iter().filter_map(|name| generation(name.to_str()?)).collect())
    }

    pub fn evidence(&self) -> PathBuf {
        self.folder.join("evidence")
    }

    /// The folders of loose evidence, one for each first hex digit of a digest.
    pub fn shards(&self) -> impl Iterator<Item = PathBuf> {
        (0..16).map(|digit| self.shard(digit))
    }

    pub fn shard(&self, digit: u8) -> PathBuf {
        self.evidence().join(format!("{digit:x}"))
    }

    /// The format file is read before anything else is opened, and written last.
    pub fn is_created(&self) -> Result<bool> {
        let Some(file) = found(self.file(FORMAT_FILE, Access::Read))? else { return Ok(false) };
        let text = file.read_start(64)?;
        let format = |text: &str| text.strip_prefix(FORMAT_WORDS)?.trim_end().parse::<u32>().ok();
        match str::from_utf8(&text).ok().and_then(format) {
            Some(FORMAT) => Ok(true),
            Some(format) if format > FORMAT => Err(Error::Newer),
            // What a crash leaves of a write that was not synced.
            _ if format_line()
                .as_bytes()
                .starts_with(text.split(|&byte| byte == 0).next().unwrap_or_default()) =>
            {
                Ok(false)
            }
            _ => Err(Error::Damaged("its format file is not whodid's")),
        }
    }

    fn create(&self, id: Option<u64>, fill: impl FnOnce() -> Result<Position>) -> Result<()> {
        self.disk.create_folder(&self.folder)?;
        let journal = Journal::open(self, Access::Create)?;
        journal.lock()?;
        if self.is_created()? {
            return Ok(());
        }
        // The journal is begun only once the log is durable. If it has begun, only the format file
        // is missing, and there may be events to keep.
        if let Some(header) = journal.begun()? {
            // Its writer may have died before the sync, or seen that fail.
            journal.switch(header)?;
        } else {
            if self.generations()?.iter().any(|&generation| Database::holds_events(self, generation)) {
                return Err(Error::Damaged("its journal is missing"));
            }
            self.shards().try_for_each(|shard| self.disk.create_folder(&shard))?;
            self.file(LOCKS, Access::Create)?;
            Database::create(self, 1, id.map_or_else(getrandom::u64, Ok).map_err(io::Error::from)?)?;
            let end = fill()?;
            self.sync_names()?;
            journal.begin(end)?;
        }
        let format = self.file(FORMAT_FILE, Access::Create)?;
        format.write(0, format_line().as_bytes())?;
        format.sync_data()?;
        Ok(self.sync()?)
    }

    /// Any of the folders above may be new too. One that is closed to us is not.
    fn sync_names(&self) -> io::Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
        self.disk.sync_folder(&self.evidence())?;
        self.sync()?;
        self.folder.ancestors().skip(1).try_for_each(|folder| match self.disk.sync_folder(folder) {
            Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput | ReadOnlyFilesystem) => {
                Ok(())
            }
            synced => synced,
        })
    }
}

fn format_line() -> String {
    format!("{FORMAT_WORDS}{FORMAT}\n")
}

/// Turns "not found" into `None`.
pub fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
