//! Looking after a store.

mod copies;
mod damage;
mod projectors;

use std::{fs, path::Path, path::PathBuf};
use whodid::*;
use whodid_testkit::World;

/// Writes enough for a checkpoint every hundred files or so.
async fn write(world: &World, session: &Session, numbers: std::ops::Range<u32>) {
    for number in numbers {
        world
            .apply(session, Change::new().write(format!("{:-<250}", number % 20), format!("{number}\n")))
            .await;
    }
}

fn replace_in(file: &Path, old: &str, new: &str) {
    fs::write(file, bstr::ByteSlice::replace(&*fs::read(file).unwrap(), old, new)).unwrap();
}

fn findings(found: Verification) -> Vec<(FindingKind, Option<&'static str>)> {
    assert_eq!(found.intact, found.findings.is_empty());
    found.findings.iter().map(|finding| (finding.kind, finding.view)).collect()
}

fn too_large_for_the_journal(world: &World) -> Change {
    let deep = PathBuf::from_iter(std::iter::repeat_n("x".repeat(250), 14));
    fs::create_dir_all(world.path(&deep)).unwrap();
    (0..320).fold(Change::new(), |change, number| change.declare(deep.join(number.to_string()), Verb::Write))
}

async fn open(world: &World, folder: &Path) -> Ledger {
    Ledger::builder(folder).clock(world.clock.clone()).upkeep(Upkeep::Manual).open().await.unwrap()
}
