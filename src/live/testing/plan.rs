//! What a module's next run is to do, from its files as they are now and from what we remember. All of it blocks.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use xxhash_rust::xxh3::Xxh3;

use super::Request;
use super::files::{self, Digests, Files};
use super::history::History;
use super::program::Program;
use super::report::{Order, ProjectFile, Report};
use super::rules::{Declared, Rules};
use super::selection::{self, Member, Selector, Target};
use super::traced::Tracing;
use crate::project::{View, Workspace};

/// A JVM as far as the choice of tests depends on it.
#[derive(Clone)]
pub struct Layout {
    pub dir: PathBuf,
    /// This changes whenever the JVM would start otherwise.
    pub key: u64,
    pub classpath: Vec<PathBuf>,
    pub declared: Declared,
    pub java_folders: Vec<PathBuf>,
}

/// What we remember of one module in one kind of JVM.
#[derive(Default)]
pub struct Memory {
    files: Arc<Files>,
    digests: Digests,
    program: Arc<Program>,
    history: History,
    inputs: Inputs,
    /// A run has loaded a file that no `ns` form names.
    has_loaded_unnamed: bool,
}

/// Hashes of all that a verdict rests on beside the program's own files.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Inputs {
    /// This covers what a JVM may have read before it loads any of the project: its start, its jars and the resources.
    pub start: u64,
    /// This covers the files that the code names by their paths.
    named: u64,
    /// This covers the other source files, or is zero if nothing can load them.
    unnamed: u64,
}

pub struct Plan {
    pub order: Order,
    pub files: Arc<Files>,
    pub program: Arc<Program>,
    pub members: Vec<Member>,
    /// These are the members to load, by index.
    pub load: Vec<usize>,
    pub inputs: Inputs,
    /// No test is due, and the files are known to load.
    pub is_idle: bool,
    pub has_hooks: bool,
    pub matched: Vec<String>,
    pub unhonoured: Vec<String>,
}

impl Memory {
    pub fn plan(&mut self, workspace: &Workspace, layout: &Layout, request: &Request) -> Result<Plan> {
        let is_packaged = |entry: &&PathBuf| entry.is_file() || entry.iter().any(|part| part == ".gitlibs");
        let (packaged, open): (Vec<_>, Vec<_>) = layout.classpath.iter().partition(is_packaged);
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in open.into_iter().filter_map(|folder| folder.canonicalize().ok()) {
            folders.extend((!folders.contains(&folder)).then_some(folder));
        }
        let view = View::new(workspace, workspace.project.index(), layout.classpath.clone());
        let rules = Rules::read(&layout.dir, &layout.declared, &folders, &workspace.env);
        let files = Arc::new(Files::scan(folders, &view.snapshot, &self.files)?);
        let mut members = selection::members(&files, &rules);
        members.retain(|member| member.is_default || member.source.path.starts_with(&layout.dir));
        let seeds = files.home("user").into_iter().chain(members.iter().map(|member| &member.source));
        let program = Arc::new(Program::read(seeds, &files, &view, &self.program));

        let mut start = Xxh3::new();
        let compiled = files::list(&layout.java_folders)?;
        (layout.key, &files.folders, self.digests.of_all(packaged.into_iter().chain(&files.others).chain(&compiled)))
            .hash(&mut start);
        files.read_at_start().for_each(|source| (&source.path, source.hash).hash(&mut start));
        let named = self.digests.of_all(&named_files(&layout.dir, &program, &files)?);
        let inputs = Inputs { start: start.finish(), named, unnamed: self.unnamed(&program, &files) };
        let libraries = |program: &Program, files: &Files| {
            BTreeSet::from_iter(program.libraries(&(0..program.files.len()).collect(), files).0)
        };
        if inputs != self.inputs || libraries(&program, &files) != libraries(&self.program, &self.files) {
            self.history.make_all_due();
        }
        self.history.note_changes(&self.program, &program, !self.has_loaded_unnamed);
        (self.files, self.program, self.inputs) = (files.clone(), program.clone(), inputs);

        let selector = Selector { members: &members, rules: &rules, program: &program, history: &self.history };
        let mut selection = selector.select(&request.targets)?;
        let wants_changed = request.targets.wanted.contains(&Target::Changed);
        if selection.chosen.is_empty() && wants_changed && request.is_fresh {
            let mut all = request.targets.clone();
            all.wanted = vec![Target::All];
            selection = selector.select(&all)?;
        }
        let chosen: BTreeSet<&str> = selection.chosen.iter().map(|chosen| chosen.namespace.as_str()).collect();
        let loads_all = request.targets.are_general() && !request.targets.has_exclusions();
        let is_loaded =
            |member: &Member| (loads_all && member.is_default) || chosen.contains(member.namespace.as_str());
        let load: Vec<usize> = (0..members.len()).filter(|index| is_loaded(&members[*index])).collect();
        let own = files.sources.values().filter_map(|source| {
            Some(ProjectFile { namespace: source.namespace()?.into(), path: shown(&source.path, workspace.root()) })
        });
        Ok(Plan {
            is_idle: load.is_empty() || (chosen.is_empty() && !(wants_changed && self.history.is_load_due)),
            has_hooks: rules.has_hooks(),
            order: Order {
                files: own.collect(),
                chosen: selection.chosen,
                selectors: rules.selectors,
                selector: selection.selector,
                bindings: rules.bindings,
                hooks: rules.hooks,
                trace: request.trace.clone().map(|options| Tracing::new(options, &files, workspace)),
            },
            matched: selection.matched,
            unhonoured: rules.unhonoured,
            files,
            program,
            members,
            load,
            inputs,
        })
    }

    fn unnamed(&self, program: &Program, files: &Files) -> u64 {
        if !self.has_loaded_unnamed && !program.files.iter().any(|file| file.loads_files) {
            return 0;
        }
        let mut hasher = Xxh3::new();
        let others = files.sources.values().filter(|source| program.file(&source.path).is_none());
        others.for_each(|source| (&source.path, source.hash).hash(&mut hasher));
        hasher.finish()
    }

    /// `loaded` are the project's namespaces that the run loaded. A run `is_sound` if the JVM had the whole suite, and
    /// nothing but what the files say. Gives whether the files are still as the plan found them.
    pub fn note_run(&mut self, plan: &Plan, report: &Report, loaded: &[String], is_sound: bool) -> bool {
        let is_unnamed =
            |name: &String| plan.files.home(name).is_some_and(|home| plan.program.file(&home.path).is_none());
        let has_parts = plan.program.files.iter().any(|file| !file.source.declarations.header.parts.is_empty());
        self.has_loaded_unnamed |= has_parts || loaded.iter().any(is_unnamed);
        self.inputs.unnamed = self.unnamed(&plan.program, &plan.files);
        let is_current = files::are_unchanged(plan.files.sources.values());
        self.history.note_run(&plan.order, report, is_sound && is_current);
        is_current
    }

    pub fn inputs(&self) -> Inputs {
        self.inputs
    }
}

impl Plan {
    pub fn loaded_members(&self) -> impl Iterator<Item = &Member> {
        self.load.iter().map(|index| &self.members[*index])
    }

    /// Gives a failure that has no place of its own that of its test, or of its namespace.
    pub fn place_failures(&self, report: &mut Report, project: &Path) {
        for failure in report.failures.iter_mut().filter(|failure| failure.place.is_none()) {
            let Some(member) = self.members.iter().find(|member| member.namespace == failure.namespace) else {
                continue;
            };
            let test = failure.test.as_ref().and_then(|test| member.source.declarations.definition(test));
            let path = shown(&member.source.path, project);
            failure.place = Some(super::report::Place { path, line: test.map_or(1, |test| test.line), patch: 0 });
        }
    }
}

pub fn shown(path: &Path, project: &Path) -> String {
    path.strip_prefix(project).unwrap_or(path).to_string_lossy().into()
}

/// The files off the classpath that the tests may read: those that a string names, and the settings at the top.
fn named_files(dir: &Path, program: &Program, files: &Files) -> Result<BTreeSet<PathBuf>> {
    let top: BTreeSet<_> = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
    let is_there = |path: &&Path| match path.components().next() {
        Some(Component::Normal(first)) => top.contains(first) && first != "target" && first != ".git",
        _ => false,
    };
    let strings = program.files.iter().flat_map(|file| &file.paths).map(Path::new).filter(is_there);
    let settings =
        top.iter().map(Path::new).filter(|name| crate::fs::has_extension(name, "edn") || *name == Path::new(".env"));
    let is_declared = |name: &&Path| !matches!(name.to_str(), Some("deps.edn" | "bb.edn" | "shadow-cljs.edn"));
    let paths: BTreeSet<PathBuf> = strings.chain(settings.filter(is_declared)).map(|path| dir.join(path)).collect();
    let mut found = files::list(&Vec::from_iter(paths.iter().cloned()))?;
    // A source file that is named by its own path is read as data, so any change to it counts.
    found.retain(|path| !files.sources.contains_key(path) || paths.contains(path));
    Ok(found)
}
