//! The only part of whodid that touches a workspace: the ports, and their local forms.
//!
//! This crate knows nothing of the store.

mod local;
mod provider;

pub use async_trait::async_trait;
pub use local::LocalProvider;
pub use provider::*;
