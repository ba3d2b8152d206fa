//! Answers MCP requests, the same way on every transport.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, DiscoverResult, GetPromptRequestParams, GetPromptResponse, Implementation,
    InitializeRequestParams, InitializeResult, ListPromptsResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
    SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio_util::sync::CancellationToken;

use super::binding::{self, Binding};
use super::changes::{self, Announcer};
use super::http_sessions::HttpSessions;
use super::socket::Connection;
use super::{Server, internal_error, prompts, resources, tool_calls};
use crate::session::{Call, Client};
use crate::tools::{self, Reply};

type Request = RequestContext<RoleServer>;

/// How long a greeting or a listing waits for a REPL to name its project. A call waits as long as the pool does.
const LISTING_PATIENCE: Duration = Duration::from_millis(400);

pub enum Transport {
    Socket(Connection),
    Http(Arc<HttpSessions>),
}

/// One for each socket connection, HTTP session or stateless HTTP request.
pub struct Handler {
    server: Server,
    transport: Transport,
    binding: Binding,
    announcer: Announcer,
}

impl Handler {
    pub fn new(server: Server, transport: Transport) -> Self {
        Self { server, transport, binding: Binding::default(), announcer: Announcer::default() }
    }

    /// The session as the client opened it, which under `:not-cwd` is not yet the one that serves it.
    async fn opened(&self, request: &Request) -> Result<Arc<Client>> {
        let shared = &self.server.shared;
        let name = || request.client_info().map_or("client".into(), |info| crate::base::text::shorten(&info.name, 60));
        let opened = match &self.transport {
            Transport::Socket(connection) => self.binding.session(shared, async { connection.client(name()) }).await?,
            Transport::Http(sessions) => {
                let parts: &Parts = request.extensions.get().context("the request has no HTTP part")?;
                if super::http_sessions::id_of(&parts.headers).is_none() {
                    return sessions.stateless(parts, name()).await;
                }
                self.binding.session(shared, async { sessions.client(parts, name()).await }).await?
            }
        };
        if request.protocol_version().is_none_or(|version| version.has_initialize()) {
            self.announcer.serve(&opened, &request.peer);
        }
        Ok(opened)
    }

    async fn session(&self, request: &Request) -> Result<Arc<Client>> {
        self.opened(request).await?.follow(LISTING_PATIENCE).await
    }

    async fn call(&self, request: &Request) -> Result<Call> {
        self.binding.await_roots().await;
        let session = self.opened(request).await?.follow(Duration::MAX).await?;
        let own = request.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<super::http::Departure>());
        Ok(Call { abandoned: own.map_or(self.departure(), |own| &own.0).clone(), ..Call::new(session)? })
    }

    /// Fires when answers can no longer reach the client.
    fn departure(&self) -> &CancellationToken {
        match &self.transport {
            Transport::Socket(connection) => &connection.closed,
            Transport::Http(_) => &self.server.closing,
        }
    }

    /// A session that cannot be opened still connects, so that each call can say what is wrong.
    async fn describe(&self, request: &Request) -> ServerConfig {
        let mut info = self.get_info();
        info.instructions = match self.session(request).await.and_then(|client| client.config()) {
            Ok(config) => config.instructions.clone(),
            Err(error) => Some(format!("No tool works until the user fixes this: {error:#}")),
        };
        info
    }

    async fn run_tool(&self, params: CallToolRequestParams, request: &Request) -> Result<Reply> {
        let call = self.call(request).await?;
        let reply = match tools::find(&params.name, &call.client, &call.config) {
            Ok(tool) => {
                let running = self.server.calls.track_future(tool.call(params.arguments.unwrap_or_default(), &call));
                tool_calls::attend(running, &call, request).await
            }
            Err(refusal) => Reply::error(refusal.to_string()),
        };
        Ok(tool_calls::with_config_problem(reply, &call))
    }

    async fn learn_roots(&self, notice: &NotificationContext<RoleServer>) {
        if let (Some(root), Transport::Http(sessions), Some(parts)) =
            (self.binding.ask_for_roots(&notice.peer).await, &self.transport, notice.extensions.get())
        {
            sessions.remember_root(parts, &root);
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe()
            .build();
        ServerConfig::new(capabilities).with_server_info(Implementation::new("clojure-server", crate::VERSION))
    }

    async fn initialize(
        &self,
        params: InitializeRequestParams,
        request: Request,
    ) -> Result<InitializeResult, ErrorData> {
        request.peer.set_peer_info(params.clone());
        let mut result = self.negotiate_initialize(&params)?;
        result.instructions = self.describe(&request).await.instructions;
        Ok(result)
    }

    async fn discover(&self, request: Request) -> Result<DiscoverResult, ErrorData> {
        let versions = self.supported_protocol_versions().into_owned();
        Ok(DiscoverResult::from_server_info(versions, self.describe(&request).await))
    }

    async fn on_initialized(&self, notice: NotificationContext<RoleServer>) {
        if matches!(&self.transport, Transport::Socket(connection) if connection.hello.reconnecting) {
            tokio::join!(self.learn_roots(&notice), binding::announce_new_lists(&notice.peer));
        } else {
            self.learn_roots(&notice).await;
            if let Some(Ok(call)) = self.binding.bound().await.map(Call::new) {
                crate::session::repl_choice::prestart(&call).await;
            }
        }
    }

    async fn on_roots_list_changed(&self, notice: NotificationContext<RoleServer>) {
        self.learn_roots(&notice).await;
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        // With no config every call fails, yet only a listed tool can say why.
        let offered = |client: Arc<Client>| tools::offered(&client, &client.config().unwrap_or_default());
        let listed = self.session(&request).await.map_or_else(|_| tools::built_in().to_vec(), offered);
        Ok(ListToolsResult::with_all_items(listed.iter().map(|tool| tool_calls::listing(tool)).collect()))
    }

    async fn call_tool(&self, params: CallToolRequestParams, request: Request) -> Result<CallToolResponse, ErrorData> {
        let reply = self.run_tool(params, &request).await.unwrap_or_else(|error| Reply::error(format!("{error:#}")));
        Ok(tool_calls::result(reply).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListPromptsResult, ErrorData> {
        let config = self.session(&request).await.and_then(|client| client.config());
        let offered = config.map(|config| crate::tools::prompts::offered(&config)).unwrap_or_default();
        Ok(ListPromptsResult::with_all_items(offered.iter().map(prompts::listing).collect()))
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        request: Request,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(prompts::get(params, &self.call(&request).await.map_err(internal_error)?).await?.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListResourcesResult, ErrorData> {
        let session = self.session(&request).await;
        let offered = session.and_then(|client| Ok(crate::tools::resources::offered(&client, &*client.config()?)));
        Ok(ListResourcesResult::with_all_items(offered.unwrap_or_default().iter().map(resources::listing).collect()))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        request: Request,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(resources::read(&params.uri, &self.call(&request).await.map_err(internal_error)?).await?.into())
    }

    async fn subscribe(&self, params: SubscribeRequestParams, request: Request) -> Result<(), ErrorData> {
        let session = self.session(&request).await.map_err(internal_error)?;
        self.announcer.subscribe(&session, params.uri).await.map_err(internal_error)
    }

    async fn unsubscribe(&self, params: UnsubscribeRequestParams, _: Request) -> Result<(), ErrorData> {
        self.announcer.unsubscribe(&params.uri);
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(changes::accepted(requested))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let opened = self.opened(context.request_context()).await.map_err(internal_error)?;
        tokio::select! {
            () = changes::listen(&opened, &context) => {}
            () = context.cancelled() => {}
            () = self.departure().cancelled() => {}
        }
        Ok(())
    }
}
