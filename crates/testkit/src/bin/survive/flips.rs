//! Flips one bit of a store's files or cuts one short, then reads, verifies and salvages it.

use crate::Result;
use fastrand::Rng;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::runtime::Runtime;
use whodid::port::Access;
use whodid::*;
use whodid_testkit::{ManualClock, MemoryDisk, drain, panel};

const ROOTS: [&str; 3] = ["one", "two", "three"];

struct Bench {
    runtime: Runtime,
    top: PathBuf,
}

/// What a store says, query by query. `None` is an error of the store.
#[derive(PartialEq)]
struct Answers {
    events: Option<Vec<EventView>>,
    roots: Vec<Option<OfRoot>>,
}

type OfRoot = std::result::Result<(Vec<EventView>, FilesChanged), String>;

#[derive(Debug, Default)]
struct Tally {
    /// The damage fell on bytes that nothing reads.
    harmless: u64,
    found: u64,
    /// A query answered from a view with a row missing or stale, until `verify` found that.
    wrong_answers: u64,
    events_lost: u64,
}

pub fn run((seed, flips): (u64, u64)) -> Result {
    // The store turns redb's panics into errors.
    std::panic::set_hook(Box::new(|_| {}));
    let (top, mut rng) = (tempfile::tempdir()?, Rng::with_seed(seed));
    let bench =
        Bench { runtime: tokio::runtime::Builder::new_current_thread().build()?, top: top.path().into() };
    let (disk, mut tally) = (MemoryDisk::default(), Tally::default());
    bench.with(&disk, "store", async |ledger| fill(ledger, &bench.top).await)?;
    let truth = bench.with(&disk, "store", async |ledger| Ok(answers(ledger).await))?;
    let events = truth.events.as_ref().ok_or("the store can't be read")?.len();
    for number in 0..flips {
        let damaged = disk.fork();
        let what = bench.damage(&damaged, &mut rng)?;
        bench
            .check(&damaged, &truth, &mut tally)
            .map_err(|error| format!("trial {number}, {what}: {error}"))?;
    }
    println!("{flips} trials on {events} events: {tally:?}");
    match tally {
        Tally { found: 0, .. } => Err("no trial damaged anything".into()),
        Tally { wrong_answers: 1.., .. } => Err("a query gave a wrong answer".into()),
        _ => Ok(()),
    }
}

/// Leaves compressed rows with a hole in them, plain rows, and entries in the journal.
async fn fill(ledger: &Ledger, top: &Path) -> whodid::Result<()> {
    let work = top.join("work");
    std::fs::create_dir(&work).map_err(Error::Workspace)?;
    let doomed = ledger.start("doomed", &work).await?;
    for number in 0..150 {
        let mut session = ledger.start(ROOTS[number / 2 % 3], &work).await?;
        if number % 5 == 0 {
            session = session.spawn(format!("child-{}", number / 2 % 3), Edge::Task).await?;
        }
        let change =
            Change::new().key(number.to_string()).write(format!("{:-<250}", number % 40), number.to_string());
        ledger.apply(&session.authorize(Route::AGENT_WRITE, &panel(), &change).await?, change).await?;
        if number == 40 {
            ledger.forget(&doomed).await?;
        }
    }
    // Queries append what they observe, which later ones then need not.
    answers(ledger).await;
    Ok(())
}

async fn answers(ledger: &Ledger) -> Answers {
    let events = drain(ledger.subscribe(Position::ZERO)).await.ok();
    let mut roots = Vec::new();
    for id in ROOTS {
        let of_root = async {
            let root = ledger.session(id).await?;
            Ok((drain(root.subscribe(Position::ZERO)).await?, root.files_changed(Page::first()).await?))
        };
        roots.push(match of_root.await {
            Err(Error::Store(_)) => None,
            answer => Some(answer.map_err(|error| error.to_string())),
        });
    }
    Answers { events, roots }
}

impl Bench {
    fn builder(&self, disk: &MemoryDisk, store: &str) -> Builder {
        let builder = Ledger::builder(self.top.join(store)).disk(disk.seen_with(Arc::default()));
        builder.upkeep(Upkeep::Manual).clock(Arc::new(ManualClock::default()))
    }

    /// The store is closed by the time this returns.
    fn with<T>(
        &self,
        disk: &MemoryDisk,
        store: &str,
        work: impl AsyncFnOnce(&Ledger) -> whodid::Result<T>,
    ) -> whodid::Result<T> {
        let ledger = self.runtime.block_on(self.builder(disk, store).open())?;
        self.runtime.block_on(work(&ledger))
    }

    fn damage(&self, disk: &MemoryDisk, rng: &mut Rng) -> Result<String> {
        let name = if rng.u8(..4) == 0 { "journal" } else { "log-2.redb" };
        let file = disk.seen_with(Arc::default()).open(&self.top.join("store").join(name), Access::Write)?;
        let mut bytes = vec![0; file.len()? as usize];
        file.read(0, &mut bytes)?;
        // Most of both files is unused, and a page's structure is at its start.
        let used = Vec::from_iter(
            (0..bytes.len()).step_by(64).filter(|&at| bytes[at..].iter().take(64).any(|&byte| byte > 0)),
        );
        let block = used[rng.usize(..used.len())];
        let at =
            (if rng.bool() { block } else { block / 4096 * 4096 } + rng.usize(..64)).min(bytes.len() - 1);
        if rng.u8(..8) == 0 {
            file.set_len(at as u64)?;
            return Ok(format!("{name} cut at {at}"));
        }
        let bit = rng.u8(..8);
        file.write(at as u64, &[bytes[at] ^ 1 << bit])?;
        Ok(format!("bit {bit} of byte {at} in {name}"))
    }

    fn check(&self, disk: &MemoryDisk, truth: &Answers, tally: &mut Tally) -> Result {
        let said = self.with(&disk.fork(), "store", async |ledger| Ok(answers(ledger).await))?;
        if said.events.is_some() && said.events != truth.events {
            return Err("the log gave wrong events".into());
        }
        let is_wrong =
            said.roots.iter().zip(&truth.roots).any(|(said, truth)| said.is_some() && said != truth);
        tally.wrong_answers += u64::from(is_wrong);
        match self.with(&disk.fork(), "store", async |ledger| ledger.verify().await)?.intact {
            true if said != *truth => return Err("verify missed it".into()),
            true => tally.harmless += 1,
            false => tally.found += 1,
        }
        let salvaged = self.runtime.block_on(self.builder(disk, "store").salvage(self.top.join("saved")))?;
        tally.events_lost += salvaged.lost;
        let (kept, found) = self.with(disk, "saved", async |ledger| {
            Ok((drain(ledger.subscribe(Position::ZERO)).await?, ledger.verify().await?))
        })?;
        if !found.intact {
            return Err(format!("the salvaged store has {:?}", found.findings).into());
        }
        check_salvage(truth.events.as_deref().unwrap_or_default(), &kept)
    }
}

/// Every event is a true one or marks a loss, and every root that lost one has a gap.
fn check_salvage(truth: &[EventView], kept: &[EventView]) -> Result {
    let essence = |event: &EventView| {
        let receipts =
            Vec::from_iter(event.receipts.iter().map(|receipt| (receipt.path.clone(), receipt.outcome)));
        (event.position, event.kind, event.outcome, receipts)
    };
    let has = |events: &[EventView], event: &EventView| {
        let place = events.binary_search_by_key(&event.position, |other| other.position);
        place.is_ok_and(|place| essence(&events[place]) == essence(event))
    };
    if let Some(wrong) = kept.iter().find(|event| event.gap != Some(GapReason::Damage) && !has(truth, event))
    {
        return Err(format!("salvage made up {wrong:?}").into());
    }
    let is_clean = |root: &SessionId| {
        let own = Vec::from_iter(kept.iter().filter(|event| event.root == *root));
        !own.is_empty() && own.iter().all(|event| event.gap.is_none())
    };
    let hidden = truth.iter().find(|event| !has(kept, event) && is_clean(&event.root));
    hidden.map_or(Ok(()), |lost| Err(format!("salvage shows as clean the loss of {lost:?}").into()))
}
