//! Sorted runs: what a stretch of events changed in a view, written out in one go.
//!
//! A run is a table of blocks, each under its last key. A fold is pure, so whoever wrote a run, it
//! holds for anybody who folds the same stretch over the same stored rows.

use super::filter::{KeyFilter, Probe};
use crate::database::{Reading, Table, Writing};
use crate::view::View;
use crate::{Error, Result};
use itertools::Itertools;
use serde_bytes::Bytes;
use std::sync::{Arc, OnceLock};
use whodid_events::{Position, frame};
use whodid_projections::fold::{self, Order, RowIter, Rows};

/// A block fits one of redb's pages, with its key twice over.
const BLOCK: usize = 4096 - 32;

/// A key, and its value unless the run removes it.
type Entry<B = Vec<u8>> = (B, Option<B>);

type Entries<'a> = Box<dyn Iterator<Item = Result<Entry>> + 'a>;

/// The runs of one view, oldest first.
#[derive(Default)]
pub struct Runs(Vec<Arc<Run>>);

struct Run {
    name: String,
    /// The events up to here are in it, or below it.
    through: Position,
    /// Made when the first key is looked up. Some projectors look up none.
    filter: OnceLock<KeyFilter>,
}

/// A view's stored rows, with its runs on top.
pub struct Stack {
    stored: Option<Arc<dyn Rows>>,
    /// Newest first.
    runs: Vec<(Arc<Run>, Table)>,
}

impl Runs {
    /// Finds the runs in `reading` that follow on from what `view` has stored.
    pub fn stack(&mut self, view: &View, stored: Option<Arc<dyn Rows>>, reading: &Reading) -> Result<Stack> {
        let (names, known) = (reading.table_names()?, std::mem::take(&mut self.0));
        let mut runs = Vec::new();
        loop {
            let start = run_name(view, self.through(view));
            let ends = names.iter().filter_map(|name| Some((name.strip_prefix(&start)?.parse().ok()?, name)));
            let Some((through, name)) = ends.max() else { break };
            let new =
                || Run { name: name.clone(), through: Position(through), filter: OnceLock::new() }.into();
            let run = known.iter().find(|run| run.name == *name).cloned().unwrap_or_else(new);
            runs.insert(0, (run.clone(), reading.table(name, run.through)?));
            self.0.push(run);
        }
        Ok(Stack { stored, runs })
    }

    /// Moves the changes of `view` into a new run.
    pub fn add(&self, view: &mut View, writing: &Writing) -> Result<()> {
        if view.folded <= self.through(view) {
            return Ok(());
        }
        let name = format!("{}{}", run_name(view, self.through(view)), view.folded.0);
        let (mut loader, mut block, mut last) = (writing.loader(&name), Vec::new(), Vec::new());
        view.drain(|key, value| {
            let full = block.len();
            frame::append(&(Bytes::new(key), value.map(Bytes::new)), &mut block);
            if full > 0 && block.len() + key.len() > BLOCK {
                loader.put(&last, Some(&block[..full]))?;
                block.drain(..full);
            }
            key.clone_into(&mut last);
            Ok(())
        })?;
        if !block.is_empty() {
            loader.put(&last, Some(&block))?;
        }
        loader.finish()
    }

    /// Where the newest run ends.
    pub fn through(&self, view: &View) -> Position {
        self.0.last().map_or(view.stored.cursor, |run| run.through)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes of memory that they take.
    pub fn weight(&self) -> usize {
        self.0.iter().filter_map(|run| run.filter.get()).map(KeyFilter::weight).sum()
    }
}

/// The name of a run that begins after `after`, less the position at which it ends.
fn run_name(view: &View, after: Position) -> String {
    view.draft(&format!("{}-", after.0))
}

impl Run {
    fn get(&self, table: &Table, key: &[u8], probe: Probe) -> Result<Option<Option<Vec<u8>>>> {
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
        let mut keys = Vec::new();
        for block in table.scan(&[], None, Order::Ascending)? {
            entries(block?.value()?).try_for_each(|entry| entry.map(|(key, _)| keys.push(Probe::of(key))))?;
        }
        Ok(self.filter.get_or_init(|| KeyFilter::new(&keys)))
    }
}

fn entries(mut block: &[u8]) -> impl Iterator<Item = Result<Entry<&[u8]>>> {
    std::iter::from_fn(move || {
        let taken =
            postcard::take_from_bytes(Some(std::mem::take(&mut block)).filter(|rest| !rest.is_empty())?);
        Some(taken.or(Err(Error::Damaged("a run is malformed"))).map(|(entry, rest)| {
            block = rest;
            entry
        }))
    })
}

fn scan<'a>(table: &'a Table, start: &[u8], end: Option<&[u8]>, order: Order) -> Result<Entries<'a>> {
    let last_block = end.map(|end| table.seek(end)).transpose()?.flatten();
    let blocks = table.scan(start, last_block.map(|last| [last.key(), &[0]].concat()).as_deref(), order)?;
    let (start, end) = (start.to_vec(), end.map(<[u8]>::to_vec));
    let within = move |block: &[u8]| {
        let wanted = entries(block)
            .filter_ok(|(key, _)| **key >= *start && end.as_ref().is_none_or(|end| **key < **end));
        let mut owned: Vec<_> =
            wanted.map_ok(|(key, value)| (key.into(), value.map(Into::into))).try_collect()?;
        if order == Order::Descending {
            owned.reverse();
        }
        Ok(owned)
    };
    Ok(Box::new(blocks.map(move |block| within(block?.value()?)).flatten_ok()))
}

impl Rows for Stack {
    fn get(&self, key: &[u8]) -> fold::Result<Option<Vec<u8>>> {
        let probe = Probe::of(key);
        for (run, table) in &self.runs {
            if let Some(value) = run.get(table, key, probe)? {
                return Ok(value);
            }
        }
        self.stored.as_ref().map_or(Ok(None), |stored| stored.get(key))
    }

    fn scan(&self, start: &[u8], end: Option<&[u8]>, order: Order) -> fold::Result<RowIter<'_>> {
        let mut layers: Vec<_> =
            self.runs.iter().map(|(_, table)| scan(table, start, end, order)).try_collect()?;
        if let Some(stored) = &self.stored {
            let rows = stored.scan(start, end, order)?;
            layers.push(Box::new(rows.map(|row| Ok(row.map(|(key, value)| (key, Some(value)))?))));
        }
        let aged = layers
            .into_iter()
            .zip(0u32..)
            .map(|(layer, age)| layer.map(move |entry| entry.map(|entry| (entry, age)).map_err(Box::new)));
        // An error comes first, and of the entries of one key the newest.
        let merged = aged.kmerge_by(move |a, b| match (a, b) {
            (Ok(((a, _), a_age)), Ok(((b, _), b_age))) => {
                if order == Order::Ascending { a.cmp(b) } else { b.cmp(a) }.then(a_age.cmp(b_age)).is_lt()
            }
            _ => a.is_err(),
        });
        let newest = merged.dedup_by(|a, b| matches!((a, b), (Ok(((a, _), _)), Ok(((b, _), _))) if a == b));
        let rows = newest.filter_map_ok(|((key, value), _)| Some((key, value?)));
        Ok(Box::new(rows.map(|row| row.map_err(|error| (*error).into()))))
    }
}
