//! `whodid watch`: a resident process that makes hooks and audits cheap.

use super::stop::Stop;
use crate::failure::{Failure, Result};
use crate::output::{DIM, Format, UNSURE, counted, paint};
use crate::{progress, user};
use std::convert::Infallible;
use std::io::Write;
use std::{path::PathBuf, time::Duration};
use whodid::{Ledger, Places, Watcher};

/// How often it looks whether watches have run out, or another watcher has stopped.
const TICK: Duration = Duration::from_secs(2);
const UPKEEP: Duration = Duration::from_secs(10 * 60);

/// Stay running, and make hooks and guarded runs faster
///
/// It watches each workspace that is audited, so that an audit looks only where something happened,
/// and does hooks' work with the store already open. Nothing needs it.
/// `serve` and `ui` do the same.
#[derive(clap::Args)]
#[command(after_help = "Example: whodid watch &")]
pub struct Watch {
    /// Workspaces to get ready now, and not at their first audit [default: this repository]
    folder: Vec<PathBuf>,
    #[command(flatten)]
    stop: Stop,
    #[command(flatten)]
    format: Format,
}

#[derive(serde::Serialize)]
struct Ready {
    watches: u64,
}

impl Watch {
    pub async fn run(mut self) -> Result {
        let (stopped, ledger) = (self.stop.listen()?, user::ledger().await?);
        let watcher = start(&ledger).await?.ok_or_else(|| {
            Failure::new("this store has a watcher already", "one is enough; `serve` and `ui` count as one")
        })?;
        if self.folder.is_empty() && whodid::internal::workspace_of(".").await?.repository.is_some() {
            self.folder.push(".".into());
        }
        for folder in &self.folder {
            progress::spinning("setting watches", watcher.prime(folder)).await?;
        }
        let status = self.format.print(&Ready { watches: watcher.watches().held }, |out, ready| {
            let ready = counted(ready.watches, "path");
            writeln!(out, "Watching {ready}, and each workspace that is audited from now on.")?;
            writeln!(out, "{}", paint(DIM, "Ctrl-C stops it."))
        })?;
        tokio::select! {
            never = keep(&ledger, watcher) => match never {},
            () = stopped => Ok(status),
        }
    }
}

/// Is the store's watcher whenever no other process is. It ends when it is dropped.
pub async fn beside(ledger: &Ledger) -> Infallible {
    loop {
        match start(ledger).await {
            Ok(Some(watcher)) => return keep(ledger, watcher).await,
            Ok(None) => tokio::time::sleep(TICK).await,
            Err(error) => {
                warn(&error.to_string());
                return std::future::pending().await;
            }
        }
    }
}

async fn start(ledger: &Ledger) -> whodid::Result<Option<Watcher>> {
    let Some(mut watcher) = ledger.watch().await? else { return Ok(None) };
    whodid_agents::hook::take_over(&mut watcher, Places::of_user()?).map(|()| Some(watcher))
}

async fn keep(ledger: &Ledger, watcher: Watcher) -> Infallible {
    let warning = async {
        while !watcher.watches().is_short {
            tokio::time::sleep(TICK).await;
        }
        warn(
            "watches have run out, so some folders are scanned each time; raise the sysctl \
             fs.inotify.max_user_watches, or watches under [limits] in config.toml, and start again",
        );
    };
    let upkeep = async {
        loop {
            tokio::time::sleep(UPKEEP).await;
            // The next command that needs the store says what is wrong with it.
            let _ = ledger.upkeep().await;
        }
    };
    tokio::join!(warning, upkeep).1
}

fn warn(text: &str) {
    // Nobody may be reading.
    let _ = writeln!(anstream::stderr(), "{} {text}", paint(UNSURE, "warning:"));
}

/// Tells of this command once, after an audit was slow.
pub fn hint() {
    if Places::of_user().is_ok_and(|places| whodid::internal::take_watch_hint(&places.store)) {
        let text = "audits of a large workspace are much faster while `whodid watch` runs";
        let _ = writeln!(anstream::stderr(), "{} {text}", paint(DIM, "hint:"));
    }
}
