//! A host's own view: how many lines each file has gained, over all sessions.

use whodid::projector::events::{CanonicalPath, Event, Record};
use whodid::projector::{self, Order, Overlay, Projector, Span, Table};
use whodid::{Change, Ledger, Panel, Route};

#[derive(Default, Clone)]
struct Churn {
    added: Table<CanonicalPath, u64>,
}

impl Projector for Churn {
    const NAME: &'static str = "churn";
    /// Raise this when `fold` changes, and the view is built again when it is next read.
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![&mut self.added]
    }

    fn fold(&mut self, record: &Record) -> projector::Result<()> {
        let Event::Settled(settled) = &record.event else { return Ok(()) };
        for receipt in settled.receipts.iter().filter(|receipt| receipt.is_change()) {
            let lines: u64 = receipt.hunks.iter().flatten().map(|hunk| u64::from(hunk.added)).sum();
            self.added.upsert(receipt.resource.target.canonical(), |added| *added += lines)?;
        }
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (store, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let ledger = Ledger::builder(&store).projector::<Churn>().open().await?;
    let chat = ledger.start("chat", &workspace).await?;
    for (path, text) in [("lib.rs", "one\ntwo\n"), ("notes.md", "one\n"), ("lib.rs", "one\nthree\n")] {
        let change = Change::new().write(path, text);
        ledger
            .apply(&chat.authorize(Route::AGENT_WRITE, &Panel::from("window"), &change).await?, change)
            .await?;
    }

    let rows = ledger.view(|churn: &Churn| churn.added.scan(Span::all(), Order::Ascending)?.collect());
    let rows: Vec<(CanonicalPath, u64)> = rows.await?;
    for (path, added) in rows {
        println!("+{added} {}", path.as_path().display());
    }
    Ok(())
}
