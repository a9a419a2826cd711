//! What a comparison of the workspace saw. It names no writer.

use crate::exposure::{Boundary, Expose, Field};
use crate::{LogicalPath, Position, Target, words};
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;

/// The workspace was compared with its state before an opaque call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audited {
    /// The position at which the call opened.
    pub call: Position,
    /// The first paths that differed, and that no receipt explains.
    pub seen: Vec<Target>,
    /// How many such paths there are.
    pub count: u64,
    /// What was not looked at: the first few places of each kind.
    pub unseen: Vec<(UnseenKind, Option<LogicalPath>)>,
}

impl Audited {
    /// Whether it saw all that it sets out to see.
    pub fn is_complete(&self) -> bool {
        !self.unseen.iter().any(|(kind, _)| kind.is_gap())
    }
}

words! {
    /// Why an audit did not look at something.
    pub enum UnseenKind {
        /// The scan ran past its budget, now or a short while ago.
        Budget = "budget",
        /// The state before the call was not saved, or was lost.
        NoBaseline = "no_baseline",
        /// A folder can't be read.
        Unreadable = "unreadable",
        /// Git's HEAD or index can't be read.
        Git = "git",
        /// A folder is ignored, or is the kernel's own.
        Ignored = "ignored_folder",
        /// Nothing outside the workspace is watched.
        Outside = "outside_workspace",
        /// A change that was undone before the end leaves no difference.
        Undone = "undone_changes",
        /// A traced process made calls whose effects could not be told.
        Untraced = "untraced_calls",
    }
}

impl UnseenKind {
    /// Whether it makes an audit incomplete. The other kinds are limits of every audit.
    pub fn is_gap(self) -> bool {
        matches!(self, Self::Budget | Self::NoBaseline | Self::Unreadable | Self::Git)
    }

    /// The same in plain words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Budget => "too many files to scan within the limits",
            Self::NoBaseline => "the earlier state was not saved",
            Self::Unreadable => "a folder can't be read",
            Self::Git => "Git's HEAD or index can't be read",
            Self::Ignored => "a skipped folder",
            Self::Outside => "files outside the workspace",
            Self::Undone => "changes undone before the end",
            Self::Untraced => "what some of the traced calls changed",
        }
    }
}

/// A path that an audit saw. It may be anybody's work, so it is never exported or shared.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SeenPath(pub LogicalPath);

impl Expose for SeenPath {
    const FIELD: Field = Field::Summary;

    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.expose(boundary, serializer)
    }
}

impl fmt::Display for SeenPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for SeenPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SeenPath({})", crate::exposure::REDACTED)
    }
}

impl PartialEq<&str> for SeenPath {
    fn eq(&self, text: &&str) -> bool {
        self.0 == *text
    }
}
