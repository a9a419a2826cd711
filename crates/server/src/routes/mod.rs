//! Every route of the protocol.

mod discovery;
mod feed;
mod gate;
mod sessions;
mod views;

pub use discovery::GENERATIONS;

use crate::catalog::Catalog;
use crate::catalog::Kind::{Action, HostView, View};

#[rustfmt::skip]
pub fn catalog() -> Catalog {
    Catalog::default()
        .route(View, "/discovery", discovery::discover, "What this engine speaks, and how a root is recorded")

        .route(View, "/v1/sessions", views::sessions, "Sessions, latest root first")
        .route(View, "/v1/lineage", views::lineage, "A session and its descendants")
        .route(View, "/v1/files", views::files, "Files Changed")
        .route(View, "/v1/calls", views::calls, "Calls whose effects on files are not known")
        .route(View, "/v1/receipts", views::receipts, "The receipts behind one row of Files Changed")
        .route(View, "/v1/file-diff", views::file_diff, "The patch behind one row of Files Changed")
        .route(View, "/v1/diff", views::diff, "A lineage's patches")
        .route(View, "/v1/commits", views::commits, "A lineage's commits, each with its links")
        .route(View, "/v1/timeline", views::timeline, "A lineage's calls, edits and direct commits")
        .route(View, "/v1/related", views::related, "What relates to one commit, call or path")
        .route(View, "/v1/events", feed::events, "The events after a position")
        .route(View, "/v1/position", feed::position, "The position of the last event")
        .route(HostView, "/v1/log", views::log, "One path's receipts in all sessions")
        .route(HostView, "/v1/blame", views::blame, "The session that introduced each line of a file")
        .route(HostView, "/v1/repository-commits", views::repository_commits, "A repository's commits, each with its sessions")

        .route(Action, "/v1/start", sessions::start, "Start a root, or find it")
        .route(Action, "/v1/spawn", sessions::spawn, "Start a child, or find it")
        .route(Action, "/v1/end", sessions::end, "Note that a session's process has ended")
        .route(Action, "/v1/archive", sessions::archive, "Put a session away")
        .route(Action, "/v1/delete", sessions::delete, "Delete a child, whose receipts stay with its root")
        .route(Action, "/v1/epoch", sessions::epoch, "Begin or stop recording a root")
        .route(Action, "/v1/gap", sessions::gap, "Record that something may have happened unrecorded")
        .route(Action, "/v1/undo", sessions::undo, "Take a lineage's work back")
        .route(Action, "/v1/forget", sessions::forget, "Delete a root with its events and evidence")

        .route(Action, "/v1/authorize", gate::authorize, "Issue a context for a change")
        .route(Action, "/v1/authorize-call", gate::authorize_call, "Issue a context for an opaque call")
        .route(Action, "/v1/revoke", gate::revoke, "Make a context useless")
        .route(Action, "/v1/apply", gate::apply, "Make a change")
        .route(Action, "/v1/prepare", gate::prepare, "Record the intent of a change that the caller makes")
        .route(Action, "/v1/commit", gate::commit, "Record what the caller did")
        .route(Action, "/v1/abort", gate::abort, "Give a prepared change up")
        .route(Action, "/v1/open-call", gate::open_call, "Record that an opaque call is about to run")
        .route(Action, "/v1/close-call", gate::close_call, "Record how an opaque call ended")
}
