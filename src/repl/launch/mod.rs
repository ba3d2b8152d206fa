//! Picks the command that starts a project's REPL. Build files are read, never evaluated.

mod jvm;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::{Env, blocking};
use crate::project::build::{Build, BuildTool};
use crate::repl::keeper::Launch;
use crate::session::Call;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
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

/// What the caller asks for. The project decides the rest.
#[derive(Clone, Default)]
pub struct Wish {
    pub launcher: Option<Launcher>,
    /// Aliases of `deps.edn`, or profiles of `project.clj`.
    pub aliases: Option<Vec<String>>,
}

/// What a launcher works from.
struct Setting<'a> {
    call: &'a Call,
    dir: &'a Path,
    env: &'a Env,
    build: Build,
    aliases: Option<Vec<String>>,
}

/// The launch that the session's config names; failing that, the project's.
pub async fn configured(call: &Call) -> Result<Launch> {
    let (config, project) = (&call.config.repl, call.root());
    let (command, dir, port) = match &config.start_command {
        _ if config.fallback => {
            (config.fallback_command.clone(), config.fallback_dir.as_deref().unwrap_or(project), None)
        }
        Some(command) => (Some(command.clone().map_err(|untrusted| anyhow!(untrusted))?), project, config.port),
        None => (None, project, None),
    };
    let Some(mut command) = command else { return for_project(call, dir.into(), Wish::default()).await };
    let Some(program) = command.first_mut() else { bail!("The configured REPL command is empty.") };
    *program = path_text(&call.env().which(program, dir)?);
    Ok(Launch { port, holds_input: true, ..launch_of(call, command, dir) })
}

/// The error names what is missing.
pub async fn for_project(call: &Call, dir: PathBuf, wish: Wish) -> Result<Launch> {
    let call = call.clone();
    blocking(move || {
        let aliases = wish.aliases.map(|aliases| {
            aliases
                .iter()
                .flat_map(|joined| joined.split(':'))
                .filter(|alias| !alias.is_empty())
                .map(String::from)
                .collect()
        });
        let setting = Setting { call: &call, dir: &dir, env: call.env(), build: Build::read(&dir), aliases };
        let mut missing = Vec::new();
        for launcher in wish.launcher.map_or_else(|| setting.suitable_launchers(), |chosen| vec![chosen]) {
            match setting.launch(launcher) {
                Ok(launch) => return Ok(launch),
                Err(error) if missing.contains(&format!("{error:#}")) => {}
                Err(error) => missing.push(format!("{error:#}")),
            }
        }
        bail!("No REPL was started in {}: {}.", dir.display(), missing.join("; and "))
    })
    .await
}

impl Setting<'_> {
    /// Best first.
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
        match () {
            () if !on_jvm.is_empty() => on_jvm,
            () if has("shadow-cljs.edn") => vec![Launcher::ShadowCljs],
            () if has("bb.edn") => vec![Launcher::Bb],
            () if has("nbb.edn") => vec![Launcher::Nbb],
            () if has("basilisp.edn") || self.has_basilisp_source() => vec![Launcher::Basilisp],
            () => vec![Launcher::Clojure, Launcher::Java, Launcher::Bb],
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
        let plain = |program: &str, local_dir: &str, arguments: &[&str]| {
            let local =
                self.env.which(&format!("{local_dir}/{program}"), self.dir).ok().filter(|_| !local_dir.is_empty());
            let program = local.map_or_else(|| self.env.which(program, self.dir), Ok)?;
            anyhow::Ok(
                std::iter::once(path_text(&program)).chain(arguments.iter().map(|word| word.to_string())).collect(),
            )
        };
        let command: Vec<String> = match launcher {
            Launcher::Clojure => self.clojure_command()?,
            Launcher::Lein => self.lein_command()?,
            Launcher::Java => self.java_command()?,
            Launcher::Bb => plain("bb", "", &["nrepl-server", "127.0.0.1:0"])?,
            Launcher::Nbb => plain("nbb", "node_modules/.bin", &["nrepl-server", ":host", "127.0.0.1", ":port", "0"])?,
            Launcher::ShadowCljs => plain("shadow-cljs", "node_modules/.bin", &["server"])?,
            // Python holds back what it prints to a pipe, the banner included.
            Launcher::Basilisp => [
                vec!["/usr/bin/env".into(), "PYTHONUNBUFFERED=1".into()],
                plain("basilisp", ".venv/bin", &["nrepl-server", "--host", "127.0.0.1", "--port", "0"])?,
            ]
            .concat(),
        };
        let private = takes_aliases || launcher == Launcher::Java;
        Ok(Launch { private, holds_input: launcher == Launcher::ShadowCljs, ..launch_of(self.call, command, self.dir) })
    }
}

fn launch_of(call: &Call, command: Vec<String>, dir: &Path) -> Launch {
    let restart_on_failure = call.config.repl.restart_on_failure;
    Launch { command, dir: dir.into(), restart_on_failure, publish: true, ..Launch::default() }
}

fn path_text(path: &Path) -> String {
    path.to_string_lossy().into()
}
