//! A projector's state over its stored table.

use crate::database::{Batch, Reading, Stamp, Writing};
use crate::{Error, Result};
use std::{any::Any, sync::Arc};
use whodid_events::{Position, Record};
use whodid_projections::fold::{self, Order, Overlay, RowIter, Rows};
use whodid_projections::{Projector, views};

/// A flush encodes so many bytes of rows at a time.
const PART: usize = 256 << 10;

/// A projector, named without its type.
#[derive(Debug, Clone, Copy)]
pub struct ViewSpec {
    /// The projector's name.
    pub name: &'static str,
    /// The projector's version.
    pub version: u32,
    empty: fn() -> Box<dyn State>,
}

impl ViewSpec {
    /// Names `P`.
    pub fn of<P: Projector>() -> Self {
        Self { name: P::NAME, version: P::VERSION, empty: || Box::new(Arc::new(P::default())) }
    }

    /// whodid's own projectors.
    pub fn built_in() -> Vec<Self> {
        vec![
            Self::of::<views::NetState>(),
            Self::of::<views::Gate>(),
            Self::of::<views::Conflicts>(),
            Self::of::<views::EvidenceIndex>(),
            Self::of::<views::History>(),
            Self::of::<views::Lineage>(),
            Self::of::<views::Calls>(),
        ]
    }

    /// whodid's own projectors that are too seldom read for checkpoints to keep them current.
    pub fn on_demand() -> Vec<Self> {
        vec![Self::of::<views::Committable>()]
    }

    /// The version is in the table's name, so two releases can share a store.
    pub(crate) fn table(&self) -> String {
        format!("view/{}/{}", self.name, self.version)
    }
}

/// A projector's state. Readers hold it by `Arc`; one that is still held is copied before a change.
trait State: Any + Send {
    fn tables(&mut self) -> Vec<&mut dyn Overlay>;
    fn fold(&mut self, record: &Record) -> fold::Result<()>;
}

impl<P: Projector> State for Arc<P> {
    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        Arc::make_mut(self).tables()
    }

    fn fold(&mut self, record: &Record) -> fold::Result<()> {
        Arc::make_mut(self).fold(record)
    }
}

/// A view: the rows that were `stored`, and in memory the changes from there up to `folded`.
pub(crate) struct View {
    pub spec: ViewSpec,
    pub table: String,
    state: Box<dyn State>,
    pub stored: Stamp,
    pub folded: Position,
    pub is_attached: bool,
}

impl View {
    /// An empty view, kept in the table `table`.
    pub fn new(spec: ViewSpec, table: String) -> Self {
        Self {
            spec,
            table,
            state: (spec.empty)(),
            stored: Stamp::default(),
            folded: Position::ZERO,
            is_attached: false,
        }
    }

    /// Puts the stored rows below the changes. If those have moved on, the changes are dropped.
    pub fn attach(&mut self, reading: &Reading) -> Result<()> {
        let stored = reading.stamp(&self.table)?;
        if stored != self.stored {
            self.start_over(stored);
        }
        self.stand_on(self.stored_rows(reading)?);
        Ok(())
    }

    /// Drops the changes, and returns the stored rows.
    pub fn start_over_on(&mut self, reading: &Reading) -> Result<Option<Arc<dyn Rows>>> {
        self.start_over(reading.stamp(&self.table)?);
        self.stored_rows(reading)
    }

    fn stored_rows(&self, reading: &Reading) -> Result<Option<Arc<dyn Rows>>> {
        let cursor = self.stored.cursor;
        (cursor > Position::ZERO).then(|| Ok(Arc::new(reading.table(&self.table, cursor)?) as _)).transpose()
    }

    /// Puts `rows` below the changes.
    pub fn stand_on(&mut self, rows: Option<Arc<dyn Rows>>) {
        for (overlay, tag) in self.state.tables().into_iter().zip(0..) {
            overlay.attach(rows.clone().map(|rows| Arc::new(Tagged { rows, tag }) as _));
        }
        self.is_attached = true;
    }

    /// Lets go of the stored rows, which would keep redb from using their pages again.
    pub fn detach(&mut self) {
        if std::mem::take(&mut self.is_attached) {
            self.state.tables().into_iter().for_each(|overlay| overlay.attach(None));
        }
    }

    pub fn fold(&mut self, record: &Record) -> Result<()> {
        if record.position > self.folded {
            self.state.fold(record)?;
            self.folded = record.position;
        }
        Ok(())
    }

    pub fn state<P: Projector>(&self) -> Result<Arc<P>> {
        let state = (&*self.state as &dyn Any).downcast_ref().cloned();
        state.ok_or(Error::Damaged("two projectors share a name and a version"))
    }

    /// About how many bytes of memory the changes take.
    pub fn weight(&mut self) -> usize {
        self.state.tables().iter().map(|overlay| overlay.weight()).sum()
    }

    pub fn changes(&mut self) -> Result<Changes> {
        let mut rows = Batch::default();
        self.each_change(|key, value| {
            rows.push(&[key], value.as_ref().map(std::slice::from_ref));
            Ok(())
        })?;
        Ok(Changes { table: self.table.clone(), rows, from: self.stored, to: self.folded })
    }

    /// Gives each changed row in key order, and frees them. The view must then start over.
    pub fn drain(&mut self, put: impl FnMut(&[u8], Option<&[u8]>) -> Result<()>) -> Result<()> {
        self.each_change(put)?;
        self.state = (self.spec.empty)();
        Ok(())
    }

    fn each_change(&mut self, mut put: impl FnMut(&[u8], Option<&[u8]>) -> Result<()>) -> Result<()> {
        for (overlay, tag) in self.state.tables().into_iter().zip(0..) {
            let mut tagged = vec![tag];
            overlay.each_change(&mut |key, value| {
                tagged.truncate(1);
                tagged.extend_from_slice(key);
                Ok(put(&tagged, value)?)
            })?;
        }
        Ok(())
    }

    /// Like writing its [`changes`](Self::changes), without a second copy of them all in memory.
    pub fn flush(&mut self, writing: &Writing) -> Result<()> {
        self.store(writing, |view| {
            let (table, mut rows) = (view.table.clone(), Batch::default());
            view.drain(|key, value| {
                rows.push(&[key], value.as_ref().map(std::slice::from_ref));
                if rows.size() >= PART {
                    writing.apply(&table, &rows)?;
                    rows.clear();
                }
                Ok(())
            })?;
            writing.apply(&table, &rows)
        })
    }

    /// Has `write` bring the table up to what is folded, unless another process has moved or
    /// rebuilt it meanwhile. Either way, drafts over its earlier states are dropped.
    pub fn store(&mut self, writing: &Writing, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if writing.stamp(&self.table)? == self.stored {
            write(self)?;
            writing.set_cursor(&self.table, self.folded)?;
        }
        let current = draft(&self.table, writing.stamp(&self.table)?, "");
        let any = format!("{}/{DRAFT}/", self.table);
        writing.drop_tables(|name| name.starts_with(&any) && !name.starts_with(&current))
    }

    /// The name of a table that is of use only while the stored rows stay as they are.
    pub fn draft(&self, name: &str) -> String {
        draft(&self.table, self.stored, name)
    }

    fn start_over(&mut self, stored: Stamp) {
        self.state = (self.spec.empty)();
        self.stored = stored;
        self.folded = stored.cursor;
        self.is_attached = false;
    }
}

const DRAFT: &str = "draft";

fn draft(table: &str, stamp: Stamp, name: &str) -> String {
    format!("{table}/{DRAFT}/{}/{name}", stamp.name())
}

/// What moves a stored view from one cursor to another.
pub(crate) struct Changes {
    table: String,
    rows: Batch,
    from: Stamp,
    to: Position,
}

impl Changes {
    /// Does nothing if another process has moved or rebuilt the view meanwhile.
    pub fn write(&self, writing: &Writing) -> Result<()> {
        if writing.stamp(&self.table)? == self.from {
            writing.apply(&self.table, &self.rows)?;
            writing.set_cursor(&self.table, self.to)?;
        }
        Ok(())
    }
}

/// One of a projector's tables: the rows of its redb table whose keys start with `tag`.
struct Tagged {
    rows: Arc<dyn Rows>,
    tag: u8,
}

impl Tagged {
    fn key(&self, key: &[u8]) -> Vec<u8> {
        [&[self.tag], key].concat()
    }
}

impl Rows for Tagged {
    fn get(&self, key: &[u8]) -> fold::Result<Option<Vec<u8>>> {
        self.rows.get(&self.key(key))
    }

    fn scan(&self, start: &[u8], end: Option<&[u8]>, order: Order) -> fold::Result<RowIter<'_>> {
        let end = end.map_or(vec![self.tag + 1], |end| self.key(end));
        Ok(Box::new(self.rows.scan(&self.key(start), Some(&end), order)?.map(|row| {
            let (mut key, value) = row?;
            key.remove(0);
            Ok((key, value))
        })))
    }
}
