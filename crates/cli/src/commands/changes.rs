//! `whodid changes`: Files Changed.

use crate::failure::Result;
use crate::output::{self, BAD, Columns, DIM, Format, GOOD, STRONG, UNSURE, counted, paint, short};
use crate::user::{self, Which};
use std::collections::HashSet;
use std::io::{self, Write};
use whodid::*;

/// Show what a session and its subagents changed
#[derive(clap::Args)]
#[command(after_help = "Example: whodid changes 9f65 --json")]
pub struct Changes {
    #[command(flatten)]
    which: Which,
    /// Show it as of this position in the log, without comparing files with the disk
    #[arg(long, value_name = "POS")]
    at: Option<u64>,
    #[command(flatten)]
    format: Format,
}

impl Changes {
    pub fn of_latest(format: Format) -> Self {
        Self { which: Which::default(), at: None, format }
    }

    pub async fn run(self) -> Result {
        let ledger = user::ledger().await?;
        let session = match self.which.find_if_any(&ledger).await {
            Ok(Some(session)) => session,
            Err(Error::Ambiguous(ids)) if self.which.session.is_none() => {
                return super::sessions::list_at_work(&ledger, &ids, "changes", self.format).await;
            }
            _ => self.which.find(&ledger).await?,
        };
        let session = self.at.map(|at| session.at(Position(at))).unwrap_or(session);
        let (changed, lineage) = (every_page(&session).await?, session.lineage().await?);
        let status = self.format.print(&changed, |out, changed| {
            if let Some(at) = self.at {
                writeln!(
                    out,
                    "{}",
                    paint(UNSURE, format_args!("As of position {at}; not compared with the disk."))
                )?;
            }
            write_text(out, changed, &lineage, ledger.now())
        })?;
        #[cfg(target_os = "linux")]
        if !self.format.json {
            super::watch::hint();
        }
        Ok(status)
    }
}

async fn every_page(session: &Session) -> whodid::Result<FilesChanged> {
    let first = Page::first().rows(session.ledger().limits().max_page_rows);
    let mut all = session.files_changed(first).await?;
    while let Some(page) = first.next(all.next) {
        let FilesChanged { files, mut notices, next, .. } = session.files_changed(page).await?;
        notices.retain(|notice| !all.notices.contains(notice));
        all.files.extend(files);
        all.notices.extend(notices);
        all.next = next;
    }
    while let Some(page) = first.next(all.next_unknown) {
        let more = session.unknown_calls(page).await?;
        all.unknown.extend(more.unknown);
        all.next_unknown = more.next;
    }
    Ok(all)
}

fn write_text(
    out: &mut dyn Write,
    changed: &FilesChanged,
    lineage: &[SessionView],
    now: Time,
) -> io::Result<()> {
    let active = lineage.iter().map(|session| session.active).max().unwrap_or(now);
    let (name, mode) = (paint(STRONG, short(&changed.session)), output::mode(changed.mode));
    writeln!(out, "{name} · {mode} · {} · {}", counted(lineage.len(), "session"), output::ago(now, active))?;
    if let Some(run) = &changed.run {
        writeln!(out, "{}", super::run::headline(run.verdict, run.reason))?;
        run.paths.iter().try_for_each(|path| writeln!(out, "  {path}"))?;
    }
    for caveat in caveats(changed) {
        writeln!(out, "{}", paint(UNSURE, format_args!("! {caveat}")))?;
    }
    let by_people =
        lineage.iter().filter(|child| child.origin == Origin::User).map(|child| &child.id).collect();
    let sources = changed.files.iter().filter_map(|file| file.moved_from.as_ref()).collect();
    let mut rows = Columns::default();
    changed
        .files
        .iter()
        .filter(|file| is_worth_a_line(file, &sources))
        .for_each(|file| rows.push(cells(file, &changed.session, &by_people)));
    writeln!(out)?;
    rows.write(out, "  ")?;
    if changed.files.is_empty() {
        writeln!(out, "  No tool declared a file.")?;
    }
    crate::uncertainty::write(out, changed)
}

/// What the rows alone would hide.
fn caveats(changed: &FilesChanged) -> Vec<String> {
    let Coverage { gaps, gap_reasons, left_out, .. } = &changed.coverage;
    let mut caveats = Vec::new();
    match (changed.mode, changed.epoch) {
        (Mode::Legacy, _) => caveats.push("not recorded as it happened; changes may be missing".into()),
        (Mode::Partial, Some(epoch)) => {
            caveats.push(format!("recorded since {}; earlier changes are missing", output::local(epoch)))
        }
        _ => {}
    }
    if *gaps > 0 {
        let reasons: Vec<_> = gap_reasons.iter().map(|reason| reason.as_str().replace('_', " ")).collect();
        caveats.push(format!(
            "{} in the record ({}); changes may be missing",
            counted(*gaps, "gap"),
            reasons.join(", ")
        ));
    }
    if *left_out > 0 {
        caveats.push(format!(
            "{} changed and not listed, past an operation's limit",
            counted(*left_out, "more path")
        ));
    }
    let branch =
        |name: &Option<Name>| name.as_ref().map_or("a detached head".into(), |name| format!("branch {name}"));
    caveats.extend(changed.notices.iter().map(|notice| match notice.kind {
        NoticeKind::WorkspaceGone => format!("the workspace of {} is gone", short(&notice.session)),
        NoticeKind::OtherBranch => {
            format!(
                "changed on {}; {} is checked out, where files differ",
                branch(&notice.worked_on),
                branch(&notice.checked_out)
            )
        }
    }));
    caveats
}

/// A file's path already shows the folders that were made for it, and a move takes one line if
/// its destination's row names it among the `sources`.
fn is_worth_a_line(file: &FileRow, sources: &HashSet<&LogicalPath>) -> bool {
    let is_told_elsewhere = file.moved_to.is_some() && sources.contains(&file.path);
    !file.implicit && (!is_told_elsewhere || file.conflict.is_some())
}

fn cells(file: &FileRow, top: &SessionId, by_people: &HashSet<&SessionId>) -> [String; 4] {
    let style = match file.net {
        Net::Added => GOOD,
        Net::Deleted | Net::Trashed => BAD,
        Net::Unknown => UNSURE,
        Net::Modified | Net::Moved => anstyle::Style::new(),
        Net::Reverted | Net::Transient | Net::Unchanged => DIM,
    };
    let path = format!("{}{}", file.path, if file.kind == Kind::Directory { "/" } else { "" });
    let count = |lines: Option<u64>, sign, style| {
        lines.filter(|lines| *lines > 0).map(|lines| paint(style, format_args!("{sign}{lines}")))
    };
    let lines: Vec<_> =
        count(file.added, '+', GOOD).into_iter().chain(count(file.removed, '-', BAD)).collect();
    [paint(style, file.net), path, lines.join(" "), notes(file, top, by_people).join(" · ")]
}

/// `by_people` are the sessions that are no subagents, such as those of undos.
fn notes(file: &FileRow, top: &SessionId, by_people: &HashSet<&SessionId>) -> Vec<String> {
    let mut notes = Vec::from_iter(file.moved_from.iter().map(|from| format!("from {from}")));
    notes.extend(file.moved_to.iter().map(|to| format!("to {to}")));
    notes.extend(match file.outcome {
        Outcome::Applied => None,
        Outcome::Pending => Some("pending".into()),
        Outcome::Interrupted => Some("interrupted; it differs, writer unknown".into()),
        outcome if file.receipts == 1 => Some(outcome.as_str().replace('_', " ")),
        outcome => Some(format!("last attempt {}", outcome.as_str().replace('_', " "))),
    });
    let (people, agents): (Vec<_>, Vec<_>) =
        file.sessions.iter().filter(|id| *id != top).partition(|id| by_people.contains(id));
    let others: Vec<_> = agents.into_iter().map(|id| child_name(id, top)).collect();
    if !others.is_empty() {
        notes.push(format!(
            "{}subagent {}",
            if file.sessions.contains(top) { "also " } else { "" },
            others.join(", ")
        ));
    }
    notes.extend(people.into_iter().map(|id| format!("also {}", short(id))));
    notes.extend(
        file.origins.iter().filter(|origin| **origin != Origin::Agent).map(|origin| format!("by {origin}")),
    );
    notes.extend((file.confidence == Confidence::Reported).then(|| "reported".into()));
    notes.extend(
        matches!(file.evidence, Evidence::Binary | Evidence::Oversized).then(|| file.evidence.to_string()),
    );
    let mut notes: Vec<_> = notes.into_iter().map(|note| paint(DIM, note)).collect();
    notes.splice(..0, file.conflict.as_ref().map(conflict));
    notes
}

fn child_name(id: &SessionId, top: &SessionId) -> String {
    let name = short(id);
    name.strip_prefix(&format!("{}/", short(top))).unwrap_or(&name).to_owned()
}

/// Only lost lines are a warning.
fn conflict(Conflict { kind, by, lines, seen_during }: &Conflict) -> String {
    let what = match (kind, lines) {
        (ConflictKind::Unreadable, _) => return paint(UNSURE, "? can't be read to check"),
        (ConflictKind::Overwritten, Some(Lines::Gone)) => "overwritten",
        (ConflictKind::Overwritten, _) => "changed since",
        (ConflictKind::Interleaved, _) => "also changed in between",
    };
    let what = by.as_ref().map_or(format!("{what}, writer unknown"), |by| format!("{what} by {}", short(by)));
    let what = match seen_during.first().filter(|_| by.is_none()) {
        Some(call) => format!("{what} (seen during a {} call of {})", call.tool, short(&call.session)),
        None => what,
    };
    match lines {
        Some(Lines::Gone) => paint(BAD, format_args!("! lines gone: {what}")),
        Some(Lines::Whitespace) => paint(DIM, format_args!("{what}; whitespace only")),
        Some(Lines::Intact) => paint(DIM, format_args!("{what}; lines intact")),
        None => paint(DIM, what),
    }
}
