//! What a name that resolves to nothing was probably meant to be.

use rustc_hash::FxHashMap;

use super::host_names::class_name;
use super::java::simple_name;
use super::{Declarations, Platform, World, builtin};

/// The aliases that custom gives to namespaces whose last segment is something else.
const CUSTOMARY_ALIASES: [(&str, &str); 7] = [
    ("str", "clojure.string"),
    ("s", "clojure.string"),
    ("pp", "clojure.pprint"),
    ("t", "clojure.test"),
    ("sh", "clojure.java.shell"),
    ("r", "clojure.core.reducers"),
    ("z", "clojure.zip"),
];

fn built_in<'a>(platform: Platform) -> impl Iterator<Item = &'a Declarations> {
    builtin::namespaces(platform).filter_map(move |name| Some(&**builtin::namespace(name, platform)?))
}

/// The namespaces that an alias may stand for, the likeliest first. With `var`, only those that may have it count.
pub fn namespaces_for_alias(world: &dyn World, platform: Platform, alias: &str, var: Option<&str>) -> Vec<String> {
    let files = world.project_files(alias, platform);
    let in_use = files.iter().filter_map(|file| file.header.aliased(alias)).filter(|require| !require.is_foreign);
    let customary = CUSTOMARY_ALIASES.iter().filter(|(short, _)| *short == alias).map(|(_, namespace)| *namespace);
    let all = files.iter().copied().chain(built_in(platform)).filter_map(|file| file.header.namespace.as_deref());
    let by_segment = all.filter(|name| name.strip_suffix(alias).is_some_and(|start| start.ends_with('.')));
    let mut candidates = commonest_first(in_use.map(|require| require.namespace.as_str()));
    candidates.extend(customary.chain(by_segment).map(String::from));
    let has_var = |name: &String| match (world.namespace(name, platform), var) {
        (Some(namespace), Some(var)) => namespace.definitions(var).next().is_some() || namespace.may_define(var, world),
        (None, _) => !world.lacks(name, platform),
        _ => true,
    };
    let mut seen = rustc_hash::FxHashSet::default();
    candidates.into_iter().filter(|name| seen.insert(name.clone()) && has_var(name)).collect()
}

/// The alias that the project usually gives a namespace.
pub fn usual_alias(world: &dyn World, platform: Platform, namespace: &str) -> Option<String> {
    let files = world.project_files(namespace, platform);
    let requires = files.iter().flat_map(|file| &file.header.requires).filter(|require| require.namespace == namespace);
    let customary =
        CUSTOMARY_ALIASES.iter().find(|(_, long)| *long == namespace).map(|(short, _)| String::from(*short));
    commonest_first(requires.filter_map(|require| require.alias.as_deref())).into_iter().next().or(customary)
}

/// The namespaces that have a public var of this name: first those that the project refers it from.
pub fn namespaces_defining(world: &dyn World, platform: Platform, name: &str) -> Vec<String> {
    let files = world.project_files(name, platform);
    let referred = files.iter().filter_map(|file| file.header.resolve(name)).filter(|(_, original)| *original == name);
    let mut found = commonest_first(referred.map(|(namespace, _)| namespace));
    // A file may refer a name that is not there.
    let has_it = |home: super::Namespace| home.definitions(name).next().is_some() || home.may_define(name, world);
    found.retain(|home| world.namespace(home, platform).is_none_or(has_it));
    let homes = files.iter().copied().chain(built_in(platform));
    let homes = homes
        .filter(|file| file.defines(name) && file.definition(name).is_some_and(|it| !it.is_private && !it.is_test));
    let mut homes: Vec<&str> = homes.filter_map(|file| file.header.namespace.as_deref()).collect();
    homes.retain(|home| !found.iter().any(|known| known == home));
    homes.sort_unstable();
    homes.dedup();
    found.extend(homes.into_iter().map(String::from));
    found
}

/// The classes that a simple name may stand for: first those that the project imports.
pub fn classes_for(world: &dyn World, name: &str) -> Vec<String> {
    let files = world.project_files(name, Platform::Clj);
    let imports =
        files.iter().flat_map(|file| &file.header.imports).filter(|import| simple_name(&import.class) == name);
    let imported = commonest_first(imports.map(|import| import.class.as_str()));
    if !imported.is_empty() {
        return imported;
    }
    let is_type =
        |file: &&&Declarations| file.definition(name).is_some_and(|it| it.kind == super::DefinitionKind::Type);
    let own = files.iter().filter(is_type).map(|file| class_name(file.namespace(), name));
    own.chain(world.classes_named(name)).collect()
}

pub fn commonest_first<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut counts = FxHashMap::<&str, usize>::default();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counted: Vec<(&str, usize)> = counts.into_iter().collect();
    counted.sort_unstable_by_key(|(name, count)| (std::cmp::Reverse(*count), *name));
    counted.into_iter().map(|(name, _)| name.into()).collect()
}
