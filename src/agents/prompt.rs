//! The daemon's side of `clj-mcp prompt`: one turn of a conversation that is kept in the project.

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::memory::{Memory, Message};
pub use super::run::Event;
use super::run::{self, call_line, result_lines};
use super::{briefing, catalogue};
use crate::base::blocking;
use crate::base::wire::Prompt;
use crate::config::agents::{self, Agent};
use crate::edit::Transaction;
use crate::fs::{self, AllowedPath, Document};
use crate::session::Call;
use crate::tools::Reply;
use crate::tools::prompts::REPL_GUIDE;

const FOLDER: &str = ".clojure-mcp/prompt-cli-sessions";
/// The model is sent this many messages of a resumed conversation.
const MEMORY_SIZE: usize = 100;
/// A person is watching, and can press Ctrl-C.
const MAX_STEPS: usize = 200;
const TIMEOUT_MS: u64 = 2 * 3600 * 1000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Saved {
    model: Option<String>,
    created: String,
    /// The messages are JSON within the JSON, as ClojureMCP saves them.
    messages: String,
}

pub async fn run(request: Prompt, call: &Call, events: mpsc::Sender<Event>) -> Result<Reply> {
    let mut agent = match &request.agent {
        Some((file, text)) => Agent::read(text).map_err(|cause| anyhow!("{file}: {cause}"))?,
        None => Agent {
            context: Some(agents::Context::Project(true)),
            enable_tools: vec![briefing::ALL.into()],
            ..Agent::default()
        },
    };
    agent.system_message.get_or_insert_with(|| REPL_GUIDE.replace("{{project}}", &call.root().to_string_lossy()));
    agent.max_steps.get_or_insert(MAX_STEPS);
    agent.timeout_ms.get_or_insert(TIMEOUT_MS);

    let reader = call.clone();
    let file = blocking(move || request.resume.then(|| newest(&reader)).transpose()).await?;
    let (file, (saved, history)) = file.map_or_else(Default::default, |(file, read)| (Some(file), read));
    let model = request.model.or(agent.model.clone()).or(saved.model.filter(|model| !model.is_empty()));
    let target = catalogue::resolve(model.as_deref(), &call.config, call.env())?;
    let (model, earlier) = (target.label.clone(), history.window(MEMORY_SIZE));
    if file.is_some() {
        let _ = events.send(Event::Step(format!("{}> {}\n", replay(&earlier), request.prompt))).await;
    }

    let (reply, turn) = run::run(&agent, target, &earlier, &request.prompt, Some(&events), call).await?;
    let writer = call.clone();
    if let Some(turn) = turn
        && let Err(error) = blocking(move || save(file, model, turn, &writer)).await
    {
        let _ = events.send(Event::Warning(format!("The conversation was not saved: {error:#}\n"))).await;
    }
    Ok(reply)
}

fn newest(call: &Call) -> Result<(AllowedPath, (Saved, Memory))> {
    let folder = call.path(FOLDER)?;
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let saved = entries.filter(|entry| fs::has_extension(&entry.path(), "json"));
    let dated = saved.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())));
    let (_, file) = dated.max().with_context(|| format!("There is no conversation to resume in {folder}."))?;
    let file = call.path(file)?;
    let read = Document::read(&file).and_then(|document| parse(&document));
    Ok((file.clone(), read.with_context(|| format!("{file} is not a saved conversation"))?))
}

fn parse(document: &Document) -> Result<(Saved, Memory)> {
    let saved: Saved = serde_json::from_slice(document.bytes())?;
    let history = serde_json::from_str(&saved.messages)?;
    Ok((saved, history))
}

/// Adds the turn to a resumed file as it is now, since another turn may have ended meanwhile, or starts a new file.
fn save(resumed: Option<AllowedPath>, model: String, turn: Memory, call: &Call) -> Result<()> {
    let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S").to_string();
    for suffix in std::iter::once(String::new()).chain((2..1000).map(|number| format!("_{number}"))) {
        let new_file = || call.path(format!("{FOLDER}/{}{suffix}.json", now.replace(':', "-")));
        let file = resumed.clone().map_or_else(new_file, Ok)?;
        let mut transaction = Transaction::begin(std::slice::from_ref(&file), &call.reads)?;
        let (created, history) = match transaction.document(&file) {
            None => (now, Memory::default()),
            Some(_) if resumed.is_none() => continue,
            Some(document) => parse(document).map(|(saved, history)| (saved.created, history))?,
        };
        let messages = catalogue::Secrets::of(&call.config, call.env()).hide(&json!(history.then(turn)).to_string());
        transaction.write(&file, serde_json::to_vec(&Saved { model: Some(model), created, messages })?)?;
        // A turn that was cancelled is saved too.
        transaction.commit(&CancellationToken::new())?;
        return Ok(());
    }
    bail!("every name for this second is taken in {FOLDER}")
}

fn replay(memory: &Memory) -> String {
    let lines = memory.0.iter().flat_map(|message| match message {
        Message::System => Vec::new(),
        Message::User { contents } => contents.iter().map(|content| format!("> {}", content.text)).collect(),
        Message::Ai { text, tool_execution_requests } => {
            let calls = tool_execution_requests.iter().map(|request| call_line(&request.name, &request.arguments));
            text.iter().cloned().chain(calls).collect()
        }
        Message::ToolExecutionResult { text, .. } => vec![result_lines(text)],
    });
    lines.map(|line| line + "\n").collect()
}
