//! Why the store could not do something.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, sync::Arc};
use whodid_events::frame::DecodeError;
use whodid_projections::ViewError;

/// The result of a call on the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not do something. It names no path.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The disk refused.
    #[error("the store can't be read or written: {0}")]
    Io(Arc<io::Error>),
    /// The disk has no room.
    #[error("the disk that holds the store is full")]
    Full,
    /// The stored bytes are not what was written.
    #[error("the store is damaged: {0}")]
    Damaged(&'static str),
    /// A later release wrote the store. It is left untouched.
    #[error("the store was written by a newer release of whodid")]
    Newer,
    /// A program that is not whodid has the log open.
    #[error("another program has locked the store")]
    Locked,
    /// A copy of the store was to go in a folder that holds something.
    #[error("the folder for the copy is not empty")]
    NotEmpty,
    /// Code panicked while it used the store, as redb may on a damaged file.
    #[error("the store is damaged, or the code that used it failed")]
    Panicked,
}

/// Turns a panic into an error, since we live in someone else's process.
pub(crate) fn contain<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::Panicked.into()))
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            io::ErrorKind::UnexpectedEof => Self::Damaged("a file is cut short"),
            io::ErrorKind::InvalidData => Self::Damaged("a file is not in its format"),
            _ => Self::Io(error.into()),
        }
    }
}

impl From<redb::BackendError> for Error {
    fn from(error: redb::BackendError) -> Self {
        match error {
            redb::BackendError::Io(error) => error.into(),
            other => io::Error::other(other).into(),
        }
    }
}

impl From<redb::Error> for Error {
    fn from(error: redb::Error) -> Self {
        use redb::Error::*;
        match error {
            Io(error) => error.into(),
            DatabaseAlreadyOpen | LockProtocolMismatch => Self::Locked,
            PreviousIo | DatabaseClosed | Backend(_) | Unsupported | ValueTooLarge(_) => {
                io::Error::other(error.to_string()).into()
            }
            _ => Self::Damaged("redb can't read its file"),
        }
    }
}

macro_rules! from_redb {
    ($($error:ident),+) => {$(
        impl From<redb::$error> for Error {
            fn from(error: redb::$error) -> Self {
                redb::Error::from(error).into()
            }
        }
    )+};
}

from_redb!(DatabaseError, TransactionError, TableError, StorageError, CommitError, CursorError);

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Newer { .. } => Self::Newer,
            DecodeError::Malformed => Self::Damaged("an event is malformed"),
        }
    }
}

impl From<ViewError> for Error {
    fn from(error: ViewError) -> Self {
        match error {
            ViewError::Damaged => Self::Damaged("a row of a view is not what was written"),
            ViewError::Storage(error) => {
                error.downcast().map_or_else(|e| io::Error::other(e).into(), |own| *own)
            }
        }
    }
}

impl From<Error> for ViewError {
    fn from(error: Error) -> Self {
        Self::Storage(error.into())
    }
}
