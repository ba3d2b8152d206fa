//! A file's namespace, and the names that it takes from others.

use std::ops::Range;

use super::{Fault, Finding, Platform, split_symbol};
use crate::syntax::edn::Edn;
use crate::syntax::{Kind, Node};

const CLAUSES: [&str; 11] = [
    ":require",
    ":import",
    ":use",
    ":refer-clojure",
    ":gen-class",
    ":require-macros",
    ":use-macros",
    ":load",
    ":refer",
    ":refer-global",
    ":require-global",
];

#[derive(Debug, Default)]
pub struct Header {
    pub namespace: Option<String>,
    pub name_range: Range<usize>,
    /// The file joins its namespace with `in-ns`, and another file declares it.
    pub is_part: bool,
    /// The form that names the namespace.
    pub range: Range<usize>,
    pub requires: Vec<Require>,
    pub imports: Vec<Import>,
    /// What `:refer-clojure` leaves of the core. Without that clause, all of it is referred.
    pub core: Option<Require>,
    /// The paths that it takes in with `load`.
    pub parts: Vec<String>,
    /// It gets aliases, refers or imports in a way that cannot be read.
    pub is_dynamic: bool,
    /// From this offset on, the file is in some other namespace.
    pub leaves_at: Option<usize>,
    pub(super) lint_config: Option<Edn>,
    pub(super) problems: Vec<Finding>,
}

#[derive(Debug, Default)]
pub struct Require {
    pub namespace: String,
    pub alias: Option<String>,
    pub refers: Vec<Refer>,
    pub refers_all: bool,
    pub excludes: Vec<String>,
    /// Whether loading this file loads that namespace.
    pub loads: bool,
    /// It is a JavaScript module.
    pub is_foreign: bool,
    pub is_for_macros: bool,
    pub is_in_ns_form: bool,
    /// The whole libspec.
    pub range: Range<usize>,
    /// In a prefix list, this holds only the end of the name.
    pub name_range: Range<usize>,
}

#[derive(Debug)]
pub struct Refer {
    /// The name as this file uses it.
    pub local: String,
    /// The name as its namespace defines it.
    pub name: String,
    pub range: Range<usize>,
}

#[derive(Debug)]
pub struct Import {
    /// This includes the package.
    pub class: String,
    pub range: Range<usize>,
}

impl Header {
    pub fn aliased(&self, alias: &str) -> Option<&Require> {
        self.requires.iter().find(|require| require.alias.as_deref() == Some(alias))
    }

    /// The namespace and the name that an alias or a `:refer` list gives `symbol`.
    pub fn resolve<'a>(&'a self, symbol: &'a str) -> Option<(&'a str, &'a str)> {
        match split_symbol(symbol) {
            (Some(alias), name) => Some((&self.aliased(alias)?.namespace, name)),
            (None, name) => self.requires.iter().chain(&self.core).find_map(|require| {
                let refer = require.refers.iter().find(|refer| refer.local == name)?;
                Some((require.namespace.as_str(), refer.name.as_str()))
            }),
        }
    }

    /// The namespaces whose `name`, if they have one, this file can use bare without listing it.
    pub fn open_to<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.requires.iter().filter(move |require| require.is_open_to(name)).map(|require| require.namespace.as_str())
    }

    pub fn refers_core(&self, name: &str) -> bool {
        self.core.as_ref().is_none_or(|core| core.is_open_to(name))
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.requires.iter().filter(|require| require.loads).map(|require| require.namespace.as_str())
    }
}

impl Require {
    fn is_open_to(&self, name: &str) -> bool {
        self.refers_all && !self.excludes.iter().any(|excluded| excluded == name)
    }
}

/// Reads the forms that make up a header.
pub(super) struct HeaderReader<'a> {
    pub header: &'a mut Header,
    pub platform: Platform,
    /// Whether the form runs when the file loads.
    pub loads: bool,
    pub is_in_comment: bool,
}

impl HeaderReader<'_> {
    /// Takes in a form whose head is `ns`, `in-ns`, `require`, `use`, `import`, `alias`, `load` or one of their kin.
    pub fn read(&mut self, head: &str, form: Node<'_>, arguments: &[Node<'_>]) {
        let platform = self.platform;
        let quoted: Vec<Node<'_>> = arguments.iter().filter_map(|argument| platform.quoted(*argument)).collect();
        let is_literal = |argument: &Node<'_>| argument.kind() == Kind::Keyword || platform.quoted(*argument).is_some();
        match head {
            "ns" | "in-ns" if !self.loads => {}
            "ns" | "in-ns" if self.header.namespace.is_some() => {
                self.header.leaves_at.get_or_insert(form.start());
            }
            "ns" => self.read_ns(form, arguments),
            "in-ns" => {
                self.name_namespace(form, quoted.first().copied());
                (self.header.is_part, self.header.is_dynamic) = (true, self.header.namespace.is_none());
            }
            "import" => arguments.iter().for_each(|spec| self.read_import(platform.quoted(*spec).unwrap_or(*spec))),
            "load" => self.read_clause(":load", arguments),
            "alias" if quoted.len() == 2 => self.header.requires.push(Require {
                namespace: quoted[1].text().into(),
                alias: Some(quoted[0].text().into()),
                range: form.range(),
                name_range: quoted[1].range(),
                ..Require::default()
            }),
            "refer-clojure" | "refer" if arguments.iter().all(is_literal) => {
                let options: Vec<_> =
                    arguments.iter().map(|option| platform.quoted(*option).unwrap_or(*option)).collect();
                self.read_clause(&format!(":{head}"), &options);
            }
            "require" | "use" | "require-macros" | "use-macros" => {
                self.read_clause(&format!(":{head}"), &quoted);
                // A plain symbol or call most likely gives a bare name, which brings in nothing unless it is used.
                let may_name =
                    |it: &Node<'_>| !is_literal(it) && (head == "use" || self.loads || it.kind() == Kind::Vector);
                self.header.is_dynamic |= !self.is_in_comment && arguments.iter().any(may_name);
            }
            _ => self.header.is_dynamic |= self.loads,
        }
    }

    fn name_namespace(&mut self, form: Node<'_>, name: Option<Node<'_>>) {
        let name = name.map(|name| self.platform.bare(name)).filter(|name| name.kind() == Kind::Symbol);
        self.header.namespace = name.map(|name| name.text().into());
        (self.header.range, self.header.name_range) = (form.range(), name.unwrap_or(form).range());
    }

    fn read_ns(&mut self, form: Node<'_>, arguments: &[Node<'_>]) {
        self.name_namespace(form, arguments.first().copied());
        let Some((name, rest)) = arguments.split_first().filter(|_| self.header.namespace.is_some()) else {
            return self.problem(form, "`ns` needs a symbol as its name.");
        };
        let leading = rest.iter().take(2).take_while(|node| matches!(node.kind(), Kind::Str | Kind::Map)).count();
        let in_attributes = rest[..leading].iter().find_map(|map| self.platform.entry(*map, ":clj-kondo/config"));
        let config = self.platform.meta(*name, ":clj-kondo/config").or(in_attributes);
        self.header.lint_config = config.and_then(|it| Edn::from_node(self.platform.quoted(it).unwrap_or(it)).ok());
        let known = self.header.requires.len();
        for clause in &rest[leading..] {
            let parts = self.platform.forms(self.platform.bare(*clause));
            match parts.split_first() {
                Some((keyword, []))
                    if matches!(keyword.text(), ":require" | ":use") && self.platform == Platform::Clj =>
                {
                    self.problem(*keyword, format!("`({})` needs at least one namespace.", keyword.text()));
                }
                Some((keyword, specs)) if CLAUSES.contains(&keyword.text()) => self.read_clause(keyword.text(), specs),
                None if leading > 0 && !clause.kind().is_collection() => {
                    self.header.is_dynamic = true;
                    return self.problem(*clause, super::walk::QUOTE_IN_DOCSTRING);
                }
                first => {
                    let typed = first.map_or(*clause, |(keyword, _)| *keyword);
                    let advice = crate::base::text::did_you_mean(typed.text(), CLAUSES);
                    self.problem(typed, format!("A clause of `ns` is a list such as `(:require …)`.{advice}"));
                    self.header.is_dynamic = true;
                }
            }
        }
        self.header.requires[known..].iter_mut().for_each(|require| require.is_in_ns_form = true);
    }

    fn read_clause(&mut self, keyword: &str, specs: &[Node<'_>]) {
        let open = |namespace: &str| Require { namespace: namespace.into(), refers_all: true, ..Require::default() };
        match (keyword, specs) {
            (":require" | ":use" | ":require-macros" | ":use-macros", _) => {
                specs.iter().for_each(|spec| self.read_spec(self.platform.bare(*spec), "", keyword));
            }
            (":import", _) => specs.iter().for_each(|spec| self.read_import(*spec)),
            (":refer-clojure", _) => {
                let mut core = self.header.core.take().unwrap_or_else(|| open(self.platform.core()));
                self.read_options(&mut core, specs);
                self.header.core = Some(core);
            }
            (":refer", [name, options @ ..]) => {
                let mut require = Require { range: name.range(), name_range: name.range(), ..open(name.text()) };
                self.read_options(&mut require, options);
                self.header.requires.push(require);
            }
            (":load", _) => self.header.parts.extend(specs.iter().map(|path| path.text().trim_matches('"').into())),
            (":refer-global" | ":require-global", _) => self.header.is_dynamic = true,
            _ => {}
        }
    }

    fn read_spec(&mut self, spec: Node<'_>, prefix: &str, clause: &str) {
        let parts = if spec.kind().is_collection() { self.platform.forms(spec) } else { [spec].into_iter().collect() };
        let Some((first, options)) = parts.split_first() else { return };
        let first = self.platform.bare(*first);
        if !matches!(first.kind(), Kind::Symbol | Kind::Str) {
            self.header.is_dynamic |= first.kind() != Kind::Keyword;
            return;
        }
        let namespace = format!("{prefix}{}", first.text().trim_matches('"'));
        if options.first().is_some_and(|second| second.kind() != Kind::Keyword) {
            let prefix = format!("{namespace}.");
            return options.iter().for_each(|inner| self.read_spec(self.platform.bare(*inner), &prefix, clause));
        }
        let mut require = Require {
            namespace,
            refers_all: clause.starts_with(":use"),
            loads: self.loads && !matches!(options, [key, _] if key.text() == ":as-alias"),
            is_foreign: first.kind() == Kind::Str,
            is_for_macros: clause.ends_with("-macros"),
            range: spec.range(),
            name_range: first.range(),
            ..Require::default()
        };
        self.read_options(&mut require, options);
        require.refers_all &= !self.is_in_comment;
        self.header.requires.push(require);
    }

    fn read_options(&mut self, require: &mut Require, options: &[Node<'_>]) {
        let platform = self.platform;
        let refer = |local: Node<'_>, name: Node<'_>| Refer {
            local: platform.bare(local).text().into(),
            name: platform.bare(name).text().into(),
            range: platform.bare(name).range(),
        };
        let (pairs, odd) = options.as_chunks();
        // Flags such as `:reload` stand alone.
        if let [last] = odd
            && !matches!(last.text(), ":reload" | ":reload-all" | ":verbose")
        {
            self.problem(*last, "The options of a required namespace come in pairs, as in `[my.ns :as alias]`.");
            self.header.is_dynamic = true;
        }
        let mut renames = Vec::new();
        for &[key, value] in pairs {
            match key.text() {
                ":as" | ":as-alias" if platform.symbol(value).is_some() => {
                    require.alias = platform.symbol(value).map(String::from);
                }
                ":refer" if value.text() == ":all" => require.refers_all = true,
                ":refer" | ":only" | ":refer-macros" if value.kind().is_collection() => {
                    require.refers_all = false;
                    require.refers.extend(platform.forms(value).into_iter().map(|name| refer(name, name)));
                }
                ":as" | ":as-alias" => self.problem(value, "An alias is a symbol."),
                ":refer" | ":only" => self.problem(value, "`:refer` takes a vector of names, or `:all`."),
                ":default" => require.refers.push(refer(value, value)),
                ":exclude" => require.excludes.extend(platform.forms(value).iter().map(|name| name.text().into())),
                ":rename" => renames.extend(platform.forms(value)),
                _ => {}
            }
        }
        for &[original, local] in renames.as_chunks().0 {
            let listed = require.refers.iter_mut().filter(|refer| refer.name == original.text());
            listed.for_each(|refer| refer.local = local.text().into());
            require.refers.push(refer(local, original));
            require.excludes.push(original.text().into());
        }
    }

    fn read_import(&mut self, spec: Node<'_>) {
        let spec = self.platform.bare(spec);
        let import = |class: String, named: Node<'_>| Import { class, range: named.range() };
        match self.platform.forms(spec).split_first() {
            Some((package, classes)) => {
                let classes = classes.iter().map(|class| self.platform.bare(*class));
                self.header
                    .imports
                    .extend(classes.map(|class| import(format!("{}.{}", package.text(), class.text()), class)));
            }
            None if spec.kind() == Kind::Symbol => self.header.imports.push(import(spec.text().into(), spec)),
            None => {}
        }
    }

    fn problem(&mut self, node: Node<'_>, message: impl Into<String>) {
        self.header.problems.extend(self.loads.then(|| Finding::error(Fault::Syntax, node.range(), message)));
    }
}
