//! What a comparison of the workspace saw, and what a guarded run made of it. Neither names a writer.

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

/// A guarded run got its verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judged {
    /// The position at which its command opened.
    pub call: Position,
    /// The verdict.
    pub verdict: Verdict,
    /// Why.
    pub reason: Reason,
    /// The first paths at fault.
    pub paths: Vec<LogicalPath>,
    /// The command's exit status, if it ran.
    pub exit: Option<i32>,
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

words! {
    /// How a guarded run stands against its scope.
    pub enum Verdict {
        /// Nothing outside the scope was seen to change.
        Clean = "clean",
        /// A change outside the scope is shown to be the run's.
        Violation = "violation",
        /// Something outside the scope changed. Its writer is unknown, or is another session.
        Unattributed = "unattributed",
        /// Preflight did not let the command start.
        Refused = "refused",
        /// Too little was seen to tell.
        Incomplete = "incomplete",
    }
}

words! {
    /// Why a guarded run got its verdict.
    pub enum Reason {
        /// Every change that was seen lies in the scope, or is tolerated.
        WithinScope = "within_scope",
        /// The run has no scope, so every change is allowed.
        NoScope = "no_scope",
        /// The run owned up to a path outside the scope.
        WroteOutside = "wrote_outside_scope",
        /// A path outside the scope differs.
        ChangedOutside = "changed_outside_scope",
        /// The workspace is no Git worktree.
        NotGit = "not_a_git_worktree",
        /// Git's state can't be read, so the scope is not known to be clean.
        GitUnreadable = "git_unreadable",
        /// The scope had uncommitted changes.
        DirtyScope = "dirty_scope",
        /// The audit has a gap.
        AuditIncomplete = "audit_incomplete",
        /// The run has not been validated.
        NotValidated = "not_validated",
        /// Tracing shows that every change outside the scope is somebody else's.
        OwnWritesWithinScope = "own_writes_within_scope",
        /// The run set out to write outside the scope, and was stopped.
        StoppedOutside = "stopped_outside_scope",
        /// The kernel can't trace.
        CannotTrace = "cannot_trace",
        /// The run is inside a trace that it can't join.
        TracedAlready = "traced_already",
        /// Traced writes were refused, because a budget had no room for their receipts.
        BudgetSpent = "budget_spent",
        /// Traced writes were refused or lost, because they could not be recorded.
        TraceFailed = "trace_failed",
    }
}

impl Reason {
    /// The verdict that it leads to.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::WithinScope | Self::NoScope | Self::OwnWritesWithinScope => Verdict::Clean,
            Self::WroteOutside | Self::StoppedOutside => Verdict::Violation,
            Self::ChangedOutside => Verdict::Unattributed,
            Self::NotGit
            | Self::GitUnreadable
            | Self::DirtyScope
            | Self::CannotTrace
            | Self::TracedAlready => Verdict::Refused,
            Self::AuditIncomplete | Self::NotValidated | Self::BudgetSpent | Self::TraceFailed => {
                Verdict::Incomplete
            }
        }
    }

    /// The same in plain words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::WithinScope => "no change seen outside the scope",
            Self::NoScope => "no scope was given, so every change is allowed",
            Self::WroteOutside => "the run wrote outside its scope",
            Self::ChangedOutside => "files outside the scope changed while the command ran",
            Self::NotGit => "this folder is not in a Git worktree",
            Self::GitUnreadable => "Git's HEAD or index can't be read",
            Self::DirtyScope => "the scope has uncommitted changes",
            Self::AuditIncomplete => "the audit could not see everything",
            Self::NotValidated => "the run has not been validated",
            Self::OwnWritesWithinScope => "only other writers changed files outside the scope",
            Self::StoppedOutside => "the run tried to write outside its scope, and was stopped",
            Self::CannotTrace => "this system can't trace a command",
            Self::TracedAlready => "this process is traced already, and the run can't join that trace",
            Self::BudgetSpent => "writes were refused, because a budget has no room to record them",
            Self::TraceFailed => "the trace could not be recorded, so later writes were refused",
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
