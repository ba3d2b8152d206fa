//! The loop: ask the model, run the tools that it calls, and ask again, within limits of steps, time and size.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use genai::chat::{ChatMessage, ChatRequest, ContentPart, MessageContent, ToolCall, ToolResponse};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::answer::{Answer, Ending};
use super::briefing;
use super::catalogue::{HIDDEN_KEY, Target};
use super::client::ModelClient;
use super::memory::Memory;
use crate::base::{Job, blocking, text};
use crate::config::agents::Agent;
use crate::edit::{Changes, FileChange};
use crate::fs;
use crate::session::{Call, Holder};
use crate::tools::{Definition, Reply};

const DEFAULT_MAX_STEPS: usize = 50;
const DEFAULT_TIMEOUT_MS: u64 = 20 * 60 * 1000;
/// This is about 150,000 tokens.
const MAX_CONVERSATION_BYTES: usize = 600_000;
const MAX_PROMPT_BYTES: usize = 200_000;
const MAX_RESULT_BYTES: usize = 64_000;
const MAX_CALLS_PER_STEP: usize = 32;
const MAX_ANSWER_BYTES: usize = 64_000;
/// Files past this are named without their diffs.
const MAX_DIFF_BYTES: usize = 24_000;
const CLIENT_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const SHOWN_RESULT_LINES: usize = 5;

/// What a person who watches an agent is shown before its reply.
pub enum Event {
    Step(String),
    Warning(String),
}

struct Conversation<'a> {
    client: ModelClient,
    tools: Vec<Arc<Definition>>,
    /// The tools are run in this call.
    call: Call,
    request: ChatRequest,
    events: Option<&'a mpsc::Sender<Event>>,
    steps: usize,
    tokens_in: u64,
    tokens_out: u64,
}

/// Gives the reply, and the turn unless the agent failed before anything was done. An error means that the model
/// was never asked. `events` gets each step, for a person to watch.
pub async fn run(
    agent: &Agent,
    target: Target,
    earlier: &Memory,
    prompt: &str,
    events: Option<&mpsc::Sender<Event>>,
    outer: &Call,
) -> Result<(Reply, Option<Memory>)> {
    ensure!(!prompt.trim().is_empty(), "The prompt is empty.");
    ensure!(prompt.len() <= MAX_PROMPT_BYTES, "A prompt may have at most {MAX_PROMPT_BYTES} bytes.");
    let changes = Arc::new(Changes::default());
    // What the agent reads does not count as read by its caller, nor the other way round.
    let call = Call {
        job: Job { cancel: outer.job.cancel.child_token(), ..outer.job.clone() },
        reads: Arc::default(),
        changes: Some(changes.clone()),
        ..outer.clone()
    };
    let client = ModelClient::new(target, &call).await?;
    let its_agent = agent.clone();
    let tools = call.blocking(move |call| briefing::tools(&its_agent, call)).await?;
    let system_message = briefing::system_message(agent, !tools.is_empty(), &call).await?;
    let mut request = client.request(client.secrets.hide(&system_message), &tools);
    request.messages.extend(earlier.recall());
    let start = request.messages.len();
    request.messages.push(ChatMessage::user(client.secrets.hide(prompt)));

    let stop = call.job.cancel.clone();
    let mut run = Conversation { client, tools, call, request, events, steps: 0, tokens_in: 0, tokens_out: 0 };
    let timeout = Duration::from_millis(agent.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
    let deadline = Instant::now() + timeout;
    // The loop is told to stop and not dropped, so that a tool that is writing ends first, and is reported.
    let ended = tokio::select! {
        ended = run.converse(agent.max_steps.unwrap_or(DEFAULT_MAX_STEPS)) => ended,
        never = stop_when_due(&stop, deadline, &outer.client.identity.holder) => never,
    };
    let is_error = ended.is_err();
    let last_words = match ended {
        Ok(said) => said,
        Err(error) if !stop.is_cancelled() => format!("{error:#}"),
        Err(_) if Instant::now() < deadline => "The agent was cancelled before it finished.".into(),
        Err(_) => format!("The agent was stopped at its limit of {timeout:?} (:timeout-ms), unfinished."),
    };
    let last_words = text::shorten(&run.client.secrets.hide(&last_words), MAX_ANSWER_BYTES);

    let (changes, root, with_diffs) =
        (changes.take(), outer.client.project.root.clone(), agent.track_file_changes != Some(false));
    let changes = blocking(move || Ok(describe_changes(&changes, &root, with_diffs))).await?;
    let text = format!(
        "{}{last_words}\n\n[:{}, {}, {} tokens in, {} out]",
        run.client.secrets.hide(&changes),
        run.client.target.label,
        text::count(run.steps, "step"),
        run.tokens_in,
        run.tokens_out
    );
    let turn = &run.request.messages[start..];
    let turn = (!is_error || turn.len() > 1).then(|| Memory::of_turn(turn, &last_words));
    Ok((Reply { text, is_error, ..Reply::default() }, turn))
}

/// Other calls outlive their client, but an agent would go on spending and editing for nobody.
async fn stop_when_due<Never>(stop: &CancellationToken, deadline: Instant, client: &Holder) -> Never {
    let has_left = || matches!(client, Holder::Process(process) if !process.is_alive());
    while Instant::now() < deadline && !has_left() {
        tokio::time::sleep_until(deadline.min(Instant::now() + CLIENT_CHECK_INTERVAL)).await;
    }
    stop.cancel();
    std::future::pending().await
}

impl Conversation<'_> {
    /// Gives the model's last words.
    async fn converse(&mut self, max_steps: usize) -> Result<String> {
        let mut limit: Option<String> = None;
        loop {
            let answer = self.ask(limit.is_none()).await?;
            let said = answer.content.joined_texts().unwrap_or_default();
            let so_far = if said.trim().is_empty() { String::new() } else { format!(" So far it says:\n\n{said}") };
            let label = &self.client.target.label;
            match (&answer.ending, &limit) {
                (Ending::Refused(why), _) => bail!("The model :{label} refused to answer ({why}).{so_far}"),
                // A tool call that was cut off must not run.
                (Ending::CutOff, _) => {
                    bail!(
                        "The answer was cut off: :{label} ran out of tokens. Ask for less, or raise its :max-tokens.{so_far}"
                    )
                }
                (_, Some(limit)) => bail!("The agent was stopped at its limit of {limit}, unfinished.{so_far}"),
                _ if answer.content.contains_tool_call() => {}
                _ if so_far.is_empty() => bail!("The model :{label} gave an empty answer."),
                _ => return Ok(said),
            }
            if !so_far.is_empty() {
                self.show(&said).await;
            }
            let size: usize = self.request.messages.iter().map(ChatMessage::size).sum();
            let mut room = MAX_CONVERSATION_BYTES.saturating_sub(size + answer.content.size());
            let mut results = Vec::new();
            for (index, wanted) in answer.content.tool_calls().into_iter().enumerate() {
                let result = if self.call.job.cancel.is_cancelled() {
                    "Not run: the agent was stopped.".into()
                } else if index >= MAX_CALLS_PER_STEP {
                    format!("Not run: {MAX_CALLS_PER_STEP} calls at once is the limit.")
                } else if room == 0 {
                    "Not run: the conversation is full.".into()
                } else {
                    self.use_tool(wanted).await
                };
                room = room.saturating_sub(result.len());
                results.push(ToolResponse::new(&wanted.call_id, result).with_fn_name(&wanted.fn_name));
            }
            if room == 0 {
                limit = Some(format!("{MAX_CONVERSATION_BYTES} bytes of conversation"));
            } else if self.steps >= max_steps {
                limit = Some(text::count(max_steps, "step") + " (:max-steps)");
            }
            if let Some(last) = results.last_mut().filter(|_| limit.is_some()) {
                last.content += "\n\nYou can call no more tools. Say what you have found or done, and what is left.";
            }
            let asked = self.for_history(answer);
            self.request.messages.extend([asked, results.into()]);
        }
    }

    async fn ask(&mut self, may_use_tools: bool) -> Result<Answer> {
        let asking = self.client.ask(&self.request, may_use_tools, &self.call.job.progress);
        let answer = self.call.job.cancel.run_until_cancelled(asking).await.context("stopped")??;
        self.steps += 1;
        self.tokens_in += answer.tokens_in;
        self.tokens_out += answer.tokens_out;
        if let Some(thinking) = answer.thinking.as_ref().filter(|_| self.client.target.model.thinking.is_shown) {
            self.show(&format!("(thinking) {thinking}")).await;
        }
        Ok(answer)
    }

    async fn use_tool(&self, wanted: &ToolCall) -> String {
        let line = self.client.secrets.hide(&call_line(&wanted.fn_name, &wanted.fn_arguments.to_string()));
        self.call.job.progress.report(text::shorten(&line, 200));
        self.show(&line).await;
        // A client hears only the latest report, and this one must not be overtaken by the next.
        tokio::task::yield_now().await;
        let tool = self.tools.iter().find(|tool| tool.name == wanted.fn_name);
        let reply = match (tool, &wanted.fn_arguments) {
            (None, _) => {
                let names: Vec<&str> = self.tools.iter().map(|tool| tool.name.as_str()).collect();
                let name = text::shorten(&wanted.fn_name, 80);
                Reply::error(format!("You have no tool named {name}. Your tools are: [{}]", names.join(", ")))
            }
            // Writing back a file as it was shown would destroy the key in it.
            (Some(tool), sent) if tool.hints.read_only != Some(true) && sent.to_string().contains(HIDDEN_KEY) => {
                Reply::error(format!("{HIDDEN_KEY} stands for a secret, so nothing ran. Leave that text alone."))
            }
            (Some(tool), Value::Object(arguments)) => tool.call(arguments.clone(), &self.call).await,
            (Some(tool), Value::Null) => tool.call(Default::default(), &self.call).await,
            (Some(_), _) => Reply::error("The arguments are not a valid JSON object, so nothing ran. Call it again."),
        };
        let result = self.client.secrets.hide(&match reply {
            Reply { image: Some((mime_type, _)), text, .. } if text.is_empty() => {
                format!("An image ({mime_type}), which you cannot be shown.")
            }
            Reply { text, is_error: true, .. } => format!("Error: {text}"),
            Reply { text, .. } if text.is_empty() => "Done.".into(),
            Reply { text, .. } => text,
        });
        self.show(&result_lines(&result)).await;
        if result.len() <= MAX_RESULT_BYTES {
            return result;
        }
        format!("{}\n[Cut at {MAX_RESULT_BYTES} bytes. Ask for less.]", text::head(&result, MAX_RESULT_BYTES))
    }

    /// Gives the model's message in a form that its provider will take back.
    fn for_history(&self, answer: Answer) -> ChatMessage {
        let target = &self.client.target;
        // DeepSeek thinks by default, and refuses a conversation that lacks its thinking.
        let send_thinking =
            target.model.thinking.send.or((target.base_url.host_str() == Some("api.deepseek.com")).then_some(true));
        let parts = answer.content.into_iter().filter_map(|part| match part {
            ContentPart::Text(text) if text.trim().is_empty() => None,
            ContentPart::ToolCall(mut call) => {
                if !call.fn_arguments.is_object() {
                    call.fn_arguments = json!({});
                }
                call.thought_signatures.take_if(|_| send_thinking == Some(false));
                Some(call.into())
            }
            ContentPart::Text(_) => Some(part),
            thinking => (send_thinking != Some(false)).then_some(thinking),
        });
        let content: MessageContent = parts.collect();
        let unsigned = answer.thinking.filter(|_| send_thinking == Some(true) && !content.contains_reasoning_content());
        ChatMessage::assistant(content).with_reasoning_content(unsigned)
    }

    async fn show(&self, lines: &str) {
        if let Some(events) = self.events {
            let _ = events.send(Event::Step(self.client.secrets.hide(lines) + "\n")).await;
        }
    }
}

pub fn call_line(tool: &str, arguments: &str) -> String {
    text::shorten(&format!("{tool} {arguments}"), 1000)
}

/// Gives the start of a tool's result, indented under its call.
pub fn result_lines(result: &str) -> String {
    let mut lines: Vec<String> = result.lines().take(SHOWN_RESULT_LINES).map(|line| text::shorten(line, 200)).collect();
    let more = result.lines().count() - lines.len();
    lines.extend((more > 0).then(|| format!("… {}", text::count(more, "more line"))));
    format!("  {}", lines.join("\n  "))
}

fn describe_changes(changes: &[FileChange], root: &std::path::Path, with_diffs: bool) -> String {
    let mut out = String::new();
    for change in changes {
        let (before, after) = (change.before.as_ref().map(fs::Document::text), change.after.text());
        if before == Some(after) {
            continue;
        }
        let path = fs::shown_path(&change.path, root);
        let _ = writeln!(out, "### {path}{}", if change.before.is_none() { " (new)" } else { "" });
        if with_diffs && out.len() < MAX_DIFF_BYTES {
            let diff = fs::diff::unified(before.unwrap_or_default(), after);
            let _ = writeln!(out, "```diff\n{diff}\n```");
        }
    }
    if out.is_empty() { out } else { format!("## File Changes\n{out}\n") }
}
