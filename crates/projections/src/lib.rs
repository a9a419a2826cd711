//! Pure folds over whodid's events, and pure joins over their views.
//!
//! This crate knows nothing of redb, files or clocks, and no projector reads another's state.

pub mod commits;
pub mod fold;
pub mod text;
pub mod views;

pub use fold::{Projector, Result, ViewError};
