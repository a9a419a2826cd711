//! `whodid log`: who changed one file.

use crate::failure::{Failure, Result};
use crate::output::{self, BAD, Columns, DIM, Format, GOOD, STRONG, UNSURE, counted, paint, short};
use crate::user;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use whodid::internal::Escaped;
use whodid::{Outcome, Page, PathLog, ReceiptView};

/// Show a file's receipts, over all sessions
#[derive(clap::Args)]
#[command(after_help = "Example: whodid log src/lib.rs")]
pub struct Log {
    /// The file, which need not exist any more
    pub path: PathBuf,
    #[command(flatten)]
    pub format: Format,
    /// The path stood where a command could.
    #[arg(skip)]
    pub may_be_a_typo: bool,
}

impl Log {
    pub async fn run(self) -> Result {
        let ledger = user::ledger().await?;
        let first = Page::first().rows(ledger.limits().max_page_rows);
        let mut log = ledger.log(&self.path, first).await?;
        while let Some(page) = first.next(log.next) {
            let mut more = ledger.log(&self.path, page).await?;
            more.incomplete.retain(|session| !log.incomplete.contains(session));
            log.receipts.extend(more.receipts);
            log.elsewhere.extend(more.elsewhere);
            log.collapsed.extend(more.collapsed);
            log.incomplete.extend(more.incomplete);
            log.next = more.next;
        }
        if self.may_be_a_typo
            && log.receipts.is_empty()
            && log.elsewhere.is_empty()
            && log.collapsed.is_empty()
            && self.path.symlink_metadata().is_err()
        {
            let cause = format!(
                "{} is not a command, a file, or a path with receipts",
                Escaped(&self.path.to_string_lossy())
            );
            return Err(Failure::new(cause, "`whodid --help` lists the commands"));
        }
        self.format.print(&log, |out, log| write_text(out, log, self.path.is_dir()))
    }
}

fn write_text(out: &mut dyn Write, log: &PathLog, is_folder: bool) -> io::Result<()> {
    let collapsed: u64 = log.collapsed.iter().map(|child| child.receipts).sum();
    writeln!(
        out,
        "{} · {}\n",
        paint(STRONG, &log.path),
        counted(log.receipts.len() as u64 + collapsed, "receipt")
    )?;
    if log.receipts.is_empty() && collapsed == 0 {
        out.write_all(if is_folder {
            b"  No tool declared this folder itself. Each file in it has a log of its own.\n"
        } else {
            b"  No tool declared this file. A shell, a person or a merge may still have changed it.\n"
        })?;
    }
    rows(log, &log.receipts).write(out, "  ")?;
    for child in &log.collapsed {
        let (receipts, session) = (counted(child.receipts, "receipt"), short(&child.session));
        writeln!(out, "  {receipts} of {session}, which is archived or deleted")?;
    }
    let mut namesakes = BTreeMap::<_, Vec<_>>::new();
    log.elsewhere
        .iter()
        .for_each(|receipt| namesakes.entry(receipt.path.to_string()).or_default().push(receipt));
    for (path, receipts) in namesakes {
        let count = counted(receipts.len(), "receipt");
        writeln!(out, "\n{} · {count} in another worktree, merged or not\n", paint(STRONG, path))?;
        rows(log, receipts).write(out, "  ")?;
    }
    Ok(())
}

fn rows<'a>(log: &PathLog, receipts: impl IntoIterator<Item = &'a ReceiptView>) -> Columns {
    let mut rows = Columns::default();
    for receipt in receipts {
        let incomplete = log.incomplete.iter().find(|known| known.session == receipt.session);
        rows.push(cells(receipt).into_iter().chain(incomplete.map(|known| output::mode(known.mode))));
    }
    rows
}

fn cells(receipt: &ReceiptView) -> [String; 7] {
    let ReceiptView { time, session, origin, verb, outcome, confidence, .. } = receipt;
    let lines = receipt.added.zip(receipt.removed).filter(|lines| *lines != (0, 0));
    let lines = lines.map(|(added, removed)| format!("{GOOD}+{added}{GOOD:#} {BAD}-{removed}{BAD:#}"));
    let style = if *outcome == Outcome::Applied { anstyle::Style::new() } else { UNSURE };
    let why = receipt
        .denial
        .map(|denial| format!(": {denial}"))
        .or(receipt.recovered.then(|| ", recovered".into()));
    let peer = receipt
        .peer
        .as_ref()
        .map(|peer| format!(" {} {peer}", if receipt.role == whodid::Role::Source { "to" } else { "from" }));
    [
        paint(DIM, output::local(*time)),
        short(session),
        origin.to_string(),
        format!("{verb}{}", peer.unwrap_or_default()),
        paint(style, format_args!("{outcome}{}", why.unwrap_or_default())),
        paint(DIM, confidence),
        lines.unwrap_or_default(),
    ]
}
