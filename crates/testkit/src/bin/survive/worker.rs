//! One process that works until it is killed, or its parent is gone. It prints what is acknowledged.

use crate::Result;
use std::{io::Write, path::Path};
use whodid::*;
use whodid_testkit::panel;

/// So many files are shared by all writers.
const FILES: u32 = 24;

pub fn run(role: &str, top: &Path) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let open = || runtime.block_on(Ledger::builder(top.join("store")).upkeep(Upkeep::Manual).open());
    let (mut ledger, folder) = (open()?, top.join("work"));
    loop {
        let acknowledged = runtime.block_on(work(role, &ledger, &folder))?;
        // One write, so that a kill leaves no half line.
        std::io::stdout().write_all(format!("{role}{acknowledged}\n").as_bytes())?;
        if role == "hook" {
            drop(ledger);
            ledger = open()?;
        }
    }
}

async fn work(role: &str, ledger: &Ledger, folder: &Path) -> whodid::Result<String> {
    let name = format!("writer-{}", fastrand::u8(..8));
    match role {
        "host" | "hook" => {
            let file = || format!("{:-<200}", fastrand::u32(..FILES));
            let receipt = write(&ledger.start(name, folder).await?, [file(), file()]).await?;
            return Ok(format!(" {} {} {}", receipt.position, receipt.session, receipt.path));
        }
        "gc" if fastrand::bool() => drop(ledger.rebuild(None).await?),
        "gc" => ledger.gc().await.map(drop)?,
        "forget" => {
            let doomed = ledger.start(format!("doomed-{}", fastrand::u64(..)), folder).await?;
            write(&doomed, ["doomed".into()]).await?;
            ledger.forget(&doomed).await?;
        }
        _ => drop(ledger.start(name, folder).await?.files_changed(Page::first().rows(4)).await?),
    }
    Ok(String::new())
}

async fn write(session: &Session, files: impl IntoIterator<Item = String>) -> whodid::Result<ReceiptView> {
    let change = files
        .into_iter()
        .fold(Change::new(), |change, file| change.write(file, fastrand::u64(..).to_string()));
    let context = session.authorize(Route::AGENT_PATCH, &panel(), &change).await?;
    Ok(session.ledger().apply(&context, change).await?.receipts.swap_remove(0))
}
