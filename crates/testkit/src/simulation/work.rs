//! What a simulated process does, and what it is told is recorded.

use super::Tree;
use crate::panel;
use fastrand::Rng;
use std::path::{Path, PathBuf};
use whodid::*;

/// The root whose record is checked.
pub const MAIN: &str = "main";
/// The root that gets forgotten, and the one file that it writes.
pub const DOOMED: &str = "doomed";

#[derive(Debug, Clone)]
pub enum Work {
    /// Writes these files in one operation.
    Write(Vec<&'static str>),
    Delete(PathBuf),
    Rename(PathBuf),
    /// Prepares a write, does it, and commits.
    Lease,
    /// Prepares and aborts a write whose events fill the journal up to a checkpoint.
    Bulk,
    Shell,
    Gap,
    WriteDoomed,
    Forget,
    Gc,
    Rebuild,
}

/// Something that a call said was recorded.
#[derive(Debug, Clone)]
pub enum Ack {
    Receipts(Vec<ReceiptView>),
    /// The main root has an event of this kind, at this position if the call named it.
    Event(&'static str, Option<Position>),
    Forgotten,
    /// A reader was shown an event of this kind at this position.
    Seen(&'static str, Position),
}

impl Work {
    /// Every kind of work, in an order that lets each find something to do, with more in between.
    pub fn script(rng: &mut Rng) -> Vec<fn(&mut Rng, &Tree) -> Self> {
        let write = |rng: &mut Rng, _: &Tree| {
            let count = rng.usize(1..=3);
            Self::Write(rng.choose_multiple(["a", "b", "old", "new/c", "new/deep/d"], count))
        };
        let mut script: Vec<fn(&mut Rng, &Tree) -> Self> = vec![
            write,
            write,
            |rng, tree| Self::Delete(any_file(rng, tree)),
            |rng, tree| Self::Rename(any_file(rng, tree)),
            |_, _| Self::Lease,
            |_, _| Self::Bulk,
            |_, _| Self::Bulk,
            |_, _| Self::Shell,
            |_, _| Self::Gap,
            |_, _| Self::Forget,
            |_, _| Self::Gc,
            |_, _| Self::Rebuild,
        ];
        rng.shuffle(&mut script);
        script.insert(0, |_, _| Self::WriteDoomed);
        script.insert(1, |_, _| Self::Write(vec!["a", "old"]));
        script
    }

    /// Does the work. `mark` makes its names and contents unlike any other's.
    pub async fn run(&self, ledger: &Ledger, folder: &Path, mark: usize, acks: &mut Vec<Ack>) -> Result<()> {
        let main = ledger.start(MAIN, folder).await?;
        acks.push(Ack::Event("Started", None));
        let key = format!("key-{mark}");
        let (change, text) = (Change::new().key(&*key), |name: &str| format!("{name} {mark}\n").repeat(100));
        match self {
            Self::Write(names) => {
                apply(&main, names.iter().fold(change, |change, name| change.write(name, text(name))), acks)
                    .await
            }
            Self::Delete(path) => apply(&main, change.delete(path), acks).await,
            Self::Rename(path) => apply(&main, change.rename(path, format!("moved-{mark}")), acks).await,
            Self::Lease => {
                let name = format!("leased-{mark}");
                let lease = prepare(&main, change.write(&name, text(&name)), acks).await?;
                std::fs::write(folder.join(&name), text(&name)).unwrap();
                lease.commit(Report::done()).await.map(|done| acks.push(Ack::Receipts(done.receipts)))
            }
            Self::Bulk => {
                let deep = PathBuf::from_iter(std::iter::repeat_n("x".repeat(250), 15));
                let lease = prepare(&main, change.write(deep, ""), acks).await?;
                lease.abort().await.map(|done| acks.push(Ack::Receipts(done.receipts)))
            }
            Self::Shell => {
                let call = Call::new("shell", "true").key(key);
                let open = ledger
                    .open_call(&main.authorize_call(Route::SHELL, &panel(), &call).await?, call)
                    .await?;
                acks.push(Ack::Event("CallOpened", Some(open.id())));
                open.close(Outcome::Applied).await.map(|()| acks.push(Ack::Event("CallClosed", None)))
            }
            Self::Gap => {
                main.record_gap(GapReason::Paused).await.map(|()| acks.push(Ack::Event("Gap", None)))
            }
            Self::WriteDoomed => {
                apply(
                    &ledger.start(DOOMED, folder).await?,
                    change.write(DOOMED, text(DOOMED)),
                    &mut Vec::new(),
                )
                .await
            }
            Self::Forget => {
                ledger.forget(&ledger.session(DOOMED).await?).await.map(|_| acks.push(Ack::Forgotten))
            }
            Self::Gc => ledger.gc().await.map(drop),
            Self::Rebuild => ledger.rebuild(None).await.map(drop),
        }
    }
}

fn any_file(rng: &mut Rng, tree: &Tree) -> PathBuf {
    let files = tree.iter().filter(|(path, (_, content))| !content.is_empty() && *path != Path::new(DOOMED));
    rng.choice(Vec::from_iter(files)).expect("the first write leaves files").0.clone()
}

async fn apply(session: &Session, change: Change, acks: &mut Vec<Ack>) -> Result<()> {
    let context = session.authorize(Route::AGENT_PATCH, &panel(), &change).await?;
    let applied = session.ledger().apply(&context, change).await;
    match &applied {
        Ok(operation) => acks.push(Ack::Receipts(operation.receipts.clone())),
        Err(Error::Failed(failure)) => acks.push(Ack::Receipts(failure.operation.receipts.clone())),
        Err(_) => {}
    }
    applied.map(drop)
}

async fn prepare(session: &Session, change: Change, acks: &mut Vec<Ack>) -> Result<Prepared> {
    let context = session.authorize(Route::AGENT_PATCH, &panel(), &change).await?;
    let lease = session.ledger().prepare(&context, change).await?;
    acks.push(Ack::Event("Intended", Some(lease.id())));
    Ok(lease)
}
