//! What a symbol means at the top level of one file.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::host_names::class_name;
use super::{
    Declarations, DefinitionKind, Form, Header, LintConfig, Namespace, Platform, World, builtin, java, split_symbol,
};

/// A macro's shape may rest on other macros, this far down.
const MAX_MACRO_DEPTH: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    /// The var need not exist, if the symbol or a `:refer` names its namespace.
    Var {
        namespace: String,
        name: String,
    },
    Class(String),
    StaticMember {
        class: String,
        name: String,
    },
    /// It is a special form, a method, JavaScript, or anything else that has no definition to find.
    Other,
    /// It has no namespace part, and nothing that we can read gives it a meaning.
    Unresolved,
    /// Its namespace part is no alias, class or namespace.
    UnknownAlias,
}

pub struct Scope<'a> {
    pub world: &'a dyn World,
    pub file: &'a Arc<Declarations>,
    pub own: Namespace,
    /// For a file that joins a namespace, this is the file that declares it.
    home: Option<Arc<Declarations>>,
    pub config: Cow<'a, LintConfig>,
    /// Each namespace that was asked for, and whether the answer depended on all its names.
    consulted: RefCell<FxHashMap<String, (Option<Namespace>, bool)>>,
}

impl<'a> Scope<'a> {
    pub fn new(file: &'a Arc<Declarations>, world: &'a dyn World) -> Self {
        let others = file.header.namespace.as_ref().and_then(|name| world.namespace(name, file.platform));
        let belongs =
            |other: &&Arc<Declarations>| file.header.is_part || other.header.is_part || other.platform != file.platform;
        let files = [file].into_iter().chain(others.iter().flat_map(|others| &others.files).filter(belongs));
        let own = Namespace { platform: file.platform, files: files.cloned().collect() };
        let is_home = |other: &&Arc<Declarations>| {
            file.header.is_part && !other.header.is_part && other.platform == file.platform
        };
        let config = world.config().in_namespace(file.namespace(), file.header.lint_config.as_ref());
        Self {
            home: own.files.iter().find(is_home).cloned(),
            config: config.map_or(Cow::Borrowed(world.config()), Cow::Owned),
            world,
            file,
            own,
            consulted: RefCell::default(),
        }
    }

    pub fn platform(&self) -> Platform {
        self.file.platform
    }

    fn headers(&self) -> impl Iterator<Item = &Header> {
        [&self.file.header].into_iter().chain(self.home.as_ref().map(|home| &home.header))
    }

    pub fn namespace(&self, name: &str) -> Option<Namespace> {
        self.consult(name, false)
    }

    /// What a macro's template may mean by a bare name that the JVM lacks: its namespace as ClojureScript has it.
    pub fn twin(&self) -> Option<Namespace> {
        (self.platform() == Platform::Clj).then(|| self.world.namespace(self.file.namespace(), Platform::Cljs))?
    }

    pub(super) fn consult(&self, name: &str, needs_names: bool) -> Option<Namespace> {
        if name == self.file.namespace() {
            return Some(self.own.clone());
        }
        let mut consulted = self.consulted.borrow_mut();
        if !consulted.contains_key(name) {
            consulted.insert(name.into(), (self.world.namespace(name, self.platform()), false));
        }
        let (namespace, has_used_names) = consulted.get_mut(name)?;
        *has_used_names |= needs_names;
        namespace.clone()
    }

    pub(super) fn into_consulted(self) -> impl Iterator<Item = (String, bool, u64)> {
        let hash = |namespace: Option<Namespace>, names| namespace.map_or(0, |namespace| namespace.hash(names));
        self.consulted
            .into_inner()
            .into_iter()
            .map(move |(name, (namespace, names))| (name, names, hash(namespace, names)))
    }

    /// The namespace that the namespace part of a symbol or of a `::keyword` stands for, if it is an alias.
    pub fn aliased(&self, alias: &str) -> Option<&str> {
        self.headers().find_map(|header| header.aliased(alias)).map(|require| require.namespace.as_str())
    }

    /// `offset` matters for a name that the file defines further down, and that means something else until then.
    pub fn resolve(&self, symbol: &str, offset: usize) -> Meaning {
        let own = || Meaning::Var { namespace: self.file.namespace().into(), name: symbol.into() };
        match split_symbol(symbol) {
            _ if Form::special(symbol).is_some() => Meaning::Other,
            (Some(qualifier), name) if self.platform() == Platform::Cljs => {
                self.qualified(qualifier, without_constructor_dot(name))
            }
            (Some(qualifier), name) => self.qualified(qualifier, name),
            _ if symbol.len() > 1 && symbol != ".." && symbol.starts_with('.') => Meaning::Other,
            _ if symbol != ".." && symbol.ends_with('.') => self.resolve(&symbol[..symbol.len() - 1], offset),
            _ => match self.own.definitions(symbol).next() {
                Some(it) if it.kind == DefinitionKind::Type && self.platform() == Platform::Clj => {
                    Meaning::Class(class_name(self.file.namespace(), symbol))
                }
                Some(_) if !self.is_before_definition(symbol, offset) => own(),
                defined => match self.borrowed(symbol) {
                    Meaning::Unresolved if defined.is_some() || self.file.definition(symbol).is_some() => own(),
                    meaning => meaning,
                },
            },
        }
    }

    pub fn is_before_definition(&self, name: &str, offset: usize) -> bool {
        self.file.definition(name).is_some_and(|definition| offset < definition.known_from)
    }

    fn borrowed(&self, name: &str) -> Meaning {
        let var = |namespace: &str, name: &str| Meaning::Var { namespace: namespace.into(), name: name.into() };
        if let Some((namespace, name)) = self.headers().find_map(|header| header.resolve(name)) {
            return var(namespace, name);
        }
        let core = self.headers().all(|header| header.refers_core(name)).then_some(self.platform().core());
        // ClojureScript refers the private vars of its core too.
        let is_public_in = |home: &&str| {
            self.consult(home, true)
                .is_some_and(|it| it.definitions(name).any(|it| !it.is_private || *home == "cljs.core"))
        };
        if let Some(home) = self.headers().flat_map(|header| header.open_to(name)).chain(core).find(is_public_in) {
            return var(home, name);
        }
        match self.platform() {
            Platform::Clj => self.class(name).map_or(Meaning::Unresolved, Meaning::Class),
            Platform::Cljs => {
                let is_module = |header: &Header| {
                    header.requires.iter().any(|it| it.namespace == name) || header.aliased(name).is_some()
                };
                let is_global = name.contains('.') || matches!(name, "Infinity" | "-Infinity" | "NaN" | "Object");
                match self.imported(name) {
                    Some(class) => Meaning::Class(class.into()),
                    None if is_global || self.headers().any(is_module) || self.is_from_nbb(name) => Meaning::Other,
                    None => Meaning::Unresolved,
                }
            }
        }
    }

    /// nbb has many vars that only Clojure's core has, such as `all-ns`.
    fn is_from_nbb(&self, name: &str) -> bool {
        let requires_nbb = |header: &Header| header.requires.iter().any(|it| it.namespace.starts_with("nbb."));
        builtin::namespace("clojure.core", Platform::Clj).is_some_and(|core| core.definition(name).is_some())
            && (self.headers().any(requires_nbb) || self.world.is_for_nbb())
    }

    fn imported(&self, name: &str) -> Option<&str> {
        let mut imports = self.headers().flat_map(|header| &header.imports);
        imports.find(|import| java::simple_name(&import.class) == name).map(|import| import.class.as_str())
    }

    fn class(&self, name: &str) -> Option<String> {
        let is_qualified = name.contains('.') || name.starts_with('[');
        self.imported(name).or(builtin::default_import(name)).or(is_qualified.then_some(name)).map(String::from)
    }

    fn qualified(&self, qualifier: &str, name: &str) -> Meaning {
        let var = |namespace: &str| {
            let namespace = if namespace == "clojure.core" { self.platform().core() } else { namespace };
            Meaning::Var { namespace: namespace.into(), name: name.into() }
        };
        let is_required = self.headers().any(|header| header.requires.iter().any(|it| it.namespace == qualifier));
        let sounds_like_class = java::sounds_like_class(qualifier);
        match self.aliased(qualifier) {
            Some(namespace) => var(namespace),
            None if is_required || qualifier == self.file.namespace() => var(qualifier),
            None if self.platform() == Platform::Cljs => {
                let is_global = matches!(qualifier.split('.').next(), Some("js" | "goog"));
                match self.borrowed(qualifier) {
                    _ if is_global || sounds_like_class => Meaning::Other,
                    _ if qualifier.contains('.') || self.namespace(qualifier).is_some() => var(qualifier),
                    _ if self.headers().any(|header| header.resolve(qualifier).is_some()) => Meaning::Other,
                    _ => Meaning::UnknownAlias,
                }
            }
            // This is an array class, as in `long/1`.
            None if name.len() == 1 && name.starts_with(|letter: char| letter.is_ascii_digit()) => Meaning::Other,
            None if qualifier.contains('.') && !sounds_like_class => var(qualifier),
            None => match self.resolve(qualifier, usize::MAX) {
                Meaning::Class(class) => Meaning::StaticMember { class, name: name.into() },
                _ if self.namespace(qualifier).is_some() => var(qualifier),
                _ => Meaning::UnknownAlias,
            },
        }
    }

    /// Whether a name that resolves to nothing may yet have a meaning that we cannot see.
    pub fn may_have(&self, name: &str) -> bool {
        let may_give = |home: &str| self.consult(home, true).is_none_or(|it| it.may_define(name, self.world));
        self.is_dynamic()
            || self.own.may_define(name, self.world)
            || self.headers().flat_map(|header| header.open_to(name)).chain([self.platform().core()]).any(may_give)
    }

    pub fn is_dynamic(&self) -> bool {
        self.headers().any(|header| header.is_dynamic) || (self.file.header.is_part && self.home.is_none())
    }

    pub fn is_required(&self, namespace: &str) -> bool {
        // ClojureScript loads `cljs.test` for `clojure.test`.
        let twin = namespace.strip_prefix("cljs.").filter(|_| self.platform() == Platform::Cljs);
        let is_it = |name: &str| name == namespace || (twin.is_some() && name.strip_prefix("clojure.") == twin);
        namespace == self.file.namespace()
            || matches!(namespace, "clojure.core" | "cljs.core")
            || self.headers().any(|header| header.requires.iter().any(|require| is_it(&require.namespace)))
    }

    /// How the arguments of a call with this head are to be read.
    pub fn form_of(&self, symbol: &str, meaning: &Meaning) -> Form {
        match meaning {
            Meaning::Var { namespace, name } => self.form_of_var(namespace, name, 0),
            Meaning::Unresolved => {
                let mut open = self.headers().flat_map(|header| header.open_to(symbol));
                // A name that is a mistake may have been meant for a macro, so nothing inside its call is sure.
                open.find_map(|namespace| Form::known(namespace, symbol)).unwrap_or(Form::Unseen)
            }
            Meaning::UnknownAlias => Form::Unseen,
            _ => Form::special(symbol).unwrap_or(Form::Function),
        }
    }

    fn form_of_var(&self, namespace: &str, name: &str, depth: usize) -> Form {
        if self.config.has_opinions_on_calls() && depth < MAX_MACRO_DEPTH {
            let var = format!("{namespace}/{name}");
            match self.config.model_of(&var).map(split_symbol) {
                _ if self.config.is_quiet(&var) => return Form::Query,
                Some((Some(namespace), name)) => {
                    let model = Form::special(name).unwrap_or_else(|| self.form_of_var(namespace, name, depth + 1));
                    return if model == Form::Function { Form::Call } else { model };
                }
                _ => {}
            }
        }
        if let Some(known) = Form::known(namespace, name) {
            return known;
        }
        let Some(home) = self.namespace(namespace) else {
            let is_foreign =
                |header: &Header| header.requires.iter().any(|it| it.is_foreign && it.namespace == namespace);
            return if namespace.starts_with("goog") || self.headers().any(is_foreign) {
                Form::Function
            } else {
                Form::Unseen
            };
        };
        let evaluates = |(namespace, name): &(String, String)| {
            depth < MAX_MACRO_DEPTH
                && matches!(self.form_of_var(namespace, name, depth + 1), Form::Function | Form::Call)
        };
        match home.definitions(name).max_by_key(|definition| definition.is_macro()) {
            Some(definition) => match (&definition.kind, &definition.guessed_from) {
                (DefinitionKind::Macro(shape), _) if shape.rests_on.iter().all(evaluates) => shape.form,
                (DefinitionKind::Macro(_), _) => Form::Opaque,
                (DefinitionKind::Value, Some(definer)) if !self.defines_function(definer) => Form::Unseen,
                _ => Form::Function,
            },
            None if home.may_define(name, self.world) => Form::Unseen,
            None => Form::Function,
        }
    }

    /// Whether the config says that a macro defines what `defn` or its kin would.
    pub fn defines_function(&self, definer: &str) -> bool {
        self.config
            .model_of(definer)
            .is_some_and(|model| model.starts_with("clojure.core/def") && !model.ends_with("/def"))
    }
}

/// Gives `Dot` for `Dot.`. The macro `..` keeps its name.
pub fn without_constructor_dot(symbol: &str) -> &str {
    symbol.strip_suffix('.').filter(|rest| !rest.is_empty() && !rest.ends_with('.')).unwrap_or(symbol)
}
