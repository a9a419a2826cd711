//! A view's stored rows and the runs on top of them, read as one table.

use super::filter::Probe;
use super::run::{self, Entries, Entry, Run};
use crate::Result;
use crate::database::{Reading, Table};
use itertools::Itertools;
use std::sync::Arc;
use whodid_projections::fold::{self, Order, RowIter, Rows};

pub struct Stack {
    stored: Option<Arc<dyn Rows>>,
    /// Newest first.
    runs: Vec<(Arc<Run>, Table)>,
}

impl Stack {
    /// `runs` are in `reading`, oldest first.
    pub fn new(stored: Option<Arc<dyn Rows>>, runs: &[Arc<Run>], reading: &Reading) -> Result<Self> {
        let open = |run: &Arc<Run>| Ok((run.clone(), reading.table(&run.name, run.through)?));
        Ok(Self { stored, runs: runs.iter().rev().map(open).collect::<Result<_>>()? })
    }

    /// The newest entry of each key from `start` up to, and not including, `end`.
    pub fn entries(
        &self,
        start: &[u8],
        end: Option<&[u8]>,
        order: Order,
    ) -> Result<impl Iterator<Item = Result<Entry>> + use<'_>> {
        let mut layers: Vec<Entries> =
            self.runs.iter().map(|(_, table)| run::scan(table, start, end, order)).try_collect()?;
        if let Some(stored) = &self.stored {
            let rows = stored.scan(start, end, order)?;
            layers.push(Box::new(rows.map(|row| Ok(row.map(|(key, value)| (key, Some(value)))?))));
        }
        let aged = layers.into_iter().enumerate().map(|(age, layer)| layer.map_ok(move |entry| (entry, age)));
        // An error comes first, and of the entries of one key the newest.
        let merged = aged.kmerge_by(move |a, b| match (a, b) {
            (Ok(((a, _), a_age)), Ok(((b, _), b_age))) => {
                let by_key = if order == Order::Ascending { a.cmp(b) } else { b.cmp(a) };
                by_key.then(a_age.cmp(b_age)).is_lt()
            }
            _ => a.is_err(),
        });
        let entries = merged.map_ok(|(entry, _)| entry);
        Ok(entries.dedup_by(|a, b| matches!((a, b), (Ok((a, _)), Ok((b, _))) if a == b)))
    }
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
        let rows = self.entries(start, end, order)?.filter_map_ok(|(key, value)| Some((key, value?)));
        Ok(Box::new(rows.map(|row| Ok(row?))))
    }
}
