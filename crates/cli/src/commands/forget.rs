//! `whodid forget`: deletes a session.

use crate::failure::Result;
use crate::output::{Format, counted};
use crate::user;
use whodid::internal::exposed;
use whodid::{Collected, SessionId};

/// Erase a root session with its subagents, events and evidence. Workspace files are not touched
///
/// A subagent is only marked as deleted, because its receipts belong to its root.
#[derive(clap::Args)]
#[command(after_help = "Example: whodid forget claude:9f65")]
pub struct Forget {
    /// Any unambiguous prefix of the session's id
    session: String,
    #[command(flatten)]
    format: Format,
}

exposed! {
    struct Forgotten {
        pub session: SessionId,
        pub erased: Option<Collected>,
    }
}

impl Forget {
    pub async fn run(self) -> Result {
        let ledger = user::ledger().await?;
        let session = ledger.find(&self.session).await?;
        let lineage = session.lineage().await?;
        let erased = match lineage[0].parent {
            Some(_) => session.delete().await.map(|()| None)?,
            None => Some(ledger.forget(&session).await?),
        };
        self.format.print(
            &Forgotten { session: session.id().clone(), erased },
            |out, Forgotten { session, erased }| match erased {
                Some(erased) => writeln!(
                    out,
                    "Erased {session} ({}).\n{}",
                    counted(lineage.len(), "session"),
                    super::gc::describe(erased)
                ),
                None => writeln!(
                    out,
                    "Marked {session} as deleted. Its receipts stay with its root until that is forgotten."
                ),
            },
        )
    }
}
