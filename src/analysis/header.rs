//! A file's namespace, and the namespaces that it requires.

use std::ops::Range;

use super::{split_symbol, symbol, unquoted};
use crate::syntax::{Kind, Node};

#[derive(Debug, Default)]
pub struct Header {
    pub namespace: Option<String>,
    /// The file joins its namespace with `in-ns`, and another file declares it.
    pub is_part: bool,
    /// The form that names the namespace.
    pub range: Range<usize>,
    pub requires: Vec<Require>,
    /// The paths that it takes in with `load`.
    pub parts: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Require {
    pub namespace: String,
    pub alias: Option<String>,
    /// Each name as this file uses it, and as the namespace defines it.
    pub refers: Vec<(String, String)>,
    pub refers_all: bool,
    pub excludes: Vec<String>,
    /// Whether loading this file on the JVM loads that namespace.
    pub loads: bool,
    pub is_in_ns_form: bool,
    pub offset: usize,
}

impl Header {
    pub fn aliased<'a>(&'a self, alias: &str) -> Option<&'a str> {
        let require = self.requires.iter().find(|require| require.alias.as_deref() == Some(alias))?;
        Some(&require.namespace)
    }

    /// The namespace and the name that an alias or a `:refer` list gives `symbol`.
    pub fn resolve<'a>(&'a self, symbol: &'a str) -> Option<(&'a str, &'a str)> {
        match split_symbol(symbol) {
            (Some(alias), name) => Some((self.aliased(alias)?, name)),
            (None, name) => self.requires.iter().find_map(|require| {
                let (_, original) = require.refers.iter().find(|(local, _)| local == name)?;
                Some((require.namespace.as_str(), original.as_str()))
            }),
        }
    }

    /// The namespaces whose `name`, if they have one, this file can use bare without listing it.
    pub fn open_to<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let is_open = move |require: &&Require| require.refers_all && !require.excludes.iter().any(|left| left == name);
        self.requires.iter().filter(is_open).map(|require| require.namespace.as_str())
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.requires.iter().filter(|require| require.loads).map(|require| require.namespace.as_str())
    }

    /// Takes in `(ns …)`, `(in-ns …)`, `(require …)`, `(use …)`, `(alias …)` or `(load …)`.
    pub(super) fn read(&mut self, head: &str, form: Node<'_>, loads: bool) {
        let name = |index| form.forms().nth(index).map(unquoted).and_then(symbol).map(String::from);
        match head {
            "ns" | "in-ns" if self.namespace.is_none() => {
                (self.namespace, self.is_part, self.range) = (name(1), head == "in-ns", form.range());
                self.read_clauses(form, loads);
            }
            "ns" => self.read_clauses(form, loads),
            "require" | "use" => {
                let quoted = elements(form).into_iter().skip(1).filter(|(spec, _)| unquoted(*spec) != *spec);
                for (spec, on_jvm) in quoted {
                    self.read_spec(unquoted(spec), "", head == "use", loads && on_jvm);
                }
            }
            "load" => {
                let paths = form.forms().filter(|path| path.kind() == Kind::Str);
                self.parts.extend(paths.map(|path| path.text().trim_matches('"').into()));
            }
            "alias" => self.requires.extend(name(2).map(|namespace| Require {
                namespace,
                alias: name(1),
                offset: form.start(),
                ..Require::default()
            })),
            _ => {}
        }
    }

    fn read_clauses(&mut self, ns: Node<'_>, loads: bool) {
        let known = self.requires.len();
        for (clause, on_jvm) in elements(ns).into_iter().filter(|(clause, _)| clause.kind() != Kind::Map) {
            let parts = elements(clause);
            let Some(((keyword, _), specs)) = parts.split_first() else { continue };
            let keyword = keyword.text().trim_start_matches(':');
            if !matches!(keyword, "require" | "use" | "require-macros" | "use-macros") {
                continue;
            }
            let loads = loads && on_jvm && !keyword.ends_with("-macros");
            for &(spec, on_jvm) in specs {
                self.read_spec(spec.without_meta(), "", keyword.starts_with("use"), loads && on_jvm);
            }
        }
        self.requires[known..].iter_mut().for_each(|require| require.is_in_ns_form = true);
    }

    fn read_spec(&mut self, spec: Node<'_>, prefix: &str, uses: bool, loads: bool) {
        let parts = if spec.kind() == Kind::Symbol { vec![(spec, true)] } else { elements(spec) };
        let Some(((first, _), rest)) = parts.split_first() else { return };
        let Some(name) = symbol(*first) else { return };
        // `[#?(:clj a :cljs b) :as c]` names one library for each platform.
        let is_other_branch =
            |(node, _): &&(Node<'_>, bool)| node.parent() == first.parent() && first.parent() != Some(spec);
        let (libraries, rest) = parts.split_at(1 + rest.iter().take_while(is_other_branch).count());
        if rest.first().is_some_and(|(second, _)| second.kind() != Kind::Keyword) {
            for &(inner, on_jvm) in rest {
                self.read_spec(inner.without_meta(), &format!("{prefix}{name}."), uses, loads && on_jvm);
            }
            return;
        }
        for &(library, on_jvm) in libraries {
            let mut require = Require {
                namespace: format!("{prefix}{}", library.without_meta().text()),
                refers_all: uses,
                loads: loads && on_jvm,
                offset: library.start(),
                ..Require::default()
            };
            require.read_options(rest);
            self.requires.push(require);
        }
    }
}

impl Require {
    fn read_options(&mut self, options: &[(Node<'_>, bool)]) {
        let names = |list| elements(list).into_iter().filter_map(|(name, _)| symbol(name)).map(String::from);
        let mut renames = Vec::new();
        for &[(key, _), (value, _)] in options.as_chunks().0 {
            match key.text() {
                ":as" | ":as-alias" => self.alias = symbol(value).map(String::from),
                ":refer" | ":only" | ":refer-macros" => {
                    self.refers_all = value.text() == ":all";
                    self.refers.extend(names(value).map(|name| (name.clone(), name)));
                }
                ":exclude" => self.excludes.extend(names(value)),
                ":rename" => renames.extend(names(value)),
                _ => {}
            }
        }
        self.loads &= !matches!(options, [(key, _), _] if key.text() == ":as-alias");
        for [original, local] in renames.as_chunks().0 {
            self.refers.retain(|(_, name)| name != original);
            self.refers.push((local.clone(), original.clone()));
            self.excludes.push(original.clone());
        }
    }
}

/// A collection's forms, with each reader conditional replaced by all its branches, and whether the JVM reads each.
fn elements(collection: Node<'_>) -> Vec<(Node<'_>, bool)> {
    let mut found = Vec::new();
    for form in collection.forms().filter(|_| collection.kind().is_collection()) {
        if !matches!(form.kind(), Kind::Conditional | Kind::SplicingConditional) {
            found.push((form, true));
            continue;
        }
        for (branch, on_jvm) in branches(form) {
            match form.kind() {
                Kind::Conditional => found.push((branch, on_jvm)),
                _ => found.extend(elements(branch).into_iter().map(|(form, inner)| (form, on_jvm && inner))),
            }
        }
    }
    found
}

/// Each branch of a reader conditional, and whether it is the one that the JVM takes.
pub(super) fn branches(conditional: Node<'_>) -> impl Iterator<Item = (Node<'_>, bool)> {
    let forms = conditional.forms().flat_map(Node::forms);
    let mut is_taken = false;
    forms.clone().step_by(2).zip(forms.skip(1).step_by(2)).map(move |(feature, branch)| {
        let on_jvm = !is_taken && matches!(feature.text(), ":clj" | ":default");
        is_taken |= on_jvm;
        (branch, on_jvm)
    })
}
