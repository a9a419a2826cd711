//! Fills the small filesystem that holds a store, and makes room again.

use crate::Result;
use std::io::{ErrorKind, Write};
use std::{fs, path::Path};
use whodid::*;
use whodid_testkit::panel;

/// A filesystem with more room than this is not one to fill.
const MAX_MIB: usize = 64;

pub async fn run(small: &Path) -> Result {
    let (work, ballast, mut done) = (tempfile::tempdir()?, small.join("ballast"), 0);
    let ledger = Ledger::builder(small.join("store")).upkeep(Upkeep::Manual).open().await?;
    let session = ledger.start("session", &work).await?;
    // A long path makes large events, which fill the journal sooner.
    let file = work.path().join(vec!["x".repeat(250); 15].join("/"));
    fs::create_dir_all(file.parent().unwrap_or(&file))?;
    let write = async |text: String| {
        let change = Change::new().write(&file, text);
        ledger.apply(&session.authorize(Route::AGENT_WRITE, &panel(), &change).await?, change).await
    };
    // With new contents the evidence runs out of room first, and with known ones the log.
    for (room, contents) in [0, 8 << 10, 256 << 10].into_iter().flat_map(|room| [(room, u64::MAX), (room, 2)])
    {
        fill(&ballast, room)?;
        let error = loop {
            match write((done % contents).to_string()).await {
                Ok(_) => done += 1,
                Err(error) => break error,
            }
        };
        for error in [Some(error), ledger.gc().await.err()].into_iter().flatten() {
            if !matches!(error, Error::Store(StoreError::Full)) {
                return Err(format!("a full disk was reported as: {error}").into());
            }
        }
        ledger.position().await?;
        fs::remove_file(&ballast)?;
        write("0".into()).await?;
        write("1".into()).await?;
        let (rows, found) = (session.files_changed(Page::first()).await?.files, ledger.verify().await?);
        if rows[0].conflict.is_some() || rows[0].receipts < done || !found.intact {
            return Err(format!("after a full disk: {rows:?} {found:?}").into());
        }
    }
    println!("{done} operations; each full disk was named as that, and work went on once there was room");
    Ok(())
}

fn fill(ballast: &Path, room: u64) -> Result {
    let mut file = fs::File::create_new(ballast)?;
    match (0..MAX_MIB).try_for_each(|_| file.write_all(&[1; 1 << 20])) {
        Err(error) if error.kind() == ErrorKind::StorageFull => {
            Ok(file.set_len(file.metadata()?.len().saturating_sub(room))?)
        }
        _ => {
            fs::remove_file(ballast)?;
            Err(format!("the folder must be on a filesystem of less than {MAX_MIB} MiB").into())
        }
    }
}
