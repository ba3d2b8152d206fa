//! One pass over a tree that tells definitions, usages and locals apart.

use rustc_hash::FxHashMap;

use super::header::branches;
use super::{Analysis, Definition, Place, Target, Usage, meta_value, split_symbol, symbol};
use crate::syntax::{Kind, LineIndex, Node, Tree};

pub fn analyse<'t>(tree: &'t Tree<'t>) -> Analysis {
    let mut walker = Walker {
        found: Analysis { is_broken: !tree.errors().is_empty(), ..Analysis::default() },
        lines: LineIndex::new(tree.text()),
        aliases: FxHashMap::default(),
        refers: FxHashMap::default(),
        locals: Vec::new(),
        shadowed: FxHashMap::default(),
        context: Context { place: Place::Load, quoting: Quoting::None, on_jvm: true },
    };
    walker.all(tree.root().forms());
    walker.found.usages.shrink_to_fit();
    walker.found
}

#[derive(Clone, Copy)]
struct Context {
    place: Place,
    quoting: Quoting,
    on_jvm: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    /// Only a qualified symbol is likely to name a var.
    Data,
    /// Symbols name vars whatever is bound around them, and nothing is defined yet.
    Template,
}

struct Walker<'t> {
    found: Analysis,
    lines: LineIndex,
    /// Several, where platforms differ.
    aliases: FxHashMap<String, Vec<String>>,
    refers: FxHashMap<String, Vec<Target>>,
    locals: Vec<&'t str>,
    /// How often each name is in `locals`.
    shadowed: FxHashMap<&'t str, u32>,
    context: Context,
}

impl<'t> Walker<'t> {
    fn all(&mut self, forms: impl Iterator<Item = Node<'t>>) {
        forms.for_each(|form| self.form(form));
    }

    fn form(&mut self, node: Node<'t>) {
        let context = self.context;
        let quoted = |quoting| Context { quoting, ..context };
        match node.kind() {
            Kind::Symbol => self.usage(node),
            Kind::List | Kind::Fn if context.quoting == Quoting::None => self.scoped(context, |it| it.list(node)),
            Kind::Quote => self.scoped(quoted(Quoting::Data), |it| it.all(node.forms())),
            Kind::SyntaxQuote | Kind::Var => self.scoped(quoted(Quoting::Template), |it| it.all(node.forms())),
            Kind::Unquote | Kind::UnquoteSplicing => self.scoped(quoted(Quoting::None), |it| it.all(node.forms())),
            Kind::Conditional | Kind::SplicingConditional => {
                for (branch, on_jvm) in branches(node) {
                    self.scoped(Context { on_jvm: on_jvm && context.on_jvm, ..context }, |it| it.form(branch));
                }
            }
            Kind::Tagged => self.all(node.forms().skip(1)),
            _ => self.all(node.forms()),
        }
    }

    /// What `walk` binds, or sets in the context, ends with it.
    fn scoped(&mut self, context: Context, walk: impl FnOnce(&mut Self)) {
        let (outer, bound) = (std::mem::replace(&mut self.context, context), self.locals.len());
        walk(self);
        for name in self.locals.drain(bound..) {
            self.shadowed.entry(name).and_modify(|count| *count -= 1);
        }
        self.context = outer;
    }

    fn usage(&mut self, node: Node<'t>) {
        let mut add = |target| self.found.usages.push(Usage { target, offset: node.start() as u32 });
        match split_symbol(node.text()) {
            (Some(qualifier), name) => match self.aliases.get(qualifier) {
                Some(namespaces) => namespaces.iter().for_each(|namespace| add(Target::qualified(namespace, name))),
                None => add(Target::qualified(qualifier, name)),
            },
            _ if self.context.quoting == Quoting::Data => {}
            (_, name) if self.context.quoting == Quoting::None && self.shadowed.get(name) > Some(&0) => {}
            (_, name) => match self.refers.get(name) {
                Some(targets) => targets.iter().copied().for_each(add),
                None => add(Target::bare(name)),
            },
        }
    }

    fn list(&mut self, list: Node<'t>) {
        let mut rest = list.forms();
        let Some(first) = rest.next() else { return };
        self.form(first);
        let head = symbol(first).filter(|head| self.shadowed.get(head) <= Some(&0)).unwrap_or_default();
        if matches!(head, "ns" | "in-ns" | "require" | "use" | "alias" | "load") {
            return self.declaration(head, list);
        }
        match split_symbol(head).1 {
            "comment" => self.context.place = Place::Comment,
            "quote" => self.context.quoting = Quoting::Data,
            "declare" => return,
            "let" | "let*" | "loop" | "when-let" | "when-some" | "when-first" | "with-open" | "with-local-vars"
            | "for" | "doseq" | "dotimes" | "go-loop" | "for-all" => self.bindings(rest.next()),
            "if-let" | "if-some" => self.scoped(self.context, |it| {
                it.bindings(rest.next());
                it.all(rest.next().into_iter());
            }),
            "letfn" => {
                let functions = rest.next().into_iter().flat_map(Node::forms);
                functions.clone().filter_map(|function| function.forms().next()).for_each(|name| self.bind(name));
                functions.for_each(|function| self.function(function.forms().skip(1)));
            }
            "fn" | "fn*" => {
                rest.clone().take(1).filter(|name| symbol(*name).is_some()).for_each(|name| self.bind(name));
                return self.function(rest);
            }
            "catch" | "as->" => {
                self.all(rest.next().into_iter());
                rest.next().into_iter().for_each(|name| self.bind(name));
            }
            "defmethod" => {
                self.all(rest.by_ref().take(2));
                return self.function(rest);
            }
            "reify" | "proxy" | "extend-type" | "extend-protocol" | "specify!" => return self.methods(rest),
            "with-test" => {
                let known = self.found.definitions.len();
                self.all(rest.by_ref());
                self.found.definitions.iter_mut().skip(known).for_each(|definition| definition.is_test = true);
            }
            definer if is_definer(definer) && rest.clone().next().and_then(symbol).is_some() => {
                return self.definition(definer, list);
            }
            _ => {}
        }
        self.all(rest);
    }

    fn declaration(&mut self, head: &str, list: Node<'t>) {
        let known = self.found.header.requires.len();
        if self.context.place == Place::Load || !head.ends_with("ns") {
            self.found.header.read(head, list, self.context.place == Place::Load && self.context.on_jvm);
        }
        for require in &self.found.header.requires[known..] {
            if let Some(alias) = &require.alias {
                self.aliases.entry(alias.clone()).or_default().push(require.namespace.clone());
            }
            for (local, name) in &require.refers {
                let target = Target::qualified(&require.namespace, name);
                self.refers.entry(local.clone()).or_default().push(target);
                self.found.usages.push(Usage { target, offset: require.offset as u32 });
            }
        }
        if head != "ns" {
            self.all(list.forms().skip(1));
        }
    }

    fn definition(&mut self, definer: &str, list: Node<'t>) {
        let mut rest = list.forms().skip(1);
        let Some(named) = rest.next() else { return };
        let name = named.without_meta().text();
        if split_symbol(name).0.is_some() {
            return self.all(list.forms().skip(1));
        }
        self.define(name.into(), definer, named, list);
        match definer {
            "defprotocol" | "definterface" => {
                for signature in rest.filter(|_| definer == "defprotocol") {
                    if let Some((method, named)) = signature.head().zip(signature.forms().next()) {
                        self.define(method.into(), definer, named, signature);
                    }
                }
            }
            "defrecord" | "deftype" => {
                self.define(format!("->{name}"), definer, named, list);
                if definer == "defrecord" {
                    self.define(format!("map->{name}"), definer, named, list);
                }
                rest.next().into_iter().for_each(|fields| self.bind(fields));
                self.methods(rest);
            }
            "defn" | "defn-" | "defmacro" | "definline" => self.function(rest),
            _ => {
                self.context.place = self.context.place.max(Place::Function);
                self.all(rest);
            }
        }
    }

    fn define(&mut self, name: String, definer: &str, named: Node<'t>, form: Node<'t>) {
        let has = |key| meta_value(named, key).is_some_and(|value| value.text() != "false");
        self.found.definitions.push(Definition {
            name,
            definer: definer.into(),
            range: form.range(),
            line: self.lines.line(form.start()),
            place: self.context.place,
            is_private: definer.ends_with('-') || has(":private"),
            is_test: definer.contains("test") || matches!(definer, "defspec" | "defexpect") || has(":test"),
        });
    }

    /// What follows a function's name: one parameter vector and a body, or a list for each arity.
    fn function(&mut self, mut rest: impl Iterator<Item = Node<'t>>) {
        self.scoped(Context { place: self.context.place.max(Place::Function), ..self.context }, |it| {
            while let Some(form) = rest.next() {
                match form.without_meta().kind() {
                    Kind::Vector => {
                        it.bind(form);
                        return it.all(rest);
                    }
                    Kind::List => it.arity(form),
                    _ => it.form(form),
                }
            }
        });
    }

    fn arity(&mut self, list: Node<'t>) {
        let mut forms = list.without_meta().forms();
        match forms.next().filter(|first| first.without_meta().kind() == Kind::Vector) {
            Some(parameters) => self.scoped(self.context, |it| {
                it.bind(parameters);
                it.all(forms);
            }),
            None => self.form(list),
        }
    }

    /// An implementation counts as a usage of the protocol's method.
    fn methods(&mut self, forms: impl Iterator<Item = Node<'t>>) {
        for form in forms {
            if form.head().is_some() {
                self.all(form.forms().take(1));
                self.function(form.forms().skip(1));
            } else {
                self.form(form);
            }
        }
    }

    fn bindings(&mut self, vector: Option<Node<'t>>) {
        let Some(vector) = vector.map(Node::without_meta) else { return };
        if vector.kind() != Kind::Vector {
            return self.form(vector);
        }
        let mut forms = vector.forms().filter(|form| form.kind() != Kind::SplicingConditional);
        while let Some((pattern, value)) = forms.next().zip(forms.next()) {
            if pattern.text() == ":let" {
                self.bindings(Some(value));
            } else {
                self.form(value);
                self.bind(pattern);
            }
        }
        self.all(vector.forms().filter(|form| form.kind() == Kind::SplicingConditional));
    }

    fn bind(&mut self, pattern: Node<'t>) {
        let pattern = pattern.without_meta();
        match pattern.kind() {
            Kind::Symbol => self.bind_name(pattern.text()),
            Kind::Vector => pattern.forms().for_each(|inner| self.bind(inner)),
            Kind::Map => {
                let mut forms = pattern.forms();
                while let Some((key, value)) = forms.next().zip(forms.next()) {
                    match key.text() {
                        ":or" => self.all(value.forms().skip(1).step_by(2)),
                        ":as" => self.bind(value),
                        _ if key.kind() == Kind::Keyword => {
                            let names = value.forms().map(|name| name.without_meta().text().trim_start_matches(':'));
                            names.for_each(|name| self.bind_name(split_symbol(name).1));
                        }
                        _ => self.bind(key),
                    }
                }
            }
            _ => {}
        }
    }

    fn bind_name(&mut self, name: &'t str) {
        self.locals.push(name);
        *self.shadowed.entry(name).or_default() += 1;
    }
}

fn is_definer(head: &str) -> bool {
    const WORDS: [&str; 5] = ["default", "defer", "defined", "definition", "deflate"];
    head.trim_start_matches('>').starts_with("def") && !WORDS.iter().any(|word| head.starts_with(word))
}
