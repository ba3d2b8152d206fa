//! The daemon's side of `clj-mcp prompt`: one turn of a conversation that is kept in the project.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;

use super::memory::{Memory, Message};
pub use super::run::Event;
use super::run::{Task, call_line, result_lines};
use super::{briefing, catalogue};
use crate::base::blocking;
use crate::base::wire::Prompt;
use crate::config::agents::{self, Agent};
use crate::edit::Transaction;
use crate::fs;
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
    let resumed = blocking(move || request.resume.then(|| newest(&reader)).transpose()).await?;
    let (file, mut saved, history) = match resumed {
        Some((file, saved, history)) => (Some(file), saved, history),
        None => Default::default(),
    };
    let model = request.model.or(agent.model.clone()).or(saved.model.take().filter(|model| !model.is_empty()));
    let target = catalogue::resolve(model.as_deref(), &call.config, call.env())?;
    saved.model = Some(target.label.clone());
    let earlier = history.clone().window(MEMORY_SIZE);
    if file.is_some() {
        let _ = events.send(Event::Step(format!("{}> {}\n", replay(&earlier), request.prompt))).await;
    }

    let task = Task { agent: &agent, target, earlier, prompt: request.prompt, events: Some(&events) };
    let finished = task.run(call).await?;
    if let Some(turn) = finished.turn {
        saved.messages = catalogue::Secrets::of(&call.config, call.env()).hide(&json!(history.then(turn)).to_string());
        let writer = call.clone();
        if let Err(error) = blocking(move || save(file, saved, &writer)).await {
            let _ = events.send(Event::Warning(format!("The conversation was not saved: {error:#}\n"))).await;
        }
    }
    Ok(finished.reply)
}

fn newest(call: &Call) -> Result<(PathBuf, Saved, Memory)> {
    let folder = call.path(FOLDER)?;
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let saved = entries.filter(|entry| fs::has_extension(&entry.path(), "json"));
    let dated = saved.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())));
    let (_, file) = dated.max().with_context(|| format!("There is no conversation to resume in {folder}."))?;
    let file = call.path(file)?.to_path_buf();
    let read = |file: &Path| {
        let saved: Saved = serde_json::from_slice(&fs::read_bounded(&fs::open_regular(file)?, file)?)?;
        let history = serde_json::from_str(&saved.messages)?;
        anyhow::Ok((file.into(), saved, history))
    };
    read(&file).with_context(|| format!("{} is not a saved conversation", file.display()))
}

fn save(file: Option<PathBuf>, mut saved: Saved, call: &Call) -> Result<()> {
    let file = match file {
        Some(file) => file,
        None => {
            saved.created = jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S").to_string();
            let (folder, stem) = (call.path(FOLDER)?, saved.created.replace(':', "-"));
            std::fs::create_dir_all(&folder)?;
            let suffixes = std::iter::once(String::new()).chain((2..1000).map(|number| format!("_{number}")));
            let mut files = suffixes.map(|suffix| folder.join(format!("{stem}{suffix}.json")));
            files
                .find(|file| std::fs::File::create_new(file).is_ok())
                .with_context(|| format!("cannot write in {folder}"))?
        }
    };
    let file = call.path(file)?;
    let mut transaction = Transaction::begin(std::slice::from_ref(&file), &call.reads)?;
    transaction.write(&file, json!(saved).to_string().into_bytes())?;
    // The turn is over, so it is saved even if the client has gone.
    Ok(transaction.commit(&Default::default()).map(drop)?)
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
