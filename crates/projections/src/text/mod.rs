//! Pure work on file contents: lines, a lineage's own diff, and patches.

mod fate;
mod lines;
mod patch;
mod weave;

pub use fate::fate;
pub use lines::{changed_ranges, compose, count, hunks, split};
pub use patch::{FilePatch, Side};
pub use weave::OwnChange;
