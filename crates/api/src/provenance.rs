//! Where a report or an export comes from, so that those of many machines load into one table.

use crate::ledger::{Core, wait};
use crate::{Invalid, Result, Session};
use serde::Serializer;
use std::collections::BTreeMap;
use whodid_events::exposure::{Boundary, Expose, Field};
use whodid_events::*;
use whodid_store::Snapshot;

exposed! {
    /// Where a report or an export comes from.
    pub struct Provenance {
        /// The version of the JSON's shape.
        pub schema: u32,
        /// Names the store, and no other.
        pub store: Name,
        /// Names the session among those of all stores.
        pub run: Name,
        /// The name of the repository's folder; `None` outside Git.
        pub repository: Option<Name>,
        /// The commit that was checked out when this was made.
        pub commit: Option<Name>,
        /// What the user added.
        pub labels: Labels,
    }
}

impl Provenance {
    /// Rises when a key is removed or changes its meaning.
    pub const SCHEMA: u32 = 1;
}

/// One `KEY=VALUE`. The user gives it in order to pass it on, so every boundary shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label(String, String);

/// Labels, shown as one JSON object. Of two with one key, the later counts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Labels(BTreeMap<String, String>);

impl std::str::FromStr for Label {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or(Invalid::Label)?;
        Ok(Self(key.into(), value.into()))
    }
}

impl FromIterator<Label> for Labels {
    fn from_iter<I: IntoIterator<Item = Label>>(labels: I) -> Self {
        Self(labels.into_iter().map(|Label(key, value)| (key, value)).collect())
    }
}

impl Expose for Labels {
    const FIELD: Field = Field::Fact;
    whodid_events::shaped!(Any);

    fn expose<S: Serializer>(&self, _: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(&self.0)
    }
}

impl Session {
    /// The stamp for a report or an export of this session.
    pub async fn provenance(&self, labels: impl IntoIterator<Item = Label>) -> Result<Provenance> {
        let labels = labels.into_iter().collect();
        self.run(move |core, session| {
            core.read(|snapshot| {
                let (row, _) = session.rows(snapshot)?;
                core.provenance(snapshot, session.no, Some(&row.workspace), labels)
            })
        })
        .await
    }
}

impl Core {
    /// The stamp of the session `run`, which has no `workspace` once it is forgotten.
    pub fn provenance(
        &self,
        snapshot: &Snapshot,
        run: SessionNo,
        workspace: Option<&Workspace>,
        labels: Labels,
    ) -> Result<Provenance> {
        let (store, in_git) = (snapshot.store_id()?, workspace.filter(|found| found.repository.is_some()));
        Ok(Provenance {
            schema: Provenance::SCHEMA,
            store: Name::new(&format!("{store:016x}")),
            run: Name::new(&format!("{store:016x}-{}", run.0)),
            repository: in_git.and_then(|found| repository_name(found.project())),
            commit: in_git.and_then(|found| wait(self.probe.head(&found.folder))),
            labels,
        })
    }
}

/// `app` for both `app/.git` and `app.git`.
fn repository_name(git: &CanonicalPath) -> Option<Name> {
    let git = git.as_path();
    let name = if git.ends_with(".git") { git.parent()? } else { git }.file_name()?.to_string_lossy();
    Some(Name::new(name.strip_suffix(".git").unwrap_or(&name)))
}
