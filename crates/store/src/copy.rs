//! A new redb file, while it is filled with links.

use crate::build::{Build, Report, Scratch};
use crate::database::Database;
use crate::layout::Layout;
use crate::link::{self, Link};
use crate::log::{NewRows, Packing, Selection};
use crate::view::ViewSpec;
use crate::{Options, Result, Snapshot};
use std::ops::ControlFlow;
use whodid_events::{Position, RootNo};

/// So many bytes of links go into the new file in one commit.
const STRETCH: usize = 16 << 20;

pub struct Copy {
    database: Database,
    erase: foldhash::HashSet<RootNo>,
    /// Links that are not written yet.
    links: Vec<u8>,
    /// Where the links end. A position that is passed over becomes part of a hole.
    pub through: Position,
}

impl Copy {
    /// Fills the empty file of `generation`, leaving out the events of `erase`.
    pub fn new(layout: &Layout, generation: u64, erase: &[RootNo]) -> Result<Self> {
        let database = Database::open(layout, generation)?;
        let erase = erase.iter().copied().collect();
        Ok(Self { database, erase, links: Vec::new(), through: Position::ZERO })
    }

    /// Writes what `snapshot` has beyond the copy, byte for byte.
    pub fn catch_up(&mut self, snapshot: &Snapshot) -> Result<()> {
        let _ = snapshot
            .log()?
            .each_row(Selection::after(self.through), |links| self.take(links).map(ControlFlow::Continue))?;
        self.take(&snapshot.tail.links)?;
        self.flush(snapshot.position())
    }

    pub fn take(&mut self, links: &[u8]) -> Result<()> {
        for link in Link::each(links) {
            let (link, bytes) = link?;
            if link.first > self.through && !link.is_hole() && !self.erase.contains(&link.root) {
                link::append_hole(self.through, Position(link.first.0 - 1), &mut self.links);
                self.links.extend_from_slice(bytes);
                self.through = link.last();
            }
        }
        if self.links.len() >= STRETCH { self.flush(self.through) } else { Ok(()) }
    }

    /// Completes the log up to `end`.
    pub fn flush(&mut self, end: Position) -> Result<()> {
        link::append_hole(std::mem::replace(&mut self.through, end), end, &mut self.links);
        let links = std::mem::take(&mut self.links);
        let rows = NewRows::pack(&links, Packing::Zstd)?;
        self.database.write(|writing| rows.write(writing, end))
    }

    /// Brings the views up to what has been written.
    pub fn build(&self, options: &Options, report: Report) -> Result<()> {
        let (database, scratch) = (&self.database, Scratch::beside(&self.database));
        let build = Build { database, scratch: Some(&scratch), memory: options.build_memory, report };
        build.store_all(&options.views, ViewSpec::table)
    }
}
