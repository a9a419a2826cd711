//! A run's report file. It says `incomplete` until the run is validated, and is always whole.

use crate::failure::{Failure, Result};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use whodid::internal::Escaped;
use whodid::{Provenance, Validation};

pub struct ReportFile {
    path: Option<PathBuf>,
    provenance: Option<Provenance>,
}

#[derive(serde::Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    validation: &'a Validation,
    #[serde(flatten)]
    provenance: &'a Option<Provenance>,
}

impl ReportFile {
    pub fn begin(path: Option<&Path>, waiting: &Validation) -> Result<Self> {
        let report = Self { path: path.map(std::path::absolute).transpose()?, provenance: None };
        report.replace(waiting).map(|()| report)
    }

    pub fn stamp(&mut self, provenance: Provenance, waiting: &Validation) -> Result<()> {
        self.provenance = Some(provenance);
        self.replace(waiting)
    }

    pub fn replace(&self, validation: &Validation) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        self.save(path, validation).map_err(|error| {
            let cause = format!("the report {} can't be written: {error}", Escaped(&path.to_string_lossy()));
            Failure::new(cause, "give --report a plain file in a folder that you can write")
        })
    }

    /// One line, so that many reports make a JSON Lines file.
    pub fn write_to(&self, out: &mut dyn Write, validation: &Validation) -> io::Result<()> {
        let line = serde_json::to_string(&Report { validation, provenance: &self.provenance })? + "\n";
        out.write_all(line.as_bytes())
    }

    fn save(&self, path: &Path, validation: &Validation) -> io::Result<()> {
        // A rename would replace a device or a link, such as /dev/stdout, for everyone.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut staged =
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        self.write_to(&mut staged, validation)?;
        staged.as_file().sync_data()?;
        staged.persist(path)?;
        fs::File::open(folder)?.sync_all()
    }
}
