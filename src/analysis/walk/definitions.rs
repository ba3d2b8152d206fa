//! The forms that define vars and types, and those that implement methods.

use super::{QUOTE_IN_DOCSTRING, Walker};
use crate::analysis::host_names::split_class;
use crate::analysis::{Definition, DefinitionKind, Form, Meaning, Place, Platform, Role, Target};
use crate::syntax::{Kind, Node};

impl<'t> Walker<'t> {
    pub(super) fn definition(&mut self, form: Form, list: Node<'t>, head: Node<'t>, arguments: &[Node<'t>]) {
        match (form, arguments) {
            (Form::Declare, _) => arguments.iter().for_each(|name| self.name(*name, Role::Definition)),
            (Form::Reify, [object, rest @ ..]) if head.text().contains("specify") => {
                self.value(*object);
                self.implementations(rest);
            }
            (Form::Reify | Form::Extend, _) => self.implementations(arguments),
            (Form::Proxy, [classes, parameters, methods @ ..]) => {
                self.value(*parameters);
                self.bind_name("this", None, None, false);
                self.implementations(&[&self.platform.forms(*classes), methods].concat());
            }
            (_, [name, tail @ ..]) if self.platform.symbol(*name).is_some() => {
                self.name(*name, if form == Form::Defmethod { Role::Implementation } else { Role::Definition });
                self.named_definition(form, list, head, tail);
            }
            _ => {
                self.malformed(head, format!("`{}` needs a symbol as its name.", head.text()));
                self.doubtful(arguments);
            }
        }
    }

    fn name(&mut self, name: Node<'t>, role: Role) {
        match self.under_meta(name) {
            name if name.kind() == Kind::Symbol => _ = self.symbol(name, role, None),
            other => self.doubtful(&[other]),
        }
    }

    fn named_definition(&mut self, form: Form, list: Node<'t>, head: Node<'t>, tail: &[Node<'t>]) {
        match (form, tail) {
            (Form::Def, [docstring, stray, _, ..]) if docstring.kind() == Kind::Str && head.text() == "def" => {
                self.malformed(*stray, QUOTE_IN_DOCSTRING);
                self.doubtful(tail);
            }
            (Form::Def, [value, stray, ..]) if value.kind() != Kind::Str && head.text() == "def" => {
                self.malformed(*stray, "`def` takes a name and one value. A function with parameters needs `defn`.");
                self.doubtful(tail);
            }
            (Form::Def | Form::Defmulti, _) => self.values(tail),
            (Form::Deftest, _) => {
                self.context.place = self.context.place.max(Place::Function);
                self.loose(tail);
            }
            (Form::Defn | Form::Defmacro, _) => {
                let is_leading = |(position, node): &(usize, &Node<'t>)| {
                    node.kind() == Kind::Map || (*position == 0 && node.kind() == Kind::Str)
                };
                let (leading, rest) = tail.split_at(tail.iter().take(2).enumerate().take_while(is_leading).count());
                self.doubtful(leading);
                if form == Form::Defmacro {
                    ["&form", "&env"].into_iter().for_each(|name| self.bind_name(name, None, None, false));
                    // ClojureScript runs a macro on the JVM, whatever file it is in.
                    self.context.doubt_if(self.platform == Platform::Cljs);
                }
                self.function(list.forms().next().unwrap_or(head), rest, true);
            }
            (Form::DefnLike, [marker, schema, rest @ ..]) if marker.text() == ":-" => {
                self.unknown_macro(head, &[*schema]);
                self.named_definition(form, list, head, rest);
            }
            (Form::DefnLike, _) => {
                let is_leading = |node: &&Node<'t>| matches!(node.kind(), Kind::Str | Kind::Map);
                let (leading, rest) = tail.split_at(tail.iter().take_while(is_leading).count());
                self.doubtful(leading);
                self.function(head, rest, false);
            }
            (Form::Defmethod, [dispatch, rest @ ..]) => {
                self.value(*dispatch);
                self.binding_form(Form::Fn, head, rest, super::Recur::Unknown);
            }
            (Form::Defprotocol, _) => {
                for signature in tail
                    .iter()
                    .map(|it| self.platform.bare(*it))
                    .filter(|it| it.kind() == Kind::List)
                    .collect::<Vec<_>>()
                {
                    self.platform
                        .forms(signature)
                        .first()
                        .into_iter()
                        .for_each(|name| self.name(*name, Role::Definition));
                    self.hints_in(signature);
                }
            }
            (Form::Definterface, _) => tail.iter().for_each(|signature| self.hints_in(*signature)),
            (Form::Defrecord | Form::Deftype, [fields, rest @ ..])
                if self.platform.bare(*fields).kind() == Kind::Vector =>
            {
                for field in self.platform.forms(self.platform.bare(*fields)) {
                    let field = self.under_meta(field);
                    self.bind_name(field.text(), Some(field), None, true);
                }
                ["__meta", "__extmap", "__hash", "__hasheq"]
                    .into_iter()
                    .for_each(|name| self.bind_name(name, None, None, true));
                self.implementations(rest);
            }
            (Form::Defrecord | Form::Deftype, _) => {
                self.malformed(
                    head,
                    format!("`{}` needs a vector of fields after its name. It takes no docstring.", head.text()),
                );
                self.doubtful(tail);
            }
            _ => self.doubtful(tail),
        }
    }

    fn hints_in(&mut self, signature: Node<'t>) {
        let hinted = signature.forms().skip(1).flat_map(|part| [part].into_iter().chain(part.forms()));
        hinted.for_each(|node| _ = self.under_meta(node));
    }

    /// Walks types and protocols, each followed by methods.
    fn implementations(&mut self, forms: &[Node<'t>]) {
        let mut homes: Vec<String> = Vec::new();
        let mut has_only_protocols = true;
        for form in forms {
            let form = self.under_meta(*form);
            let parts = self.platform.forms(form);
            let is_method = form.kind() == Kind::List
                && parts.get(1).is_some_and(|it| matches!(self.platform.bare(*it).kind(), Kind::Vector | Kind::List))
                && self
                    .platform
                    .symbol(parts[0])
                    .is_some_and(|name| !name.starts_with('.') && !matches!(name, "class" | "type"));
            if is_method {
                self.method_name(parts[0], &homes, has_only_protocols);
                self.function(parts[0], &parts[1..], false);
            } else if form.kind() == Kind::Symbol {
                let meaning = self.scope.resolve(form.text(), form.start());
                has_only_protocols &= self.is_protocol(&meaning);
                match meaning {
                    Meaning::Var { namespace, .. } => homes.push(namespace),
                    // A protocol is also an interface, in the package that its namespace spells.
                    Meaning::Class(class) if !class.starts_with("java.") => {
                        homes.extend(split_class(&class).map(|(namespace, _)| namespace));
                    }
                    _ => {}
                }
                // ClojureScript names its base types `string`, `default` and so on.
                let is_base_type =
                    self.platform == Platform::Cljs && form.text().bytes().all(|it| it.is_ascii_lowercase());
                if !is_base_type {
                    self.symbol(form, Role::Implementation, None);
                }
            } else {
                self.doubtful(&[form]);
            }
        }
    }

    fn is_protocol(&self, meaning: &Meaning) -> bool {
        let Meaning::Var { namespace, name } = meaning else { return false };
        let is_plain = |it: &Definition| it.kind == DefinitionKind::Protocol && it.guessed_from.is_none();
        self.scope.consult(namespace, true).is_some_and(|home| home.definitions(name).any(is_plain))
    }

    /// A method's name means the var of whichever protocol in the form has it, however the file refers to that.
    fn method_name(&mut self, name: Node<'t>, homes: &[String], has_only_protocols: bool) {
        let name = self.under_meta(name);
        let (qualifier, method) = crate::analysis::split_symbol(name.text());
        self.aliases.extend(qualifier);
        let has_it = |home: &&String| {
            self.scope
                .consult(home, true)
                .is_some_and(|it| it.definitions(method).any(|it| it.kind == DefinitionKind::Method))
        };
        if let Some(home) = homes.iter().rev().find(has_it) {
            let target = self.index_of(Target::var(home, method));
            self.scoped(|walker| {
                // A protocol that is named as an interface needs no require.
                walker.context.doubt_if(!walker.scope.is_required(home));
                walker.add_usage(name.range(), target, Role::Implementation, None);
            });
        } else if let Some(home) = homes.last().filter(|_| has_only_protocols) {
            // An edit that takes the method from its protocol breaks this.
            let target = self.index_of(Target::var(home, method));
            self.in_doubt(|walker| walker.add_usage(name.range(), target, Role::Implementation, None));
        }
    }
}
