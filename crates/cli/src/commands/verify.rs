//! `whodid verify`: checks the store, or saves what is left of it.

use crate::failure::{Failure, Result};
use crate::output::{BAD, DIM, Format, GOOD, UNSURE, counted, paint};
use crate::{progress, user};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use whodid::internal::Escaped;
use whodid::{Error, Finding, FindingKind, Places, Salvaged, Verification};

/// Check the store's log, views and evidence
#[derive(clap::Args)]
#[command(after_help = "Example: whodid verify --salvage ~/whodid-saved")]
pub struct Verify {
    /// Instead, copy every intact event to a new store in this folder, and mark the loss as gaps
    #[arg(long, value_name = "DIR")]
    salvage: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Verify {
    pub async fn run(self) -> Result {
        // Opening would make an empty store, and find it intact.
        if !Places::of_user()?.store.exists() {
            return Err(Failure::new("there is no store to check", "set WHODID_HOME to the store's folder"));
        }
        let builder = user::builder()?.progress(progress::of_views());
        if let Some(folder) = &self.salvage {
            let salvaged = builder.salvage(folder).await?;
            return self.format.print(&salvaged, |out, salvaged| write_salvaged(out, salvaged, folder));
        }
        // A store is checked as it is, so nothing may expire or be mended meanwhile.
        let verification = match builder.upkeep(whodid::Upkeep::Minimal).open().await {
            Err(Error::Store(error)) => Verification::of_unopened(error).map_err(Error::from)?,
            opened => opened?.verify().await?,
        };
        self.format.print(&verification, write_text)?;
        Ok(if verification.intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn write_text(out: &mut dyn Write, found: &Verification) -> io::Result<()> {
    if found.intact {
        let (events, views) = (counted(found.events, "event"), counted(found.views, "view"));
        writeln!(out, "{}: {events}, {views} and the evidence were checked.", paint(GOOD, "intact"))?;
    }
    for Finding { kind, cause, position, view } in &found.findings {
        let part = [
            Some(kind.as_str().replace('_', "-")),
            view.map(Into::into),
            position.map(|at| format!("at {at}")),
        ];
        writeln!(
            out,
            "{} {}: {cause}",
            paint(BAD, "damaged"),
            Vec::from_iter(part.into_iter().flatten()).join(" ")
        )?;
    }
    if found.more_findings > 0 {
        writeln!(out, "and {} more", found.more_findings)?;
    }
    if found.never_stored > 0 {
        let lost = counted(found.never_stored, "content");
        writeln!(out, "{} {lost} that a crash kept from being stored", paint(UNSURE, "unavailable:"))?;
    }
    let hint = match found.findings.iter().map(|finding| finding.kind).min() {
        None => return Ok(()),
        Some(FindingKind::File | FindingKind::Log) => {
            "`whodid verify --salvage DIR` copies every intact event to a new store"
        }
        Some(FindingKind::View) => "`whodid rebuild` builds the views again from the log",
        Some(_) => {
            "the receipts are whole; diffs and undo that need these contents say that they are unavailable"
        }
    };
    writeln!(out, "{} {hint}", paint(DIM, "hint:"))
}

fn write_salvaged(out: &mut dyn Write, salvaged: &Salvaged, folder: &Path) -> io::Result<()> {
    let Salvaged { events, lost, end_unknown, gaps, renamed } = *salvaged;
    let perhaps = if end_unknown { ", and perhaps the newest" } else { "" };
    writeln!(
        out,
        "Copied {}; lost {lost}{perhaps}. Marked a gap in {}.",
        counted(events, "event"),
        counted(gaps, "root")
    )?;
    if renamed > 0 {
        writeln!(
            out,
            "The start of {} is lost; look for ids that begin with salvaged:.",
            counted(renamed, "session")
        )?;
    }
    writeln!(
        out,
        "To use the copy, set WHODID_HOME to {}, or move it to where the store is.",
        Escaped(&folder.to_string_lossy())
    )
}
