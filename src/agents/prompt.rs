//! The daemon's side of `clj-mcp prompt`: one turn of a saved conversation.

use anyhow::{Result, anyhow};
use tokio::sync::mpsc;

use super::conversations::{newest, save};
use super::memory::{Memory, Message};
pub use super::run::Event;
use super::run::{self, call_line, result_lines};
use super::{briefing, catalogue};
use crate::base::wire::Prompt;
use crate::config::agents::{self, Agent};
use crate::session::Call;
use crate::tools::Reply;
use crate::tools::prompts::REPL_GUIDE;

/// The model is sent this many messages of a resumed conversation.
const MEMORY_SIZE: usize = 100;
/// A person is watching, and can press Ctrl-C.
const MAX_STEPS: usize = 200;
const TIMEOUT_MS: u64 = 2 * 3600 * 1000;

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

    let file = call.blocking(move |call| request.resume.then(|| newest(call)).transpose()).await?;
    let (file, (saved, history)) = file.map_or_else(Default::default, |(file, read)| (Some(file), read));
    let model = request.model.or(agent.model.clone()).or(saved.model.filter(|model| !model.is_empty()));
    let target = catalogue::resolve(model.as_deref(), &call.config, call.env())?;
    let (model, earlier) = (target.label.clone(), history.window(MEMORY_SIZE));
    if file.is_some() {
        let _ = events.send(Event::Step(format!("{}> {}\n", replay(&earlier), request.prompt))).await;
    }

    let (reply, turn) = run::run(&agent, target, &earlier, &request.prompt, Some(&events), call).await?;
    if let Some(turn) = turn
        && let Err(error) = call.blocking(move |call| save(file, model, turn, call)).await
    {
        let _ = events.send(Event::Warning(format!("The conversation was not saved: {error:#}\n"))).await;
    }
    Ok(reply)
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
