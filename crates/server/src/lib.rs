//! The ledger over HTTP and JSON, and the page that shows it.
//!
//! ```no_run
//! use whodid_server::{Door, Token, router};
//!
//! # async fn serve(ledger: whodid::Ledger) -> std::io::Result<()> {
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! let (port, page) = (listener.local_addr()?.port(), Token::new()?);
//! println!("http://127.0.0.1:{port}/#token={}", page.as_str());
//! whodid_server::serve(listener, router(ledger, Door::Loopback { port, page, host: None })).await
//! # }
//! ```

mod access;
mod catalog;
mod page;
mod problem;
mod routes;
mod schema;
mod wire;

pub use access::{Door, Token};
pub use axum::serve;
pub use routes::GENERATIONS;

use axum::{Router, http::Uri, middleware, routing::get};
use problem::{Code, Problem};
use std::sync::{Arc, LazyLock};
use whodid::{Ledger, Name};

/// The protocol and the page, for requests that come in by `door`.
pub fn router(ledger: Ledger, door: Door) -> Router {
    static DESCRIPTION: LazyLock<String> = LazyLock::new(openapi);
    let describe = get(async || catalog::json(DESCRIPTION.as_str()))
        .route_layer(middleware::from_fn_with_state(access::Need::Reader, access::require));
    routes::catalog()
        .into_router()
        .route("/openapi.json", describe)
        .merge(page::router())
        .fallback(async |uri: Uri| {
            Problem::new(
                Code::NoRoute,
                format_args!("{} is no route; /openapi.json lists them", Name::new(uri.path())),
            )
        })
        .method_not_allowed_fallback(async || Problem::new(Code::Method, "the route takes another method"))
        .layer(middleware::from_fn_with_state(Arc::new(door), access::admit))
        .with_state(ledger)
}

/// The OpenAPI description of the protocol, as `/openapi.json` gives it.
pub fn openapi() -> String {
    format!("{:#}\n", routes::catalog().describe())
}
