//! The vars that come with Clojure and ClojureScript, so that they are known with no classpath.
//!
//! In the tables, a line that starts with `=` begins a namespace. Any other gives, between tabs, a var's name, its
//! flags (`m` for a macro and `p` for private), the minor version that added it, its arities, and its arglists.

use std::sync::{Arc, LazyLock, OnceLock};

use rustc_hash::FxHashMap;

use super::macro_shape::MacroShape;
use super::{Arities, Declarations, Definition, DefinitionKind, Form, Platform};

/// The tables describe Clojure 1.12.
pub const MINOR_VERSION: u32 = 12;

type Table = FxHashMap<&'static str, (&'static str, OnceLock<Arc<Declarations>>)>;

static CLJ: LazyLock<Table> = LazyLock::new(|| sections(include_str!("../../config/clojure-vars.tsv")));
static CLJS: LazyLock<Table> = LazyLock::new(|| sections(include_str!("../../config/clojurescript-vars.tsv")));

fn sections(text: &'static str) -> Table {
    let named = text.split("\n= ").skip(1).filter_map(|section| section.split_once('\n'));
    named.map(|(name, rows)| (name, (rows, OnceLock::new()))).collect()
}

fn table(platform: Platform) -> &'static Table {
    if platform == Platform::Clj { &CLJ } else { &CLJS }
}

pub fn namespace(name: &str, platform: Platform) -> Option<&'static Arc<Declarations>> {
    let (rows, read) = table(platform).get(name)?;
    Some(read.get_or_init(|| Arc::new(declarations(name, rows, platform, MINOR_VERSION))))
}

/// A namespace of Clojure as it is in another minor version. A later one may have any var.
pub fn namespace_in_version(name: &str, minor: u32) -> Option<Declarations> {
    Some(declarations(name, CLJ.get(name)?.0, Platform::Clj, minor))
}

pub fn namespaces<'a>(platform: Platform) -> impl Iterator<Item = &'a str> {
    table(platform).keys().map(|name| &**name).filter(|name| *name != "imports")
}

/// The full name of a class that every namespace on the JVM imports.
pub fn default_import(simple_name: &str) -> Option<&'static str> {
    static IMPORTS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
        CLJ["imports"].0.lines().filter_map(|class| Some((class.rsplit_once('.')?.1, class))).collect()
    });
    IMPORTS.get(simple_name).copied()
}

fn declarations(name: &str, rows: &str, platform: Platform, minor: u32) -> Declarations {
    let mut found = Declarations::default();
    (found.platform, found.header.namespace, found.is_open) = (platform, Some(name.into()), minor > MINOR_VERSION);
    for row in rows.lines() {
        let mut fields = row.split('\t');
        let [name, flags, added, arities, arglists] = std::array::from_fn(|_| fields.next().unwrap_or_default());
        let arity = |count: &str| match count.strip_suffix('+') {
            Some(least) => least.parse().ok().map(Arities::at_least),
            None => count.parse().ok().map(|count| Arities::exactly([count])),
        };
        let as_macro = DefinitionKind::Macro(MacroShape { form: Form::Query, ..MacroShape::OPAQUE });
        if added.parse().unwrap_or(0) <= minor {
            found.add(Definition {
                name: name.into(),
                kind: if flags.contains('m') { as_macro } else { DefinitionKind::Value },
                arities: arities.split(' ').filter_map(arity).reduce(Arities::or).filter(|_| minor <= MINOR_VERSION),
                arglists: arglists.into(),
                is_private: flags.contains('p'),
                ..Definition::default()
            });
        }
    }
    found.finish()
}
