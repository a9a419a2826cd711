//! `whodid export`: records for other tools.

use crate::failure::Result;
use crate::user::{self, Which};
use clap::error::ErrorKind;
use std::io::{self, Write};
use std::process::ExitCode;
use whodid::{ExportOptions, Label, Ledger, Page, Position};

/// Write a session's events as JSON Lines, or its lines as an Agent Trace record
#[derive(clap::Args)]
#[command(after_help = "Example: whodid export --all --label host=ci-7 > ci-7.jsonl")]
pub struct Export {
    #[command(flatten)]
    which: Which,
    /// Every session in the store
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// What to write
    #[arg(long, value_enum, default_value_t = Form::Jsonl)]
    format: Form,
    /// Only events after this position, such as that of an earlier export's last line
    #[arg(long, value_name = "POS")]
    after: Option<u64>,
    /// Keep writing events as they are recorded
    #[arg(long)]
    follow: bool,
    /// Replace session ids by aliases, for other people to read
    #[arg(long)]
    share: bool,
    /// Add a label to every record
    #[arg(long = "label", value_name = "KEY=VALUE")]
    labels: Vec<Label>,
    /// Both formats are JSON already
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Form {
    /// One line for each event
    Jsonl,
    /// One line for each root, with the line ranges that are its work now
    AgentTrace,
}

impl Export {
    pub async fn run(self) -> Result {
        if self.format == Form::AgentTrace && (self.follow || self.after.is_some()) {
            let why = "--after and --follow need --format jsonl; an Agent Trace record is a snapshot\n";
            clap::Error::raw(ErrorKind::ArgumentConflict, why).exit();
        }
        let ledger = user::ledger().await?;
        let options = ExportOptions { share: self.share, labels: self.labels };
        let session = if self.all { None } else { Some(self.which.find(&ledger).await?) };
        let after = Position(self.after.unwrap_or(0));
        match (self.format, session) {
            (Form::Jsonl, Some(session)) => events(session.export(after, options), self.follow).await?,
            (Form::Jsonl, None) => events(ledger.export(after, options), self.follow).await?,
            (Form::AgentTrace, Some(session)) => write_lines(&[session.agent_trace(options).await?])?,
            (Form::AgentTrace, None) => trace_every_root(&ledger, &options).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn events(mut export: whodid::Export, follows: bool) -> Result<()> {
    loop {
        match if follows { export.next().await? } else { export.ready().await? } {
            records if records.is_empty() => return Ok(()),
            records => write_lines(&records)?,
        }
    }
}

async fn trace_every_root(ledger: &Ledger, options: &ExportOptions) -> Result<()> {
    // The list is by last activity, so it is read to its end before the slow work lets it change.
    let (mut page, mut roots) = (Some(Page::first()), std::collections::BTreeSet::new());
    while let Some(this) = page {
        let listed = ledger.sessions(None, this).await?;
        roots.extend(listed.sessions.into_iter().filter(|found| found.parent.is_none()).map(|root| root.id));
        page = this.next(listed.next);
    }
    for root in roots {
        write_lines(&[ledger.session(root).await?.agent_trace(options.clone()).await?])?;
    }
    Ok(())
}

/// Each line is one write, so that a kill can hardly tear it.
fn write_lines(records: &[impl serde::Serialize]) -> io::Result<()> {
    let (mut out, mut line) = (io::stdout().lock(), Vec::new());
    records.iter().try_for_each(|record| {
        line.clear();
        serde_json::to_writer(&mut line, record)?;
        line.push(b'\n');
        out.write_all(&line)
    })
}
