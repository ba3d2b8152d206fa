//! Serves the page's files and its one endpoint, to this user's own connections and the page's own origin.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::Listener;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::{Page, actions, views};
use crate::base::blocking;
use crate::os::platform::is_own_connection;

const MAX_REQUEST_BYTES: usize = 64 << 10;

/// Each file has its path, its type and its text.
const FILES: [(&str, &str, &str); 13] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("/style.css", "text/css", include_str!("assets/style.css")),
    ("/main.js", "text/javascript", include_str!("assets/main.js")),
    ("/daemon.js", "text/javascript", include_str!("assets/daemon.js")),
    ("/dom.js", "text/javascript", include_str!("assets/dom.js")),
    ("/entry.js", "text/javascript", include_str!("assets/entry.js")),
    ("/feed.js", "text/javascript", include_str!("assets/feed.js")),
    ("/flame.js", "text/javascript", include_str!("assets/flame.js")),
    ("/report.js", "text/javascript", include_str!("assets/report.js")),
    ("/taps.js", "text/javascript", include_str!("assets/taps.js")),
    ("/pool.js", "text/javascript", include_str!("assets/pool.js")),
    ("/value.js", "text/javascript", include_str!("assets/value.js")),
];

/// With no policy for trusted types, the browser refuses to make markup of any string.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn serve(page: Arc<Page>, listener: TcpListener) -> io::Result<()> {
    let mut router =
        axum::Router::new().route("/enter", post(enter)).route("/view", post(view)).route("/act", post(act));
    for (path, kind, text) in FILES {
        router = router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }));
    }
    let router = router.layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES)).layer(from_fn_with_state(page.clone(), guard));
    axum::serve(OwnConnections(listener), router.with_state(page)).await
}

/// This hangs up on other users. They can read the link in the list of processes while a browser is being started.
struct OwnConnections(TcpListener);

impl Listener for OwnConnections {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            let Ok(ours) = stream.local_addr() else { continue };
            // The kernel's table can skip a row when it changes while it is read.
            if blocking(move || Ok((0..2).any(|_| is_own_connection(peer, ours)))).await.unwrap_or(false) {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

async fn guard(State(page): State<Arc<Page>>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_own_host = ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", page.port()));
    let is_own_origin = request.headers().get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"));
    let mut response = if is_own_host && is_own_origin {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "Only the page itself may ask. `clj-mcp ui` opens it.\n").into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn enter(State(page): State<Arc<Page>>, headers: HeaderMap) -> Response {
    match page.access.trade(secret(&headers), page.port()).transpose() {
        Some(key) => respond(key.map(|key| json!({"key": key}))),
        None => refuse(),
    }
}

async fn view(State(page): State<Arc<Page>>, headers: HeaderMap, body: Bytes) -> Response {
    let Some(pass) = page.access.admit(secret(&headers)) else { return refuse() };
    respond(async { views::answer(&page, &pass, serde_json::from_slice(&body)?).await }.await)
}

async fn act(State(page): State<Arc<Page>>, headers: HeaderMap, body: Bytes) -> Response {
    let Some(pass) = page.access.admit(secret(&headers)) else { return refuse() };
    // It is a task of its own, so that closing the tab cuts no restart short.
    let acting =
        page.calls.clone().spawn(async move { actions::run(&page, pass, serde_json::from_slice(&body)?).await });
    respond(async { Ok(json!({"message": acting.await??})) }.await)
}

fn secret(headers: &HeaderMap) -> &str {
    let offered = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    offered.unwrap_or_default()
}

fn refuse() -> Response {
    (StatusCode::UNAUTHORIZED, "Run `clj-mcp ui` for a new link.\n").into_response()
}

fn respond(outcome: Result<Value>) -> Response {
    let answer = outcome.unwrap_or_else(|error| json!({"error": format!("{error:#}")}));
    ([(header::CONTENT_TYPE, "application/json")], answer.to_string()).into_response()
}
