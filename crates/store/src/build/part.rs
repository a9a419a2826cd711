//! One view while it is built.

use super::run::Runs;
use crate::database::{Batch, Database, Reading};
use crate::view::{View, ViewSpec};
use crate::{Progress, Result};
use std::sync::Arc;
use whodid_events::Position;
use whodid_projections::fold::{Order, Rows};

/// A merge commits so many bytes of rows at a time, so that no writer waits long for it.
const MERGE_BYTES: usize = 8 << 20;

/// A view's stored rows, the runs on top of those, and in memory the changes since.
pub struct Part {
    pub view: View,
    pub runs: Runs,
    /// It is built up to here.
    pub through: Position,
    /// All that lies below the changes in memory.
    below: Option<Arc<dyn Rows>>,
}

impl Part {
    /// The view that is kept in the table `table`.
    pub fn new(spec: ViewSpec, table: String, through: Position) -> Self {
        Self { view: View::new(spec, table), runs: Runs::default(), through, below: None }
    }

    /// Goes on from what is stored, whoever stored it. `runs` is the file that holds any runs.
    pub fn attach(&mut self, reading: &Reading, runs: Option<&Reading>) -> Result<()> {
        self.below = self.view.start_over_on(reading)?;
        if let Some(runs) = runs {
            let stack = self.runs.stack(&self.view, self.below.clone(), runs)?;
            if !self.runs.is_empty() {
                self.below = Some(Arc::new(stack));
            }
        }
        self.view.folded = self.runs.through(&self.view);
        self.view.stand_on(self.below.clone());
        Ok(())
    }

    pub fn detach(&mut self) {
        self.view.detach();
        self.below = None;
    }

    pub fn progress(&self) -> Progress {
        Progress { view: self.view.spec.name, done: self.view.folded.min(self.through), total: self.through }
    }

    /// Visits each row in key order. It must have runs or changes in memory, and not both.
    pub fn each_row(&mut self, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let Some(below) = self.below.take() else {
            return self.view.drain(|key, value| value.map_or(Ok(()), |value| visit(key, value)));
        };
        below.scan(&[], None, Order::Ascending)?.try_for_each(|row| {
            let (key, value) = row?;
            visit(&key, &value)
        })
    }

    /// Loads all its rows into a new table, and puts that in place of the stored one.
    pub fn merge(&mut self, database: &Database) -> Result<()> {
        let id = getrandom::u64().map_err(std::io::Error::from)?;
        let (merged, mut rows) = (self.view.draft(&format!("merged-{id:016x}")), Batch::default());
        self.view.detach();
        self.each_row(|key, value| {
            rows.push(&[key], Some(&[value]));
            if rows.size() >= MERGE_BYTES {
                database.flush(|writing| writing.apply(&merged, &rows))?;
                rows.clear();
            }
            Ok(())
        })?;
        database.flush(|writing| {
            writing.apply(&merged, &rows)?;
            self.view.store(writing, |view| writing.rename(&merged, &view.table))
        })
    }
}
