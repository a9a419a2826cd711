//! Standard output, for people and for programs.

use crate::failure::Result;
use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use whodid::{Mode, SessionId, Time};

pub const STRONG: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const UNSURE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `value` as JSON, or as `text` writes it. Colour is dropped where it is not wanted.
    pub fn print<T: serde::Serialize>(
        self,
        value: &T,
        text: impl FnOnce(&mut dyn Write, &T) -> io::Result<()>,
    ) -> Result {
        if self.json {
            let mut out = BufWriter::new(io::stdout().lock());
            serde_json::to_writer(&mut out, value).map_err(io::Error::from)?;
            writeln!(out).and_then(|()| out.flush())?;
        } else {
            // Standard output itself would make a system call for each line that has lost its colour.
            let stdout: Box<dyn Write> = Box::new(BufWriter::with_capacity(1 << 16, io::stdout().lock()));
            let mut out = BufWriter::new(AutoStream::new(stdout, AutoStream::choice(&io::stdout())));
            text(&mut out, value).and_then(|()| out.flush())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Lines of cells, each column as wide as its widest cell.
#[derive(Default)]
pub struct Columns(Vec<Vec<String>>);

impl Columns {
    /// A longer cell pushes its own line along instead of every line.
    const MAX_WIDTH: usize = 60;

    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.push(cells.into_iter().collect());
    }

    pub fn write(&self, out: &mut dyn Write, indent: &str) -> io::Result<()> {
        let width = |cell: &String| {
            unicode_width::UnicodeWidthStr::width(&*anstream::adapter::strip_str(cell).to_string())
        };
        let mut widths = Vec::new();
        for (column, cell) in self.0.iter().flat_map(|cells| cells.iter().enumerate()) {
            widths.resize(widths.len().max(column + 1), 0);
            widths[column] = width(cell).min(Self::MAX_WIDTH).max(widths[column]);
        }
        for cells in &self.0 {
            let shown = cells.iter().zip(&widths).filter(|(_, column)| **column > 0);
            let line: String = shown
                .map(|(cell, column)| format!("{cell}{}  ", " ".repeat(column.saturating_sub(width(cell)))))
                .collect();
            writeln!(out, "{indent}{}", line.trim_end())?;
        }
        Ok(())
    }
}

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// A line of a file, with its tabs, and with escapes for whatever else could steer a terminal.
pub fn line(text: &str) -> String {
    text.split('\t').map(|part| whodid::internal::Escaped(part).to_string()).collect::<Vec<_>>().join("\t")
}

/// `1 file`, `2 files`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn ago(now: Time, then: Time) -> String {
    match now.since(then).as_secs() / 60 {
        0 => "just now".into(),
        minutes @ 1..120 => format!("{minutes} min ago"),
        minutes @ 120..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

/// A time in the user's own zone, to the second.
pub fn local(time: Time) -> String {
    jiff::tz::TimeZone::system().to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn mode(mode: Mode) -> String {
    paint(if mode == Mode::Full { Style::new() } else { UNSURE }, mode)
}

/// An id with each generated part cut short. A root's is still a prefix that finds it.
pub fn short(id: &SessionId) -> String {
    let cut = |part: &str| {
        let name = part.rsplit(':').next().unwrap_or(part);
        let is_hex = name.len() >= 16 && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let is_opencode = name.len() == 30 && name.starts_with("ses_") && name.is_ascii();
        // An id that starts with a time needs more characters to stand apart.
        let kept = match name.get(13..15) {
            Some("-7") if is_hex => 18,
            _ if is_hex => 8,
            _ if is_opencode => 16,
            _ => name.len(),
        };
        part[..part.len() - name.len().saturating_sub(kept)].to_owned()
    };
    id.to_string().split('/').map(cut).collect::<Vec<_>>().join("/")
}
