//! What users stored with a release opens, whole, in every later one.
//!
//! `../format-1` holds a store that whodid 0.1.0 made, and the views that it gave. Neither
//! ever changes. The store has every kind of event, in packed rows, plain rows and the journal; the hole
//! of a forgotten root; and evidence, loose and packed.

use serde_json::{Value, json};
use std::{collections::BTreeSet, fs, path::Path};
use whodid::*;
use whodid_testkit::{World, drain};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");

async fn opened() -> World {
    World::with(|builder, top| {
        let fixture = Path::new(FIXTURE).join("store");
        for (path, (_, bytes)) in
            World::tree_of(&fixture).into_iter().filter(|(path, _)| fixture.join(path).is_file())
        {
            let copy = top.join("store").join(path);
            fs::create_dir_all(copy.parent().unwrap()).and_then(|()| fs::write(copy, bytes)).unwrap();
        }
        builder
    })
    .await
}

async fn events(ledger: &Ledger) -> Vec<EventView> {
    drain(ledger.subscribe(Position::ZERO)).await.unwrap()
}

/// As of the last event, so that nothing is compared with a workspace.
async fn views(ledger: &Ledger) -> Value {
    let (events, mut roots) = (events(ledger).await, Vec::new());
    for root in events.iter().filter(|event| event.kind == "Started" && event.parent.is_none()) {
        let session = ledger.session(&root.session).await.unwrap().at(events.last().unwrap().position);
        let (lineage, files) =
            (session.lineage().await.unwrap(), session.files_changed(Page::first()).await.unwrap());
        let diff = session.diff(DiffRequest::default()).await.unwrap();
        let patches = Vec::from_iter(diff.files.iter().map(|file| String::from_utf8_lossy(&file.patch.0)));
        roots.push(json!({ "lineage": lineage, "files": files, "patches": patches }));
    }
    let line =
        |event: &EventView| format!("{} {} {} {}", event.position, event.time.0, event.kind, event.session);
    json!({ "roots": roots, "events": Vec::from_iter(events.iter().map(line)) })
}

/// A later release may add keys.
fn assert_holds(found: &Value, recorded: &Value, place: &str) {
    match (found, recorded) {
        (Value::Object(_), Value::Object(fields)) => {
            fields
                .iter()
                .for_each(|(key, field)| assert_holds(&found[key], field, &format!("{place}.{key}")));
        }
        (Value::Array(found), Value::Array(items)) if found.len() == items.len() => {
            (0..items.len()).for_each(|at| assert_holds(&found[at], &items[at], &format!("{place}[{at}]")));
        }
        _ => assert_eq!(found, recorded, "{place}"),
    }
}

#[tokio::test]
async fn a_store_of_format_1_opens_verifies_and_gives_the_recorded_views() {
    let world = opened().await;
    let recorded = serde_json::from_slice(&fs::read(Path::new(FIXTURE).join("views.json")).unwrap()).unwrap();
    let verified = world.ledger.verify().await.unwrap();
    assert_eq!((verified.intact, verified.never_stored), (true, 0), "{verified:?}");
    assert_holds(&views(&world.ledger).await, &recorded, "as stored");
    world.ledger.rebuild(None).await.unwrap();
    assert_holds(&views(&world.ledger).await, &recorded, "rebuilt");
    let kinds = BTreeSet::from_iter(events(&world.ledger).await.into_iter().map(|event| event.kind));
    assert_eq!(kinds.len(), 15);
}

#[tokio::test]
async fn a_store_of_format_1_takes_new_work_and_stays_format_1() {
    let world = opened().await;
    let session = world.start("new").await;
    world.apply(&session, Change::new().write("file", "text\n")).await;
    world.ledger.gc().await.unwrap();
    assert!(world.ledger.verify().await.unwrap().intact);
    assert_eq!(world.rows(&session).await, ["added file"]);
    assert_eq!(fs::read(world.store().join("format")).unwrap(), b"whodid store 1\n");
}
