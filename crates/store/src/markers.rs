//! Notes left beside a store by a process that could not write to it. They need no open store and
//! wait for no lock. The next writer turns them into gaps.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const DRAFT: &str = "new";

/// One note.
#[derive(Debug)]
pub struct Marker {
    file: PathBuf,
    /// What it says. A crash may have cut it short.
    pub note: Vec<u8>,
    _lock: Option<fs::File>,
}

impl Marker {
    /// Removes the note, once the log says the same.
    pub fn remove(self) -> io::Result<()> {
        crate::layout::found(fs::remove_file(self.file)).map(drop)
    }
}

/// Leaves a note for the store in `store`. The same note twice is one.
pub fn leave(store: &Path, note: &[u8]) -> io::Result<()> {
    let name = blake3::hash(note).to_hex();
    let leave_in = |folder: &Path| {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        if !is_private(folder) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let path = folder.join(&name[..32]);
        let mut file = OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&path)?;
        file.write_all(note).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs::remove_file(&path)))?;
        sync_names(folder)
    };
    let [beside, spare] = folders(store)?;
    leave_in(&beside).or_else(|_| leave_in(&spare))
}

/// Leaves a note that is pending only once the marker is dropped, or its process has died.
pub fn hold(store: &Path, note: &[u8]) -> io::Result<Marker> {
    let [folder, _] = folders(store)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let path = folder.join(format!("{:016x}", getrandom::u64()?));
    // It gets its name when it is locked and whole.
    let draft = path.with_extension(DRAFT);
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.lock()?;
    file.write_all(note).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, &path))?;
    sync_names(&folder)?;
    Ok(Marker { file: path, note: note.into(), _lock: Some(file) })
}

fn sync_names(folder: &Path) -> io::Result<()> {
    folder.ancestors().take(2).try_for_each(|folder| fs::File::open(folder)?.sync_all())
}

/// The notes that were left for the store in `store`.
pub fn pending(store: &Path) -> io::Result<Vec<Marker>> {
    let mut markers = Vec::new();
    for folder in folders(store)?.into_iter().filter(|folder| is_private(folder)) {
        for entry in fs::read_dir(folder)? {
            let (file, mut note) = (entry?.path(), Vec::new());
            // Another process may take it first, and a holder removes its note before it lets go.
            if let Some(mut opened) = crate::layout::found(fs::File::open(&file))?
                && file.extension().is_none_or(|extension| extension != DRAFT)
                && opened.try_lock_shared().is_ok()
                && opened.metadata()?.nlink() > 0
            {
                opened.read_to_end(&mut note)?;
                markers.push(Marker { file, note, _lock: None });
            }
        }
    }
    Ok(markers)
}

/// The spare folder serves when the store's own is full or can't be written. It is not under
/// `TMPDIR`, which an agent may set for its hooks alone.
fn folders(store: &Path) -> io::Result<[PathBuf; 2]> {
    let store: PathBuf = std::path::absolute(store)?.components().collect();
    let (user, hash) =
        (rustix::process::geteuid().as_raw(), blake3::hash(store.as_os_str().as_encoded_bytes()));
    Ok([store.join("gaps"), format!("/tmp/whodid-gaps-{user}-{}", &hash.to_hex()[..16]).into()])
}

fn is_private(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    folder
        .symlink_metadata()
        .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0)
}
