//! An MCP client of any Streamable HTTP server, for `clj-mcp call --url`.
//!
//! It runs in `clj-mcpd`, which has HTTP and TLS anyway, so that every shim is spared them.

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};

use crate::base::wire::RemoteRequest;

pub async fn request(RemoteRequest { url, token, call }: RemoteRequest) -> Result<Value> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.auth_header = token;
    let connecting = ().serve(StreamableHttpClientTransport::from_config(config));
    let server = connecting.await.with_context(|| format!("cannot connect to {url}"))?;
    let result = match call {
        Some(params) => json!(server.call_tool(serde_json::from_value(params)?).await?),
        None => json!({"tools": server.list_all_tools().await?}),
    };
    let _ = server.cancel().await;
    Ok(result)
}
