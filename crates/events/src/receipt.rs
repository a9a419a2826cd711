//! The record of one resource in one operation.

use crate::{Confidence, State, Summary, Target, words};
use serde::{Deserialize, Serialize};

/// A resource as an operation declares it, before anything changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    /// Its names.
    pub target: Target,
    /// What is done.
    pub verb: Verb,
    /// Its part in that.
    pub role: Role,
    /// The state it was in.
    pub before: State,
    /// In an intent, the state it should reach. In a receipt, the state it reached.
    pub after: State,
    /// The other end of a move, or the place in the trash.
    pub peer: Option<Box<Target>>,
    /// The host's link to the artifact that owns a file which is not copied.
    pub artifact: Option<Summary>,
}

impl Resource {
    /// A resource that is in `state`, and stays in it.
    pub fn new(target: Target, verb: Verb, role: Role, state: State) -> Self {
        Self { target, verb, role, before: state.clone(), after: state, peer: None, artifact: None }
    }
}

/// What became of one declared resource. It never changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The resource, with the state it reached.
    pub resource: Resource,
    /// How it ended.
    pub outcome: Outcome,
    /// How that is known.
    pub confidence: Confidence,
    /// The lines that changed, where both sides were seen as text.
    pub hunks: Option<Vec<Hunk>>,
    /// Another writer changed the file while the operation was open. The states leave that out.
    pub disturbed: bool,
}

impl Receipt {
    /// A receipt for a resource that was left as it was.
    pub fn untouched(resource: Resource, outcome: Outcome, confidence: Confidence) -> Self {
        let resource = Resource { after: resource.before.clone(), ..resource };
        Self { resource, outcome, confidence, hunks: None, disturbed: false }
    }

    /// Whether the resource changed, or may have.
    pub fn is_change(&self) -> bool {
        let Resource { before, after, .. } = &self.resource;
        match self.outcome {
            Outcome::Applied | Outcome::Partial | Outcome::Interrupted => !before.is_same(after),
            Outcome::Failed => before != after && !before.is_same(after),
            Outcome::Pending | Outcome::Denied | Outcome::Aborted | Outcome::NotStarted => false,
        }
    }
}

/// A run of changed lines. The log holds these ranges, never the lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunk {
    /// The zero-based line of the old content at which the run starts.
    pub start: u32,
    /// Lines taken out there.
    pub removed: u32,
    /// Lines put in their place.
    pub added: u32,
}

words! {
    /// What an operation does to a resource.
    pub enum Verb {
        /// Creates or replaces a file.
        Write = "write",
        /// Replaces text in a file.
        Edit = "edit",
        /// Applies a patch to a file.
        Patch = "patch",
        /// Reformats a file.
        Format = "format",
        /// Creates a folder.
        Mkdir = "mkdir",
        /// Renames.
        Move = "move",
        /// Removes.
        Delete = "delete",
        /// Moves to the trash.
        Trash = "trash",
        /// Brings back from the trash.
        Restore = "restore",
        /// Creates a symbolic link.
        Symlink = "symlink",
        /// Changes permission bits.
        Chmod = "chmod",
    }
}

words! {
    /// A resource's part in an operation.
    pub enum Role {
        /// The thing acted on.
        Target = "target",
        /// Where a move starts.
        Source = "source",
        /// Where a move ends.
        Destination = "destination",
        /// A missing folder that had to be created.
        ImplicitParent = "implicit_parent",
        /// A file that a formatter changes on the side.
        Formatter = "formatter",
    }
}

words! {
    /// How an operation, a call or one resource ended.
    pub enum Outcome {
        /// It is still open.
        Pending = "pending",
        /// It was done.
        Applied = "applied",
        /// Some of it was done.
        Partial = "partial",
        /// It failed, possibly after changing bytes.
        Failed = "failed",
        /// The gate refused it.
        Denied = "denied",
        /// It was given up with nothing changed.
        Aborted = "aborted",
        /// No result ever came.
        Interrupted = "interrupted",
        /// An earlier resource of its operation failed.
        NotStarted = "not_started",
    }
}
