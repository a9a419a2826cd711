//! The SQLite baseline: WAL, `synchronous=FULL`, cached statements, and whodid's own encoding.

use rusqlite::{Connection, OptionalExtension, Params, params};
use std::path::Path;
use whodid_events::frame::{self, Frame};
use whodid_events::*;

const LOG: &str = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-65536;
    CREATE TABLE IF NOT EXISTS log (position INTEGER PRIMARY KEY, root INTEGER, frame BLOB);";

/// The tables that whodid's views keep for an edit, with the same keys.
const VIEWS: [(&str, &str); 9] = [
    ("sessions", "no, id, active, PRIMARY KEY (no)"),
    ("usage", "root, receipts, bytes, evidence, PRIMARY KEY (root)"),
    ("keys", "key, root, operation, request, result, PRIMARY KEY (key, root)"),
    ("open", "root, position, key, PRIMARY KEY (root, position)"),
    ("net", "scope, path, first, last, receipts, open, PRIMARY KEY (scope, path)"),
    ("conflict", "scope, path, state, at, interleaved, PRIMARY KEY (scope, path)"),
    ("history", "path, position, root, verb, outcome, time, PRIMARY KEY (path, position)"),
    ("evidence", "root, digest, PRIMARY KEY (root, digest)"),
    ("folded", "view, key, value, PRIMARY KEY (view, key)"),
];

pub struct Sqlite(Connection);

impl Sqlite {
    pub fn open(folder: &Path) -> Self {
        let connection = Connection::open(folder.join("baseline.sqlite")).unwrap();
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(LOG).unwrap();
        Self(connection)
    }

    /// Makes the view tables, empty.
    pub fn reset_views(&self) {
        for (name, columns) in VIEWS {
            self.0
                .execute_batch(&format!(
                    "DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns}) WITHOUT ROWID"
                ))
                .unwrap();
        }
    }

    pub fn transaction<T>(&self, work: impl FnOnce() -> T) -> T {
        self.run("BEGIN IMMEDIATE", []);
        let result = work();
        self.run("COMMIT", []);
        result
    }

    pub fn run(&self, statement: &str, values: impl Params) -> usize {
        self.0.prepare_cached(statement).unwrap().execute(values).unwrap()
    }

    pub fn number(&self, query: &str, values: impl Params) -> Option<i64> {
        self.0.prepare_cached(query).unwrap().query_row(values, |row| row.get(0)).optional().unwrap()
    }

    pub fn append(&self, record: &Record) {
        let mut bytes = Vec::with_capacity(256);
        frame::encode(record.session, record.time, &record.event, &mut bytes);
        self.run(
            "INSERT INTO log VALUES (?, ?, ?)",
            params![record.position.0 as i64, record.root.0 as i64, bytes],
        );
    }

    pub fn replay(&self, mut visit: impl FnMut(&Record)) {
        let mut statement =
            self.0.prepare_cached("SELECT position, root, frame FROM log ORDER BY position").unwrap();
        let mut rows = statement.query([]).unwrap();
        while let Some(row) = rows.next().unwrap() {
            let [position, root] = [0, 1].map(|column| row.get_unwrap::<_, i64>(column) as u64);
            let frame = Frame::take(&mut row.get_ref_unwrap(2).as_blob().unwrap()).unwrap();
            visit(&frame.decode(Position(position), RootNo(root)).unwrap());
        }
    }

    /// Takes one event into the view tables, by upserts.
    pub fn upsert(&self, record: &Record) {
        let [position, root, time] =
            [record.position.0, record.root.0, record.time.0].map(|number| number as i64);
        let (mut receipts, mut evidence) = (0, 0);
        match &record.event {
            Event::Started(started) => {
                self.run("INSERT INTO sessions VALUES (?, ?, 0)", params![root, started.id.as_str()]);
            }
            Event::Intended(intent) => {
                let key = intent.key.as_str();
                self.run(
                    "INSERT INTO keys VALUES (?, ?, ?, ?, NULL)",
                    params![key, root, position, intent.request.0],
                );
                self.run("INSERT INTO open VALUES (?, ?, ?)", params![root, position, key]);
                for resource in &intent.resources {
                    receipts += 1;
                    evidence += self.declare(resource, [position, root, time]);
                }
            }
            Event::Settled(settled) => {
                let intent = settled.operation(record.position).0 as i64;
                let key = "(SELECT key FROM open WHERE root = ?1 AND position = ?2)";
                self.run(
                    &format!("UPDATE keys SET result = ?3 WHERE key = {key} AND root = ?1"),
                    [root, intent, position],
                );
                self.run("DELETE FROM open WHERE root = ? AND position = ?", [root, intent]);
                settled
                    .receipts
                    .iter()
                    .for_each(|receipt| self.settle(receipt, intent, [position, root, time]));
            }
            _ => {}
        }
        self.run("UPDATE sessions SET active = ? WHERE no = ?", [time, root]);
        let add = "receipts = receipts + ?2, bytes = bytes + ?3, evidence = evidence + ?4";
        self.run(
            &format!("INSERT INTO usage VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET {add}"),
            [root, receipts, record.size.into(), evidence],
        );
    }

    /// Returns the bytes of evidence that are new.
    fn declare(&self, resource: &Resource, [position, root, time]: [i64; 3]) -> i64 {
        let path = resource.target.canonical().as_bytes();
        self.run(
            "INSERT INTO net VALUES (?, ?, NULL, NULL, 0, 1) ON CONFLICT DO UPDATE SET open = open + 1",
            params![root, path],
        );
        self.run(
            "INSERT INTO history VALUES (?, ?, ?, ?, 0, ?)",
            params![path, position, root, resource.verb as u8, time],
        );
        let files = [&resource.before, &resource.after].into_iter().filter_map(State::kept);
        files
            .map(|file| {
                file.size as i64
                    * self.run("INSERT OR IGNORE INTO evidence VALUES (?, ?)", params![root, file.digest.0])
                        as i64
            })
            .sum()
    }

    fn settle(&self, receipt: &Receipt, intent: i64, [position, root, time]: [i64; 3]) {
        let path = receipt.resource.target.canonical().as_bytes();
        let [before, after] = [&receipt.resource.before, &receipt.resource.after]
            .map(|state| state.file().map(|file| file.digest.0));
        self.run(
            "UPDATE net SET first = coalesce(first, ?), last = ?, receipts = receipts + 1, open = open - 1 WHERE scope = ? AND path = ?",
            params![before, after, root, path],
        );
        self.run(
            "INSERT INTO conflict VALUES (?1, ?2, ?3, ?4, 0) ON CONFLICT DO UPDATE SET state = ?3, at = ?4, interleaved = interleaved OR state != ?5",
            params![root, path, after, position, before],
        );
        self.run(
            "UPDATE history SET position = ?, outcome = ?, time = ? WHERE path = ? AND position = ?",
            params![position, receipt.outcome as u8, time, path, intent],
        );
    }
}
