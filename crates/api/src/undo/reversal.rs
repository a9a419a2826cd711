//! Takes one run of changes out of one file, and leaves what others did to it.

use super::Obstacle;
use crate::Result;
use crate::ledger::wait;
use crate::query::{MAX_SUSPECTS, Scope, receipt};
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::text;
use whodid_projections::views::History;

/// Changes to one path with no other writer between them.
pub(super) struct Run {
    pub before: State,
    pub after: State,
    /// The event of the last.
    pub ended: Position,
}

/// What a path holds in the picture.
#[derive(Clone)]
pub(super) struct Held {
    pub state: State,
    /// A file's bytes, once they have been needed.
    pub content: Option<Arc<Vec<u8>>>,
    /// The path on the disk from which it was followed here.
    pub home: CanonicalPath,
    /// Whether it was moved from or to a path that the request names.
    pub is_asked: bool,
}

impl Held {
    pub fn at(home: &CanonicalPath, state: State) -> Self {
        Self { state, content: None, home: home.clone(), is_asked: false }
    }
}

/// An inner error is a reason to leave one path alone. An outer one ends the undo.
pub(super) type Attempt<T> = Result<Result<T, Obstacle>>;

impl Scope<'_> {
    /// `held` without `run`.
    pub(super) fn reversed(&self, held: &Held, run: &Run) -> Attempt<Held> {
        let Run { before, after, .. } = run;
        let (now, mut reversed) = (&held.state, held.clone());
        if now.is_same(before) {
            return Ok(Ok(reversed));
        } else if *now == State::Unknown {
            return Ok(Err(Obstacle::Unreadable));
        } else if !before.is_known() || !after.is_known() {
            return Ok(Err(Obstacle::Unseen));
        } else if *before == State::Special {
            return Ok(Err(Obstacle::Special));
        } else if before.has_same_content(after) || now.has_same_content(before) {
            // Only the mode is left to take back.
        } else if now.has_same_content(after) {
            (reversed.state, reversed.content) = (before.clone(), None);
        } else if let [Some(file), Some(_), Some(_)] = [now, before, after].map(State::file) {
            let merged = match self.merged(held, run)? {
                Ok(merged) => merged,
                Err(obstacle) => return Ok(Err(obstacle)),
            };
            let (size, digest) = (merged.len() as u64, Digest::of(&merged));
            reversed.state = State::File(FileState { size, digest, ..*file });
            reversed.content = Some(merged.into());
        } else {
            return Ok(Err(Obstacle::Overlap));
        }
        if let (Some(old), Some(new), Some(current)) = (before.mode(), after.mode(), now.mode())
            && [after, now].iter().all(|state| state.kind() == before.kind())
            && let State::File(FileState { mode, .. }) | State::Directory { mode } = &mut reversed.state
        {
            // Each bit that the run changed goes back. The others stay as they are.
            *mode = current & !(old ^ new) | old & (old ^ new);
        }
        Ok(Ok(reversed))
    }

    fn merged(&self, held: &Held, Run { before, after, .. }: &Run) -> Attempt<Vec<u8>> {
        if held.state.file().is_some_and(|file| file.keeping == Keeping::Binary) {
            return Ok(Err(Obstacle::Overlap));
        }
        let (base, ours, theirs) = (self.kept_text(after)?, self.kept_text(before)?, self.content(held)?);
        Ok(base.and_then(|base| text::merge(&base, &ours?, &theirs?).ok_or(Obstacle::Overlap)))
    }

    fn kept_text(&self, state: &State) -> Attempt<Vec<u8>> {
        match self.text(state)? {
            Some(text) => Ok(Ok(text)),
            None => Ok(Err(Obstacle::of_evidence(self.availability(state)?))),
        }
    }

    /// The bytes of a file in the picture: from the evidence, or else from the disk.
    pub(super) fn content(&self, held: &Held) -> Attempt<Arc<Vec<u8>>> {
        if let Some(content) = &held.content {
            return Ok(Ok(content.clone()));
        }
        Ok(self.kept_text(&held.state)?.map(Arc::new).or_else(|obstacle| {
            let read = wait(self.core.provider.read(&held.home, self.core.read_limits())).ok();
            read.filter(|read| read.state.has_same_content(&held.state))
                .and_then(|read| read.content)
                .ok_or(obstacle)
        }))
    }

    /// The session of the latest receipt before which `run` could be taken back, and after which
    /// it could not. There is none if an unrecorded writer made the overlap.
    pub(super) fn spoiler(&self, target: &Target, run: &Run) -> Result<Option<SessionNo>> {
        let fits = |state: &State| -> Result<bool> {
            let held = Held {
                content: self.core.recall(state)?.content,
                ..Held::at(target.canonical(), state.clone())
            };
            Ok(self.reversed(&held, run)?.is_ok())
        };
        let history = self.snapshot.view::<History>()?;
        let later = history.between(target.canonical(), (run.ended, Position::MAX), Order::Descending)?;
        for entry in later.filter(|entry| entry.as_ref().map_or(true, |e| e.is_change)).take(MAX_SUSPECTS) {
            let entry = entry?;
            let Resource { before, after, .. } = receipt(self.snapshot, entry.id)?.resource;
            if fits(&before)? {
                return Ok((after.is_known() && !fits(&after)?).then_some(entry.session));
            }
        }
        Ok(None)
    }

    /// The session whose receipt left `now` at `target`, if the latest receipt did.
    pub(super) fn last_writer(&self, target: &Target, now: &State) -> Result<Option<SessionNo>> {
        let history = self.snapshot.view::<History>()?;
        let mut entries =
            history.between(target.canonical(), (Position::ZERO, Position::MAX), Order::Descending)?;
        let Some(last) = entries.next().transpose()?.filter(|last| last.is_change && !now.is_absent()) else {
            return Ok(None);
        };
        Ok(receipt(self.snapshot, last.id)?.resource.after.is_same(now).then_some(last.session))
    }
}
