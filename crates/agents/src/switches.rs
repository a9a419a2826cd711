//! Where hooks record, and whether they are paused.
//!
//! Each switch is a file that is there or not, so a hook reads it with one `stat` and no store.

use etcetera::BaseStrategy;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use whodid::{Places, host::Workspace};

/// One user's switches.
#[derive(Debug, Clone)]
pub struct Switches {
    settings: PathBuf,
}

/// Where installed hooks record.
#[derive(Debug, Clone, Copy)]
pub enum Reach<'a> {
    /// In a repository and its worktrees, or in a folder outside Git.
    Project(&'a Workspace),
    /// In every folder.
    Everywhere,
}

impl Switches {
    /// The switches that go with these places.
    pub fn of(places: &Places) -> Self {
        Self { settings: places.settings.clone() }
    }

    /// Has installed hooks record in `reach`.
    pub fn enable(&self, reach: Reach) -> io::Result<()> {
        turn_on(&self.switch(reach))
    }

    /// Undoes [`enable`](Self::enable).
    pub fn disable(&self, reach: Reach) -> io::Result<()> {
        unless_missing(fs::remove_file(self.switch(reach)))
    }

    /// Undoes every [`enable`](Self::enable).
    pub fn disable_all(&self) -> io::Result<()> {
        unless_missing(fs::remove_dir_all(self.settings.join("enabled")))
    }

    /// Whether installed hooks record in all of `reach`.
    pub fn is_enabled(&self, reach: Reach) -> bool {
        let is_below_enabled = || match reach {
            Reach::Project(Workspace { folder, repository: None, .. }) => {
                folder.as_path().ancestors().any(|above| self.project_switch(above).exists())
            }
            _ => false,
        };
        self.switch(reach).exists() || self.switch(Reach::Everywhere).exists() || is_below_enabled()
    }

    /// Has every hook stand aside. It works even if the store's folder can't be written.
    pub fn pause(&self) -> io::Result<()> {
        turn_on(&self.settings.join("paused")).or_else(|error| turn_on(&self.spare_pause().ok_or(error)?))
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) -> io::Result<()> {
        self.pauses().filter(|switch| switch.exists()).try_for_each(fs::remove_file)
    }

    /// Whether hooks stand aside.
    pub fn is_paused(&self) -> bool {
        self.pauses().any(|switch| switch.exists())
    }

    fn pauses(&self) -> impl Iterator<Item = PathBuf> {
        [self.settings.join("paused")].into_iter().chain(self.spare_pause())
    }

    fn spare_pause(&self) -> Option<PathBuf> {
        let user = etcetera::choose_base_strategy().ok()?;
        Some(user.cache_dir().join("whodid").join(format!("paused-{}", name_for(&self.settings))))
    }

    fn switch(&self, reach: Reach) -> PathBuf {
        match reach {
            Reach::Project(workspace) => self.project_switch(workspace.project().as_path()),
            Reach::Everywhere => self.settings.join("enabled/everywhere"),
        }
    }

    fn project_switch(&self, project: &Path) -> PathBuf {
        self.settings.join("enabled").join(name_for(project))
    }
}

fn name_for(path: &Path) -> String {
    blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..32].into()
}

fn turn_on(switch: &Path) -> io::Result<()> {
    switch.parent().map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
    fs::write(switch, "")
}

fn unless_missing(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
