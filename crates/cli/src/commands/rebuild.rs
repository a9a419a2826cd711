//! `whodid rebuild`: builds views again from the log.

use crate::failure::Result;
use crate::output::Format;
use crate::user;

/// Build views again from the log, while agents keep working
#[derive(clap::Args)]
#[command(after_help = "Example: whodid rebuild net")]
pub struct Rebuild {
    /// The one projector whose view to build [default: all]
    projector: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Rebuild {
    pub async fn run(self) -> Result {
        let rebuilt = user::ledger().await?.rebuild(self.projector.as_deref()).await?;
        self.format.print(&rebuilt, |out, rebuilt| {
            writeln!(out, "Rebuilt {} up to position {}.", rebuilt.views.join(", "), rebuilt.position)
        })
    }
}
