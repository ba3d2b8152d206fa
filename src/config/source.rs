//! One client's config, as it now stands.
//!
//! Each call of [`Source::current`] checks the files, so it is never stale. A file that breaks is replaced by its last
//! good version. The methods that say so block, and no other waits for them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::file::{ConfigFile, Origin};
use super::layers::{self, Layers};
use super::paths::PathBases;
use super::{Config, FOLDER, Grant, Kind, Options, Trust, grants};
use crate::base::Env;
use crate::syntax::edn::Edn;

pub struct Source {
    options: Options,
    env: Env,
    pub bases: PathBases,
    trust: Trust,
    paths: Vec<PathBuf>,
    /// This lock is held while files and the database are read.
    state: Mutex<State>,
    reported_problem: Mutex<Option<String>>,
    changes: watch::Sender<()>,
}

struct State {
    /// The lowest layer comes first.
    files: Vec<ConfigFile>,
    trust_changes: watch::Receiver<()>,
    added_directories: Vec<PathBuf>,
    config: Option<Result<Arc<Config>, String>>,
}

impl Source {
    /// `working_folder` is what a relative `:config-file` starts from. This blocks.
    pub fn new(options: &Options, env: &Env, project: &Path, working_folder: &Path, trust: &Trust) -> Result<Self> {
        let home = env.home()?;
        let bases = PathBases { project: project.into(), home: home.canonicalize().unwrap_or(home) };
        let named = options.get("config-file").and_then(Edn::name);
        let named = named.map(|written| bases.starting_in(working_folder).absolute(written));
        let files = files(&bases, named);
        Ok(Self {
            options: options.clone(),
            env: env.clone(),
            bases,
            trust: trust.clone(),
            paths: files.iter().map(|file| file.path.clone()).collect(),
            state: Mutex::new(State {
                files,
                trust_changes: trust.changes(),
                added_directories: Vec::new(),
                config: None,
            }),
            reported_problem: Mutex::default(),
            changes: watch::Sender::default(),
        })
    }

    /// This blocks.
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
        let mut layers = self.merge_files(&state.files, &mut |grant| {
            // Nothing is granted while the database fails.
            let is_approved = self.trust.approves(&grant).unwrap_or(false);
            withheld.extend((!is_approved).then_some(grant));
            is_approved
        })?;
        let of_files = layers.filters.of(Kind::Tools).clone();
        let turned_off = of_files.disabled.clone();
        if let Some(name) = self.options.get("config-profile").and_then(Edn::name) {
            layers::profile(name.trim_start_matches(':'))?.iter().for_each(|part| layers.add(part, false));
            layers.filters.keep_within(of_files);
        }
        layers.add(&self.options.to_map(), false);
        layers.filters.apply_environment(&self.env);
        let mut config = layers.finish(&self.options, withheld)?;
        if let Some(allowed) = &mut config.allowed_directories {
            allowed.extend_from_slice(&state.added_directories);
        }
        config.turned_off = turned_off;
        config.problem = state.files.iter().find_map(|file| file.problem.clone());
        Ok(config)
    }

    fn merge_files(&self, files: &[ConfigFile], approves: &mut dyn FnMut(Grant) -> bool) -> Result<Layers<'_>> {
        let mut layers = Layers::new(&self.bases);
        for file in files {
            let Some(settings) = &file.last_good else { bail!(file.problem.clone().unwrap_or_default()) };
            if file.origin == Origin::Project {
                let admitted = grants::admit(&file.path, settings, &layers, approves);
                layers.add(&admitted, true);
            } else {
                layers.add(settings, false);
            }
            // A start command in the user's file would run the code of any project that the user opens.
            if file.origin == Origin::User && self.bases.project != self.bases.home {
                layers.forget("start-nrepl-cmd");
            }
        }
        Ok(layers)
    }

    /// Lists all that the project's files ask for as they now stand, approved or not. This blocks.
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

    /// Lists every place where a file would be read, whether or not one is there.
    pub fn files(&self) -> Vec<PathBuf> {
        self.paths.clone()
    }

    /// The receiver fires when [`Self::current`] finds the config changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Allows one more directory for as long as the client stays, and gives its real path. This blocks.
    pub fn allow_directory(&self, written: &str) -> Result<PathBuf> {
        let directory = self.bases.real(written);
        anyhow::ensure!(directory.is_dir(), "{} is not a directory", directory.display());
        let mut state = self.state.lock();
        if !state.added_directories.contains(&directory) {
            state.added_directories.push(directory.clone());
            state.config = None;
        }
        Ok(directory)
    }

    /// Notes that the client is being told of `problem`, and says whether it was last told of another.
    pub fn mark_reported(&self, problem: Option<&str>) -> bool {
        let earlier = std::mem::replace(&mut *self.reported_problem.lock(), problem.map(String::from));
        earlier.as_deref() != problem
    }
}

fn files(bases: &PathBases, named: Option<PathBuf>) -> Vec<ConfigFile> {
    let file = |folder: &Path, origin| ConfigFile::new(folder.join(FOLDER).join("config.edn"), origin);
    let mut files: Vec<ConfigFile> = match named {
        Some(path) => vec![ConfigFile::new(path, Origin::Named)],
        None => {
            let folders = bases.project.ancestors().take_while(|folder| *folder != bases.home);
            folders.map(|folder| file(folder, Origin::Project)).collect()
        }
    };
    files.iter_mut().skip(1).for_each(|above| above.must_be_own = true);
    files.push(file(&bases.home, Origin::User));
    files.reverse();
    files
}
