//! `whodid blame`: whose each line is.

use crate::failure::Result;
use crate::output::{self, DIM, Format, UNSURE, paint, short};
use crate::user;
use std::io::{self, Write};
use std::path::PathBuf;
use unicode_width::UnicodeWidthStr;

/// Show the session that introduced each line of a file
#[derive(clap::Args)]
#[command(after_help = "Example: whodid blame src/lib.rs")]
pub struct Blame {
    /// The file
    path: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Blame {
    pub async fn run(self) -> Result {
        let blame = user::ledger().await?.blame(&self.path).await?;
        let printed = self.format.print(&blame, write_text)?;
        if !(blame.complete || self.format.json) {
            let note = "some receipts can't be followed, so a line marked - may be a session's";
            writeln!(anstream::stderr(), "{UNSURE}incomplete:{UNSURE:#} {note}")?;
        }
        if !self.format.json && blame.lines.iter().any(|lines| lines.same_as.is_some()) {
            let note = "~ marks lines that the session wrote in another worktree; no receipt shows how they came here";
            writeln!(anstream::stderr(), "{DIM}{note}{DIM:#}")?;
        }
        Ok(printed)
    }
}

fn write_text(out: &mut dyn Write, blame: &whodid::Blame) -> io::Result<()> {
    let (names, times): (Vec<_>, Vec<_>) = blame.lines.iter().map(name_and_time).unzip();
    let widest = |cells: &[String]| cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
    let (name_width, time_width, texts) = (widest(&names), widest(&times), blame.line_texts());
    let digits = texts.len().to_string().len();
    for ((lines, name), time) in blame.lines.iter().zip(names).zip(times) {
        let padding = " ".repeat(name_width - name.width());
        let name = paint(if lines.session.is_some() { anstyle::Style::new() } else { DIM }, name);
        for number in lines.start..=lines.end {
            let text = texts.get(number as usize - 1).map(|text| output::line(text)).unwrap_or_default();
            writeln!(out, "{name}{padding} {DIM}({time:time_width$} {number:digits$}){DIM:#} {text}")?;
        }
    }
    Ok(())
}

fn name_and_time(lines: &whodid::BlamedLines) -> (String, String) {
    match (lines.session.as_ref().zip(lines.time), &lines.same_as) {
        (Some((session, time)), _) => (short(session), output::local(time)),
        (None, Some(same)) => (format!("~{}", short(&same.session)), output::local(same.time)),
        (None, None) => ("-".into(), String::new()),
    }
}
