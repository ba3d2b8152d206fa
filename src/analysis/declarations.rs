//! What one file declares and defines on one platform, from its text alone.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use super::arities::parameter_vectors;
use super::form::sounds_like_definer;
use super::header::HeaderReader;
use super::macro_shape::{self, MacroShape, Making};
use super::{Arities, Form, Header, Platform, split_symbol, walk};
use crate::syntax::{Kind, LineIndex, Node, Tree};

#[derive(Debug, Default)]
pub struct Declarations {
    pub platform: Platform,
    pub header: Header,
    /// These are in source order.
    pub definitions: Vec<Definition>,
    /// Whether the reader met an error, so that some definitions may be missing.
    pub is_broken: bool,
    /// Loading it may do more than define vars, such as add a method or register a handler.
    pub has_effects: bool,
    /// It starts with `#!`.
    pub is_script: bool,
    /// Some reader conditional in it has a branch for ClojureScript.
    pub has_cljs_branch: bool,
    /// The namespaces that its symbols name in full.
    qualifiers: Vec<String>,
    /// Loading it may define any name at all.
    pub is_open: bool,
    /// The calls at load time whose heads are not known from this file alone. Any of them may define something.
    pub(super) unknown_calls: Vec<UnknownCall>,
    /// Whether a call of some function or macro of its own may define vars.
    pub(super) has_makers: bool,
    makes_namespaces: bool,
    /// For each name, this gives the definition that is in force.
    by_name: FxHashMap<String, usize>,
    /// These hash what a walk of another file depends on: always, and when it refers all names.
    pub(super) macros_hash: u64,
    pub(super) names_hash: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub name: String,
    pub kind: DefinitionKind,
    /// The head of the defining form, without its namespace: `defn`, `deftest`, `defprotocol`.
    pub definer: String,
    /// If only its name suggests that the head defines something, this is that head, qualified where possible.
    pub guessed_from: Option<String>,
    /// The defining form. For a protocol's method, it is the signature.
    pub range: Range<usize>,
    pub name_range: Range<usize>,
    pub line: usize,
    /// From this offset on, the var exists. A `declare` or an earlier definition may make it less than the range's start.
    pub known_from: usize,
    pub place: Place,
    /// In the definition that is in force, these cover all definitions of the name.
    pub arities: Option<Arities>,
    pub arglists: String,
    pub is_private: bool,
    pub is_test: bool,
    pub(super) making: Making,
}

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub enum DefinitionKind {
    #[default]
    Value,
    Declared,
    Macro(MacroShape),
    Multimethod,
    Protocol,
    Method,
    /// On the JVM this is a class, and no var.
    Type,
    /// This is `->Name` or `map->Name`.
    Constructor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// It runs when the file is loaded.
    #[default]
    Load,
    /// It runs when a function is called.
    Function,
    /// It is inside `(comment …)`.
    Comment,
}

#[derive(Debug, Hash)]
pub(super) struct UnknownCall {
    pub head: String,
    /// The names, keywords and short strings among its first two levels of arguments, in lower case.
    pub words: Vec<String>,
    pub starts_with_name: bool,
    /// Each argument is a qualified symbol, as in `(export other/f)`.
    pub names_only_vars: bool,
}

impl Definition {
    pub fn is_macro(&self) -> bool {
        matches!(self.kind, DefinitionKind::Macro(_))
    }
}

impl Declarations {
    pub fn of(tree: &Tree<'_>, platform: Platform) -> Self {
        let mut found = Self { platform, is_broken: !tree.errors().is_empty(), ..Self::default() };
        found.is_script = tree.text().starts_with("#!");
        for node in tree.root().descendants() {
            if node.kind() == Kind::Symbol
                && let (Some(qualifier), _) = split_symbol(node.text())
                && qualifier.contains('.')
                && found.qualifiers.iter().all(|known| known != qualifier)
            {
                found.qualifiers.push(qualifier.into());
            }
            let is_conditional = matches!(node.kind(), Kind::Conditional | Kind::SplicingConditional);
            found.has_cljs_branch |=
                is_conditional && node.forms().flat_map(Node::forms).any(|it| it.text() == ":cljs");
        }
        let mut reader = Reader { found, platform, lines: LineIndex::new(tree.text()), depth: 0 };
        reader.all(&platform.forms(tree.root()), Place::Load);
        reader.found.is_open |= !reader.found.header.parts.is_empty() || reader.found.header.is_part;
        reader.found.finish()
    }

    /// The namespace that the file's code is in.
    pub fn namespace(&self) -> &str {
        self.header.namespace.as_deref().unwrap_or("user")
    }

    /// Each namespace whose vars it may use, its own included.
    pub fn named_namespaces(&self) -> impl Iterator<Item = &str> {
        let required = self.header.requires.iter().map(|require| require.namespace.as_str());
        required.chain(self.qualifiers.iter().map(String::as_str)).chain(self.header.namespace.as_deref())
    }

    /// Each name that it defines, or gives to or takes from another namespace, and the namespaces that it requires.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let required = self.header.requires.iter().flat_map(|require| {
            let referred = require.refers.iter().map(|refer| refer.local.as_str());
            referred.chain(require.alias.as_deref()).chain([require.namespace.as_str()])
        });
        let imported = self.header.imports.iter().map(|import| super::java::simple_name(&import.class));
        self.by_name.keys().map(String::as_str).chain(required).chain(imported)
    }

    /// Whether a call that we cannot read may make this alias or namespace, as data.xml's `alias-uri` does.
    pub(super) fn may_alias(&self, alias: &str) -> bool {
        let alias = alias.to_lowercase();
        self.makes_namespaces
            || self.unknown_calls.iter().any(|call| call.head.contains("alias") && call.words.contains(&alias))
    }

    /// The definitions that loading the file makes.
    pub fn loaded_definitions(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(|it| it.place == Place::Load && it.kind != DefinitionKind::Declared)
    }

    /// The one that a load would leave in force, else one that a function or a comment holds.
    pub fn definition(&self, name: &str) -> Option<&Definition> {
        self.by_name.get(name).map(|&index| &self.definitions[index])
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definition(name).is_some_and(|definition| definition.place == Place::Load)
    }

    /// The innermost definition that holds `offset`. A type stands for its constructors.
    pub fn enclosing(&self, offset: usize) -> Option<&Definition> {
        let before = &self.definitions[..self.definitions.partition_point(|it| it.range.start <= offset)];
        before.iter().rev().find(|it| it.range.contains(&offset) && it.kind != DefinitionKind::Constructor)
    }

    pub(super) fn add(&mut self, mut new: Definition) {
        let index = self.definitions.len();
        new.known_from = if new.place == Place::Comment { usize::MAX } else { new.range.start };
        let in_force = self.by_name.entry(new.name.clone()).or_insert(index);
        if let Some(old) = self.definitions.get_mut(*in_force) {
            let rank = |it: &Definition| (it.place, it.kind == DefinitionKind::Declared, it.guessed_from.is_some());
            let counts = |it: &Definition| it.place != Place::Comment && it.kind != DefinitionKind::Declared;
            if counts(old) && counts(&new) {
                // Which of them is in force may depend on a condition, or on where the caller stands.
                let is_sure = old.guessed_from.is_none() && new.guessed_from.is_none();
                new.arities = old.arities.zip(new.arities).map(|(old, new)| old.or(new)).filter(|_| is_sure);
                (old.arities, new.is_private) = (new.arities, new.is_private && old.is_private);
            }
            new.known_from = new.known_from.min(old.known_from);
            old.known_from = new.known_from;
            if rank(&new) <= rank(old) {
                *in_force = index;
            }
        }
        self.definitions.push(new);
    }

    pub(super) fn finish(mut self) -> Self {
        let (mut macros, mut names) = (FxHasher::default(), FxHasher::default());
        (self.is_open, self.is_broken, &self.unknown_calls).hash(&mut macros);
        for definition in &self.definitions {
            (&definition.name, definition.is_private).hash(&mut names);
            if definition.is_macro() || definition.guessed_from.is_some() || definition.making != Making::Nothing {
                (&definition.name, &definition.kind, &definition.guessed_from, definition.making).hash(&mut macros);
            }
        }
        (self.macros_hash, self.names_hash) = (macros.finish(), names.finish());
        self.definitions.shrink_to_fit();
        self
    }

    /// The namespace and name of a head, as far as this file tells. A bare one that nothing places counts as the core's.
    pub(super) fn place_of<'a>(&'a self, symbol: &'a str) -> (&'a str, &'a str) {
        match (self.header.resolve(symbol), split_symbol(symbol)) {
            (Some(resolved), _) => resolved,
            (None, (Some(namespace), name)) => (namespace, name),
            (None, (None, name)) if self.by_name.contains_key(name) => (self.namespace(), name),
            (None, (None, name)) => {
                let known = self.header.open_to(name).find(|namespace| Form::known(namespace, name).is_some());
                (known.unwrap_or(if self.header.refers_core(name) { self.platform.core() } else { "" }), name)
            }
        }
    }

    /// A head's shape, if this file and the built-in tables tell it.
    pub(super) fn form_of(&self, symbol: &str) -> Option<Form> {
        if symbol.starts_with('.') && symbol.len() > 2 || symbol.ends_with('.') && symbol != ".." && symbol != "." {
            return Some(Form::Function);
        }
        Form::special(symbol).or_else(|| {
            let (namespace, name) = self.place_of(symbol);
            let is_class = super::java::sounds_like_class(namespace);
            let built_in = || super::builtin::namespace(namespace, self.platform)?.definition(name);
            let as_function = || built_in().map(|it| if it.is_macro() { Form::Query } else { Form::Function });
            Form::known(namespace, name)
                .or_else(as_function)
                .or((is_class || namespace == "js").then_some(Form::Function))
        })
    }
}

struct Reader {
    found: Declarations,
    platform: Platform,
    lines: LineIndex,
    depth: usize,
}

impl Reader {
    fn all(&mut self, forms: &[Node<'_>], place: Place) {
        self.depth += 1;
        for form in forms {
            let form = self.platform.bare(*form);
            match form.kind() {
                _ if self.depth > walk::MAX_DEPTH => self.found.is_open = true,
                Kind::List | Kind::Fn => self.list(form, place),
                Kind::Vector | Kind::Map | Kind::Set | Kind::Deref => self.all(&self.platform.forms(form), place),
                _ => {}
            }
        }
        self.depth -= 1;
    }

    /// Most function bodies define nothing, and looking for a word is far quicker than resolving each head.
    fn body(&mut self, whole: Node<'_>, forms: &[Node<'_>], place: Place) {
        let is_telling = |name: &str| {
            name.starts_with("def")
                || matches!(name, "require" | "import" | "use" | "alias" | "alter-var-root" | "create-ns")
        };
        let mut symbols = whole.descendants().skip(2).filter(|node| node.kind() == Kind::Symbol);
        if symbols.any(|symbol| is_telling(symbol.text())) {
            self.all(forms, place.max(Place::Function));
        }
    }

    fn list(&mut self, list: Node<'_>, place: Place) {
        let forms = self.platform.forms(list);
        let Some(head) = forms.first().and_then(|first| self.platform.symbol(*first)) else {
            return self.all(&forms, place);
        };
        let (name, arguments) = (split_symbol(head).1, &forms[1..]);
        let named = arguments
            .first()
            .filter(|first| self.platform.symbol(**first).is_some_and(|it| !it.contains('/') || it == "/"));
        let form = self.found.form_of(head);
        let only_defines =
            form.is_some_and(|form| form.defines() || matches!(form, Form::Header | Form::Comment | Form::Declare));
        let is_plain = (only_defines || name == "set!") && !matches!(name, "deftest" | "defspec" | "defstate");
        let is_command = name.ends_with('!') && name != "set!";
        self.found.has_effects |= place == Place::Load && ((self.depth == 1 && !is_plain) || is_command);
        match (form, named) {
            (Some(Form::Quote | Form::Query), _) => {}
            (Some(Form::Comment), _) => self.all(arguments, Place::Comment),
            (Some(Form::Header), _) => {
                let (header, platform) = (&mut self.found.header, self.platform);
                HeaderReader { header, platform, loads: place == Place::Load, is_in_comment: place == Place::Comment }
                    .read(name, list, arguments);
            }
            (Some(Form::Declare), _) => {
                for named in
                    arguments.iter().filter(|named| self.platform.symbol(**named).is_some()).collect::<Vec<_>>()
                {
                    self.found
                        .add(Definition { kind: DefinitionKind::Declared, ..self.plain(name, *named, list, place) });
                }
            }
            (Some(form), Some(named)) if form.defines() => {
                self.define(form, self.plain(name, *named, list, place), list, arguments)
            }
            (Some(Form::Fn | Form::Defmethod | Form::Reify | Form::Proxy | Form::Extend), _) => {
                self.body(list, arguments, place)
            }
            (Some(_), _) => {
                self.found.is_open |=
                    place == Place::Load && matches!(name, "intern" | "eval" | "load-file" | "load-string");
                self.found.makes_namespaces |= name == "create-ns";
                if let ("alter-var-root", [var, ..]) = (name, arguments) {
                    self.forget_arities(*var);
                }
                let known = self.found.definitions.len();
                self.all(arguments, place);
                self.found.definitions[known..].iter_mut().for_each(|it| it.is_test |= name == "with-test");
            }
            (None, named) => {
                if place == Place::Load {
                    // The lists after a name and a vector are a body, whose words are used and not defined.
                    let body = named.and(arguments.iter().position(|it| it.kind() == Kind::Vector));
                    let body = body.map_or(arguments.len(), |vector| {
                        vector + arguments[vector..].iter().take_while(|it| it.kind() != Kind::List).count()
                    });
                    let words = words(&arguments[..body], self.platform);
                    let is_var = |it: &Node<'_>| it.kind() == Kind::Symbol && split_symbol(it.text()).0.is_some();
                    self.found.unknown_calls.push(UnknownCall {
                        head: head.into(),
                        words,
                        starts_with_name: named.is_some(),
                        names_only_vars: !arguments.is_empty() && arguments.iter().all(is_var),
                    });
                }
                match named.filter(|_| sounds_like_definer(name) && !name.contains("method")) {
                    Some(named) => {
                        let (namespace, name) = self.found.place_of(head);
                        let guessed_from = Some(format!("{namespace}/{name}"));
                        let definition = Definition { guessed_from, ..self.plain(name, *named, list, place) };
                        self.define(likely_form(&definition.definer), definition, list, arguments);
                    }
                    None => self.all(arguments, place),
                }
            }
        }
    }

    /// A var whose root is replaced may get a function of other arities.
    fn forget_arities(&mut self, var: Node<'_>) {
        let index = var.forms().last().and_then(|name| self.found.by_name.get(name.text()));
        if let Some(&index) = index {
            self.found.definitions[index].arities = None;
        }
    }

    fn plain(&self, definer: &str, named: Node<'_>, form: Node<'_>, place: Place) -> Definition {
        let has = |key| self.platform.meta(named, key).is_some_and(|value| value.text() != "false");
        Definition {
            name: self.platform.bare(named).text().into(),
            kind: if has(":macro") { DefinitionKind::Macro(MacroShape::OPAQUE) } else { DefinitionKind::Value },
            definer: definer.into(),
            range: form.range(),
            name_range: self.platform.bare(named).range(),
            line: self.lines.line(form.start()),
            place,
            is_private: definer.ends_with('-') || has(":private"),
            is_test: definer.contains("test") || matches!(definer, "defspec" | "defexpect") || has(":test"),
            ..Definition::default()
        }
    }

    fn define(&mut self, form: Form, mut new: Definition, list: Node<'_>, arguments: &[Node<'_>]) {
        let (platform, place, named, tail) = (self.platform, new.place, arguments[0], &arguments[1..]);
        let mut attributes = tail.iter().take(2).take_while(|node| matches!(node.kind(), Kind::Str | Kind::Map));
        new.is_private |= form != Form::Def
            && attributes.any(|map| platform.entry(*map, ":private").is_some_and(|it| it.text() == "true"));
        let value = tail.last().map(|value| platform.bare(*value)).filter(|_| form == Form::Def);
        let vectors = match value {
            // Whoever rebinds a dynamic var may give it other arities.
            _ if platform.meta(named, ":dynamic").is_some() => Vec::new(),
            Some(value) if value.head() == Some("fn") => parameter_vectors(&platform.forms(value)[1..], platform),
            _ if matches!(form, Form::Defn | Form::Defmacro) => parameter_vectors(tail, platform),
            _ => Vec::new(),
        };
        set_parameters(&mut new, &vectors, platform);
        match form {
            Form::Defmacro if new.guessed_from.is_none() => {
                let stated = platform.meta(named, ":clj-kondo/lint-as");
                let stated =
                    stated.or_else(|| tail.iter().take(2).find_map(|it| platform.entry(*it, ":clj-kondo/lint-as")));
                new.kind = DefinitionKind::Macro(macro_shape::infer(&self.found, &new.name, stated, &vectors));
            }
            Form::Defmacro => new.kind = DefinitionKind::Macro(MacroShape::OPAQUE),
            // A var that is a copy of another may be given its macro flag too.
            Form::Def if value.is_some_and(|it| it.kind() == Kind::Var || it.text().starts_with("@#'")) => {
                new.guessed_from = Some("clojure.core/var".into());
            }
            Form::Defmulti => new.kind = DefinitionKind::Multimethod,
            Form::Defprotocol => new.kind = DefinitionKind::Protocol,
            Form::Defrecord | Form::Deftype | Form::Definterface => new.kind = DefinitionKind::Type,
            _ => {}
        }
        if matches!(form, Form::Defn | Form::Defmacro) {
            new.making = macro_shape::making(&self.found, list);
            self.found.has_makers |= new.making != Making::Nothing;
        }
        if matches!(form, Form::Defrecord | Form::Deftype) {
            set_parameters(&mut new, &parameter_vectors(&tail[..tail.len().min(1)], platform), platform);
        }
        let like = |name: String, kind| Definition { name, kind, ..new.clone() };
        let mut more = Vec::new();
        match form {
            Form::Defprotocol => more.extend(tail.iter().filter_map(|signature| self.method(*signature, &new))),
            Form::Defrecord | Form::Deftype => {
                let positional = like(format!("->{}", new.name), DefinitionKind::Constructor);
                let mut from_map = like(format!("map->{}", new.name), DefinitionKind::Constructor);
                (from_map.arities, from_map.arglists) = (Some(Arities::exactly([1])), "[map]".into());
                more.extend([positional].into_iter().chain((form == Form::Defrecord).then_some(from_map)));
            }
            _ => {}
        }
        let is_run_at_load = form == Form::Def && new.guessed_from.is_none();
        [new].into_iter().chain(more).for_each(|definition| self.found.add(definition));
        if is_run_at_load {
            let known = self.found.unknown_calls.len();
            self.all(tail, place);
            // A macro that gives a value is most unlikely to define something as well.
            self.found.unknown_calls.truncate(known);
        } else if form != Form::Defprotocol {
            self.body(list, tail, place);
        }
    }

    fn method(&self, signature: Node<'_>, protocol: &Definition) -> Option<Definition> {
        let signature = Some(self.platform.bare(signature)).filter(|it| it.head().is_some())?;
        let forms = self.platform.forms(signature);
        let mut method = self.plain(&protocol.definer, *forms.first()?, signature, protocol.place);
        let vectors: Vec<_> =
            forms.iter().map(|it| self.platform.bare(*it)).filter(|it| it.kind() == Kind::Vector).collect();
        set_parameters(&mut method, &vectors, self.platform);
        Some(Definition { kind: DefinitionKind::Method, guessed_from: protocol.guessed_from.clone(), ..method })
    }
}

fn set_parameters(definition: &mut Definition, vectors: &[Node<'_>], platform: Platform) {
    definition.arities = Arities::of_parameters(vectors, platform);
    let words: Vec<&str> = vectors.iter().flat_map(|vector| vector.text().split_whitespace()).collect();
    definition.arglists = crate::base::text::shorten(&words.join(" "), 300);
}

fn likely_form(definer: &str) -> Form {
    let kinds = [
        ("macro", Form::Defmacro),
        ("protocol", Form::Defprotocol),
        ("record", Form::Defrecord),
        ("deftype", Form::Deftype),
    ];
    kinds.into_iter().find(|(word, _)| definer.contains(word)).map_or(Form::Defn, |(_, form)| form)
}

fn words(arguments: &[Node<'_>], platform: Platform) -> Vec<String> {
    let inner = |node: &Node<'_>| {
        let node = platform.quoted(*node).unwrap_or(platform.bare(*node));
        let leaves = [node].into_iter().chain(platform.forms(node).into_iter().map(|it| platform.bare(it)));
        let names =
            leaves.filter(|it| matches!(it.kind(), Kind::Symbol | Kind::Keyword | Kind::Str) && it.text().len() < 80);
        names.map(|it| split_symbol(it.text().trim_matches([':', '"'])).1.to_lowercase()).collect::<Vec<_>>()
    };
    arguments.iter().flat_map(inner).filter(|word| !word.is_empty()).collect()
}
