//! The tools that list, search and read the libraries on a project's classpath.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use globset::Glob;
use schemars::JsonSchema;
use serde::Deserialize;

use super::reading::{Cut, Numbering};
use super::search::{MAX_LINE_CHARACTERS, count_matches};
use super::{Hints, Reply, Tool};
use crate::base::text::{self, Rows};
use crate::base::{Job, blocking};
use crate::fs::pattern::{self, LineSearch};
use crate::fs::{self, Document, has_extension};
use crate::os::real_path;
use crate::project::Workspace;
use crate::project::classpath::{self, Classpath, Contents, Entry};
use crate::project::toolchain::MAVEN_REPOSITORY;
use crate::session::Call;

/// Each fetch costs one run of the build tool.
const MAX_SOURCE_FETCHES: usize = 4;
const BINARY_EXTENSIONS: [&str; 10] = ["class", "jar", "so", "dll", "dylib", "png", "jpg", "gif", "gz", "zip"];
const NUMBERING: Numbering = Numbering { separator: '→', max_characters: 2000, offset_name: "offset" };

/// List the libraries on the classpath, with their versions.
#[derive(Deserialize, JsonSchema)]
pub struct DepsList {
    /// Regex on `group/artifact`.
    pattern: Option<String>,
}

impl Tool for DepsList {
    const NAME: &str = "deps_list";
    const TITLE: &str = "List dependencies";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let pattern = blocking(move || pattern::regex(self.pattern.as_deref().unwrap_or_default(), true)).await?;
        let classpath = call.classpath().await?;
        Ok(blocking(move || list(&classpath, &pattern)).await?.into())
    }
}

fn list(classpath: &Classpath, pattern: &fancy_regex::Regex) -> Result<String> {
    let mut libraries = BTreeSet::new();
    for (library, _) in classpath.libraries() {
        let whole = format!("{}/{}", library.group, library.artifact);
        if pattern.is_match(&library.group)? || pattern.is_match(&library.artifact)? || pattern.is_match(&whole)? {
            libraries.insert(library);
        }
    }
    let mut rows = Rows::default();
    match libraries.len() {
        0 => rows.note("No dependencies found."),
        1 => rows.note("1 dependency found:"),
        count => rows.note(format_args!("{count} dependencies found:")),
    }
    if !libraries.iter().all(|library| rows.add(library)) {
        rows.note("(Cut here. Give a `pattern`.)");
    }
    classpath.notes.iter().for_each(|note| rows.note(note));
    Ok(rows.into())
}

/// Search the source of a dependency by regex. Read a result with deps_read.
#[derive(Deserialize, JsonSchema)]
pub struct DepsGrep {
    pattern: String,
    /// `group` or `group/artifact`, as in deps_list.
    library: String,
    /// java fetches missing source jars.
    r#type: Language,
    glob: Option<String>,
    output_mode: Option<OutputMode>,
    case_insensitive: Option<bool>,
    /// Most results.
    head_limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Language {
    Clj,
    Java,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    Content,
    FilesWithMatches,
    Count,
}

impl Tool for DepsGrep {
    const NAME: &str = "deps_grep";
    const TITLE: &str = "Search a dependency";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let (pattern, ignores_case) = (self.pattern.clone(), self.case_insensitive == Some(true));
        let search = blocking(move || LineSearch::new(&pattern, ignores_case, 0)).await?;
        let glob = self.glob.as_ref().map(|glob| Glob::new(&format!("*{}", glob.trim_start_matches(['*', '/']))));
        let glob = glob.transpose().map_err(|error| anyhow!("The glob is not valid: {}", error.kind()))?;
        let classpath = call.classpath().await?;
        let chosen = classpath.libraries().filter(|(library, _)| library.is_named(&self.library));
        let chosen: Vec<Entry> = chosen.map(|(_, entry)| entry.clone()).collect();
        if chosen.is_empty() {
            let names = classpath.libraries().flat_map(|(library, _)| [&*library.group, &*library.artifact]);
            let meant = text::nearest(self.library.rsplit('/').next().unwrap_or_default(), names);
            let advice =
                meant.map_or("deps_list names those that are.".into(), |meant| format!("Did you mean {meant}?"));
            let notes: String = classpath.notes.iter().map(|note| format!("\n{note}")).collect();
            bail!("No library `{}` is on the classpath. {advice}{notes}", text::shorten(&self.library, 200));
        }
        let workspace = call.workspace();
        let wants_java = self.r#type == Language::Java;
        let notes = if wants_java { fetch_missing_sources(&workspace, &chosen).await? } else { Vec::new() };
        let found = workspace.blocking(move |workspace| self.search(&chosen, search, glob, &workspace.job));
        Ok([vec![found.await?], notes].concat().join("\n").into())
    }
}

/// Gives a note for each library that stays without sources.
async fn fetch_missing_sources(workspace: &Workspace, chosen: &[Entry]) -> Result<Vec<String>> {
    let lacks_sources = |entry: Entry| blocking(move || Ok(entry.path.is_file() && entry.sources_jar().is_none()));
    let (mut notes, mut fetches) = (Vec::new(), 0);
    for entry in chosen {
        let (Some(library), true) = (&entry.library, lacks_sources(entry.clone()).await?) else { continue };
        if fetches == MAX_SOURCE_FETCHES {
            notes.push("More libraries have no Java sources yet. Name one as `group/artifact` to fetch them.".into());
            break;
        }
        fetches += 1;
        let cause = classpath::fetch_sources(workspace, library).await.err();
        if lacks_sources(entry.clone()).await? {
            let cause = cause.map_or(String::new(), |cause| format!(": {}", text::shorten(&format!("{cause:#}"), 400)));
            notes.push(format!("The Java sources of {library} could not be fetched{cause}"));
        }
    }
    Ok(notes)
}

impl DepsGrep {
    fn search(&self, chosen: &[Entry], mut search: LineSearch, glob: Option<Glob>, job: &Job) -> Result<String> {
        let glob = glob.map(|glob| glob.compile_matcher());
        let mode = self.output_mode.unwrap_or(OutputMode::Content);
        let limit = self.head_limit.filter(|limit| *limit > 0 && mode != OutputMode::Count).unwrap_or(usize::MAX);
        let is_wanted = |name: &String| {
            !BINARY_EXTENSIONS.iter().any(|extension| has_extension(Path::new(name), extension))
                && glob.as_ref().is_none_or(|glob| glob.is_match(name))
        };
        let (mut rows, mut results) = (Rows::default(), 0);
        for place in chosen.iter().flat_map(Entry::with_sources) {
            let mut contents = Contents::open(&place)?;
            for name in contents.names().into_iter().filter(is_wanted) {
                ensure!(!job.cancel.is_cancelled(), "The search was cancelled.");
                let (address, mut is_first) = (contents.address(&name), true);
                let Ok(bytes) = contents.read(&name).inspect_err(|error| _ = rows.add(format_args!("({error:#})")))
                else {
                    continue;
                };
                search.lines(&bytes[..], |line| {
                    results += 1;
                    match mode {
                        OutputMode::Content if results <= limit => {
                            if std::mem::take(&mut is_first) {
                                rows.add(format_args!("=== {address} ==="));
                            }
                            rows.add(format_args!("{:6}:{}", line.number, Cut(line.text, MAX_LINE_CHARACTERS)));
                        }
                        OutputMode::FilesWithMatches if results <= limit => _ = rows.add(&address),
                        _ => {}
                    }
                    mode != OutputMode::FilesWithMatches
                })?;
            }
        }
        if results > limit || rows.is_full() {
            rows.note(format_args!("(Cut here, of {results} in all. Narrow the search.)"));
        }
        let heading = match mode {
            _ if results == 0 => "No matches found".into(),
            OutputMode::Content => String::new(),
            OutputMode::FilesWithMatches => format!("Found {} with matches", text::count(results, "file")),
            OutputMode::Count => format!("Found {}", count_matches(results)),
        };
        Ok(format!("{heading}\n{}", String::from(rows)).trim_matches('\n').into())
    }
}

/// Read a file of a dependency.
#[derive(Deserialize, JsonSchema)]
pub struct DepsRead {
    /// As deps_grep gives it: `/path/lib.jar:entry`.
    file_path: String,
    /// Lines to skip.
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Tool for DepsRead {
    const NAME: &str = "deps_read";
    const TITLE: &str = "Read a dependency";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        let (place, name) = self.locate(call).await?;
        let mut rows = Rows::within(call.config.max_read_bytes);
        blocking(move || {
            let bytes = Contents::open(&place)?.read(&name)?;
            fs::ensure_text(&bytes, &name)?;
            let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
            NUMBERING.add_text(&mut rows, Document::new(bytes).text(), self.offset.unwrap_or(0), limit)?;
            Ok(String::from(rows).into())
        })
        .await
    }
}

impl DepsRead {
    /// Gives a jar or folder that the client may read, and the file's name in it.
    async fn locate(&self, call: &Call) -> Result<(PathBuf, String)> {
        let (workspace, shown) = (call.workspace(), text::shorten(&self.file_path, 300));
        let Some((jar, name)) = self.file_path.split_once(".jar:") else {
            let given = call.root().join(&self.file_path);
            let (path, classpath) = (blocking(move || real_path(&given)).await?, call.classpath().await?);
            let within = |place: &Path| Some((place.into(), path.strip_prefix(place).ok()?.to_str()?.into()));
            let found = classpath.entries.iter().filter(|it| it.path != path).find_map(|it| within(&it.path));
            let problem = "is neither `<jar>:<entry>` nor a file on the classpath. deps_grep gives such paths.";
            return found.with_context(|| format!("{shown} {problem}"));
        };
        let given = call.root().join(format!("{jar}.jar"));
        let confine = move |workspace: &Workspace| {
            let (jar, repository) = (real_path(&given)?, real_path(&workspace.env.home()?.join(MAVEN_REPOSITORY))?);
            Ok((jar.starts_with(repository) || workspace.path(&jar).is_ok(), jar))
        };
        let (is_allowed, jar) = workspace.blocking(confine).await?;
        if !is_allowed {
            let outside =
                || format!("{} is not on the classpath, in ~/.m2/repository or in an allowed directory", jar.display());
            let (classpath, wanted) = (call.classpath().await.with_context(outside)?, jar.clone());
            let is_wanted = move |known: &PathBuf| known.canonicalize().is_ok_and(|real| real == wanted);
            let known = blocking(move || Ok(classpath.entries.iter().flat_map(Entry::with_sources).find(is_wanted)));
            known.await?.with_context(outside)?;
        }
        Ok((jar, name.trim_start_matches('/').into()))
    }
}
