//! What commits are linked to: applied edits, and the calls that may have made a commit.

use crate::fold::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::cmp::Ordering::{self, Equal, Less};
use whodid_events::*;

/// Stepping over so many rows costs about as much as one search.
const STEPS: usize = 8;
/// A file's row holds so many editors, so that an edit does not rewrite all that it ever had.
const EDITORS_PER_ROW: usize = 16;

/// Applied edits by file, and the calls that may have made a commit.
///
/// No checkpoint keeps this view current, so it costs a hook nothing. It is caught up when read.
#[derive(Default, Clone)]
pub struct Committable {
    /// Each with its latest editors, and whether it has earlier ones.
    files: Table<CanonicalPath, (EditedFile, bool)>,
    /// By the position at which they left the file's row. One that came back is there twice.
    earlier_editors: Table<(FileNo, Position), Vec<(RootNo, SessionNo)>>,
    file_count: Table<(), FileNo>,
    /// By the position of the operation, and then by that of the receipt.
    edits: Table<((FileNo, RootNo), Position, Position), AppliedEdit>,
    /// The sessions that left these bytes in a file. One search finds those of every worktree.
    contents: Table<(Digest, FileNo, SessionNo), RootNo>,
    /// The folders in which sessions have worked, by project.
    folders: Table<(CanonicalPath, CanonicalPath), ()>,
    calls: Table<Position, CommitCall>,
    /// Any open call may yet announce a commit.
    open_calls: Table<Position, CommitCall>,
    open_keys: Table<Position, Key>,
}

/// Stands for a canonical path, so that the rows of its edits are short.
pub type FileNo = u64;

/// A path that has an applied edit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EditedFile {
    /// Its number.
    pub no: FileNo,
    /// The sessions that changed it, sorted.
    pub editors: Vec<(RootNo, SessionNo)>,
}

/// An instant. Positions order the events of one millisecond.
pub type Moment = (Time, Position);

/// A receipt that changed a file or a link.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AppliedEdit {
    /// The receipt.
    pub id: ReceiptId,
    /// Its session.
    pub session: SessionNo,
    /// When its operation began, and the position that names that.
    pub began: Moment,
    /// The id of its call.
    pub key: Option<Key>,
}

/// A call whose command can create a commit, or whose output announced one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommitCall {
    /// Its stream.
    pub root: RootNo,
    /// Its session.
    pub session: SessionNo,
    /// Its id.
    pub key: Key,
    /// When it opened, and the position that names it.
    pub began: Moment,
    /// When it was closed.
    pub ended: Option<Moment>,
    /// How it ended.
    pub outcome: Outcome,
    /// What its command says.
    pub intent: Option<CommitIntent>,
    /// What its output says.
    pub announced: Vec<Announced>,
}

impl Committable {
    /// The folders in which sessions of `project` have worked. Some may be gone by now.
    pub fn folders(&self, project: &CanonicalPath) -> Result<Vec<CanonicalPath>> {
        self.folders.scan(Span::prefix((project,)), Order::Ascending)?.map(|row| Ok(row?.0.1)).collect()
    }

    /// Visits the edited ones among `paths`, which are sorted and relative to `folder`, with their index.
    pub fn files(
        &self,
        folder: &CanonicalPath,
        paths: &[&[u8]],
        mut visit: impl FnMut(usize, &CanonicalPath, EditedFile),
    ) -> Result<()> {
        let from = |path: &&[u8]| Span::all().from(folder.join(path));
        // The scan starts in the folder, so a row outside it comes after all of `paths`.
        let compare =
            |path: &&[u8], row: &CanonicalPath| row.below(folder).map_or(Less, |row| (*path).cmp(row));
        among(&self.files, paths, from, compare, |index, path, (mut file, has_earlier)| {
            if has_earlier {
                for row in self.earlier_editors.scan(Span::prefix((file.no,)), Order::Ascending)? {
                    file.editors.extend(row?.1);
                }
                file.editors.sort();
                file.editors.dedup();
            }
            visit(index, &path, file);
            Ok(())
        })
    }

    /// Visits a root's edits of a file, for each of `wanted`, which is sorted: all, or one `operation`'s.
    pub fn edits(
        &self,
        wanted: &[(FileNo, RootNo)],
        operation: Option<Position>,
        mut visit: impl FnMut(usize, AppliedEdit),
    ) -> Result<()> {
        let from = |wanted: &_| Span::all().from((*wanted, operation.unwrap_or_default(), Position::ZERO));
        let compare =
            |wanted: &_, &(own, began, _): &_| (*wanted, operation.unwrap_or(began)).cmp(&(own, began));
        among(&self.edits, wanted, from, compare, |index, _, edit| {
            visit(index, edit);
            Ok(())
        })
    }

    /// Visits each file in which a session left bytes with one of the `wanted` digests, which are sorted.
    pub fn writers(
        &self,
        wanted: &[Digest],
        mut visit: impl FnMut(usize, FileNo, (RootNo, SessionNo)),
    ) -> Result<()> {
        let from = |digest: &Digest| Span::all().from((*digest, FileNo::MIN, SessionNo(0)));
        let compare = |wanted: &Digest, row: &(Digest, FileNo, SessionNo)| wanted.cmp(&row.0);
        among(&self.contents, wanted, from, compare, |index, (_, file, session), root| {
            visit(index, file, (root, session));
            Ok(())
        })
    }

    /// The calls of every root, in order.
    pub fn calls(&self) -> Result<Vec<CommitCall>> {
        self.calls.scan(Span::all(), Order::Ascending)?.map(|row| Ok(row?.1)).collect()
    }

    fn settle(&mut self, record: &Record, settled: &Settled) -> Result<()> {
        let Record { position, root, session, .. } = *record;
        let key = match &settled.basis {
            Basis::Intent(intent) => self.open_keys.update(*intent, Option::take)?,
            Basis::Call(call) => self.open_calls.get(*call)?.map(|call| call.key),
            Basis::Reported(key) => Some(key.clone()),
            Basis::Denied(_) => None,
        };
        // An undo is recorded under the session that it undoes, and what it leaves is not that one's work.
        if settled.route == Route::USER_UNDO {
            return Ok(());
        }
        for (receipt, index) in settled.receipts.iter().zip(0..) {
            let Resource { target, before, after, .. } = &receipt.resource;
            // Git lists a file that has become a folder as removed.
            let kinds = [before.kind(), after.kind()];
            let is_folder =
                kinds != [None; 2] && kinds.into_iter().flatten().all(|kind| kind == Kind::Directory);
            if receipt.outcome == Outcome::Applied && receipt.is_change() && !is_folder {
                let digest = match after {
                    State::Symlink(link) => Some(Digest::of(&link.0)),
                    _ => after.file().map(|file| file.digest),
                };
                let (id, began) =
                    (ReceiptId { position, index }, (settled.began, settled.operation(position)));
                let file = self.note_editor(target.canonical(), record)?;
                let edit = AppliedEdit { id, session, began, key: key.clone() };
                self.edits.insert_new(((file, root), began.1, position), edit);
                if let Some(digest) = digest {
                    self.contents.insert((digest, file, session), root);
                }
            }
        }
        Ok(())
    }

    fn note_editor(&mut self, path: &CanonicalPath, record: &Record) -> Result<FileNo> {
        let editor = (record.root, record.session);
        let known = self.files.alter(path, |(file, has_earlier)| {
            match file.editors.binary_search(&editor) {
                Ok(_) => {}
                Err(place) if file.editors.len() < EDITORS_PER_ROW => file.editors.insert(place, editor),
                Err(_) => {
                    let earlier = std::mem::replace(&mut file.editors, vec![editor]);
                    self.earlier_editors.insert_new((file.no, record.position), earlier);
                    *has_earlier = true;
                }
            }
            file.no
        })?;
        if let Some(no) = known {
            return Ok(no);
        }
        let no = self.file_count.upsert((), |count| std::mem::replace(count, *count + 1))?;
        self.files.insert_new(path, (EditedFile { no, editors: vec![editor] }, false));
        Ok(no)
    }
}

/// Visits the rows that `compare` as equal to one of `wanted`, which is sorted, with its index.
///
/// Each side skips ahead to the other, so the cost follows the shorter of the two.
fn among<W, K: TableKey, V: Clone + Serialize + DeserializeOwned>(
    table: &Table<K, V>,
    wanted: &[W],
    from: impl Fn(&W) -> Span<K>,
    compare: impl Fn(&W, &K) -> Ordering,
    mut visit: impl FnMut(usize, K, V) -> Result<()>,
) -> Result<()> {
    let mut index = 0;
    while let Some(next) = wanted.get(index) {
        let (mut rows, mut passed) = (table.scan(from(next), Order::Ascending)?, 0);
        while passed < STEPS {
            let Some((key, value)) = rows.next().transpose()? else { return Ok(()) };
            index += count_leading(&wanted[index..], |wanted| compare(wanted, &key) == Less);
            let Some(next) = wanted.get(index) else { return Ok(()) };
            if compare(next, &key) == Equal {
                visit(index, key, value)?;
                passed = 0;
            } else {
                passed += 1;
            }
        }
    }
    Ok(())
}

/// Like `partition_point`, and quicker where the point is near the start.
fn count_leading<T>(items: &[T], holds: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while items.get(end - 1).is_some_and(&holds) {
        end *= 2;
    }
    end / 2 + items[end / 2..(end - 1).min(items.len())].partition_point(holds)
}

impl Projector for Committable {
    const NAME: &'static str = "committable";
    const VERSION: u32 = 5;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        let Self {
            files,
            earlier_editors,
            file_count,
            edits,
            contents,
            folders,
            calls,
            open_calls,
            open_keys,
        } = self;
        vec![files, earlier_editors, file_count, edits, contents, folders, calls, open_calls, open_keys]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        let Record { position, root, session, time, .. } = *record;
        match &record.event {
            Event::Started(Started { workspace, .. }) => {
                self.folders.insert((workspace.project(), &workspace.folder), ());
            }
            Event::Intended(intent) => self.open_keys.insert_new(position, intent.key.clone()),
            Event::Settled(settled) => self.settle(record, settled)?,
            Event::CallOpened(opened) => {
                let call = CommitCall {
                    root,
                    session,
                    key: opened.key.clone(),
                    began: (time, position),
                    ended: None,
                    outcome: Outcome::Pending,
                    intent: opened.commits.clone(),
                    announced: Vec::new(),
                };
                if call.intent.is_some() {
                    self.calls.insert_new(position, call.clone());
                }
                self.open_calls.insert_new(position, call);
            }
            Event::CallClosed(closed) => {
                let open = self.open_calls.update(closed.call, Option::take)?;
                if let Some(call) = open.filter(|call| call.intent.is_some() || !closed.announced.is_empty())
                {
                    let (ended, announced) = (Some((time, position)), closed.announced.clone());
                    self.calls.insert(
                        closed.call,
                        CommitCall { ended, announced, outcome: closed.outcome, ..call },
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }
}
