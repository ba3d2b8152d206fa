//! What a module's next run is to do, from its files as they are now and from what we remember. All of it blocks.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use xxhash_rust::xxh3::Xxh3;

use super::files::{self, Digests, Files};
use super::history::History;
use super::opened::OpenedFiles;
use super::program::Program;
use super::report::{Done, Order, ProjectFile, Report};
use super::rules::{Declared, Rules};
use super::selection::{self, Member, Selector, Target};
use super::traced::Tracing;
use super::{Request, data_files};
use crate::fs::shown_path;
use crate::os::changed_at;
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
    opened: OpenedFiles,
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
    /// This covers the files off the classpath that the tests may read.
    named: u64,
    /// This is the version of the files that they were seen to use.
    opened: u64,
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
    /// This is [`Inputs::start`] with its files' times, since a spare may have read a change that was undone later.
    pub spare_inputs: u64,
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
        let files = Arc::new(Files::scan(folders, layout.declared.extensions(), &view.snapshot, &self.files)?);
        let mut members = selection::members(&files, &rules);
        members.retain(|member| member.is_default || member.source.path.starts_with(&layout.dir));
        let seeds = files.home("user").into_iter().chain(members.iter().map(|member| &member.source));
        let program = Arc::new(Program::read(seeds, &files, &view, &self.program));

        let mut start = Xxh3::new();
        let compiled = files::list(&layout.java_folders)?;
        let read: Vec<&PathBuf> = packaged.into_iter().chain(&files.others).chain(&compiled).collect();
        (layout.key, &files.folders, self.digests.of_all(read.iter().copied())).hash(&mut start);
        files.read_at_start().for_each(|source| (&source.path, source.hash).hash(&mut start));
        let named = self.digests.of_all(&data_files::find(&layout.dir, workspace, &program, &files)?);
        let opened = self.opened.version(&mut self.digests);
        let inputs = Inputs { start: start.finish(), named, opened, unnamed: self.unnamed(&program, &files) };
        for path in read.into_iter().chain(files.read_at_start().map(|source| &source.path)) {
            path.metadata().ok().map(|file| changed_at(&file)).hash(&mut start);
        }
        let libraries = |program: &Program, files: &Files| {
            BTreeSet::from_iter(program.libraries(&(0..program.files.len()).collect(), files).0)
        };
        if inputs != self.inputs || libraries(&program, &files) != libraries(&self.program, &self.files) {
            self.history.make_all_due();
        }
        self.history.note_changes(&self.program, &program, !self.has_loaded_unnamed);
        let suite = members.iter().filter(|member| member.is_default).map(|member| member.namespace.clone());
        self.history.note_suite(suite.collect(), &program);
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
        let unloaded = files.sources.values().filter(|source| program.file(&source.path).is_none());
        let own = program.files.iter().map(|file| &file.source).chain(unloaded).filter_map(|source| {
            Some(ProjectFile {
                namespace: source.namespace()?.into(),
                path: shown_path(&source.path, workspace.root()),
            })
        });
        Ok(Plan {
            is_idle: load.is_empty() || (chosen.is_empty() && !(wants_changed && self.history.is_load_due)),
            has_hooks: rules.hooks.is_some(),
            order: Order {
                files: own.collect(),
                chosen: selection.chosen,
                selectors: rules.selectors,
                selector: selection.selector,
                bindings: rules.bindings,
                hooks: rules.hooks,
                keeps_nothing: program.files.iter().any(|file| file.collects_garbage)
                    && program.files.iter().any(|file| file.holds_weakly),
                trace: request.trace.clone().map(|options| Tracing::new(options, &files, workspace)),
            },
            matched: selection.matched,
            unhonoured: rules.unhonoured,
            files,
            program,
            members,
            load,
            inputs,
            spare_inputs: start.finish(),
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

    /// A run `is_sound` if the JVM had the whole suite, and nothing but what the files say. Gives whether the files are
    /// still as the plan found them.
    pub fn note_run(&mut self, plan: &Plan, report: &Report, done: Option<&Done>, is_sound: bool) -> bool {
        let is_unnamed =
            |name: &String| plan.files.home(name).is_some_and(|home| plan.program.file(&home.path).is_none());
        let has_parts = plan.program.files.iter().any(|file| !file.source.declarations.header.parts.is_empty());
        self.has_loaded_unnamed |= has_parts || done.is_some_and(|done| done.loaded.iter().any(is_unnamed));
        self.inputs.unnamed = self.unnamed(&plan.program, &plan.files);
        self.opened.note_run(&report.opened, &mut self.digests);
        let is_current = files::are_unchanged(plan.files.sources.values());
        let is_observed = done.is_some_and(|done| done.is_observed);
        self.history.note_run(&plan.order, report, &plan.program, is_sound && is_current, is_observed);
        is_current
    }

    pub fn is_unsettled(&self) -> bool {
        self.history.is_unsettled
    }

    pub fn make_all_due(&mut self) {
        self.history.make_all_due();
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
            let path = shown_path(&member.source.path, project);
            failure.place = Some(super::report::Place { path, line: test.map_or(1, |test| test.line), patch: 0 });
        }
    }
}
