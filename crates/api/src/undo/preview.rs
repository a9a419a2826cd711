//! An undo's plan, as a patch.

use super::shifts::{Shift, Shifts, Way};
use crate::ledger::Core;
use foldhash::HashSet;
use whodid_events::*;
use whodid_projections::text::{FilePatch, Side};

/// Leaves out what can't be kept as evidence, such as secrets, and what comes from the trash.
pub(super) fn patch(core: &Core, shifts: &Shifts) -> PatchText {
    let home = |shift: &'_ Shift| if let Way::From(home) = &shift.way { Some(home.clone()) } else { None };
    let moved: HashSet<_> = shifts.values().filter_map(home).collect();
    let mut patch = Vec::new();
    for (path, shift) in shifts {
        let replaced = Some(shift).filter(|_| !moved.contains(path));
        match &shift.way {
            Way::InPlace => patch.extend(file_patch(core, replaced, Some(shift))),
            Way::From(home) => {
                patch.extend(file_patch(core, replaced, None));
                patch.extend(file_patch(core, shifts.get(home), Some(shift)));
            }
            Way::Restored | Way::RestoredWithin => {}
        }
    }
    PatchText(patch)
}

/// The patch from what is now at `from` to what is wanted at `to`.
fn file_patch(core: &Core, from: Option<&Shift>, to: Option<&Shift>) -> Vec<u8> {
    let has_text = |state: &State| matches!(state, State::File(_) | State::Symlink(_));
    let (from, to) = (from.filter(|from| has_text(&from.now)), to.filter(|to| has_text(&to.wanted)));
    let found = from.and_then(|from| core.look(&from.target).ok());
    let shown = found.as_ref().filter(|found| found.state.file().is_none() || found.state.kept().is_some());
    let is_untouched = from.zip(to).is_some_and(|(from, to)| from.now.has_same_content(&to.wanted));
    let old_text = match shown.and_then(|found| found.text()) {
        Some(text) => text,
        None if from.is_none() || is_untouched => &[],
        None => return Vec::new(),
    };
    let (old_name, new_name) = (from.map(|from| from.target.logical()), to.map(|to| to.target.logical()));
    let old = from.zip(old_name.as_ref()).map(|(from, path)| Side {
        path,
        mode: from.now.mode(),
        content: old_text,
    });
    let new = to.zip(new_name.as_ref()).map(|(to, path)| {
        let content = match (&to.wanted, &to.content) {
            _ if is_untouched => old_text,
            (State::Symlink(text), _) => &text.0,
            (_, content) => content.as_deref().map_or(old_text, Vec::as_slice),
        };
        Side { path, mode: to.wanted.mode(), content }
    });
    FilePatch { old, new, keeps_old: false }.to_bytes()
}
