//! OpenCode's SQLite database, read without leaving a file beside it.

use crate::import::transcript::push_line;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use whodid::Time;

pub(super) struct Session {
    pub id: String,
    pub parent: Option<String>,
    pub folder: Option<String>,
    pub began: Time,
    pub parts: u64,
}

pub(super) fn is_database(file: &Path) -> io::Result<bool> {
    const MAGIC: &[u8] = b"SQLite format 3";
    let mut start = Vec::new();
    std::fs::File::open(file)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start == MAGIC)
}

/// Where its write-ahead log is while OpenCode has it open.
pub(super) fn log_of(file: &Path) -> PathBuf {
    let mut log = file.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}

/// With no write-ahead log beside it, nobody has it open, and a plain reader would create one.
fn connect(file: &Path) -> rusqlite::Result<Connection> {
    let name = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let url = format!("file:{name}?immutable={}", u8::from(!log_of(file).exists()));
    Connection::open_with_flags(url, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
}

/// There are none in another program's database.
pub(super) fn sessions(file: &Path) -> rusqlite::Result<Vec<Session>> {
    let database = connect(file)?;
    if !database.table_exists(None, "session")? || !database.table_exists(None, "part")? {
        return Ok(Vec::new());
    }
    let mut query = database.prepare(
        "SELECT id, parent_id, directory, time_created, (SELECT count(*) FROM part WHERE session_id = session.id) \
         FROM session",
    )?;
    let session = |row: &rusqlite::Row| {
        let number = |column| row.get(column).map(i64::unsigned_abs);
        let (began, parts) = (Time(number(3)?), number(4)?);
        Ok(Session { id: row.get(0)?, parent: row.get(1)?, folder: row.get(2)?, began, parts })
    };
    query.query_map([], session)?.collect()
}

/// A session's parts in order, one a line. Only one is in memory at a time.
pub(super) struct Parts {
    database: Connection,
    rows: std::vec::IntoIter<i64>,
    line: Cursor<Vec<u8>>,
}

impl Parts {
    pub fn of(file: &Path, session: &str) -> rusqlite::Result<Self> {
        let database = connect(file)?;
        // One snapshot serves every row.
        database.execute_batch("BEGIN")?;
        let rows = database
            .prepare("SELECT rowid FROM part WHERE session_id = ?1 ORDER BY time_created, id")?
            .query_map([session], |row| row.get(0))?
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Self { database, rows: rows.into_iter(), line: Cursor::default() })
    }

    fn load(&mut self, row: i64) -> rusqlite::Result<()> {
        self.line.set_position(0);
        let line = self.line.get_mut();
        line.clear();
        let take = |row: &rusqlite::Row| {
            row.get_ref(0).map(|data| push_line(line, data.as_bytes().unwrap_or_default()))
        };
        self.database.prepare_cached("SELECT data FROM part WHERE rowid = ?1")?.query_row([row], take)
    }
}

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.position() == self.line.get_ref().len() as u64
            && let Some(row) = self.rows.next()
        {
            self.load(row).map_err(io::Error::other)?;
        }
        self.line.read(buffer)
    }
}
