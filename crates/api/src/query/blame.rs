//! Which session's receipt introduced each line of a file.

use super::{Names, namesakes::Namesake, record};
use crate::ledger::{Core, wait};
use crate::{Error, Invalid, Ledger, Result, StoreError};
use std::{ops::Range, path::Path};
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::text::{self, Backtrack};
use whodid_projections::views::{History, HistoryEntry};
use whodid_store::Snapshot;
use whodid_workspace::{Fault, Leaf, ReadLimits, Reading};

exposed! {
    /// Who introduced each line of a file.
    pub struct Blame {
        /// The file.
        pub path: LogicalPath,
        /// Every line, in order, in ranges that one receipt introduced.
        pub lines: Vec<BlamedLines>,
        /// Whether every receipt could be followed. If not, lines with no session may be a session's.
        pub complete: bool,
        /// The content whose lines are counted. It crosses only [`Boundary::Detail`](crate::Boundary).
        pub text: PatchText,
    }

    /// Consecutive lines that one receipt introduced, or that none is known to have.
    pub struct BlamedLines {
        /// The first line, counted from 1.
        pub start: u64,
        /// The last line.
        pub end: u64,
        /// The receipt's session.
        pub session: Option<SessionId>,
        /// The receipt's event.
        pub position: Option<Position>,
        /// Its time.
        pub time: Option<Time>,
        /// Its route's origin.
        pub origin: Option<Origin>,
        /// Its route. Lines that an undo brought back have [`Route::USER_UNDO`].
        pub route: Option<Route>,
        /// How it is known.
        pub confidence: Option<Confidence>,
        /// For nobody's lines, a receipt that wrote the same ones in another worktree.
        pub same_as: Option<SameLines>,
    }

    /// A receipt that wrote equal lines at the same path in another worktree. A merge may have
    /// carried them over, and no receipt shows that.
    pub struct SameLines {
        /// The file that it changed.
        pub path: LogicalPath,
        /// Its session.
        pub session: SessionId,
        /// Its event.
        pub position: Position,
        /// Its time.
        pub time: Time,
    }
}

impl Blame {
    /// The text of each line, decoded and without its ending.
    pub fn line_texts(&self) -> Vec<String> {
        String::from_utf8_lossy(&crate::rewrite::plain(&self.text.0)).lines().map(Into::into).collect()
    }
}

impl Ledger {
    /// Gives each line that a file has now to the session whose receipt introduced it, or to nobody.
    /// It follows moves, and compares nobody's lines with those written in other worktrees. A
    /// relative path starts at the current folder.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn blame(&self, path: impl AsRef<Path>) -> Result<Blame> {
        let path = path.as_ref().to_owned();
        self.run(move |core| {
            let path = super::absolute(&path)?;
            core.settle_overdue(None)?;
            let name = core.name_in_own_workspace(&path)?;
            let resolved = wait(core.provider.resolve(&path, Leaf::Follow));
            let resolved = resolved.map_err(|source| Error::Path { path: name.clone(), source })?;
            let target = Target::new(resolved.path, name);
            core.read(|snapshot| {
                core.blame(snapshot, &target, &core.namesakes(snapshot, target.canonical())?)
            })
        })
        .await
    }
}

/// A receipt that changed the file, under whichever name the file had then.
struct Edit {
    entry: HistoryEntry,
    route: Route,
    before: State,
    after: State,
    hunks: Option<Vec<Hunk>>,
}

/// Walks back from a file as it is now.
struct Walk<'a> {
    core: &'a Core,
    now: &'a Reading,
    /// The version that has been reached.
    state: State,
    backtrack: Backtrack<(HistoryEntry, Route)>,
    is_complete: bool,
}

impl Core {
    pub fn blame(&self, snapshot: &Snapshot, target: &Target, namesakes: &[Namesake]) -> Result<Blame> {
        let limits = ReadLimits { content: self.limits().payload, hashed: 0 };
        let now = wait(self.provider.read(target.canonical(), limits)).map_err(|fault| {
            let source = if let Fault::Io(error) = fault { error } else { std::io::Error::other(fault) };
            Error::Path { path: target.logical(), source }
        })?;
        let content = match (&now.state, &now.content) {
            (State::Absent, _) => Err("there is no such file"),
            (State::File(file), _) if file.keeping == Keeping::Binary => Err("it is not text"),
            (State::File(_), Some(content)) => Ok(content.to_vec()),
            (State::File(_), None) => Err("it is larger than the payload limit"),
            _ => Err("it is not a file"),
        };
        let content = content.map_err(|why| Invalid::NoLines(target.logical(), why))?;
        let texts = text::split(&content);
        let mut walk = Walk::new(self, &now, texts.len());
        walk.back(snapshot, target.canonical().clone())?;
        let same = self.written_elsewhere(snapshot, &now, &texts, namesakes)?;

        let (names, mut lines) = (Names::new(snapshot)?, Vec::new());
        for (range, by) in walk.backtrack.finish() {
            let (entry, route) = by.unzip();
            let (mut end, same) = (range.start, &same[range.start as usize..range.end as usize]);
            for part in same.chunk_by(|a, b| entry.is_some() || a == b) {
                let same_as = part[0].filter(|_| entry.is_none()).map(
                    |(HistoryEntry { id, session, time, .. }, file)| {
                        names.id(session).map(|session| SameLines {
                            path: file.logical(),
                            session,
                            position: id.position,
                            time,
                        })
                    },
                );
                end += part.len() as u64;
                lines.push(BlamedLines {
                    start: end + 1 - part.len() as u64,
                    end,
                    session: entry.map(|entry| names.id(entry.session)).transpose()?,
                    position: entry.map(|entry| entry.id.position),
                    time: entry.map(|entry| entry.time),
                    origin: entry.map(|entry| entry.origin),
                    route: route.clone(),
                    confidence: entry.map(|entry| entry.confidence),
                    same_as: same_as.transpose()?,
                });
            }
        }
        Ok(Blame { path: target.logical(), lines, complete: walk.is_complete, text: PatchText(content) })
    }

    /// For each line, the receipt of a namesake that wrote the same one. Where several did, it is
    /// that of the namesake which has the most lines in common.
    fn written_elsewhere<'t>(
        &self,
        snapshot: &Snapshot,
        now: &Reading,
        texts: &[&[u8]],
        namesakes: &'t [Namesake],
    ) -> Result<Vec<Option<(HistoryEntry, &'t Target)>>> {
        let (names, mut matches) = (Names::new(snapshot)?, Vec::new());
        // Blank lines and lone brackets are alike by chance.
        let has_word =
            |line: &&[u8]| line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
        for namesake in namesakes {
            let (walk, mut ranges) = (Walk::new(self, now, texts.len()), Vec::new());
            for (lines, entry) in walk.written_at(snapshot, namesake.target.canonical())? {
                if texts[lines.clone()].iter().any(has_word) && namesake.admits(&names, entry.session)? {
                    ranges.push((lines, entry));
                }
            }
            matches.push((ranges, &namesake.target));
        }
        matches.sort_by_cached_key(|(ranges, _)| ranges.iter().map(|(lines, _)| lines.len()).sum::<usize>());
        let mut same = vec![None; texts.len()];
        for (ranges, namesake) in matches {
            ranges.into_iter().for_each(|(lines, entry)| same[lines].fill(Some((entry, namesake))));
        }
        Ok(same)
    }
}

impl<'a> Walk<'a> {
    fn new(core: &'a Core, now: &'a Reading, lines: usize) -> Self {
        Self {
            core,
            now,
            state: now.state.clone(),
            backtrack: Backtrack::new(lines as u64),
            is_complete: true,
        }
    }

    /// The lines that the receipts of another file introduced there. Those that it had before its
    /// first receipt are left out, also if one removed them and another put them back.
    fn written_at(
        mut self,
        snapshot: &Snapshot,
        path: &CanonicalPath,
    ) -> Result<Vec<(Range<usize>, HistoryEntry)>> {
        let history = snapshot.view::<History>()?;
        let mut entries = history.between(path, (Position::ZERO, Position::MAX), Order::Ascending)?;
        let Some(first) = entries.find(|entry| !entry.as_ref().is_ok_and(|entry| !entry.is_change)) else {
            return Ok(Vec::new());
        };
        let base = super::receipt(snapshot, first?.id)?.resource.before;
        let mut since_base =
            Backtrack::new(self.now.content.as_deref().map_or(0, |now| text::split(now).len() as u64));
        since_base.step_back(&self.hunks_from(&base)?.unwrap_or_else(everything), Some(&()));
        let new = Vec::from_iter(
            since_base.finish().into_iter().filter_map(|(lines, is_new)| is_new.map(|()| lines)),
        );
        self.back(snapshot, path.clone())?;
        let mut written = Vec::new();
        for (lines, by) in self.backtrack.finish() {
            let Some((entry, _)) = by else { continue };
            let from = new.partition_point(|new| new.end <= lines.start);
            let parts = new[from..].iter().take_while(|new| new.start < lines.end);
            written
                .extend(parts.map(|new| {
                    (new.start.max(lines.start) as usize..new.end.min(lines.end) as usize, entry)
                }));
        }
        Ok(written)
    }

    fn back(&mut self, snapshot: &Snapshot, mut path: CanonicalPath) -> Result<()> {
        let (history, mut until) = (snapshot.view::<History>()?, Position::MAX);
        'paths: loop {
            for entry in history.between(&path, (Position::ZERO, until), Order::Descending)? {
                let Some(entry) = Some(entry?).filter(|entry| entry.is_change) else { continue };
                let record = record(snapshot, entry.id.position)?;
                let Event::Settled(Settled { receipts, route, .. }) = &record.event else { continue };
                let receipt = receipts.get(entry.id.index as usize).cloned();
                let Receipt { resource, hunks, .. } =
                    receipt.ok_or(StoreError::Damaged("a view names a receipt that the log lacks"))?;
                let source = super::source_of(snapshot, entry.id.position, &resource)?;
                // A destination's ranges start from its source's content.
                let hunks = hunks.filter(|_| source.is_some() || resource.verb != Verb::Move);
                let before = source.as_ref().map_or(resource.before, |source| source.before.clone());
                if !self.step(Edit { entry, route: route.clone(), before, after: resource.after, hunks })? {
                    return Ok(());
                }
                if let Some(source) = source {
                    (path, until) = (source.target.canonical().clone(), entry.id.position);
                    continue 'paths;
                }
            }
            return Ok(());
        }
    }

    /// Steps back over what unrecorded writers did since `edit`, and then over `edit`. Returns
    /// whether to go on.
    fn step(&mut self, Edit { entry, route, before, after, hunks }: Edit) -> Result<bool> {
        if !after.is_known() {
            // Its lines can't be told from an unrecorded writer's.
            self.is_complete = false;
            return Ok(true);
        }
        let by = (entry, route);
        for (older, hunks, by) in [(after, None, None), (before, hunks, Some(&by))] {
            if self.backtrack.is_settled() {
                return Ok(false);
            }
            let Some(hunks) = hunks.map_or_else(|| self.hunks_from(&older), |hunks| Ok(Some(hunks)))? else {
                self.is_complete = false;
                return Ok(false);
            };
            self.backtrack.step_back(&hunks, by);
            self.state = older;
        }
        Ok(!self.backtrack.is_settled())
    }

    /// The ranges in which the version reached differs from `older`; `None` without the evidence.
    fn hunks_from(&self, older: &State) -> Result<Option<Vec<Hunk>>> {
        if older.has_same_content(&self.state) {
            return Ok(Some(Vec::new()));
        } else if older.is_known() && older.file().is_none() {
            return Ok(Some(everything()));
        }
        let content = |state: &State| match state.has_same_content(&self.now.state) {
            true => Ok(self.now.content.clone()),
            false => self.core.recall(state).map(|version| version.content),
        };
        Ok(content(older)?.zip(content(&self.state)?).map(|(old, new)| text::hunks(&old, &new)))
    }
}

/// The change in which every line is new.
fn everything() -> Vec<Hunk> {
    vec![Hunk { start: 0, removed: 0, added: u32::MAX }]
}
