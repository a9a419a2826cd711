//! Git repositories, read through gix.

mod open;

pub use open::open_repository;
