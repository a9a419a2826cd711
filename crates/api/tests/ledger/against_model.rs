//! Several roots, their subagents and an outside writer, held to the naive model.

use proptest::prelude::*;
use proptest_state_machine::{ReferenceStateMachine, StateMachineTest, prop_state_machine};
use std::fs;
use whodid::*;
use whodid_testkit::model::{Act, Model, ModelRow, Step};
use whodid_testkit::{World, git};

prop_state_machine! {
    #![proptest_config(crate::seeded(64, 1))]
    #[test]
    fn the_ledger_says_what_the_model_says(sequential 1..40 => Run);
}

struct Reference;

impl ReferenceStateMachine for Reference {
    type State = Model;
    type Transition = Step;

    fn init_state() -> BoxedStrategy<Model> {
        Just(Model::default()).boxed()
    }

    fn transitions(model: &Model) -> BoxedStrategy<Step> {
        model.steps()
    }

    fn apply(mut model: Model, step: &Step) -> Model {
        model.take(step);
        model
    }

    fn preconditions(model: &Model, step: &Step) -> bool {
        !matches!(step, Step::Start(Some(s)) | Step::Act(s, ..) | Step::Look(s) if *s >= model.parents.len())
    }
}

struct Run {
    world: World,
    runtime: tokio::runtime::Runtime,
}

impl StateMachineTest for Run {
    type SystemUnderTest = Self;
    type Reference = Reference;

    fn init_test(model: &Model) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let world = runtime.block_on(World::new());
        model.disk.iter().for_each(|(path, text)| world.put(path, text));
        runtime.block_on(world.start("0"));
        Self { world, runtime }
    }

    fn apply(mut run: Self, model: &Model, step: Step) -> Self {
        run.runtime.block_on(take(&mut run.world, model, step));
        let disk = run.world.tree().into_iter().map(|(path, (_, bytes))| (path, bytes));
        assert!(disk.eq(model.disk.iter().map(|(path, text)| (path.into(), text.clone().into()))));
        run
    }

    /// A repack builds every view from zero, so it shows that the incremental ones were the same.
    fn teardown(run: Self, model: Model) {
        run.runtime.block_on(async {
            let before = look_at_all(&run.world, &model).await;
            run.world.ledger.gc().await.unwrap();
            assert_eq!(look_at_all(&run.world, &model).await, before);
            for top in 0..model.parents.len() {
                check_patch(&run.world, &model, top).await;
            }
        });
    }
}

async fn session(world: &World, number: usize) -> Session {
    world.ledger.session(number.to_string()).await.unwrap()
}

async fn take(world: &mut World, model: &Model, step: Step) {
    let newest = (model.parents.len() - 1).to_string();
    match step {
        Step::Start(None) => drop(world.start(&newest).await),
        Step::Start(Some(parent)) => {
            drop(session(world, parent).await.spawn(newest, Edge::Task).await.unwrap())
        }
        Step::Act(number, act, leased) => {
            let (session, change) = (session(world, number).await, change(&act));
            if leased {
                let prepared = world.prepare(&session, change).await;
                mirror(world, model);
                prepared
                    .commit(if model.was_possible { Report::done() } else { Report::failed() })
                    .await
                    .unwrap();
            } else {
                assert_eq!(world.try_apply(&session, change).await.is_ok(), model.was_possible);
            }
        }
        Step::Outside(..) => mirror(world, model),
        Step::Look(number) => drop(look(world, model, number).await),
        Step::Restart => world.ledger = world.builder().open().await.unwrap(),
        Step::Repack => drop(world.ledger.gc().await.unwrap()),
        Step::Checkpoint => {
            let many =
                (0..300).fold(Change::new(), |change, n| change.declare(format!("{n:0200}"), Verb::Write));
            world.prepare(&world.start("filler").await, many).await.abort().await.unwrap();
        }
    }
}

fn change(act: &Act) -> Change {
    match act.clone() {
        Act::Write(path, text) => Change::new().write(path, text),
        Act::Edit(path, old, new) => Change::new().edit(path, old, new),
        Act::Delete(path) => Change::new().delete(path),
        Act::Move(from, to) => Change::new().rename(from, to),
    }
}

/// Makes the workspace hold what the model's does, past the ledger.
fn mirror(world: &World, model: &Model) {
    world.tree().keys().for_each(|path| fs::remove_file(world.path(path)).unwrap());
    model.disk.iter().for_each(|(path, text)| world.put(path, text));
}

async fn look(world: &World, model: &Model, top: usize) -> Vec<FileRow> {
    let (rows, number) = (world.changes(&session(world, top).await).await.files, |id: &SessionId| {
        id.as_str().parse().unwrap()
    });
    let modelled = model.rows(top);
    // The model compares only the first state with the last, and so can't see around another writer.
    let cancels_out = |row: &FileRow| {
        (row.net, row.added, row.removed) == (Net::Reverted, Some(0), Some(0))
            && row.conflict.is_some()
            && modelled.iter().any(|own| row.path == &*own.path && own.net == Net::Modified)
    };
    let as_model = |row: &FileRow| ModelRow {
        path: row.path.to_string(),
        net: if cancels_out(row) { Net::Modified } else { row.net },
        conflict: row.conflict.as_ref().map(|conflict| conflict.kind),
        receipts: row.receipts,
        sessions: row.sessions.iter().map(number).collect(),
    };
    assert_eq!(Vec::from_iter(rows.iter().map(as_model)), modelled);
    for (row, by) in rows.iter().filter_map(|row| Some((row, number(row.conflict.as_ref()?.by.as_ref()?)))) {
        assert!(!model.is_within(by, top) && model.has_changed(by, &row.path.to_string()));
    }
    rows
}

async fn look_at_all(world: &World, model: &Model) -> (Vec<Vec<FileRow>>, Vec<PathLog>, Sessions) {
    let (mut views, mut logs) = (Vec::new(), Vec::new());
    for top in 0..model.parents.len() {
        views.push(look(world, model, top).await);
    }
    for path in whodid_testkit::model::FILES {
        logs.push(world.ledger.log(world.path(path), Page::first()).await.unwrap());
    }
    (views, logs, world.ledger.sessions(None, Page::first()).await.unwrap())
}

/// Where nobody else interfered, Git turns what a lineage found into what it left, by its patch.
async fn check_patch(world: &World, model: &Model, top: usize) {
    let patch = world.patch(&session(world, top).await).await;
    if model.rows(top).iter().any(|row| row.conflict.is_some()) {
        return;
    }
    let (folder, found) = (tempfile::tempdir().unwrap(), model.first_found(top));
    for (path, text) in found.iter().filter_map(|(path, text)| Some((path, text.as_ref()?))) {
        fs::write(folder.path().join(path), text).unwrap();
    }
    fs::write(folder.path().join("patch"), &patch).unwrap();
    git(folder.path(), &["apply", "--allow-empty", "patch"]);
    for path in found.keys() {
        let text = fs::read_to_string(folder.path().join(path)).ok();
        assert_eq!(text.as_ref(), model.disk.get(path), "{path}\n{}", String::from_utf8_lossy(&patch));
    }
}
