//! A projector's state over its stored table.

use crate::database::{Batch, Reading, Table, Writing};
use crate::{Error, Result};
use std::{any::Any, sync::Arc};
use whodid_events::{Position, Record};
use whodid_projections::fold::{self, Order, Overlay, RowIter, Rows};
use whodid_projections::{Projector, views};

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

/// A view: stored rows up to `cursor`, and in memory the changes from there up to `folded`.
pub(crate) struct View {
    pub spec: ViewSpec,
    table: String,
    state: Box<dyn State>,
    cursor: Position,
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
            cursor: Position::ZERO,
            folded: Position::ZERO,
            is_attached: false,
        }
    }

    /// Puts the stored rows below the changes. If those have moved on, the changes are dropped.
    pub fn attach(&mut self, reading: &Reading) -> Result<()> {
        let cursor = reading.cursor(&self.table)?;
        if cursor != self.cursor {
            (self.state, self.cursor, self.folded) = ((self.spec.empty)(), cursor, cursor);
        }
        let table =
            (cursor > Position::ZERO).then(|| reading.table(&self.table, cursor)).transpose()?.map(Arc::new);
        for (overlay, tag) in self.state.tables().into_iter().zip(0..) {
            overlay.attach(table.clone().map(|table| Arc::new(Tagged { table, tag }) as _));
        }
        self.is_attached = true;
        Ok(())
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
        for (overlay, tag) in self.state.tables().into_iter().zip(0..) {
            overlay.each_change(&mut |key, value| {
                rows.push(&[&[tag], key], value.as_ref().map(std::slice::from_ref));
                Ok(())
            })?;
        }
        Ok(Changes { table: self.table.clone(), rows, from: self.cursor, to: self.folded })
    }
}

impl View {
    /// Whether the stored rows are those of this view, which has been folded from zero.
    pub fn is_stored_in(&mut self, reading: &Reading) -> Result<bool> {
        self.changes()?.rows.is_all_of(&reading.table(&self.table, reading.cursor(&self.table)?)?)
    }
}

/// What moves a stored view from one cursor to another.
pub(crate) struct Changes {
    table: String,
    rows: Batch,
    from: Position,
    to: Position,
}

impl Changes {
    /// Does nothing if another process has moved the view meanwhile.
    pub fn write(&self, writing: &Writing) -> Result<()> {
        if writing.cursor(&self.table)? == self.from {
            writing.apply(&self.table, &self.rows)?;
            writing.set_cursor(&self.table, self.to)?;
        }
        Ok(())
    }
}

/// One of a projector's tables: the rows of its redb table whose keys start with `tag`.
struct Tagged {
    table: Arc<Table>,
    tag: u8,
}

impl Tagged {
    fn key(&self, key: &[u8]) -> Vec<u8> {
        [&[self.tag], key].concat()
    }
}

impl Rows for Tagged {
    fn get(&self, key: &[u8]) -> fold::Result<Option<Vec<u8>>> {
        Ok(self.table.get(&self.key(key))?)
    }

    fn scan(&self, start: &[u8], end: Option<&[u8]>, order: Order) -> fold::Result<RowIter<'_>> {
        let end = end.map_or(vec![self.tag + 1], |end| self.key(end));
        Ok(Box::new(self.table.checked_scan(&self.key(start), &end, order)?.map(|row| {
            let row = row?;
            Ok((row.key().get(1..).unwrap_or_default().to_vec(), row.value()?.to_vec()))
        })))
    }
}
