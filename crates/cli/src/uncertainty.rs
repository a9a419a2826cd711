//! The uncertainty group as text: calls with unknown effects, and what their audits saw.

use crate::output::{Columns, DIM, UNSURE, counted, paint};
use std::io::{self, Write};
use whodid::*;

/// The text lists so many calls.
const LISTED_CALLS: usize = 10;
/// And so many paths for each.
const LISTED_PATHS: usize = 5;
/// An audit leaves out what receipts explain, which under a trace may be all that a call did.
const QUIET: &str = "nothing seen in the workspace beyond receipts";

pub fn write(out: &mut dyn Write, changed: &FilesChanged) -> io::Result<()> {
    let count = changed.coverage.unknown;
    if count == 0 {
        return Ok(());
    }
    writeln!(out, "\n{}", paint(UNSURE, format_args!("? {} with unknown effects", counted(count, "call"))))?;
    // Calls during which something differed come before quiet ones, and later ones before earlier.
    let mut calls: Vec<_> = changed.unknown.iter().collect();
    calls.sort_by_key(|call| (call.seen_count > 0, !is_quiet(call), call.position));
    let telling = calls.iter().filter(|call| !is_quiet(call)).count();
    let room = if telling > 0 { telling.min(LISTED_CALLS) } else { LISTED_CALLS };
    let mut listed = calls.split_off(calls.len().saturating_sub(room));
    listed.sort_by_key(|call| call.position);
    rows(&listed).write(out, "    ")?;
    let all_quiet = count == changed.unknown.len() as u64 && calls.iter().all(|call| is_quiet(call));
    let mut footer = match count - listed.len() as u64 {
        0 => Vec::new(),
        more if all_quiet => vec![format!("{more} more; {QUIET}")],
        more => vec![format!("{more} more, which --json lists")],
    };
    let skipped = |kind| changed.unknown.iter().flat_map(|call| &call.not_seen).any(|gap| gap.kind == kind);
    if skipped(UnseenKind::Outside) {
        let ignored = if skipped(UnseenKind::Ignored) { "ignored folders and " } else { "" };
        footer.push(format!("{ignored}files outside the workspace not watched"));
    }
    if footer.is_empty() { Ok(()) } else { writeln!(out, "    {}", paint(DIM, footer.join("; "))) }
}

/// A line for each call, with what its audit saw.
pub fn rows(calls: &[&UnknownCall]) -> Columns {
    let mut rows = Columns::default();
    for call in calls {
        let summary = call.summary.as_ref().filter(|summary| !summary.as_str().is_empty());
        let outcome = if call.outcome == Outcome::Applied { String::new() } else { paint(DIM, call.outcome) };
        rows.push([
            summary.map_or_else(|| call.tool.to_string(), Summary::to_string),
            outcome,
            findings(call),
        ]);
    }
    rows
}

fn is_quiet(call: &UnknownCall) -> bool {
    call.audit == AuditState::Complete && call.seen_count == 0 && call.outcome != Outcome::Interrupted
}

fn findings(call: &UnknownCall) -> String {
    let mut findings = Vec::new();
    if call.seen_count > 0 {
        let mut paths: Vec<_> = call.seen.iter().take(LISTED_PATHS).map(SeenPath::to_string).collect();
        let more = call.seen_count - paths.len() as u64;
        paths.extend((more > 0).then(|| format!("{more} more")));
        // The end of a call that gave no result is known only to lie before its audit.
        let when = if call.outcome == Outcome::Interrupted { "after it began" } else { "while it ran" };
        findings.push(format!("differed {when}, writer unknown: {}", paths.join(", ")));
    }
    findings.extend(match call.audit {
        AuditState::Complete if is_quiet(call) => Some(paint(DIM, QUIET)),
        AuditState::Complete => {
            (call.seen_count == 0).then(|| paint(DIM, "no result came; nothing seen up to its audit"))
        }
        AuditState::Incomplete => {
            let gap = call.not_seen.iter().find(|gap| gap.kind.is_gap()).map(not_seen).unwrap_or_default();
            Some(paint(UNSURE, format_args!("audit incomplete: {gap}")))
        }
        AuditState::Pending => None,
        AuditState::None => Some(paint(DIM, "not audited")),
    });
    findings.join(" · ")
}

/// One thing that an audit did not look at, in words.
pub fn not_seen(NotSeen { kind, path }: &NotSeen) -> String {
    path.as_ref().map_or(kind.meaning().into(), |path| format!("{} ({path})", kind.meaning()))
}
