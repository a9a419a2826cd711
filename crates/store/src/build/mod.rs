//! Brings stored views up to the log: in bounded memory, resumably, and while others write.
//!
//! Changes that outgrow memory are written as sorted [`run`]s, which are merged at the end.
//! Writing them into the view's table instead would rewrite most of its pages each time.

mod draft;
mod filter;
mod part;
mod run;
mod scratch;
mod stack;

pub(crate) use part::Part;
pub(crate) use scratch::Scratch;

use crate::database::Database;
use crate::log::{Log, Selection};
use crate::view::ViewSpec;
use crate::{Chore, Error, Result, Store, error::contain};
use std::ops::ControlFlow;
use whodid_events::Position;

/// Memory is checked, and progress reported, after at most so many bytes of events.
const STRIDE: usize = 1 << 20;
/// redb has one writer at a time, so more would only wait.
const THREADS: usize = 2;
/// A shorter log is not worth a second thread.
const PARALLEL_EVENTS: u64 = 4096;

/// How far a view has been built.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    /// The projector's name.
    pub view: &'static str,
    /// It is folded up to here.
    pub done: Position,
    /// It is complete at this position.
    pub total: Position,
}

pub(crate) type Report<'a> = &'a (dyn Fn(Progress) + Sync);

impl Store {
    /// Builds views again from zero, beside the live ones, and then puts them in their place.
    /// After an interruption it goes on where it stopped.
    pub fn rebuild(&self, views: &[ViewSpec], report: &(dyn Fn(Progress) + Sync)) -> Result<()> {
        let _no_repack = self.wait_for(Chore::Repack)?;
        let database = self.read(|snapshot| Ok::<_, Error>(snapshot.database()))?;
        let build = Build::resumable(&database, self.shared.options.build_memory, report);
        let beside = |spec: &ViewSpec| format!("{}/next", spec.table());
        contain(|| {
            build.store_all(views, beside)?;
            database.flush(|writing| {
                views.iter().try_for_each(|spec| writing.replace_view(&beside(spec), &spec.table()))
            })?;
            // What others appended meanwhile would otherwise be left to the next reader.
            Build { report: &drop, ..build }.store_all(views, ViewSpec::table)
        })
    }
}

/// Folds the log of one file into views of the same file.
#[derive(Clone, Copy)]
pub(crate) struct Build<'a> {
    pub database: &'a Database,
    /// Takes the runs. Without it they go in `database`, where a later build finds them.
    pub scratch: Option<&'a Scratch>,
    /// About how many bytes all threads' changes may take.
    pub memory: usize,
    pub report: Report<'a>,
}

impl<'a> Build<'a> {
    pub fn resumable(database: &'a Database, memory: usize, report: Report<'a>) -> Self {
        Self { database, scratch: None, memory, report }
    }

    /// Stores each of `views` in its `table`, up to the end of the log.
    pub fn store_all(&self, views: &[ViewSpec], table: impl Fn(&ViewSpec) -> String) -> Result<()> {
        let through = self.database.read()?.position;
        let parts = views.iter().map(|spec| Part::new(*spec, table(spec), through));
        in_shares(parts.collect(), |share| self.store(share))
    }

    /// Folds `parts` in one pass over the log, and stores them.
    pub fn store(&self, parts: &mut [Part]) -> Result<()> {
        loop {
            self.fold(parts)?;
            let behind = parts.iter_mut().filter(|part| part.view.stored.cursor < part.through);
            let (mut small, large): (Vec<_>, Vec<_>) = behind.partition(|part| part.runs.is_empty());
            if small.is_empty() && large.is_empty() {
                self.report_on(parts);
                return Ok(());
            } else if !small.is_empty() {
                small.iter_mut().for_each(|part| part.detach());
                self.database
                    .flush(|writing| small.iter_mut().try_for_each(|part| part.view.flush(writing)))?;
            }
            large.into_iter().try_for_each(|part| part.merge(self.database))?;
        }
    }

    /// Folds `parts` in one pass over the log. Each then has runs or changes in memory, and not both.
    pub fn fold(&self, parts: &mut [Part]) -> Result<()> {
        loop {
            let log = self.attach(parts)?;
            if parts.iter().all(|part| part.view.folded >= part.through) {
                return Ok(());
            }
            let is_full = self.fold_until_full(log, parts)?;
            if !is_full && parts.iter().all(|part| part.runs.is_empty()) {
                return Ok(());
            }
            let scratch = self.scratch.map(Scratch::database).transpose()?;
            let file = scratch.as_deref().unwrap_or(self.database);
            parts.iter_mut().try_for_each(|part| part.spill(file))?;
            if is_full {
                parts.iter_mut().try_for_each(|part| part.join_runs(file))?;
            }
        }
    }

    pub fn report_on(&self, parts: &[Part]) {
        parts.iter().for_each(|part| (self.report)(part.progress()));
    }

    fn attach(&self, parts: &mut [Part]) -> Result<Log> {
        let reading = self.database.read()?;
        let scratch = self.scratch.map(Scratch::if_made).transpose()?.flatten();
        let scratch = scratch.map(|scratch| scratch.read()).transpose()?;
        let runs = if self.scratch.is_some() { scratch.as_ref() } else { Some(&reading) };
        parts.iter_mut().try_for_each(|part| part.attach(&reading, runs))?;
        Log::open(&reading)
    }

    /// Returns true if it stopped because the changes must leave memory.
    fn fold_until_full(&self, log: Log, parts: &mut [Part]) -> Result<bool> {
        let behind = parts.iter().filter(|part| part.view.folded < part.through);
        let after = behind.map(|part| part.view.folded).min().unwrap_or(Position::MAX);
        let through = parts.iter().map(|part| part.through).max().unwrap_or(Position::ZERO);
        let (share, mut bytes, mut is_full) = (self.memory / THREADS, 0, false);
        let _ = log.each(Selection { after, through, root: None }, |record| {
            let mut wanting = parts.iter_mut().filter(|part| record.position <= part.through);
            wanting.try_for_each(|part| part.view.fold(record))?;
            bytes += record.size as usize;
            if bytes > STRIDE.min(share / 16) {
                bytes = 0;
                self.report_on(parts);
                let filters = parts.iter().flat_map(|part| &part.runs).map(|run| run.weight());
                let filters = filters.sum::<usize>().min(share / 2);
                is_full = parts.iter_mut().map(|part| part.view.weight()).sum::<usize>() + filters > share;
            }
            Ok::<_, Error>(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if !is_full {
            // The last positions may be those of a root that was erased.
            parts.iter_mut().for_each(|part| part.view.folded = part.view.folded.max(part.through));
        }
        Ok(is_full)
    }
}

/// Shares `parts` out among the processors.
pub(crate) fn in_shares(parts: Vec<Part>, work: impl Fn(&mut [Part]) -> Result<()> + Sync) -> Result<()> {
    let most = if parts.iter().all(|part| part.through.0 < PARALLEL_EVENTS) { 1 } else { THREADS };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(parts.len()).min(most);
    let mut shares: Vec<Vec<Part>> = (0..threads).map(|_| Vec::new()).collect();
    for (index, part) in parts.into_iter().enumerate() {
        shares[index % threads].push(part);
    }
    std::thread::scope(|scope| {
        let work = &work;
        let running =
            Vec::from_iter(shares.into_iter().map(|mut share| scope.spawn(move || work(&mut share))));
        let ended =
            Vec::from_iter(running.into_iter().map(|thread| thread.join().unwrap_or(Err(Error::Panicked))));
        ended.into_iter().collect()
    })
}
