//! Who may ask for what.

use crate::problem::{Code, Problem};
use axum::extract::{Request, State};
use axum::http::Uri;
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::{fmt, io, sync::Arc};

/// The page runs only its own files, talks only to its own server, and can't make markup from text.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// How requests reach the server, and so how they are trusted.
#[derive(Debug)]
pub enum Door {
    /// A socket that only the user can open. Every request is the host's.
    Private,
    /// A port on 127.0.0.1, which other users and web pages can reach too.
    Loopback {
        /// The port.
        port: u16,
        /// Reads views and diffs.
        page: Token,
        /// Does everything. Without one, nobody can change anything.
        host: Option<Token>,
    },
}

/// An unguessable bearer token.
pub struct Token(String);

impl Token {
    /// A new one, from the system's random source.
    pub fn new() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)?;
        Ok(Self(blake3::Hash::from(bytes).to_string()))
    }

    /// The text that a client presents.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Hashes compare in constant time.
    fn is(&self, presented: &str) -> bool {
        blake3::hash(self.0.as_bytes()) == blake3::hash(presented.as_bytes())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token([redacted])")
    }
}

/// The least that a route asks of its caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// Either token.
    Reader,
    /// The host's token, outside a browser.
    Host,
}

#[derive(Clone, Copy)]
enum Caller {
    Stranger,
    Page,
    HostInBrowser,
    Host,
}

impl Door {
    fn caller(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_browser = text("origin").or(text("sec-fetch-site")).is_some();
        let as_host = if is_browser { Caller::HostInBrowser } else { Caller::Host };
        let Self::Loopback { port, page, host } = self else { return Ok(as_host) };
        // Any other name could be a web site's own, pointed at this machine.
        let named = text("host").unwrap_or_default();
        let (name, named_port) = named.split_once(':').unwrap_or((named, "80"));
        if !matches!(name, "127.0.0.1" | "localhost") || named_port.parse() != Ok(*port) {
            let cause = format!("the Host header must be 127.0.0.1:{port} or localhost:{port}");
            return Err(Problem::new(Code::Forbidden, cause));
        }
        if text("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(named)) {
            return Err(Problem::new(Code::Forbidden, "the request comes from another Origin"));
        }
        let bearer = text("authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let presents = |token: &Token| bearer.is_some_and(|(_, presented)| token.is(presented));
        Ok(match host.as_ref().is_some_and(presents) {
            true => as_host,
            false if presents(page) => Caller::Page,
            false => Caller::Stranger,
        })
    }
}

/// Checks where every request comes from, and notes who makes it.
pub async fn admit(State(door): State<Arc<Door>>, mut request: Request, next: Next) -> Response {
    let mut response = match door.caller(request.headers()) {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(problem) => problem.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Refuses a caller who falls short of a route's need, before the body is read.
pub async fn require(State(need): State<Need>, request: Request, next: Next) -> Result<Response, Problem> {
    let (code, cause) = match (request.extensions().get().unwrap_or(&Caller::Stranger), need) {
        (Caller::Stranger, _) => {
            (Code::Unauthorized, "the request needs `Authorization: Bearer` and this server's token")
        }
        (Caller::Page, Need::Host) => (Code::Forbidden, "the page's token can only read views and diffs"),
        (Caller::HostInBrowser, Need::Host) => (Code::Forbidden, "a browser can only read views and diffs"),
        (Caller::Page | Caller::HostInBrowser, _) if names_a_folder(request.uri()) => {
            (Code::Forbidden, "a browser can only name the server's own folder, `.`")
        }
        (Caller::Host, _) | (_, Need::Reader) => return Ok(next.run(request).await),
    };
    Err(Problem::new(code, cause))
}

/// The answer about any other folder would tell whether it exists.
fn names_a_folder(uri: &Uri) -> bool {
    let pairs = serde_html_form::from_str::<Vec<(String, String)>>(uri.query().unwrap_or_default());
    pairs.map_or(true, |pairs| pairs.iter().any(|(name, value)| name == "folder" && value != "."))
}
