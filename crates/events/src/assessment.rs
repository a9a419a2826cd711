//! The words for what is true of a resource or a root now.

use crate::words;

words! {
    /// What a lineage did to a resource, from its first state to its last.
    pub enum Net {
        /// Created.
        Added = "added",
        /// Changed.
        Modified = "modified",
        /// Removed.
        Deleted = "deleted",
        /// Either end of a move.
        Moved = "moved",
        /// Put in the trash.
        Trashed = "trashed",
        /// Changed, then brought back to its first state.
        Reverted = "reverted",
        /// Created, then gone.
        Transient = "transient",
        /// Nothing was applied.
        Unchanged = "unchanged",
        /// The result was not seen.
        Unknown = "unknown",
    }
}

words! {
    /// How a resource departs from a lineage's receipts.
    pub enum ConflictKind {
        /// It differs now from the last receipt.
        Overwritten = "overwritten",
        /// Another writer came between two receipts.
        Interleaved = "interleaved",
        /// It can't be checked.
        Unreadable = "unreadable",
    }
}

words! {
    /// What another writer left of a lineage's lines, from best to worst.
    pub enum Lines {
        /// All are there.
        Intact = "intact",
        /// They differ only in whitespace.
        Whitespace = "whitespace",
        /// Some are gone.
        Gone = "gone",
    }
}

words! {
    /// Whether contents are at hand for a diff or an undo, from best to worst.
    pub enum Evidence {
        /// There is no content to keep.
        None = "none",
        /// It is at hand.
        Available = "available",
        /// It was too large to keep.
        Oversized = "oversized",
        /// It is not text, and was not kept.
        Binary = "binary",
        /// It was kept, and its time ran out.
        Expired = "expired",
        /// It was withheld or lost.
        Unavailable = "unavailable",
    }
}

words! {
    /// How a change is known, from strongest to weakest.
    pub enum Confidence {
        /// The ledger wrote it.
        Performed = "performed",
        /// The kernel named the process.
        Traced = "traced",
        /// The bytes match what the tool said it wrote.
        Verified = "verified",
        /// The tool named the path, which was read before and after.
        Declared = "declared",
        /// A transcript or a remote tool said so.
        Reported = "reported",
    }
}

words! {
    /// How much of a root was recorded.
    pub enum Mode {
        /// All of it, from its start.
        Full = "full",
        /// Recording began late, or has a gap.
        Partial = "partial",
        /// It was imported, or ran on an engine without the ledger.
        Legacy = "legacy",
    }
}
