//! Asks a build tool for a classpath, without running any of the project's own code.
//!
//! Leiningen evaluates `project.clj` and loads its plugins, so it is given a copy that holds only plain data.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Library;
use crate::base::{blocking, text};
use crate::os::process::{self, Ending};
use crate::project::build::{Build, BuildFile, BuildTool, defproject};
use crate::project::{Workspace, toolchain};
use crate::syntax::edn::{self, Edn};
use crate::syntax::{Kind, Node, parse};

/// The first run may download every dependency.
const TIMEOUT: Duration = Duration::from_secs(180);
const MAX_CLASSPATH_BYTES: usize = 1 << 20;
const LEININGEN_LISTS: [&str; 2] = [":dependencies", ":managed-dependencies"];
const LEININGEN_SETTINGS: [&str; 4] = [":repositories", ":mirrors", ":exclusions", ":offline?"];
const LEININGEN_DEFAULT_PROFILES: [&str; 2] = [":provided", ":dev"];
const CODE: [Kind; 6] = [Kind::List, Kind::Fn, Kind::Eval, Kind::Unquote, Kind::UnquoteSplicing, Kind::Tagged];

pub async fn paths(workspace: &Workspace, file: &BuildFile, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let dependencies = file.dependencies();
    let deps = match file.tool {
        BuildTool::Deps => return clojure_cli(workspace, "{}").await,
        BuildTool::Leiningen => return leiningen(workspace, None, notes).await,
        _ if dependencies.is_empty() => return Ok(Vec::new()),
        BuildTool::Babashka => file.data.get("deps").cloned().unwrap_or(Edn::Nil),
        BuildTool::Shadow => Edn::Map(dependencies.iter().map(|it| maven_dependency(&it.name, &it.version)).collect()),
    };
    clojure_cli(workspace, &format!("{{:deps {deps}}}")).await
}

/// Has the build tool put a library's jar of sources beside its jar. Thus the project's own repositories,
/// mirrors and credentials apply.
pub async fn fetch_sources(workspace: &Workspace, library: &Library) -> Result<()> {
    let Library { group, artifact, version } = library;
    let name = format!("{group}/{artifact}");
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "._-/".contains(it));
    anyhow::ensure!(is_plain && !library.is_local(), "it is not from a Maven repository");
    let build = workspace.blocking(|workspace| Ok(Build::read(workspace.root()))).await?;
    if build.file(BuildTool::Leiningen).is_some() && build.file(BuildTool::Deps).is_none() {
        let sources = format!("[{name} {} :classifier \"sources\"]", edn::quote(version));
        return leiningen(workspace, Some(sources), &mut Vec::new()).await.map(drop);
    }
    let deps = Edn::Map(vec![maven_dependency(&format!("{name}$sources"), version)]);
    clojure_cli(workspace, &format!("{{:deps {deps}}}")).await.map(drop)
}

fn maven_dependency(name: &str, version: &str) -> (Edn, Edn) {
    let name = if name.contains('/') { name.into() } else { format!("{name}/{name}") };
    (Edn::Symbol(name), Edn::Map(vec![(Edn::Keyword("mvn/version".into()), Edn::Str(version.into()))]))
}

async fn clojure_cli(workspace: &Workspace, extra: &str) -> Result<Vec<PathBuf>> {
    let find = |workspace: &Workspace| match toolchain::clojure_cli(workspace, workspace.root()) {
        Ok(clojure) => Ok((clojure, None)),
        Err(missing) => Ok((workspace.env.which("bb", workspace.root()).map_err(|_| missing)?, Some("clojure"))),
    };
    let (program, subcommand) = workspace.blocking(find).await?;
    let arguments: Vec<&str> = subcommand.into_iter().chain(["-Sdeps", extra, "-Spath"]).collect();
    run(workspace, &program, &arguments, workspace.root()).await
}

async fn leiningen(workspace: &Workspace, extra: Option<String>, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let prepare = |workspace: &Workspace| {
        let (root, name) = (workspace.root(), BuildTool::Leiningen.file_name());
        let lein = workspace.env.which("lein", root)?;
        let (plain, is_whole) = plain_project(&String::from_utf8_lossy(&std::fs::read(root.join(name))?), root, extra)?;
        let copy = tempfile::tempdir_in(std::env::temp_dir().canonicalize()?)?;
        std::fs::write(copy.path().join(name), plain)?;
        Ok((lein, copy, is_whole))
    };
    let (lein, copy, is_whole) = workspace.blocking(prepare).await?;
    if !is_whole {
        notes.push("project.clj computes some dependencies or settings. Those are left out until a REPL runs.".into());
    }
    let found = run(workspace, &lein, &["classpath"], copy.path()).await;
    // The copy is deleted when it is dropped, which blocks.
    blocking(move || Ok(found?.into_iter().filter(|path| !path.starts_with(copy.path())).collect())).await
}

/// Gives what decides a project's dependencies, as source text, and whether all of that was plain data.
fn plain_project(text: &str, root: &Path, extra: Option<String>) -> Result<(String, bool)> {
    let tree = parse(text);
    let options: Vec<Node<'_>> = defproject(&tree).context("it has no `defproject`")?.forms().skip(3).collect();
    let mut is_whole = true;
    let mut plain = |node: Node<'_>| {
        let is_code = |it: Node<'_>| CODE.contains(&it.kind());
        let is_plain = !is_code(node) && !node.descendants().any(is_code);
        is_whole &= is_plain;
        if is_plain { format!("{}\n", node.text()) } else { String::new() }
    };
    let mut list = |options: &[Node<'_>], key: &str| match value_of(options, key).map(Node::without_meta) {
        Some(list) if list.kind() == Kind::Vector => list.forms().map(&mut plain).collect(),
        Some(other) => plain(other),
        None => String::new(),
    };
    let mut out = String::from("(defproject listed \"0\"\n");
    for key in LEININGEN_LISTS {
        out += &format!("{key} [{}]\n", list(&options, key));
    }
    out += &format!(":profiles {{:system {{:dependencies [{}]}}\n", extra.unwrap_or_default());
    let profiles: Vec<Node<'_>> = value_of(&options, ":profiles").into_iter().flat_map(Node::forms).collect();
    for name in LEININGEN_DEFAULT_PROFILES {
        let profile: Vec<Node<'_>> =
            value_of(&profiles, name).into_iter().flat_map(|it| it.without_meta().forms()).collect();
        out += &format!("{name} {{:dependencies [{}]}}\n", list(&profile, ":dependencies"));
    }
    out += "}\n";
    for key in LEININGEN_SETTINGS {
        if let Some(value) = value_of(&options, key).map(&mut plain).filter(|value| !value.is_empty()) {
            out += &format!("{key} {value}");
        }
    }
    if let Some(Ok(Edn::Str(folder))) = value_of(&options, ":local-repo").map(Edn::from_node) {
        out += &format!(":local-repo {}", edn::quote(&root.join(folder).to_string_lossy()));
    }
    Ok((out + ")", is_whole))
}

fn value_of<'t>(pairs: &[Node<'t>], key: &str) -> Option<Node<'t>> {
    pairs.chunks_exact(2).find(|pair| pair[0].text() == key).map(|pair| pair[1])
}

async fn run(workspace: &Workspace, program: &Path, arguments: &[&str], folder: &Path) -> Result<Vec<PathBuf>> {
    let name = program.display();
    workspace.job.progress.report(format!("Asking {name} for the classpath"));
    let mut command = workspace.env.command(program);
    command.args(arguments).current_dir(folder);
    let finished = process::run(command, TIMEOUT, &workspace.job.cancel, MAX_CLASSPATH_BYTES).await?;
    match finished.ending {
        Ending::Exited(0) => {
            let printed = finished.out.text(MAX_CLASSPATH_BYTES);
            Ok(std::env::split_paths(printed.lines().last().unwrap_or_default()).collect())
        }
        Ending::Exited(code) => {
            let printed = finished.err.text(MAX_CLASSPATH_BYTES);
            let is_frame = |line: &&str| line.starts_with("\tat ") || line.starts_with("\t... ");
            let causes: Vec<&str> = printed.lines().filter(|line| !is_frame(line)).collect();
            bail!("{name} exited with {code}: {}", text::shorten(&causes.join("\n"), 1000))
        }
        Ending::TimedOut => bail!("{name} gave no classpath in {} seconds", TIMEOUT.as_secs()),
        Ending::Cancelled => bail!("the call was cancelled"),
    }
}
