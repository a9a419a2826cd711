//! Everything that the log can say.
//!
//! The order of fields and variants here is the stored format. To change an event, give it a new
//! version and an upcast in [`frame`](crate::frame).

use crate::*;
use serde::{Deserialize, Serialize};

/// An event at its place in the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// Its place in the store's order.
    pub position: Position,
    /// The stream it belongs to.
    pub root: RootNo,
    /// The session it speaks of.
    pub session: SessionNo,
    /// When it happened.
    pub time: Time,
    /// Its stored size in bytes.
    pub size: u32,
    /// What happened.
    pub event: Event,
}

frame::events! {
    /// A session began.
    Started = 1,
    /// A session's state changed.
    StateChanged = 2,
    /// A session's workspace has another branch checked out.
    BranchChanged = 3,
    /// Something may have happened unrecorded.
    Gap = 4,
    /// Recording stopped or resumed.
    Epoch = 5,
    /// An operation is about to change files.
    Intended = 6,
    /// An operation ended.
    Settled = 7,
    /// One more request was denied, past the bound for recording denials in full.
    DenialCounted = 8,
    /// An opaque call began.
    CallOpened = 9,
    /// An opaque call ended.
    CallClosed = 10,
    /// A resource was compared with the disk, and its assessment changed.
    Observed = 11,
    /// The root's evidence up to here is no longer kept.
    EvidenceExpired = 12,
    /// A root was deleted. This is the only event of its stream.
    Forgotten = 13,
    /// The workspace was compared with its state before an opaque call.
    Audited = 14,
    /// A guarded run got its verdict.
    Judged = 15,
}

impl Event {
    /// The resources that this event declares or has receipts for, in order.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        let (declared, receipts): (&[_], &[_]) = match self {
            Self::Intended(intent) => (&intent.resources, &[]),
            Self::Settled(settled) => (&[], &settled.receipts),
            _ => (&[], &[]),
        };
        declared.iter().chain(receipts.iter().map(|receipt| &receipt.resource))
    }
}

/// A session began.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Started {
    /// The host's name for it.
    pub id: SessionId,
    /// Where it works.
    pub workspace: Workspace,
    /// What it is about.
    pub title: Option<Summary>,
    /// On whose behalf it acts.
    pub origin: Origin,
    /// Its place in a lineage.
    pub descent: Descent,
}

/// A session's place in a lineage.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Descent {
    /// Nothing spawned it.
    Root {
        /// How much of it is recorded, as known at its start.
        mode: Mode,
        /// What stays of archived and deleted children.
        retention: Retention,
        /// The session it was forked from. It inherits nothing.
        forked_from: Option<SessionId>,
    },
    /// Another session spawned it.
    Child {
        /// That session.
        parent: SessionNo,
        /// How.
        edge: Edge,
    },
}

/// The folder in which a session works.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    /// The Git top level if there is one, else the folder itself.
    pub folder: CanonicalPath,
    /// The Git folder that all worktrees of the repository share.
    pub repository: Option<CanonicalPath>,
    /// The branch that is checked out.
    pub branch: Option<Name>,
}

impl Workspace {
    /// What the sessions of one repository have in common, whatever their worktree.
    pub fn project(&self) -> &CanonicalPath {
        self.repository.as_ref().unwrap_or(&self.folder)
    }
}

/// A session's state changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateChanged {
    /// The new state.
    pub state: SessionState,
}

/// A session's workspace has another branch checked out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchChanged {
    /// The new branch; `None` for a detached head.
    pub branch: Option<Name>,
}

/// Something may have happened unrecorded. The root is never `full` again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// Why.
    pub reason: GapReason,
}

/// Recording stopped or resumed. Work that was open then ends as legacy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epoch {
    /// Whether the host goes through the ledger from here on.
    pub recording: bool,
}

/// An operation is about to change files. Its position names the operation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intended {
    /// The request's key.
    pub key: Key,
    /// The request's hash.
    pub request: Fingerprint,
    /// The route it came by.
    pub route: Route,
    /// The route's origin.
    pub origin: Origin,
    /// Who does the work.
    pub manner: Manner,
    /// Every resource, with the state it should reach.
    pub resources: Vec<Resource>,
    /// Descendants that a bounded manifest does not list.
    pub left_out: u64,
}

/// Who does an operation's work, and so how it is known to be over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Manner {
    /// The ledger does, while it holds a kernel lock.
    Apply {
        /// Names that lock, and the operation's temporary files.
        owner: u64,
    },
    /// The caller does.
    Lease {
        /// When the lease ends if nothing else has ended it.
        deadline: Time,
    },
}

impl Manner {
    /// How the operation's resources are known before any result is.
    pub fn pending_confidence(self) -> Confidence {
        match self {
            Self::Apply { .. } => Confidence::Performed,
            Self::Lease { .. } => Confidence::Declared,
        }
    }
}

/// An operation ended. Its receipts become visible together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settled {
    /// What it answers.
    pub basis: Basis,
    /// When the operation began.
    pub began: Time,
    /// The route it came by.
    pub route: Route,
    /// The route's origin.
    pub origin: Origin,
    /// How the whole ended.
    pub outcome: Outcome,
    /// Why it failed, in words that name no path.
    pub failure: Option<Name>,
    /// The result was read from the disk afterwards, because none was reported.
    pub recovered: bool,
    /// One receipt for each resource. For an intent, in its order.
    pub receipts: Vec<Receipt>,
    /// Resources that have no receipt of their own.
    pub left_out: u64,
}

/// What a [`Settled`] event answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Basis {
    /// The intent at this position.
    Intent(Position),
    /// A request that the gate refused.
    Denied(DenialKind),
    /// A call that is known only from a transcript or a remote tool's word.
    Reported(Key),
    /// Changes made during the opaque call at this position.
    Call(Position),
}

impl Settled {
    /// An operation whose outcome follows from its receipts.
    pub fn new(basis: Basis, began: Time, (route, origin): (Route, Origin), receipts: Vec<Receipt>) -> Self {
        let any = |outcome| receipts.iter().any(|receipt| receipt.outcome == outcome);
        let all = |outcome| receipts.iter().all(|receipt| receipt.outcome == outcome);
        let outcome = match () {
            () if all(Outcome::Applied) => Outcome::Applied,
            () if any(Outcome::Interrupted) => Outcome::Interrupted,
            () if any(Outcome::Applied) || any(Outcome::Partial) => Outcome::Partial,
            () if all(Outcome::Aborted) => Outcome::Aborted,
            () => Outcome::Failed,
        };
        Self { basis, began, route, origin, outcome, failure: None, recovered: false, receipts, left_out: 0 }
    }

    /// The position that names the operation, given this event's own.
    pub fn operation(&self, own: Position) -> Position {
        match self.basis {
            Basis::Intent(position) | Basis::Call(position) => position,
            Basis::Denied(_) | Basis::Reported(_) => own,
        }
    }
}

/// One more request was denied, past the bound for recording denials in full.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DenialCounted;

/// An opaque call began. Its position names the call, and its unknown receipt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallOpened {
    /// The call's id.
    pub key: Key,
    /// The request's hash.
    pub request: Fingerprint,
    /// The route it came by.
    pub route: Route,
    /// The route's origin.
    pub origin: Origin,
    /// The tool's name.
    pub tool: Name,
    /// The command, or what else describes the call.
    pub summary: Summary,
    /// When the call counts as interrupted if nothing else has ended it.
    pub deadline: Time,
    /// Whether its command can create a commit, and where.
    pub commits: Option<CommitIntent>,
}

/// An opaque call ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallClosed {
    /// The position at which it opened.
    pub call: Position,
    /// How it ended. This says nothing of which files changed.
    pub outcome: Outcome,
    /// The new commits that its output named.
    pub announced: Vec<Announced>,
}

impl CallClosed {
    /// The end of a call whose output was not seen.
    pub fn new(call: Position, outcome: Outcome) -> Self {
        Self { call, outcome, announced: Vec::new() }
    }
}

/// A resource was compared with the disk for one session's view. It names no writer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    /// The resource.
    pub path: CanonicalPath,
    /// The lineage's last change to it, which the disk was compared with.
    pub against: Position,
    /// How the disk departs from that change; `None` if it matches again.
    pub departure: Option<Departure>,
}

/// How the disk departs from a lineage's last change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    /// `overwritten` or `unreadable`.
    pub kind: ConflictKind,
    /// What is left of the lineage's lines, if that can be told.
    pub lines: Option<Lines>,
}

/// The root's evidence up to here is no longer kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EvidenceExpired;

/// A root was deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forgotten {
    /// The root's id.
    pub id: SessionId,
}

words! {
    /// How a session was spawned.
    pub enum Edge {
        /// As a subagent, for one task.
        Task = "task",
        /// As a session of its own.
        Session = "session",
    }
}

words! {
    /// Where a session is in its life.
    pub enum SessionState {
        /// It may change files.
        Active = "active",
        /// Its process has ended. It becomes active again when it next changes files.
        Ended = "ended",
        /// It was put away, and can no longer change files.
        Archived = "archived",
        /// It was deleted, and can no longer change files.
        Deleted = "deleted",
    }
}

impl SessionState {
    /// Whether the session can no longer change files.
    pub fn is_retired(self) -> bool {
        matches!(self, Self::Archived | Self::Deleted)
    }
}

words! {
    /// What a root still shows of an archived or deleted child.
    #[derive(Default)]
    pub enum Retention {
        /// Its history, without its title and command summaries.
        #[default]
        Receipts = "receipts",
        /// Its file rows, with counts in place of its history.
        Counts = "counts",
    }
}

words! {
    /// Why something may have happened unrecorded.
    pub enum GapReason {
        /// The store could not be written in time.
        StoreUnavailable = "store_unavailable",
        /// A payload could not be read.
        BadInput = "bad_input",
        /// The user paused recording.
        Paused = "paused",
        /// A budget was spent.
        Budget = "budget",
        /// A call ended whose start was not seen.
        MissedStart = "missed_start",
        /// The recorder failed.
        Crash = "crash",
        /// Events were lost from a damaged store.
        Damage = "damage",
        /// An edit was made after its lease had been settled from the disk.
        LateResult = "late_result",
    }
}

words! {
    /// Why the gate refused a request.
    pub enum DenialKind {
        /// The context is absent, forged or from another process.
        UnknownContext = "unknown_context",
        /// The context was revoked.
        Revoked = "revoked",
        /// The context belongs to another panel.
        OtherPanel = "other_panel",
        /// The context belongs to another session.
        OtherSession = "other_session",
        /// The context was issued for another operation.
        OtherOperation = "other_operation",
        /// The context was issued for other paths.
        OtherEndpoint = "other_endpoint",
        /// The key was used for another request.
        KeyReused = "key_reused",
        /// The context expired before the operation started.
        Expired = "expired",
        /// The route is not registered, or is of another class.
        Route = "route",
        /// The route does not allow the verb.
        Verb = "verb",
        /// The session is archived or deleted.
        Retired = "retired",
        /// The root is not being recorded.
        NotRecording = "not_recording",
        /// The target lies outside the workspace and every granted folder.
        Outside = "outside",
        /// The target is part of the ledger's own storage.
        OwnStorage = "own_storage",
        /// The target is a FIFO, socket or device.
        SpecialFile = "special_file",
        /// Two targets are one file.
        SameFile = "same_file",
        /// The target leads elsewhere than when it was authorised.
        TargetMoved = "target_moved",
        /// The target is not in the state that the caller expects.
        Unexpected = "unexpected",
        /// The provider can't write safely.
        UnsafeProvider = "unsafe_provider",
        /// A budget has no room.
        Budget = "budget",
    }
}
