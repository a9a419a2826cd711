//! The one fold mechanism.
//!
//! A projector keeps its state in [`Table`]s. Each is an overlay of changes on stored rows.
//! Flushed, the overlay is the live view. Over no rows, it is a rebuild or time travel. Left
//! unflushed, it is the log's tail.

mod ancestry;
mod changes;
mod key;
mod table;

pub use ancestry::Ancestry;
pub use key::{Encode, Like, Prefix, Span, StartsWith, TableKey};
pub use table::{Order, Overlay, RowIter, Rows, Table};

use whodid_events::Record;

/// A pure fold of events into a view.
pub trait Projector: Default + Clone + Send + Sync + 'static {
    /// Names the view in the store.
    const NAME: &'static str;
    /// Raise it when the fold or the tables change. The view is then built again when first read.
    const VERSION: u32;

    /// Every table, always in the same order.
    fn tables(&mut self) -> Vec<&mut dyn Overlay>;

    /// Takes in one event. It may read only `record` and this projector's own tables.
    fn fold(&mut self, record: &Record) -> Result<()>;
}

/// A view's stored rows could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    /// A row is not what was written.
    #[error("a row of a view is damaged")]
    Damaged,
    /// The storage below failed.
    #[error(transparent)]
    Storage(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of reading or folding a view.
pub type Result<T> = std::result::Result<T, ViewError>;
