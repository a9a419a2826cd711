//! Contexts: short-lived capabilities, each for exactly one operation. They live in memory.

use super::endpoint::Endpoint;
use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Change, Invalid, Ledger, Result, Session, StoreError};
use secrecy::{ExposeSecret, SecretString};
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use whodid_events::*;

/// Expired contexts are remembered, for retries, until all contexts name this many paths.
const REMEMBERED: usize = 65_536;

/// The right to do one operation, as a caller presents it.
///
/// Only [`Session::authorize`] and [`Session::authorize_call`] make one that opens anything, and
/// there is no change without one:
///
/// ```compile_fail,E0061
/// async fn write(ledger: whodid::Ledger) {
///     let _ = ledger.apply(whodid::Change::new().write("f", "x")).await;
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Context {
    token: SecretString,
    panel: Panel,
    session: SessionId,
    route: Route,
}

impl Context {
    /// A context that came back from elsewhere as a token, with who the host knows is presenting it.
    pub fn presented(
        token: &str,
        panel: impl Into<Panel>,
        session: impl Into<SessionId>,
        route: Route,
    ) -> Self {
        Self { token: token.into(), panel: panel.into(), session: session.into(), route }
    }

    /// The unguessable token. Give it only to the panel that asked for the context.
    pub fn token(&self) -> &str {
        self.token.expose_secret()
    }

    /// Contexts are looked up by this hash, so the time that a look-up takes says nothing of a token.
    fn id(&self) -> blake3::Hash {
        blake3::hash(self.token().as_bytes())
    }
}

/// What a context was issued for.
pub(crate) struct Grant {
    pub session: Arc<SessionFacts>,
    panel: Panel,
    pub route: Route,
    pub origin: Origin,
    /// None for an opaque call.
    pub endpoints: Vec<Endpoint>,
    pub key: Key,
    /// The key that the request itself gave, if any.
    named_key: Option<Key>,
    pub expires: Time,
    revoked: AtomicBool,
}

/// The contexts that this ledger has issued.
#[derive(Default)]
pub(crate) struct Contexts(Mutex<Issued>);

#[derive(Default)]
struct Issued {
    grants: HashMap<blake3::Hash, Arc<Grant>>,
    oldest_first: VecDeque<(blake3::Hash, Arc<Grant>)>,
    weight: usize,
}

impl Contexts {
    fn lock(&self) -> MutexGuard<'_, Issued> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, context: &Context, grant: Arc<Grant>, now: Time) {
        let mut issued = self.lock();
        issued.weight += 1 + grant.endpoints.len();
        issued.grants.insert(context.id(), grant.clone());
        issued.oldest_first.push_back((context.id(), grant));
        while issued.weight > REMEMBERED
            && let Some((id, old)) = issued.oldest_first.pop_front_if(|(_, old)| old.expires < now)
        {
            issued.grants.remove(&id);
            issued.weight -= 1 + old.endpoints.len();
        }
    }

    /// The grant behind a context, if this ledger issued it.
    pub fn find(&self, context: &Context) -> Result<Arc<Grant>> {
        Ok(self.lock().grants.get(&context.id()).cloned().ok_or(DenialKind::UnknownContext)?)
    }
}

impl Grant {
    /// Checks that the caller and the request are those that the context was issued for. It makes
    /// no call on the workspace.
    pub fn check(
        &self,
        context: &Context,
        key: Option<&Key>,
        paths: &[(&std::path::Path, Verb)],
    ) -> Result<()> {
        let same_verbs = paths.iter().map(|(_, verb)| *verb).eq(self.endpoints.iter().map(|end| end.verb));
        let same_path =
            |((path, _), end): (&(&std::path::Path, _), &Endpoint)| self.session.absolute(path) == end.named;
        let checks = [
            (!self.revoked.load(Ordering::Acquire), DenialKind::Revoked),
            (context.panel == self.panel, DenialKind::OtherPanel),
            (context.session == self.session.id, DenialKind::OtherSession),
            (
                context.route == self.route && same_verbs && key == self.named_key.as_ref(),
                DenialKind::OtherOperation,
            ),
            (paths.iter().zip(&self.endpoints).all(same_path), DenialKind::OtherEndpoint),
        ];
        checks.into_iter().find(|(passed, _)| !passed).map_or(Ok(()), |(_, denial)| Err(denial.into()))
    }

    /// Hashes a request together with who makes it and by which route.
    pub fn fingerprint(&self, request: &impl serde::Serialize) -> Fingerprint {
        let mut hasher = std::io::BufWriter::new(blake3::Hasher::new());
        postcard::to_io(&(&self.session.id, &self.route, request), &mut hasher)
            .expect("a request can be hashed");
        let hash = hasher.into_inner().expect("a hasher takes every byte").finalize();
        Fingerprint(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

impl Session {
    /// Issues a context for `change`, if `route` allows its verbs and its targets may be touched.
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0, %route))]
    pub async fn authorize(&self, route: Route, panel: &Panel, change: &Change) -> Result<Context> {
        let (panel, change) = (panel.clone(), change.clone());
        self.run(move |core, session| core.authorize(session, route, panel, &change)).await
    }
}

impl Ledger {
    /// Makes a context useless. An operation that it has started goes on.
    pub fn revoke(&self, context: &Context) {
        if let Ok(grant) = self.core.contexts.find(context) {
            grant.revoked.store(true, Ordering::Release);
        }
    }
}

impl Core {
    pub fn authorize(
        &self,
        session: &Arc<SessionFacts>,
        route: Route,
        panel: Panel,
        change: &Change,
    ) -> Result<Context> {
        if change.is_empty() {
            return Err(Invalid::Empty.into());
        }
        let mut grant = self.grant(session, route, RouteClass::Ledger, panel, change.key.clone())?;
        if change.steps.len() as u64 > self.limits().resources_per_operation {
            return self.recording_denial(&grant, Err(crate::Budget::Resources.into()));
        }
        grant.endpoints = self.endpoints(session, change)?;
        let verbs = self.registry.get(&grant.route).map_or(&[][..], |spec| &spec.verbs);
        let checked = grant.endpoints.iter().try_for_each(|endpoint| {
            if !verbs.contains(&endpoint.verb) {
                return Err(crate::Denial::at(DenialKind::Verb, endpoint.target.logical()));
            }
            self.check_reach(session, endpoint)
        });
        self.recording_denial(&grant, checked)?;
        self.issue(grant)
    }

    /// A grant that names no path yet.
    pub(super) fn grant(
        &self,
        session: &Arc<SessionFacts>,
        route: Route,
        class: RouteClass,
        panel: Panel,
        key: Option<Key>,
    ) -> Result<Grant> {
        let spec = self.registry.get(&route).filter(|spec| spec.class == class).ok_or(DenialKind::Route)?;
        if key.as_ref().is_some_and(|key| !key.is_valid()) {
            return Err(Invalid::Id.into());
        }
        self.read(|snapshot| session.live_rows(snapshot))?;
        let now = self.now();
        Ok(Grant {
            session: session.clone(),
            panel,
            route,
            origin: spec.origin,
            endpoints: Vec::new(),
            // The time comes first, so that new keys lie together in the index.
            key: key
                .clone()
                .map_or_else(|| random_hex().map(|hex| format!("{:x}{}", now.0, &hex[..12]).into()), Ok)?,
            named_key: key,
            expires: now + self.limits().context_lifetime,
            revoked: AtomicBool::new(false),
        })
    }

    pub(super) fn issue(&self, grant: Grant) -> Result<Context> {
        let context =
            Context::presented(&random_hex()?, &grant.panel, &grant.session.id, grant.route.clone());
        self.contexts.add(&context, grant.into(), self.now());
        Ok(context)
    }
}

fn random_hex() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| StoreError::from(std::io::Error::from(error)))?;
    Ok(blake3::Hash::from(bytes).to_string())
}
