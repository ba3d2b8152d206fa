//! Tools in MCP's terms: listings, results, progress and cancellation.

use std::time::Duration;

use base64::Engine;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam, Tool, ToolAnnotations};
use rmcp::service::RequestContext;

use crate::server::offered_tools;
use crate::session::{Call, Client};
use crate::tools::{Definition, Hints, Reply};

/// Clients give up on a silent call, often after a minute.
const HEARTBEAT: Duration = Duration::from_secs(3);
/// Claude Desktop gives this as its name.
const CLAUDE_DESKTOP: &str = "claude-ai";
const MAX_DESKTOP_IMAGE_BYTES: usize = 730 << 10;

/// With no config every call fails, yet only a listed tool can say why. This blocks.
pub fn list(client: &Client) -> anyhow::Result<Vec<Tool>> {
    Ok(offered_tools::offered(client, &client.config().unwrap_or_default()).iter().map(|tool| listing(tool)).collect())
}

pub fn listing(tool: &Definition) -> Tool {
    let Hints { read_only, destructive, idempotent, open_world } = tool.hints;
    let mut listing = Tool::new(tool.name.clone(), tool.description.clone(), tool.schema.clone());
    listing.title = Some(tool.title.clone()).filter(|title| !title.is_empty());
    if read_only.or(destructive).or(idempotent).or(open_world).is_some() {
        listing.annotations = Some(ToolAnnotations::from_raw(None, read_only, destructive, idempotent, open_world));
    }
    listing
}

pub fn result(reply: Reply) -> CallToolResult {
    let text = (reply.image.is_none() || !reply.text.is_empty()).then(|| ContentBlock::text(reply.text));
    let image =
        reply.image.map(|(kind, bytes)| ContentBlock::image(base64::prelude::BASE64_STANDARD.encode(bytes), kind));
    let content = text.into_iter().chain(image).collect();
    let mut result = if reply.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = reply.structured;
    result
}

/// Claude Desktop drops a whole result that is over 1 MB, which an image makes a third larger than itself.
pub fn fit_for_client(mut reply: Reply, client: &Client) -> Reply {
    let is_too_large = |(_, bytes): &mut (String, Vec<u8>)| bytes.len() > MAX_DESKTOP_IMAGE_BYTES;
    if client.identity.name == CLAUDE_DESKTOP && reply.image.take_if(is_too_large).is_some() {
        let limit = MAX_DESKTOP_IMAGE_BYTES >> 10;
        let note = format!("The image is not shown: this client takes at most {limit} KiB. Scale it down first.");
        (reply.is_error, reply.text) =
            (reply.is_error || reply.text.is_empty(), format!("{}\n{note}", reply.text).trim_start().into());
    }
    reply
}

/// Tells of a config file that has broken: once, and again with each error that it may explain.
pub fn with_config_problem(mut reply: Reply, call: &Call) -> Reply {
    let (problem, is_text) = (call.config.problem.as_deref(), reply.image.is_none() && reply.structured.is_none());
    let is_due = is_text && (call.client.config_source().mark_reported(problem) || reply.is_error);
    if let Some(problem) = problem.filter(|_| is_due) {
        reply.text += &format!("\n;; A config file is broken, so its last good version is in force. {problem}");
    }
    reply
}

/// Awaits a running tool, passing its progress to the client and the client's cancellation to it.
pub async fn attend(running: impl Future<Output = Reply>, call: &Call, request: &RequestContext<RoleServer>) -> Reply {
    let cancellation = async {
        tokio::select! {
            () = request.ct.cancelled() => {}
            () = report_progress(call, request) => {}
        }
        if !call.abandoned.is_cancelled() {
            call.job.cancel.cancel();
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        reply = running => reply,
        never = cancellation => never,
    }
}

async fn report_progress(call: &Call, request: &RequestContext<RoleServer>) {
    let Some(token) = request.meta.get_progress_token() else { return std::future::pending().await };
    let mut messages = call.job.progress.subscribe();
    for step in 1u32.. {
        let _ = tokio::time::timeout(HEARTBEAT, messages.changed()).await;
        let mut progress = ProgressNotificationParam::new(token.clone(), step.into());
        progress.message = Some(messages.borrow_and_update().clone()).filter(|message| !message.is_empty());
        let _ = request.peer.notify_progress(progress).await;
    }
}
