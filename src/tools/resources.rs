//! Resources: the project's guides, its overview, and the files of `:resources`. Each is read when it is asked for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::{Config, CustomResource, Kind, NamedFile};
use crate::fs::{self, Document};
use crate::project::build::BuildTool;
use crate::session::{Call, Client};

const MARKDOWN: &str = "text/markdown";
const GUIDES: [(&str, &str, &str); 4] = [
    ("PROJECT_SUMMARY.md", "custom://project-summary", "The project, summarised for an assistant"),
    ("README.md", "custom://readme", "The project's README"),
    ("CLAUDE.md", "custom://claude", "The project's instructions for Claude"),
    ("LLM_CODE_STYLE.md", "custom://llm-code-style", "The project's code style for an assistant"),
];

pub struct Resource {
    pub name: String,
    pub uri: String,
    pub description: String,
    pub mime_type: String,
    /// The project's overview has no file.
    file: Option<NamedFile>,
}

pub enum Contents {
    Text(String),
    Bytes(Vec<u8>),
}

/// Lists the resources whose files are there now. This blocks.
pub fn offered(client: &Client, config: &Config) -> Vec<Resource> {
    let mut resources = possible(client, config);
    resources.retain(|resource| resource.file.as_ref().is_none_or(|file| file.locate(config).is_some()));
    resources
}

/// Lists all that the filter lets through, even if a file is absent. A custom one replaces its namesake.
pub fn possible(client: &Client, config: &Config) -> Vec<Resource> {
    let built_in = |name: &str, uri: &str, description: &str, file| Resource {
        name: name.into(),
        uri: uri.into(),
        description: description.into(),
        mime_type: MARKDOWN.into(),
        file,
    };
    let guide = |(name, uri, description)| {
        built_in(name, uri, description, Some(NamedFile { path: client.project.root.join(name), is_confined: true }))
    };
    let mut resources = Vec::from(GUIDES.map(guide));
    let overview = "The project's paths, dependencies, aliases and namespaces";
    resources.push(built_in("Clojure Project Info", "custom://project-info", overview, None));
    for resource in config.resources.iter().map(custom) {
        resources.retain(|other| other.name != resource.name && other.uri != resource.uri);
        resources.push(resource);
    }
    resources.retain(|resource| config.filters.of(Kind::Resources).offers(&resource.name, true));
    resources
}

fn custom(resource: &CustomResource) -> Resource {
    let name = resource.name.to_lowercase();
    let words: Vec<&str> =
        name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String = url::form_urlencoded::byte_serialize(words.join("-").as_bytes()).collect();
    Resource {
        name: resource.name.clone(),
        uri: resource.url.clone().unwrap_or(format!("custom://{slug}")),
        description: resource.description.clone(),
        mime_type: resource.mime_type.clone().unwrap_or(mime_type(&resource.file.path).into()),
        file: Some(resource.file.clone()),
    }
}

fn mime_type(path: &Path) -> &'static str {
    // Other guesses are often wrong in a project, where `.ts` is no video and `.org` is no Lotus file.
    let is_likely =
        |mime: &&str| ["text/", "image/", "application/json", "application/pdf"].iter().any(|it| mime.starts_with(it));
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "edn" => "application/edn",
        // The crate has older names for these two.
        "yaml" | "yml" => "application/yaml",
        "xml" => "application/xml",
        _ if fs::has_clojure_extension(path) => "text/x-clojure",
        other => mime_guess::from_ext(other).first_raw().filter(is_likely).unwrap_or("text/plain"),
    }
}

impl Resource {
    pub async fn read(&self, call: &Call) -> Result<Contents> {
        let Some(file) = &self.file else { return Ok(Contents::Text(crate::tools::overview::describe(call).await?)) };
        let bytes = read_named(file.clone(), call).await?.context("The resource's file is gone.")?;
        // Alone among binary formats, a PDF may start with a long run of text.
        let is_text = fs::ensure_text(&bytes, "").is_ok() && self.mime_type != "application/pdf";
        Ok(if is_text { Contents::Text(Document::new(bytes).into_text()) } else { Contents::Bytes(bytes) })
    }

    /// Lists the files whose change is a change of this resource.
    pub fn sources(&self, client: &Client) -> Vec<PathBuf> {
        match &self.file {
            Some(file) => vec![file.path.clone()],
            None => BuildTool::ALL.iter().map(|tool| client.project.root.join(tool.file_name())).collect(),
        }
    }
}

/// Gives `None` if the file is absent, or may not be read.
pub async fn read_named(file: NamedFile, call: &Call) -> Result<Option<Vec<u8>>> {
    call.blocking(move |call| file.locate(&call.config).map(|path| read_bytes(&path)).transpose()).await
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    fs::read_bounded(&fs::open_regular(path)?, path)
}
