//! `whodid replay`: each event of a session, and what it changed in each view.

use crate::failure::Result;
use crate::output::{self, DIM, Format, STRONG, paint, short};
use crate::user::{self, Which};
use std::io::{self, BufWriter, Write};
use std::{path::PathBuf, process::ExitCode};
use whodid::{Name, Position, ReplayFilter, Step};

/// Step through a session's events, and show what each changed in each view
#[derive(clap::Args)]
#[command(after_help = "Example: whodid replay 9f65 --path src/lib.rs")]
pub struct Replay {
    #[command(flatten)]
    which: Which,
    /// Start at this position
    #[arg(long, value_name = "POS")]
    from: Option<u64>,
    /// Stop after this position
    #[arg(long, value_name = "POS")]
    to: Option<u64>,
    /// Show only what concerns this file or folder (repeatable)
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Show only events of this kind (repeatable)
    #[arg(long, ignore_case = true, value_parser = clap::builder::PossibleValuesParser::new(whodid::EventView::KINDS))]
    kind: Vec<String>,
    #[command(flatten)]
    format: Format,
}

impl Replay {
    pub async fn run(self) -> Result {
        let session = self.which.find(&user::ledger().await?).await?;
        let paths = self.path.iter().map(std::path::absolute).collect::<io::Result<_>>()?;
        let (from, to) = (self.from.map(Position), self.to.map(Position));
        let mut replay = session.replay(ReplayFilter { from, to, paths, kinds: self.kind });
        let (mut steps, mut shown) = (replay.next().await?, 0);
        // The steps are written as they come, since a long session's would not fit in memory.
        let mut out = BufWriter::new(anstream::stdout());
        if self.format.json {
            write!(out, r#"{{"session":{},"steps":["#, serde_json::Value::from(session.id().as_str()))?;
        }
        while !steps.is_empty() {
            for step in &steps {
                if self.format.json {
                    out.write_all(if shown == 0 { b"" } else { b"," })?;
                    serde_json::to_writer(&mut out, step).map_err(io::Error::from)?;
                } else {
                    write_text(&mut out, step)?;
                }
                shown += 1;
            }
            steps = replay.next().await?;
        }
        match (self.format.json, shown) {
            (true, _) => writeln!(out, "]}}")?,
            (false, 0) => writeln!(out, "No event of {} matches.", short(session.id()))?,
            _ => {}
        }
        Ok(out.flush().map(|()| ExitCode::SUCCESS)?)
    }
}

fn write_text(out: &mut dyn Write, Step { event, changes }: &Step) -> io::Result<()> {
    let details = [
        event.tool.as_ref().map(ToString::to_string),
        event.summary.as_ref().map(ToString::to_string),
        event.receipts.first().map(|receipt| receipt.route.to_string()),
        event.outcome.map(|outcome| outcome.to_string()),
        event.gap.map(|reason| reason.to_string()),
        event.operation.filter(|began| *began != event.position).map(|began| format!("began at {began}")),
    ];
    let details: String = details.iter().flatten().map(|detail| format!(" · {detail}")).collect();
    let (position, time) = (paint(STRONG, event.position), paint(DIM, output::local(event.time)));
    writeln!(out, "{position}  {time}  {}  {}{details}", short(&event.session), paint(STRONG, event.kind))?;
    for of_one in changes.chunk_by(|a, b| a.path == b.path) {
        let indent = if let Some(path) = &of_one[0].path {
            writeln!(out, "    {path}")?;
            "      "
        } else {
            "    "
        };
        for change in of_one {
            let shown = |value: &Option<Name>| value.as_ref().map_or("none".into(), Name::to_string);
            let field = paint(DIM, format_args!("{}.{}", change.view, change.field));
            writeln!(out, "{indent}{field} {} → {}", shown(&change.before), shown(&change.after))?;
        }
    }
    Ok(())
}
