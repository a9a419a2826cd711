//! Several processes on one store. Each is a copy of this test program, in a role.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};
use whodid::*;
use whodid_testkit::{FakeProvider, Moment, World, panel};

const ROLE: &str = "WHODID_TEST_ROLE";

/// Runs the calling test again in another process, where [`role`] gives `role`.
fn spawn(world: &World, role: &str) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env(ROLE, role);
    command.current_dir(world.top()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

fn role() -> Option<String> {
    env::var(ROLE).ok()
}

/// What a process has acknowledged, as it comes.
fn acknowledged(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.filter_map(|line| Some(line.unwrap().split_once("ack ")?.1.to_owned()))
}

fn finish(mut child: Child) -> Vec<String> {
    let lines = acknowledged(&mut child).collect();
    assert!(child.wait().unwrap().success());
    lines
}

async fn join(builder: Builder, id: &str) -> Session {
    builder.upkeep(Upkeep::Manual).open().await.unwrap().start(id, "work").await.unwrap()
}

async fn apply(session: &Session, change: Change) -> Result<Operation> {
    session.ledger().apply(&session.authorize(Route::AGENT_PATCH, &panel(), &change).await?, change).await
}

#[tokio::test]
async fn racing_on_one_file_loses_no_update_even_when_the_lock_holder_is_killed() {
    if let Some(name) = role() {
        let provider = std::sync::Arc::new(FakeProvider::new("data".into()));
        if name == "victim" {
            provider.at(Moment::End, || {
                (println!("ack holding"), std::io::stdin().read_line(&mut String::new()).map(drop)).1
            });
        }
        let session = join(Ledger::builder("store").provider(provider), &name).await;
        for edit in 0..8 {
            apply(&session, Change::new().edit("f", "END", format!("{name}.{edit}\nEND"))).await.unwrap();
            println!("ack {name}.{edit}");
        }
        return;
    }
    let world = World::new().await;
    world.put("f", "END");
    let mut victim = spawn(&world, "victim");
    let mut said = acknowledged(&mut victim);
    assert_eq!(said.next().unwrap(), "holding");
    let racers = Vec::from_iter((0..8).map(|number| spawn(&world, &number.to_string())));
    victim.kill().and_then(|()| victim.wait()).unwrap();

    let (edits, text) = (Vec::from_iter(racers.into_iter().flat_map(finish)), world.text("f"));
    assert_eq!((edits.len(), text.lines().count(), world.tree().len()), (64, 66, 1));
    assert!(edits.iter().all(|edit| text.lines().any(|line| line == edit)));
    let receipts = world.ledger.log(world.path("f"), Page::first()).await.unwrap().receipts;
    assert_eq!((receipts.len(), &receipts[0].session, receipts[0].recovered), (65, &"victim".into(), true));
    assert!(receipts.iter().all(|receipt| (receipt.outcome, receipt.added) == (Outcome::Applied, Some(1))));
}

#[tokio::test]
async fn racers_never_share_the_last_slot_of_a_budget() {
    if let Some(name) = role() {
        let session = join(
            Ledger::builder("store").limits(Limits { receipts_per_root: 21, ..Limits::default() }),
            "shared",
        )
        .await;
        for file in (0..).map(|number| format!("{name}.{number}")) {
            match apply(&session, Change::new().write(&file, "x")).await {
                Ok(_) => println!("ack {file}"),
                Err(error) => return assert_eq!(error.denial(), Some(DenialKind::Budget)),
            }
        }
    }
    let world = World::new().await;
    let racers = Vec::from_iter((0..6).map(|number| spawn(&world, &number.to_string())));
    assert_eq!((racers.into_iter().flat_map(finish).count(), world.tree().len()), (21, 21));
}

#[tokio::test]
async fn forget_erases_its_canaries_while_another_process_keeps_writing() {
    if role().is_some() {
        let session = join(Ledger::builder("store"), "writer").await;
        for number in (0..).take_while(|_| !Path::new("stop").exists()) {
            apply(&session, Change::new().write("busy", format!("{number}\n"))).await.unwrap();
            println!("ack {number}");
        }
        return;
    }
    let world = World::new().await;
    let mut writer = spawn(&world, "writer");
    let mut written = acknowledged(&mut writer);
    written.next().unwrap();
    let gone = world
        .ledger
        .start_with(NewSession::new("gone").folder(world.path("")).title("canary-title"))
        .await
        .unwrap();
    // One part is repacked, one is in redb as it came, and one is still in the journal.
    for (part, files) in [("packed", 5), ("stored", 200), ("journaled", 1)] {
        let write = |change: Change, number| {
            change.write(format!("canary-{part}-{number:0100}"), format!("canary-{part}-content"))
        };
        world.apply(&gone, (0..files).fold(Change::new(), write)).await;
        assert!(
            world.store_holds(&format!("canary-{part}-0"))
                && world.store_holds(&format!("canary-{part}-content"))
        );
        if part == "packed" {
            world.ledger.gc().await.unwrap();
        }
    }
    world.ledger.forget(&gone).await.unwrap();
    let count = 1 + written.by_ref().take(3).count();
    fs::write(world.top().join("stop"), "").unwrap();
    let count = count + written.count();
    assert!(writer.wait().unwrap().success());

    assert!(!world.store_holds("canary"));
    let row = world.row(&world.ledger.session("writer").await.unwrap(), "busy").await;
    assert_eq!((row.receipts, row.evidence, row.conflict), (count as u64, Evidence::Available, None));
}
