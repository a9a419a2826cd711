//! 64 tasks record operations at once. Each checks its key and budget, and waits for two commits.

use crate::history;
use crate::sqlite::Sqlite;
use crate::table::{self, Target};
use crate::timing::{interleaved, timed};
use rusqlite::params;
use std::sync::mpsc;
use std::{thread, time::Duration};
use whodid_events::*;
use whodid_projections::views::Gate;
use whodid_store::{Options, Store};

const TASKS: u64 = 64;
const OPERATIONS: u64 = 500;

pub fn run() {
    let times = interleaved(3, |_| ours(), |_| theirs());
    table::row("64 tasks, 500 operations each", "SQLite, group commit", times, Target::Faster(2.0));
}

/// Times the tasks. `record` makes one event of a root durable, and returns its position.
fn crowd(record: impl Fn(u64, Event) -> Position + Sync) -> Duration {
    let workspace =
        Workspace { folder: CanonicalPath::new("/home/dev/project"), repository: None, branch: None };
    (1..=TASKS)
        .for_each(|root| assert_eq!(record(root, history::started(root, workspace.clone())), Position(root)));
    let task = |root| {
        for number in 0..OPERATIONS {
            let (intent, outcome) = history::edit(&workspace.folder, root, number);
            record(root, outcome(record(root, intent.into())).into());
        }
    };
    timed(|| thread::scope(|scope| (1..=TASKS).for_each(|root| drop(scope.spawn(move || task(root))))))
}

fn ours() -> Duration {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), Options::default()).unwrap();
    crowd(|root, event| {
        let recorded = store.write(|log| {
            if let Event::Intended(intent) = &event {
                let gate = log.view::<Gate>()?;
                assert!(
                    gate.key(RootNo(root), &intent.key)?.is_none()
                        && gate.usage(RootNo(root))?.receipts < OPERATIONS
                );
            }
            log.append(RootNo(root), SessionNo(root), Time(1), event)
        });
        recorded.unwrap()
    })
}

fn theirs() -> Duration {
    let folder = tempfile::tempdir().unwrap();
    let (sqlite, (queue, requests)) =
        (Sqlite::open(folder.path()), mpsc::channel::<(u64, Event, mpsc::SyncSender<Position>)>());
    sqlite.reset_views();
    let writer = thread::spawn(move || {
        let mut position = Position::ZERO;
        while let Ok(first) = requests.recv() {
            let record = |(root, event, reply)| {
                if let Event::Intended(intent) = &event {
                    assert!(
                        sqlite
                            .number(
                                "SELECT 1 FROM keys WHERE key = ? AND root = ?",
                                params![intent.key.as_str(), root as i64]
                            )
                            .is_none()
                    );
                    assert!(
                        sqlite.number("SELECT receipts FROM usage WHERE root = ?", [root as i64])
                            < Some(OPERATIONS as i64)
                    );
                }
                position = position.next();
                let record = Record {
                    position,
                    root: RootNo(root),
                    session: SessionNo(root),
                    time: Time(1),
                    size: 250,
                    event,
                };
                sqlite.append(&record);
                sqlite.upsert(&record);
                (reply, position)
            };
            let group: Vec<_> =
                sqlite.transaction(|| [first].into_iter().chain(requests.try_iter()).map(record).collect());
            group.into_iter().for_each(|(reply, position)| reply.send(position).unwrap());
        }
    });
    let time = crowd(move |root, event| {
        let (reply, answer) = mpsc::sync_channel(1);
        queue.send((root, event, reply)).unwrap();
        answer.recv().unwrap()
    });
    writer.join().unwrap();
    time
}
