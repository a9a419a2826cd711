//! Patches in the form that `git apply` takes.

use super::lines::{Ranges, changed_ranges};
use std::io::{self, Write};
use whodid_events::LogicalPath;

const CONTEXT: usize = 3;

/// The patch for one file. A side that is `None` is a file that is not there.
pub struct FilePatch<'a> {
    /// The file before.
    pub old: Option<Side<'a>>,
    /// The file after. Under another name, it is a rename.
    pub new: Option<Side<'a>>,
    /// Whether a file is still under the old name, which makes a rename a copy.
    pub keeps_old: bool,
}

/// One version of a file or link.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// Its name.
    pub path: &'a LogicalPath,
    /// Its permission bits; `None` for a link.
    pub mode: Option<u32>,
    /// Its content, or a link's text.
    pub content: &'a [u8],
}

impl<'a> Side<'a> {
    fn git_mode(&self) -> &'static str {
        self.mode.map_or("120000", |mode| if mode & 0o100 == 0 { "100644" } else { "100755" })
    }

    fn name(&self, prefix: &str) -> LogicalPath {
        let path = self.path.as_bytes();
        LogicalPath::from_bytes(&[prefix.as_bytes(), path.strip_prefix(b"./").unwrap_or(path)].concat())
    }

    /// Git ends a name that has a space with a tab, so that nothing after it joins it.
    fn label(side: Option<Self>, prefix: &str) -> String {
        let Some(side) = side else { return "/dev/null".into() };
        format!("{}{}", side.name(prefix), if side.path.as_bytes().contains(&b' ') { "\t" } else { "" })
    }

    /// Git ends a line at every LF byte, in any encoding.
    fn lines(side: Option<Self>) -> Vec<&'a [u8]> {
        side.map_or(Vec::new(), |side| side.content.split_inclusive(|&byte| byte == b'\n').collect())
    }
}

impl FilePatch<'_> {
    /// The patch; empty if Git would see no difference.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut patch = Vec::new();
        self.write(&mut patch).expect("a vector grows");
        patch
    }

    fn write(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let (Some(old), Some(new)) = (self.old.or(self.new), self.new.or(self.old)) else { return Ok(()) };
        if old.mode.is_some() != new.mode.is_some() {
            // Git has no single patch from a file to a link.
            Self { new: None, ..*self }.write(out)?;
            return Self { old: None, ..*self }.write(out);
        }
        let mut header = Vec::new();
        match (self.old, self.new) {
            (None, _) => writeln!(header, "new file mode {}", new.git_mode())?,
            (_, None) => writeln!(header, "deleted file mode {}", old.git_mode())?,
            _ if old.git_mode() == new.git_mode() => {}
            _ => writeln!(header, "old mode {}\nnew mode {}", old.git_mode(), new.git_mode())?,
        }
        if old.path != new.path {
            let how = if self.keeps_old { "copy" } else { "rename" };
            writeln!(header, "{how} from {}\n{how} to {}", old.name(""), new.name(""))?;
        }
        let (old_lines, new_lines) = (Side::lines(self.old), Side::lines(self.new));
        let changes = changed_ranges(&old_lines, &new_lines);
        if !changes.is_empty() {
            writeln!(header, "--- {}\n+++ {}", Side::label(self.old, "a/"), Side::label(self.new, "b/"))?;
        }
        if !header.is_empty() {
            writeln!(out, "diff --git {} {}", old.name("a/"), new.name("b/"))?;
            out.extend(header);
        }
        let mut groups = changes.chunk_by(|(one, _), (next, _)| next.start - one.end <= 2 * CONTEXT);
        groups.try_for_each(|group| write_hunk(out, group, &old_lines, &new_lines))
    }
}

fn write_hunk(out: &mut Vec<u8>, changes: &[Ranges], old: &[&[u8]], new: &[&[u8]]) -> io::Result<()> {
    let (first, last) = (&changes[0], &changes[changes.len() - 1]);
    let (above, below) = (first.0.start.min(CONTEXT), (old.len() - last.0.end).min(CONTEXT));
    let span = |start: usize, end: usize| match end - start + above + below {
        0 => format!("{start},0"),
        1 => format!("{}", start - above + 1),
        count => format!("{},{count}", start - above + 1),
    };
    writeln!(out, "@@ -{} +{} @@", span(first.0.start, last.0.end), span(first.1.start, last.1.end))?;
    let mut shown = first.0.start - above;
    for (removed, added) in changes {
        write_lines(out, b' ', &old[shown..removed.start]);
        write_lines(out, b'-', &old[removed.clone()]);
        write_lines(out, b'+', &new[added.clone()]);
        shown = removed.end;
    }
    write_lines(out, b' ', &old[shown..shown + below]);
    Ok(())
}

fn write_lines(out: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}
