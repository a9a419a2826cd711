//! The code that the README and the docs quote. A test of the command holds them to it.

use whodid::*;
use whodid_testkit::{World, panel};

#[tokio::test]
async fn the_readme_s_host() -> Result<()> {
    let (world, panel, source) = (World::new().await, panel(), "");
    let (store, workspace) = (world.store(), world.path(""));
    world.put("tests/old.rs", "");

    let ledger = Ledger::open(store).await?;
    let chat = ledger.start("chat-42", workspace).await?;

    let change = Change::new().write("tests/new.rs", source).delete("tests/old.rs");
    let context = chat.authorize(Route::AGENT_PATCH, &panel, &change).await?;
    ledger.apply(&context, change).await?;

    for file in chat.files_changed(Page::first()).await? {
        println!("{} {}", file.net, file.path);
    }
    assert_eq!(world.rows(&chat).await, ["added tests/new.rs", "deleted tests/old.rs"]);
    Ok(())
}

#[tokio::test]
async fn an_audited_call_under_a_watcher() -> Result<()> {
    let (world, panel) = (World::new().await, panel());
    let (ledger, session, workspace) = (&world.ledger, world.start("chat").await, world.path(""));
    let (command, call_id, cwd) = (": > new", "call-1", &workspace);

    let watcher = ledger.watch().await?;
    if let Some(watcher) = &watcher {
        watcher.prime(&workspace).await?;
    }

    let call = Call::new("bash", command).key(call_id).folder(cwd);
    let context = session.authorize_call(Route::SHELL, &panel, &call).await?;
    let open = ledger.open_call(&context, call).await?;
    world.sh(command);
    open.close(Outcome::Applied).await?;
    assert_eq!(world.changes(&session).await.unknown[0].seen, ["new"]);
    Ok(())
}

#[tokio::test]
async fn a_guarded_job() -> Result<()> {
    let world = World::new().await;
    world.sh("git init -q");
    let session = world.start("job").await;

    let guard = Guard::new().allow("docs").tolerate("target");
    let validation = match session.preflight(guard, Call::new("job", "write the docs")).await? {
        Preflight::Refused(refusal) => refusal,
        Preflight::Passed(run) => {
            ["docs/index.md", "target/out"].iter().for_each(|path| world.put(path, ""));
            run.validate(Ending::exit(0).reported("docs/index.md")).await?
        }
    };
    assert_eq!(validation.verdict, Verdict::Clean);
    Ok(())
}
