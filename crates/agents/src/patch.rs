//! The `*** Begin Patch` format that Codex and OpenCode give to `apply_patch`, and unified diffs.

use crate::call::{Edit, Effect, FileEdit};
use std::iter::Peekable;
use std::path::Path;
use whodid::{Hunk, Replacement, Route, Verb, Which};

const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
const END: &str = "*** End Patch";

/// What a patch does. Text in which no file is named is an opaque call.
pub(crate) fn effect(tool: &str, patch: Option<&str>, cwd: &Path) -> Effect {
    match parse(patch.unwrap_or_default(), cwd) {
        edits if edits.is_empty() => Effect::unknown(tool, cwd.into()),
        edits => Effect::Edits(Route::AGENT_PATCH, edits),
    }
}

fn parse(patch: &str, cwd: &Path) -> Vec<FileEdit> {
    let (mut lines, mut edits) = (patch.lines().peekable(), Vec::new());
    let named = |line: &str, marker| {
        line.trim()
            .strip_prefix(marker)
            .map(str::trim)
            .filter(|path| !path.is_empty())
            .map(|path| cwd.join(path))
    };
    while let Some(line) = lines.next().filter(|line| line.trim() != END) {
        if let Some(path) = named(line, ADD) {
            let added = body(&mut lines).filter_map(|line| line.strip_prefix('+'));
            edits.push(FileEdit::new(path, Edit::Write(added.flat_map(|line| [line, "\n"]).collect())));
        } else if let Some(path) = named(line, DELETE) {
            edits.push(FileEdit::new(path, Edit::Delete));
        } else if let Some(path) = named(line, UPDATE) {
            let moved_to = lines.next_if(|line| line.starts_with(MOVE)).and_then(|line| named(line, MOVE));
            let edit = Edit::Replace(Verb::Patch, replacements(body(&mut lines)));
            edits.push(FileEdit { moved_to: moved_to.filter(|to| *to != path), path, edit });
        }
    }
    edits
}

/// The lines up to the next file.
fn body<'a>(lines: &mut Peekable<impl Iterator<Item = &'a str>>) -> impl Iterator<Item = &'a str> {
    let is_header = |line: &&str| [ADD, DELETE, UPDATE, END].iter().any(|marker| line.starts_with(marker));
    std::iter::from_fn(move || lines.next_if(|line| !is_header(line)))
}

fn replacements<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Replacement> {
    let (mut list, mut hunk) = (Vec::new(), Vec::new());
    for line in lines.chain(["@@"]) {
        let Some(landmark) = line.strip_prefix("@@") else {
            hunk.push(line);
            continue;
        };
        // Blank lines that only set hunks apart are no part of them.
        while hunk.pop_if(|line| line.is_empty()).is_some() {}
        let side = |own: char| -> String {
            let kept = hunk
                .iter()
                .filter_map(|line| line.strip_prefix([own, ' ']).or(line.is_empty().then_some("")));
            kept.flat_map(|line| [line, "\n"]).collect()
        };
        list.extend((!hunk.is_empty()).then(|| Replacement::new(side('-'), side('+')).of(Which::Next)));
        hunk.clear();
        // Replacing the line that a hunk follows by itself moves the search past it.
        if let Some(landmark) = landmark.strip_prefix(' ').filter(|text| !text.trim().is_empty()) {
            let line = format!("{landmark}\n");
            list.push(Replacement::new(line.clone(), line).of(Which::Next));
        }
    }
    list
}

/// The runs of changed lines in a unified diff of one file.
pub(crate) fn unified_hunks(diff: &str) -> Option<Vec<Hunk>> {
    let mut hunks = Vec::new();
    for block in format!("\n{diff}").split("\n@@ -").skip(1) {
        let (range, rest) = block.split_once(' ')?;
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        let signs = rest.lines().skip(1).map(|line| line.bytes().next());
        add_runs(&mut hunks, start.parse().ok()?, count.parse().ok()?, signs);
    }
    Some(hunks)
}

/// Adds the runs of one block, given the range of old lines that it names and the sign of each of
/// its lines.
pub(crate) fn add_runs(
    hunks: &mut Vec<Hunk>,
    first: u32,
    count: u32,
    signs: impl Iterator<Item = Option<u8>>,
) {
    // An empty range names the line before it.
    let (mut line, mut run) = (first.saturating_sub(count.min(1)), None);
    for sign in signs {
        let fresh = Hunk { start: line, removed: 0, added: 0 };
        match sign {
            Some(b'+') => run.get_or_insert(fresh).added += 1,
            Some(b'-') => run.get_or_insert(fresh).removed += 1,
            Some(b'\\') => continue,
            _ => hunks.extend(run.take()),
        }
        line = line.saturating_add((sign != Some(b'+')).into());
    }
    hunks.extend(run);
}
