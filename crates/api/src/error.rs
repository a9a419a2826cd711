//! Why a call failed. No message here holds anything that an agent's transcript may not.

use crate::{ConfigError, Operation, StoreError};
use std::{fmt, io};
use whodid_events::exposure::Boundary;
use whodid_events::{DenialKind, LogicalPath, MAX_ID_LEN, Name, RouteError, SessionId, words};
use whodid_projections::ViewError;

/// The result of a call on the ledger.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The gate refused. Nothing in the workspace changed.
    #[error(transparent)]
    Denied(#[from] Denial),
    /// The operation ran and was recorded, and not all of it was done.
    #[error(transparent)]
    Failed(Box<Failure>),
    /// The request makes no sense.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// No session has this id, or it was deleted.
    #[error("no session matches {0}")]
    UnknownSession(SessionId),
    /// More than one session fits.
    #[error("several sessions fit: {}", list(.0))]
    Ambiguous(Vec<SessionId>),
    /// A path can't be resolved.
    #[error("{} can't be reached: {source}", path.shown_at(Boundary::Error))]
    Path {
        /// The caller's name for it.
        path: LogicalPath,
        /// What the filesystem said.
        source: io::Error,
    },
    /// A session's folder can't be found.
    #[error("the workspace can't be opened: {0}")]
    Workspace(io::Error),
    /// The watcher can't start.
    #[error("workspaces can't be watched: {0}")]
    Watch(io::Error),
    /// Commits were asked for outside Git.
    #[error("the workspace is not in a Git repository, so it has no commits")]
    NotInGit,
    /// A revision is neither a commit nor a range.
    #[error("{0} names no commit of this repository")]
    UnknownRevision(Name),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The folder that was named for a copy of the store can't hold one.
    #[error("the folder for the copy can't be used: {0}")]
    Destination(io::Error),
    /// The settings are wrong.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A host's route can't be registered.
    #[error(transparent)]
    Route(#[from] RouteError),
    /// There is no folder for the user's store.
    #[error("the home folder is not known")]
    NoHome,
    /// The runtime shut down, or a provider panicked. An open operation is settled from the disk.
    #[error("the call was cut short")]
    CutShort,
}

fn list(ids: &[SessionId]) -> String {
    ids.iter().map(SessionId::to_string).collect::<Vec<_>>().join(", ")
}

impl Error {
    /// Why the gate refused, if it did.
    pub fn denial(&self) -> Option<DenialKind> {
        match self {
            Self::Denied(denial) => Some(denial.kind),
            _ => None,
        }
    }

    /// The error without the paths and session ids that a log may not hold.
    pub fn for_log(&self) -> String {
        match self {
            Self::Denied(denial) => format!("denied: {}", denial.kind),
            Self::Failed(failure) => format!("the operation ended as {}", failure.operation.outcome),
            Self::Invalid(_) | Self::UnknownRevision(_) => "invalid request".into(),
            Self::UnknownSession(_) | Self::Ambiguous(_) => "no one session matches".into(),
            Self::Path { source, .. } => source.to_string(),
            _ => self.to_string(),
        }
    }

    /// What a person can do about it. A spent budget's message already says so.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::UnknownSession(_) => "`whodid sessions --all` lists the sessions",
            Self::NotInGit => "`whodid changes` shows what a session changed, in any folder",
            Self::UnknownRevision(_) => "give a hash, a branch, a tag, or a range A..B",
            Self::Ambiguous(_) => "give more of the id",
            Self::Store(StoreError::Full) => {
                "free some space on the store's disk; `gc` and `forget` need room for a copy of the log"
            }
            Self::Store(StoreError::Newer) => "upgrade whodid, or set WHODID_HOME to another folder",
            Self::Store(StoreError::Locked) => "close the program that has the store's redb file open",
            Self::Store(StoreError::Io(_)) => {
                "check that the store's folder can be written, or set WHODID_HOME to one that can"
            }
            Self::Store(StoreError::NotEmpty) => "name a folder that is empty or does not exist yet",
            Self::Store(_) => "`whodid verify` says what is damaged, and how to save the rest",
            Self::Destination(_) => {
                "name an empty or new folder outside the store, which you can write and which has room"
            }
            Self::Config(_) => "correct config.toml, or remove it to use the defaults",
            Self::Watch(_) => "it needs /proc and a free inotify instance; all else works without it",
            Self::Denied(denial) => return denial.hint(),
            Self::Invalid(invalid) => invalid.hint(),
            Self::Failed(_) | Self::CutShort => "`whodid changes SESSION` shows what became of each file",
            Self::Path { .. } => "check the path, and the links and permissions of the folders on its way",
            Self::Workspace(_) => "use a folder that exists and that you can read",
            Self::Route(_) => "give each route a name of its own, and verbs only if its class is ledger",
            Self::NoHome => "set HOME or WHODID_HOME",
        })
    }
}

impl From<ViewError> for Error {
    fn from(error: ViewError) -> Self {
        Self::Store(error.into())
    }
}

/// Why the gate refused a request.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Denial {
    /// The reason.
    pub kind: DenialKind,
    /// The path at fault, if one is.
    pub path: Option<LogicalPath>,
    /// The budget that has no room, if that is the reason.
    pub budget: Option<Budget>,
}

words! {
    /// A budget, by its name in [`Limits`](crate::Limits).
    pub enum Budget {
        /// Receipts in the root.
        Receipts = "receipts_per_root",
        /// Bytes of events in the root.
        Metadata = "metadata_per_root",
        /// Resources in the operation.
        Resources = "resources_per_operation",
        /// The session's evidence.
        SessionEvidence = "evidence_per_session",
        /// The root's evidence.
        RootEvidence = "evidence_per_root",
        /// The store's evidence.
        StoreEvidence = "evidence_per_store",
    }
}

impl From<DenialKind> for Error {
    fn from(kind: DenialKind) -> Self {
        Denial { kind, path: None, budget: None }.into()
    }
}

impl From<Budget> for Error {
    fn from(budget: Budget) -> Self {
        Denial { kind: DenialKind::Budget, path: None, budget: Some(budget) }.into()
    }
}

impl Denial {
    pub(crate) fn at(kind: DenialKind, path: LogicalPath) -> Error {
        Self { kind, path: Some(path), budget: None }.into()
    }

    fn hint(&self) -> Option<&'static str> {
        use DenialKind::*;
        Some(match self.kind {
            UnknownContext | Revoked | OtherPanel | OtherSession | OtherOperation | OtherEndpoint
            | Expired => "authorise exactly this request, and use that context at once",
            KeyReused => "give each request a key of its own",
            Route | Verb => "the registry lists the routes, each with its class and verbs",
            Retired => "go on in a new session",
            NotRecording => "begin recording the root with an epoch",
            Outside => "the host can grant the folder, as `whodid serve --grant` does",
            OwnStorage => "leave the store's folder alone, or move it with WHODID_HOME",
            SpecialFile | SameFile => "leave that path out of the change",
            TargetMoved | Unexpected => "look at the path again, and make a new request",
            UnsafeProvider => "let the caller write, between `prepare` and `commit`",
            Budget => return None,
        })
    }

    fn reason(&self) -> &'static str {
        match self.kind {
            DenialKind::UnknownContext => "the context is not one that this ledger issued",
            DenialKind::Revoked => "the context was revoked",
            DenialKind::OtherPanel => "the context belongs to another panel",
            DenialKind::OtherSession => "the context belongs to another session",
            DenialKind::OtherOperation => "the context was issued for another operation",
            DenialKind::OtherEndpoint => "the context was issued for other paths",
            DenialKind::KeyReused => "the key was already used for another request",
            DenialKind::Expired => "the context has expired",
            DenialKind::Route => "the route is not registered for this kind of request",
            DenialKind::Verb => "the route does not allow this verb",
            DenialKind::Retired => "the session is archived or deleted",
            DenialKind::NotRecording => "the session's root is legacy, and is not being recorded",
            DenialKind::Outside => "it lies outside the workspace and every granted folder",
            DenialKind::OwnStorage => "it is, or holds, the ledger's own storage",
            DenialKind::SpecialFile => "it is a FIFO, a socket or a device",
            DenialKind::SameFile => "it is a hard link to another file of the same operation",
            DenialKind::TargetMoved => "it leads elsewhere than when it was authorised",
            DenialKind::Unexpected => "it is not in the expected state",
            DenialKind::UnsafeProvider => "the provider can't write safely",
            DenialKind::Budget => "a budget has no room",
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("denied: ")?;
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.shown_at(Boundary::Error))?;
        }
        f.write_str(self.reason())?;
        let Some(budget) = self.budget else { return Ok(()) };
        let other_way = match budget {
            Budget::Resources => "split the operation, ask for a bounded manifest",
            Budget::StoreEvidence => "delete a session with `whodid forget`",
            _ => "start a new session",
        };
        write!(f, "; {other_way}, or raise {budget} under [limits] in whodid's config.toml")
    }
}

/// An operation that was recorded, and not wholly done.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct Failure {
    /// What became of each resource.
    pub operation: Operation,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use whodid_events::Outcome::{Applied, NotStarted};
        let Operation { outcome, receipts, failure, .. } = &self.operation;
        write!(f, "the operation ended as {outcome}")?;
        if let Some(receipt) =
            receipts.iter().find(|receipt| !matches!(receipt.outcome, Applied | NotStarted))
        {
            write!(f, " at {}", receipt.path.shown_at(Boundary::Error))?;
        }
        failure.iter().try_for_each(|cause: &Name| write!(f, ": {cause}"))
    }
}

/// A request that makes no sense.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Invalid {
    /// A session id or a key is empty, too long, or holds a NUL.
    #[error("an id or a key must have 1 to {MAX_ID_LEN} bytes, and no NUL")]
    Id,
    /// The change has no step.
    #[error("the change is empty")]
    Empty,
    /// A path is empty or holds a NUL.
    #[error("a path is empty or holds a NUL")]
    Path,
    /// The session already has another place in a lineage.
    #[error("{0} already has another place in a lineage")]
    SecondParent(SessionId),
    /// The session would become its own descendant.
    #[error("{0} can't be its own descendant")]
    Cycle(SessionId),
    /// The lineage would be too deep.
    #[error("the lineage would be deeper than the spawn_depth limit of {0}")]
    TooDeep(u32),
    /// Only a child can be deleted in this way.
    #[error("{0} is a root, which only `forget` deletes")]
    IsRoot(SessionId),
    /// `apply` was given a step that does not say what to write.
    #[error("a step that only declares a path can be prepared, not applied")]
    NothingToApply,
    /// Two steps on one path can't be made into one receipt.
    #[error("{} is moved or removed after this change has written it", .0.shown_at(Boundary::Error))]
    Rewritten(LogicalPath),
    /// An undo names an operation that the lineage does not have.
    #[error("the session has no operation at position {0}")]
    NoOperation(whodid_events::Position),
    /// A path has no lines to blame, for the reason given.
    #[error("{} has no lines to blame: {}", .0.shown_at(Boundary::Error), .1)]
    NoLines(LogicalPath, &'static str),
    /// A guard's pattern is no glob.
    #[error("{0} is not a glob: {1}")]
    Glob(Name, Name),
    /// A label has no key.
    #[error("a label must have the form KEY=VALUE")]
    Label,
    /// A page asks for too many rows or none.
    #[error("a page holds 1 to {0} rows")]
    PageSize(u64),
    /// A page's cursor did not come from this query.
    #[error("the page's cursor names no row")]
    Cursor,
    /// A position lies before a session's start, which is here.
    #[error("the session starts at position {0}")]
    BeforeStart(whodid_events::Position),
    /// No kind of event has this name.
    #[error("{0} is not a kind of event; the kinds are {kinds}", kinds = whodid_events::Event::NAMES.join(", "))]
    Kind(Name),
    /// No projector has this name. These are the names.
    #[error("{} is not a projector; the projectors are {}", .0, .1.join(", "))]
    Projector(Name, Vec<&'static str>),
    /// Two projectors have this name.
    #[error("two projectors are named {0}")]
    SameProjector(&'static str),
    /// A position lies beyond the end of the log, which is here.
    #[error("the log ends at position {0}")]
    Position(whodid_events::Position),
    /// The operation that has this key is still open, in another manner.
    #[error("the request with this key is still open")]
    StillOpen,
}

impl Invalid {
    fn hint(&self) -> &'static str {
        match self {
            Self::Id | Self::Path => "check for an empty argument or an unset variable",
            Self::Empty => "give the change at least one step",
            Self::SecondParent(_) | Self::Cycle(_) => "give the new session an id of its own",
            Self::TooDeep(_) => "raise spawn_depth under [limits] in whodid's config.toml",
            Self::IsRoot(_) => "`whodid forget SESSION` erases a root",
            Self::NothingToApply => "say what the step writes, or use `prepare`",
            Self::Rewritten(_) => "make them two changes",
            Self::NoOperation(_) => "`whodid log PATH --json` gives each receipt's operation",
            Self::NoLines(..) => "`whodid log PATH` lists the receipts of any path",
            Self::Glob(..) => "close each bracket and brace, or put a backslash before it",
            Self::Label => "write it as in `--label host=ci-7`",
            Self::PageSize(_) | Self::Cursor => "ask for the first page, then pass each page's `next`",
            Self::BeforeStart(_) | Self::Position(_) => "`whodid replay SESSION` lists a session's positions",
            Self::Kind(_) | Self::Projector(..) => "give one of those names",
            Self::SameProjector(_) => "give each projector a name of its own",
            Self::StillOpen => "commit or abort that request, or use another key",
        }
    }
}
