//! What a trace saw apart from its receipts, and what that means for a verdict.

use std::collections::BTreeSet;
use whodid_events::*;
use whodid_workspace::{Comparison, Difference};

exposed! {
    /// What a traced run did, in numbers.
    #[derive(Default)]
    pub struct TraceCounts {
        /// Receipts for changes.
        pub receipts: u64,
        /// Paths that it set out to change, and left as they were.
        pub unchanged: u64,
        /// Files that it made and removed again.
        pub transient: u64,
        /// Calls on paths in ignored folders, in Git's own folder and in scratch space.
        pub unlisted: u64,
        /// Calls that were refused.
        pub refused: u64,
        /// Calls whose path could not be told, and paths whose outcome could not.
        pub unseen: u64,
    }
}

/// What a trace saw apart from its receipts.
#[derive(Default, Clone)]
pub(crate) struct Seen {
    pub counts: TraceCounts,
    /// The paths outside the scope at which a write was stopped.
    pub stopped: BTreeSet<CanonicalPath>,
    /// The ignored folders in which it wrote.
    pub ignored: BTreeSet<CanonicalPath>,
    /// The files in those that Git tracks when the command ends.
    pub tracked: BTreeSet<CanonicalPath>,
    pub wrote_in_git: bool,
    /// Why it refused writes that the scope allows.
    pub fault: Option<Reason>,
}

impl Seen {
    /// Whether every write of the run's is known, so that any other change is somebody else's.
    pub fn is_whole(&self) -> bool {
        self.counts.unseen == 0 && self.fault.is_none()
    }

    /// Like a hook's audit, a traced run's names the ignored folders, and not what differs in them,
    /// apart from tracked files.
    pub fn without_ignored(&self, mut comparison: Comparison) -> Comparison {
        let is_ignored = |path: &CanonicalPath| {
            self.ignored.contains(path) || path.ancestors().any(|folder| self.ignored.contains(&folder))
        };
        if !self.ignored.is_empty() {
            comparison
                .differences
                .retain(|Difference { path, .. }| self.tracked.contains(path) || !is_ignored(path));
        }
        let skipped = self.ignored.iter().map(|folder| (UnseenKind::Ignored, Some(folder.clone())));
        comparison.unseen.extend(skipped.chain((!self.is_whole()).then_some((UnseenKind::Untraced, None))));
        comparison.in_order()
    }
}
