//! The registry of ways to change files.

use crate::{Verb, words};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, fmt};

/// The name of a way to change files. Only a registered route can be used.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Route(Cow<'static, str>);

impl<'de> Deserialize<'de> for Route {
    /// Most events name a built-in route, which then needs no allocation.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

        let Text(name) = Text::deserialize(deserializer)?;
        let built_in = BUILT_IN.iter().find(|spec| spec.route.0 == name);
        Ok(built_in.map_or_else(|| Self::named(name.into_owned()), |spec| spec.route.clone()))
    }
}

crate::plain_facts!(Route);

impl Route {
    /// Names a route, built in or the host's own.
    pub fn named(name: impl Into<Cow<'static, str>>) -> Self {
        Self(name.into())
    }

    /// The route's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::Escaped(&self.0).fmt(f)
    }
}

words! {
    /// On whose behalf a route acts.
    pub enum Origin {
        /// A person.
        User = "user",
        /// A model.
        Agent = "agent",
        /// The host itself.
        System = "system",
    }
}

words! {
    /// How the ledger treats a route.
    pub enum RouteClass {
        /// It declares its files, and each gets a receipt.
        Ledger = "ledger",
        /// It names no file, and each call gets an unknown receipt.
        Opaque = "opaque",
        /// It is not recorded, and gets no context.
        OutOfScope = "out_of_scope",
    }
}

/// A registry entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RouteSpec {
    /// The name.
    pub route: Route,
    /// How it is recorded.
    pub class: RouteClass,
    /// On whose behalf it acts.
    pub origin: Origin,
    /// What it may do. Missing parent folders come with any verb that creates something.
    pub verbs: Cow<'static, [Verb]>,
}

macro_rules! built_in {
    ($($(#[$meta:meta])* $constant:ident = $name:literal, $class:ident, $origin:ident, $verbs:expr;)+) => {
        impl Route {
            $($(#[$meta])* pub const $constant: Self = Self(Cow::Borrowed($name));)+
        }

        const BUILT_IN: &[RouteSpec] = {
            use Verb::*;
            &[$(RouteSpec {
                route: Route::$constant,
                class: RouteClass::$class,
                origin: Origin::$origin,
                verbs: Cow::Borrowed($verbs),
            }),+]
        };
    };
}

built_in! {
    /// An agent's tool that writes whole files.
    AGENT_WRITE = "agent.write", Ledger, Agent, &[Write, Mkdir, Format];
    /// An agent's tool that replaces text.
    AGENT_EDIT = "agent.edit", Ledger, Agent, &[Edit, Format];
    /// An agent's tool that changes several files.
    AGENT_PATCH = "agent.patch", Ledger, Agent,
        &[Write, Edit, Patch, Format, Mkdir, Move, Delete, Symlink, Chmod];
    /// A formatter that runs for an agent.
    AGENT_FORMAT = "agent.format", Ledger, Agent, &[Format];
    /// A person's file tree.
    USER_SIDEBAR = "user.sidebar", Ledger, User,
        &[Write, Mkdir, Move, Delete, Trash, Restore, Symlink, Chmod];
    /// A person's editor or preview.
    USER_PREVIEW = "user.preview", Ledger, User, &[Write, Edit, Format];
    /// A person's review pane.
    USER_REVIEW = "user.review", Ledger, User, &[Write, Edit, Patch, Delete];
    /// A person taking changes back.
    USER_UNDO = "user.undo", Ledger, User, Verb::ALL;
    /// A plugin's own files in the workspace.
    PLUGIN_BOOKKEEPING = "plugin.bookkeeping", Ledger, System, &[Write, Edit, Mkdir, Move, Delete];
    /// A runner's records.
    RUNNER_RECORD = "runner.record", Ledger, System, &[Write, Mkdir, Delete];
    /// A runner's artifacts.
    RUNNER_ARTIFACT = "runner.artifact", Ledger, System, &[Write, Mkdir, Move, Delete];
    /// A shell command.
    SHELL = "shell", Opaque, Agent, &[];
    /// A tool of an MCP server.
    MCP = "mcp", Opaque, Agent, &[];
    /// Any other tool.
    CUSTOM_TOOL = "custom-tool", Opaque, Agent, &[];
    /// The host's caches.
    CACHE = "cache", OutOfScope, System, &[];
    /// The host's credentials.
    CREDENTIALS = "credentials", OutOfScope, System, &[];
    /// The host's settings.
    SETTINGS = "settings", OutOfScope, System, &[];
}

/// The built-in routes and those that a host adds.
#[derive(Debug, Clone, Default)]
pub struct Registry {
    added: Vec<RouteSpec>,
}

/// A route could not be registered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    /// The name is in use.
    #[error("the route {0} is already registered")]
    Taken(Route),
    /// Only a `ledger` route has verbs, and it needs at least one.
    #[error("the route {0} must have verbs if, and only if, its class is ledger")]
    Verbs(Route),
}

impl Registry {
    /// Rises whenever the built-in routes change.
    pub const VERSION: u32 = 1;

    /// Adds a host's route.
    pub fn register(&mut self, spec: RouteSpec) -> Result<(), RouteError> {
        if self.get(&spec.route).is_some() {
            return Err(RouteError::Taken(spec.route));
        }
        if spec.verbs.is_empty() == (spec.class == RouteClass::Ledger) {
            return Err(RouteError::Verbs(spec.route));
        }
        self.added.push(spec);
        Ok(())
    }

    /// Looks a route up.
    pub fn get(&self, route: &Route) -> Option<&RouteSpec> {
        self.iter().find(|spec| spec.route == *route)
    }

    /// Every route, the built-in ones first.
    pub fn iter(&self) -> impl Iterator<Item = &RouteSpec> {
        BUILT_IN.iter().chain(&self.added)
    }
}
