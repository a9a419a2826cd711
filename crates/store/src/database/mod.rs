//! One redb file, as ordered tables of bytes.
//!
//! redb checks its own checksums only on repair, so every value here ends in a CRC of its key and
//! itself, which every read checks.

mod writing;

pub use writing::{Batch, Writing};

use crate::disk::Access;
use crate::layout::{Layout, found};
use crate::{Error, Lock, Result, lock};
use redb::{ReadableDatabase, ReadableTable, StorageBackend, TableDefinition, TableHandle};
use std::ops::Bound;
use std::sync::{Arc, Mutex};
use whodid_events::Position;
use whodid_projections::fold::{self, Order, RowIter, Rows};

type Bytes = &'static [u8];

/// The bytes of the checksum that ends each value.
const CRC: usize = 4;

/// Scans are faster with a small cache, and a hook must stay small.
const READ_CACHE: usize = 4 << 20;
pub const WRITE_CACHE: usize = 16 << 20;

/// Numbers by name: the store's id, the log's position, the count of rebuilds, and each view's cursor.
const META: &str = "meta";
const ID: &str = "id";
const POSITION: &str = "position";
const REBUILDS: &str = "rebuilds";

const OUT_OF_ORDER: Error = Error::Damaged("the rows of a table are out of order");

pub struct Database {
    pub generation: u64,
    pub layout: Layout,
    reader: redb::ReadOnlyDatabase,
    /// Opened when first needed, because that and closing it cost several syncs.
    writer: Mutex<Option<Arc<redb::Database>>>,
}

fn builder(cache: usize) -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_concurrency_mode(redb::ConcurrencyMode::MultiWriter).set_cache_size(cache);
    builder
}

impl Database {
    /// Makes an empty file, in place of any that an interrupted attempt left.
    pub fn create(layout: &Layout, generation: u64, id: u64) -> Result<()> {
        layout.remove(Layout::log_name(generation))?;
        let file = layout.file(Layout::log_name(generation), Access::Create)?;
        let database = builder(WRITE_CACHE).create_with_backend(file)?;
        let writing = Writing(database.begin_write()?);
        writing.set_number(ID, id)?;
        writing.set_position(Position::ZERO)?;
        writing.0.commit()?;
        Ok(database.close()?)
    }

    pub fn open(layout: &Layout, generation: u64) -> Result<Self> {
        Self::open_with(&builder(READ_CACHE), layout, generation)
    }

    /// Has redb check the checksum of every page. It repairs nothing that a plain open would not.
    pub fn check_pages(layout: &Layout, generation: u64) -> Result<()> {
        Self::open_with(builder(READ_CACHE).set_check_integrity_on_open(true), layout, generation).map(drop)
    }

    fn open_with(builder: &redb::Builder, layout: &Layout, generation: u64) -> Result<Self> {
        let open =
            || Ok::<_, Error>(builder.open_read_only_with_backend(file(layout, generation, Access::Read)?));
        let (reader, writer) = match open()? {
            // A writer was killed. A writable open recovers, and readers are let in while it lasts.
            Err(redb::DatabaseError::RepairAborted) => {
                let writer = open_writable(layout, generation)?;
                (open()??, Some(writer))
            }
            reader => (reader?, None),
        };
        Ok(Self { generation, layout: layout.clone(), reader, writer: Mutex::new(writer) })
    }

    pub fn holds_events(layout: &Layout, generation: u64) -> bool {
        let position = Self::open(layout, generation).and_then(|database| Ok(database.read()?.position));
        position.is_ok_and(|position| position > Position::ZERO)
    }

    pub fn read(&self) -> Result<Reading> {
        let transaction = self.reader.begin_read()?;
        let meta = Table::open(&transaction, META)?;
        let position = meta.number(POSITION)?.ok_or(Error::Damaged("the log has lost its position"))?;
        Ok(Reading { transaction, meta, position: Position(position) })
    }

    /// Commits what `change` does, durably. One such call runs at a time, across all processes.
    pub fn write<T>(&self, change: impl FnOnce(&Writing) -> Result<T>) -> Result<T> {
        let writer = {
            let mut writer = lock(&self.writer);
            let open = writer.take().map_or_else(|| open_writable(&self.layout, self.generation), Ok)?;
            writer.insert(open).clone()
        };
        let commit = || {
            let writing = Writing(writer.begin_write()?);
            let result = change(&writing)?;
            writing.0.commit()?;
            Ok(result)
        };
        commit().inspect_err(|_| drop(lock(&self.writer).take()))
    }

    /// A [`write`](Self::write) that may take long. Checkpoints that can wait are put off meanwhile.
    pub fn flush(&self, change: impl FnOnce(&Writing) -> Result<()>) -> Result<()> {
        let _flushing = Lock::flush(&self.layout, self.generation)?;
        self.write(change)
    }
}

fn file(layout: &Layout, generation: u64, access: Access) -> Result<crate::disk::Handle> {
    match found(layout.file(Layout::log_name(generation), access))? {
        // redb would take an empty file for a new database.
        Some(file) if file.len()? > 0 => Ok(file),
        _ => Err(Error::Damaged("its log file is missing or empty")),
    }
}

fn open_writable(layout: &Layout, generation: u64) -> Result<Arc<redb::Database>> {
    Ok(builder(WRITE_CACHE).create_with_backend(file(layout, generation, Access::Write)?)?.into())
}

/// Tells the states of a stored view apart. Changes that were folded over one fit no other.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    pub cursor: Position,
    /// A rebuild may put other rows under the same cursor.
    rebuilds: u64,
}

impl Stamp {
    /// Tells it from every other in a table's name.
    pub fn name(self) -> String {
        format!("{}.{}", self.rebuilds, self.cursor.0)
    }
}

/// The file as of one commit.
pub struct Reading {
    transaction: redb::ReadTransaction,
    meta: Table,
    /// The log is complete up to here.
    pub position: Position,
}

impl Reading {
    /// The table `name`, which has been written if it is complete up to any position.
    pub fn table(&self, name: &str, complete_to: Position) -> Result<Table> {
        let table = Table::open(&self.transaction, name)?;
        if table.0.is_none() && complete_to > Position::ZERO {
            return Err(Error::Damaged("a table is missing"));
        }
        Ok(table)
    }

    pub fn table_names(&self) -> Result<Vec<String>> {
        Ok(self.transaction.list_tables()?.map(|table| table.name().into()).collect())
    }

    pub fn id(&self) -> Result<u64> {
        self.meta.number(ID)?.ok_or(Error::Damaged("the log has lost its id"))
    }

    /// The position up to which the view in the table `name` is folded.
    pub fn cursor(&self, name: &str) -> Result<Position> {
        Ok(Position(self.meta.number(name)?.unwrap_or(0)))
    }

    pub fn stamp(&self, name: &str) -> Result<Stamp> {
        Ok(Stamp { cursor: self.cursor(name)?, rebuilds: self.meta.number(REBUILDS)?.unwrap_or(0) })
    }
}

/// A table for reading. One that was never written is empty.
pub struct Table(Option<redb::ReadOnlyTable<Bytes, Bytes>>);

/// A key and its value, in redb's cache.
pub struct Row<'a>(redb::AccessGuard<'a, Bytes>, redb::AccessGuard<'a, Bytes>);

impl Row<'_> {
    pub fn key(&self) -> &[u8] {
        self.0.value()
    }

    pub fn value(&self) -> Result<&[u8]> {
        checked(self.key(), self.1.value())
    }

    fn checked(self) -> Result<Self> {
        self.value()?;
        Ok(self)
    }
}

impl Table {
    fn open(transaction: &redb::ReadTransaction, name: &str) -> Result<Self> {
        match transaction.open_table(TableDefinition::new(name)) {
            Err(redb::TableError::TableDoesNotExist(_)) => Ok(Self(None)),
            table => Ok(Self(Some(table?))),
        }
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let found = self.seek(key)?.filter(|row| row.key() == key);
        Ok(found.map(|row| row.1.value()[..row.1.value().len() - CRC].to_vec()))
    }

    /// The first row at or after `key`. A damaged key sends a search astray, and is then one of the
    /// two rows that it ends between, so checking those shows that no row was passed over.
    pub fn seek(&self, key: &[u8]) -> Result<Option<Row<'_>>> {
        let Some(table) = &self.0 else { return Ok(None) };
        let mut cursor = table.lower_bound(Bound::Included(key))?;
        let intact =
            |row: Option<(_, _)>| row.map(|(key, value)| Row(key, value)).map(Row::checked).transpose();
        let next = intact(cursor.peek_next()?)?;
        let is_between = match next.as_ref().map(|next| next.key().cmp(key)) {
            Some(std::cmp::Ordering::Equal) => true,
            Some(std::cmp::Ordering::Less) => false,
            _ => intact(cursor.peek_prev()?)?.is_none_or(|previous| previous.key() < key),
        };
        if is_between { Ok(next) } else { Err(OUT_OF_ORDER) }
    }

    /// Like [`scan`](Self::scan), and only intact keys in order decide where it starts and ends.
    pub fn checked_scan(
        &self,
        start: &[u8],
        end: &[u8],
        order: Order,
    ) -> Result<impl Iterator<Item = Result<Row<'_>>> + use<'_>> {
        let is_ascending = order == Order::Ascending;
        let (mut last, far) =
            if is_ascending { (start.to_vec(), end.to_vec()) } else { (end.to_vec(), start.to_vec()) };
        self.seek(&last)?;
        let rows =
            if is_ascending { self.scan(start, None, order) } else { self.scan(&[], Some(end), order) };
        Ok(rows?.map_while(move |row| match row.and_then(Row::checked) {
            Ok(row) if (row.key() < &last[..]) == is_ascending => Some(Err(OUT_OF_ORDER)),
            Ok(row) if (row.key() < &far[..]) != is_ascending => None,
            Ok(row) => {
                row.key().clone_into(&mut last);
                Some(Ok(row))
            }
            error => Some(error),
        }))
    }

    /// The rows from `start` up to, and not including, `end`.
    pub fn scan(
        &self,
        start: &[u8],
        end: Option<&[u8]>,
        order: Order,
    ) -> Result<impl Iterator<Item = Result<Row<'_>>> + use<'_>> {
        let bounds = (Bound::Included(start), end.map_or(Bound::Unbounded, Bound::Excluded));
        let mut range = self.0.as_ref().map(|table| table.range(bounds)).transpose()?;
        Ok(std::iter::from_fn(move || {
            let row =
                if order == Order::Ascending { range.as_mut()?.next() } else { range.as_mut()?.next_back() };
            Some(row?.map(|(key, value)| Row(key, value)).map_err(Error::from))
        }))
    }

    /// The bytes that the table takes in the file, unused parts of its pages included.
    pub fn size(&self) -> Result<u64> {
        let Some(table) = &self.0 else { return Ok(0) };
        let stats = redb::ReadableTableMetadata::stats(table)?;
        Ok(stats.stored_bytes() + stats.metadata_bytes() + stats.fragmented_bytes())
    }

    fn number(&self, name: &str) -> Result<Option<u64>> {
        self.get(name.as_bytes())?.as_deref().map(number).transpose()
    }
}

impl Rows for Table {
    fn get(&self, key: &[u8]) -> fold::Result<Option<Vec<u8>>> {
        Ok(self.get(key)?)
    }

    /// A view's keys start with the number of a table, which is never the highest.
    fn scan(&self, start: &[u8], end: Option<&[u8]>, order: Order) -> fold::Result<RowIter<'_>> {
        Ok(Box::new(self.checked_scan(start, end.unwrap_or(&[u8::MAX]), order)?.map(|row| {
            let row = row?;
            Ok((row.key().to_vec(), row.value()?.to_vec()))
        })))
    }
}

pub fn number(bytes: &[u8]) -> Result<u64> {
    bytes.try_into().map(u64::from_be_bytes).map_err(|_| Error::Damaged("a number is malformed"))
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; CRC] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(key);
    crc.update(value);
    crc.finalize().to_le_bytes()
}

fn checked<'a>(key: &[u8], stored: &'a [u8]) -> Result<&'a [u8]> {
    match stored.split_last_chunk() {
        Some((value, crc)) if checksum(key, value) == *crc => Ok(value),
        _ => Err(Error::Damaged("a row fails its checksum")),
    }
}
