//! Taking a session's work back.

mod merging;
mod refusals;
mod restoring;

use whodid::*;
use whodid_testkit::World;

const NINE: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

pub async fn undo(session: &Session) -> Undo {
    session.undo(UndoRequest::default()).await.unwrap()
}

async fn partly(session: &Session) -> Undo {
    session.undo(UndoRequest { partial: true, ..UndoRequest::default() }).await.unwrap()
}

async fn only(session: &Session, path: &str) -> Undo {
    session.undo(UndoRequest { paths: vec![path.into()], ..UndoRequest::default() }).await.unwrap()
}

pub async fn undo_again(world: &World, first: &Undo) -> Undo {
    undo(&world.ledger.session(first.recorded_as.as_ref().unwrap()).await.unwrap()).await
}

/// Each refusal as `path reason [session]`.
fn refusals(undo: &Undo) -> Vec<String> {
    let by = |refusal: &Refusal| refusal.by.as_ref().map(|by| format!(" {by}")).unwrap_or_default();
    undo.refused.iter().map(|refusal| format!("{} {}{}", refusal.path, refusal.reason, by(refusal))).collect()
}

#[track_caller]
fn assert_done(undo: &Undo) {
    assert_eq!((undo.status, refusals(undo)), (UndoStatus::Done, vec![]));
}

async fn assert_refused(world: &World, session: &Session, expected: &[&str]) {
    let before = world.tree();
    let undo = undo(session).await;
    assert_eq!(refusals(&undo), expected);
    assert_eq!((undo.status, undo.restored.len(), undo.recorded_as), (UndoStatus::Refused, 0, None));
    assert_eq!(world.tree(), before);
}
