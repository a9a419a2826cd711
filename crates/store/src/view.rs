//! A projector's state over its stored table.

use crate::database::{Batch, Reading, Stamp, Table, Writing};
use crate::filter::KeyFilter;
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
    table: String,
    state: Box<dyn State>,
    stored: Stamp,
    pub folded: Position,
    pub is_attached: bool,
    /// If this view has itself spilled all that is stored under a stamp: that, and those keys.
    spilled: Option<(Stamp, Arc<KeyFilter>)>,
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
            spilled: None,
        }
    }

    /// Puts the stored rows below the changes. If those have moved on, the changes are dropped.
    pub fn attach(&mut self, reading: &Reading) -> Result<()> {
        let stored @ Stamp { cursor, .. } = reading.stamp(&self.table)?;
        if stored != self.stored {
            self.start_over(stored);
        }
        self.spilled.take_if(|(stamp, _)| *stamp != stored);
        let filter = self.spilled.as_ref().map(|(_, filter)| filter);
        let table =
            (cursor > Position::ZERO).then(|| reading.table(&self.table, cursor)).transpose()?.map(Arc::new);
        for (overlay, tag) in self.state.tables().into_iter().zip(0..) {
            let tagged = |table| Arc::new(Tagged { table, tag, filter: filter.cloned() }) as _;
            overlay.attach(table.clone().map(tagged));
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
        let rows = encode(&mut *self.state, |_| Ok(()))?;
        Ok(Changes { table: self.table.clone(), rows, from: self.stored, to: self.folded })
    }

    /// Like writing its [`changes`](Self::changes), without a second copy of them all in memory. The
    /// view is then empty. If it `goes_on` over what it has stored, it notes those keys.
    pub fn flush(&mut self, writing: &Writing, goes_on: bool) -> Result<()> {
        let mut state = std::mem::replace(&mut self.state, (self.spec.empty)());
        let (from, to) = (self.stored, self.folded);
        let earlier = self.spilled.take().map(|(_, filter)| Arc::unwrap_or_clone(filter));
        self.start_over(from);
        if writing.stamp(&self.table)? != from {
            return Ok(());
        }
        let mut filter =
            earlier.or_else(|| (goes_on && from.cursor == Position::ZERO).then(KeyFilter::default));
        let mut store = |rows: &Batch| {
            if let Some(filter) = &mut filter {
                rows.rows().for_each(|(key, _)| filter.add(key));
            }
            writing.apply(&self.table, rows)
        };
        let rest = encode(&mut *state, |rows| {
            if rows.size() >= PART {
                store(rows)?;
                rows.clear();
            }
            Ok(())
        })?;
        store(&rest)?;
        self.spilled = filter.map(|filter| (from.moved_to(to), filter.into()));
        writing.set_cursor(&self.table, to)
    }

    fn start_over(&mut self, stored: Stamp) {
        self.state = (self.spec.empty)();
        self.stored = stored;
        self.folded = stored.cursor;
        self.is_attached = false;
    }
}

/// The changed rows of `state` in key order, less those that `drain` takes after each.
fn encode(state: &mut dyn State, mut drain: impl FnMut(&mut Batch) -> Result<()>) -> Result<Batch> {
    let mut rows = Batch::default();
    for (overlay, tag) in state.tables().into_iter().zip(0..) {
        overlay.each_change(&mut |key, value| {
            rows.push(&[&[tag], key], value.as_ref().map(std::slice::from_ref));
            Ok(drain(&mut rows)?)
        })?;
    }
    Ok(rows)
}

/// What moves a stored view from one cursor to another.
pub(crate) struct Changes {
    table: String,
    pub rows: Batch,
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
    table: Arc<Table>,
    tag: u8,
    filter: Option<Arc<KeyFilter>>,
}

impl Tagged {
    fn key(&self, key: &[u8]) -> Vec<u8> {
        [&[self.tag], key].concat()
    }
}

impl Rows for Tagged {
    fn get(&self, key: &[u8]) -> fold::Result<Option<Vec<u8>>> {
        let key = self.key(key);
        if self.filter.as_ref().is_some_and(|filter| !filter.may_hold(&key)) {
            return Ok(None);
        }
        Ok(self.table.get(&key)?)
    }

    fn scan(&self, start: &[u8], end: Option<&[u8]>, order: Order) -> fold::Result<RowIter<'_>> {
        let end = end.map_or(vec![self.tag + 1], |end| self.key(end));
        Ok(Box::new(self.table.checked_scan(&self.key(start), &end, order)?.map(|row| {
            let row = row?;
            Ok((row.key().get(1..).unwrap_or_default().to_vec(), row.value()?.to_vec()))
        })))
    }
}
