//! `whodid diff`: a session's own changes, as a patch.

use crate::failure::Result;
use crate::output::{self, BAD, DIM, Format, GOOD, STRONG, UNSURE, counted, paint};
use crate::user::{self, Which};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use whodid::{Boundary, DiffRequest, Expose, Mode, Page};

/// Show a session's own changes, as a patch that `git apply` takes
#[derive(clap::Args)]
#[command(after_help = "Example: whodid diff 9f65 -- src > session.patch")]
pub struct Diff {
    #[command(flatten)]
    which: Which,
    /// Only these files and folders
    #[arg(last = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Diff {
    pub async fn run(self) -> Result {
        let ledger = user::ledger().await?;
        let session = self.which.find(&ledger).await?;
        let paths = self.paths.iter().map(std::path::absolute).collect::<io::Result<Vec<_>>>()?;
        let request = |page| DiffRequest { paths: paths.clone(), page, uncut: !self.format.json };
        let mut all = session.diff(request(Page::first())).await?;
        loop {
            if !self.format.json {
                all.files.drain(..).try_for_each(|file| write_patch(&file.patch.0))?;
            }
            let Some(page) = Page::first().next(all.next) else { break };
            let more = session.diff(request(page)).await?;
            all.files.extend(more.files);
            all.left_out.extend(more.left_out);
            all.next = more.next;
        }
        if self.format.json {
            return self.format.print(&all.at(Boundary::Detail), |_, _| Ok(()));
        }
        left_out(&all).try_for_each(|note| {
            writeln!(anstream::stderr(), "{UNSURE}not in this patch:{UNSURE:#} {note}")
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn left_out(diff: &whodid::Diff) -> impl Iterator<Item = String> {
    let whodid::Coverage { unknown, left_out, .. } = diff.coverage;
    let calls = (unknown > 0).then(|| format!("the effects of {}", counted(unknown, "unknown call")));
    let unlisted = (left_out > 0).then(|| format!("{} past an operation's limit", counted(left_out, "path")));
    let unrecorded =
        (diff.mode != Mode::Full).then(|| format!("whatever went unrecorded; the session is {}", diff.mode));
    diff.left_out
        .iter()
        .map(|file| format!("{} ({})", file.path, file.reason))
        .chain(calls)
        .chain(unlisted)
        .chain(unrecorded)
}

/// A pipe gets the exact bytes. A terminal gets colour, and escapes for what could steer it.
pub fn write_patch(patch: &[u8]) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return io::stdout().write_all(patch);
    }
    let (mut out, mut in_hunks) = (BufWriter::new(anstream::stdout().lock()), false);
    for line in String::from_utf8_lossy(patch).lines() {
        in_hunks = line.starts_with("@@") || in_hunks && !line.starts_with("diff ");
        let style = match line.chars().next() {
            _ if !in_hunks => STRONG,
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@' | '\\') => DIM,
            _ => anstyle::Style::new(),
        };
        writeln!(out, "{}", paint(style, output::line(line)))?;
    }
    out.flush()
}
