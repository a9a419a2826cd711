//! The one route that every generation has.

use crate::problem::Result;
use crate::schema::View;
use schemars::JsonSchema;
use serde::Deserialize;
use whodid::internal::exposed;
use whodid::{Error, Ledger, Mode, Origin, Registry, Route, RouteClass, Time, Verb};

/// The generations of the protocol that this engine speaks. Each has its own prefix, such as `/v1`.
/// A new route, or a new member of an answer, is no new generation.
pub const GENERATIONS: &[u32] = &[1];

exposed! {
    /// What an engine speaks.
    pub struct Discovery {
        /// The engine's version.
        pub engine: &'static str,
        /// Its generations of the protocol; none if it can't write safely.
        pub generations: Vec<u32>,
        /// The version of its built-in routes.
        pub registry: u32,
        /// The ways to change files that it knows.
        pub routes: Vec<RouteEntry>,
        /// The root of the session that was asked about, if that has started.
        pub root: Option<RootStatus>,
    }

    /// A way to change files.
    pub struct RouteEntry {
        /// Its name.
        pub route: Route,
        /// How it is recorded.
        pub class: RouteClass,
        /// On whose behalf it acts.
        pub origin: Origin,
        /// What it may do.
        pub verbs: Vec<Verb>,
    }

    /// How a root is recorded.
    pub struct RootStatus {
        /// How much of it is.
        pub mode: Mode,
        /// When recording last began or stopped, unless it ran from the start.
        pub epoch: Option<Time>,
        /// Whether it takes changes now.
        pub recording: bool,
    }
}

/// A newer client may say more, so other parameters are ignored here.
#[derive(Deserialize, JsonSchema)]
pub struct Asked {
    /// A session whose root to report on.
    session: Option<String>,
}

pub async fn discover(ledger: Ledger, asked: Asked) -> Result<View<Discovery>> {
    let routes = ledger.registry().iter().map(|spec| RouteEntry {
        route: spec.route.clone(),
        class: spec.class,
        origin: spec.origin,
        verbs: spec.verbs.to_vec(),
    });
    let routes = routes.collect();
    Ok(View(Discovery {
        engine: env!("CARGO_PKG_VERSION"),
        generations: if ledger.writes_safely() { GENERATIONS.into() } else { Vec::new() },
        registry: Registry::VERSION,
        routes,
        root: match asked.session {
            Some(id) => root(&ledger, id).await?,
            None => None,
        },
    }))
}

/// An unknown session is no 404, which a client would take for an engine without the ledger.
async fn root(ledger: &Ledger, id: String) -> whodid::Result<Option<RootStatus>> {
    let status = async {
        let session = ledger.session(id).await?;
        let (lineage, recording) = (session.lineage().await?, session.is_recording().await?);
        Ok(lineage.first().map(|own| RootStatus { mode: own.mode, epoch: own.epoch, recording }))
    };
    status.await.or_else(|error| if let Error::UnknownSession(_) = error { Ok(None) } else { Err(error) })
}
