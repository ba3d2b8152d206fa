//! Which files are a module's tests, and which of those a list of targets means.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::files::Files;
use super::history::History;
use super::program::Program;
use super::reach::Tests;
use super::report::Chosen;
use super::rules::Rules;
use crate::analysis::split_symbol;
use crate::project::Workspace;
use crate::project::index::Source;

const OTHER_FRAMEWORKS: [(&str, &str); 4] = [
    ("midje.sweet", "Midje"),
    ("lazytest.core", "Lazytest"),
    ("speclj.core", "Speclj"),
    ("expectations", "Expectations"),
];

#[derive(Clone, PartialEq)]
pub enum Target {
    All,
    Changed,
    Failed,
    /// It names one of Leiningen's selectors, one of Kaocha's suites, or a key of tests' metadata.
    Selector(String),
    /// It is a namespace, a test or a var. The path is what the same text means as one, if that exists.
    Named(String, Option<PathBuf>),
}

#[derive(Clone, Default)]
pub struct Targets {
    pub wanted: Vec<Target>,
    pub(super) excluded: Vec<Target>,
}

/// A file that has tests, or that the project's command loads for them.
pub struct Member {
    pub source: Arc<Source>,
    pub namespace: String,
    group: Option<usize>,
    /// The project's command runs it. The others run only when they are named.
    pub is_default: bool,
}

impl Targets {
    /// Targets stand apart by spaces or commas, and a `-` before one leaves it out. This blocks.
    pub fn parse(text: &str, workspace: &Workspace) -> Result<Self> {
        let is_one_path = text.contains(' ') && workspace.root().join(text).exists();
        let words = text.split(|letter: char| !is_one_path && (letter.is_whitespace() || letter == ','));
        let mut targets = Self::default();
        for word in words.filter(|word| !word.is_empty()) {
            let (list, word) = match word.strip_prefix('-') {
                Some(rest) => (&mut targets.excluded, rest),
                None => (&mut targets.wanted, word),
            };
            list.push(match (word.trim_start_matches(':'), word.starts_with(':')) {
                ("all", _) => Target::All,
                ("changed", _) => Target::Changed,
                ("failed", _) => Target::Failed,
                (key, true) => Target::Selector(key.into()),
                (_, false) => {
                    let name = word.trim_start_matches(['#', '\'']);
                    Target::Named(name.into(), Some(workspace.path(name)?.to_path_buf()).filter(|path| path.exists()))
                }
            });
        }
        if targets.wanted.is_empty() {
            targets.wanted.push(if targets.excluded.is_empty() { Target::Changed } else { Target::All });
        }
        Ok(targets)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let all = self.wanted.iter().chain(&self.excluded);
        all.filter_map(|target| if let Target::Named(name, _) = target { Some(name.as_str()) } else { None })
    }

    pub fn has_exclusions(&self) -> bool {
        !self.excluded.is_empty()
    }

    /// Whether they speak of the whole suite, which is then loaded whole, as the project's command loads it.
    pub fn are_general(&self) -> bool {
        self.wanted.iter().any(|target| !matches!(target, Target::Named(..)))
    }
}

pub fn defines_tests(source: &Source) -> bool {
    source.declarations.loaded_definitions().any(|definition| definition.is_test)
}

pub fn other_framework(source: &Source) -> Option<&'static str> {
    let requires = |name: &str| source.declarations.header.requires.iter().any(|it| it.loads && it.namespace == name);
    OTHER_FRAMEWORKS.iter().find(|(namespace, _)| requires(namespace)).map(|(_, name)| *name)
}

/// These are in the order of their suites, and then of their names.
pub fn members(files: &Files, rules: &Rules) -> Vec<Member> {
    let mut members = BTreeMap::<&str, Member>::new();
    for source in files.sources.values().filter(|source| !source.declarations.header.is_part) {
        let Some(namespace) = source.namespace().filter(|name| *name != "user") else { continue };
        let is_clojure_test = || source.declarations.header.dependencies().any(|required| required == "clojure.test");
        let is_shadowed = files.home(namespace).is_some_and(|home| home.path != source.path);
        if is_shadowed || (other_framework(source).is_some() && !is_clojure_test()) {
            continue;
        }
        let holding = || {
            rules
                .groups
                .iter()
                .enumerate()
                .filter(|(_, it)| it.folders.iter().any(|folder| source.path.starts_with(folder)))
        };
        let taking =
            holding().filter(|(_, it)| it.takes(namespace) && (!it.needs_plain_tests || defines_tests(source)));
        let taken = taking.min_by_key(|(_, group)| group.is_skipped);
        if taken.is_some()
            || defines_tests(source)
            || holding().any(|(_, group)| !group.needs_plain_tests && !group.has_scripts)
        {
            let (group, is_default) =
                (taken.map(|(index, _)| index), taken.is_some_and(|(_, group)| !group.is_skipped));
            members.entry(namespace).or_insert(Member {
                source: source.clone(),
                namespace: namespace.into(),
                group,
                is_default,
            });
        }
    }
    let mut members: Vec<Member> = members.into_values().collect();
    members.sort_by_key(|member| member.group);
    members
}

pub struct Selection {
    pub chosen: Vec<Chosen>,
    pub selector: Option<String>,
    /// These are the named targets that mean something here.
    pub matched: Vec<String>,
}

pub struct Selector<'a> {
    pub members: &'a [Member],
    pub rules: &'a Rules,
    pub program: &'a Program,
    pub history: &'a History,
}

impl Selector<'_> {
    pub fn select(&self, targets: &Targets) -> Result<Selection> {
        let mut selection = Selection { chosen: Vec::new(), selector: None, matched: Vec::new() };
        let mut picked = BTreeMap::<usize, (Tests, bool)>::new();
        for target in &targets.wanted {
            let found = self.meant(target);
            match target {
                Target::Named(name, _) if !found.is_empty() => selection.matched.push(name.clone()),
                Target::Selector(key) if !self.is_suite(key) => {
                    anyhow::ensure!(selection.selector.replace(key.clone()).is_none(), "Give one selector at a time.");
                }
                _ => {}
            }
            // A selector beside other targets narrows them.
            if matches!(target, Target::Selector(key) if !self.is_suite(key)) && targets.wanted.len() > 1 {
                continue;
            }
            for (member, tests) in found {
                let (all, is_named) = picked.entry(member).or_insert((Some(BTreeSet::new()), true));
                *is_named &= tests.is_some() && *target != Target::Changed;
                *all = all.take().zip(tests).map(|(these, those)| &these | &those);
            }
        }
        let (mut except, mut skipped_keys) = (BTreeMap::<usize, Vec<String>>::new(), Vec::new());
        for target in &targets.excluded {
            match target {
                Target::Selector(key) if !self.is_suite(key) => skipped_keys.push(key.clone()),
                _ => {
                    let found = self.meant(target);
                    if let (Target::Named(name, _), false) = (target, found.is_empty()) {
                        selection.matched.push(name.clone());
                    }
                    for (member, tests) in found {
                        match tests {
                            Some(tests) => except.entry(member).or_default().extend(tests),
                            None => drop(picked.remove(&member)),
                        }
                    }
                }
            }
        }
        for (index, (only, is_named)) in picked {
            let member = &self.members[index];
            let suite = member.group.map(|group| self.rules.groups[group].suite.clone()).unwrap_or_default();
            let except = except.remove(&index).unwrap_or_default();
            selection.chosen.push(Chosen {
                namespace: member.namespace.clone(),
                only,
                except,
                is_named,
                suite,
                is_named_suite: !member.is_default,
                except_keys: skipped_keys.clone(),
            });
        }
        Ok(selection)
    }

    fn is_suite(&self, id: &str) -> bool {
        self.rules.groups.iter().any(|group| group.suite.id == id)
    }

    fn meant(&self, target: &Target) -> Vec<(usize, Tests)> {
        let each = |tests_of: &dyn Fn(&Member) -> Option<Tests>| -> Vec<(usize, Tests)> {
            let all = self.members.iter().enumerate().filter_map(|(index, member)| Some((index, tests_of(member)?)));
            all.filter(|(_, tests)| tests.as_ref().is_none_or(|tests| !tests.is_empty())).collect()
        };
        let whole = |is_meant: &dyn Fn(&Member) -> bool| each(&|member| is_meant(member).then_some(None));
        let (name, path) = match target {
            Target::Selector(id) if self.is_suite(id) => {
                return whole(&|it| it.group.is_some_and(|group| self.rules.groups[group].suite.id == *id));
            }
            Target::All | Target::Selector(_) => return whole(&|member| member.is_default),
            Target::Changed => return each(&|it| it.is_default.then(|| self.history.due(&it.namespace))),
            // With no run to go by, any test may be one that failed.
            Target::Failed if !self.history.has_run => return whole(&|member| member.is_default),
            Target::Failed => return each(&|member| Some(self.history.failing(&member.namespace))),
            Target::Named(name, path) => (name.as_str(), path.as_deref()),
        };
        let one = |test: &str| Some(BTreeSet::from([test.to_owned()]));
        let covering = |is_code: &dyn Fn(&Source) -> bool| {
            let depends = self.program.dependents(|file| is_code(&file.source));
            whole(&|it| it.is_default && self.program.index_of(&it.source.path).is_some_and(|file| depends[file]))
        };
        let is_under = |source: &Source| path.is_some_and(|path: &Path| source.path.starts_with(path));
        let (qualifier, test) = split_symbol(name);
        let is_among_tests = |member: &Member| member.group.is_some() || defines_tests(&member.source);
        let readings: [&dyn Fn() -> Vec<(usize, Tests)>; 7] = [
            &|| whole(&|member| member.namespace == name || Some(&*member.source.path) == path),
            &|| covering(&|source| source.namespace() == Some(name)),
            &|| whole(&|member| member.is_default && is_under(&member.source)),
            &|| whole(&|member| is_among_tests(member) && is_under(&member.source)),
            &|| covering(&is_under),
            &|| {
                each(&|member| {
                    let defined = member.source.declarations.definition(test);
                    let is_meant = match qualifier {
                        Some(namespace) => {
                            member.namespace == namespace
                                && defined.is_none_or(|it| it.is_test || it.guessed_from.is_some())
                        }
                        None => member.is_default && defined.is_some_and(|it| it.is_test),
                    };
                    is_meant.then(|| one(test))
                })
            },
            &|| covering(&|source| qualifier.is_some() && source.namespace() == qualifier),
        ];
        readings.iter().map(|reading| reading()).find(|found| !found.is_empty()).unwrap_or_default()
    }
}
