//! `whodid sessions`: who has worked here.

use crate::failure::Result;
use crate::output::{self, Columns, DIM, Format, STRONG, counted, paint, short};
use crate::user;
use std::io::{self, Write};
use std::path::Path;
use whodid::{Ledger, Page, SessionId, SessionState, SessionView, Time};

/// List the sessions of this repository, latest first
#[derive(clap::Args)]
#[command(after_help = "Example: whodid sessions --all")]
pub struct Sessions {
    /// List the sessions of every workspace
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl Sessions {
    pub async fn run(self) -> Result {
        let ledger = user::ledger().await?;
        let (folder, first) =
            ((!self.all).then_some(Path::new(".")), Page::first().rows(ledger.limits().max_page_rows));
        let mut all = ledger.sessions(folder, first).await?;
        while let Some(page) = first.next(all.next) {
            let more = ledger.sessions(folder, page).await?;
            all.sessions.extend(more.sessions);
            all.next = more.next;
        }
        self.format.print(&all, |out, all| match &all.sessions[..] {
            [] if self.all => writeln!(out, "No session has been recorded."),
            [] => writeln!(
                out,
                "No session has been recorded in this workspace.\n{}",
                paint(DIM, user::HOW_TO_BEGIN)
            ),
            sessions => write_rows(out, sessions, ledger.now()),
        })
    }
}

/// Lists the roots that are at work, where a command can't tell which one is meant.
pub async fn list_at_work(ledger: &Ledger, ids: &[SessionId], command: &str, format: Format) -> Result {
    let mut at_work = whodid::Sessions { sessions: Vec::new(), next: None };
    for id in ids {
        at_work.sessions.extend(ledger.session(id).await?.lineage().await?);
    }
    format.print(&at_work, |out, at_work| {
        writeln!(
            out,
            "{} are at work here. Pick one with `whodid {command} SESSION`.\n",
            counted(ids.len(), "session")
        )?;
        write_rows(out, &at_work.sessions, ledger.now())
    })
}

fn write_rows(out: &mut dyn Write, sessions: &[SessionView], now: Time) -> io::Result<()> {
    let mut rows = Columns::default();
    for session in sessions {
        let name = match session.depth as usize {
            0 => paint(STRONG, short(&session.id)),
            depth => format!("{}└ {}", "  ".repeat(depth.min(8) - 1), short(&session.id)),
        };
        let paths: Vec<_> = session.most_edited.iter().map(ToString::to_string).collect();
        let mut notes = Vec::from_iter((!paths.is_empty()).then(|| paths.join(", ")));
        notes
            .extend((session.unknown > 0).then(|| format!("? {}", counted(session.unknown, "unknown call"))));
        notes.extend(session.forked_from.as_ref().map(|source| format!("fork of {}", short(source))));
        notes.extend((session.state > SessionState::Ended).then(|| session.state.to_string()));
        notes.extend(session.title.as_ref().map(ToString::to_string));
        let branch = session.branch.as_ref().map(ToString::to_string).unwrap_or_default();
        rows.push([
            name,
            output::mode(session.mode),
            branch,
            output::ago(now, session.active),
            paint(DIM, notes.join(" · ")),
        ]);
    }
    rows.write(out, "")
}
