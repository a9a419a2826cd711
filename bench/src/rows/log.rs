//! The log itself, at 1M events: appending, replaying, rebuilding views, and its size.

use crate::history::{self, BULK};
use crate::sqlite::Sqlite;
use crate::table::{self, Target};
use crate::timing::{interleaved, settle, timed};
use std::ops::ControlFlow;
use tempfile::{TempDir, tempdir};
use whodid_events::Record;
use whodid_projections::{Projector, views};
use whodid_store::{Error, Selection, Store, ViewSpec};

const EVENTS: u64 = 1_000_000;
const ROOTS: u64 = 100;

type Visit<'a> = &'a mut dyn FnMut(&Record);

fn records() -> Vec<Record> {
    history::records("/home/dev/project".as_ref(), ROOTS, EVENTS).collect()
}

fn load(sqlite: &Sqlite, records: Vec<Record>) {
    let mut records = records.into_iter().peekable();
    while records.peek().is_some() {
        sqlite.transaction(|| records.by_ref().take(BULK).for_each(|record| sqlite.append(&record)));
    }
}

/// The same history on both sides.
fn both() -> (Store, Sqlite, TempDir) {
    let folder = tempdir().unwrap();
    let (store, sqlite) = (history::log_only(&folder.path().join("store")), Sqlite::open(folder.path()));
    history::append(&store, records());
    load(&sqlite, records());
    settle();
    (store, sqlite, folder)
}

pub fn append() {
    let ours = |_| {
        let (folder, records) = (tempdir().unwrap(), records());
        settle();
        timed(|| history::append(&history::log_only(folder.path()), records))
    };
    let theirs = |_| {
        let (folder, records) = (tempdir().unwrap(), records());
        settle();
        timed(|| load(&Sqlite::open(folder.path()), records))
    };
    table::row(
        "bulk append of 1M events",
        "SQLite, one table",
        interleaved(3, ours, theirs),
        Target::Faster(2.5),
    );
}

pub fn replay() {
    let (store, sqlite, _folder) = both();
    let count = |replay: &dyn Fn(Visit)| {
        let mut resources = 0;
        let time = timed(|| replay(&mut |record| resources += record.event.resources().count() as u64));
        assert_eq!(resources, EVENTS - ROOTS);
        time
    };
    let ours = |visit: Visit| {
        let each = |record: &Record| Ok::<_, Error>(ControlFlow::Continue(())).inspect(|_| visit(record));
        store.read(|snapshot| snapshot.each(Selection::ALL, each)).unwrap();
    };
    let times = interleaved(7, |_| count(&ours), |_| count(&|visit| sqlite.replay(visit)));
    table::row("replay of 1M events", "SQLite, one table", times, Target::Faster(2.0));
}

pub fn rebuild() {
    let (store, sqlite, _folder) = both();
    let ours = |_| timed(|| store.rebuild(&ViewSpec::built_in(), &drop).unwrap());
    let in_sqlite = |fill: &dyn Fn()| {
        sqlite.reset_views();
        timed(|| sqlite.transaction(fill))
    };
    let [ours, upserts] =
        interleaved(3, ours, |_| in_sqlite(&|| sqlite.replay(|record| sqlite.upsert(record))));
    table::row("rebuild of all views, 1M events", "SQLite upserts", [ours, upserts], Target::Faster(2.0));
    table::row(
        "the same",
        "SQLite with whodid's fold",
        [ours, in_sqlite(&|| fold_into(&sqlite))],
        Target::None,
    );
}

/// Folds in memory with whodid's projectors, and loads the result in key order.
fn fold_into(sqlite: &Sqlite) {
    macro_rules! fold {
        ($($name:ident: $view:ident),+) => {
            $(let mut $name = views::$view::default();)+
            sqlite.replay(|record| { $($name.fold(record).unwrap();)+ });
            for (table, view) in [$($name.tables()),+].into_iter().flatten().zip(0..) {
                let mut put = |key: &[u8], value: Option<&[u8]>| {
                    sqlite.run("INSERT INTO folded VALUES (?, ?, ?)", rusqlite::params![view, key, value]);
                    Ok(())
                };
                table.each_change(&mut put).unwrap();
            }
        };
    }
    fold!(lineage: Lineage, gate: Gate, net: NetState, conflicts: Conflicts, evidence: EvidenceIndex, history: History, calls: Calls);
}

pub fn disk() {
    let folder = tempdir().unwrap();
    let store = history::log_only(folder.path());
    history::append(&store, records());
    store.repack(&[], &drop, |_| Ok::<_, Error>(()), || Ok(())).unwrap();
    let bytes = store.read(|snapshot| snapshot.log_size()).unwrap();
    table::amount("log per receipt after `gc`", bytes as f64 / (EVENTS / 2) as f64, 200.0, "bytes");
}
