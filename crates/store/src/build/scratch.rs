//! A redb file for runs that must not stay in a store.

use crate::database::Database;
use crate::layout::Layout;
use crate::{Result, lock};
use std::sync::{Arc, Mutex};

/// It is made when first needed, and removed when dropped. It has the name of the generation after
/// its database's, so if this process dies, it is cleared away as the file of an interrupted repack.
pub struct Scratch {
    layout: Layout,
    generation: u64,
    /// `Some` from the first attempt to make it.
    file: Mutex<Option<Result<Arc<Database>>>>,
}

impl Scratch {
    pub fn beside(database: &Database) -> Self {
        Self { layout: database.layout.clone(), generation: database.generation + 1, file: Mutex::default() }
    }

    pub fn if_made(&self) -> Result<Option<Arc<Database>>> {
        lock(&self.file).clone().transpose()
    }

    pub fn database(&self) -> Result<Arc<Database>> {
        let make = || {
            Database::create(&self.layout, self.generation, 0)?;
            Ok(Database::open(&self.layout, self.generation)?.into())
        };
        lock(&self.file).get_or_insert_with(make).clone()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if lock(&self.file).take().is_some() {
            // The next upkeep tries again.
            let _ = self.layout.remove(Layout::log_name(self.generation));
        }
    }
}
