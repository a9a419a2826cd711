//! Write transactions, and the sorted changes that they take.

use super::{Bytes, META, POSITION, REBUILDS, Stamp, checked, checksum, number};
use crate::Result;
use redb::{ReadableTable, TableDefinition, TableHandle};
use std::ops::Bound;
use whodid_events::Position;

/// Changes to one table, in key order.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// Where each key starts, where its value starts, and where that ends. A removal has none.
    rows: Vec<[usize; 3]>,
}

impl Batch {
    pub fn push(&mut self, key: &[&[u8]], value: Option<&[&[u8]]>) {
        let start = self.bytes.len();
        key.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let middle = self.bytes.len();
        if let Some(value) = value {
            value.iter().for_each(|part| self.bytes.extend_from_slice(part));
            self.bytes.extend(checksum(&self.bytes[start..], &[]));
        }
        self.rows.push([start, middle, self.bytes.len()]);
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.rows.clear();
    }

    /// A key, and its value as it is stored. That of a removal is empty.
    fn row(&self, [start, middle, end]: [usize; 3]) -> (&[u8], &[u8]) {
        (&self.bytes[start..middle], &self.bytes[middle..end])
    }
}

/// A write transaction.
pub struct Writing(pub(super) redb::WriteTransaction);

impl Writing {
    /// So many new keys in one gap of a table are worth a cursor, which loads them faster.
    const RUN: usize = 16;

    pub fn apply(&self, name: &str, batch: &Batch) -> Result<()> {
        let mut table = self.0.open_table(TableDefinition::<Bytes, Bytes>::new(name))?;
        let mut rows = &batch.rows[..];
        while let Some(first) = rows.first() {
            let first = Bound::Included(batch.row(*first).0);
            let next = table
                .range((first, Bound::Unbounded))?
                .next()
                .transpose()?
                .map(|(key, _)| key.value().to_vec());
            let in_gap =
                rows.partition_point(|row| next.as_deref().is_none_or(|next| batch.row(*row).0 < next));
            let run = rows.split_off(..in_gap.max(Self::RUN).min(rows.len())).unwrap_or_default();
            let run = run.iter().map(|row| batch.row(*row));
            if in_gap >= Self::RUN {
                let mut cursor = table.lower_bound_mut(first)?;
                for (key, value) in run.filter(|(_, value)| !value.is_empty()) {
                    cursor.insert_before(key, value)?;
                }
                cursor.close()?;
            } else {
                for (key, value) in run {
                    if value.is_empty() {
                        table.remove(key)?;
                    } else {
                        table.insert(key, value)?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn position(&self) -> Result<Position> {
        self.number(POSITION).map(Position)
    }

    pub fn set_position(&self, position: Position) -> Result<()> {
        self.set_number(POSITION, position.0)
    }

    pub fn stamp(&self, name: &str) -> Result<Stamp> {
        Ok(Stamp { cursor: Position(self.number(name)?), rebuilds: self.number(REBUILDS)? })
    }

    pub fn set_cursor(&self, name: &str, position: Position) -> Result<()> {
        self.set_number(name, position.0)
    }

    /// Puts the view in the table `from`, with its cursor, in place of the one in `to`.
    pub fn replace_view(&self, from: &str, to: &str) -> Result<()> {
        self.set_number(REBUILDS, self.number(REBUILDS)? + 1)?;
        self.set_number(to, self.number(from)?)?;
        self.set_cursor(from, Position::ZERO)?;
        self.rename(from, to)
    }

    /// Any table that had the name `to` is dropped.
    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        let table = TableDefinition::<Bytes, Bytes>::new;
        self.0.delete_table(table(to))?;
        self.0.open_table(table(from))?;
        Ok(self.0.rename_table(table(from), table(to))?)
    }

    pub fn drop_tables(&self, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
        let unwanted = Vec::from_iter(self.0.list_tables()?.filter(|table| is_unwanted(table.name())));
        Ok(unwanted.into_iter().try_for_each(|table| self.0.delete_table(table).map(drop))?)
    }

    fn number(&self, name: &str) -> Result<u64> {
        let meta = self.0.open_table(TableDefinition::<Bytes, Bytes>::new(META))?;
        let Some(stored) = meta.get(name.as_bytes())? else { return Ok(0) };
        checked(name.as_bytes(), stored.value()).and_then(number)
    }

    pub(super) fn set_number(&self, name: &str, number: u64) -> Result<()> {
        let mut batch = Batch::default();
        batch.push(&[name.as_bytes()], Some(&[&number.to_be_bytes()]));
        self.apply(META, &batch)
    }
}
