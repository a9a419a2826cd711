//! One declaration for each route, from which come both its handler and its description.

use crate::access::{self, Need};
use crate::problem::{Code, Problem, Result};
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Router, middleware, routing};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use whodid::Ledger;

/// The routes of the protocol.
#[derive(Default)]
pub struct Catalog {
    router: Router<Ledger>,
    entries: Vec<Entry>,
}

/// A GET takes its request as the query, and a POST as a JSON body.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A GET of a view or a diff.
    View,
    /// A GET that can name any file or repository, and so is the host's.
    HostView,
    /// A POST.
    Action,
}

type Describe = fn(&mut SchemaGenerator) -> Schema;

struct Entry {
    kind: Kind,
    path: &'static str,
    summary: &'static str,
    request: Describe,
    reply: Describe,
}

impl Catalog {
    pub fn route<Asked, Answer, Work>(
        mut self,
        kind: Kind,
        path: &'static str,
        handler: fn(Ledger, Asked) -> Work,
        summary: &'static str,
    ) -> Self
    where
        Asked: DeserializeOwned + JsonSchema + Send + 'static,
        Answer: Serialize + JsonSchema + 'static,
        Work: Future<Output = Result<Answer>> + Send + 'static,
    {
        let answer = move |State(ledger): State<Ledger>, request: Request| async move {
            let asked = match kind {
                Kind::Action => parse_body(&read_body(request, ledger.limits().payload).await?)?,
                Kind::View | Kind::HostView => parse_query(request.uri().query().unwrap_or_default())?,
            };
            handler(ledger, asked).await.map(|answer| reply(&answer))
        };
        let (method, need, request): (_, _, Describe) = match kind {
            Kind::View => (routing::get(answer), Need::Reader, Asked::json_schema),
            Kind::HostView => (routing::get(answer), Need::Host, Asked::json_schema),
            Kind::Action => (routing::post(answer), Need::Host, SchemaGenerator::subschema_for::<Asked>),
        };
        self.router = self
            .router
            .route(path, method.route_layer(middleware::from_fn_with_state(need, access::require)));
        self.entries.push(Entry {
            kind,
            path,
            summary,
            request,
            reply: SchemaGenerator::subschema_for::<Answer>,
        });
        self
    }

    pub fn into_router(self) -> Router<Ledger> {
        self.router
    }

    /// The OpenAPI document.
    pub fn describe(&self) -> Value {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        let (mut requests, mut replies) =
            (settings.clone().into_generator(), settings.for_serialize().into_generator());
        let paths = Map::from_iter(
            self.entries.iter().map(|entry| (entry.path.into(), entry.describe(&mut requests, &mut replies))),
        );
        let problem = content("Why the request failed", replies.subschema_for::<Problem>());
        let mut schemas = requests.take_definitions(true);
        schemas.extend(replies.take_definitions(true));
        let token = |description| json!({ "type": "http", "scheme": "bearer", "description": description });
        json!({
            "openapi": "3.1.0",
            "info": { "title": "whodid", "version": env!("CARGO_PKG_VERSION") },
            "paths": paths,
            "components": {
                "schemas": schemas,
                "responses": { "Problem": problem },
                "securitySchemes": {
                    "host": token("Does everything, outside a browser. A Unix socket needs no token."),
                    "page": token("Reads views and diffs."),
                },
            },
        })
    }
}

impl Entry {
    fn describe(&self, requests: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
        let mut operation = json!({
            "operationId": self.path.rsplit('/').next(),
            "summary": self.summary,
            "security": match self.kind {
                Kind::View => json!([{ "host": [] }, { "page": [] }]),
                Kind::HostView | Kind::Action => json!([{ "host": [] }]),
            },
            "responses": {
                "200": content("The answer", (self.reply)(replies)),
                "default": { "$ref": "#/components/responses/Problem" },
            },
        });
        let request = (self.request)(requests);
        if let Kind::Action = self.kind {
            operation["requestBody"] = content("The request", request);
            operation["requestBody"]["required"] = true.into();
            return json!({ "post": operation });
        }
        operation["parameters"] = parameters(request.as_value());
        json!({ "get": operation })
    }
}

fn content(description: &str, schema: Schema) -> Value {
    json!({ "description": description, "content": { "application/json": { "schema": schema } } })
}

/// Each member of a query's type is one parameter. It is left out, never `null`.
fn parameters(query: &Value) -> Value {
    let parameter = |(name, member): (&String, &Value)| {
        let mut schema = member.pointer("/anyOf/0").unwrap_or(member).clone();
        if let Some(only) = schema.pointer("/type/0").cloned() {
            schema["type"] = only;
        }
        let required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        json!({ "name": name, "in": "query", "required": required, "description": member["description"], "schema": schema })
    };
    query["properties"].as_object().into_iter().flatten().map(parameter).collect()
}

fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(query.as_bytes()))
        .map_err(|cause| Problem::new(Code::Malformed, format_args!("the query can't be read: {cause}")))
}

fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let malformed =
        |cause: String| Problem::new(Code::Malformed, format_args!("the body can't be read: {cause}"));
    let mut json =
        serde_json::Deserializer::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let asked = serde_path_to_error::deserialize(&mut json).map_err(|cause| malformed(cause.to_string()))?;
    json.end().map(|()| asked).map_err(|cause| malformed(cause.to_string()))
}

async fn read_body(mut request: Request, limit: u64) -> Result<Bytes> {
    let headers = std::mem::take(request.headers_mut());
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let too_large = || {
        Problem::new(
            Code::TooLarge,
            format_args!("the body is larger than the payload limit of {limit} bytes"),
        )
    };
    if !text(header::CONTENT_TYPE)
        .split(';')
        .next()
        .is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json"))
    {
        return Err(Problem::new(Code::NotJson, "the body needs `Content-Type: application/json`"));
    } else if text(header::CONTENT_LENGTH).parse().is_ok_and(|length: u64| length > limit) {
        return Err(too_large());
    }
    DefaultBodyLimit::max(limit.try_into().unwrap_or(usize::MAX)).apply(&mut request);
    Bytes::from_request(request, &()).await.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Problem::new(Code::Malformed, "the body ended early"),
    })
}

pub fn reply(answer: &impl Serialize) -> Response {
    json(serde_json::to_vec(answer).expect("a display type has a JSON form"))
}

pub fn json(body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body.into()).into_response()
}
