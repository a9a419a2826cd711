//! The only part of whodid that touches a workspace: the ports, and their local forms.
//!
//! This crate knows nothing of the store.

#[cfg(feature = "git")]
mod git;
mod local;
mod probe;
mod provider;
mod tracer;

pub use async_trait::async_trait;
#[cfg(feature = "git")]
pub use git::{Git, GitHistory, LocalGit, open_repository};
#[cfg(target_os = "linux")]
pub use local::{Door, LocalWatcher, OpenDoor, Patience, Watches};
pub use local::{LocalProbe, LocalProvider, LocalTracer, take_hint};
pub use probe::*;
pub use provider::*;
pub use tracer::*;
