//! Pure work on file contents: lines, a lineage's own diff, patches, merges and blame.

mod blame;
mod fate;
mod lines;
mod merge;
mod patch;
mod weave;

pub use blame::Backtrack;
pub use fate::fate;
pub use lines::{changed_ranges, compose, count, hunks, split};
pub use merge::merge;
pub use patch::{FilePatch, Side};
pub use weave::OwnChange;
