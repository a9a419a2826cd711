//! Following the log by long polls, which need nothing of a client but HTTP.

use crate::problem::{Code, Problem, Result};
use crate::schema::View;
use schemars::JsonSchema;
use serde::Deserialize;
use std::time::Duration;
use whodid::internal::exposed;
use whodid::{EventView, Ledger, Position, Subscription};

/// The longest wait, in seconds. It ends before common clients give a request up.
const MAX_WAIT: u64 = 60;

exposed! {
    /// The next events.
    pub struct Events {
        /// About a page of them, in order. None means that the caller has caught up.
        pub events: Vec<EventView>,
        /// The `after` of the next request.
        pub position: Position,
    }

    /// The end of the log.
    pub struct Head {
        /// The position of the last event.
        pub position: Position,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Following {
    /// Only the events of this session, of its descendants, and those that hold for its whole root.
    session: Option<String>,
    /// The last position that the caller has seen.
    #[serde(default)]
    after: u64,
    /// How many seconds to wait for an event after it.
    #[serde(default)]
    #[schemars(range(max = MAX_WAIT))]
    wait: u64,
}

impl Following {
    async fn next(self, ledger: &Ledger) -> Result<(Vec<EventView>, Subscription)> {
        if self.wait > MAX_WAIT {
            return Err(Problem::new(Code::Invalid, format_args!("wait is at most {MAX_WAIT} seconds")));
        }
        let mut subscription = match self.session {
            Some(id) => ledger.session(id).await?.subscribe(Position(self.after)),
            None => ledger.subscribe(Position(self.after)),
        };
        let events = match self.wait {
            0 => subscription.ready().await,
            wait => tokio::time::timeout(Duration::from_secs(wait), subscription.next())
                .await
                .unwrap_or(Ok(Vec::new())),
        };
        Ok((events?, subscription))
    }
}

pub async fn events(ledger: Ledger, following: Following) -> Result<View<Events>> {
    let (events, subscription) = following.next(&ledger).await?;
    Ok(View(Events { events, position: subscription.position() }))
}

pub async fn position(ledger: Ledger, following: Following) -> Result<View<Head>> {
    if following.wait > 0 {
        following.next(&ledger).await?;
    }
    Ok(View(Head { position: ledger.position().await? }))
}
