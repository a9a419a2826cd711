//! `whodid commits`: who made a commit, and whose edits link to it.

use crate::failure::{Failure, Result};
use crate::output::{self, Columns, DIM, Format, GOOD, STRONG, UNSURE, counted, paint, short};
use crate::user::{self, Which};
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::Path;
use whodid::*;

/// A line names so many paths or sessions, and counts the rest.
const LISTED: usize = 5;
/// So many of a session's commits are listed that it neither made nor wrote bytes of.
const LISTED_NEARBY: usize = 10;

/// Show a session's commits, or a commit's sessions
#[derive(clap::Args)]
#[command(after_help = "Example: whodid commits --rev main..HEAD")]
pub struct Commits {
    #[command(flatten)]
    which: Which,
    /// Show this commit of the current repository, or a range A..B
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// Show every commit of the current repository
    #[arg(long, conflicts_with_all = ["rev", "session"])]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl Commits {
    pub async fn run(self) -> Result {
        let (ledger, mut request) = (user::ledger().await?, CommitRequest::default().page(None));
        if let Some(revision) = &self.rev {
            request = request.folder(Path::new(".")).revision(revision);
        }
        let found = if self.which.session.is_none() && (self.all || self.rev.is_some()) {
            ledger.commits(request).await?
        } else {
            match self.which.find_if_any(&ledger).await {
                Ok(Some(session)) => session.commits(request).await?,
                Err(Error::Ambiguous(ids)) if self.which.session.is_none() => {
                    return super::sessions::list_at_work(&ledger, &ids, "commits", self.format).await;
                }
                // Outside Git, that is the thing to say.
                Ok(None) => {
                    ledger.commits(request.page(Page::first().rows(1))).await?;
                    return Err(Failure::new(user::NONE_HERE, user::HOW_TO_BEGIN));
                }
                Err(error @ Error::UnknownSession(_)) if self.rev.is_none() => {
                    let hint = "name a commit with --rev; `whodid sessions --all` lists the sessions";
                    return Err(Failure::new(error, hint));
                }
                Err(error) => return Err(error.into()),
            }
        };
        // Freeing a long history piece by piece would only hold up the exit.
        let found = ManuallyDrop::new(found);
        self.format.print(&*found, |out, found| match found.session.as_ref().filter(|_| self.rev.is_none()) {
            Some(session) => write_session(out, found, session),
            None => write_history(out, found),
        })
    }
}

fn write_history(out: &mut dyn Write, found: &whodid::Commits) -> io::Result<()> {
    if found.commits.is_empty() {
        writeln!(out, "There is no commit to show.")?;
    }
    for (index, commit) in found.commits.iter().enumerate() {
        write!(out, "{}", if index == 0 { "" } else { "\n" })?;
        write_commit(out, commit)?;
    }
    write_caveats(out, found)
}

fn write_session(out: &mut dyn Write, found: &whodid::Commits, session: &SessionId) -> io::Result<()> {
    let own =
        |commit: &CommitView| commit.links.iter().find(|link| link.session == *session).map(|link| link.kind);
    let is_made = |commit: &&CommitView| own(commit).is_some_and(LinkKind::is_direct);
    let has_its_work = |commit: &&CommitView| {
        let shared =
            commit.links.iter().filter(|link| link.session == *session).flat_map(|link| &link.shared_paths);
        is_made(commit)
            || shared.into_iter().any(|path| commit.same_content.iter().any(|same| same.path == *path))
    };
    let made = counted(found.commits.iter().filter(is_made).count(), "commit");
    let mode = found.mode.map(output::mode).unwrap_or_default();
    writeln!(out, "{} · {mode} · seen to make {made}", paint(STRONG, short(session)))?;
    let (main, nearby): (Vec<_>, Vec<_>) = found.commits.iter().partition(has_its_work);
    for commit in main {
        writeln!(out)?;
        write_commit(out, commit)?;
    }
    if !nearby.is_empty() {
        writeln!(out, "\n? {} nearby, which it was not seen to make", counted(nearby.len(), "commit"))?;
        let mut rows = Columns::default();
        for commit in nearby.iter().take(LISTED_NEARBY) {
            let why = commit.links.iter().find(|link| link.session == *session).map(why_near);
            rows.push([hash(commit), commit.subject.to_string(), paint(DIM, why.unwrap_or_default())]);
        }
        rows.write(out, "    ")?;
        if nearby.len() > LISTED_NEARBY {
            writeln!(out, "    {} older; --json lists them", nearby.len() - LISTED_NEARBY)?;
        }
    }
    write_caveats(out, found)
}

fn write_commit(out: &mut dyn Write, commit: &CommitView) -> io::Result<()> {
    let paths = commit.paths.map_or("paths not known".into(), |paths| counted(paths, "path"));
    let about = paint(DIM, format_args!("{} · {paths}", output::local(commit.time)));
    writeln!(out, "{}  {}  {about}", paint(STRONG, hash(commit)), commit.subject)?;
    let mut line = |label: &str, text: String| writeln!(out, "  {label:<12}{text}");
    let (direct, others): (Vec<_>, Vec<_>) = commit.links.iter().partition(|link| link.kind.is_direct());
    if direct.is_empty() {
        line("made by", paint(UNSURE, "? no session was seen to make it"))?;
    }
    for link in direct {
        line("made by", maker(link))?;
        if link.lacks_edits() {
            line("edits", paint(UNSURE, format_args!("? {}", CommitLink::NO_EDIT)))?;
        } else {
            line("edits", paint(GOOD, listed(&link.linked_paths)))?;
        }
        let unlinked = commit.paths.unwrap_or(0).saturating_sub(link.linked_paths.len() as u64);
        let unlinked = (unlinked > 0 && !link.lacks_edits())
            .then(|| format!("{} with no linked edit. ", counted(unlinked, "path")));
        line("not known", paint(DIM, unlinked.unwrap_or_default() + link.limitation))?;
    }
    let mut same: Vec<_> = commit.same_content.iter().collect();
    same.sort_by_key(|same| &same.session);
    for same in same.chunk_by(|a, b| a.session == b.session) {
        let paths: Vec<_> = same.iter().map(|same| &same.path).collect();
        line("same bytes", format!("{}: {}", short(&same[0].session), listed(&paths)))?;
    }
    for link in others.iter().take(LISTED) {
        line("nearby", paint(DIM, format_args!("{}: {}", short(&link.session), why_near(link))))?;
    }
    match others.len().saturating_sub(LISTED) as u64 + commit.more_links {
        0 => Ok(()),
        more => line("nearby", paint(DIM, format_args!("{more} more"))),
    }
}

fn maker(link: &CommitLink) -> String {
    let mut parts = vec![short(link.made_by.as_ref().unwrap_or(&link.session))];
    parts.extend(link.ambiguous.then(|| paint(UNSURE, "? ambiguous")));
    parts.extend((link.kind == LinkKind::Explicit).then(|| "named by a trailer".into()));
    parts.extend(link.call.as_ref().map(|call| paint(DIM, format_args!("in call {call}"))));
    parts.extend((link.mode != Mode::Full).then(|| output::mode(link.mode)));
    parts.join(" · ")
}

fn why_near(link: &CommitLink) -> String {
    match (link.kind, link.confidence) {
        (LinkKind::ObservedOverlap, _) => {
            format!("around that time, and changed {}", listed(&link.shared_paths))
        }
        (LinkKind::FileContext, _) => format!("at another time, changed {}", listed(&link.shared_paths)),
        (_, LinkConfidence::Low) => "around that time, in another workspace".into(),
        _ => "around that time, no shared path".into(),
    }
}

fn write_caveats(out: &mut dyn Write, found: &whodid::Commits) -> io::Result<()> {
    if found.unmatched_calls > 0 {
        let calls = counted(found.unmatched_calls, "commit call");
        let why = "failed, ran in another repository, or was amended or rebased since";
        writeln!(out, "\n{}", paint(UNSURE, format_args!("? {calls} with no commit found: {why}")))?;
    }
    if found.cut {
        let way_out = "raise commits_searched under [limits] in whodid's config.toml";
        writeln!(out, "\n{}", paint(UNSURE, format_args!("! older commits were not searched; {way_out}")))?;
    }
    Ok(())
}

fn hash(commit: &CommitView) -> String {
    commit.hash.as_str().chars().take(8).collect()
}

fn listed(items: &[impl Display]) -> impl Display {
    fmt::from_fn(move |f| {
        for (index, item) in items.iter().take(LISTED).enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
        }
        if items.len() > LISTED { write!(f, ", {} more", items.len() - LISTED) } else { Ok(()) }
    })
}
