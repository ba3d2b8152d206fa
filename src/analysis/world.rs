//! All that lies outside one file, as that file sees it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::declarations::UnknownCall;
use super::form::sounds_like_definer;
use super::java::ClassLookup;
use super::macro_shape::Making;
use super::{Declarations, Definition, LintConfig, Place, Platform, split_symbol};

pub trait World {
    /// This gives `None` for a namespace that cannot be seen.
    fn namespace(&self, name: &str, platform: Platform) -> Option<Namespace>;

    /// Whether a namespace that cannot be seen is sure not to exist.
    fn lacks(&self, namespace: &str, platform: Platform) -> bool;

    fn class(&self, name: &str) -> ClassLookup;

    /// The full names of the classes that have this simple name.
    fn classes_named(&self, simple_name: &str) -> Vec<String>;

    fn config(&self) -> &LintConfig;

    fn is_for_nbb(&self) -> bool {
        false
    }

    /// Advice draws on these. They include each file that has `word` among its [`Declarations::words`], or as the
    /// last part of its namespace.
    fn project_files(&self, word: &str, platform: Platform) -> Vec<&Declarations>;

    fn project_namespaces(&self, platform: Platform) -> Vec<&str>;
}

#[derive(Clone)]
pub struct Namespace {
    pub platform: Platform,
    /// In ClojureScript, a file of the other platform gives only its macros.
    pub files: SmallVec<[Arc<Declarations>; 2]>,
}

impl Namespace {
    /// There may be several: ClojureScript can have a function and a macro of one name.
    pub fn definitions<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Definition> {
        self.files.iter().filter_map(move |file| file.definition(name).filter(|it| self.has(file, it)))
    }

    pub fn public_names(&self) -> impl Iterator<Item = &str> {
        let public = self
            .files
            .iter()
            .flat_map(|file| file.definitions.iter().filter(|it| self.has(file, it) && !it.is_private));
        public.map(|definition| definition.name.as_str())
    }

    fn has(&self, file: &Declarations, definition: &Definition) -> bool {
        let may_be_macro = definition.is_macro() || definition.guessed_from.is_some();
        definition.place != Place::Comment && (file.platform == self.platform || may_be_macro)
    }

    /// Whether something that we cannot read may define `name` in it.
    pub fn may_define(&self, name: &str, world: &dyn World) -> bool {
        let is_partial = self.files.iter().all(|file| file.platform != self.platform);
        let name = name.to_lowercase();
        is_partial
            || self.files.iter().any(|file| {
                file.is_open
                    || file.is_broken
                    || file.unknown_calls.iter().any(|call| may_make(call, &name, file, world))
            })
    }

    /// This changes whenever a walk that consulted the namespace could come out otherwise.
    pub(super) fn hash(&self, with_names: bool) -> u64 {
        let of_file = |file: &Arc<Declarations>| file.macros_hash ^ if with_names { file.names_hash } else { 0 };
        self.files.iter().fold(1, |hash: u64, file| hash.rotate_left(7) ^ of_file(file))
    }
}

fn may_make(call: &UnknownCall, name: &str, file: &Declarations, world: &dyn World) -> bool {
    let (placed, head) = file.place_of(&call.head);
    let is_bare = split_symbol(&call.head).0.is_none();
    let homes = [placed].into_iter().chain(file.header.open_to(head).filter(|_| is_bare));
    let seen = |home: &str| {
        let making = |it: &Definition| it.guessed_from.is_none().then_some((it.making, it.is_macro()));
        let own = file.definition(head).filter(|_| home == file.namespace());
        own.map_or_else(|| world.namespace(home, file.platform)?.definitions(head).filter_map(making).max(), making)
    };
    let is_named = || call.words.iter().any(|word| word == name);
    let is_derived = || call.words.iter().take(3).any(|word| word.len() > 1 && name.contains(word.trim_matches('*')));
    match homes.into_iter().find_map(seen) {
        _ if call.names_only_vars => is_named() || is_derived(),
        Some((Making::Anything, _)) if !matches!(head, "defrecord" | "deftype" | "defn") => true,
        Some((Making::Anything | Making::Named, _)) => is_named() || is_derived() || call.words.is_empty(),
        // It may hand its work to a macro of another namespace.
        Some((Making::Nothing, true)) if sounds_like_definer(head) => is_named() || is_derived(),
        Some((Making::Nothing, is_macro)) => is_macro && call.starts_with_name && is_named(),
        None => {
            let verbs =
                ["import", "export", "intern", "immigrate", "pull", "gen", "declare", "define", "load", "alias"];
            let makes_many = head.split('-').any(|word| verbs.contains(&word));
            let is_definer = sounds_like_definer(head);
            let has_names = call.starts_with_name || head.contains("method");
            is_named()
                || (is_definer && (is_derived() || !has_names))
                || (makes_many && !matches!(head, "import-vars" | "alias-uri"))
        }
    }
}
