//! Looking after a store: checking it, copying it, and building its views again.

use crate::{Error, Invalid, Ledger, Result, StoreError, Verification};
use rustix::fs::Access;
use std::{fs::DirBuilder, io, os::unix::fs::DirBuilderExt, path::Path};
use whodid_events::{Name, Position, exposed};
use whodid_projections::{Projector, views::Gate};

exposed! {
    /// What [`Ledger::rebuild`] built.
    pub struct Rebuilt {
        /// The projectors' names.
        pub views: Vec<&'static str>,
        /// The position of the last event.
        pub position: Position,
    }

    /// What [`Ledger::backup`] copied.
    pub struct Backup {
        /// The position of the copy's last event.
        pub position: Position,
    }
}

impl Ledger {
    /// Checks the store's pages, its hash chains, each view against a replay, and the evidence.
    ///
    /// Damage is a finding, not an error. Others go on writing; `gc` and `forget` wait.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn verify(&self) -> Result<Verification> {
        self.run(|core| Ok(core.store().verify(&*core.progress)?)).await
    }

    /// Copies the store to `folder`, which must be empty or missing, while others go on writing.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn backup(&self, folder: impl AsRef<Path>) -> Result<Backup> {
        let folder = folder.as_ref().to_owned();
        self.run(move |core| {
            core.take_in_gap_notes()?;
            let store = core.store();
            Ok(Backup {
                position: copy_into(store.folder(), &folder, || store.backup(&folder, &*core.progress))?,
            })
        })
        .await
    }

    /// Builds the view of the named projector, or every view, again from the log.
    ///
    /// Others go on reading and writing. After an interruption it goes on where it stopped.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn rebuild(&self, projector: Option<&str>) -> Result<Rebuilt> {
        let known = self.core.store().known_views();
        let views: Vec<_> =
            known.iter().copied().filter(|spec| projector.is_none_or(|name| name == spec.name)).collect();
        if let (Some(name), []) = (projector, &*views) {
            return Err(
                Invalid::Projector(Name::new(name), known.iter().map(|spec| spec.name).collect()).into()
            );
        }
        self.run(move |core| {
            core.store().rebuild(&views, &*core.progress)?;
            let position = core.read(|snapshot| Ok(snapshot.position()))?;
            Ok(Rebuilt { views: views.iter().map(|spec| spec.name).collect(), position })
        })
        .await
    }

    /// Runs `query` on a projector's view of every acknowledged event. A view that is new, or far
    /// behind, is built first. [`Builder::projector`](crate::Builder::projector) keeps it current.
    pub async fn view<P: Projector, T: Send + 'static>(
        &self,
        query: impl FnOnce(&P) -> whodid_projections::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(|core| core.read(|snapshot| Ok(query(&*snapshot.view::<P>()?)?))).await
    }
}

/// Runs `copy` once its `folder` is known to be usable, so that the folder's faults are not put down to the store.
pub(crate) fn copy_into<T>(
    store: &Path,
    folder: &Path,
    copy: impl FnOnce() -> Result<T, StoreError>,
) -> Result<T> {
    let make = || {
        let (store, whole) = (store.canonicalize(), std::path::absolute(folder)?);
        let nearest = whole.ancestors().find_map(|above| above.canonicalize().ok());
        // Erasing a root would leave it there, in the store's own folder.
        if nearest.zip(store.ok()).is_some_and(|(nearest, store)| nearest.starts_with(store)) {
            return Err(io::Error::other("it is in the store's own folder"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        Ok(rustix::fs::access(folder, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)?)
    };
    make().map_err(Error::Destination)?;
    copy().map_err(|error| match error {
        // Only the copy is written.
        StoreError::Full => Error::Destination(io::ErrorKind::StorageFull.into()),
        error => error.into(),
    })
}

/// Reads the store as a writer does, and appends nothing. It fails where recording would.
pub async fn check_store(ledger: &Ledger) -> Result<()> {
    ledger
        .run(|core| core.write(|transaction| Ok(transaction.view::<Gate>()?.open_in(None).map(drop)?)))
        .await
}
