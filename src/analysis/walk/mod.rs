//! One pass over a file that tells locals, vars, classes and keywords apart, and notes malformed forms.

mod bindings;
mod calls;
mod definitions;
mod dialects;
mod literals;

use rustc_hash::{FxHashMap, FxHashSet};

use super::form::sounds_like_definer;
use super::uses::own_hash;
use super::{
    Arities, Fault, Finding, Form, Local, Meaning, Place, Platform, Role, Scope, Target, Usage, Uses, split_symbol,
};
use crate::base::text;
use crate::syntax::{Kind, Node, Tree};

/// Deeper code is not read, which keeps the recursion within a thread's stack.
pub const MAX_DEPTH: usize = 128;
/// A generated form may bind thousands of names, and comparing each would take long.
const MAX_NEAR_LOCALS: usize = 200;
pub const QUOTE_IN_DOCSTRING: &str =
    "This follows a string that ends too early. Inside a docstring, write a quote as \\\".";

/// What a `recur` at some position would mean.
#[derive(Clone, Copy, PartialEq)]
enum Recur {
    Unknown,
    NotInTail,
    /// It is in tail position, and needs this many arguments.
    Takes(usize),
}

#[derive(Clone, Copy, Default)]
struct Context {
    place: Place,
    is_doubtful: bool,
    /// The only cause of doubt is an unknown macro around it.
    is_likely_code: bool,
    /// No known call lies between it and that macro, so the macro may take it apart.
    is_macro_argument: bool,
    /// The innermost known form is only like the core's, so it may allow more than that does.
    is_lookalike: bool,
    is_in_fn_literal: bool,
}

impl Context {
    fn doubt_if(&mut self, has_cause: bool) {
        self.is_doubtful |= has_cause;
        self.is_likely_code &= !has_cause;
    }
}

#[derive(Clone, Copy)]
struct Resolved {
    target: Option<u32>,
    form: Form,
    is_core: bool,
    is_unresolved: bool,
}

struct Bound<'t> {
    name: &'t str,
    /// This is the index of the local that it hides.
    hides: Option<usize>,
    arities: Option<Arities>,
    /// This is its index in [`Uses::locals`].
    record: Option<usize>,
}

struct Walker<'t> {
    scope: Scope<'t>,
    platform: Platform,
    /// This stands in for the argument that a threading macro supplies.
    threaded: Node<'t>,
    found: Uses,
    keeps_locals: bool,
    target_indexes: FxHashMap<Target, u32>,
    /// The key holds a symbol, and whether it stands above the file's own definition of it.
    resolved: FxHashMap<(&'t str, bool), Resolved>,
    aliases: FxHashSet<&'t str>,
    /// The offsets of the names in definitions.
    defined_at: FxHashSet<usize>,
    bound: Vec<Bound<'t>>,
    visible: FxHashMap<&'t str, usize>,
    /// These names stand where an unknown macro of the present top-level form may bind them.
    maybe_bound: FxHashSet<&'t str>,
    context: Context,
    depth: usize,
    /// The end of the furthest form so far.
    reached: usize,
    /// The reader conditionals whose branches for other dialects are still to be walked. The next one is last.
    conditionals: Vec<Node<'t>>,
}

pub fn walk<'t>(tree: &'t Tree<'t>, scope: Scope<'t>, keeps_locals: bool) -> Uses {
    let file = scope.file;
    let mut walker = Walker {
        found: Uses { own_hash: own_hash(&scope), ..Uses::default() },
        scope,
        platform: file.platform,
        threaded: tree.root(),
        keeps_locals,
        target_indexes: FxHashMap::default(),
        resolved: FxHashMap::default(),
        aliases: FxHashSet::default(),
        defined_at: file.definitions.iter().map(|definition| definition.name_range.start).collect(),
        bound: Vec::new(),
        visible: FxHashMap::default(),
        maybe_bound: FxHashSet::default(),
        context: Context::default(),
        depth: 0,
        reached: 0,
        conditionals: dialects::conditionals(tree, file),
    };
    walker.header();
    // The `ns` form has been read as the header, and means the core's even in a file that defines its own `ns`.
    let is_header = |form: &Node<'_>| file.platform.bare(*form).range() == file.header.range;
    for form in file.platform.forms(tree.root()).into_iter().filter(|form| !is_header(form)) {
        walker.maybe_bound.clear();
        walker.context.is_doubtful = file.header.leaves_at.is_some_and(|offset| form.start() >= offset);
        walker.expression(form, Recur::Unknown);
    }
    walker.other_dialects(usize::MAX);
    walker.literals(tree);
    let Walker { mut found, scope, target_indexes, aliases, .. } = walker;
    let mut targets: Vec<(Target, u32)> = target_indexes.into_iter().collect();
    targets.sort_unstable_by_key(|(_, index)| *index);
    found.targets = targets.into_iter().map(|(target, _)| target).collect();
    found.aliases = aliases.into_iter().filter(|alias| scope.aliased(alias).is_some()).map(String::from).collect();
    found.consulted = scope.into_consulted().collect();
    found.usages.sort_by_key(|usage| usage.start);
    found.usages.shrink_to_fit();
    found
}

impl<'t> Walker<'t> {
    fn header(&mut self) {
        let header = &self.scope.file.header;
        for require in header.requires.iter().chain(&header.core) {
            if !require.name_range.is_empty() {
                let target = self.index_of(Target::Namespace(require.namespace.as_str().into()));
                self.add_usage(require.name_range.clone(), target, Role::Header, None);
            }
            for refer in &require.refers {
                let target = self.index_of(Target::var(&require.namespace, &refer.name));
                self.add_usage(refer.range.clone(), target, Role::Header, None);
            }
        }
        for import in &header.imports {
            let target = self.index_of(Target::Class(import.class.as_str().into()));
            self.add_usage(import.range.clone(), target, Role::Header, None);
        }
    }

    fn expression(&mut self, node: Node<'t>, recur: Recur) {
        if self.depth > MAX_DEPTH {
            return;
        }
        self.depth += 1;
        self.other_dialects(node.start());
        let node = self.under_meta(node);
        match node.kind() {
            Kind::Symbol => _ = self.symbol(node, Role::Code, None),
            Kind::List => self.call(node, &self.platform.forms(node), recur),
            Kind::Fn => self.fn_literal(node),
            Kind::Vector | Kind::Map | Kind::Set | Kind::Deref | Kind::NamespacedMap => {
                self.values(&self.platform.forms(node))
            }
            Kind::Quote => self.quoted(node),
            Kind::SyntaxQuote => self.template(node, 0),
            Kind::Var => self.platform.forms(node).into_iter().for_each(|name| self.var_itself(name)),
            // A reader function may do anything with its form. Only ClojureScript's `#js` is known to evaluate it.
            Kind::Tagged => match &self.platform.forms(node)[..] {
                [tag, value] if tag.text() == "js" => self.value(*value),
                forms => self.doubtful(&forms[forms.len().min(1)..]),
            },
            Kind::Unquote | Kind::UnquoteSplicing | Kind::Eval => self.doubtful(&self.platform.forms(node)),
            _ => {}
        }
        if node != self.threaded {
            self.reached = self.reached.max(node.end());
        }
        self.depth -= 1;
    }

    fn value(&mut self, node: Node<'t>) {
        self.expression(node, Recur::NotInTail);
    }

    fn values(&mut self, nodes: &[Node<'t>]) {
        nodes.iter().for_each(|node| self.value(*node));
    }

    /// Walks forms of which a macro may make anything, tail position included.
    fn loose(&mut self, nodes: &[Node<'t>]) {
        nodes.iter().for_each(|node| self.expression(*node, Recur::Unknown));
    }

    fn body(&mut self, nodes: &[Node<'t>], recur: Recur) {
        if let Some((last, others)) = nodes.split_last() {
            self.values(others);
            self.expression(*last, recur);
        }
    }

    fn doubtful(&mut self, nodes: &[Node<'t>]) {
        self.in_doubt(|walker| walker.loose(nodes));
    }

    fn in_doubt(&mut self, walk: impl FnOnce(&mut Self)) {
        self.scoped(|walker| {
            walker.context.doubt_if(true);
            walk(walker);
        });
    }

    /// What `walk` binds, or sets in the context, ends with it.
    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let (context, outer) = (self.context, self.bound.len());
        walk(self);
        for bound in self.bound.drain(outer..).rev() {
            match bound.hides {
                Some(hidden) => self.visible.insert(bound.name, hidden),
                None => self.visible.remove(bound.name),
            };
            if let Some(record) = bound.record {
                self.found.locals[record].scope.end = self.reached;
            }
        }
        self.context = context;
    }

    /// Walks a form's metadata, whose hints name classes, and gives the form.
    fn under_meta(&mut self, mut node: Node<'t>) -> Node<'t> {
        while node.kind() == Kind::Meta
            && let Some((inner, meta)) = self.platform.forms(node).split_last()
        {
            let is_primitive =
                |hint: &Node<'_>| hint.kind() == Kind::Symbol && hint.text().bytes().all(|it| it.is_ascii_lowercase());
            if !meta.iter().any(is_primitive) {
                self.doubtful(meta);
            }
            node = *inner;
        }
        node
    }

    fn fn_literal(&mut self, node: Node<'t>) {
        self.scoped(|walker| {
            (walker.context.is_in_fn_literal, walker.context.place) = (true, walker.context.place.max(Place::Function));
            walker.context.is_macro_argument = false;
            walker.call(node, &walker.platform.forms(node), Recur::Unknown);
        });
    }

    /// Notes a use of a symbol, and gives the shape of a call of it.
    fn symbol(&mut self, node: Node<'t>, role: Role, arguments: Option<usize>) -> Resolved {
        let symbol = node.text();
        let plain = Resolved { target: None, form: Form::Function, is_core: false, is_unresolved: false };
        let is_literal =
            matches!(symbol, "nil" | "true" | "false") || (symbol.starts_with('%') && self.context.is_in_fn_literal);
        let is_special = arguments.is_some() && Form::special(symbol).is_some();
        let role = if self.defined_at.contains(&node.start()) { Role::Definition } else { role };
        if is_literal || (role == Role::Code && !is_special && self.use_local(node, arguments)) {
            return plain;
        }
        if self.use_property(node, role) {
            return plain;
        }
        let resolved =
            self.resolve(symbol, if role == Role::Code || role == Role::VarItself { node.start() } else { usize::MAX });
        if role == Role::Template && resolved.is_unresolved {
            self.use_twin(node);
        }
        let is_likely_code = role == Role::Code
            && (self.is_likely_code(node, arguments.is_some()) || (resolved.is_unresolved && self.is_stray(node)));
        if resolved.is_unresolved && role == Role::Code && (is_likely_code || !self.context.is_doubtful) {
            let locals = self.bound.iter().map(|bound| bound.name).chain(self.maybe_bound.iter().copied());
            let locals = locals.filter(|local| *local != symbol);
            let near = text::nearest(symbol, locals.take(MAX_NEAR_LOCALS));
            self.found.near_locals.extend(near.map(|near| (node.start(), near.into())));
        }
        let is_worth_noting = !resolved.is_unresolved || role != Role::Template;
        if let Some(target) = resolved.target.filter(|_| is_worth_noting) {
            let may_be_threaded = self.context.is_macro_argument;
            let usage = self.usage(node.range(), target, role, arguments);
            self.found.usages.push(Usage { is_likely_code, may_be_threaded, ..usage });
        }
        resolved
    }

    /// Whether a symbol inside an unknown macro's call most likely means what it would outside.
    fn is_likely_code(&mut self, symbol: Node<'t>, is_head: bool) -> bool {
        if !self.context.is_likely_code {
            return false;
        }
        let (qualifier, name) = split_symbol(symbol.text());
        if self.context.is_macro_argument && !is_head {
            self.maybe_bound.insert(name);
            // A defining macro may take a qualified symbol as the new thing's id.
            let is_id = |call: Node<'_>| {
                call.head().is_some_and(|head| sounds_like_definer(split_symbol(head).1))
                    && call.forms().nth(1) == Some(symbol)
            };
            return qualifier.is_some() && symbol.parent().is_some_and(|it| it.kind() != Kind::Vector && !is_id(it));
        }
        qualifier.is_some() || !self.maybe_bound.contains(name)
    }

    /// A macro has no cause to bind a name that nothing uses. So one that stands alone, and is a letter from a local,
    /// was meant for that local.
    fn is_stray(&self, symbol: Node<'t>) -> bool {
        let name = symbol.text();
        let is_near = |bound: &Bound<'_>| text::is_one_edit_apart(bound.name, name);
        let is_alone = || {
            let form = symbol.ancestors().take_while(|outer| outer.kind() != Kind::Root).last();
            form.is_some_and(|form| form.descendants().all(|other| other == symbol || other.text() != name))
        };
        self.context.is_likely_code
            && symbol.parent().is_some_and(|outer| outer.kind() == Kind::List)
            && self.bound.iter().rev().take(MAX_NEAR_LOCALS).any(is_near)
            && is_alone()
    }

    fn use_local(&mut self, node: Node<'t>, arguments: Option<usize>) -> bool {
        let mut name = node.text();
        // ClojureScript reads `event.target` as a property of a local, and `Local.` as its constructor.
        if self.platform == Platform::Cljs && !name.starts_with('.') && !name.contains('/') {
            name = name.split('.').next().unwrap_or(name);
        }
        let Some(bound) = self.visible.get(name).map(|index| &self.bound[*index]) else { return false };
        if let Some(record) = bound.record {
            self.found.locals[record].uses.push(node.start()..node.start() + name.len());
        }
        if let Some((arities, count)) = bound.arities.zip(arguments).filter(|(arities, count)| !arities.accept(*count))
        {
            let message = format!("{name} is called with {}, but takes {arities}.", text::count(count, "argument"));
            self.report(Fault::InvalidArity, node, message);
        }
        true
    }

    fn resolve(&mut self, symbol: &'t str, offset: usize) -> Resolved {
        let key = (symbol, self.scope.is_before_definition(symbol, offset));
        if let Some(known) = self.resolved.get(&key) {
            return *known;
        }
        let meaning = self.scope.resolve(symbol, offset);
        let qualifier = split_symbol(symbol).0;
        // In ClojureScript, an alias is also the module itself.
        let module = symbol.split('.').next().filter(|_| self.platform == Platform::Cljs && meaning == Meaning::Other);
        self.aliases.extend(qualifier.into_iter().chain(module));
        let form = self.scope.form_of(symbol, &meaning);
        let is_core = matches!(&meaning, Meaning::Var { namespace, .. } if namespace == self.platform.core())
            || meaning == Meaning::Other;
        let is_unresolved = matches!(meaning, Meaning::Unresolved | Meaning::UnknownAlias);
        let target = match meaning {
            Meaning::Var { namespace, name } => Some(Target::Var { namespace: namespace.into(), name: name.into() }),
            Meaning::Class(class) => Some(Target::Class(class.into())),
            Meaning::StaticMember { class, name } => {
                Some(Target::StaticMember { class: class.into(), name: name.into() })
            }
            Meaning::Unresolved | Meaning::UnknownAlias => Some(Target::Unresolved(symbol.into())),
            Meaning::Other => None,
        };
        let resolved = Resolved { target: target.map(|target| self.index_of(target)), form, is_core, is_unresolved };
        *self.resolved.entry(key).or_insert(resolved)
    }

    /// The shape of a list's head, which is not noted as a use.
    fn peek_form(&mut self, list: Node<'t>) -> Option<Form> {
        let list = self.platform.bare(list);
        let head = if list.kind() == Kind::List { list.head()? } else { self.platform.symbol(list)? };
        let is_local = self.visible.contains_key(head) && Form::special(head).is_none();
        Some(if is_local { Form::Function } else { self.resolve(head, list.start()).form })
    }

    fn var_itself(&mut self, name: Node<'t>) {
        match self.under_meta(name) {
            name if name.kind() == Kind::Symbol => _ = self.symbol(name, Role::VarItself, None),
            other => self.doubtful(&[other]),
        }
    }

    /// In data, only a qualified symbol is likely to name a var.
    fn quoted(&mut self, node: Node<'t>) {
        let symbols = [node]
            .into_iter()
            .chain(node.descendants())
            .filter(|it| it.kind() == Kind::Symbol && it.text().contains(['/', '.']));
        for symbol in symbols.filter(|symbol| self.platform.reads(*symbol)).collect::<Vec<_>>() {
            let target = match split_symbol(symbol.text()) {
                (Some(qualifier), name) => {
                    self.aliases.insert(qualifier);
                    Target::var(self.scope.aliased(qualifier).unwrap_or(qualifier), name)
                }
                (None, name) => Target::Namespace(name.into()),
            };
            let target = self.index_of(target);
            self.add_usage(symbol.range(), target, Role::Quoted, None);
        }
    }

    /// `level` counts the syntax quotes around `node`, less the unquotes.
    fn template(&mut self, node: Node<'t>, level: usize) {
        let forms = self.platform.forms(node);
        let level = match node.kind() {
            _ if self.depth > MAX_DEPTH => return,
            Kind::Symbol if node.text().ends_with('#') => return,
            Kind::Symbol => {
                self.symbol(node, Role::Template, None);
                return;
            }
            Kind::Unquote | Kind::UnquoteSplicing if level == 1 => return self.values(&forms),
            Kind::Unquote | Kind::UnquoteSplicing => level.saturating_sub(1),
            Kind::SyntaxQuote => level + 1,
            _ => level,
        };
        self.depth += 1;
        let is_whole_call = node.kind() == Kind::List && forms.iter().all(|form| form.kind() != Kind::UnquoteSplicing);
        for (position, form) in forms.iter().enumerate().skip(usize::from(node.kind() == Kind::Tagged)) {
            if position == 0 && is_whole_call && form.kind() == Kind::Symbol && !form.text().ends_with('#') {
                self.symbol(*form, Role::Template, Some(forms.len() - 1));
            } else {
                self.template(*form, level);
            }
        }
        self.depth -= 1;
    }

    fn bind_name(&mut self, name: &'t str, binding: Option<Node<'t>>, arities: Option<Arities>, is_also_key: bool) {
        let record = binding.filter(|_| self.keeps_locals).map(|binding| {
            self.reached = self.reached.max(binding.end());
            let scope = self.reached..self.reached;
            self.found.locals.push(Local {
                name: name.into(),
                binding: binding.range(),
                scope,
                uses: Vec::new(),
                is_also_key,
            });
            self.found.locals.len() - 1
        });
        let hides = self.visible.insert(name, self.bound.len());
        self.bound.push(Bound { name, hides, arities, record });
    }

    fn index_of(&mut self, target: Target) -> u32 {
        let next = self.target_indexes.len() as u32;
        *self.target_indexes.entry(target).or_insert(next)
    }

    fn add_usage(&mut self, range: std::ops::Range<usize>, target: u32, role: Role, arguments: Option<usize>) {
        self.found.usages.push(self.usage(range, target, role, arguments));
    }

    fn usage(&self, range: std::ops::Range<usize>, target: u32, role: Role, arguments: Option<usize>) -> Usage {
        Usage {
            start: range.start as u32,
            end: range.end as u32,
            target,
            role,
            arguments: arguments.map(|count| count.min(u8::MAX.into()) as u8),
            place: self.context.place,
            is_doubtful: self.context.is_doubtful || matches!(role, Role::Template | Role::Quoted),
            is_likely_code: false,
            may_be_threaded: false,
        }
    }

    fn report(&mut self, fault: Fault, node: Node<'t>, message: impl Into<String>) {
        if !self.context.is_doubtful && node != self.threaded {
            self.found.problems.push(Finding::error(fault, node.range(), message));
        }
    }

    fn malformed(&mut self, node: Node<'t>, message: impl Into<String>) {
        if !self.context.is_lookalike {
            self.report(Fault::Syntax, node, message);
        }
    }
}
