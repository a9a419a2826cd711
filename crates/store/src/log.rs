//! The log in redb: rows of links, and an index of the rows that hold each root.

use crate::database::{Batch, Reading, Row, Table, Writing, number};
use crate::link::{Chain, Link};
use crate::{Error, Result};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use whodid_events::{Position, Record, RootNo};
use whodid_projections::fold::Order;

/// A row's last position → a packing byte, then links.
const ROWS: &str = "log";
/// A root and a row's last position → the root's chain at the end of that row.
const STREAMS: &str = "streams";

/// Which events to read.
#[derive(Debug, Clone, Copy)]
pub struct Selection {
    /// Only those after this position.
    pub after: Position,
    /// Only those up to and including this position.
    pub through: Position,
    /// Only those of this root.
    pub root: Option<RootNo>,
}

impl Selection {
    /// Every event.
    pub const ALL: Self = Self { after: Position::ZERO, through: Position::MAX, root: None };

    /// The events after `after`.
    pub const fn after(after: Position) -> Self {
        Self { after, ..Self::ALL }
    }

    /// The events of `root`.
    pub const fn root(root: RootNo) -> Self {
        Self { root: Some(root), ..Self::ALL }
    }

    pub(crate) fn overlaps(&self, root: RootNo, first: Position, last: Position) -> bool {
        last > self.after && first <= self.through && self.root.is_none_or(|wanted| wanted == root)
    }
}

/// How the links of a row are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Plain = 0,
    Zstd = 1,
}

impl Packing {
    /// redb gives a large value a page whose size is a power of two, so rows stay just under one.
    /// Compressed rows are smaller, so that looking up one event inflates little.
    const fn row_size(self) -> usize {
        match self {
            Self::Plain => (64 << 10) - 64,
            Self::Zstd => (32 << 10) - 64,
        }
    }

    fn pack(self, links: &[u8]) -> Result<Cow<'_, [u8]>> {
        Ok(match self {
            Self::Plain => links.into(),
            Self::Zstd => zstd::bulk::compress(links, 3)?.into(),
        })
    }
}

/// Rows that are ready to be added to the log.
pub struct NewRows<'a> {
    packing: Packing,
    /// Each row's last position, and its packed links.
    rows: Vec<(Position, Cow<'a, [u8]>)>,
    streams: BTreeMap<(RootNo, Position), Chain>,
}

impl<'a> NewRows<'a> {
    /// Cuts whole links into rows that are as full as they can be.
    pub fn pack(links: &'a [u8], packing: Packing) -> Result<Self> {
        let (mut index, mut end) = (Vec::new(), 0);
        for link in Link::each(links) {
            let (link, bytes) = link?;
            end += bytes.len();
            index.push((link, end));
        }
        let mut new = Self { packing, rows: Vec::new(), streams: BTreeMap::new() };
        let (mut rest, mut start, mut aim) = (&index[..], 0, packing.row_size());
        while !rest.is_empty() {
            let count = rest.partition_point(|(_, end)| end - start <= aim).max(1);
            let (last, end) = rest[count - 1];
            let packed = packing.pack(&links[start..end])?;
            if packing == Packing::Zstd {
                aim = (end - start) * packing.row_size() / packed.len() * 31 / 32;
            }
            if packed.len() > packing.row_size() && count > 1 {
                continue;
            }
            new.rows.push((last.last(), packed));
            let held = rest[..count].iter().filter(|(link, _)| !link.is_hole());
            new.streams.extend(held.map(|(link, _)| ((link.root, last.last()), link.chain)));
            (rest, start) = (&rest[count..], end);
        }
        Ok(new)
    }

    /// Adds the rows, which complete the log up to `position`.
    pub fn write(&self, writing: &Writing, position: Position) -> Result<()> {
        let mut batch = Batch::default();
        // One row at a time stays in the processor's cache on its way into redb.
        for (last, packed) in &self.rows {
            batch.push(&[&last.0.to_be_bytes()], Some(&[&[self.packing as u8], packed]));
            writing.apply(ROWS, &batch)?;
            batch.clear();
        }
        for ((root, row), chain) in &self.streams {
            batch.push(&[&root.0.to_be_bytes(), &row.0.to_be_bytes()], Some(&[chain]));
        }
        writing.apply(STREAMS, &batch)?;
        writing.set_position(position)
    }
}

/// The log as of one commit.
pub struct Log {
    rows: Table,
    streams: Table,
    position: Position,
}

const MISSING: Error = Error::Damaged("a row of the log is missing");

/// Says whether a walk goes on.
pub type Flow<E = Error> = Result<ControlFlow<()>, E>;

impl Log {
    pub fn open(reading: &Reading) -> Result<Self> {
        let position = reading.position;
        Ok(Self {
            rows: reading.table(ROWS, position)?,
            streams: reading.table(STREAMS, position)?,
            position,
        })
    }

    /// The hash of the root's last link here.
    pub fn chain(&self, root: RootNo) -> Result<Chain> {
        let Some(row) = self.stream(root, Position::ZERO, Order::Descending)?.next() else {
            return Ok(Chain::default());
        };
        row?.value()?.try_into().map_err(|_| Error::Damaged("a chain's head is malformed"))
    }

    /// The bytes that the log takes in the file.
    pub fn size(&self) -> Result<u64> {
        Ok(self.rows.size()? + self.streams.size()?)
    }

    /// The links of the first row that ends at or after `position`, and where it ends.
    pub fn row_at(&self, position: Position) -> Result<Option<(Position, Vec<u8>)>> {
        let row = self.rows.scan(&position.0.to_be_bytes(), None, Order::Ascending)?.next().transpose()?;
        let Some(row) = row else { return if position > self.position { Ok(None) } else { Err(MISSING) } };
        let (last, links) = (Position(number(row.key())?), unpack(row.value()?)?.into_owned());
        if (Link::take(&mut &*links)?.first..=last).contains(&position.max(Position(1))) {
            return Ok(Some((last, links)));
        }
        Err(MISSING)
    }

    /// The root's chain at the end of the row that ends at `row`, as the index has it.
    pub fn indexed(&self, root: RootNo, row: Position) -> Result<Option<Vec<u8>>> {
        self.streams.get([root.0, row.0].map(u64::to_be_bytes).as_flattened())
    }

    /// Visits the links of each row that may hold a selected event.
    pub fn each_row<E: From<Error>>(
        &self,
        wanted: Selection,
        mut visit: impl FnMut(&[u8]) -> Flow<E>,
    ) -> Flow<E> {
        let mut first = wanted.after.next();
        let entries: Box<dyn Iterator<Item = Result<Row>>> = match wanted.root {
            Some(root) => Box::new(self.stream(root, first, Order::Ascending)?),
            None => Box::new(self.rows.scan(&first.0.to_be_bytes(), None, Order::Ascending)?),
        };
        for entry in entries {
            let entry = entry?;
            let (value, key) = (entry.value()?, entry.key().last_chunk::<8>().map_or(&[][..], |key| key));
            let row = match wanted.root {
                Some(_) => self.rows.get(key)?.ok_or(MISSING)?.into(),
                None => Cow::Borrowed(value),
            };
            let (links, last) = (unpack(&row)?, Position(number(key)?));
            // Damage to redb's own pages can make a scan skip rows, or repeat them.
            if last < first || wanted.root.is_none() && Link::take(&mut &*links)?.first > first {
                return Err(MISSING.into());
            } else if visit(&links)?.is_break() || last >= wanted.through {
                return Ok(ControlFlow::Break(()));
            }
            first = last.next();
        }
        if wanted.root.is_none() && first <= self.position {
            return Err(MISSING.into());
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Visits the selected events in order.
    pub fn each<E: From<Error>>(
        &self,
        wanted: Selection,
        mut visit: impl FnMut(&Record) -> Flow<E>,
    ) -> Flow<E> {
        self.each_row(wanted, |links| each_in(links, wanted, |record| visit(&record)))
    }

    fn stream(
        &self,
        root: RootNo,
        from: Position,
        order: Order,
    ) -> Result<impl Iterator<Item = Result<Row<'_>>>> {
        let start = [root.0, from.0].map(u64::to_be_bytes);
        self.streams.checked_scan(start.as_flattened(), &root.0.saturating_add(1).to_be_bytes(), order)
    }
}

/// Visits the selected events of `links`, and decodes no other.
pub fn each_in<E: From<Error>>(
    links: &[u8],
    wanted: Selection,
    mut visit: impl FnMut(Record) -> Flow<E>,
) -> Flow<E> {
    for link in Link::each(links) {
        let (link, _) = link?;
        if !wanted.overlaps(link.root, link.first, link.last()) {
            continue;
        }
        for frame in link.frames() {
            let (position, frame) = frame?;
            if wanted.overlaps(link.root, position, position)
                && visit(frame.decode(position, link.root).map_err(Error::from)?)?.is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

fn unpack(row: &[u8]) -> Result<Cow<'_, [u8]>> {
    const PLAIN: u8 = Packing::Plain as u8;
    const ZSTD: u8 = Packing::Zstd as u8;
    let malformed = Error::Damaged("a row of the log is malformed");
    match row {
        [PLAIN, links @ ..] => Ok(links.into()),
        // The row has passed its checksum, so the size that it states is the one we wrote.
        [ZSTD, packed @ ..] => match zstd::zstd_safe::get_frame_content_size(packed) {
            Ok(Some(size)) => {
                zstd::bulk::decompress(packed, size as usize).map(Cow::Owned).or(Err(malformed))
            }
            _ => Err(malformed),
        },
        _ => Err(malformed),
    }
}
