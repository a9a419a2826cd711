//! Pure work on file contents: lines, a lineage's own diff, patches, merges and blame.

mod blame;
mod fate;
mod lines;
mod merge;
mod patch;
mod tally;
mod weave;

pub use blame::Backtrack;
pub use fate::fate;
pub use lines::{changed_ranges, count, hunks, split};
pub use merge::merge;
pub use patch::{FilePatch, Side};
pub use tally::Tally;
pub use weave::OwnChange;
