//! Commits: which call can create one, and which sessions and edits each is linked to.

mod gather;
mod intent;
mod linked;
mod query;
mod script;
mod timeline;
mod view;

pub use query::CommitRequest;
pub use timeline::*;
pub use view::*;
pub use whodid_projections::commits::{LinkConfidence, LinkKind, LinkStrength};
