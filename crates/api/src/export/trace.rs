//! A lineage's lines, as a record of the Agent Trace format.

use super::{ExportOptions, Exported};
use crate::query::Scope;
use crate::{BlamedLines, Coverage, Error, Invalid, Provenance, Result, Session};
use std::collections::BTreeMap;
use whodid_events::exposure::{Boundary, Omitted};
use whodid_events::*;
use whodid_projections::views::{Lineage, NetRow, NetState};

/// The version of the format.
const VERSION: &str = "0.1.0";

exposed! {
    /// The lines that a lineage introduced, and that its files still have.
    pub struct TraceRecord {
        /// The version of the format.
        pub version: &'static str,
        /// A UUID that is the same whenever the record says the same.
        pub id: Name,
        /// When the root was last active.
        pub timestamp: Time,
        /// The checked-out commit. Left out where there is none.
        pub vcs: Omitted<TraceVcs>,
        /// This library.
        pub tool: TraceTool,
        /// The files that have such lines.
        pub files: Vec<TraceFile>,
        /// What the format has no place for.
        pub metadata: TraceMetadata,
    }

    /// A revision.
    pub struct TraceVcs {
        /// `git`.
        pub r#type: &'static str,
        /// The commit.
        pub revision: Name,
    }

    /// The program that made a record.
    pub struct TraceTool {
        /// Its name.
        pub name: &'static str,
        /// Its version.
        pub version: &'static str,
    }

    /// One file's lines.
    pub struct TraceFile {
        /// The file, relative to the workspace.
        pub path: LogicalPath,
        /// Its lines, by session and kind of contributor.
        pub conversations: Vec<TraceConversation>,
    }

    /// One session's lines in one file.
    pub struct TraceConversation {
        /// The session.
        pub session: SessionId,
        /// Who wrote them.
        pub contributor: TraceContributor,
        /// Where they are.
        pub ranges: Vec<TraceRange>,
    }

    /// Who wrote some lines.
    pub struct TraceContributor {
        /// `ai`, `human`, or `unknown` for the host's own lines.
        pub r#type: &'static str,
    }

    /// Consecutive lines of the file as it is on the disk.
    pub struct TraceRange {
        /// The first, counted from 1.
        pub start_line: u64,
        /// The last.
        pub end_line: u64,
    }

    /// What a record says beyond the format.
    pub struct TraceMetadata {
        /// Where it comes from.
        pub whodid: Provenance,
        /// The lineage's top session.
        pub session: SessionId,
        /// How much of its root is recorded.
        pub mode: Mode,
        /// How much of its work is known.
        pub coverage: Coverage,
        /// Files that may have more of its lines than the record lists.
        pub files_left_out: u64,
    }
}

impl Session {
    /// The lines that this session and its descendants introduced, where they are now in the files
    /// that the lineage touched. Sensitive files and those outside the workspace are only counted.
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn agent_trace(&self, options: ExportOptions) -> Result<Exported<TraceRecord>> {
        let (stamp, boundary) = (self.provenance(options.labels.clone()).await?, options.boundary());
        let record = self.run(move |core, session| core.query(session, |scope| scope.trace(stamp, boundary)));
        Ok(Exported { value: record.await?, boundary })
    }
}

impl Scope<'_> {
    fn trace(&self, stamp: Provenance, boundary: Boundary) -> Result<TraceRecord> {
        let (mut files, mut files_left_out) = (Vec::new(), 0);
        for row in self.snapshot.view::<NetState>()?.rows(self.session.no, None)? {
            let NetRow { target, kind: Kind::File, change: Some(change), .. } = row? else { continue };
            if change.last.is_absent() {
                continue;
            } else if !target.logical().is_allowed_at(boundary) {
                files_left_out += 1;
                continue;
            }
            match self.core.blame(self.snapshot, &target, &[]) {
                Ok(blame) => {
                    let conversations = self.conversations(blame.lines)?;
                    files_left_out += u64::from(!blame.complete);
                    files.extend(
                        (!conversations.is_empty()).then_some(TraceFile { path: blame.path, conversations }),
                    );
                }
                Err(Error::Invalid(Invalid::NoLines(..)) | Error::Path { .. }) => files_left_out += 1,
                Err(error) => return Err(error),
            }
        }
        let said = format!("{:?}", (&stamp.run, self.session.no, self.root.latest, &stamp.commit, &files));
        Ok(TraceRecord {
            version: VERSION,
            id: uuid(blake3::hash(said.as_bytes())),
            timestamp: self.root.active,
            vcs: Omitted(stamp.commit.clone().map(|revision| TraceVcs { r#type: "git", revision })),
            tool: TraceTool { name: "whodid", version: env!("CARGO_PKG_VERSION") },
            files,
            metadata: TraceMetadata {
                whodid: stamp,
                session: self.session.id.clone(),
                mode: self.root.mode,
                coverage: self.coverage()?,
                files_left_out,
            },
        })
    }

    fn conversations(&self, lines: Vec<BlamedLines>) -> Result<Vec<TraceConversation>> {
        let mut ranges = BTreeMap::<_, Vec<_>>::new();
        for BlamedLines { start, end, session, origin, route, .. } in lines {
            let contributor = match origin {
                Some(Origin::Agent) => "ai",
                Some(Origin::User) => "human",
                _ => "unknown",
            };
            // What an undo brought back is somebody else's, or was there before.
            if let Some(session) = session.filter(|_| route != Some(Route::USER_UNDO)) {
                ranges
                    .entry((session, contributor))
                    .or_default()
                    .push(TraceRange { start_line: start, end_line: end });
            }
        }
        let (lineage, mut own) = (self.snapshot.view::<Lineage>()?, Vec::new());
        for ((session, r#type), ranges) in ranges {
            if lineage.named(&session)?.map_or(Ok(false), |row| self.covers(row.root, row.no))? {
                own.push(TraceConversation { session, contributor: TraceContributor { r#type }, ranges });
            }
        }
        Ok(own)
    }
}

/// Version 8 is the UUID whose bits are its maker's choice.
fn uuid(hash: blake3::Hash) -> Name {
    let hex = hash.to_hex();
    Name::new(&format!("{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30]))
}
