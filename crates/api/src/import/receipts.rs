//! Receipts from a transcript's word.

use super::ToldFile;
use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Budget, Error, Invalid, Result, change};
use foldhash::HashMap;
use std::path::{Path, PathBuf};
use whodid_events::*;

/// Where paths lead now, which is the best guess at where they led then. Sessions share the
/// answers if their own and their roots' folders are the same.
#[derive(Default)]
pub(super) struct Targets(HashMap<([CanonicalPath; 2], PathBuf, Verb), Target>);

impl Targets {
    /// One receipt for each resource of `files`.
    pub fn receipts(
        &mut self,
        core: &Core,
        session: &SessionFacts,
        files: &[ToldFile],
        outcome: Outcome,
    ) -> Result<Vec<Receipt>> {
        if files.len() as u64 > core.limits().resources_per_operation {
            return Err(Budget::Resources.into());
        }
        // A tool that fails on its only file leaves it alone. Of several, it may have changed any.
        let is_untouched = match outcome {
            Outcome::Failed => matches!(files, [ToldFile { moved_to: None, .. }]),
            Outcome::Denied | Outcome::Aborted | Outcome::NotStarted => true,
            _ => false,
        };
        let outcome = if outcome == Outcome::Pending { Outcome::Interrupted } else { outcome };
        let mut receipts = Vec::new();
        for file in files {
            for (mut resource, mut hunks) in self.resources(core, session, file)? {
                if outcome != Outcome::Applied {
                    (resource.after, hunks) =
                        (if is_untouched { resource.before.clone() } else { State::Unknown }, None);
                }
                receipts.push(Receipt {
                    resource,
                    outcome,
                    confidence: Confidence::Reported,
                    hunks,
                    disturbed: false,
                });
            }
        }
        if receipts.is_empty() { Err(Invalid::Empty.into()) } else { Ok(receipts) }
    }

    fn resources(
        &mut self,
        core: &Core,
        session: &SessionFacts,
        file: &ToldFile,
    ) -> Result<Vec<(Resource, Option<Vec<Hunk>>)>> {
        let verb = if file.moved_to.is_some() { Verb::Move } else { file.verb };
        let before = file
            .existed
            .map_or(State::Unknown, |existed| if existed { State::Unseen } else { State::Absent });
        let resource =
            Resource::new(self.target(core, session, &file.path, verb)?, verb, Role::Target, before);
        let Some(to) = &file.moved_to else {
            let after = if verb == Verb::Delete { State::Absent } else { State::Unseen };
            return Ok(vec![(Resource { after, ..resource }, file.hunks.clone())]);
        };
        let (from, to) = (resource.target.clone(), self.target(core, session, to, verb)?);
        let source =
            Resource { role: Role::Source, after: State::Absent, peer: Some(to.clone().into()), ..resource };
        let destination = Resource::new(to, verb, Role::Destination, State::Absent);
        let destination = Resource { after: State::Unseen, peer: Some(from.into()), ..destination };
        Ok(vec![(source, Some(Vec::new())), (destination, file.hunks.clone())])
    }

    fn target(&mut self, core: &Core, session: &SessionFacts, path: &Path, verb: Verb) -> Result<Target> {
        let name = ([session.folder.clone(), session.root_folder.clone()], path.to_owned(), verb);
        if let Some(target) = self.0.get(&name) {
            return Ok(target.clone());
        }
        let target = match core.endpoint(session, path, verb, change::leaf(verb)) {
            Err(Error::Path { path: logical, .. }) => {
                Target::new(CanonicalPath::new(session.absolute(path)), logical)
            }
            endpoint => endpoint?.target,
        };
        if target.canonical().is_within(&core.own_storage) {
            return Err(DenialKind::OwnStorage.into());
        }
        Ok(self.0.entry(name).or_insert(target).clone())
    }
}
