//! The freedesktop.org trash: `files/NAME` holds an entry, and `info/NAME.trashinfo` its origin.

use super::entry::{Entry, is_missing};
use super::perform::make_folder;
use super::relocate::relocate;
use super::resolve::resolve;
use super::staged::Staged;
use crate::{Fault, Leaf, Permit};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::{ffi::OsStrExt, fs::MetadataExt};
use std::{fs, path::Path};
use whodid_events::CanonicalPath;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const INFO: &str = ".trashinfo";
const HOME_TRASH: &str = "Trash";

pub fn slot(path: &CanonicalPath, data_home: Option<&Path>) -> io::Result<CanonicalPath> {
    let trash = trashes(path, data_home)?.into_iter().next();
    let trash = trash.ok_or_else(|| io::Error::other("there is no trash that this user may write to"))?;
    let name = path.as_path().file_name().unwrap_or_default().to_string_lossy();
    // The suffix makes the name unique without creating it. The cut leaves room for both endings.
    let name = format!("{}.{:012x}", &name[..name.floor_char_boundary(200)], getrandom::u64()? >> 16);
    Ok(trash.join(b"files").join(name.as_bytes()))
}

pub fn put(permit: Permit, path: &CanonicalPath, slot: &CanonicalPath) -> Result<(), Fault> {
    let info = info_of(slot);
    for inside in [slot, &info] {
        make_parents(inside)?;
    }
    let origin = top_of(slot).and_then(|top| path.below(&top)).unwrap_or(path.as_bytes());
    let deleted = jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S");
    let text = format!("[Trash Info]\nPath={}\nDeletionDate={deleted}\n", percent_encode(origin, ESCAPED));

    // The record goes first, so that the trash never holds an entry of unknown origin.
    let record = Entry::reach(&info)?;
    let (staged, mut file) = Staged::create(permit, &record)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    staged.place()?;
    record.sync_folder()?;

    let moved = relocate(permit, path, slot);
    forget_if_empty(slot)?;
    moved
}

pub fn restore(permit: Permit, slot: &CanonicalPath, path: &CanonicalPath) -> Result<(), Fault> {
    relocate(permit, slot, path)?;
    Entry::reach(path)?.sync_folder()?;
    forget_if_empty(slot)
}

pub fn find(path: &CanonicalPath, data_home: Option<&Path>) -> io::Result<Option<CanonicalPath>> {
    let mut newest = None;
    for trash in trashes(path, data_home)? {
        let records = match fs::read_dir(trash.as_path().join("info")) {
            Err(error) if is_missing(&error) => continue,
            records => records?,
        };
        for record in records {
            let record = record?;
            let name = record.file_name();
            let Some(name) = name.as_bytes().strip_suffix(INFO.as_bytes()) else { continue };
            let slot = trash.join(b"files").join(name);
            // Other programs write here too. A record that can't be read names nothing.
            let text = record.file_type()?.is_file().then(|| fs::read_to_string(record.path()).ok());
            let Some(text) = text.flatten() else { continue };
            if origin(&text, &slot).as_deref() == Some(path.as_path())
                && slot.as_path().symlink_metadata().is_ok()
            {
                let deleted = value(&text, "DeletionDate=").map(str::to_owned);
                newest = newest.max(Some((deleted, record.metadata()?.modified()?, slot)));
            }
        }
    }
    Ok(newest.map(|(.., slot)| slot))
}

fn origin(record: &str, slot: &CanonicalPath) -> Option<std::path::PathBuf> {
    let path: Vec<u8> = percent_decode_str(value(record, "Path=")?).collect();
    Some(top_of(slot).unwrap_or_default().as_path().join(OsStr::from_bytes(&path)))
}

fn value<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    record.lines().find_map(|line| line.strip_prefix(key))
}

/// The trashes that may take `path`, best first: one on its own device needs no copy.
fn trashes(path: &CanonicalPath, data_home: Option<&Path>) -> io::Result<Vec<CanonicalPath>> {
    let home = data_home.map(|data| resolve(&data.join(HOME_TRASH), Leaf::Follow)).transpose()?;
    let home = home.map(|resolved| resolved.path);
    let folder = path.as_path().parent().unwrap_or(path.as_path());
    let own_device = device(folder);
    if let Some(home) = home.as_ref().filter(|home| device(home.as_path()) == own_device) {
        return Ok(vec![home.clone()]);
    }
    let top = folder.ancestors().take_while(|above| device(above) == own_device).last().unwrap_or(folder);
    let user = rustix::process::geteuid().as_raw();
    let is_shared = |found: fs::Metadata| found.is_dir() && found.mode() & 0o1000 != 0;
    let shared = top.join(".Trash").symlink_metadata().is_ok_and(is_shared);
    let shared = shared.then(|| top.join(format!(".Trash/{user}")));
    let is_usable = |trash: &std::path::PathBuf| match trash.symlink_metadata() {
        Ok(found) => found.is_dir() && found.uid() == user,
        Err(_) => trash.parent().is_some_and(|p| rustix::fs::access(p, rustix::fs::Access::WRITE_OK).is_ok()),
    };
    let on_device = shared.into_iter().chain([top.join(format!(".Trash-{user}"))]).filter(is_usable);
    Ok(on_device.map(CanonicalPath::new).chain(home).collect())
}

fn device(path: &Path) -> Option<u64> {
    path.ancestors().find_map(|above| above.metadata().ok()).map(|found| found.dev())
}

/// The top of the device, if the slot is in a trash there. Its records are relative to that.
fn top_of(slot: &CanonicalPath) -> Option<CanonicalPath> {
    let trash = slot.as_path().parent()?.parent()?;
    let mut names = trash.ancestors().take(2);
    let hidden =
        names.find(|above| above.file_name().is_some_and(|n| n.as_bytes().starts_with(b".Trash")))?;
    hidden.parent().map(CanonicalPath::new)
}

fn info_of(slot: &CanonicalPath) -> CanonicalPath {
    let trash = slot.parent().and_then(|files| files.parent()).unwrap_or_default();
    let name = slot.as_path().file_name().unwrap_or_default().as_bytes();
    trash.join(b"info").join(&[name, INFO.as_bytes()].concat())
}

fn make_parents(path: &CanonicalPath) -> Result<(), Fault> {
    let (None, Some(parent)) = (Entry::reach_existing(path)?, path.parent()) else { return Ok(()) };
    make_parents(&parent)?;
    let entry = Entry::reach(&parent)?;
    match make_folder(&entry, 0o700) {
        Err(Fault::Io(error)) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made.and_then(|()| entry.sync_folder()),
    }
}

/// Makes the slot's state durable, and drops its record if it holds nothing.
fn forget_if_empty(slot: &CanonicalPath) -> Result<(), Fault> {
    let (entry, record) = (Entry::reach(slot)?, Entry::reach(&info_of(slot))?);
    entry.sync_folder()?;
    match (entry.stat()?, record.stat()?) {
        (None, Some(seen)) => record.remove(&seen),
        _ => Ok(()),
    }
}
