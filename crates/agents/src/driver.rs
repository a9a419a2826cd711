//! Puts what a hook tells into the ledger.

use crate::call::*;
use std::path::Path;
use whodid::internal::{detach, end_awaited, end_leases, record_first_gap, resume_alike};
use whodid::{Change, Edge, Error, GapReason, Ledger, Mode, NewSession, Outcome, Report, Result};
use whodid::{Resumed, Session, SessionId};

/// Records one delivery. A conversation that is new becomes a child of `within`, if that is given.
pub async fn record(ledger: &Ledger, delivery: Delivery, within: Option<&SessionId>) -> Result<()> {
    let Delivery { actor, cwd, happenings } = delivery;
    let mut session = known(ledger, &actor.id()).await?;
    for happening in happenings {
        if !matches!(happening, Happening::Finished(..) | Happening::Over(_) | Happening::Ended) {
            let is_new = matches!(happening, Happening::Began) && actor.subagents.is_empty();
            let mode = if is_new { Mode::Full } else { Mode::Partial };
            let found = match session {
                Some(found) => found,
                None => start(ledger, &actor, &cwd, mode, within).await?,
            };
            // A conversation that was imported goes on live.
            if !found.is_recording().await? {
                found.begin_recording().await?;
            }
            session = Some(found);
        }
        if let Some(session) = &session {
            take_in(session, happening).await?;
        }
    }
    Ok(())
}

pub(crate) async fn known(ledger: &Ledger, id: &SessionId) -> Result<Option<Session>> {
    match ledger.session(id).await {
        Err(Error::UnknownSession(_)) => Ok(None),
        found => found.map(Some),
    }
}

/// Starts the actor, and those of its ancestors that are new.
async fn start(
    ledger: &Ledger,
    actor: &Actor,
    cwd: &Path,
    mode: Mode,
    within: Option<&SessionId>,
) -> Result<Session> {
    let new = |id| NewSession::new(id).folder(cwd).mode(mode);
    let runner = match within {
        Some(id) => known(ledger, id).await?,
        None => None,
    };
    let mut session = match (known(ledger, &actor.root_id()).await?, runner) {
        (Some(root), _) => root,
        (None, Some(runner)) => runner.spawn_with(new(actor.root_id()), Edge::Session).await?,
        (None, None) => ledger.start_with(new(actor.root_id())).await?,
    };
    for id in actor.ids().skip(1) {
        session = match known(ledger, &id).await? {
            Some(child) => child,
            None => session.spawn_with(new(id), Edge::Task).await?,
        };
    }
    Ok(session)
}

async fn take_in(session: &Session, happening: Happening) -> Result<()> {
    match happening {
        Happening::Began | Happening::Continued => Ok(()),
        Happening::Before(call) => open(session, call).await,
        Happening::After(call, ending) => close(session, call, ending).await,
        Happening::Finished(key, outcome) => match session.resume(key).await? {
            Resumed::Call(call) => call.close(outcome).await,
            _ => Ok(()),
        },
        Happening::Over(work) => end_work(session, work).await,
        Happening::Ran(ids) => note_unheard(session, &ids).await,
        Happening::Ended => {
            for member in session.lineage().await?.iter().rev() {
                let member = session.ledger().session(&member.id).await?;
                end_work(&member, Work::All).await?;
            }
            session.end().await
        }
    }
}

async fn open(session: &Session, ToolCall { id, tool, effect }: ToolCall) -> Result<()> {
    let (ledger, panel) = (session.ledger(), "hook".into());
    match effect {
        Effect::Edits(route, edits) => {
            let change = change(edits).key(id.key());
            ledger.prepare(&session.authorize(route, &panel, &change).await?, change).await.map(drop)
        }
        Effect::Opaque(opaque) => {
            let call = opaque.call(&tool).key(id.key()).held();
            ledger
                .open_call(&session.authorize_call(opaque.route, &panel, &call).await?, call)
                .await
                .map(drop)
        }
    }
}

async fn close(session: &Session, call: ToolCall, ending: Ending) -> Result<()> {
    let resumed = match &call.id {
        CallId::Given(key) => session.resume(key).await?,
        CallId::Alike { input, told, .. } => resume_alike(session, input, *told).await?,
    };
    let has_run = match call.effect {
        Effect::Edits(..) => ending.outcome == Outcome::Applied,
        Effect::Opaque(_) => ending.outcome != Outcome::Interrupted,
    };
    match resumed {
        Resumed::Prepared(lease) => lease.commit(report(call.effect, ending)).await.map(drop),
        Resumed::Call(_) if ending.outcome == Outcome::Pending && !in_foreground(&call.id.key()) => Ok(()),
        Resumed::Call(open) if ending.outcome == Outcome::Pending => detach(open).await,
        Resumed::Call(open) => open.close_with_output(ending.outcome, &ending.output).await,
        Resumed::Over if has_run => session.report_late(call.id.key()).await.map(drop),
        Resumed::Over => Ok(()),
        Resumed::Unknown => session.record_gap(GapReason::MissedStart).await,
    }
}

/// A call's own hooks may have left a gap for it, and a payload may come twice. So this adds none to
/// a root that has one.
async fn note_unheard(session: &Session, ids: &[String]) -> Result<()> {
    for id in ids {
        let mut is_known = false;
        for key in keys_of(id) {
            is_known = is_known || !matches!(session.resume(key).await?, Resumed::Unknown);
        }
        if !is_known {
            return record_first_gap(session, GapReason::MissedStart).await;
        }
    }
    Ok(())
}

fn change(edits: Vec<FileEdit>) -> Change {
    edits.into_iter().fold(Change::new(), |change, edit| edit.add_to(change))
}

fn report(effect: Effect, ending: Ending) -> Report {
    let report = if ending.outcome == Outcome::Applied { Report::done() } else { Report::failed() };
    let Effect::Edits(_, edits) = effect else { return report };
    match (&edits[..], ending.found) {
        ([only], Some(text)) => report.found(&only.path, text),
        _ => report,
    }
    .wrote(change(edits))
}

fn in_foreground(key: &whodid::Key) -> bool {
    !key.as_str().ends_with(BACKGROUND)
}

async fn end_work(session: &Session, work: Work) -> Result<()> {
    match work {
        Work::Calls(keys) => end_awaited(session, move |key| keys.contains(key)).await,
        Work::Edits => end_leases(session, in_foreground).await,
        Work::Foreground => end_awaited(session, in_foreground).await,
        Work::All => session.end_open_work(|_| true).await,
    }
}
