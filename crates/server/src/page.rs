//! The page's files, which are part of the binary. They hold no data, so they need no token.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use whodid::Ledger;

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/", $name), $kind, include_str!(concat!("../page/", $name)))),+),+]
    };
}

const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "text/css; charset=utf-8": "theme.css", "layout.css", "sessions.css", "files.css", "opened.css",
        "timeline.css", "drawer.css";
    "image/svg+xml": "icon.svg";
    "text/javascript; charset=utf-8": "main.js", "dom.js", "place.js", "queries.js", "words.js", "parts.js",
        "paging.js", "sessions.js", "summary.js", "files.js", "opened.js", "diff.js", "calls.js",
        "timeline.js", "drawer.js", "keys.js";
};

pub fn router() -> Router<Ledger> {
    FILES.iter().fold(Router::new(), |router, &(path, kind, text)| {
        let path = path.strip_suffix("index.html").unwrap_or(path);
        router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
