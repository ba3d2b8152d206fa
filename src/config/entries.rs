//! The entries of `:tools`, `:prompts`, `:resources` and `:tools-config`: the shape of each, and its type.

use std::path::PathBuf;

use serde::Deserialize;

use super::shape::Shape::{
    self, Any, Bool, Checked, Either, Function, Integer, List, MapOf, Name, OneOf, Record, Text, ToolName,
};
use super::shape::{optional, record, required};
use super::{Config, agents};
use crate::syntax::edn::Edn;

pub const TITLE: Shape = Either(&[Text, Name]);
pub const MILLISECONDS: Shape = Integer(1, 86_400_000);
pub const TOOLS: Shape = MapOf(&ToolName, &Record(CustomTool::FIELDS));
pub const PROMPTS: Shape = MapOf(&TITLE, &Checked(&Record(CustomPrompt::FIELDS), check_template));
pub const RESOURCES: Shape = MapOf(&TITLE, &Record(CustomResource::FIELDS));
pub const TOOLS_CONFIG: Shape =
    Checked(&MapOf(&Name, &Checked(&MapOf(&Any, &Any), check_tool_config)), agents::check_changes);
const TEXT_OR_NIL: Shape = Either(&[Text, OneOf(&["nil"])]);
const ITEM_TYPE: Shape = OneOf(&[":string", ":integer", ":number", ":boolean", ":object"]);
const ARGUMENT_TYPE: Shape = OneOf(&[":string", ":integer", ":number", ":boolean", ":array", ":object"]);
/// A prompt takes only strings, so its arguments have no types.
const PROMPT_ARGUMENT: Shape =
    Record(&[required("name", TITLE), optional("description", Text), optional("required?", Bool)]);

record! {
    CustomTool {
        description: String = required("description", Text),
        function: String = required("fn", Function),
        arguments: Vec<Argument> = optional("args", List(&Record(Argument::FIELDS))),
        timeout_ms: Option<u64> = optional("timeout-ms", MILLISECONDS),
        is_read_only: bool = optional("read-only?", Bool),
    }
    fields { name: String, }
}

record! {
    Argument {
        name: String = required("name", ToolName),
        description: Option<String> = optional("description", Text),
        kind: Option<String> = optional("type", ARGUMENT_TYPE),
        items: Option<String> = optional("items", ITEM_TYPE),
        is_required: bool = optional("required?", Bool),
    }
}

record! {
    /// A prompt has either `content` or a `file`.
    CustomPrompt {
        description: String = required("description", Text),
        content: Option<String> = optional("content", Text),
        arguments: Vec<Argument> = optional("args", List(&PROMPT_ARGUMENT)),
    }
    keys { optional("file-path", Text), }
    fields {
        name: String,
        #[serde(flatten)]
        file: Option<NamedFile>,
    }
}

record! {
    CustomResource {
        description: String = required("description", Text),
        mime_type: Option<String> = optional("mime-type", TEXT_OR_NIL),
        url: Option<String> = optional("url", TEXT_OR_NIL),
    }
    keys { required("file-path", Text), }
    fields {
        name: String,
        #[serde(flatten)]
        file: NamedFile,
    }
}

record! {
    /// The tools read these keys of `:tools-config`. Other keys are left for whoever wrote them.
    ToolConfig {
        description: Option<String> = optional("description", Text),
        default_timeout_ms: Option<u64> = optional("default-timeout-ms", MILLISECONDS),
        bash_over_nrepl: Option<bool> = optional("bash-over-nrepl", Bool),
        working_dir: Option<String> = optional("working-dir", Text),
    }
}

/// A file that config names.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct NamedFile {
    #[serde(rename = "file-path")]
    pub path: PathBuf,
    /// This is set unless the user named the file: a project reaches no further than the allowed directories.
    pub is_confined: bool,
}

impl NamedFile {
    /// Finds the file, if it is there and may be read. Links can change, so ask each time. This blocks.
    pub fn locate(&self, config: &Config) -> Option<PathBuf> {
        let path = Some(self.path.clone()).filter(|path| path.is_file())?;
        if self.is_confined { config.confine(&path).ok().map(|real| real.to_path_buf()) } else { Some(path) }
    }
}

fn check_template(prompt: &Edn) -> Result<(), String> {
    if prompt.get("content").is_some() == prompt.get("file-path").is_some() {
        return Err("give either :content or :file-path".into());
    }
    Ok(())
}

fn check_tool_config(config: &Edn) -> Result<(), String> {
    ToolConfig::FIELDS.iter().try_for_each(|field| match config.get(field.key) {
        Some(value) => field.shape.check(value, &format!(":{}", field.key)).map_err(|fault| fault.message),
        None => Ok(()),
    })
}
