//! One session's config, as it now stands.
//!
//! Each look checks the files, so it is never stale. A file that breaks is replaced by its last good version.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::file::{ConfigFile, Origin};
use super::grants::Review;
use super::merge::{self, Merged};
use super::paths::Places;
use super::{Config, FOLDER, Grant, Options, Trust};
use crate::base::Env;
use crate::syntax::edn::Edn;

pub struct Source {
    options: Options,
    env: Env,
    places: Places,
    trust: Trust,
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

struct State {
    /// Lowest first.
    files: Vec<ConfigFile>,
    trust_changes: watch::Receiver<()>,
    added_directories: Vec<PathBuf>,
    config: Option<Result<Arc<Config>, String>>,
    /// The problem that the client was last told of.
    told: Option<String>,
}

impl Source {
    /// `working_folder` is what a relative `:config-file` starts from.
    pub fn new(options: &Options, env: &Env, project: &Path, working_folder: &Path, trust: &Trust) -> Result<Self> {
        let home = env.home()?;
        let places = Places { project: project.into(), home: home.canonicalize().unwrap_or(home) };
        let named = options.get("config-file").and_then(Edn::name);
        let named = named.map(|written| places.starting_in(working_folder).absolute(written));
        let state = State {
            files: files(&places, named),
            trust_changes: trust.changes(),
            added_directories: Vec::new(),
            config: None,
            told: None,
        };
        let (options, env, trust) = (options.clone(), env.clone(), trust.clone());
        Ok(Self { options, env, places, trust, state: Mutex::new(state), changes: watch::Sender::default() })
    }

    pub fn current(&self) -> Result<Arc<Config>> {
        let state = &mut *self.state.lock();
        let mut changed = state.trust_changes.borrow_and_update().has_changed();
        for file in &mut state.files {
            changed |= file.refresh();
        }
        let config = match state.config.take().filter(|_| !changed) {
            Some(config) => config,
            None => {
                self.changes.send_replace(());
                self.build(state).map(Arc::new).map_err(|error| format!("{error:#}"))
            }
        };
        state.config.insert(config).clone().map_err(|message| anyhow!(message))
    }

    fn build(&self, state: &State) -> Result<Config> {
        let mut withheld = Vec::new();
        let mut merged = self.merge_files(&state.files, &mut |grant| {
            // Nothing is granted while the database fails.
            let is_approved = self.trust.approves(&grant).unwrap_or(false);
            withheld.extend((!is_approved).then_some(grant));
            is_approved
        })?;
        if let Some(name) = self.options.get("config-profile").and_then(Edn::name) {
            merge::profile(name.trim_start_matches(':'))?.iter().for_each(|part| merged.lay(part, false));
        }
        merged.lay(&self.options.to_map(), false);
        merged.tool_filter.apply_environment(&self.env);
        let mut config = merged.finish(&self.options, withheld);
        if let Some(allowed) = &mut config.allowed_directories {
            allowed.extend_from_slice(&state.added_directories);
        }
        config.problem = state.files.iter().find_map(|file| file.problem.clone());
        Ok(config)
    }

    fn merge_files(&self, files: &[ConfigFile], approves: &mut dyn FnMut(Grant) -> bool) -> Result<Merged<'_>> {
        let mut merged = Merged::new(&self.places);
        for file in files {
            let Some(settings) = &file.last_good else { bail!(file.problem.clone().unwrap_or_default()) };
            if file.origin == Origin::Project {
                let admitted = Review { file: &file.path, below: &merged, approves }.admit(settings);
                merged.lay(&admitted, true);
            } else {
                merged.lay(settings, false);
            }
            // Else it would run the code of any project that the user opens.
            if file.origin == Origin::User && self.places.project != self.places.home {
                merged.forget("start-nrepl-cmd");
            }
        }
        Ok(merged)
    }

    /// All that the project's files ask for as they now stand, approved or not.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        if let Some(problem) = &self.current()?.problem {
            bail!(problem.clone());
        }
        let mut grants = Vec::new();
        self.merge_files(&self.state.lock().files, &mut |grant| {
            grants.push(grant);
            true
        })?;
        Ok(grants)
    }

    /// Every place where a file would be read, whether or not one is there.
    pub fn files(&self) -> Vec<PathBuf> {
        self.state.lock().files.iter().map(|file| file.path.clone()).collect()
    }

    /// Where a path that config names lies, as [`Review`] took it to.
    pub fn absolute(&self, written: &str) -> PathBuf {
        self.places.absolute(written)
    }

    /// Where a scratch pad file of this name lies. It is not yet checked against the allowed directories.
    pub fn pad_file(&self, written: &str) -> PathBuf {
        self.places.pad_file(written)
    }

    /// Fires when a look finds the config changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Allows one more directory for as long as the session lasts, and gives its real path.
    pub fn allow_directory(&self, written: &str) -> Result<PathBuf> {
        let directory = self.places.real(written);
        anyhow::ensure!(directory.is_dir(), "{} is not a directory", directory.display());
        let mut state = self.state.lock();
        if !state.added_directories.contains(&directory) {
            state.added_directories.push(directory.clone());
            state.config = None;
        }
        Ok(directory)
    }

    /// Whether `problem` is news to the client. Asking counts as telling it.
    pub fn is_news(&self, problem: Option<&str>) -> bool {
        let told = std::mem::replace(&mut self.state.lock().told, problem.map(String::from));
        told.as_deref() != problem
    }
}

fn files(places: &Places, named: Option<PathBuf>) -> Vec<ConfigFile> {
    let file = |folder: &Path, origin| ConfigFile::new(folder.join(FOLDER).join("config.edn"), origin);
    let mut files: Vec<ConfigFile> = match named {
        Some(path) => vec![ConfigFile::new(path, Origin::Named)],
        None => {
            let folders = places.project.ancestors().take_while(|folder| *folder != places.home);
            folders.map(|folder| file(folder, Origin::Project)).collect()
        }
    };
    files.iter_mut().skip(1).for_each(|above| above.must_be_own = true);
    files.push(file(&places.home, Origin::User));
    files.reverse();
    files
}
