//! Decides what a lease's receipt owns, from the preimage, the caller's word and the disk.
//!
//! A receipt owns the edit that the caller says it made, and no other difference.

use super::item::{Content, Version};
use crate::Result;
use crate::ledger::Core;
use crate::rewrite::{Rewrite, Style, is_respelled, is_same_text, may_spell, plain};
use std::sync::Arc;
use whodid_events::*;

/// How an open operation came to its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Word {
    /// The caller says that it did the work.
    Done,
    /// The caller says that it failed.
    Failed,
    /// The caller says that it gave up.
    Aborted,
    /// No result came.
    None,
}

/// What a caller says of one file.
#[derive(Default, Clone)]
pub(super) struct Claim {
    pub rewrites: Vec<Rewrite>,
    /// The text that the tool found in the file.
    pub found: Option<Content>,
    /// The mode that it gave the file.
    pub mode: Option<u32>,
}

impl Claim {
    /// What its rewrites make of `start`.
    fn played_on(&self, start: &Version) -> Option<Content> {
        let rewrite = |text: Content, rewrite: &Rewrite| rewrite.apply(&text).ok();
        self.rewrites.iter().try_fold(self.input(start)?, rewrite)
    }

    /// The bytes of `start`, as far as its rewrites need them.
    fn input(&self, start: &Version) -> Option<Content> {
        let needs_none = !self.rewrites.first()?.needs_content() || start.state.is_absent();
        start.content.clone().or_else(|| needs_none.then(Content::default))
    }

    /// Whether the tool found the text of `base`, if it says what it found.
    fn began_with(&self, base: &Version) -> bool {
        self.found.as_ref().is_none_or(|found| match &base.content {
            Some(content) => is_same_text(content, found),
            None => base.state.is_absent() && found.is_empty(),
        })
    }
}

/// What is known of one resource when its operation ends.
pub(super) struct Case<'a> {
    pub declared: &'a Resource,
    /// What was there at the start or, for a move's destination, at its source.
    pub base: Version,
    pub now: Version,
    pub claim: Claim,
    pub word: Word,
    /// Whether the claim leads from `base` to the very bytes of `now`.
    is_as_said: bool,
}

/// What a receipt owns.
pub(super) struct Owned {
    /// What the edit started from, if it is not the preimage: somebody changed the file first.
    pub found: Option<Version>,
    pub after: Version,
    pub outcome: Outcome,
    pub confidence: Confidence,
}

impl Owned {
    fn new(after: Version, outcome: Outcome, confidence: Confidence) -> Self {
        Self { found: None, after, outcome, confidence }
    }

    /// The file differs, and nothing shows whose doing that is.
    pub fn unknown() -> Self {
        Self::new(Version::UNKNOWN, Outcome::Interrupted, Confidence::Declared)
    }
}

impl Case<'_> {
    /// The file's new mode, if the caller said what it did and that was no part of it. A tool may
    /// move a file by writing a new one.
    fn mode_by_another(&self, owned: &Owned) -> Option<u32> {
        let Resource { after: intended, verb, .. } = self.declared;
        let (old, new) = (self.base.state.file()?.mode, owned.after.state.file()?.mode);
        let is_said = intended.is_known() || !self.claim.rewrites.is_empty();
        let is_own = *verb == Verb::Move || [intended.mode(), self.claim.mode].contains(&Some(new));
        (is_said && !is_own && new != old).then_some(new)
    }

    /// The text before the edit, as taking the edit out again gives it, and as the tool says it found it.
    fn recover_earlier_texts(&mut self) -> (Option<Content>, Option<Content>) {
        let Self { base, now, claim, .. } = self;
        let backward = now.content.clone().and_then(|now| {
            claim.rewrites.iter().rev().try_fold(now, |text, rewrite| rewrite.reverse(&text).map(Arc::new))
        });
        let found = claim.found.as_ref().map(|found| match &backward {
            Some(exact) if is_same_text(exact, found) => exact.clone(),
            _ => Style::of(base.content.as_ref().or(now.content.as_ref()).unwrap_or(found))
                .encode_file(found)
                .into(),
        });
        // A preimage that was withheld can be had again from the edit, for counting its lines.
        let is_preimage =
            |content: &&Content| base.state.file().is_some_and(|file| file.digest == Digest::of(content));
        base.content = base
            .content
            .take()
            .or_else(|| [&backward, &found].into_iter().flatten().find(is_preimage).cloned());
        (backward, found)
    }

    /// Whether the text that the tool `found` is the one that the operation began with.
    fn is_base(&self, found: &Content, is_intended: bool) -> bool {
        let Self { base, claim, .. } = self;
        match &base.content {
            Some(content) => is_same_text(content, found),
            None if base.state.is_absent() => found.is_empty(),
            None if claim.rewrites.first().is_some_and(Rewrite::needs_content) => is_intended,
            // A whole file's bytes come out as intended, whatever they replaced.
            None => is_intended && base.state.file().is_none_or(|file| may_spell(found, file.digest)),
        }
    }

    /// Whether the file has the `expected` text.
    fn is_now(&self, expected: &Content) -> bool {
        let Some(now) = &self.now.content else {
            return self.now.state.file().is_some_and(|file| file.digest == Digest::of(expected));
        };
        // Patch tools end a last line that has no line ending.
        let is_patch = matches!(self.declared.verb, Verb::Patch | Verb::Move) && !expected.ends_with(b"\n");
        is_same_text(expected, now) || is_patch && is_same_text(&[expected, &b"\n"[..]].concat(), now)
    }
}

impl Core {
    /// Reads a resource and its preimage. Bytes that the claim has or gives are not held twice.
    pub(super) fn case<'a>(
        &self,
        declared: &'a Resource,
        base: &State,
        claim: Claim,
        word: Word,
    ) -> Result<Case<'a>> {
        let is_preimage = |found: &Content| base.kept().is_some_and(|file| file.digest == Digest::of(found));
        let base = match claim.found.clone().filter(is_preimage) {
            None => self.recall(base)?,
            content => Version { state: base.clone(), content },
        };
        let said = claim.played_on(&base).and_then(|content| self.look_for(&declared.target, content));
        let is_as_said = said.is_some() && claim.began_with(&base);
        let now = said.unwrap_or_else(|| self.look(&declared.target).unwrap_or(Version::UNKNOWN));
        Ok(Case { declared, base, now, claim, word, is_as_said })
    }

    /// `None` if the resource was left as it was.
    pub(super) fn judge(&self, case: &mut Case) -> Option<Owned> {
        let mut owned = self.judge_content(case)?;
        if let Some(mode) = case.mode_by_another(&owned)
            && let State::File(start) = &mut owned.found.get_or_insert_with(|| case.base.clone()).state
        {
            start.mode = mode;
        }
        Some(owned.found.as_ref().and_then(|_| self.ahead_of_trace(case)).unwrap_or(owned))
    }

    /// The edit as made on the preimage, if a recorder has the rest. Its receipt comes after this
    /// one, so it is the one that must end at the disk.
    fn ahead_of_trace(&self, Case { declared, base, claim, word, .. }: &Case) -> Option<Owned> {
        (*word == Word::Done && declared.verb != Verb::Move).then_some(())?;
        let content =
            claim.played_on(base).filter(|_| self.recorder_has_rest(declared.target.canonical()))?;
        let mode = claim.mode.unwrap_or_else(|| self.file_mode(&base.state));
        let after = self.file_version(&declared.target, mode, content);
        Some(Owned::new(after, Outcome::Applied, Confidence::Declared))
    }

    fn judge_content(&self, case: &mut Case) -> Option<Owned> {
        let Resource { before, after: intended, verb, .. } = case.declared;
        let is_unchanged = case.now.state.is_same(before);
        let is_intended = if *verb == Verb::Chmod {
            case.now.state.is_same(intended)
        } else {
            case.now.state.has_same_content(intended)
        };
        let as_it_is =
            |case: &Case, outcome, confidence| Some(Owned::new(case.now.clone(), outcome, confidence));
        if is_unchanged && case.word != Word::Done {
            return None;
        }
        let has_edits = matches!(case.word, Word::Done | Word::Failed) && !case.claim.rewrites.is_empty();
        match case.word {
            _ if has_edits && case.is_as_said => as_it_is(case, Outcome::Applied, Confidence::Verified),
            _ if has_edits => Some(self.judge_edit(case, is_intended)),
            _ if is_intended => as_it_is(case, Outcome::Applied, Confidence::Verified),
            Word::Done if !intended.is_known() => as_it_is(case, Outcome::Applied, Confidence::Declared),
            Word::Failed if !intended.is_known() => as_it_is(case, Outcome::Failed, Confidence::Declared),
            _ if is_unchanged => None,
            _ => Some(Owned::unknown()),
        }
    }

    fn judge_edit(&self, case: &mut Case, is_intended: bool) -> Owned {
        let (backward, found) = case.recover_earlier_texts();
        let Case { declared, base, now, claim, word, .. } = &*case;
        let file = |content: Content, like: &State| {
            self.file_version(&declared.target, self.file_mode(like), content)
        };
        let like = if base.state.is_absent() { &now.state } else { &base.state };
        let saved_first =
            found.clone().filter(|found| !case.is_base(found, is_intended)).map(|found| file(found, like));
        let start = saved_first.as_ref().unwrap_or(base);
        let (start_content, expected) = (claim.input(start), claim.played_on(start));
        let applied =
            |found, after, confidence| Owned { found, after, outcome: Outcome::Applied, confidence };
        if expected.as_ref().map_or(is_intended, |expected| case.is_now(expected)) {
            let (Some(old), Some(expected), Some(new)) = (&start_content, expected, &now.content) else {
                return applied(saved_first, now.clone(), Confidence::Verified);
            };
            return if !is_respelled(&claim.rewrites, [old, &expected], new) {
                applied(saved_first, now.clone(), Confidence::Verified)
            } else if start.content.is_none() {
                applied(saved_first, file(expected, &now.state), Confidence::Declared)
            } else {
                let exact = backward.filter(|theirs| is_same_text(theirs, old));
                let theirs = exact.unwrap_or_else(|| Style::of(new).encode_file(&plain(old)).into());
                applied(Some(file(theirs, like)), now.clone(), Confidence::Verified)
            };
        } else if *word == Word::Failed {
            let is_cut_short =
                expected.zip(now.content.as_ref()).is_some_and(|(whole, part)| whole.starts_with(part));
            return if is_cut_short {
                Owned::new(now.clone(), Outcome::Failed, Confidence::Declared)
            } else {
                Owned::unknown()
            };
        }
        // Without its preimage, an edit is known to have fitted by the state it was meant to reach.
        let fitted = expected.is_some() || start_content.is_none() && declared.after.is_known();
        match (backward, expected) {
            // Somebody else wrote too, before or after. Taking the edit out again leaves their part.
            (Some(theirs), _) if fitted && found.is_none() => {
                applied(Some(file(theirs, &base.state)), now.clone(), Confidence::Verified)
            }
            // Somebody else wrote afterwards. The views will show that as a conflict.
            (_, Some(expected)) => applied(saved_first, file(expected, &now.state), Confidence::Declared),
            (_, None) if fitted => applied(None, Version::bare(declared.after.clone()), Confidence::Declared),
            // The tool matched the text in its own way, so the two readings are all there is.
            _ => applied(saved_first, now.clone(), Confidence::Declared),
        }
    }
}
