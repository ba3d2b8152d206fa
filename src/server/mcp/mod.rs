//! MCP over the socket and over HTTP: authentication, finding the session, and handing calls to the registry.
//!
//! This is the only server code that names `rmcp`. It knows nothing of Clojure.

mod changes;
mod compat;
mod handler;
pub mod http;
mod http_sessions;
mod prompts;
pub mod remote;
mod resources;
mod roots;
pub mod socket;
mod stateless;
mod tool_calls;

fn internal_error(error: anyhow::Error) -> rmcp::ErrorData {
    rmcp::ErrorData::internal_error(format!("{error:#}"), None)
}
