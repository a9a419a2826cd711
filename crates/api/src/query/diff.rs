//! A lineage's own changes, as patches.

use super::own::OwnEdits;
use super::{Coverage, Page, Scope};
use crate::{Result, Session};
use bstr::ByteSlice;
use std::path::PathBuf;
use whodid_events::*;
use whodid_projections::text::{FilePatch, Side};
use whodid_projections::views::NetRow;

/// Which of a lineage's changes to show.
#[derive(Debug, Clone, Default)]
pub struct DiffRequest {
    /// Only these files and folders; none for all. A relative path starts at the workspace.
    pub paths: Vec<PathBuf>,
    /// Which page.
    pub page: Page,
    /// Whether a patch may be longer than the `patch` limit, as it must be to be applied.
    pub uncut: bool,
}

exposed! {
    /// One page of a lineage's patches. Serialize it at [`Boundary::Detail`](crate::Boundary) to
    /// get their text.
    pub struct Diff {
        /// The session.
        pub session: SessionId,
        /// How much of its root is recorded.
        pub mode: Mode,
        /// The patches, in path order.
        pub files: Vec<FileDiff>,
        /// The files on this page with a change that no patch holds.
        pub left_out: Vec<LeftOut>,
        /// What else no patch covers.
        pub coverage: Coverage,
        /// The cursor of the next page.
        pub next: Option<ReceiptId>,
    }

    /// The patch of one file, in Git's form.
    pub struct FileDiff {
        /// The file.
        pub path: LogicalPath,
        /// What the lineage did to it.
        pub net: Net,
        /// The patch. It holds no line that another writer added or removed.
        pub patch: PatchText,
        /// Whether it was cut at the `patch` limit.
        pub cut: bool,
    }

    /// A file with a change that no patch holds.
    pub struct LeftOut {
        /// The file.
        pub path: LogicalPath,
        /// Why: `outside`, `unknown`, `pending`, `interrupted`, or the state of its evidence.
        pub reason: &'static str,
    }
}

impl Session {
    /// The patches of what this session and its descendants changed. A file outside the workspace
    /// is left out unless the request names it, since `git apply` would refuse it.
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn diff(&self, request: DiffRequest) -> Result<Diff> {
        self.run(move |core, session| core.query(session, |scope| scope.diff(&request))).await
    }

    /// The patch behind one row of [`files_changed`](Self::files_changed). It reads no other row.
    pub async fn diff_of(&self, path: &LogicalPath) -> Result<Diff> {
        let path = path.clone();
        self.run(move |core, session| {
            core.query(session, |scope| {
                let rows =
                    scope.resources_named(&path)?.into_iter().find_map(|at| scope.net_row(&at).transpose());
                let request = DiffRequest { paths: vec![path.as_path().into()], ..DiffRequest::default() };
                scope.patches(Vec::from_iter(rows.transpose()?), &request)
            })
        })
        .await
    }
}

impl Scope<'_> {
    fn diff(&self, request: &DiffRequest) -> Result<Diff> {
        let asked: Vec<_> = request
            .paths
            .iter()
            .flat_map(|path| self.core.identities(&self.session.absolute(path)))
            .collect();
        let is_asked = |target: &Target| {
            asked.is_empty() || asked.iter().any(|folder| target.canonical().is_within(folder))
        };
        let (rows, next) = self.net_rows(request.page, |row| {
            let from = row.change.as_ref().and_then(|change| change.from.as_deref());
            (row.change.is_some() || row.open > 0) && (is_asked(&row.target) || from.is_some_and(is_asked))
        })?;
        Ok(Diff { next, ..self.patches(rows, request)? })
    }

    fn patches(&self, rows: Vec<NetRow>, request: &DiffRequest) -> Result<Diff> {
        let (mut files, mut left_out) = (Vec::new(), Vec::new());
        for row in rows {
            let (path, own) = (row.target.logical(), self.own_edits(&row)?);
            let patch = self.patch(&row, &own, !request.paths.is_empty())?;
            let reason = match patch {
                Err(reason) => Some(reason),
                _ if row.open > 0 && row.kind != Kind::Directory => Some(Outcome::Pending.as_str()),
                _ => own.interrupted.then_some(Outcome::Interrupted.as_str()),
            };
            left_out.extend(reason.map(|reason| LeftOut { path: path.clone(), reason }));
            if let Some(mut patch) = patch.ok().filter(|patch| !patch.is_empty()) {
                let limit = self.core.limits().patch as usize;
                let cut = !request.uncut && patch.len() > limit;
                if cut {
                    patch.truncate(patch[..limit].rfind_byte(b'\n').map_or(0, |end| end + 1));
                }
                files.push(FileDiff { path, net: row.net(), patch: PatchText(patch), cut });
            }
        }
        Ok(Diff {
            session: self.session.id.clone(),
            mode: self.root.mode,
            files,
            left_out,
            coverage: self.coverage()?,
            next: None,
        })
    }

    /// The patch for a row, or why it has none.
    fn patch(
        &self,
        row: &NetRow,
        own: &OwnEdits,
        outside_too: bool,
    ) -> Result<Result<Vec<u8>, &'static str>> {
        let (net, path) = (row.net(), row.target.logical());
        let (Some(change), Some(first)) = (&row.change, &own.first) else {
            return Ok(if net == Net::Unknown { Err(Net::Unknown.as_str()) } else { Ok(Vec::new()) });
        };
        let from = change.from.as_ref().filter(|_| net == Net::Moved && !change.last.is_absent());
        let old_path = from.map_or(path.clone(), |from| from.logical());
        let is_content = |state: &State| matches!(state.kind(), Some(Kind::File | Kind::Symlink));
        if net == Net::Unknown {
            return Ok(Err(Net::Unknown.as_str()));
        } else if net == Net::Transient || !is_content(first) && !is_content(&change.last) {
            return Ok(Ok(Vec::new()));
        } else if !(outside_too || path.is_inside() && old_path.is_inside()) {
            return Ok(Err("outside"));
        }
        let Some(text) = self.own_change(own)? else {
            // Evidence that seems to be there, and can't be read, is damaged.
            let evidence = Some(self.evidence(row, own)?).filter(|evidence| *evidence > Evidence::Available);
            return Ok(Err(evidence.unwrap_or(Evidence::Unavailable).as_str()));
        };
        let side = |path, state: &State, content| {
            is_content(state).then_some(Side { path, mode: state.mode(), content })
        };
        // A mode that another writer set between two receipts is not the lineage's.
        let own_mode = |mode| own.mode.or(first.mode()).unwrap_or(mode);
        let new = side(&path, &change.last, &text.result);
        let new = new.map(|new| Side { mode: new.mode.map(own_mode), ..new });
        let source = from.map(|from| self.net_row(from.canonical())).transpose()?.flatten();
        let keeps_old = source.is_some_and(|source| source.net() != Net::Moved);
        Ok(Ok(FilePatch { old: side(&old_path, first, &text.base), new, keeps_old }.to_bytes()))
    }
}
