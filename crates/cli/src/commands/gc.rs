//! `whodid gc`: reclaims space.

use crate::failure::Result;
use crate::output::{Format, counted};
use crate::user;
use indicatif::HumanBytes;
use whodid::Collected;

/// Repack the log and remove expired evidence, while agents keep working
#[derive(clap::Args)]
#[command(after_help = "Example: whodid gc")]
pub struct Gc {
    #[command(flatten)]
    format: Format,
}

impl Gc {
    pub async fn run(self) -> Result {
        let collected = user::ledger().await?.gc().await?;
        self.format.print(&collected, |out, collected| writeln!(out, "{}", describe(collected)))
    }
}

pub fn describe(Collected { bytes_before, bytes_after, evidence_removed }: &Collected) -> String {
    let removed = counted(*evidence_removed, "evidence file");
    format!(
        "The log went from {} to {}; {removed} removed.",
        HumanBytes(*bytes_before),
        HumanBytes(*bytes_after)
    )
}
