//! The names that hold some text.

use rustc_hash::FxHashSet;

use super::finder::Finder;
use crate::analysis::World;
use crate::base::text;
use crate::live::lookup::PublicVar;

const MAX_MATCHES: usize = 40;
const ROW_BYTES: usize = 140;

/// The project's names come first, then those that a REPL has `loaded`; the closest match first within each.
pub fn search(finder: &Finder, part: &str, loaded: Option<Vec<PublicVar>>) -> String {
    let wanted = part.to_lowercase();
    let holds = |name: &str| {
        let is_lower_case = name.is_ascii() && !name.bytes().any(|byte| byte.is_ascii_uppercase());
        if is_lower_case { name.contains(&wanted) } else { name.to_lowercase().contains(&wanted) }
    };
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for source in finder.sources() {
        let (namespace, path) = (source.namespace().unwrap_or("user"), || finder.view.shown(&source.path));
        if !source.declarations.header.is_part && source.namespace().is_some_and(holds) {
            found.push((0, namespace.len(), format!("{namespace} (namespace)  {}", path())));
        }
        for definition in source.declarations.loaded_definitions() {
            let (name, line) = (definition.name.as_str(), definition.line);
            if holds(name) || (wanted.contains('/') && holds(&format!("{namespace}/{name}"))) {
                seen.insert((namespace, name));
                found.push((0, name.len(), format!("{namespace}/{name} ({})  {}:{line}", definition.definer, path())));
            }
        }
    }
    for PublicVar { ns: namespace, name, arglists } in loaded.iter().flatten() {
        if !seen.contains(&(namespace.as_str(), name.as_str())) {
            found.push((1, name.len(), text::shorten(format!("{namespace}/{name} {arglists}").trim_end(), ROW_BYTES)));
        }
    }
    if part.starts_with(char::is_uppercase) {
        found.extend(finder.place().classes_named(part).into_iter().map(|class| (1, 0, format!("{class} (class)"))));
    }
    found.sort_unstable();
    let mut rows: Vec<String> = found.iter().take(MAX_MATCHES).map(|(_, _, row)| row.clone()).collect();
    rows.extend(found.is_empty().then(|| format!("No name holds `{part}`.")));
    rows.extend(
        (found.len() > MAX_MATCHES)
            .then(|| format!("{} more match. Give more of the name.", found.len() - MAX_MATCHES)),
    );
    let unseen = "No JVM REPL was asked, so libraries' names and those that macros make are left out. deps_grep searches libraries.";
    rows.extend(loaded.is_none().then(|| unseen.into()));
    rows.join("\n")
}
