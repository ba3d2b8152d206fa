//! Tells delimiter repair what the names in a broken text mean.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::java::ClassLookup;
use super::{Declarations, LintConfig, Meaning, Namespace, Platform, Role, Scope, Target, Uses, World, builtin};
use crate::syntax::repair::{Evidence, Function, LooseEnds, Refusal, Repaired, Setting, SignObserver, repair};
use crate::syntax::{Tree, parse};

pub struct RepairEvidence<'w> {
    world: &'w dyn World,
    file: Arc<Declarations>,
    length: usize,
    /// The file starts a namespace, so it says where all its names come from.
    is_whole: bool,
    is_broken: bool,
    /// A REPL gave these. They outrank the files.
    pub live: FxHashMap<String, Function>,
    /// The code is for a REPL that could not be asked, where any name may be a function of the user's.
    pub doubts_all_names: bool,
}

/// This is the world of a file with no project around it.
#[derive(Default)]
struct CoreAlone(LintConfig);

/// Repairs a text by what it says itself, and by what comes with Clojure. Only the extension of `path` counts.
pub fn repair_alone(path: &Path, text: &str) -> Result<Option<Repaired>, Refusal> {
    repair_observed(path, text, None)
}

/// Does as [`repair_alone`], but with an observer the signs of missing code go to it, and refuse nothing.
pub fn repair_observed(
    path: &Path,
    text: &str,
    observe_signs: Option<SignObserver<'_>>,
) -> Result<Option<Repaired>, Refusal> {
    let (world, is_data) = (CoreAlone::default(), path.extension().is_some_and(|extension| extension == "edn"));
    let tree = parse(text);
    let is_needed = !is_data && !tree.errors().is_empty();
    let evidence = is_needed.then(|| RepairEvidence::new(&tree, Platform::of_file(path)[0], &world));
    repair(
        &tree,
        &Setting { evidence: evidence.as_ref().map(|it| it as &dyn Evidence), observe_signs, ..Setting::default() },
    )
}

impl<'w> RepairEvidence<'w> {
    /// `file` is the text that the code belongs to, be it broken or from before the edit.
    pub fn new(file: &Tree<'_>, platform: Platform, world: &'w dyn World) -> Self {
        let mut declarations = Declarations::of(file, platform);
        let is_whole = declarations.header.namespace.is_some() && !declarations.header.is_part;
        // Wrong closers hide no definition, though they may nest one in another.
        let is_broken = std::mem::take(&mut declarations.is_broken);
        let (length, live) = (file.text().len(), FxHashMap::default());
        Self { world, file: declarations.into(), length, is_whole, is_broken, live, doubts_all_names: false }
    }
}

impl Evidence for RepairEvidence<'_> {
    fn function(&self, symbol: &str) -> Option<Function> {
        if let Some(live) = self.live.get(symbol) {
            return Some(*live);
        }
        let scope = Scope::new(&self.file, self.world);
        let unknown = self.doubts_all_names.then(|| Function::new(true, |_| false));
        let (namespace, name) = match scope.resolve(symbol, usize::MAX) {
            Meaning::Var { namespace, name } => (namespace, name),
            Meaning::Unresolved | Meaning::UnknownAlias => return unknown,
            _ => return None,
        };
        let Some(home) = scope.namespace(&namespace) else { return unknown };
        let Some(definition) = home.definitions(&name).max_by_key(|it| it.is_macro()) else { return unknown };
        // Repair reads the text's own definitions itself, since it knows which of them are broken.
        let is_sound = definition.guessed_from.is_none() && !(self.is_broken && self.file.definition(symbol).is_some());
        let arities = definition.arities.filter(|_| is_sound);
        let is_own = builtin::namespace(&namespace, self.file.platform).is_none();
        (!definition.is_macro()).then(|| Function::new(is_own, |count| arities.is_some_and(|it| it.accept(count))))
    }

    fn loose_ends(&self, code: &str) -> LooseEnds {
        // The code is read as if it followed the file, so that it has all the file's names and none of its places.
        let placed = " ".repeat(self.length) + &code.replacen('\u{feff}', "   ", 1);
        let tree = parse(&placed);
        let (uses, own) =
            (Uses::with_locals(&tree, &self.file, self.world), Declarations::of(&tree, self.file.platform));
        let scope = Scope::new(&self.file, self.world);
        let in_code = |range: std::ops::Range<usize>| range.start - self.length..range.end - self.length;
        let mut ends = LooseEnds::default();
        for usage in uses.usages.iter().filter(|usage| usage.role == Role::Code) {
            let Target::Unresolved(name) = uses.target(usage) else { continue };
            let may_be_local = !name.contains(['/', '.']) && !name.starts_with(char::is_uppercase);
            if may_be_local && own.definition(name).is_none() && !self.live.contains_key(&**name) {
                ends.unknown.push(in_code(usage.range()));
                let is_sure = self.is_whole && !usage.is_doubtful && !scope.may_have(name);
                ends.unbound.extend(is_sure.then(|| in_code(usage.range())));
            }
        }
        let unused = uses.locals.iter().filter(|local| local.uses.is_empty() && !local.name.starts_with('_'));
        ends.unused = unused.map(|local| in_code(local.binding.clone())).collect();
        ends
    }
}

impl World for CoreAlone {
    fn namespace(&self, name: &str, platform: Platform) -> Option<Namespace> {
        Some(Namespace { platform, files: [builtin::namespace(name, platform)?.clone()].into_iter().collect() })
    }

    fn lacks(&self, _: &str, _: Platform) -> bool {
        false
    }

    fn class(&self, _: &str) -> ClassLookup {
        ClassLookup::Unknown
    }

    fn classes_named(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn config(&self) -> &LintConfig {
        &self.0
    }

    fn project_namespaces(&self, _: Platform) -> Vec<&str> {
        Vec::new()
    }

    fn project_files(&self, _: &str, _: Platform) -> Vec<&Declarations> {
        Vec::new()
    }
}
