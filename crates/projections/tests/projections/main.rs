//! The pure parts, apart from any store.

mod table;
mod text;
