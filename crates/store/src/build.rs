//! Brings stored views up to the log: in bounded memory, resumably, and while others write.

use crate::database::Database;
use crate::log::{Log, Selection};
use crate::view::{View, ViewSpec};
use crate::{Chore, Error, Lock, Result, Store, error::contain};
use std::ops::ControlFlow;
use whodid_events::Position;

/// The views of one thread are flushed once their changes take so many bytes.
const FLUSH_BYTES: usize = 64 << 20;
/// That is checked, and progress reported, after so many bytes of events.
const STRIDE: u64 = 1 << 20;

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
        let beside = |spec: &ViewSpec| format!("{}/next", spec.table());
        contain(|| {
            build_all(&database, views.iter().map(|spec| View::new(*spec, beside(spec))).collect(), report)?;
            database.write(|writing| {
                views.iter().try_for_each(|spec| writing.replace_view(&beside(spec), &spec.table()))
            })?;
            // What others appended meanwhile would otherwise be left to the next reader.
            build_all(&database, views.iter().map(|spec| View::new(*spec, spec.table())).collect(), &drop)
        })
    }
}

/// Builds `views` up to the end of the log, sharing them out among the processors.
pub(crate) fn build_all(database: &Database, views: Vec<View>, report: Report) -> Result<()> {
    let through = database.read()?.position;
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(views.len());
    let threads = threads.min(if through.0 < PARALLEL_EVENTS { 1 } else { 2 });
    let mut shares: Vec<Vec<View>> = (0..threads).map(|_| Vec::new()).collect();
    for (index, view) in views.into_iter().enumerate() {
        shares[index % threads].push(view);
    }
    std::thread::scope(|scope| {
        let start = |mut share: Vec<View>| scope.spawn(move || build(database, &mut share, through, report));
        let running: Vec<_> = shares.into_iter().map(start).collect();
        let ended: Vec<_> =
            running.into_iter().map(|thread| thread.join().unwrap_or(Err(Error::Panicked))).collect();
        ended.into_iter().collect()
    })
}

/// Folds the log into `views`, which share one pass over it, until they are stored up to `through`.
pub(crate) fn build(
    database: &Database,
    views: &mut [View],
    through: Position,
    report: Report,
) -> Result<()> {
    build_from(database, database, views, through, report)
}

/// Like [`build`], from the log of one file into the tables of another.
pub(crate) fn build_from(
    source: &Database,
    target: &Database,
    views: &mut [View],
    through: Position,
    report: Report,
) -> Result<()> {
    loop {
        let reading = target.read()?;
        views.iter_mut().try_for_each(|view| view.attach(&reading))?;
        drop(reading);
        if views.iter().all(|view| view.folded >= through) {
            report_all(views, through, report);
            return Ok(());
        }
        let is_full = fold_until_full(&Log::open(&source.read()?)?, views, through, report)?;
        flush(target, views, is_full)?;
    }
}

/// Folds the log into `views` up to `through`. Returns true if it stopped because they must be flushed.
pub(crate) fn fold_until_full(
    log: &Log,
    views: &mut [View],
    through: Position,
    report: Report,
) -> Result<bool> {
    let after = views.iter().map(|view| view.folded).min().unwrap_or(through);
    let (mut bytes, mut is_full) = (0, false);
    let _ = log.each(Selection { after, through, root: None }, |record| {
        views.iter_mut().try_for_each(|view| view.fold(record))?;
        bytes += u64::from(record.size);
        if bytes > STRIDE {
            bytes = 0;
            report_all(views, through, report);
            is_full = views.iter_mut().map(View::weight).sum::<usize>() > FLUSH_BYTES;
        }
        Ok::<_, Error>(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    if !is_full {
        // The last positions may be those of a root that was erased.
        views.iter_mut().for_each(|view| view.folded = view.folded.max(through));
    }
    Ok(is_full)
}

/// Stores the changes of `views` in one commit. Each must be attached again if it `goes_on`.
pub(crate) fn flush(database: &Database, views: &mut [View], goes_on: bool) -> Result<()> {
    views.iter_mut().for_each(View::detach);
    let _flushing = Lock::flush(&database.layout, database.generation)?;
    database.write(|writing| views.iter_mut().try_for_each(|view| view.flush(writing, goes_on)))
}

fn report_all(views: &[View], total: Position, report: Report) {
    views.iter().for_each(|view| report(Progress { view: view.spec.name, done: view.folded, total }));
}
