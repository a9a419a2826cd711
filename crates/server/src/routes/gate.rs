//! Contexts, and the work that they open. The server keeps no state: open work is found by its key.

use crate::problem::{Code, Problem, Result};
use crate::schema::View;
use crate::wire::{ChangeStep, Content, PathText, WireCall, WireChange, WireContext, change_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use whodid::internal::exposed;
use whodid::*;

exposed! {
    /// A prepared operation.
    pub struct Lease {
        /// The position that names it.
        pub id: Position,
        /// Its result, if it has already ended. The caller must then not do the work again.
        pub result: Option<Operation>,
    }

    /// An opaque call that has its unknown receipt.
    pub struct OpenedCall {
        /// The position that names it.
        pub id: Position,
    }
}

/// The request was carried out, now or earlier.
#[derive(Serialize, JsonSchema)]
pub struct Done {}

/// Who asks for a change, and by which route.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangeRequest {
    session: String,
    route: String,
    /// The client surface that asks, such as a window or a connection.
    panel: String,
    change: WireChange,
}

pub async fn authorize(ledger: Ledger, asked: ChangeRequest) -> Result<WireContext> {
    let ChangeRequest { session, route, panel, change } = asked;
    let (owner, change) = (ledger.session(&*session).await?, change.into());
    let context = owner.authorize(Route::named(route.clone()), &Panel::from(&*panel), &change).await?;
    Ok(WireContext { token: context.token().into(), panel, session, route })
}

/// Who asks for an opaque call, and by which route.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallRequest {
    session: String,
    route: String,
    /// The client surface that asks, such as a window or a connection.
    panel: String,
    call: WireCall,
}

pub async fn authorize_call(ledger: Ledger, asked: CallRequest) -> Result<WireContext> {
    let CallRequest { session, route, panel, call } = asked;
    let (owner, call) = (ledger.session(&*session).await?, call.into());
    let context = owner.authorize_call(Route::named(route.clone()), &Panel::from(&*panel), &call).await?;
    Ok(WireContext { token: context.token().into(), panel, session, route })
}

pub async fn revoke(ledger: Ledger, context: WireContext) -> Result<Done> {
    ledger.revoke(&context.into());
    Ok(Done {})
}

/// A change, with the context that was issued for it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorizedChange {
    context: WireContext,
    change: WireChange,
}

pub async fn apply(ledger: Ledger, asked: AuthorizedChange) -> Result<View<Operation>> {
    Ok(View(ledger.apply(&asked.context.into(), asked.change.into()).await?))
}

pub async fn prepare(ledger: Ledger, asked: AuthorizedChange) -> Result<View<Lease>> {
    let prepared = ledger.prepare(&asked.context.into(), asked.change.into()).await?;
    Ok(View(Lease { id: prepared.id(), result: prepared.result().await? }))
}

/// What a caller says of its work on a prepared operation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Report")]
pub struct WireReport {
    session: String,
    /// The change's key.
    key: String,
    /// Whether the work failed, possibly after changing bytes.
    failed: Option<bool>,
    /// What was written. The receipts own these edits and no other difference.
    wrote: Option<Vec<ChangeStep>>,
    /// What the caller found in files just before it wrote.
    found: Option<Vec<Found>>,
}

/// What a file held.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Found {
    path: PathText,
    content: Content,
}

pub async fn commit(ledger: Ledger, asked: WireReport) -> Result<View<Operation>> {
    let is_done = asked.failed != Some(true);
    let report = if is_done { Report::done() } else { Report::failed() };
    let report = asked.wrote.map(change_of).into_iter().fold(report, Report::wrote);
    let report = asked
        .found
        .into_iter()
        .flatten()
        .fold(report, |report, found| report.found(found.path, found.content));
    let session = ledger.session(asked.session).await?;
    found(match session.resume(&*asked.key).await? {
        Resumed::Prepared(prepared) => Some(prepared.commit(report).await?),
        _ if is_done => session.report_late(asked.key).await?,
        _ => session.result(asked.key).await?,
    })
}

/// Work in a session's root, by its key.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OfKey {
    session: String,
    key: String,
}

pub async fn abort(ledger: Ledger, asked: OfKey) -> Result<View<Operation>> {
    let session = ledger.session(asked.session).await?;
    found(match session.resume(&*asked.key).await? {
        Resumed::Prepared(prepared) => Some(prepared.abort().await?),
        _ => session.result(asked.key).await?,
    })
}

fn found(result: Option<Operation>) -> Result<View<Operation>> {
    result.map(View).ok_or_else(|| Problem::new(Code::UnknownKey, "no prepared operation has this key"))
}

/// An opaque call, with the context that was issued for it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorizedCall {
    context: WireContext,
    call: WireCall,
}

pub async fn open_call(ledger: Ledger, asked: AuthorizedCall) -> Result<View<OpenedCall>> {
    Ok(View(OpenedCall { id: ledger.open_call(&asked.context.into(), asked.call.into()).await?.id() }))
}

/// How an opaque call ended, which says nothing of what it changed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallEnding {
    session: String,
    /// The call's key.
    key: String,
    outcome: View<Outcome>,
    /// What it printed. Only the hashes of the commits that it announces are kept.
    output: Option<String>,
}

pub async fn close_call(ledger: Ledger, asked: CallEnding) -> Result<Done> {
    match ledger.session(asked.session).await?.resume(asked.key).await? {
        Resumed::Call(call) => {
            call.close_with_output(asked.outcome.0, &asked.output.unwrap_or_default()).await?
        }
        Resumed::Over => {}
        Resumed::Prepared(_) | Resumed::Unknown => {
            return Err(Problem::new(Code::UnknownKey, "no opaque call has this key"));
        }
    }
    Ok(Done {})
}
