//! A table that is filled over many commits, under a name that nobody else uses.

use crate::Result;
use crate::database::{Batch, Database, WRITE_CACHE, Writing};
use crate::view::View;

/// So many bytes go in one commit, so that no writer waits long. redb buffers half of its cache, and
/// writes what overflows that twice. The rest of that half is for the pages' own overhead.
const COMMIT_BYTES: usize = WRITE_CACHE / 3;

pub struct Draft<'a> {
    database: &'a Database,
    name: String,
    rows: Batch,
}

impl<'a> Draft<'a> {
    pub fn new(database: &'a Database, view: &View) -> Result<Self> {
        let id = getrandom::u64().map_err(std::io::Error::from)?;
        Ok(Self { database, name: view.draft(&format!("unfinished-{id:016x}")), rows: Batch::default() })
    }

    /// Adds a row after the others.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.rows.push(&[key], Some(&[value]));
        if self.rows.size() >= COMMIT_BYTES {
            self.database.flush(|writing| writing.apply(&self.name, &self.rows))?;
            self.rows.clear();
        }
        Ok(())
    }

    /// `rename` gets the table's name, in the commit that completes it.
    pub fn finish(self, rename: impl FnOnce(&Writing, &str) -> Result<()>) -> Result<()> {
        self.database.flush(|writing| {
            writing.apply(&self.name, &self.rows)?;
            rename(writing, &self.name)
        })
    }
}
