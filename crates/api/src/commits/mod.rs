//! Commits: which call can create one, and which sessions and edits each is linked to.

mod intent;
mod lane;
mod linked;
mod opened;
mod query;
mod related;
mod repository;
mod script;
mod timeline;
mod view;

pub use query::CommitRequest;
pub use related::*;
pub use timeline::*;
pub use view::*;
pub use whodid_projections::commits::{LinkConfidence, LinkKind, LinkStrength};
