//! Kills real processes at random while they share one store, then checks what they were told.

use crate::Result;
use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::mpsc;
use std::{fs, path::Path, time::Duration};
use whodid::{Ledger, Position, Upkeep};
use whodid_testkit::drain;

/// A `host` keeps the store open. A `hook` opens and closes it for each operation.
const ROLES: [(&str, usize); 5] = [("host", 8), ("hook", 8), ("gc", 1), ("forget", 1), ("read", 2)];
/// With no work done for so long, the processes are stuck.
const PATIENCE: Duration = Duration::from_secs(120);

struct Worker(&'static str, Child);

impl Worker {
    fn start(role: &'static str, top: &Path, out: &PipeWriter) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        Ok(Self(role, command.args(["work", role]).arg(top).stdout(out.try_clone()?).spawn()?))
    }

    fn kill(&mut self) -> Result {
        self.1.kill()?;
        match self.1.wait()?.signal() {
            Some(9) => Ok(()),
            _ => Err(format!("a {} failed", self.0).into()),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

pub fn run((seed, kills): (u64, u64)) -> Result {
    let (top, mut rng) = (tempfile::tempdir()?, fastrand::Rng::with_seed(seed));
    fs::create_dir(top.path().join("work"))?;
    let (reader, out) = std::io::pipe()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(reader).lines().map_while(std::io::Result::ok).try_for_each(|line| sender.send(line))
    });
    let roles = ROLES.iter().flat_map(|(role, count)| std::iter::repeat_n(*role, *count));
    let mut workers = roles.map(|role| Worker::start(role, top.path(), &out)).collect::<Result<Vec<_>>>()?;
    let mut lines = Vec::new();
    for _ in 0..kills {
        // Kills keep pace with the work, so that they fall in the middle of it on any machine.
        for _ in 0..rng.u8(1..8) {
            lines.push(receiver.recv_timeout(PATIENCE).map_err(|_| "no process gets any work done")?);
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..3000)));
        let worker = rng.choice(&mut workers).ok_or("no workers")?;
        worker.kill()?;
        *worker = Worker::start(worker.0, top.path(), &out)?;
    }
    workers.iter_mut().try_for_each(Worker::kill)?;
    drop(out);
    lines.extend(receiver);
    tokio::runtime::Builder::new_current_thread().build()?.block_on(check(top.path(), &lines))?;
    let mut done = BTreeMap::<_, u64>::new();
    lines.iter().for_each(|line| *done.entry(line.split(' ').next().unwrap_or_default()).or_default() += 1);
    println!("{kills} kills; every acknowledged receipt is there; work done: {done:?}");
    Ok(())
}

async fn check(top: &Path, lines: &[String]) -> Result {
    let ledger = Ledger::builder(top.join("store")).upkeep(Upkeep::Manual).open().await?;
    ledger.upkeep().await?;
    let events = drain(ledger.subscribe(Position::ZERO)).await?;
    let receipts = events.iter().flat_map(|event| &event.receipts);
    let stored: HashSet<_> = receipts
        .map(|receipt| format!("{} {} {}", receipt.position, receipt.session, receipt.path))
        .collect();
    let mut acknowledged = lines.iter().filter_map(|line| Some(line.split_once(' ')?.1));
    if let Some(lost) = acknowledged.find(|receipt| !stored.contains(*receipt)) {
        return Err(format!("acknowledged and lost: {lost}").into());
    }
    let mut names = fs::read_dir(top.join("work"))?.flatten().map(|entry| entry.file_name());
    if let Some(left) = names.find(|name| name.as_encoded_bytes().starts_with(b".whodid")) {
        return Err(format!("a temporary file is left: {}", left.display()).into());
    }
    let found = ledger.verify().await?;
    if found.intact { Ok(()) } else { Err(format!("verify found {:?}", found.findings).into()) }
}
