//! Prompts: those built in, whose texts are in `config/prompts`, and those of `:prompts`.

pub mod template;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::resources::read_named;
use super::scratch_pad::with_pad;
use crate::base::{blocking, text};
use crate::config::{Argument, Config, CustomPrompt, Kind, NamedFile};
use crate::fs;
use crate::project::pad::nested;
use crate::session::Call;
use crate::syntax::edn::{self, Edn};

/// This is the system prompt for an assistant that has these tools.
pub const REPL_GUIDE: &str = include_str!("../../../config/prompts/repl-guide.md");
const PROJECT_SUMMARY: &str = include_str!("../../../config/prompts/project-summary.md");
const CHAT_SUMMARIZE: &str = include_str!("../../../config/prompts/chat-summarize.md");
const CHAT_RESUME: &str = include_str!("../../../config/prompts/chat-resume.md");
const PLAN: &str = include_str!("../../../config/prompts/plan-and-execute.md");
const SAVE_NEW_PROMPT: &str = include_str!("../../../config/prompts/save-new-prompt.md");
const OUTLINE_BYTES: usize = 10_000;
const DEFAULT_CHAT_KEY: &str = "chat_session_summary";
const CHAT_KEY: &str = "chat_session_key";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Speaker {
    User,
    Assistant,
}

pub struct Prompt {
    pub name: String,
    pub description: String,
    pub arguments: Vec<Argument>,
    pub speaker: Speaker,
    body: Body,
}

/// The last three are the `ACT/` prompts, which do something and say what they did. A user runs them, never a model.
enum Body {
    BuiltIn(&'static str),
    Text(String),
    File(NamedFile),
    AllowDirectory,
    LoadPad,
    SavePad,
}

fn built_in() -> Vec<Prompt> {
    use Body::{AllowDirectory, BuiltIn, LoadPad, SavePad};
    use Speaker::{Assistant, User};
    let prompt = |name: &str, speaker, description: &str, body| Prompt {
        name: name.into(),
        description: description.into(),
        arguments: Vec::new(),
        speaker,
        body,
    };
    let chat_key = format!("The scratch pad key. Default: {DEFAULT_CHAT_KEY}");
    let guide = "How to work on Clojure code with the REPL and the editing tools";
    let add_dir = "Let the tools use one more directory, until this client disconnects";
    vec![
        prompt("clojure_repl_system_prompt", Assistant, guide, BuiltIn(REPL_GUIDE)),
        prompt("create-update-project-summary", User, "Write or refresh PROJECT_SUMMARY.md", BuiltIn(PROJECT_SUMMARY)),
        prompt(
            "chat-session-summarize",
            User,
            "Store a summary of this chat in the scratch pad",
            BuiltIn(CHAT_SUMMARIZE),
        )
        .taking(CHAT_KEY, false, &chat_key),
        prompt("chat-session-resume", User, "Pick up the work from a stored chat summary", BuiltIn(CHAT_RESUME))
            .taking(CHAT_KEY, false, &chat_key),
        prompt("plan-and-execute", Assistant, "Plan a larger task, and track it in the scratch pad", BuiltIn(PLAN)),
        prompt("save_new_prompt", User, "Add or change a prompt of your own in config.edn", BuiltIn(SAVE_NEW_PROMPT)),
        prompt("ACT/add-dir", Assistant, add_dir, AllowDirectory).taking(
            "directory",
            true,
            "Absolute, or relative to the project",
        ),
        prompt("ACT/scratch_pad_load", Assistant, "Replace the scratch pad with the contents of a file", LoadPad)
            .taking("file_path", false, "Absolute, or relative to .clojure-mcp. Default: the :scratch-pad-file"),
        prompt("ACT/scratch_pad_save_as", Assistant, "Save the scratch pad to a file", SavePad).taking(
            "file_path",
            true,
            "Absolute, or relative to .clojure-mcp",
        ),
    ]
}

/// A custom prompt replaces its built-in namesake, and is left out while its file cannot be read. This blocks.
pub fn offered(config: &Config) -> Vec<Prompt> {
    let mut prompts = built_in();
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
pub fn find<'p>(prompts: &'p [Prompt], name: &str, values: &BTreeMap<String, String>) -> Result<&'p Prompt> {
    let Some(prompt) = prompts.iter().find(|prompt| prompt.name == name) else {
        let advice = text::did_you_mean(name, prompts.iter().map(|prompt| prompt.name.as_str()));
        bail!("There is no prompt named {}.{advice}", text::shorten(name, 80));
    };
    match prompt.arguments.iter().find(|argument| argument.is_required && !values.contains_key(&argument.name)) {
        Some(missing) => bail!("The prompt {name} needs `{}`.", missing.name),
        None => Ok(prompt),
    }
}

impl Prompt {
    fn taking(self, name: &str, is_required: bool, description: &str) -> Self {
        let (name, description) = (name.into(), Some(description.into()));
        Self { arguments: vec![Argument { name, description, is_required, ..Argument::default() }], ..self }
    }

    pub async fn text(&self, call: &Call, mut values: BTreeMap<String, String>) -> Result<String> {
        let template = match &self.body {
            Body::AllowDirectory => return allow_directory(call, values.remove("directory").unwrap_or_default()).await,
            Body::LoadPad | Body::SavePad => {
                return transfer_pad(call, values.remove("file_path"), matches!(self.body, Body::LoadPad)).await;
            }
            Body::BuiltIn(text) => {
                let key = edn::quote(values.get(CHAT_KEY).map_or(DEFAULT_CHAT_KEY, String::as_str));
                let project = call.root().display().to_string();
                values = [("key".into(), key), ("project".into(), project)].into();
                String::from(*text)
            }
            Body::Text(text) => text.clone(),
            Body::File(file) => {
                let bytes = read_named(file.clone(), call).await?.context("The prompt's file is gone.")?;
                fs::Document::new(bytes).into_text()
            }
        };
        blocking(move || Ok(template::render(&template, &values))).await
    }
}

async fn allow_directory(call: &Call, path: String) -> Result<String> {
    let directory = call.blocking(move |call| call.client.config_source().allow_directory(&path)).await?;
    Ok(format!("The tools may now use {}, until this client disconnects.", directory.display()))
}

async fn transfer_pad(call: &Call, path: Option<String>, is_load: bool) -> Result<String> {
    let config = call.config.clone();
    let named = path.map_or(config.pad.file.clone(), |path| call.client.config_source().bases.pad_file(path));
    with_pad(call, move |pad| {
        let file = config.confine(&named)?;
        let done = if is_load {
            pad.load(&file).map(|()| "Loaded the scratch pad from")
        } else {
            pad.save(&file).map(|()| "Saved the scratch pad to")
        }?;
        let outline = nested::outline(&pad.get(&[])?.unwrap_or(Edn::Nil), 1).pretty();
        Ok(format!("{done} {}. It holds:\n{}", file.display(), text::shorten(&outline, OUTLINE_BYTES)))
    })
    .await
}
