//! Why a request failed.

use crate::catalog;
use crate::schema::{InError, View};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use whodid::internal::words;
use whodid::{DenialKind, Error, Operation, StoreError};

/// The most bytes in a message, which may quote the request.
const MAX_MESSAGE: usize = 1000;

pub type Result<T> = std::result::Result<T, Problem>;

/// Why a request failed. It holds nothing that an agent's transcript may not.
#[derive(Serialize, JsonSchema)]
pub struct Problem {
    code: View<Code>,
    /// The cause, for people.
    message: String,
    /// What a person can do about it.
    hint: Option<&'static str>,
    /// With `denied`, why the gate refused.
    denial: Option<View<DenialKind>>,
    /// With `failed`, what became of each resource.
    operation: Option<Box<InError<Operation>>>,
}

words! {
    /// The kind of a problem.
    pub enum Code {
        /// The query or the body can't be read.
        Malformed = "malformed",
        /// The request can be read, and makes no sense.
        Invalid = "invalid",
        /// The token is missing or wrong.
        Unauthorized = "unauthorized",
        /// The caller may not ask for this.
        Forbidden = "forbidden",
        /// No session has this id.
        UnknownSession = "unknown_session",
        /// No work of this kind has this key.
        UnknownKey = "unknown_key",
        /// There is no such route.
        NoRoute = "no_route",
        /// The route takes another method.
        Method = "method_not_allowed",
        /// The gate refused. Nothing changed.
        Denied = "denied",
        /// The operation was recorded, and not all of it was done.
        Failed = "failed",
        /// A path, a workspace or a repository can't be reached.
        Unreachable = "unreachable",
        /// The body is past the `payload` limit.
        TooLarge = "too_large",
        /// The body is not marked as JSON.
        NotJson = "not_json",
        /// The store failed.
        Internal = "internal",
        /// The store's disk is full.
        DiskFull = "disk_full",
    }
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::Malformed | Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::UnknownSession | Self::UnknownKey | Self::NoRoute => StatusCode::NOT_FOUND,
            Self::Method => StatusCode::METHOD_NOT_ALLOWED,
            Self::Denied | Self::Failed | Self::Unreachable => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        }
    }

    /// The hint for a problem that the server finds itself. The ledger's errors bring their own.
    fn hint(self) -> Option<&'static str> {
        Some(match self {
            Self::Malformed | Self::Invalid => "/openapi.json describes each route's parameters and body",
            Self::Unauthorized => {
                "use the token or the address that the server printed; each start makes new ones"
            }
            Self::Forbidden => {
                "ask at the address that the server printed; all but views need the host's token, outside a browser"
            }
            Self::UnknownKey => "give the session and the key with which the work was opened",
            Self::NoRoute => "/discovery names the protocol generations that this server speaks",
            Self::Method => "a query is a GET, and an action is a POST; the Allow header says which this is",
            Self::TooLarge => "split the request, or raise payload under [limits] in whodid's config.toml",
            Self::NotJson => "send the body as JSON, with that header",
            Self::UnknownSession
            | Self::Denied
            | Self::Failed
            | Self::Unreachable
            | Self::Internal
            | Self::DiskFull => return None,
        })
    }
}

impl Problem {
    pub fn new(code: Code, cause: impl ToString) -> Self {
        let mut message = cause.to_string();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        Self { code: View(code), message, hint: code.hint(), denial: None, operation: None }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Denied(_) => Code::Denied,
            Error::Failed(_) => Code::Failed,
            Error::Invalid(_) | Error::Ambiguous(_) | Error::UnknownRevision(_) => Code::Invalid,
            Error::UnknownSession(_) => Code::UnknownSession,
            Error::Path { .. } | Error::Workspace(_) | Error::NotInGit => Code::Unreachable,
            Error::Store(StoreError::Full) => Code::DiskFull,
            _ => Code::Internal,
        };
        if code.status().is_server_error() {
            tracing::error!(error = error.for_log());
        }
        let problem =
            Self { hint: error.hint(), denial: error.denial().map(View), ..Self::new(code, &error) };
        let Error::Failed(failure) = error else { return problem };
        Self { operation: Some(InError(failure.operation).into()), ..problem }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.code.0.status(), catalog::reply(&self)).into_response();
        if self.code.0 == Code::Unauthorized {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
