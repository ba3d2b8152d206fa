//! One exchange with a model, with retries. A client lives for one call, so an idle daemon holds no TLS state.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use genai::adapter::AdapterKind;
use genai::chat::{
    CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatRole, ReasoningEffort, Tool, ToolChoice, ToolConfig,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget, webc};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use url::Url;

use super::answer::{self, Answer, Ending};
use super::api_options::ApiOptions;
use super::catalogue::{Secrets, Target};
use super::relay::{self, Fault, Relay};
use crate::base::{Env, Progress, blocking, text};
use crate::config::models::Protocol;
use crate::session::Call;
use crate::tools::Definition;

const DEFAULT_RETRIES: u64 = 3;
const DEFAULT_TIMEOUT_MS: u64 = 300_000;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A provider that asks for a longer wait is not retried.
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MAX_QUOTE_BYTES: usize = 600;

pub struct ModelClient {
    pub target: Target,
    options: ApiOptions,
    pub secrets: Secrets,
    timeout: Duration,
    url: Url,
    service: ServiceTarget,
    genai: genai::Client,
    relay: Relay,
}

struct Failure {
    message: String,
    is_transient: bool,
    /// The provider asked us to wait this long.
    wait: Option<Duration>,
}

impl Failure {
    fn new(message: String, is_transient: bool) -> Self {
        Self { message, is_transient, wait: None }
    }
}

impl ModelClient {
    pub async fn new(target: Target, call: &Call) -> Result<Self> {
        let options = ApiOptions::of(&target)?;
        let gemini_method = format!("{}:generateContent", target.name.trim_start_matches("models/"));
        let (adapter, path) = match options.protocol {
            Protocol::Anthropic => (AdapterKind::Anthropic, vec!["messages"]),
            Protocol::Gemini => (AdapterKind::Gemini, vec!["models", &gemini_method]),
            Protocol::Chat => (AdapterKind::OpenAI, vec!["chat", "completions"]),
            Protocol::Responses => (AdapterKind::OpenAIResp, vec!["responses"]),
            Protocol::Mistral => (AdapterKind::Mistral, vec!["chat", "completions"]),
        };
        let mut url = target.base_url.clone();
        url.path_segments_mut().map_err(|()| anyhow!("the model's URL has no path"))?.pop_if_empty().extend(path);
        // genai would take the end of a name such as "mistral-medium" for an effort. The request has the true name.
        let name = &target.name;
        let name = if ReasoningEffort::from_model_name(name).0.is_some() { format!("{name}-") } else { name.clone() };
        let service = ServiceTarget {
            model: ModelIden::new(adapter, name),
            endpoint: Endpoint::from_owned(target.base_url.as_str()),
            auth: AuthData::RequestOverride { url: relay::URL.into(), headers: options.headers.clone().into() },
        };
        let env = call.env();
        let timeout = Duration::from_millis(target.model.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
        let (for_url, for_env) = (url.clone(), env.clone());
        let http = blocking(move || http_client(&for_url, &for_env, timeout)).await?;
        let relay = Relay::open(http, url.clone(), call.client.shared.home.dir())?;
        let genai = genai::Client::builder().with_reqwest(relay.client()?).build()?;
        Ok(Self { secrets: Secrets::of(&call.config, env), target, options, timeout, url, service, genai, relay })
    }

    /// Builds a request that has no conversation yet.
    pub fn request(&self, system_message: String, tools: &[Arc<Definition>]) -> ChatRequest {
        let (options, model) = (&self.options, &self.target.model);
        let declare = |tool: &Arc<Definition>| Tool {
            strict: (options.protocol != Protocol::Anthropic).then_some(model.openai.strict_tools == Some(true)),
            ..Tool::new(tool.name.clone()).with_description(&tool.description).with_schema(json!(*tool.schema))
        };
        let mut tools: Vec<Tool> = tools.iter().map(declare).collect();
        if let Some(last) = tools.last_mut() {
            last.cache_control = (model.anthropic.cache_tools == Some(true)).then_some(CacheControl::Ephemeral);
        }
        if model.google.allow_code_execution == Some(true) {
            tools.push(Tool::new("codeExecution").with_config(ToolConfig::Custom(json!({}))));
        }
        let mut system = ChatMessage::system(system_message);
        system.options = (model.anthropic.cache_system_messages == Some(true)).then(|| CacheControl::Ephemeral.into());
        ChatRequest { tools: (!tools.is_empty()).then_some(tools), ..ChatRequest::new(vec![system]) }
    }

    pub async fn ask(&self, request: &ChatRequest, may_use_tools: bool, progress: &Progress) -> Result<Answer> {
        let mut retries = 0;
        loop {
            let failure = match self.ask_once(request.clone(), may_use_tools).await {
                Ok(Answer { ending: Ending::Failed(why), .. }) => {
                    Failure::new(format!("could not make an answer: {}", self.quote(&why)), true)
                }
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let message = format!("The model :{} {}", self.target.label, failure.message);
            let wait = failure.wait.unwrap_or_else(|| backoff(retries));
            ensure!(failure.is_transient, message);
            ensure!(wait <= MAX_BACKOFF, "{message}\nIt asks for a wait of {} s.", wait.as_secs());
            match self.target.model.max_retries.unwrap_or(DEFAULT_RETRIES) {
                0 => bail!(message),
                most => ensure!(retries < most, "{message}\nIt was tried {} times.", retries + 1),
            }
            progress.report(format!("{message}; trying again in {:.1} s", wait.as_secs_f32()));
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }

    async fn ask_once(&self, mut request: ChatRequest, may_use_tools: bool) -> Result<Answer, Failure> {
        let (options, model) = (&self.options, &self.target.model);
        let mut body = options.body.clone();
        if let (None, Some(body)) = (&request.tools, body.as_object_mut()) {
            body.remove("parallel_tool_calls");
        }
        // Each step sends all the earlier ones again, and Anthropic caches only up to a mark.
        let may_cache =
            model.anthropic.cache_system_messages != Some(false) && model.anthropic.cache_tools != Some(false);
        if let Some(results) = request.messages.last_mut().filter(|last| last.role == ChatRole::Tool) {
            let marks = options.protocol == Protocol::Anthropic && may_cache;
            results.options = marks.then(|| CacheControl::Ephemeral.into());
        }
        if model.log_requests {
            tracing::info!("to :{}: {}", self.target.label, self.secrets.hide(&json!([&body, &request]).to_string()));
        }
        let chat_options = ChatOptions {
            extra_body: Some(body),
            capture_raw_body: Some(true),
            tool_choice: (!may_use_tools).then_some(ToolChoice::None),
            // Without a key, genai turns the caching of newer models off.
            prompt_cache_key: (self.target.protocol == Protocol::Responses).then(|| "clj-mcp".into()),
            ..ChatOptions::default()
        };
        let response = self.genai.exec_chat(self.service.clone(), request, Some(&chat_options)).await;
        match self.relay.take_fault() {
            Some(Fault::Http(error)) => return Err(self.failure(webc::Error::Reqwest(error))),
            Some(Fault::TooLarge) => {
                let limit = relay::MAX_RESPONSE_BYTES >> 20;
                return Err(Failure::new(
                    format!("at {} sent more than the limit of {limit} MiB.", self.address()),
                    false,
                ));
            }
            None => {}
        }
        let log = |raw: &Value| {
            if model.log_responses {
                tracing::info!("from :{}: {}", self.target.label, self.secrets.hide(&raw.to_string()));
            }
        };
        match response {
            Ok(response) => {
                response.captured_raw_body.iter().for_each(log);
                Ok(Answer::of(response, model.google.include_code_execution_output == Some(true)))
            }
            Err(genai::Error::ChatResponseGeneration { response_body, .. }) => {
                log(&response_body);
                Answer::from_raw_body(&response_body).ok_or_else(|| self.unreadable(&response_body.to_string()))
            }
            Err(genai::Error::WebModelCall { webc_error, .. }) => Err(self.failure(webc_error)),
            Err(other) => Err(Failure::new(format!("was not asked: {}", self.quote(&other.to_string())), false)),
        }
    }

    fn failure(&self, error: webc::Error) -> Failure {
        match error {
            webc::Error::ResponseFailedStatus { status, body, headers } => self.refusal(status, &body, &headers),
            webc::Error::ResponseFailedNotJson { body, .. } | webc::Error::ResponseFailedInvalidJson { body, .. } => {
                self.unreadable(&body)
            }
            webc::Error::Reqwest(error) if error.is_timeout() && !error.is_connect() => {
                Failure::new(format!("gave no answer within its :timeout of {:?}.", self.timeout), true)
            }
            webc::Error::Reqwest(error) => {
                let is_transient = !error.is_builder();
                let cause = anyhow!(error.without_url()).root_cause().to_string();
                Failure::new(format!("cannot be reached at {}: {}", self.address(), self.quote(&cause)), is_transient)
            }
            other => self.unreadable(&other.to_string()),
        }
    }

    fn refusal(&self, status: StatusCode, body: &str, headers: &HeaderMap) -> Failure {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let details = || parsed["error"]["details"].as_array().into_iter().flatten();
        let is_bad_key = matches!(status.as_u16(), 401 | 403) || details().any(|it| it["reason"] == "API_KEY_INVALID");
        let advice = match status.as_u16() {
            _ if is_bad_key && self.target.key.is_some() => {
                format!("\nThe user must check the key in {}.", self.target.key_source)
            }
            _ if is_bad_key => "\nNo key was sent, since a provider's key goes only to that provider's own address. \
                 The user can give this model an `:api-key [:env \"NAME\"]`."
                .into(),
            300..400 | 404 => {
                format!("\nThe user must check the name {} and the URL {}.", self.target.name, self.address())
            }
            _ => String::new(),
        };
        let header = headers.get("retry-after").and_then(|value| value.to_str().ok());
        let asked = header.or_else(|| details().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')));
        let code = status.to_string().replace(" <unknown status code>", "");
        Failure {
            message: format!("answered {code}: {}{advice}", self.quote(answer::error_message(&parsed).unwrap_or(body))),
            is_transient: (matches!(status.as_u16(), 408 | 429) || status.is_server_error())
                && parsed["error"]["code"] != "insufficient_quota",
            wait: asked.and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok()),
        }
    }

    fn unreadable(&self, body: &str) -> Failure {
        Failure::new(format!("at {} sent what is not a model's answer: {}", self.address(), self.quote(body)), false)
    }

    /// Gives the address without the password or query that the URL may have.
    fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    fn quote(&self, said: &str) -> String {
        text::shorten(self.secrets.hide(said).trim(), MAX_QUOTE_BYTES)
    }
}

/// The wait doubles each time, and is spread so that agents that failed together do not retry together.
fn backoff(retries: u64) -> Duration {
    let spread = 0.75 + f64::from(getrandom::u32().unwrap_or_default() % 256) / 1024.0;
    (FIRST_BACKOFF * (1 << retries.min(6))).mul_f64(spread)
}

/// Uses the asking client's proxy and certificates, and follows no redirect, which would carry the key off.
fn http_client(url: &Url, env: &Env, timeout: Duration) -> Result<reqwest::Client> {
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("clj-mcp/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(timeout)
        .no_proxy();
    let variable = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
    let proxy = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"));
    if let Some(proxy) = proxy {
        let proxy = reqwest::Proxy::all(proxy).ok().context("This client's proxy variable does not hold a URL.")?;
        client = client.proxy(proxy.no_proxy(variable("no_proxy").and_then(reqwest::NoProxy::from_string)));
    }
    if url.scheme() == "http" && proxy.is_none() {
        client = client.tls_certs_only([]);
    } else if let Some(file) = env.get("SSL_CERT_FILE") {
        let bundle = std::fs::read(file).with_context(|| format!("cannot read SSL_CERT_FILE, {file}"))?;
        client = client.tls_certs_merge(reqwest::Certificate::from_pem_bundle(&bundle)?);
    }
    client.build().context("cannot set up HTTPS")
}
