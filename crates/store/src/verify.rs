//! Checks a store against itself: pages, chains, views and evidence.

use crate::build::{Build, Part, Report, Scratch, in_shares};
use crate::database::Database;
use crate::link::{Chain, Link};
use crate::log::Selection;
use crate::view::ViewSpec;
use crate::{Blobs, Chore, Error, Progress, Result, Snapshot, Store, error::contain};
use foldhash::{HashMap, HashSet};
use std::ops::ControlFlow;
use whodid_events::{Basis, Digest, Event, FileState, Position, Record, RootNo, State, exposed, words};
use whodid_projections::fold::Order;
use whodid_projections::views::EvidenceIndex;

/// Past so many, findings are only counted.
const MAX_FINDINGS: usize = 100;
/// So many contents are remembered as checked. The same one tends to come again soon.
const MAX_CHECKED: usize = 1 << 18;

exposed! {
    /// What a check of a store found.
    #[derive(Default)]
    pub struct Verification {
        /// Whether nothing is damaged.
        pub intact: bool,
        /// The events that were read and found intact.
        pub events: u64,
        /// The stored views that equal a replay.
        pub views: u64,
        /// The first things that are damaged.
        pub findings: Vec<Finding>,
        /// How many more there are.
        pub more_findings: u64,
        /// Contents that are stored only after their receipt, and that a crash kept from being stored.
        pub never_stored: u64,
    }

    /// One thing that is damaged.
    pub struct Finding {
        /// Which part of the store it is in.
        pub kind: FindingKind,
        /// What is wrong.
        pub cause: &'static str,
        /// The first event that it affects, if that can be told.
        pub position: Option<Position>,
        /// The view that it is in.
        pub view: Option<&'static str>,
    }
}

words! {
    /// A part of the store that can be damaged.
    pub enum FindingKind {
        /// The store's files, below the level of events.
        File = "file",
        /// The events.
        Log = "log",
        /// A view, which can be built again.
        View = "view",
        /// The content that a file had before a change.
        Preimage = "preimage",
        /// The content that a change left, which is not synced.
        AfterImage = "after_image",
    }
}

impl Verification {
    /// The verdict on a store that fails to open with `error`, unless that is no sign of damage.
    pub fn of_unopened(error: Error) -> Result<Self> {
        let mut verification = Self::default();
        verification.check(FindingKind::File, None, |_| Err(error)).map(|_| verification)
    }

    fn add(&mut self, finding: Finding) {
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(finding);
        } else {
            self.more_findings += 1;
        }
    }

    /// Turns damage into a finding, and returns whether there was none. Other errors stay errors.
    fn check(
        &mut self,
        kind: FindingKind,
        view: Option<&'static str>,
        check: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        let cause = match contain(|| check(self)) {
            Err(Error::Damaged(cause)) => cause,
            Err(Error::Panicked) => "its bytes can't be made sense of",
            // redb refuses every read after one that failed, as one past the end of a cut file does.
            Err(Error::Io(_)) if self.findings.iter().any(|found| found.kind == FindingKind::File) => {
                "it can't be read from the damaged file"
            }
            checked => return checked.map(|()| true),
        };
        self.add(Finding { kind, cause, position: None, view });
        Ok(false)
    }
}

impl Store {
    /// Checks everything that is stored, while others go on writing. It mends nothing.
    pub fn verify(&self, report: &(dyn Fn(Progress) + Sync)) -> Result<Verification> {
        let _no_repack = self.wait_for(Chore::Repack)?;
        let mut found = Verification::default();
        found.check(FindingKind::File, None, |found| {
            // An idle reader would answer from its memory of the journal.
            self.read_with(None, None, |snapshot| {
                let generation = snapshot.tail.header.generation;
                found.check(FindingKind::File, None, |_| {
                    Database::check_pages(&self.shared.layout, generation)
                })?;
                let mut reached = Reached::default();
                let is_whole = found.check(FindingKind::Log, None, |_| reached.check_log(snapshot))?;
                found.events = reached.events;
                if !is_whole {
                    if let Some(finding) = found.findings.last_mut() {
                        finding.position = Some(reached.last.next());
                    }
                    return Ok(());
                }
                // They share the passes over the log, unless one must be named.
                let views = self.known_views();
                let are_all_same = contain(|| check_views(snapshot, &views, report)).is_ok();
                for spec in views {
                    let check = |_: &mut _| check_views(snapshot, &[spec], report);
                    let is_same = are_all_same || found.check(FindingKind::View, Some(spec.name), check)?;
                    found.views += u64::from(is_same);
                }
                found.check(FindingKind::View, None, |found| self.check_evidence(snapshot, found)).map(drop)
            })
        })?;
        Ok(Verification { intact: found.findings.is_empty(), ..found })
    }

    fn check_evidence(&self, snapshot: &Snapshot, found: &mut Verification) -> Result<()> {
        let (index, mut needs) = (snapshot.view::<EvidenceIndex>()?, Needs::default());
        let each = |record: &Record| needs.fold(record, &index, self.blobs()).map(ControlFlow::Continue);
        snapshot.each(Selection::ALL, each)?;
        let mut lost = Vec::from_iter(needs.lost);
        lost.sort_by_key(|(_, need)| need.position);
        let has_damaged_pack = !lost.is_empty() && self.blobs().has_damaged_pack()?;
        // Meanwhile a content may have been stored, or have expired and gone.
        self.read(|now| {
            for ((root, digest), Need { file, position, kind, was_stored }) in lost {
                if !now.view::<EvidenceIndex>()?.keeps(root, digest)? || self.blobs().get(&file)?.is_some() {
                    continue;
                }
                let cause = match (self.blobs().has(digest)?, was_stored) {
                    (true, _) => "a file of evidence fails its digest",
                    (false, _) if has_damaged_pack => "a pack of evidence is damaged",
                    (false, true) => "a file of evidence is missing",
                    (false, false) => {
                        found.never_stored += 1;
                        continue;
                    }
                };
                found.add(Finding { kind, cause, position: Some(position), view: None });
            }
            Ok(())
        })
    }
}

/// How far the log has been found whole.
#[derive(Default)]
struct Reached {
    last: Position,
    events: u64,
    chains: HashMap<RootNo, Chain>,
}

impl Reached {
    fn check_log(&mut self, snapshot: &Snapshot) -> Result<()> {
        let log = snapshot.log()?;
        let _ = log.each_row(Selection::ALL, |links| {
            for root in self.check_links(links)? {
                if log.indexed(root, self.last)?.is_none_or(|chain| chain != self.chains[&root]) {
                    return Err(Error::Damaged("the index of a root's rows is wrong"));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        self.check_links(&snapshot.tail.links).map(drop)
    }

    /// Returns the roots that have events in `links`.
    fn check_links(&mut self, links: &[u8]) -> Result<HashSet<RootNo>> {
        let mut roots = HashSet::default();
        for link in Link::each(links) {
            let (link, _) = link?;
            if link.first != self.last.next() {
                return Err(Error::Damaged("an event is missing or out of order"));
            } else if link.hash_after(&self.chains.get(&link.root).copied().unwrap_or_default()) != link.chain
            {
                return Err(Error::Damaged("a root's hash chain is broken"));
            } else if !link.is_hole() {
                link.records().try_for_each(|record| record.map(drop))?;
                self.events += u64::from(link.count);
                self.chains.insert(link.root, link.chain);
                roots.insert(link.root);
            }
            self.last = link.last();
        }
        Ok(roots)
    }
}

const DIFFERS: Error = Error::Damaged("it differs from a replay of the log");

/// Folds each view from zero as far as it is stored, and compares the two.
fn check_views(snapshot: &Snapshot, views: &[ViewSpec], report: Report) -> Result<()> {
    let (database, reading) = (snapshot.database(), snapshot.reading());
    let part = |spec: &ViewSpec| match reading.cursor(&spec.table())? {
        cursor if cursor > reading.position => Err(DIFFERS),
        // Nothing is stored under this name.
        cursor => Ok(Part::new(*spec, format!("{}/replay", spec.table()), cursor)),
    };
    let (scratch, memory) = (Scratch::beside(&database), snapshot.shared.options.build_memory);
    let build = Build { database: &database, scratch: Some(&scratch), memory, report };
    in_shares(views.iter().map(part).collect::<Result<_>>()?, |share| {
        build.fold(share)?;
        for part in &mut *share {
            let stored = reading.table(&part.view.spec.table(), part.through)?;
            let mut stored = stored.scan(&[], None, Order::Ascending)?;
            part.each_row(|key, value| match stored.next().transpose()? {
                Some(row) if row.key() == key && row.value().is_ok_and(|own| own == value) => Ok(()),
                _ => Err(DIFFERS),
            })?;
            stored.next().map_or(Ok(()), |_| Err(DIFFERS))?;
        }
        build.report_on(share);
        Ok(())
    })
}

/// The contents that receipts of changes refer to, and that can't be read.
#[derive(Default)]
struct Needs {
    /// The contents of each open intent, which are stored before its operation goes ahead.
    declared: HashMap<Position, HashSet<Digest>>,
    checked: HashSet<Digest>,
    lost: HashMap<(RootNo, Digest), Need>,
}

struct Need {
    file: FileState,
    position: Position,
    kind: FindingKind,
    was_stored: bool,
}

impl Needs {
    fn fold(&mut self, record: &Record, index: &EvidenceIndex, blobs: Blobs) -> Result<()> {
        let Record { root, position, event, .. } = record;
        let settled = match event {
            Event::Settled(settled) => settled,
            Event::Intended(_) => {
                let states = event.resources().flat_map(|resource| [&resource.before, &resource.after]);
                self.declared
                    .insert(*position, states.filter_map(State::kept).map(|file| file.digest).collect());
                return Ok(());
            }
            Event::EvidenceExpired(_) => {
                self.lost.retain(|(holder, _), _| holder != root);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let declared =
            if let Basis::Intent(intent) = settled.basis { self.declared.remove(&intent) } else { None };
        // A process may have died between its intent and its evidence.
        let declared = declared.filter(|_| !settled.recovered).unwrap_or_default();
        for resource in settled.receipts.iter().filter(|receipt| receipt.is_change()).map(|r| &r.resource) {
            for (state, kind) in
                [(&resource.before, FindingKind::Preimage), (&resource.after, FindingKind::AfterImage)]
            {
                let Some(&file) = state.kept().filter(|file| !self.checked.contains(&file.digest)) else {
                    continue;
                };
                if !index.keeps(*root, file.digest)? {
                    continue;
                } else if !self.lost.contains_key(&(*root, file.digest)) && blobs.get(&file)?.is_some() {
                    if self.checked.len() == MAX_CHECKED {
                        self.checked.clear();
                    }
                    self.checked.insert(file.digest);
                    continue;
                }
                let need =
                    Need { file, position: *position, kind, was_stored: declared.contains(&file.digest) };
                if need.was_stored || !self.lost.contains_key(&(*root, file.digest)) {
                    self.lost.insert((*root, file.digest), need);
                }
            }
        }
        Ok(())
    }
}
