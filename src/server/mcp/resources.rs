//! Resources in MCP's terms.

use base64::Engine;
use rmcp::ErrorData;
use rmcp::model::{ReadResourceResult, Resource, ResourceContents};
use serde_json::json;

use crate::session::{Call, Client};
use crate::tools::resources::{self, Contents};

/// This blocks.
pub fn list(client: &Client) -> anyhow::Result<Vec<Resource>> {
    let listing = |resource: resources::Resource| {
        Resource::new(resource.uri, resource.name)
            .with_description(resource.description)
            .with_mime_type(resource.mime_type)
    };
    Ok(resources::offered(client, &*client.config()?).into_iter().map(listing).collect())
}

pub async fn read(uri: &str, offered: &[resources::Resource], call: &Call) -> Result<ReadResourceResult, ErrorData> {
    let Some(resource) = offered.iter().find(|resource| resource.uri == uri) else {
        let message = format!("There is no resource at {}.", crate::base::text::shorten(uri, 200));
        return Err(ErrorData::resource_not_found(message, Some(json!({"uri": uri}))));
    };
    let contents = match resource.read(call).await.map_err(super::internal_error)? {
        Contents::Text(text) => ResourceContents::text(text, uri),
        Contents::Bytes(bytes) => ResourceContents::blob(base64::prelude::BASE64_STANDARD.encode(bytes), uri),
    };
    Ok(ReadResourceResult::new(vec![contents.with_mime_type(&resource.mime_type)]))
}
