//! `whodid import`: reads earlier sessions from the agents' own transcripts.

use crate::failure::{Failure, Result};
use crate::output::{DIM, Format, UNSURE, counted, paint};
use crate::progress;
use crate::user::{self, Agents};
use std::io::{self, Write};
use std::path::PathBuf;
use whodid::internal::Escaped;
use whodid_agents::Agent;
use whodid_agents::import::{ImportError, Request, Source, Summary};

/// Read this repository's earlier sessions from the agents' transcripts, which stay as they are
///
/// They become legacy sessions with reported receipts: names and line counts, but no diff or undo.
/// Running it again reads only the conversations that have changed, and adds what is new.
#[derive(clap::Args)]
#[command(after_help = "Example: whodid import --agent claude")]
pub struct Import {
    #[command(flatten)]
    agents: Agents,
    /// Read the sessions of every folder, not only of this repository
    #[arg(long, conflicts_with = "paths")]
    all: bool,
    /// Transcripts, or folders of them [default: each agent's own folder]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(serde::Serialize)]
struct Report {
    transcripts: u64,
    unchanged: u64,
    sessions: u64,
    calls: u64,
    known: u64,
    refused: u64,
    left_out: u64,
    skipped: u64,
    unreadable: Vec<String>,
}

impl Import {
    pub async fn run(self) -> Result {
        let (ledger, bar) = (user::ledger().await?, progress::bar("reading transcripts"));
        let (request, shown) = (self.request().await?, bar.clone());
        let summary = request.import(&ledger, move |read, total| {
            shown.set_length(total);
            shown.set_position(read);
        });
        let summary = summary.await;
        bar.finish_and_clear();
        let Summary { imported, transcripts, unchanged, left_out, skipped, unreadable } =
            summary.map_err(failure)?;
        let whodid::Imported { sessions, calls, known, refused } = imported;
        let unreadable = unreadable.iter().map(ToString::to_string).collect();
        let report =
            Report { transcripts, unchanged, sessions, calls, known, refused, left_out, skipped, unreadable };
        let status = self.format.print(&report, |out, report| self.write(out, report))?;
        match &report.unreadable[..] {
            [] => Ok(status),
            [first, ..] => Err(Failure::new(
                format!(
                    "{} can't be read, such as {}",
                    counted(report.unreadable.len(), "file"),
                    Escaped(first)
                ),
                "the rest was imported; import again once that is mended",
            )),
        }
    }

    async fn request(&self) -> Result<Request> {
        let agents = if self.agents.agent.is_empty() { Agent::ALL } else { &self.agents.agent };
        let home = || std::env::home_dir().ok_or(whodid::Error::NoHome);
        let source = if !self.paths.is_empty() {
            Source::Paths(self.paths.iter().map(std::path::absolute).collect::<io::Result<_>>()?)
        } else if self.all {
            Source::Home(home()?)
        } else {
            Source::HomeForHere(home()?)
        };
        Ok(Request { agents: agents.into(), source, here: whodid::internal::workspace_of(".").await? })
    }

    fn write(&self, out: &mut dyn Write, report: &Report) -> io::Result<()> {
        let Report { transcripts, unchanged, sessions, calls, known, refused, left_out, skipped, .. } =
            *report;
        if transcripts + left_out == 0 {
            let elsewhere = " for this repository. `whodid import --all` reads those of every folder";
            return writeln!(out, "No transcript was found{}.", if self.all { "" } else { elsewhere });
        }
        let (new, read) = (counted(sessions, "new session"), counted(transcripts, "transcript"));
        writeln!(out, "Imported {} and {new} from {read}.", counted(calls, "call"))?;
        let notes = [
            (unchanged, DIM, "transcript", "unchanged since the last import"),
            (known, DIM, "call", "known already"),
            (left_out, DIM, "session", "left out: recorded by hooks, or forgotten"),
            (skipped, UNSURE, "record", "skipped: not understood"),
            (refused, UNSURE, "call", "refused: over a budget, or with no valid id or path"),
        ];
        for (count, style, noun, what) in notes.into_iter().filter(|(count, ..)| *count > 0) {
            writeln!(out, "{}", paint(style, format!("{} {what}", counted(count, noun))))?;
        }
        if calls > 0 { writeln!(out, "{}", paint(DIM, "`whodid sessions` lists them.")) } else { Ok(()) }
    }
}

fn failure(error: ImportError) -> Failure {
    let hint = "give a transcript of Claude Code, Codex or Gemini CLI, OpenCode's database or export, or a folder of those";
    match error {
        ImportError::Path(unreadable) => Failure::new(Escaped(&unreadable.to_string()), hint),
        ImportError::Ledger(error) => error.into(),
    }
}
