//! Prompts: those built in, whose texts are in `config/prompts`, and those of `:prompts`.

mod actions;
mod template;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use self::actions::Action;
use super::resources::read_named;
use crate::base::{blocking, text};
use crate::config::{Argument, Config, CustomPrompt, Kind, NamedFile};
use crate::fs;
use crate::session::Call;
use crate::syntax::edn;

/// This is the system prompt for an assistant that has these tools.
pub const REPL_GUIDE: &str = include_str!("../../../config/prompts/repl-guide.md");
const DEFAULT_CHAT_KEY: &str = "chat_session_summary";
const CHAT_KEY: &str = "chat_session_key";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Speaker {
    User,
    Assistant,
}

#[derive(Clone)]
pub struct Prompt {
    pub name: String,
    pub description: String,
    pub arguments: Vec<Argument>,
    pub speaker: Speaker,
    body: Body,
}

#[derive(Clone)]
enum Body {
    BuiltIn(&'static str),
    Action(Action),
    Text(String),
    File(NamedFile),
}

fn built_in() -> [Prompt; 9] {
    use Speaker::{Assistant, User};
    let prompt = |name: &str, speaker, description: &str, argument: Option<Argument>, body| Prompt {
        name: name.into(),
        description: description.into(),
        arguments: argument.into_iter().collect(),
        speaker,
        body,
    };
    let argument = |name: &str, is_required, description: &str| {
        Some(Argument { name: name.into(), description: Some(description.into()), is_required, ..Argument::default() })
    };
    let chat_key = || argument(CHAT_KEY, false, &format!("The scratch pad key. Default: {DEFAULT_CHAT_KEY}"));
    [
        prompt(
            "clojure_repl_system_prompt",
            Assistant,
            "How to work on Clojure code with the REPL and the editing tools",
            None,
            Body::BuiltIn(REPL_GUIDE),
        ),
        prompt(
            "create-update-project-summary",
            User,
            "Write or refresh PROJECT_SUMMARY.md",
            None,
            Body::BuiltIn(include_str!("../../../config/prompts/project-summary.md")),
        ),
        prompt(
            "chat-session-summarize",
            User,
            "Store a summary of this chat in the scratch pad",
            chat_key(),
            Body::BuiltIn(include_str!("../../../config/prompts/chat-summarize.md")),
        ),
        prompt(
            "chat-session-resume",
            User,
            "Pick up the work from a stored chat summary",
            chat_key(),
            Body::BuiltIn(include_str!("../../../config/prompts/chat-resume.md")),
        ),
        prompt(
            "plan-and-execute",
            Assistant,
            "Plan a larger task, and track it in the scratch pad",
            None,
            Body::BuiltIn(include_str!("../../../config/prompts/plan-and-execute.md")),
        ),
        prompt(
            "save_new_prompt",
            User,
            "Add or change a prompt of your own in config.edn",
            None,
            Body::BuiltIn(include_str!("../../../config/prompts/save-new-prompt.md")),
        ),
        prompt(
            "ACT/add-dir",
            Assistant,
            "Let the tools use one more directory, until this client disconnects",
            argument("directory", true, "Absolute, or relative to the project"),
            Body::Action(Action::AllowDirectory),
        ),
        prompt(
            "ACT/scratch_pad_load",
            Assistant,
            "Replace the scratch pad with the contents of a file",
            argument("file_path", false, "Absolute, or relative to .clojure-mcp. Default: the :scratch-pad-file"),
            Body::Action(Action::LoadPad),
        ),
        prompt(
            "ACT/scratch_pad_save_as",
            Assistant,
            "Save the scratch pad to a file",
            argument("file_path", true, "Absolute, or relative to .clojure-mcp"),
            Body::Action(Action::SavePad),
        ),
    ]
}

/// A custom prompt replaces its built-in namesake, and is left out while its file cannot be read. This blocks.
pub fn offered(config: &Config) -> Vec<Prompt> {
    let mut prompts = Vec::from(built_in());
    for CustomPrompt { name, description, arguments, content, file } in config.prompts.iter().cloned() {
        let file = file.filter(|file| file.locate(config).is_some());
        let Some(body) = content.map(Body::Text).or(file.map(Body::File)) else { continue };
        prompts.retain(|prompt| prompt.name != name);
        prompts.push(Prompt { name, description, arguments, speaker: Speaker::User, body });
    }
    prompts.retain(|prompt| config.filters.of(Kind::Prompts).offers(&prompt.name, true));
    prompts
}

/// Finds the prompt that a request means. An error is the request's fault.
pub async fn find(call: &Call, name: &str, values: &BTreeMap<String, String>) -> Result<Prompt> {
    let config = call.config.clone();
    let prompts = blocking(move || Ok(offered(&config))).await?;
    let Some(prompt) = prompts.iter().find(|prompt| prompt.name == name) else {
        let advice = text::did_you_mean(name, prompts.iter().map(|prompt| prompt.name.as_str()));
        bail!("There is no prompt named {}.{advice}", text::shorten(name, 80));
    };
    match prompt.arguments.iter().find(|argument| argument.is_required && !values.contains_key(&argument.name)) {
        Some(missing) => bail!("The prompt {name} needs `{}`.", missing.name),
        None => Ok(prompt.clone()),
    }
}

impl Prompt {
    pub async fn text(&self, call: &Call, mut values: BTreeMap<String, String>) -> Result<String> {
        let template = match &self.body {
            Body::Action(action) => return action.run(call, values.remove(&self.arguments[0].name)).await,
            Body::BuiltIn(text) => {
                let key = edn::quote(values.get(CHAT_KEY).map_or(DEFAULT_CHAT_KEY, String::as_str));
                let project = call.root().display().to_string();
                values = [("key".into(), key), ("project".into(), project)].into();
                String::from(*text)
            }
            Body::Text(text) => text.clone(),
            Body::File(file) => {
                let bytes = read_named(file, call).await?.context("The prompt's file is gone.")?;
                fs::Document::new(bytes).text().into()
            }
        };
        blocking(move || Ok(template::render(&template, &values))).await
    }
}
