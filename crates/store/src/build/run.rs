//! A sorted run: what a stretch of events changed in a view, as a table of blocks under their last keys.
//!
//! A fold is pure, so whoever wrote a run, it holds for anybody who folds the same stretch over the
//! same stored rows. Its name says both.

use super::draft::Draft;
use super::filter::{KeyFilter, Probe};
use crate::database::{Database, Table};
use crate::view::View;
use crate::{Error, Result};
use itertools::Itertools;
use serde_bytes::Bytes;
use std::sync::{Arc, OnceLock};
use whodid_events::{Position, frame};
use whodid_projections::fold::Order;

/// A block and its key fit one of redb's pages.
const BLOCK: usize = 4096 - 32;

/// A key, and its value unless the run removes it.
pub type Entry<B = Vec<u8>> = (B, Option<B>);

pub type Entries<'a> = Box<dyn Iterator<Item = Result<Entry>> + 'a>;

pub struct Run {
    pub name: String,
    pub after: Position,
    pub through: Position,
    entries: usize,
    /// Made when the first key is looked up. Some projectors look up none.
    filter: OnceLock<KeyFilter>,
}

impl Run {
    /// The run in the table `name`, if that is one of `view` and begins after `after`.
    pub fn named(name: &str, view: &View, after: Position) -> Option<Self> {
        let (through, entries) = name.strip_prefix(&name_start(view, after))?.split_once('-')?;
        let (through, entries) = (Position(through.parse().ok()?), entries.parse().ok()?);
        Some(Self { name: name.into(), after, through, entries, filter: OnceLock::new() })
    }

    /// The bytes of memory that it takes.
    pub fn weight(&self) -> usize {
        self.filter.get().map_or(0, KeyFilter::weight)
    }

    /// `None` if it leaves the row at `key` as it was.
    pub fn get(&self, table: &Table, key: &[u8], probe: Probe) -> Result<Option<Option<Vec<u8>>>> {
        if !self.filter(table)?.may_hold(probe) {
            return Ok(None);
        }
        let Some(block) = table.seek(key)? else { return Ok(None) };
        let found = entries(block.value()?).filter_ok(|(own, _)| *own == key).next().transpose()?;
        Ok(found.map(|(_, value)| value.map(<[u8]>::to_vec)))
    }

    fn filter(&self, table: &Table) -> Result<&KeyFilter> {
        if let Some(filter) = self.filter.get() {
            return Ok(filter);
        }
        let mut filter = KeyFilter::for_keys(self.entries);
        for block in table.scan(&[], None, Order::Ascending)? {
            entries(block?.value()?)
                .try_for_each(|entry| entry.map(|(key, _)| filter.add(Probe::of(key))))?;
        }
        Ok(self.filter.get_or_init(|| filter))
    }
}

fn name_start(view: &View, after: Position) -> String {
    view.draft(&format!("{}-", after.0))
}

/// The entries of a run's table from `start` up to, and not including, `end`.
pub fn scan<'a>(table: &'a Table, start: &[u8], end: Option<&[u8]>, order: Order) -> Result<Entries<'a>> {
    let last_block = end.map(|end| table.seek(end)).transpose()?.flatten();
    let blocks = table.scan(start, last_block.map(|last| [last.key(), &[0]].concat()).as_deref(), order)?;
    let (start, end) = (start.to_vec(), end.map(<[u8]>::to_vec));
    let within = move |block: &[u8]| {
        let is_wanted = |key: &[u8]| *key >= *start && end.as_ref().is_none_or(|end| *key < **end);
        let wanted = entries(block).filter_ok(|(key, _)| is_wanted(key));
        let mut owned: Vec<_> =
            wanted.map_ok(|(key, value)| (key.into(), value.map(Into::into))).try_collect()?;
        if order == Order::Descending {
            owned.reverse();
        }
        Ok(owned)
    };
    Ok(Box::new(blocks.map(move |block| within(block?.value()?)).flatten_ok()))
}

fn entries(mut block: &[u8]) -> impl Iterator<Item = Result<Entry<&[u8]>>> {
    std::iter::from_fn(move || {
        let left = Some(std::mem::take(&mut block)).filter(|left| !left.is_empty())?;
        let taken = postcard::take_from_bytes(left).or(Err(Error::Damaged("a run is malformed")));
        Some(taken.map(|(entry, rest)| {
            block = rest;
            entry
        }))
    })
}

/// Takes entries in key order.
pub struct RunWriter<'a> {
    draft: Draft<'a>,
    name_start: String,
    block: Vec<u8>,
    last_key: Vec<u8>,
    entries: usize,
}

impl<'a> RunWriter<'a> {
    pub fn new(database: &'a Database, view: &View, after: Position) -> Result<Self> {
        let (draft, name_start) = (Draft::new(database, view)?, name_start(view, after));
        Ok(Self { draft, name_start, block: Vec::new(), last_key: Vec::new(), entries: 0 })
    }

    pub fn put(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let full = self.block.len();
        frame::append(&(Bytes::new(key), value.map(Bytes::new)), &mut self.block);
        if full > 0 && self.block.len() + key.len() > BLOCK {
            self.draft.push(&self.last_key, &self.block[..full])?;
            self.block.drain(..full);
        }
        key.clone_into(&mut self.last_key);
        self.entries += 1;
        Ok(())
    }

    /// Completes the run, which takes the place of those that it `covers`.
    pub fn finish(mut self, through: Position, covers: &[Arc<Run>]) -> Result<()> {
        if !self.block.is_empty() {
            self.draft.push(&self.last_key, &self.block)?;
        }
        self.draft.finish(|writing, draft| {
            writing.drop_tables(|name| covers.iter().any(|run| run.name == name))?;
            writing.rename(draft, &format!("{}{}-{}", self.name_start, through.0, self.entries))
        })
    }
}
