//! `whodid backup`: copies a live store.

use crate::failure::Result;
use crate::output::Format;
use crate::user;
use std::path::PathBuf;
use whodid::internal::Escaped;

/// Copy the store to a new folder, while agents keep working
#[derive(clap::Args)]
#[command(after_help = "Example: whodid backup ~/backups/whodid")]
pub struct Backup {
    /// A folder that is empty or does not exist yet
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Backup {
    pub async fn run(self) -> Result {
        let backup = user::ledger().await?.backup(&self.folder).await?;
        self.format.print(&backup, |out, backup| {
            let folder = self.folder.to_string_lossy();
            writeln!(out, "Copied the store up to position {}.", backup.position)?;
            writeln!(out, "To use the copy, set WHODID_HOME to {}.", Escaped(&folder))
        })
    }
}
