//! Follows the log while a session works, then stops and goes on from where it was.

use whodid::{Change, Ledger, Panel, Position, Route, Session};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (store, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let ledger = Ledger::open(&store).await?;
    let chat = ledger.start("chat", &workspace).await?;

    // A host stores this position with whatever it made of the events.
    let mut saved = Position::ZERO;
    for path in ["first.txt", "second.txt"] {
        let (written, followed) = tokio::join!(write(&chat, path), follow_to_an_outcome(&ledger, saved));
        written?;
        saved = followed?;
    }
    Ok(())
}

async fn follow_to_an_outcome(ledger: &Ledger, after: Position) -> whodid::Result<Position> {
    let mut subscription = ledger.subscribe(after);
    loop {
        let events = subscription.next().await?;
        for event in &events {
            let paths: Vec<_> = event.receipts.iter().map(|receipt| receipt.path.to_string()).collect();
            println!("{} {} {} {}", event.position, event.session, event.kind, paths.join(" "));
        }
        if events.iter().any(|event| event.kind == "Settled") {
            return Ok(subscription.position());
        }
    }
}

async fn write(session: &Session, path: &str) -> whodid::Result<()> {
    let change = Change::new().write(path, "text\n");
    let context = session.authorize(Route::AGENT_WRITE, &Panel::from("window"), &change).await?;
    session.ledger().apply(&context, change).await.map(drop)
}
