//! The pure parts, apart from any store.

mod text;
