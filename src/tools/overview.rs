//! Describes a project at a glance, as it stands now, for a tool, a resource and agents.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::base::text::{self, Rows};
use crate::fs::{self, Walk};
use crate::project::build::{Alias, Build, BuildFile, BuildTool, Dependency};
use crate::project::module::has_build_file;
use crate::session::Call;
use crate::syntax::edn::Edn;
use crate::syntax::parse;

const MAX_ROWS: usize = 50;
const MAX_ROW_BYTES: usize = 300;
/// A file's `ns` form is looked for this far into it.
const NS_WITHIN_BYTES: u64 = 16 << 10;

/// Summarise the project: source and test paths, dependencies, aliases, tasks and namespaces. Needs no REPL.
#[derive(Deserialize, JsonSchema)]
pub struct InspectProject {}

impl Tool for InspectProject {
    const NAME: &str = "clojure_inspect_project";
    const TITLE: &str = "Inspect project";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(describe(call).await?.into())
    }
}

pub async fn describe(call: &Call) -> Result<String> {
    let live = crate::session::repl_choice::current(call).await;
    let version = |name: &str| {
        let version = live.as_ref()?.runtime.info.versions.get(&name.to_lowercase())?;
        Some(format!("{name} Version: {version}"))
    };
    let versions = ["Clojure", "Java", "Babashka", "Basilisp"].into_iter().filter_map(version).collect();
    call.blocking(|call| render(call, versions)).await
}

fn render(call: &Call, versions: Vec<String>) -> Result<String> {
    let root = call.root();
    let build = Build::read(root);
    let mut page = Rows::default();
    page.note("Clojure Project Information:");
    let basics = [format!("Working Directory: {}", root.display()), format!("Project Type: {}", project_type(&build))];
    section(&mut page, "Environment", basics.into_iter().chain(versions));
    section(&mut page, "Build Files That Cannot Be Read", &build.problems);
    section(&mut page, "Source Paths", existing(root, build.source_paths()));
    section(&mut page, "Test Paths", existing(root, build.test_paths()));
    let others = call.config.allowed_directories.iter().flatten().filter(|dir| *dir != root);
    section(&mut page, "Other Relevant Accessible Directories", others.map(|dir| dir.display()));
    build.files.iter().for_each(|file| build_file(&mut page, file));

    let mut sources = files_of(call, root, &build)?;
    let mut modules = Vec::new();
    if has_local_roots(&build) || !sources.iter().any(|path| fs::is_clojure_source(path)) {
        for module in inner_modules(call) {
            let (build, name) = (Build::read(&module), fs::shown_path(&module, root));
            let paths: Vec<String> = build.all_paths().into_iter().filter(|it| module.join(it).is_dir()).collect();
            modules.push(format!("{name} ({}): {}", project_type(&build), paths.join(", ")));
            sources.extend(files_of(call, &module, &build)?);
        }
    }
    short_section(&mut page, &format!("Modules ({})", modules.len()), &modules);
    let code: Vec<&PathBuf> = sources.iter().filter(|path| fs::is_clojure_source(path)).collect();
    let namespaces: BTreeSet<String> = code.iter().filter_map(|path| namespace_of(path)).collect();
    short_section(&mut page, &format!("Namespaces ({})", namespaces.len()), &namespaces);
    let structure: Vec<_> = sources.iter().filter(|path| fs::has_clojure_extension(path)).collect();
    let relative = structure.iter().map(|path| fs::shown_path(path, root));
    short_section(&mut page, &format!("Project Structure ({})", text::count(structure.len(), "file")), relative);
    if page.is_full() {
        page.note("... (truncated)");
    }
    Ok(page.into())
}

/// `src` and `test` are only guesses where they do not exist. Any other path is one that a build file names.
fn existing(root: &Path, paths: Vec<String>) -> impl Iterator<Item = String> {
    paths.into_iter().filter_map(|path| match path.as_str() {
        _ if root.join(&path).exists() => Some(path),
        "src" | "test" => None,
        _ => Some(format!("{path} (does not exist)")),
    })
}

fn files_of(call: &Call, module: &Path, build: &Build) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for folder in build.all_paths().iter().filter_map(|path| call.path(module.join(path)).ok()).filter(|it| it.is_dir())
    {
        files.extend(Walk::in_project(&folder, call.root()).all(&call.job.cancel)?.paths);
    }
    Ok(files)
}

fn has_local_roots(build: &Build) -> bool {
    let mut all = build.all_dependencies();
    all.any(|dependency| dependency.coordinate.name_at("local/root").is_some_and(|path| !path.ends_with(".jar")))
}

/// The folders below the root that hold both a build file and some source.
fn inner_modules(call: &Call) -> Vec<PathBuf> {
    let index = call.client.project.index();
    let above = index.sources.iter().flat_map(|it| it.path.ancestors().skip(1).take_while(|it| *it != call.root()));
    let folders: BTreeSet<&Path> = above.collect();
    folders
        .into_iter()
        .filter(|folder| has_build_file(folder) && call.path(folder).is_ok())
        .map(PathBuf::from)
        .collect()
}

fn project_type(build: &Build) -> String {
    let names = build.files.iter().map(|file| match file.tool {
        BuildTool::Deps => "deps.edn",
        BuildTool::Leiningen => "Leiningen",
        BuildTool::Babashka => "Babashka",
        BuildTool::Shadow => "shadow-cljs",
    });
    if build.files.is_empty() { "Unknown".into() } else { names.collect::<Vec<_>>().join(" + ") }
}

fn namespace_of(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    std::fs::File::open(path).ok()?.take(NS_WITHIN_BYTES).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let tree = parse(&start);
    let declaration = tree.root().forms().map(|form| form.without_meta()).find(|form| form.head() == Some("ns"))?;
    Some(declaration.forms().nth(1)?.without_meta().text().into())
}

/// A section is left out when it has no rows.
fn section(page: &mut Rows, title: &str, rows: impl IntoIterator<Item = impl Display>) {
    for (index, row) in rows.into_iter().enumerate() {
        if index == 0 {
            page.add(format_args!("\n{title}:"));
        }
        page.add(format_args!("• {}", text::shorten(&row.to_string(), MAX_ROW_BYTES)));
    }
}

fn short_section(page: &mut Rows, title: &str, rows: impl IntoIterator<Item = impl Display>) {
    let mut rows = rows.into_iter();
    section(page, title, rows.by_ref().take(MAX_ROWS));
    if let more @ 1.. = rows.count() {
        page.add(format_args!("• ... and {more} more"));
    }
}

fn build_file(page: &mut Rows, file: &BuildFile) {
    let dependency = |Dependency { name, version, .. }| format!("{name} {version}").trim_end().to_owned();
    let dependencies = file.dependencies().into_iter().map(dependency);
    let aliases = file.aliases().into_iter().map(|Alias { name, data, .. }| format!(":{name} {data}"));
    let entries = |key| file.data.entries_at(key).iter();
    let labelled = |key| {
        move |(name, data): &(Edn, Edn)| match data.get(key) {
            Some(label) => format!("{name}: {}", label.name().unwrap_or_default()),
            None => name.to_string(),
        }
    };
    match file.tool {
        BuildTool::Deps => {
            section(page, "Dependencies", dependencies);
            section(page, "Aliases", aliases);
        }
        BuildTool::Leiningen => {
            section(page, "Leiningen Project", file.project.iter().map(|(name, version)| format!("{name} {version}")));
            section(page, "Leiningen Dependencies", dependencies);
            section(page, "Leiningen Profiles", aliases);
        }
        BuildTool::Babashka => {
            section(page, "Babashka Dependencies", dependencies);
            let tasks = entries("tasks").filter(|(name, _)| matches!(name, Edn::Symbol(_)));
            section(page, "Babashka Tasks", tasks.map(labelled("doc")));
        }
        BuildTool::Shadow => {
            section(page, "shadow-cljs Dependencies", dependencies);
            section(page, "shadow-cljs Builds", entries("builds").map(labelled("target")));
        }
    }
}
