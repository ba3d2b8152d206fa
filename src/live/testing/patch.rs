//! Proves a change local, and gives the forms that make a warm JVM as one that has just loaded the new files.
//!
//! A local change is a new function or test, or a new version of one that did not run while the project loaded.
//! `warm.clj` checks the rest of the proof, which needs the JVM.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::outline::{FormKind, Outline, Reference, TopForm};
use super::program::{Program, Users};
use super::report::Place;
use crate::analysis::host_names::resource_stem;
use crate::analysis::{self, DefinitionKind, Platform, Role, Target, Usage};
use crate::syntax::{Kind, parse};

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Patch {
    namespace: String,
    /// A comment has none. It is only read, which may fail.
    name: Option<String>,
    is_new: bool,
    is_test: bool,
    /// The load may have kept the function as a value, so a new one in its var would not do.
    is_kept: bool,
    /// We cannot tell where these symbols are defined, so none may mean anything.
    unsure: BTreeSet<String>,
    /// These are defined further down the file.
    later: Vec<String>,
    path: String,
    file_name: String,
    /// Blank lines put the form on its own line.
    text: String,
}

/// What a warm JVM has loaded.
#[derive(Clone)]
pub struct Loaded {
    /// These are the program as it was first loaded, and after each patch.
    pub versions: Vec<Arc<Program>>,
    /// It loaded these test files, and what they require.
    pub seeds: Vec<PathBuf>,
    pub called_at_load: FxHashSet<String>,
    /// Compiling the forms with these hashes was seen to have an effect.
    pub acting_forms: FxHashSet<u64>,
}

impl Loaded {
    /// Gives `None` unless every change is local. This blocks.
    pub fn patches(&self, new: &Program) -> Option<Vec<Patch>> {
        let old = self.versions.last()?;
        let closure = |program: &Program| {
            Some(program.closure(self.seeds.iter().map(|it| program.index_of(it)).collect::<Option<Vec<_>>>()?))
        };
        let (was, is) = (closure(old)?, closure(new)?);
        (was.len() == is.len()).then_some(())?;
        let changed: Vec<_> = is
            .into_iter()
            .filter(|file| {
                old.file(&new.files[*file].source.path)
                    .is_none_or(|before| before.source.hash != new.files[*file].source.hash)
            })
            .collect();
        if changed.is_empty() {
            return Some(Vec::new());
        }
        let proof = Proof { loaded: self, program: new, users: new.users() };
        let patches = changed.into_iter().map(|file| proof.of_file(old.file(&new.files[file].source.path)?, file));
        Some(patches.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Moves a place from the line that its form had when it was compiled to the line that it has now.
    pub fn update(&self, place: &mut Place, path: &std::path::Path, now: &Program) -> Option<()> {
        let then = self.versions.get(place.patch)?.file(path)?;
        let form = then.forms.iter().find(|form| form.lines.contains(&place.line))?;
        let twins_before =
            then.forms.iter().filter(|it| it.hash == form.hash && it.range.start < form.range.start).count();
        let moved = now.file(path)?.forms.iter().filter(|it| it.hash == form.hash).nth(twins_before)?;
        place.line = place.line - form.lines.start + moved.lines.start;
        Some(())
    }
}

struct Proof<'a> {
    loaded: &'a Loaded,
    program: &'a Program,
    users: Users<'a>,
}

impl Proof<'_> {
    fn of_file(&self, before: &Outline, index: usize) -> Option<Vec<Patch>> {
        let file = &self.program.files[index];
        (file.is_patchable && before.is_patchable && file.skipped_hash == before.skipped_hash).then_some(())?;
        let text = file.source.text()?;
        let mut old_forms = before.forms.iter().filter(|form| form.kind != FormKind::Comment).peekable();
        let mut patches = Vec::new();
        for form in &file.forms {
            if form.kind == FormKind::Comment {
                if before.forms.iter().all(|old| old.hash != form.hash) {
                    patches.push(self.patch(index, &text, form, before, None)?);
                }
                continue;
            }
            if old_forms.next_if(|old| old.hash == form.hash).is_some() {
                continue;
            }
            let name = form.name.as_ref().filter(|_| matches!(form.kind, FormKind::Function | FormKind::Test))?;
            let old = old_forms.next_if(|old| old.name == form.name);
            let is_local = match old {
                Some(old) => {
                    let was_inspected =
                        || self.load_reflects() || self.load_uses(file.namespace(), name, |it| it.may_inspect);
                    old.kind == form.kind
                        && !self.program.compiles_with_effect(old)
                        && !self.loaded.acting_forms.contains(&old.hash)
                        && old.signature.compiled == form.signature.compiled
                        && (old.signature.whole == form.signature.whole || !was_inspected())
                        && !self.loaded.called_at_load.contains(&format!("{}/{name}", file.namespace()))
                        && (form.kind == FormKind::Function
                            || !self.load_uses(file.namespace(), name, |it| it.may_capture))
                }
                None => before.source.declarations.definition(name).is_none() && self.may_add(file, form),
            };
            (is_local && !self.program.compiles_with_effect(form)).then_some(())?;
            patches.push(self.patch(index, &text, form, before, old)?);
        }
        old_forms.next().is_none().then_some(patches)
    }

    fn ran_at_load(&self, namespace: &str, form: &TopForm) -> bool {
        match (form.kind, &form.name) {
            (FormKind::Function | FormKind::Test, Some(name)) => {
                self.loaded.called_at_load.contains(&format!("{namespace}/{name}"))
            }
            (kind, _) => kind != FormKind::Comment,
        }
    }

    fn load_uses(&self, namespace: &str, name: &str, is_meant: fn(&Reference) -> bool) -> bool {
        self.users.of(namespace, name).any(|(id, reference)| {
            is_meant(reference) && self.ran_at_load(self.program.files[id.0].namespace(), self.program.form(id))
        })
    }

    fn load_reflects(&self) -> bool {
        let mut reflecting = self.program.all_forms().filter(|(_, form)| form.reflects);
        reflecting.any(|(id, form)| self.ran_at_load(self.program.files[id.0].namespace(), form))
    }

    /// A new var could show in a list of vars, be referred elsewhere, or be taken for a fixture or a hook.
    fn may_add(&self, file: &Outline, form: &TopForm) -> bool {
        let refers_all = |other: &Arc<Outline>| {
            other.source.declarations.header.requires.iter().any(|it| it.refers_all && it.namespace == file.namespace())
        };
        form.name.as_deref() != Some("test-ns-hook")
            && !self.program.files.iter().any(refers_all)
            && !self.load_reflects()
    }

    /// Gives `None` if the form names something that a new JVM may not have by then.
    fn patch(
        &self,
        index: usize,
        text: &str,
        form: &TopForm,
        before: &Outline,
        old: Option<&TopForm>,
    ) -> Option<Patch> {
        let file = &self.program.files[index];
        let (declarations, namespace) = (&file.source.declarations, file.namespace());
        let is_required = |name: &str| {
            name == namespace
                || Program::is_always_loaded(name)
                || declarations.header.requires.iter().any(|it| it.loads && it.is_in_ns_form && it.namespace == name)
        };
        // Only a name that was compiled is known to resolve here. One that stays quoted does not need to.
        let was_proven = |usage: &Usage, target: &Target| {
            let is_quoted = matches!(usage.role, Role::Quoted | Role::Template);
            old.is_some_and(|old| {
                before.usages(old).any(|(it, named)| named == target && (is_quoted || is_compiled(it)))
            })
        };
        let mut unsure = BTreeSet::new();
        let unread = unread_symbols(text, form);
        for (usage, target) in file.usages(form).filter(|(usage, _)| {
            form.kind != FormKind::Comment && usage.role != Role::Definition && !unread.contains(&usage.range().start)
        }) {
            let name = analysis::split_symbol(&text[usage.range()]).1.trim_end_matches('.');
            let is_defined_later = declarations.definition(name).is_some_and(|it| {
                it.range.start > form.range.start
                    && it.place == analysis::Place::Load
                    && !it.definer.starts_with("defn")
            });
            let is_safe = match target {
                Target::Keyword(_) | Target::Namespace(_) => true,
                _ if is_defined_later => false,
                Target::Var { namespace: home, name } => {
                    (is_required(home) && (**home != *namespace || declarations.defines(name)))
                        || was_proven(usage, target)
                }
                Target::Unresolved(symbol) => {
                    unsure.extend((!was_proven(usage, target)).then(|| symbol.to_string()));
                    true
                }
                Target::Class(class) | Target::StaticMember { class, .. } => {
                    let package = class.rsplit_once('.').map_or("", |(package, _)| package);
                    package.starts_with("java")
                        || package == "clojure.lang"
                        || is_required(&package.replace('_', "-"))
                        || declarations.header.imports.iter().any(|import| *import.class == **class)
                }
            };
            is_safe.then_some(())?;
        }
        let later = declarations
            .definitions
            .iter()
            .filter(|it| it.known_from > form.range.start && it.kind != DefinitionKind::Type);
        let extension = file.source.path.extension()?.to_str()?;
        let column = text[..form.range.start].chars().rev().take_while(|it| *it != '\n').count();
        Some(Patch {
            namespace: namespace.into(),
            name: form.name.clone(),
            is_new: old.is_none(),
            is_test: form.kind == FormKind::Test,
            is_kept: form.name.as_ref().is_some_and(|name| self.load_uses(namespace, name, |it| it.may_capture)),
            unsure,
            later: later.map(|definition| definition.name.clone()).collect::<BTreeSet<_>>().into_iter().collect(),
            path: format!("{}.{extension}", resource_stem(namespace)),
            file_name: format!("{}#{}", self.loaded.versions.len(), file.source.path.file_name()?.to_str()?),
            text: "\n".repeat(form.lines.start - 1) + &" ".repeat(column) + &text[form.range.clone()],
        })
    }
}

fn is_compiled(usage: &Usage) -> bool {
    !usage.is_doubtful && matches!(usage.role, Role::Code | Role::VarItself | Role::Implementation)
}

/// Where the symbols start that the JVM's reader passes over, such as a class in another platform's branch.
fn unread_symbols(text: &str, form: &TopForm) -> BTreeSet<usize> {
    let tree = parse(&text[form.range.clone()]);
    let unread = tree.root().descendants().filter(|node| node.kind() == Kind::Symbol && !Platform::Clj.reads(*node));
    unread.map(|symbol| form.range.start + symbol.start()).collect()
}
