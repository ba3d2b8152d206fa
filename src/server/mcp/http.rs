//! Streamable HTTP on loopback. A request needs the token, a local `Host`, and no foreign `Origin`.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use futures::StreamExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::compat::{self, Fix};
use super::handler::{Handler, Transport};
use super::http_sessions::{self, StoredSessions};
use super::stateless::{Peer, StatelessClients};
use crate::base::{in_background, wire::MAX_MESSAGE_BYTES};
use crate::os::home::{self, Home};
use crate::server::Daemon;

pub const PATH: &str = "/mcp";
const HEADER_DELAY: Duration = Duration::from_millis(50);

/// Fires when a request's answer can no longer reach its client.
#[derive(Clone)]
pub struct Departure(pub CancellationToken);

struct Endpoint {
    daemon: Arc<Daemon>,
    service: StreamableHttpService<Handler, LocalSessionManager>,
    token: String,
}

/// Gives the listener, and the token that it will ask for.
pub async fn listen(home: &Home, port: u16) -> Result<(TcpListener, String)> {
    let token = token(home)?;
    let refusal = || format!("cannot listen on 127.0.0.1:{port} (CLJ_MCP_HTTP_PORT picks another port)");
    Ok((TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.with_context(refusal)?, token))
}

/// The token is made once, so that editors' settings stay good.
fn token(home: &Home) -> Result<String> {
    let stored = std::fs::read_to_string(home.token_file()).unwrap_or_default();
    if !stored.trim().is_empty() {
        return Ok(stored.trim().into());
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).context("no randomness for a token")?;
    let token = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(random);
    home::write_private(&home.token_file(), token.as_bytes())?;
    Ok(token)
}

pub async fn serve(daemon: Arc<Daemon>, listener: TcpListener, token: String) -> std::io::Result<()> {
    let port = listener.local_addr()?.port();
    let stateless = Arc::new(StatelessClients::default());
    in_background(stateless.clone().drop_idle());
    let mut config = StreamableHttpServerConfig::default()
        .with_allowed_origins(["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{port}")))
        .enforce_origin_validation()
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .with_cancellation_token(daemon.closing.clone());
    config.session_store = Some(Arc::new(StoredSessions(daemon.shared.clone())));
    let for_handlers = daemon.clone();
    let handlers = move || Ok(Handler::new(for_handlers.clone(), Transport::Http(stateless.clone())));
    let mut manager = LocalSessionManager::default();
    // rmcp keeps each answer for a minute and scans them all at every message, in case a stream is resumed.
    // A loopback stream breaks only when its client leaves, and `repl_output` serves the next one.
    manager.session_config.completed_cache_ttl = Duration::ZERO;
    manager.session_config.sse_retry = None;
    let service = StreamableHttpService::new(handlers, Arc::new(manager), config);
    let endpoint = Arc::new(Endpoint { daemon, service, token });
    let router = axum::Router::new().route(PATH, axum::routing::any(answer)).with_state(endpoint);
    axum::serve(listener, router.into_make_service_with_connect_info::<Peer>()).await
}

async fn answer(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    if !has_token(&request, &endpoint.token) {
        let advice = "Send `Authorization: Bearer <token>`. `clj-mcp status` names the file that holds it.\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    }
    let session = http_sessions::id_of(request.headers()).map(String::from);
    let is_stream = request.method() == Method::GET;
    let (mut parts, body) = request.into_parts();
    // A stateless client that hangs up cancels its call. One with a session merely leaves it.
    let departure = endpoint.daemon.closing.child_token();
    if session.is_some() {
        parts.extensions.insert(Departure(departure.clone()));
    }
    let departure = departure.drop_guard();
    let Ok(mut body) = axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await else {
        let refusal = format!("The message is over the limit of {} MiB, so it was not run.\n", MAX_MESSAGE_BYTES >> 20);
        return (StatusCode::PAYLOAD_TOO_LARGE, refusal).into_response();
    };
    match compat::fix_request(&body) {
        Some(Fix::Request(fixed)) => body = fixed.into(),
        Some(Fix::Answer(answer)) if !parts.headers.contains_key("mcp-protocol-version") => {
            return ([(header::CONTENT_TYPE, "application/json")], answer.to_string()).into_response();
        }
        _ => {}
    }
    let response = endpoint.service.handle(Request::from_parts(parts, Body::from(body))).await.into_response();
    match session {
        Some(id) if is_stream && response.status().is_success() => {
            holding(response, endpoint.daemon.shared.sessions.presences.open_stream(&id))
        }
        Some(_) if !response.body().is_end_stream() => holding(with_first_event(response).await, departure),
        _ => response,
    }
}

/// Holds the headers back briefly, so that a quick answer goes out with them in one write.
async fn with_first_event(response: Response) -> Response {
    let (head, body) = response.into_parts();
    let mut events = body.into_data_stream().fuse();
    let first = tokio::time::timeout(HEADER_DELAY, events.next()).await.ok().flatten();
    Response::from_parts(head, Body::from_stream(futures::stream::iter(first).chain(events)))
}

/// Keeps a guard for as long as the client reads the response.
fn holding(response: Response, guard: impl Send + 'static) -> Response {
    response.map(|body| Body::from_stream(body.into_data_stream().inspect(move |_| _ = &guard)))
}

fn has_token(request: &Request, token: &str) -> bool {
    let offered = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    // Comparing digests keeps the time taken from telling how much of the token was right.
    offered.is_some_and(|(scheme, offered)| {
        scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(offered.trim()) == Sha256::digest(token)
    })
}
