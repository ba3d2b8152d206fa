//! Bounds the size of a model's answer.
//!
//! genai reads a whole response into memory, and has no hook for that. So it talks to this relay, on a socket in the
//! private state folder, and the relay talks to the provider.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_LENGTH, HOST, HeaderMap, TRANSFER_ENCODING};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::os::socket::LocalListener;

/// This counts the bytes after they are unpacked.
pub const MAX_RESPONSE_BYTES: usize = 16 << 20;
pub const URL: &str = "http://relay/";

/// Why the provider's answer was not passed on.
pub enum Fault {
    Http(reqwest::Error),
    TooLarge,
}

/// It serves one request at a time, for as long as it is held.
pub struct Relay {
    provider: Arc<Provider>,
    socket: tempfile::TempPath,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

struct Provider {
    http: reqwest::Client,
    url: Url,
    fault: Mutex<Option<Fault>>,
}

impl Relay {
    pub fn open(http: reqwest::Client, url: Url, private_folder: &Path) -> Result<Self> {
        let bound = tempfile::Builder::new().prefix("relay-").make_in(private_folder, |path| LocalListener::bind(path));
        let (listener, socket) = bound.context("cannot make a socket in the state folder")?.into_parts();
        let provider = Arc::new(Provider { http, url, fault: Mutex::default() });
        let router = axum::Router::new().fallback(forward).layer(DefaultBodyLimit::disable());
        let serving = axum::serve(listener, router.with_state(provider.clone())).into_future();
        Ok(Self { provider, socket, _serving: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }

    /// A client whose requests all come here.
    pub fn client(&self) -> Result<reqwest::Client> {
        let client = reqwest::Client::builder().unix_socket(self.socket.to_path_buf()).no_proxy().tls_certs_only([]);
        Ok(client.redirect(reqwest::redirect::Policy::none()).build()?)
    }

    pub fn take_fault(&self) -> Option<Fault> {
        self.provider.fault.lock().take()
    }
}

async fn forward(State(provider): State<Arc<Provider>>, headers: HeaderMap, body: Bytes) -> Response {
    provider.exchange(headers, body).await.unwrap_or_else(|fault| {
        *provider.fault.lock() = Some(fault);
        StatusCode::BAD_GATEWAY.into_response()
    })
}

impl Provider {
    async fn exchange(&self, headers: HeaderMap, body: Bytes) -> Result<Response, Fault> {
        let request = self.http.post(self.url.clone()).headers(end_to_end(headers)).body(body);
        let mut response = request.send().await.map_err(Fault::Http)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(Fault::Http)? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(Fault::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), end_to_end(response.headers().clone()), body).into_response())
    }
}

/// Drops the headers that describe only one leg of the way.
fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in [HOST, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, ACCEPT_ENCODING] {
        headers.remove(name);
    }
    headers
}
