//! A small host: two chats, a subagent and a person work in one throw-away folder.

use whodid::{Call, Change, Edge, Ledger, Outcome, Page, Panel, Route, Session};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (store, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
    std::fs::write(workspace.path().join("lib.rs"), "fn parse() {}\n\nfn print() {}\n")?;
    std::fs::write(workspace.path().join("notes.md"), "# Notes\n")?;

    let ledger = Ledger::open(&store).await?;
    let parser = ledger.start("fix-parser", &workspace).await?;
    let tests = parser.spawn("write-tests", Edge::Task).await?;
    let docs = ledger.start("write-docs", &workspace).await?;

    let fix = Change::new().edit("lib.rs", "fn parse() {}", "fn parse(text: &str) {}");
    apply(&parser, fix.write("notes.md", "# Notes\nParsing takes text.\n")).await?;
    apply(&tests, Change::new().write("tests/parse.rs", "#[test]\nfn parses() {}\n")).await?;
    apply(&docs, Change::new().write("notes.md", "# Notes\nSee the manual.\n")).await?;

    // A shell names no file, so its call gets an unknown receipt.
    let call = Call::new("shell", "cargo test");
    let context = tests.authorize_call(Route::SHELL, &Panel::from("window"), &call).await?;
    ledger.open_call(&context, call).await?.close(Outcome::Applied).await?;

    // A person edits a file, past the ledger.
    std::fs::write(workspace.path().join("lib.rs"), "fn parse(text: &str) {}\n\nfn show() {}\n")?;

    print_files_changed(&parser).await?;
    Ok(print_files_changed(&docs).await?)
}

async fn apply(session: &Session, change: Change) -> whodid::Result<()> {
    let context = session.authorize(Route::AGENT_PATCH, &Panel::from("window"), &change).await?;
    session.ledger().apply(&context, change).await.map(drop)
}

async fn print_files_changed(session: &Session) -> whodid::Result<()> {
    let changed = session.files_changed(Page::first()).await?;
    println!("{} ({}, unknown calls: {})", changed.session, changed.mode, changed.coverage.unknown);
    for file in changed {
        print!("  {:9} {:15} by {}", file.net, file.path, file.sessions[0]);
        if let Some(conflict) = file.conflict {
            let writer = conflict.by.map_or("an unknown writer".into(), |id| id.to_string());
            let lines = conflict.lines.map_or("unchecked", |lines| lines.as_str());
            print!("; {} by {writer}, lines {lines}", conflict.kind);
        }
        println!();
    }
    Ok(())
}
