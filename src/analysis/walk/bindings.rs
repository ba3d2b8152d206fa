//! The forms that bind locals, and destructuring.

use super::{MAX_DEPTH, QUOTE_IN_DOCSTRING, Recur, Walker};
use crate::analysis::arities::parameter_vectors;
use crate::analysis::platform::Forms;
use crate::analysis::{Arities, Form, Place, Role, Target, split_symbol};
use crate::syntax::{Kind, Node};

impl<'t> Walker<'t> {
    pub(super) fn binding_form(&mut self, form: Form, head: Node<'t>, arguments: &[Node<'t>], recur: Recur) {
        match (form, arguments) {
            (Form::Fn, [name, tail @ ..]) if self.platform.symbol(*name).is_some() => {
                let name = self.under_meta(*name);
                self.bind_name(name.text(), Some(name), self.arities_of_tail(tail), false);
                self.function(head, tail, true);
            }
            (Form::Fn, _) => self.function(head, arguments, true),
            (Form::AsThread, [value, name, steps @ ..]) => {
                self.value(*value);
                self.bind(*name);
                self.loose(steps);
            }
            (Form::ThisAs, [name, body @ ..]) => {
                self.bind(*name);
                self.loose(body);
            }
            (Form::Areduce, [array, index, result, initial, step]) => {
                self.values(&[*array, *initial]);
                [index, result].into_iter().for_each(|name| self.bind(*name));
                self.value(*step);
            }
            (Form::Route, [path, parameters, body @ ..]) => {
                self.doubtful(&[*path]);
                // Compojure's parameters may name coercions among the locals, so every symbol there counts as bound.
                let symbols =
                    [*parameters].into_iter().chain(parameters.descendants()).filter(|it| it.kind() == Kind::Symbol);
                self.doubtful(&[*parameters]);
                symbols.for_each(|name| self.bind_name(split_symbol(name.text()).1, Some(name), None, true));
                self.loose(body);
            }
            (Form::AsThread | Form::ThisAs | Form::Areduce | Form::Route, _) => self.doubtful(arguments),
            (_, [vector, body @ ..]) if self.platform.bare(*vector).kind() == Kind::Vector => {
                let vector = self.under_meta(*vector);
                self.with_vector(form, head, vector, body, recur);
            }
            _ => {
                self.malformed(head, format!("`{}` needs a vector of bindings first.", head.text()));
                self.doubtful(arguments);
            }
        }
    }

    fn with_vector(&mut self, form: Form, head: Node<'t>, vector: Node<'t>, body: &[Node<'t>], recur: Recur) {
        let parts = self.platform.forms(vector);
        let is_in_pairs = !matches!(form, Form::Letfn | Form::WithName);
        if is_in_pairs && parts.len() % 2 == 1 {
            self.malformed(
                vector,
                format!("The bindings of `{}` are not in pairs of a name and a value.", head.text()),
            );
            return self.doubtful(&parts.iter().chain(body).copied().collect::<Vec<_>>());
        }
        if matches!(form, Form::IfLet | Form::WhenLet) && parts.len() != 2 {
            self.malformed(vector, format!("`{}` takes exactly one name and one value.", head.text()));
        }
        match (form, body) {
            (Form::Letfn, _) => self.local_functions(&parts),
            (Form::WithName, _) => {
                self.values(parts.get(1..).unwrap_or_default());
                parts.first().into_iter().for_each(|name| self.bind(*name));
            }
            (Form::Binding, _) => parts.as_chunks().0.iter().for_each(|&[var, value]| {
                self.var_itself(var);
                self.value(value);
            }),
            (Form::IfLet, [then, otherwise @ ..]) => {
                if otherwise.len() > 1 {
                    self.malformed(
                        head,
                        format!("`{}` takes one or two branches. Wrap several forms in `do`.", head.text()),
                    );
                }
                self.scoped(|walker| {
                    walker.pairs(&parts, form);
                    walker.expression(*then, recur);
                });
                return otherwise.iter().for_each(|branch| self.expression(*branch, recur));
            }
            _ => self.pairs(&parts, form),
        }
        match form {
            Form::Let | Form::WhenLet | Form::Letfn => self.body(body, recur),
            Form::Loop => self.body(body, Recur::Takes(parts.len() / 2)),
            _ => self.loose(body),
        }
    }

    fn pairs(&mut self, parts: &[Node<'t>], form: Form) {
        for &[pattern, value] in parts.as_chunks().0 {
            if pattern.kind() == Kind::Keyword && (form == Form::For || self.context.is_lookalike) {
                match pattern.text() {
                    ":let" if self.depth < MAX_DEPTH => {
                        self.depth += 1;
                        self.pairs(&self.platform.forms(value), Form::Let);
                        self.depth -= 1;
                    }
                    ":when" | ":while" => self.value(value),
                    other => self.malformed(pattern, format!("{other} is none of `:let`, `:when` and `:while`.")),
                }
                continue;
            }
            self.value(value);
            let is_function =
                form == Form::Let && value.kind() == Kind::List && self.peek_form(value) == Some(Form::Fn);
            match self.platform.symbol(pattern).filter(|name| is_function && !name.contains('/')) {
                Some(name) => {
                    let binding = self.under_meta(pattern);
                    self.bind_name(name, Some(binding), self.arities_of_tail(&self.platform.forms(value)[1..]), false);
                }
                None => self.bind(pattern),
            }
        }
    }

    fn local_functions(&mut self, specifications: &[Node<'t>]) {
        let functions: Vec<Forms<'t>> =
            specifications.iter().map(|it| self.platform.forms(self.platform.bare(*it))).collect();
        for (function, specification) in functions.iter().zip(specifications) {
            match function.split_first() {
                Some((name, tail)) if self.platform.symbol(*name).is_some() => {
                    let name = self.under_meta(*name);
                    self.bind_name(name.text(), Some(name), self.arities_of_tail(tail), false);
                    if let Some(record) = self.bound.last().and_then(|bound| bound.record) {
                        self.found.locals[record].scope.start = specifications[0].start();
                    }
                }
                _ => self.malformed(*specification, "Each function of `letfn` is a list: `(name [parameters] body)`."),
            }
        }
        for (name, tail) in functions.iter().filter_map(|function| function.split_first()) {
            self.function(*name, tail, true);
        }
    }

    fn arities_of_tail(&self, tail: &[Node<'t>]) -> Option<Arities> {
        Arities::of_parameters(&parameter_vectors(tail, self.platform), self.platform)
            .filter(|_| !self.context.is_lookalike)
    }

    /// Walks what follows a function's name: one parameter vector and a body, or a list for each arity.
    pub(super) fn function(&mut self, head: Node<'t>, tail: &[Node<'t>], knows_recur: bool) {
        let platform = self.platform;
        let is_vector = |node: &Node<'t>| platform.bare(*node).kind() == Kind::Vector;
        if tail.first().is_some_and(is_vector) {
            return self.arity(tail, knows_recur);
        }
        let is_arity = |node: &Node<'t>| {
            platform.bare(*node).kind() == Kind::List
                && platform.forms(platform.bare(*node)).first().is_some_and(is_vector)
        };
        // A map of attributes may follow the arities.
        let arities = if let [arities @ .., last] = tail
            && last.kind() == Kind::Map
        {
            arities
        } else {
            tail
        };
        match arities.iter().find(|node| !is_arity(node)).or(arities.is_empty().then_some(&head)) {
            None => {
                for arity in arities {
                    let arity = self.under_meta(*arity);
                    self.arity(&platform.forms(arity), knows_recur);
                }
                self.values(&tail[arities.len()..]);
            }
            Some(stray) => {
                let has_docstring =
                    head.parent().is_some_and(|call| call.forms().nth(2).is_some_and(|it| it.kind() == Kind::Str));
                let message = if has_docstring && !arities.is_empty() && tail.iter().any(|it| it.kind() == Kind::Str) {
                    QUOTE_IN_DOCSTRING.into()
                } else {
                    format!("`{}` needs a vector of parameters here, or a list for each arity.", head.text())
                };
                self.malformed(*stray, message);
                self.doubtful(tail);
            }
        }
    }

    fn arity(&mut self, forms: &[Node<'t>], knows_recur: bool) {
        self.scoped(|walker| {
            walker.context.place = walker.context.place.max(Place::Function);
            let vector = walker.under_meta(forms[0]);
            let parameters = walker.platform.forms(vector);
            walker.bind(vector);
            let count = parameters.iter().filter(|parameter| parameter.text() != "&").count();
            let recur = if knows_recur && !walker.context.is_lookalike { Recur::Takes(count) } else { Recur::Unknown };
            match &forms[1..] {
                [conditions, body @ ..] if conditions.kind() == Kind::Map && !body.is_empty() => {
                    walker.scoped(|walker| {
                        walker.bind_name("%", None, None, false);
                        walker.value(*conditions);
                    });
                    walker.body(body, recur);
                }
                body => walker.body(body, recur),
            }
            walker.other_dialects(forms[0].parent().map_or(0, Node::end));
        });
    }

    pub(super) fn bind(&mut self, pattern: Node<'t>) {
        if self.depth > MAX_DEPTH {
            return;
        }
        self.depth += 1;
        let pattern = self.under_meta(pattern);
        match pattern.kind() {
            Kind::Symbol if pattern.text() == "&" => {}
            Kind::Symbol if split_symbol(pattern.text()).0.is_none() => {
                self.bind_name(pattern.text(), Some(pattern), None, false)
            }
            Kind::Vector => {
                let mut parts = self.platform.forms(pattern).into_iter();
                while let Some(part) = parts.next() {
                    match part.text() {
                        ":as" => {}
                        ":-" if self.context.is_lookalike => self.unknown_macro(part, parts.next().as_slice()),
                        _ => self.bind(part),
                    }
                }
            }
            Kind::Map => self.bind_map(pattern, None),
            Kind::NamespacedMap => {
                let prefix = pattern.children().next().map(|marker| &marker.text()[1..]);
                let namespace = prefix.and_then(|prefix| self.namespace_of_prefix(prefix));
                pattern.forms().for_each(|map| self.bind_map(map, namespace.as_deref()));
            }
            _ => {
                self.malformed(pattern, "Only a plain symbol, a vector or a map can be bound.");
                self.doubtful(&[pattern]);
            }
        }
        self.depth -= 1;
    }

    fn bind_map(&mut self, map: Node<'t>, usual_namespace: Option<&str>) {
        let entries = self.platform.forms(map);
        let (mut defaults, mut keys) = (None, Vec::new());
        for &[key, value] in entries.as_chunks().0 {
            match (key.kind(), split_symbol(key.text().trim_start_matches(':')).1) {
                (Kind::Keyword, "or") => defaults = Some(value),
                (Kind::Keyword, "as") => self.bind(value),
                // React wrappers name the remaining properties in this way.
                (Kind::Keyword, "&" | "rest") if self.context.is_lookalike => self.bind(value),
                (Kind::Keyword, kind) if value.kind().is_collection() => {
                    let keyword = self.keyword_name(key.text());
                    let namespace = keyword.as_deref().and_then(|it| split_symbol(it).0).or(usual_namespace);
                    self.platform
                        .forms(value)
                        .into_iter()
                        .for_each(|name| self.bind_key(name, namespace, kind.starts_with("keys")));
                }
                (Kind::Keyword, _) => {
                    self.malformed(key, "In a map pattern the name comes first, and then its key: `{name :key}`.");
                    self.context.doubt_if(true);
                }
                _ => {
                    self.bind(key);
                    keys.push(value);
                }
            }
        }
        self.values(&keys);
        for &[name, default] in defaults.map(|map| self.platform.forms(map)).unwrap_or_default().as_chunks().0 {
            self.use_local(name, None);
            // A default means the outer name, though it reads as the local that it is for.
            self.value(default);
        }
    }

    fn bind_key(&mut self, name: Node<'t>, namespace: Option<&str>, is_keyword: bool) {
        let name = self.under_meta(name);
        let (qualifier, local) = split_symbol(name.text().trim_start_matches(':'));
        if is_keyword && name.kind() == Kind::Symbol {
            let keyword = namespace.or(qualifier).map_or(local.into(), |namespace| format!("{namespace}/{local}"));
            let target = self.index_of(Target::Keyword(keyword.into()));
            self.add_usage(name.range(), target, Role::Destructured, None);
        }
        self.bind_name(local, Some(name), None, true);
    }
}
