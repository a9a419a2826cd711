//! What to undo, and what came of it.

use crate::UnknownCall;
use std::path::PathBuf;
use whodid_events::*;

/// What to take back, and how.
#[derive(Debug, Clone, Default)]
pub struct UndoRequest {
    /// Which of the lineage's operations.
    pub extent: Extent,
    /// Only these files and folders; none for all. A relative path starts at the workspace. Either
    /// end of a move stands for both.
    pub paths: Vec<PathBuf>,
    /// Whether to do the rest when some of it can't be done.
    pub partial: bool,
    /// Whether only to plan, and return the patch.
    pub dry_run: bool,
}

/// Which of a lineage's operations to take back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    /// All of them.
    #[default]
    All,
    /// The one that this position names, or whose receipts are at it.
    Operation(Position),
    /// Those that ended after this position.
    After(Position),
}

impl Extent {
    /// Whether it takes in work that began and ended at these positions.
    pub(super) fn covers(self, began: Position, ended: Position) -> bool {
        match self {
            Self::All => true,
            Self::Operation(position) => position == began || position == ended,
            Self::After(position) => ended > position,
        }
    }
}

exposed! {
    /// What an undo did, or in a dry run would do.
    #[must_use = "an undo may have been refused"]
    pub struct Undo {
        /// The session whose work it takes back.
        pub session: SessionId,
        /// How far it got.
        pub status: UndoStatus,
        /// Whether it was only planned.
        pub dry_run: bool,
        /// The session that holds its receipts. Undoing that session undoes the undo.
        pub recorded_as: Option<SessionId>,
        /// The paths that it changed. None if it was refused.
        pub restored: Vec<LogicalPath>,
        /// What it can't take back.
        pub refused: Vec<Refusal>,
        /// Folders that the lineage made, and that stay because they are not empty.
        pub kept: Vec<LogicalPath>,
        /// Files that went to the trash, because their content can't be kept as evidence.
        pub trashed: Vec<LogicalPath>,
        /// Files whose replaced content can't be kept as evidence, so that nothing brings it back.
        pub irreversible: Vec<LogicalPath>,
        /// Work of the lineage that may have changed files, and has no receipts to take back.
        pub not_covered: Vec<NotCovered>,
        /// In a dry run, the patch of all that can be done, for files that can be kept as evidence.
        /// It crosses only [`Boundary::Detail`](crate::Boundary).
        pub patch: Option<PatchText>,
    }

    /// Something that an undo can't take back.
    pub struct Refusal {
        /// The path; `.` where the reason holds for the whole workspace.
        pub path: LogicalPath,
        /// Why.
        pub reason: Obstacle,
        /// For an overlap, the session whose receipt made it. `None` means that the writer is unknown.
        pub by: Option<SessionId>,
    }

    /// Work that has no receipts to take back.
    pub struct NotCovered {
        /// Which kind.
        pub kind: Uncovered,
        /// For an unknown call, the call.
        pub call: Option<UnknownCall>,
    }
}

words! {
    /// How far an undo got.
    pub enum UndoStatus {
        /// Everything that receipts record is taken back.
        Done = "done",
        /// Some of it is, as was asked for.
        Partial = "partial",
        /// Nothing was written.
        Refused = "refused",
    }
}

words! {
    /// A kind of work that has no receipts.
    pub enum Uncovered {
        /// A call whose effects on files are not known.
        UnknownCall = "unknown_call",
        /// Whatever happened while the root was not being recorded.
        Unrecorded = "unrecorded",
    }
}

words! {
    /// Why an undo can't take something back.
    pub enum Obstacle {
        /// Another writer has changed the same lines or the next ones, or has taken the place.
        Overlap = "overlap",
        /// The content that it needs has expired.
        Expired = "expired",
        /// That content was too large to keep.
        Oversized = "oversized",
        /// That content is not text, and was not kept.
        Binary = "binary",
        /// That content was withheld or lost.
        Unavailable = "unavailable",
        /// What an operation found or left there was not seen.
        Unseen = "unseen",
        /// A FIFO, a socket or a device was there, which an undo can't make.
        Special = "special",
        /// The path can't be read, or one of its folders is now a link.
        Unreadable = "unreadable",
        /// The path lies outside the lineage's workspaces and every granted folder.
        Outside = "outside",
        /// The path is part of Git's own folder.
        Git = "git",
        /// The workspace that held the path is gone.
        WorkspaceGone = "workspace_gone",
        /// An operation changed more below this folder than it lists.
        Unlisted = "unlisted",
        /// The path differed while an unknown call ran.
        UnknownCall = "unknown_call",
        /// An unknown call has no complete audit, so any path may have differed while it ran.
        Unaudited = "unaudited",
        /// The request names a path for which the chosen operations have no change.
        NotChanged = "not_changed",
        /// The lineage has a call or an operation open.
        CallOpen = "call_open",
        /// Another branch is checked out.
        OtherBranch = "other_branch",
        /// A rebase is under way.
        Rebase = "rebase",
    }
}

impl Obstacle {
    /// Whether it stops a partial undo too.
    pub fn stops_everything(self) -> bool {
        matches!(self, Self::CallOpen | Self::OtherBranch | Self::Rebase)
    }

    /// Why content in this state of evidence could not be had.
    pub(super) fn of_evidence(evidence: Evidence) -> Self {
        match evidence {
            Evidence::Expired => Self::Expired,
            Evidence::Oversized => Self::Oversized,
            Evidence::Binary => Self::Binary,
            Evidence::None | Evidence::Available | Evidence::Unavailable => Self::Unavailable,
        }
    }
}
