//! `whodid undo`: take one session's work back.

use crate::failure::{Failure, Result};
use crate::output::{BAD, Columns, DIM, Format, GOOD, STRONG, UNSURE, counted, paint, short};
use crate::{progress, user};
use std::io::{self, Write};
use std::path::PathBuf;
use whodid::*;

/// The text lists so many unknown calls.
const LISTED_CALLS: usize = 5;

/// Take back a session's work, its subagents' included, and keep everybody else's
#[derive(clap::Args)]
#[command(after_help = "Example: whodid undo 9f65 --dry-run -- src")]
pub struct Undo {
    /// Any unambiguous prefix of a session's id
    session: String,
    /// Only these files and folders
    #[arg(last = true)]
    paths: Vec<PathBuf>,
    /// Show the plan and its diff, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// If some of it can't be taken back, do the rest, and still exit 1
    #[arg(long)]
    partial: bool,
    /// Only the operation at this position
    #[arg(long, value_name = "POS", conflicts_with = "after")]
    operation: Option<u64>,
    /// Only what was recorded after this position
    #[arg(long, value_name = "POS")]
    after: Option<u64>,
    /// First end the calls that an agent left open when it died
    #[arg(long, conflicts_with = "dry_run")]
    end_calls: bool,
    #[command(flatten)]
    format: Format,
}

impl Undo {
    pub async fn run(self) -> Result {
        // Hooks record wherever the agent may write, and an undo goes only where receipts lead.
        let ledger = user::builder()?.grant("/").progress(progress::of_views()).open().await?;
        let session = ledger.find(&self.session).await?;
        if self.end_calls {
            for member in session.lineage().await? {
                ledger.session(member.id).await?.end_open_work(|_| true).await?;
            }
        }
        let extent = match (self.operation, self.after) {
            (Some(position), _) => Extent::Operation(Position(position)),
            (_, after) => after.map_or(Extent::All, |position| Extent::After(Position(position))),
        };
        let paths = self.paths.iter().map(std::path::absolute).collect::<io::Result<_>>()?;
        let request = UndoRequest { extent, paths, partial: self.partial, dry_run: self.dry_run };
        let undo = session.undo(request.clone()).await.map_err(|error| match error {
            Error::Failed(_) => Failure::new(error, "remove the cause and run the undo again to finish it"),
            _ if error.denial() == Some(DenialKind::Unexpected) => {
                Failure::new(error, "it changed a moment ago, and nothing was written; run the undo again")
            }
            _ if error.denial() == Some(DenialKind::Budget) => {
                Failure::new(error, "an undo counts against the session that it undoes, so raise the limit")
            }
            _ => error.into(),
        })?;
        let printed = self.format.print(&undo.at(Boundary::Detail), |out, _| write_text(out, &undo));
        let printed = printed.and_then(|code| match undo.patch.as_ref().filter(|_| !self.format.json) {
            Some(patch) if !patch.0.is_empty() => {
                writeln!(io::stdout()).and_then(|()| super::diff::write_patch(&patch.0))?;
                Ok(code)
            }
            _ => Ok(code),
        });
        // A reader that has left must not turn a refusal into success.
        match undo.status {
            UndoStatus::Done => printed,
            UndoStatus::Partial => Err(Failure::new(
                "only a part of the session's work can be taken back",
                "what is listed as refused stays; `whodid diff SESSION` shows the session's changes",
            )),
            UndoStatus::Refused => Err(refusal(&session, request, &undo).await),
        }
    }
}

async fn refusal(session: &Session, request: UndoRequest, undo: &whodid::Undo) -> Failure {
    let has = |reason| undo.refused.iter().any(|refusal| refusal.reason == reason);
    let hint = match () {
        () if has(Obstacle::CallOpen) => "wait for the call to end; if its agent has died, add --end-calls",
        () if has(Obstacle::Rebase) => "finish or abort the rebase first",
        () if has(Obstacle::OtherBranch) => "check out the session's branch, which `whodid sessions` names",
        () if has(Obstacle::NotChanged) => "`whodid changes SESSION` lists the session's files",
        () if request.partial || is_all_refused(session, request).await => {
            "there is nothing else to take back; `whodid diff SESSION` shows its changes"
        }
        () => "--partial takes back the rest, and leaves these as they are",
    };
    Failure::new("the undo is refused, and no file was changed", hint)
}

async fn is_all_refused(session: &Session, request: UndoRequest) -> bool {
    let planned = session.undo(UndoRequest { partial: true, dry_run: true, ..request }).await;
    planned.is_ok_and(|planned| planned.status == UndoStatus::Refused)
}

fn write_text(out: &mut dyn Write, undo: &whodid::Undo) -> io::Result<()> {
    let verb = if undo.dry_run { "would restore" } else { "restored" };
    let summary = match (undo.status, undo.restored.len()) {
        (UndoStatus::Refused, _) => paint(BAD, "refused"),
        (UndoStatus::Done, 0) => "no recorded change to take back".into(),
        (UndoStatus::Done, count) => format!("{verb} {}", counted(count, "path")),
        (UndoStatus::Partial, count) => paint(
            UNSURE,
            format_args!("partial: {verb} {}, refused {}", counted(count, "path"), undo.refused.len()),
        ),
    };
    writeln!(out, "{} · {summary}", paint(STRONG, short(&undo.session)))?;
    if !(undo.restored.is_empty() && undo.refused.is_empty() && undo.kept.is_empty()) {
        writeln!(out)?;
        rows(undo).write(out, "  ")?;
    }
    write_not_covered(out, &undo.not_covered)?;
    undo.recorded_as
        .iter()
        .try_for_each(|id| writeln!(out, "\n{DIM}`whodid undo {id}` takes this undo back{DIM:#}"))
}

fn rows(undo: &whodid::Undo) -> Columns {
    let trashed =
        undo.trashed.iter().map(|path| (path, "its content can't be kept, so it goes to the trash"));
    let lost = undo.irreversible.iter().map(|path| (path, "! the content that this replaces can't be kept"));
    let (notes, mut rows) =
        (std::collections::HashMap::<_, _>::from_iter(trashed.chain(lost)), Columns::default());
    for path in &undo.restored {
        let note = notes.get(path).map(|note| paint(UNSURE, note)).unwrap_or_default();
        rows.push([paint(GOOD, if undo.dry_run { "restore" } else { "restored" }), path.to_string(), note]);
    }
    for folder in &undo.kept {
        rows.push([paint(DIM, "kept"), format!("{folder}/"), paint(DIM, "not empty")]);
    }
    for refusal in &undo.refused {
        rows.push([paint(BAD, "refused"), refusal.path.to_string(), why(refusal)]);
    }
    rows
}

fn why(refusal: &Refusal) -> String {
    let words = match (refusal.reason, &refusal.by) {
        (Obstacle::Overlap, Some(by)) => return format!("overlaps a later change by {}", short(by)),
        (Obstacle::Overlap, None) => "overlaps a later change, writer unknown",
        (Obstacle::Expired, _) => "its evidence has expired",
        (Obstacle::Oversized, _) => "no evidence: too large to keep",
        (Obstacle::Binary, _) => "no evidence: not text",
        (Obstacle::Unavailable, _) => "its evidence is unavailable",
        (Obstacle::Unseen, _) => "what an operation found or left here was not seen",
        (Obstacle::Special, _) => "a FIFO, socket or device was here, which undo can't make again",
        (Obstacle::Unreadable, _) => "can't be read, or lies behind a link",
        (Obstacle::Outside, _) => "outside the workspace",
        (Obstacle::Git, _) => "part of Git's own folder",
        (Obstacle::WorkspaceGone, _) => "its workspace is gone",
        (Obstacle::Unlisted, _) => "more changed here than was listed",
        (Obstacle::UnknownCall, _) => "differed while an unknown call ran, writer unknown",
        (Obstacle::Unaudited, _) => "an unknown call has no complete audit, so any file may have changed",
        (Obstacle::NotChanged, _) => "no recorded change to take back",
        (Obstacle::CallOpen, _) => "the session has a call open",
        (Obstacle::OtherBranch, _) => "another branch is checked out",
        (Obstacle::Rebase, _) => "a rebase is under way",
    };
    words.into()
}

fn write_not_covered(out: &mut dyn Write, not_covered: &[NotCovered]) -> io::Result<()> {
    let count = not_covered.iter().filter(|work| work.kind == Uncovered::UnknownCall).count();
    if count > 0 {
        let heading = format!("? not covered: {} with unknown effects", counted(count, "call"));
        writeln!(out, "\n{}", paint(UNSURE, heading))?;
        let mut calls = Vec::from_iter(not_covered.iter().filter_map(|work| work.call.as_ref()));
        let skipped = calls
            .iter()
            .flat_map(|call| &call.not_seen)
            .filter(|gap| gap.kind == whodid::UnseenKind::Ignored);
        let skipped = std::collections::BTreeSet::from_iter(
            skipped.filter_map(|gap| Some(gap.path.as_ref()?.to_string())),
        );
        calls.sort_by_key(|call| std::cmp::Reverse((call.seen_count > 0, call.position)));
        calls.truncate(LISTED_CALLS);
        calls.sort_by_key(|call| call.position);
        crate::uncertainty::rows(&calls).write(out, "    ")?;
        if count > calls.len() {
            writeln!(out, "    {DIM}{} more, which --json lists{DIM:#}", count - calls.len())?;
        }
        if !skipped.is_empty() {
            let folders = Vec::from_iter(skipped).join(", ");
            writeln!(out, "    what has no receipt stays as it is in ignored folders, such as {folders}")?;
        }
    }
    if not_covered.len() > count {
        writeln!(
            out,
            "\n{}",
            paint(UNSURE, "? not covered: whatever the session did while it was not recorded")
        )?;
    }
    Ok(())
}
