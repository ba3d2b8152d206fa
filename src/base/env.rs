//! A client's environment. It has no `Debug` or `Serialize`, so that its keys reach no log and no database.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

/// Each child of ours has this variable, since a model may have chosen what it runs.
const CHILD_MARK: &str = "CLJ_MCP_CHILD";
/// Assistants set these in the shells that they give their models.
const ASSISTANT_MARKS: [&str; 6] =
    [CHILD_MARK, "CLAUDECODE", "CODEX_SANDBOX", "CODEX_THREAD_ID", "CURSOR_AGENT", "GEMINI_CLI"];

#[derive(Clone, Default)]
pub struct Env(Arc<BTreeMap<String, String>>);

impl FromIterator<(String, String)> for Env {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        Self(Arc::new(variables.into_iter().collect()))
    }
}

impl Env {
    /// This process's own. Variables that are not text are left out.
    pub fn of_process() -> Self {
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Says whether the process seems to have been started for a model.
    pub fn is_assistants(&self) -> bool {
        ASSISTANT_MARKS.iter().any(|name| self.get(name).is_some())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().map(|(name, value)| (name.clone(), value.clone()))
    }

    pub fn home(&self) -> Result<PathBuf> {
        self.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).context("HOME is not set")
    }

    /// Finds a program as this client's shell would, from `dir`. The error names the `PATH` searched. This blocks.
    pub fn which(&self, program: &str, dir: &Path) -> Result<PathBuf> {
        let runs = |path: &PathBuf| which::which(path).is_ok();
        if program.contains('/') {
            return Some(dir.join(program)).filter(runs).with_context(|| format!("`{program}` is not a program"));
        }
        let path = self.get("PATH").unwrap_or("/usr/bin:/bin");
        std::env::split_paths(path)
            .map(|entry| dir.join(entry).join(program))
            .find(runs)
            .with_context(|| format!("`{program}` is not on this client's PATH ({path})"))
    }

    /// A child with these variables and none of the daemon's, and with no input. Its file names are UTF-8.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.0.iter()).env(CHILD_MARK, "1").stdin(Stdio::null());
        // Some clients pass on no locale, and a JVM then cannot name a file such as `café`.
        let is_chosen = self.get("LC_ALL").or(self.get("LC_CTYPE")).is_some();
        if !is_chosen && matches!(self.get("LANG"), None | Some("C" | "POSIX")) {
            command.env("LC_CTYPE", if cfg!(target_vendor = "apple") { "UTF-8" } else { "C.UTF-8" });
        }
        command
    }
}
