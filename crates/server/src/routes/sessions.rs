//! Starting sessions, and their life afterwards.

use crate::problem::Result;
use crate::schema::{Detail, View};
use crate::wire::PathText;
use schemars::JsonSchema;
use serde::Deserialize;
use whodid::*;

/// A root that is about to start.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRoot {
    id: String,
    /// The folder in which it works.
    folder: PathText,
    title: Option<String>,
    origin: Option<View<Origin>>,
    /// `partial` if it was already at work, `legacy` if it does not use the ledger yet.
    mode: Option<View<Mode>>,
    retention: Option<View<Retention>>,
    /// The session it was forked from. It inherits no receipts.
    forked_from: Option<String>,
}

/// A child that is about to start.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewChild {
    id: String,
    parent: String,
    edge: View<Edge>,
    /// The folder in which it works, if that is not its parent's.
    folder: Option<PathText>,
    title: Option<String>,
    origin: Option<View<Origin>>,
}

fn new_session(id: String, title: Option<String>, origin: Option<View<Origin>>) -> NewSession {
    let new = title.as_deref().into_iter().fold(NewSession::new(id), NewSession::title);
    origin.into_iter().fold(new, |new, origin| new.origin(origin.0))
}

pub async fn start(ledger: Ledger, root: NewRoot) -> Result<View<SessionView>> {
    let new = new_session(root.id, root.title, root.origin).folder(root.folder);
    let new = root.mode.into_iter().fold(new, |new, mode| new.mode(mode.0));
    let new = root.retention.into_iter().fold(new, |new, retention| new.retention(retention.0));
    view(&ledger.start_with(root.forked_from.into_iter().fold(new, NewSession::forked_from)).await?).await
}

pub async fn spawn(ledger: Ledger, child: NewChild) -> Result<View<SessionView>> {
    let new =
        child.folder.into_iter().fold(new_session(child.id, child.title, child.origin), NewSession::folder);
    view(&ledger.session(child.parent).await?.spawn_with(new, child.edge.0).await?).await
}

async fn view(session: &Session) -> Result<View<SessionView>> {
    let own = session.lineage().await?.into_iter().next();
    Ok(View(own.ok_or_else(|| Error::UnknownSession(session.id().clone()))?))
}

/// A session, by its whole id.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfSession {
    session: String,
}

/// Does something to a session, and shows how it then stands.
async fn alter(
    ledger: Ledger,
    id: String,
    act: impl AsyncFnOnce(&Session) -> whodid::Result<()>,
) -> Result<View<SessionView>> {
    let session = ledger.session(id).await?;
    act(&session).await?;
    view(&session).await
}

pub async fn end(ledger: Ledger, asked: OfSession) -> Result<View<SessionView>> {
    alter(ledger, asked.session, async |session| session.end().await).await
}

pub async fn archive(ledger: Ledger, asked: OfSession) -> Result<View<SessionView>> {
    alter(ledger, asked.session, async |session| session.archive().await).await
}

pub async fn delete(ledger: Ledger, asked: OfSession) -> Result<View<SessionView>> {
    alter(ledger, asked.session, async |session| session.delete().await).await
}

pub async fn forget(ledger: Ledger, asked: OfSession) -> Result<View<Collected>> {
    Ok(View(ledger.forget(&ledger.session(asked.session).await?).await?))
}

/// A point from which a root is, or is no longer, recorded. Work that is open then ends as legacy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEpoch {
    session: String,
    /// `true` makes the root `partial`, and `false` makes it `legacy`, unless it is so already.
    recording: bool,
}

pub async fn epoch(ledger: Ledger, NewEpoch { session, recording }: NewEpoch) -> Result<View<SessionView>> {
    alter(ledger, session, async move |session| {
        if recording { session.begin_recording().await } else { session.stop_recording().await }
    })
    .await
}

/// A time when something may have happened unrecorded.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGap {
    session: String,
    reason: View<GapReason>,
}

pub async fn gap(ledger: Ledger, NewGap { session, reason }: NewGap) -> Result<View<SessionView>> {
    alter(ledger, session, async move |session| session.record_gap(reason.0).await).await
}

/// What to take back, and how.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "UndoRequest")]
pub struct WireUndo {
    session: String,
    /// Which operations, if not all.
    extent: Option<WireExtent>,
    /// Only these files and folders.
    paths: Option<Vec<PathText>>,
    /// Whether to do the rest when some of it can't be done.
    partial: Option<bool>,
    /// Whether only to plan, and return the patch.
    dry_run: Option<bool>,
}

/// The operation that a position names, or those that ended after it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Extent")]
enum WireExtent {
    Operation(u64),
    After(u64),
}

pub async fn undo(ledger: Ledger, asked: WireUndo) -> Result<Detail<Undo>> {
    let request = UndoRequest {
        extent: match asked.extent {
            None => Extent::All,
            Some(WireExtent::Operation(position)) => Extent::Operation(Position(position)),
            Some(WireExtent::After(position)) => Extent::After(Position(position)),
        },
        paths: asked.paths.iter().flatten().map(|path| path.as_ref().to_owned()).collect(),
        partial: asked.partial == Some(true),
        dry_run: asked.dry_run == Some(true),
    };
    Ok(Detail(ledger.session(asked.session).await?.undo(request).await?))
}
