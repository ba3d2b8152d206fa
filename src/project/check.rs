//! The findings of a project's files, and those that a change has added.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::View;
use super::index::Source;
use crate::analysis::host_names::resource_stem;
use crate::analysis::{
    self, Declarations, Definition, DefinitionKind, Fault, Finding, Platform, Role, Target, Usage, World,
};
use crate::fs;
use crate::syntax::{LineIndex, parse};

/// These hold data, or code that a build tool evaluates with names of its own.
const NOT_CODE: [&str; 4] = ["project.clj", "profiles.clj", "data_readers.clj", "data_readers.cljc"];

type Narrowed<'a> = (&'a Declarations, &'a Definition);

/// A finding with its place, in the shape of clj-kondo's JSON.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct PlacedFinding {
    /// This is relative to the project, if the file is in it.
    pub filename: String,
    pub row: Option<usize>,
    pub col: Option<usize>,
    pub level: String,
    #[serde(rename = "type")]
    pub linter: String,
    pub message: String,
    /// It may be no fault, and is reported only because an edit elsewhere made it.
    #[serde(skip)]
    pub is_doubtful: bool,
}

/// One file's text on both sides of a change. `None` stands for no file.
pub struct TextChange<'a> {
    pub path: &'a Path,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
}

impl<'a> TextChange<'a> {
    /// A file that moves makes two changes: it goes from one path, and is new at the other.
    pub fn of_file(old_path: &'a Path, new_path: &'a Path, before: Option<&'a str>, after: &'a str) -> Vec<Self> {
        if old_path == new_path {
            return vec![Self { path: new_path, before, after: Some(after) }];
        }
        vec![Self { path: old_path, before, after: None }, Self { path: new_path, before: None, after: Some(after) }]
    }
}

/// A file with no extension is read to tell, so this blocks.
pub fn is_checked(path: &Path) -> bool {
    let is_code = ["clj", "cljs", "cljc", "bb"].iter().any(|extension| fs::has_extension(path, extension));
    (is_code && !NOT_CODE.iter().any(|name| path.ends_with(name))) || fs::is_script(path)
}

/// Fails, with the cause, unless `path` is an existing file that [`is_checked`]. This blocks.
pub fn ensure_checked(path: &Path) -> Result<()> {
    fs::open_regular(path)?;
    ensure!(is_checked(path), "{} is not a source file of Clojure or ClojureScript.", path.display());
    Ok(())
}

impl View {
    /// The findings of these files, in their order.
    pub fn check(&self, sources: &[&Arc<Source>]) -> Vec<PlacedFinding> {
        self.map(sources, |source| self.placed(source, self.findings(source, false))).into_iter().flatten().collect()
    }

    /// The required namespaces that cannot be read, so that no call into them is checked. The commonest come first.
    pub fn unseen_namespaces(&self, sources: &[&Arc<Source>]) -> Vec<String> {
        let unseen = self.map(sources, |source| {
            let (place, file) = (self.place_of(source), &source.declarations);
            let required = file.header.requires.iter().filter(|it| it.loads && !it.is_foreign);
            let names = required.map(|it| it.namespace.as_str()).filter(|name| !name.starts_with("goog"));
            let is_unseen =
                |name: &&str| place.namespace(name, file.platform).is_none() && !place.lacks(name, file.platform);
            names.filter(is_unseen).collect::<Vec<_>>()
        });
        analysis::suggest::commonest_first(unseen.into_iter().flatten())
    }

    /// What the changes broke, first in their own files and then in any other. This view must be from after them.
    pub fn new_findings(&self, changes: &[TextChange<'_>]) -> Vec<PlacedFinding> {
        let changes = changes.iter().filter(|change| is_checked(change.path));
        let version = |path: &Path, text: Option<&str>| {
            let known = self.snapshot.at(path).map(|it| &**it);
            (path.into(), text.map(|text| Source::with_text(path, text, known)))
        };
        let listed: Vec<&TextChange<'_>> = changes.clone().collect();
        let after = self.with(match listed[..] {
            [only] => vec![version(only.path, only.after)],
            _ => self.in_parallel(|| listed.par_iter().map(|change| version(change.path, change.after)).collect()),
        });
        let before = self.with(changes.clone().map(|change| version(change.path, change.before)));
        let (mut namespaces, mut names, mut narrowed) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for change in changes.clone() {
            let [old, new] = [&before, &after].map(|view| view.snapshot.at(change.path));
            for platform in Platform::of_file(change.path) {
                let [old, new] = [old, new].map(|source| source?.on(*platform).map(|it| &**it));
                let changed = changed_names(old, new);
                narrowed.extend(old.zip(new).into_iter().flat_map(|(old, new)| narrowed_functions(old, new)));
                namespaces.extend(
                    [old, new].into_iter().flatten().filter(|_| !changed.is_empty()).map(Declarations::namespace),
                );
                names.extend(changed);
            }
        }
        let names: Vec<&str> = names.into_iter().collect();
        let edited: Vec<&Arc<Source>> = changes.filter_map(|change| after.snapshot.at(change.path)).collect();
        let is_dependent = |source: &&Arc<Source>| {
            let names_one = |side: &Arc<Declarations>| side.named_namespaces().any(|name| namespaces.contains(name));
            !namespaces.is_empty() && source.sides().any(names_one) && edited.iter().all(|it| it.path != source.path)
        };
        let all: Vec<&Arc<Source>> =
            edited.iter().copied().chain(after.snapshot.sources.iter().filter(is_dependent)).collect();
        let added = after.map(&all, |source| {
            let is_edited = edited.iter().any(|it| it.path == source.path);
            let is_meant = |target: &Target| match target {
                Target::Var { name, .. } | Target::Unresolved(name) | Target::Namespace(name) => {
                    names.contains(&&**name)
                }
                Target::Class(class) => names.contains(&last_name(class)),
                _ => false,
            };
            let uses_one = || after.uses(source).iter().any(|(_, uses)| uses.targets.iter().any(is_meant));
            if is_edited || (source.may_mention(&names) && uses_one()) {
                after.added(source, &before, &names, &narrowed)
            } else {
                Vec::new()
            }
        });
        added.into_iter().flatten().collect()
    }

    /// Where a function is passed on, as to `map`, there is no telling what it will be given.
    fn passed_on(&self, source: &Source, narrowed: &[Narrowed<'_>]) -> Vec<Finding> {
        let (place, mut findings) = (self.place_of(source), Vec::new());
        for ((side, uses), (home, definition)) in
            self.uses(source).iter().flat_map(|side| narrowed.iter().map(move |function| (side, function)))
        {
            let (namespace, Definition { name, arglists, .. }) = (home.namespace(), definition);
            let seen = place.namespace(namespace, side.platform);
            if !seen.is_some_and(|seen| seen.files.iter().any(|file| std::ptr::eq(&**file, *home))) {
                continue;
            }
            let var = Target::var(namespace, name);
            let as_values = uses.matching(|target| *target == var).filter(|usage| {
                usage.arguments.is_none()
                    && matches!(usage.role, Role::Code | Role::VarItself)
                    && usage.place != analysis::Place::Comment
            });
            let message = format!("{namespace}/{name} is used as a value here, and its parameters are now {arglists}.");
            let warning = |usage: &Usage| Finding::warning(Fault::InvalidArity, usage.range(), message.clone());
            findings.extend(as_values.map(|usage| Finding { is_doubtful: true, ..warning(usage) }));
        }
        findings.sort_by_key(|finding| finding.range.start);
        findings.dedup();
        findings
    }

    /// A finding is old if the file had the same one on a line with the same text. A call that was wrong for the old
    /// definition, and is wrong in another way for the new one, is not.
    fn added(
        &self,
        source: &Source,
        before: &View,
        changed_names: &[&str],
        narrowed: &[Narrowed<'_>],
    ) -> Vec<PlacedFinding> {
        let mut findings = self.findings(source, !changed_names.is_empty());
        if !narrowed.is_empty() {
            findings.extend(self.passed_on(source, narrowed));
        }
        let Some(text) = (!findings.is_empty()).then(|| source.text()).flatten() else { return Vec::new() };
        let old = before.snapshot.at(&source.path);
        let old_text = old.and_then(|old| old.text()).unwrap_or_default();
        let names_one = |finding: &Finding| changed_names.contains(&last_name(&text[finding.range.clone()]));
        findings.retain(|finding| {
            !finding.is_doubtful || (names_one(finding) && old_text.contains(line_at(&text, finding.range.start)))
        });
        for old in old.filter(|_| !findings.is_empty()).map(|old| before.findings(old, true)).unwrap_or_default() {
            let is_same = |new: &Finding| {
                let is_alike = new.fault == old.fault && text[new.range.clone()] == old_text[old.range.clone()];
                let is_reworded = new.fault == Fault::InvalidArity && names_one(new) && new.message != old.message;
                is_alike && !is_reworded && line_at(&text, new.range.start) == line_at(&old_text, old.range.start)
            };
            if let Some(position) = findings.iter().position(is_same) {
                findings.remove(position);
            }
        }
        self.placed(source, findings)
    }

    fn findings(&self, source: &Source, with_doubtful: bool) -> Vec<Finding> {
        let (place, header) = (self.place_of(source), &source.declarations.header);
        let relative = self.shown(&source.path);
        if !is_checked(&source.path) || place.config().excludes_file(&relative) || self.is_fragment(source) {
            return Vec::new();
        }
        if source.declarations.is_broken {
            let error = |text: &str| {
                parse(text)
                    .errors()
                    .first()
                    .map(|it| Finding::error(Fault::Syntax, it.offset..it.offset, it.cause(text)))
            };
            return Vec::from_iter(source.text().and_then(|text| error(&text)));
        }
        let check = |(side, uses): &(&Arc<Declarations>, Arc<analysis::Uses>)| {
            analysis::check(side, uses, &*place, with_doubtful)
        };
        let mut sides = source.uses(&*place).iter().map(check).collect::<Vec<_>>().into_iter();
        let mut findings = sides.next().unwrap_or_default();
        if let Some(on_cljs) = sides.next() {
            findings = of_both_sides(findings, on_cljs, source.declarations.has_cljs_branch, with_doubtful);
        }
        let is_on_classpath =
            place.module.source_roots.iter().any(|it| *it != place.module.root && source.is_under(it));
        if place.module.has_build && !is_on_classpath && is_for_a_tool(source, &findings) {
            findings.retain(|finding| finding.fault != Fault::UnresolvedSymbol);
        }
        // Babashka has namespaces of its own, and aliases for them in a script with no `ns`.
        if fs::has_extension(&source.path, "bb") || source.declarations.is_script {
            let is_its_own =
                |fault| matches!(fault, Fault::MissingNamespace | Fault::UnresolvedJava | Fault::UnresolvedNamespace);
            findings.retain(|finding| !is_its_own(finding.fault));
        } else if let Some(message) =
            misplacement(source, &place.module.source_roots).filter(|_| place.module.has_build)
        {
            let finding = Finding::error(Fault::NamespaceMismatch, header.name_range.clone(), message);
            findings.splice(
                ..0,
                place.config().level(finding.fault, finding.level).map(|level| Finding { level, ..finding }),
            );
        }
        findings
    }

    /// A file with no `ns` that another takes in with `load` has that one's names. One among resources is a template,
    /// and one that is exported to clj-kondo is a hook that runs there.
    fn is_fragment(&self, source: &Source) -> bool {
        let is_loaded_by = |other: &Arc<Source>| {
            other
                .declarations
                .header
                .parts
                .iter()
                .any(|part| source.path.with_extension("").ends_with(part.trim_start_matches('/')))
        };
        let is_under = |folder: &str| {
            source.path.strip_prefix(self.root()).is_ok_and(|path| path.iter().any(|part| part == folder))
        };
        (is_under("resources") && !source.is_in_place())
            || is_under("clj-kondo.exports")
            || (source.namespace().is_none() && self.snapshot.loaders().any(is_loaded_by))
    }

    fn placed(&self, source: &Source, findings: Vec<Finding>) -> Vec<PlacedFinding> {
        let Some(text) = (!findings.is_empty()).then(|| source.text()).flatten() else { return Vec::new() };
        let (lines, path) = (LineIndex::new(&text), self.shown(&source.path));
        let place = |finding: Finding| PlacedFinding {
            filename: path.clone(),
            row: Some(lines.line(finding.range.start)),
            col: Some(text[lines.line_start(finding.range.start)..finding.range.start].chars().count() + 1),
            level: finding.level.name().into(),
            linter: finding.fault.name().into(),
            message: finding.message,
            is_doubtful: finding.is_doubtful,
        };
        findings.into_iter().map(place).collect()
    }
}

/// A `.cljc` file that never mentions ClojureScript may not be meant for both, so then what only one side finds is doubtful.
fn of_both_sides(on_clj: Vec<Finding>, on_cljs: Vec<Finding>, is_for_both: bool, with_doubtful: bool) -> Vec<Finding> {
    let is_in = |finding: &Finding, others: &[Finding]| {
        others.iter().any(|it| it.range == finding.range && it.fault == finding.fault)
    };
    let of_one_side = |finding: &Finding, language: &str| {
        let is_unused = matches!(finding.fault, Fault::UnusedNamespace | Fault::UnusedReferredVar);
        let message = format!("In {language}: {}", finding.message);
        let is_doubtful = finding.is_doubtful || !is_for_both;
        (!is_unused && (with_doubtful || !is_doubtful)).then(|| Finding { message, is_doubtful, ..finding.clone() })
    };
    let mut findings: Vec<Finding> = on_clj
        .iter()
        .filter_map(|it| if is_in(it, &on_cljs) { Some(it.clone()) } else { of_one_side(it, "Clojure") })
        .collect();
    findings.extend(on_cljs.iter().filter(|it| !is_in(it, &on_clj)).filter_map(|it| of_one_side(it, "ClojureScript")));
    findings.sort_by_key(|finding| finding.range.start);
    findings
}

/// Says why `require` cannot find a file that lies on the classpath.
fn misplacement(source: &Source, roots: &[PathBuf]) -> Option<String> {
    let namespace = source.namespace().filter(|name| *name != "user" && !source.declarations.header.is_part)?;
    let mut holders = roots.iter().filter(|root| source.path.starts_with(root));
    let root = holders.clone().max_by_key(|root| root.as_os_str().len())?;
    let is_module_root = super::module::has_build_file(root);
    if is_module_root || root.ends_with("resources") || holders.any(|root| source.root() == Some(root)) {
        return None;
    }
    let (wanted, extension) = (resource_stem(namespace), source.path.extension()?.display());
    let actual = source.path.strip_prefix(root).ok()?.with_extension("").to_string_lossy().into_owned();
    let other_fix = if actual.contains(['-', '.']) {
        String::new()
    } else {
        format!(", or name it {}", actual.replace('/', ".").replace('_', "-"))
    };
    Some(format!(
        "`require` cannot find {namespace} in this file. Move it to {wanted}.{extension} under {}{other_fix}.",
        root.file_name()?.display()
    ))
}

/// The names whose uses elsewhere may not fit. A namespace that is gone counts by its own name.
fn changed_names<'a>(old: Option<&'a Declarations>, new: Option<&'a Declarations>) -> Vec<&'a str> {
    if new.is_some_and(|new| new.is_broken) {
        return Vec::new();
    }
    let is_gone = |old: &&Declarations| new.is_none_or(|new| new.namespace() != old.namespace());
    let gone = old.filter(is_gone).map(Declarations::namespace);
    let has_changed = |name: &&str| {
        let shape =
            |file: &'a Declarations| file.definition(name).map(|it| (it.arities, it.is_private, &it.kind, it.place));
        gone.is_some() || old.and_then(shape) != new.and_then(shape)
    };
    // Code may call a function before it exists, and the one that then comes may not fit those calls.
    let definitions = old.into_iter().chain(new).flat_map(|file| &file.definitions);
    definitions.map(|definition| definition.name.as_str()).filter(has_changed).chain(gone).collect()
}

/// The functions that no longer take some number of arguments that they did.
fn narrowed_functions<'a>(old: &'a Declarations, new: &'a Declarations) -> impl Iterator<Item = Narrowed<'a>> {
    let is_narrowed = move |now: &&Definition| {
        let before = old.definition(&now.name).and_then(|before| before.arities);
        let is_function = !now.is_macro() && now.kind != DefinitionKind::Type && now.guessed_from.is_none();
        is_function && now.arities.zip(before).is_some_and(|(now, before)| !now.covers(before))
    };
    new.loaded_definitions().filter(|_| !new.is_broken).filter(is_narrowed).map(move |definition| (new, definition))
}

/// Gives `Dot` for `geo/Dot`, `geo.Dot` and `Dot.`.
fn last_name(symbol: &str) -> &str {
    analysis::java::simple_name(analysis::without_constructor_dot(analysis::split_symbol(symbol).1))
}

/// A file with no `ns` whose top-level calls are undefined is some tool's settings, which run with that tool's names.
fn is_for_a_tool(source: &Source, findings: &[Finding]) -> bool {
    let is_top_level = |finding: &Finding| {
        let is_head = |text: &str| finding.range.start == 1 || text[..finding.range.start].ends_with("\n(");
        finding.fault == Fault::UnresolvedSymbol && source.text().is_some_and(|text| is_head(&text))
    };
    source.namespace().is_none() && findings.iter().any(is_top_level)
}

fn line_at(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}
