//! A run's verdict as text, for standard error.

use crate::output::{BAD, Columns, DIM, GOOD, UNSURE, counted, paint, short};
use crate::uncertainty;
use std::io::{self, Write};
use whodid::{Reason, SeenPath, TraceCounts, Validation, Verdict};

/// Each list shows so many paths. The report has them all.
const LISTED: usize = 20;

pub fn headline(verdict: Verdict, reason: Reason) -> String {
    let style = match verdict {
        Verdict::Clean => GOOD,
        Verdict::Incomplete => UNSURE,
        Verdict::Violation | Verdict::Unattributed | Verdict::Refused => BAD,
    };
    format!("{}: {}", paint(style, verdict), reason.meaning())
}

pub fn write(out: &mut dyn Write, run: &Validation) -> io::Result<()> {
    let exit = run.exit.map(|status| format!(" · exit {status}")).unwrap_or_default();
    writeln!(out, "whodid: {}{exit} · {}", headline(run.verdict, run.reason), short(&run.session))?;
    let plain = |paths: &[SeenPath]| Vec::from_iter(paths.iter().map(|path| (path.clone(), String::new())));
    let outside = run.outside.iter().map(|outside| {
        (
            outside.path.clone(),
            outside.by.as_ref().map_or("writer unknown".into(), |by| format!("by {}", short(by))),
        )
    });
    let lists = [
        (paint(BAD, "outside"), outside.collect()),
        (paint(BAD, "stopped"), plain(&run.stopped)),
        (paint(BAD, "uncommitted"), plain(&run.dirty)),
        (paint(GOOD, if run.reason == Reason::NoScope { "differed" } else { "inside" }), plain(&run.inside)),
        (paint(DIM, "tolerated"), plain(&run.tolerated)),
    ];
    let mut rows = Columns::default();
    for (label, paths) in lists {
        for (path, note) in paths.iter().take(LISTED) {
            rows.push([label.clone(), path.to_string(), note.clone()]);
        }
        if paths.len() > LISTED {
            rows.push([
                label,
                paint(DIM, format_args!("and {}", counted(paths.len() - LISTED, "more path"))),
            ]);
        }
    }
    rows.write(out, "  ")?;
    if let Some(counts) = &run.trace {
        writeln!(out, "  {}", paint(DIM, traced(counts)))?;
    }
    if !run.not_seen.is_empty() {
        let unseen: Vec<_> = run.not_seen.iter().map(uncertainty::not_seen).collect();
        writeln!(out, "  {}", paint(DIM, format_args!("not seen: {}", unseen.join("; "))))?;
    }
    hint(run.reason).map_or(Ok(()), |hint| writeln!(out, "{} {hint}", paint(DIM, "hint:")))
}

fn traced(counts: &TraceCounts) -> String {
    let others = [
        (counts.refused, "refused"),
        (counts.unseen, "not seen"),
        (counts.unchanged, "left unchanged"),
        (counts.transient, "made and removed"),
        (counts.unlisted, "in ignored folders, .git or scratch space"),
    ];
    let others =
        others.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(" · {count} {what}"));
    format!("traced: {}{}", counted(counts.receipts, "receipt"), others.collect::<String>())
}

fn hint(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::NotGit => "pass --no-git to run here anyway",
        Reason::GitUnreadable => "see what `git status` says",
        Reason::DirtyScope => "commit or stash them, or pass --allow-dirty",
        Reason::WroteOutside | Reason::ChangedOutside => {
            "nothing was rolled back; --tolerate GLOB lets expected changes pass"
        }
        Reason::AuditIncomplete => {
            "--tolerate a folder that can't be read, or raise guard_entries or guard_time in config.toml"
        }
        Reason::StoppedOutside => "--allow or --scratch lets the command write there",
        Reason::CannotTrace => "--trace needs Linux 5.19, /proc, and no sandbox that forbids seccomp filters",
        Reason::TracedAlready => {
            "keep the outer run's WHODID_HOME and WHODID_SESSION, and give --enforce and --own-writes-only to that run"
        }
        Reason::BudgetSpent => {
            "raise receipts_per_root, metadata_per_root or the evidence limits in config.toml, or pass --scratch"
        }
        Reason::TraceFailed => "check that the store's disk has room, and see what `whodid verify` says",
        Reason::WithinScope | Reason::OwnWritesWithinScope | Reason::NoScope | Reason::NotValidated => {
            return None;
        }
    })
}
