//! Picks the command that starts a project's REPL. Build files are read, never evaluated.

mod jvm;

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::os::home::{self, Home};
use crate::project::build::{Build, BuildTool};
use crate::project::{Workspace, toolchain};
use crate::repl::keeper::Launch;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Launcher {
    Clojure,
    Lein,
    ShadowCljs,
    Bb,
    Nbb,
    Basilisp,
    Java,
}

/// What a REPL was asked to be. It is stored, so that a restart can derive the command again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StartRequest {
    /// The config's command if it has one, and else what the build files suggest.
    Configured,
    FromBuildFiles(LaunchOptions),
}

/// The project decides whatever these leave open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchOptions {
    pub launcher: Option<Launcher>,
    /// These are aliases of `deps.edn`, or profiles of `project.clj`.
    pub aliases: Option<Vec<String>>,
}

/// What a launcher works from.
struct LaunchContext<'a> {
    workspace: &'a Workspace,
    home: &'a Home,
    dir: &'a Path,
    build: Build,
    aliases: Option<Vec<String>>,
}

/// The launch that a request means in the workspace as it is now. The error names what is missing. This blocks.
pub fn derive(request: StartRequest, workspace: &Workspace, home: &Home) -> Result<Launch> {
    let launch = match &request {
        StartRequest::Configured => configured(workspace, home),
        StartRequest::FromBuildFiles(options) => from_build_files(options, workspace.root(), workspace, home),
    }?;
    let restart_on_failure = workspace.config.repl.restart_on_failure;
    Ok(Launch { restart_on_failure, publish: true, request: Some(request), ..launch })
}

/// Whether a request comes to `shadow-cljs server`. This blocks.
pub fn means_shadow(request: &StartRequest, workspace: &Workspace, home: &Home) -> bool {
    let (config, dir) = (&workspace.config.repl, workspace.root());
    let chosen = match request {
        StartRequest::Configured if config.fallback || config.start_command.is_some() => return false,
        StartRequest::Configured => None,
        StartRequest::FromBuildFiles(options) => options.launcher,
    };
    let context = LaunchContext { workspace, home, dir, build: Build::read(dir), aliases: None };
    chosen.or_else(|| context.suitable_launchers().first().copied()) == Some(Launcher::ShadowCljs)
}

impl Launch {
    /// What was asked for. Version 0.1.0 stored only the command, so its request is read back from that.
    pub fn start_request(&self, is_default: bool) -> StartRequest {
        if let Some(request) = &self.request {
            return request.clone();
        }
        let has_words = |words: &[&str]| self.command.windows(words.len()).any(|found| found == words);
        let options = match (self.private, self.holds_input) {
            (true, _) => jvm::options_of(&self.command),
            (false, true) if self.command.len() == 2 && has_words(&["server"]) => with(Launcher::ShadowCljs),
            (false, true) => return StartRequest::Configured,
            (false, false) if has_words(&["PYTHONUNBUFFERED=1"]) => with(Launcher::Basilisp),
            (false, false) if has_words(&["nrepl-server", ":host"]) => with(Launcher::Nbb),
            (false, false) => with(Launcher::Bb),
        };
        let is_plain = options.launcher.is_none() && options.aliases.is_none();
        if is_plain && is_default { StartRequest::Configured } else { StartRequest::FromBuildFiles(options) }
    }
}

fn with(launcher: Launcher) -> LaunchOptions {
    LaunchOptions { launcher: Some(launcher), aliases: None }
}

fn configured(workspace: &Workspace, home: &Home) -> Result<Launch> {
    let (config, root) = (&workspace.config.repl, workspace.root());
    let (command, dir, port) = match &config.start_command {
        _ if config.fallback => (config.fallback_command.clone(), config.fallback_dir.as_deref().unwrap_or(root), None),
        Some(command) => (Some(command.clone().map_err(|untrusted| anyhow!(untrusted))?), root, config.port),
        None => (None, root, None),
    };
    let Some(mut command) = command else { return from_build_files(&LaunchOptions::default(), dir, workspace, home) };
    let Some(program) = command.first_mut() else { bail!("The configured REPL command is empty.") };
    *program = path_text(&workspace.env.which(program, dir)?);
    Ok(Launch { command, dir: dir.into(), port, holds_input: true, ..Launch::default() })
}

/// This blocks.
pub fn from_build_files(options: &LaunchOptions, dir: &Path, workspace: &Workspace, home: &Home) -> Result<Launch> {
    let aliases = options.aliases.as_ref().map(|aliases| {
        let apart = aliases.iter().flat_map(|joined| joined.split(':'));
        apart.filter(|alias| !alias.is_empty()).map(String::from).collect()
    });
    let context = LaunchContext { workspace, home, dir, build: Build::read(dir), aliases };
    let mut missing = Vec::new();
    for launcher in options.launcher.map_or_else(|| context.suitable_launchers(), |chosen| vec![chosen]) {
        match context.launch(launcher) {
            Ok(launch) => return Ok(launch),
            Err(error) if missing.contains(&format!("{error:#}")) => {}
            Err(error) => missing.push(format!("{error:#}")),
        }
    }
    bail!("No REPL was started in {}: {}.", dir.display(), missing.join("; and "))
}

impl LaunchContext<'_> {
    /// The best comes first.
    fn suitable_launchers(&self) -> Vec<Launcher> {
        let has = |name| self.dir.join(name).is_file();
        let needs_only_clojure = self.build.file(BuildTool::Deps).is_some_and(|deps| {
            self.build.problems.is_empty()
                && deps.dependencies().iter().all(|needed| needed.name == "org.clojure/clojure")
        });
        let on_jvm = [
            (has("deps.edn"), Launcher::Clojure),
            (has("project.clj"), Launcher::Lein),
            (needs_only_clojure && !has("project.clj"), Launcher::Java),
        ];
        let on_jvm: Vec<Launcher> =
            on_jvm.into_iter().filter_map(|(suits, launcher)| suits.then_some(launcher)).collect();
        if !on_jvm.is_empty() {
            return on_jvm;
        }
        let others = [
            ("shadow-cljs.edn", Launcher::ShadowCljs),
            ("bb.edn", Launcher::Bb),
            ("nbb.edn", Launcher::Nbb),
            ("basilisp.edn", Launcher::Basilisp),
        ];
        match others.into_iter().find(|(file, _)| has(file)) {
            Some((_, launcher)) => vec![launcher],
            None if self.has_basilisp_source() => vec![Launcher::Basilisp],
            None => vec![Launcher::Clojure, Launcher::Java, Launcher::Bb],
        }
    }

    fn has_basilisp_source(&self) -> bool {
        let walk = crate::fs::Walk { max_depth: Some(3), max_entries: Some(2000), ..crate::fs::Walk::new(self.dir) };
        let found = walk.all(&Default::default()).unwrap_or_default();
        found.paths.iter().any(|path| crate::fs::has_extension(path, "lpy"))
    }

    fn launch(&self, launcher: Launcher) -> Result<Launch> {
        let takes_aliases = matches!(launcher, Launcher::Clojure | Launcher::Lein);
        ensure!(
            takes_aliases || self.aliases.as_ref().is_none_or(Vec::is_empty),
            "`aliases` need the Clojure CLI or Leiningen"
        );
        let plain = |program: &str, local_dir: Option<&str>, arguments: &str| {
            let program = path_text(&match local_dir {
                Some(folder) => toolchain::own_or_installed(&self.workspace.env, self.dir, folder, program)?,
                None => self.workspace.env.which(program, self.dir)?,
            });
            anyhow::Ok(std::iter::once(program).chain(arguments.split(' ').map(String::from)).collect())
        };
        let command: Vec<String> = match launcher {
            Launcher::Clojure => self.clojure_command()?,
            Launcher::Lein => self.lein_command()?,
            Launcher::Java => self.java_command()?,
            Launcher::Bb => plain("bb", None, "nrepl-server 127.0.0.1:0")?,
            Launcher::Nbb => plain("nbb", Some(toolchain::NODE_PROGRAMS), "nrepl-server :host 127.0.0.1 :port 0")?,
            Launcher::ShadowCljs => plain("shadow-cljs", Some(toolchain::NODE_PROGRAMS), "server")?,
            // Python holds back what it prints to a pipe.
            Launcher::Basilisp => [
                vec!["/usr/bin/env".into(), "PYTHONUNBUFFERED=1".into()],
                plain("basilisp", Some(".venv/bin"), "run -c")?,
                vec![include_str!("../clj/serve.lpy").into()],
            ]
            .concat(),
        };
        let node_script =
            (launcher == Launcher::Nbb).then(|| script(self.home, "serve.cjs", include_bytes!("../clj/serve.cjs")));
        let (node_script, private) =
            (node_script.transpose()?, !matches!(launcher, Launcher::Bb | Launcher::ShadowCljs));
        let holds_input = launcher == Launcher::ShadowCljs;
        Ok(Launch { private, node_script, holds_input, command, dir: self.dir.into(), ..Launch::default() })
    }
}

/// Writes out a program that makes a REPL listen on its private socket, and gives its path.
fn script(home: &Home, name: &str, source: &[u8]) -> Result<String> {
    let path = home.dir().join(name);
    home::write_private(&path, source)?;
    Ok(path_text(&path))
}

/// Gives a path as a word of a command.
pub fn path_text(path: &Path) -> String {
    path.to_string_lossy().into()
}
