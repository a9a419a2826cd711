//! One view while it is built.

use super::draft::Draft;
use super::run::{Run, RunWriter};
use super::stack::Stack;
use crate::database::{Database, Reading};
use crate::view::{View, ViewSpec};
use crate::{Progress, Result};
use std::sync::Arc;
use whodid_events::Position;
use whodid_projections::fold::{Order, Rows};

/// So many runs of about one length are joined, since each look-up asks every run's filter.
const JOINED: usize = 16;
/// A join must make the oldest run so many times as long, which bounds how often a row is written.
const GROWTH: u64 = 8;

/// A view's stored rows, the runs on top of those, and in memory the changes since.
pub struct Part {
    pub view: View,
    /// Oldest first.
    pub runs: Vec<Arc<Run>>,
    /// It is built up to here.
    pub through: Position,
    /// All that lies below the changes in memory.
    below: Option<Arc<dyn Rows>>,
}

impl Part {
    /// The view that is kept in the table `table`.
    pub fn new(spec: ViewSpec, table: String, through: Position) -> Self {
        Self { view: View::new(spec, table), runs: Vec::new(), through, below: None }
    }

    /// Goes on from what is stored, whoever stored it. `runs` is the file that holds any runs.
    pub fn attach(&mut self, reading: &Reading, runs: Option<&Reading>) -> Result<()> {
        self.below = self.view.start_over_on(reading)?;
        if let Some(reading) = runs
            && self.find_runs(reading)?
        {
            self.below = Some(Arc::new(Stack::new(self.below.take(), &self.runs, reading)?));
        }
        self.view.folded = self.spilled();
        self.view.stand_on(self.below.clone());
        Ok(())
    }

    /// Returns whether there are any.
    fn find_runs(&mut self, reading: &Reading) -> Result<bool> {
        let (names, known) = (reading.table_names()?, std::mem::take(&mut self.runs));
        loop {
            let next = names.iter().filter_map(|name| Run::named(name, &self.view, self.spilled()));
            let Some(run) = next.max_by_key(|run| run.through) else { return Ok(!self.runs.is_empty()) };
            // A known one has its filter.
            self.runs.push(known.iter().find(|known| known.name == run.name).cloned().unwrap_or(run.into()));
        }
    }

    /// Where the runs end.
    fn spilled(&self) -> Position {
        self.runs.last().map_or(self.view.stored.cursor, |run| run.through)
    }

    pub fn detach(&mut self) {
        self.view.detach();
        self.below = None;
    }

    pub fn progress(&self) -> Progress {
        Progress { view: self.view.spec.name, done: self.view.folded.min(self.through), total: self.through }
    }

    /// Moves the changes in memory to a new run in `file`. It must then be attached again.
    pub fn spill(&mut self, file: &Database) -> Result<()> {
        self.detach();
        if self.view.folded > self.spilled() {
            let mut run = RunWriter::new(file, &self.view, self.spilled())?;
            self.view.drain(|key, value| run.put(key, value))?;
            run.finish(self.view.folded, &[])?;
        }
        Ok(())
    }

    /// Joins the newest runs in `file` for as long as that lengthens the oldest of them by [`GROWTH`].
    pub fn join_runs(&mut self, file: &Database) -> Result<()> {
        loop {
            let reading = file.read()?;
            self.find_runs(&reading)?;
            let Some(runs @ [oldest, .., newest]) = self.runs.last_chunk::<JOINED>() else { return Ok(()) };
            if newest.through.0 - oldest.after.0 < GROWTH * (oldest.through.0 - oldest.after.0) {
                return Ok(());
            }
            let mut joined = RunWriter::new(file, &self.view, oldest.after)?;
            for entry in Stack::new(None, runs, &reading)?.entries(&[], None, Order::Ascending)? {
                let (key, value) = entry?;
                joined.put(&key, value.as_deref())?;
            }
            joined.finish(newest.through, runs)?;
        }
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
        let mut merged = Draft::new(database, &self.view)?;
        self.view.detach();
        self.each_row(|key, value| merged.push(key, value))?;
        merged.finish(|writing, merged| self.view.store(writing, |view| writing.rename(merged, &view.table)))
    }
}
