//! An embeddable ledger of the file changes that AI coding agents make.
//!
//! It tells which session changed which file, how that is known, and what is not known.
//!
//! ```
//! use whodid::{Change, Edge, Ledger, Net, Page, Panel, Route};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (store, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let ledger = Ledger::open(&store).await?;
//! let chat = ledger.start("chat-42", &workspace).await?;
//! let tests = chat.spawn("write-tests", Edge::Task).await?;
//!
//! let change = Change::new().write("new.rs", "fn main() {}\n");
//! let context = tests.authorize(Route::AGENT_WRITE, &Panel::from("window-1"), &change).await?;
//! ledger.apply(&context, change).await?;
//!
//! for file in chat.files_changed(Page::first()).await? {
//!     assert_eq!((file.net, file.path.to_string()), (Net::Added, "new.rs".into()));
//! }
//! # Ok(()) }
//! ```
//!
//! Every `async` call does its work on tokio's blocking pool, and finishes it even if its future
//! is dropped.

mod audit;
mod care;
mod change;
mod clock;
#[cfg(feature = "git")]
mod commits;
mod config;
mod error;
mod export;
mod gaps;
mod gate;
mod guard;
mod import;
mod ledger;
mod limits;
mod provenance;
mod query;
mod replay;
mod retention;
mod rewrite;
mod session;
mod subscription;
mod trace;
mod undo;
#[cfg(target_os = "linux")]
mod watch;
mod wiring;

pub use care::{Backup, Rebuilt};
pub use change::{Change, Expected};
pub use clock::Clock;
#[cfg(feature = "git")]
pub use commits::*;
pub use config::{Config, ConfigError};
pub use error::{Budget, Denial, Error, Failure, Invalid, Result};
pub use export::*;
pub use gate::{Call, Context, OpenCall, Prepared, Report, Resumed};
pub use guard::{Ending, Guard, GuardedRun, Outside, Preflight, RunVerdict, Validation};
pub use import::{Imported, ToldCall, ToldDeed, ToldFile, ToldSession};
pub use ledger::{Builder, Ledger, Upkeep};
pub use limits::Limits;
pub use provenance::{Label, Labels, Provenance};
pub use query::*;
pub use replay::{Replay, ReplayFilter, Step, ViewChange};
pub use retention::Collected;
pub use rewrite::{Replacement, Which};
pub use session::{NewSession, Session};
pub use subscription::Subscription;
pub use trace::{Recording, TraceCounts, Tracing};
pub use undo::{Extent, NotCovered, Obstacle, Refusal, Uncovered, Undo, UndoRequest, UndoStatus};
pub use whodid_events::exposure::{Boundary, Expose};
pub use whodid_events::{
    Confidence, ConflictKind, DenialKind, Edge, Evidence, GapReason, Hunk, Key, Kind, Lines, LogicalPath,
    Mode, Name, Net, Origin, Outcome, Panel, PatchText, Position, Reason, ReceiptId, Registry, Retention,
    Role, Route, RouteClass, RouteError, RouteSpec, SeenPath, SessionId, SessionState, Summary, Time,
    UnseenKind, Verb, Verdict,
};
pub use whodid_store::{Error as StoreError, Finding, FindingKind, Progress, Salvaged, Verification};
pub use wiring::Places;
#[cfg(target_os = "linux")]
pub use {watch::Watcher, whodid_workspace::Watches};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct EmbeddingGuide;

/// Values for the host's own use. They have no JSON form, and their `Debug` is redacted.
pub mod host {
    pub use whodid_events::{
        Announced, CanonicalPath, Digest, FileState, Keeping, LinkTarget, State, Workspace,
    };
}

/// What a host needs for a view of its own: see [`Ledger::view`]. Events hold host-only values.
pub mod projector {
    pub use whodid_events as events;
    pub use whodid_projections::fold::{Order, Overlay, Projector, Result, Span, Table, ViewError};
}

/// What a host implements to put the ledger on another filesystem or disk.
///
/// A provider writes only with a permit, which it can pass on:
///
/// ```
/// use whodid::port::{LocalProvider, Permit, Provider};
/// async fn write(permit: Permit) {
///     let _ = LocalProvider::default().perform(permit, &[]).await;
/// }
/// ```
///
/// Only the gate can make one, so a host has no raw write:
///
/// ```compile_fail,E0423
/// use whodid::port::{LocalProvider, Permit, Provider};
/// async fn write() {
///     let _ = LocalProvider::default().perform(Permit(0), &[]).await;
/// }
/// ```
///
/// ```compile_fail,E0425
/// let _ = whodid::port::permit(0);
/// ```
pub mod port {
    #[cfg(feature = "git")]
    pub use whodid_events::{Commit, CommitPath, FolderTag, GitId, Worktree};
    pub use whodid_store::{Access, BackendError, Disk, OsDisk, StorageBackend};
    pub use whodid_workspace::{
        Act, Aim, Answer, Attempt, Caller, Ground, Launch, LocalTracer, NoTracer, Terrain, Touch, Trace,
        Tracer,
    };
    pub use whodid_workspace::{
        Action, Effect, Fault, Leaf, LocalProvider, Manifest, Permit, Provider, ReadLimits, Reading,
        Resolved, Rest, Stamp, Stopped, async_trait,
    };
    pub use whodid_workspace::{
        BaselineId, ChangeProbe, Checkout, Comparison, Depth, Difference, Glimpse, LocalProbe, Pick, Purge,
        Region, ScanBudget, Watch,
    };
    #[cfg(feature = "git")]
    pub use whodid_workspace::{Git, GitHistory, LocalGit};
}

/// What only whodid's own crates need. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::care::check_store;
    pub use crate::gaps::{GapNote, record_first_gap, take_in_gap_notes};
    pub use crate::gate::{detach, end_awaited, end_leases, resume_alike};
    pub use crate::import::{Intake, intakes};
    pub use crate::ledger::in_place;
    #[cfg(target_os = "linux")]
    pub use crate::watch::{send_errand, take_errands};
    pub use crate::wiring::{take_watch_hint, workspace_of};
    #[cfg(feature = "shapes")]
    pub use whodid_events::shape;
    pub use whodid_events::{Escaped, exposed, exposure, words};
}
