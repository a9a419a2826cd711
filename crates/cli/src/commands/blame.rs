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
        Ok(printed)
    }
}

fn write_text(out: &mut dyn Write, blame: &whodid::Blame) -> io::Result<()> {
    let names =
        Vec::from_iter(blame.lines.iter().map(|lines| lines.session.as_ref().map_or("-".into(), short)));
    let times =
        Vec::from_iter(blame.lines.iter().map(|lines| lines.time.map(output::local).unwrap_or_default()));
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
