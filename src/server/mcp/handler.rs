//! Answers MCP requests, the same way on every transport.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use axum::extract::ConnectInfo;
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

use super::changes::{self, Announcer};
use super::http::Departure;
use super::roots::Roots;
use super::socket::Connection;
use super::stateless::{Peer, StatelessClient, StatelessClients};
use super::{http_sessions, internal_error, prompts, resources, tool_calls};
use crate::base::{blocking, text};
use crate::server::{Daemon, instructions, offered_tools};
use crate::session::{Binding, Call, Client, Presence, repl_choice};
use crate::tools::{self, Reply};

type Request = RequestContext<RoleServer>;
/// Every list fits one page.
type Page = Option<PaginatedRequestParams>;
type Answer<T> = Result<T, ErrorData>;

/// How long a greeting or a listing waits for a REPL to name its project. A call waits as long as the pool does.
const LISTING_TIMEOUT: Duration = Duration::from_millis(400);

pub enum Transport {
    Socket(Connection),
    Http(Arc<StatelessClients>),
}

/// One for each socket connection, HTTP session or stateless HTTP request.
pub struct Handler {
    daemon: Arc<Daemon>,
    transport: Transport,
    binding: Arc<Binding>,
    roots: Roots,
    announcer: Announcer,
    /// This is when the client was last told that we listen for changes.
    listening_since: parking_lot::Mutex<SystemTime>,
    presence: OnceLock<Arc<Presence>>,
}

fn client_name(request: &Request) -> String {
    request.client_info().map_or("client".into(), |info| text::shorten(&info.name, 60))
}

impl Handler {
    pub fn new(daemon: Arc<Daemon>, transport: Transport) -> Self {
        Self {
            binding: Arc::new(Binding::new(&daemon.shared)),
            daemon,
            transport,
            roots: Roots::default(),
            announcer: Announcer::default(),
            listening_since: SystemTime::now().into(),
            presence: OnceLock::new(),
        }
    }

    /// This gives `None` for a request that belongs to a connection or to an HTTP session.
    fn stateless(&self, request: &Request) -> Option<Arc<StatelessClient>> {
        let Transport::Http(clients) = &self.transport else { return None };
        let parts = request.extensions.get::<Parts>().filter(|parts| http_sessions::id_of(&parts.headers).is_none())?;
        Some(clients.get(&self.daemon.shared, parts.uri.query().unwrap_or_default(), &client_name(request)))
    }

    async fn client(&self, request: &Request, timeout: Duration) -> Result<Arc<Client>> {
        let (shared, parts) = (&self.daemon.shared, request.extensions.get::<Parts>());
        let identity = async {
            match &self.transport {
                Transport::Socket(connection) => connection.identity(client_name(request)),
                Transport::Http(_) => {
                    let parts = parts.context("the request has no HTTP part")?;
                    http_sessions::identity(shared, parts, client_name(request)).await
                }
            }
        };
        if let Some(stateless) = self.stateless(request) {
            return stateless.binding.client(identity, timeout).await;
        }
        if let Some(id) = parts.and_then(|parts| http_sessions::id_of(&parts.headers)) {
            let _ = self.presence.set(shared.sessions.presences.arrive(id));
        }
        let client = self.binding.client(identity, timeout).await?;
        if request.protocol_version().is_none_or(|version| version.has_initialize()) {
            self.announcer.serve(&self.binding, &request.peer).await;
        }
        Ok(client)
    }

    /// Makes a greeting or a listing, off the async thread.
    async fn look<T: Send + 'static>(&self, request: &Request, look: fn(&Client) -> Result<T>) -> Result<T> {
        let client = self.client(request, LISTING_TIMEOUT).await?;
        blocking(move || look(&client)).await
    }

    /// Begins a call. `find` blocks too, so it shares the one trip off the async thread.
    async fn call<T: Send + 'static>(
        &self,
        request: &Request,
        find: impl FnOnce(&Call) -> T + Send + 'static,
    ) -> Result<(Call, T)> {
        self.roots.await_answer().await;
        let client = self.client(request, Duration::MAX).await?;
        let (found, mut call) = blocking(move || Call::new(client).map(|call| (find(&call), call))).await?;
        let http = request.extensions.get::<Parts>().map(|parts| &parts.extensions);
        call.abandoned = http.and_then(|http| http.get::<Departure>()).map_or(self.departure(), |own| &own.0).clone();
        if let Some(stateless) = self.stateless(request)
            && let Some(ConnectInfo(peer)) = http.and_then(|http| http.get::<ConnectInfo<Peer>>())
        {
            call.reads = stateless.reads_of(peer).await;
        }
        Ok((call, found))
    }

    /// Fires when answers can no longer reach the client.
    fn departure(&self) -> &CancellationToken {
        match &self.transport {
            Transport::Socket(connection) => &connection.closed,
            Transport::Http(_) => &self.daemon.closing,
        }
    }

    /// A client that cannot be opened still connects, so that each call can say what is wrong.
    async fn describe(&self, request: &Request) -> ServerConfig {
        let mut info = self.get_info();
        info.instructions = match self.look(request, instructions::for_client).await {
            Ok(instructions) => instructions,
            // The error may quote a clone's config, which must not pass for our instructions.
            Err(_) => {
                Some("No tool works until the user fixes this client's config. Any call says what is wrong.".into())
            }
        };
        info
    }

    async fn run_tool(&self, params: CallToolRequestParams, request: &Request) -> Result<Reply> {
        let find = move |call: &Call| offered_tools::find(&params.name, &call.client, &call.config);
        let (call, found) = self.call(request, find).await?;
        let reply = match found {
            Ok(tool) => {
                let running = self.daemon.calls.track_future(tool.call(params.arguments.unwrap_or_default(), &call));
                tool_calls::attend(running, &call, request).await
            }
            Err(refusal) => Reply::error(refusal.to_string()),
        };
        Ok(tool_calls::with_config_problem(tool_calls::fit_for_client(reply, &call.client), &call))
    }

    async fn learn_roots(&self, notice: &NotificationContext<RoleServer>) {
        let root = self.roots.ask(&notice.peer, &self.binding).await;
        let id = notice.extensions.get::<Parts>().and_then(|parts| http_sessions::id_of(&parts.headers));
        if let (Some(root), Some(id)) = (root, id) {
            let _ = self.daemon.shared.store.set_http_session_root(id.into(), root.to_string_lossy().into()).await;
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

    async fn initialize(&self, params: InitializeRequestParams, request: Request) -> Answer<InitializeResult> {
        request.peer.set_peer_info(params.clone());
        let mut result = self.negotiate_initialize(&params)?;
        result.instructions = self.describe(&request).await.instructions;
        Ok(result)
    }

    async fn discover(&self, request: Request) -> Answer<DiscoverResult> {
        let versions = self.supported_protocol_versions().into_owned();
        Ok(DiscoverResult::from_server_info(versions, self.describe(&request).await))
    }

    async fn on_initialized(&self, notice: NotificationContext<RoleServer>) {
        if matches!(&self.transport, Transport::Socket(connection) if connection.hello.reconnecting) {
            tokio::join!(self.learn_roots(&notice), changes::announce_new_lists(&notice.peer));
        } else {
            self.learn_roots(&notice).await;
            if let Some(client) = self.binding.current()
                && let Ok(call) = Call::begin(client).await
            {
                repl_choice::prestart(&call).await;
            }
        }
    }

    async fn on_roots_list_changed(&self, notice: NotificationContext<RoleServer>) {
        self.learn_roots(&notice).await;
    }

    async fn list_tools(&self, _: Page, request: Request) -> Answer<ListToolsResult> {
        let built_in = |_| tools::built_in().iter().map(|tool| tool_calls::listing(tool)).collect();
        Ok(ListToolsResult::with_all_items(self.look(&request, tool_calls::list).await.unwrap_or_else(built_in)))
    }

    async fn call_tool(&self, params: CallToolRequestParams, request: Request) -> Answer<CallToolResponse> {
        let reply = self.run_tool(params, &request).await.unwrap_or_else(|error| Reply::error(format!("{error:#}")));
        Ok(tool_calls::result(reply).into())
    }

    async fn list_prompts(&self, _: Page, request: Request) -> Answer<ListPromptsResult> {
        Ok(ListPromptsResult::with_all_items(self.look(&request, prompts::list).await.unwrap_or_default()))
    }

    async fn get_prompt(&self, params: GetPromptRequestParams, request: Request) -> Answer<GetPromptResponse> {
        let offered = |call: &Call| tools::prompts::offered(&call.config);
        let (call, offered) = self.call(&request, offered).await.map_err(internal_error)?;
        Ok(prompts::get(params, &offered, &call).await?.into())
    }

    async fn list_resources(&self, _: Page, request: Request) -> Answer<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(self.look(&request, resources::list).await.unwrap_or_default()))
    }

    async fn read_resource(&self, params: ReadResourceRequestParams, request: Request) -> Answer<ReadResourceResponse> {
        let offered = |call: &Call| tools::resources::offered(&call.client, &call.config);
        let (call, offered) = self.call(&request, offered).await.map_err(internal_error)?;
        Ok(resources::read(&params.uri, &offered, &call).await?.into())
    }

    async fn subscribe(&self, params: SubscribeRequestParams, request: Request) -> Answer<()> {
        let client = self.client(&request, LISTING_TIMEOUT).await.map_err(internal_error)?;
        self.announcer.subscribe(&client, params.uri).await.map_err(internal_error)
    }

    async fn unsubscribe(&self, params: UnsubscribeRequestParams, _: Request) -> Answer<()> {
        self.announcer.unsubscribe(&params.uri);
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        *self.listening_since.lock() = SystemTime::now();
        Some(changes::accepted(requested))
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        let (request, accepted_at) = (context.request_context(), *self.listening_since.lock());
        self.client(request, LISTING_TIMEOUT).await.map_err(internal_error)?;
        let binding = self.stateless(request).map_or(self.binding.clone(), |stateless| stateless.binding.clone());
        tokio::select! {
            () = changes::listen(&binding, &context, accepted_at) => {}
            () = context.cancelled() => {}
            () = self.departure().cancelled() => {}
        }
        Ok(())
    }
}
