//! How a guarded run stands against its scope, and why.

use crate::{LogicalPath, Position, words};
use serde::{Deserialize, Serialize};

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
