//! The answers that are lists: usages, and names that match.

use rustc_hash::FxHashSet;

use super::scope::{Name, Scope};
use crate::analysis::{Role, Target};
use crate::base::text;
use crate::live::lookup::PublicVar;
use crate::project::View;
use crate::project::index::Source;
use crate::syntax::LineIndex;

const MAX_USAGES: usize = 60;
const MAX_MATCHES: usize = 40;
const MAX_FILES_NAMED: usize = 30;
const ROW_BYTES: usize = 140;

/// Blocks.
pub fn usages(scope: &Scope, name: &Name) -> String {
    let view = View::new(&scope.call.workspace(), scope.index.clone(), Vec::new());
    let found = view.map(&scope.sources().collect::<Vec<_>>(), |source| (source, offsets_of(&view, source, name)));
    let found: Vec<_> = found.into_iter().filter(|(_, offsets)| !offsets.is_empty()).collect();
    let total: usize = found.iter().map(|(_, offsets)| offsets.len()).sum();
    let (usages, files) = (text::count(total, "usage"), text::count(found.len(), "file"));
    let mut rows = vec![format!("{}\n{usages} in {files}.", scope.placed(name))];
    let (mut room, mut left_out) = (MAX_USAGES, Vec::new());
    for (source, offsets) in &found {
        let (path, mut shown) = (scope.shown(&source.path), 0);
        if let Some(text) = (room > 0).then(|| source.text()).flatten() {
            let (lines, mut last_line) = (LineIndex::new(&text), 0);
            rows.push(path.to_string());
            shown = offsets.len().min(room);
            for &offset in &offsets[..shown] {
                let line = lines.line(offset);
                if std::mem::replace(&mut last_line, line) != line {
                    let start =
                        lines.line_start(offset).max(text.ceil_char_boundary(offset.saturating_sub(ROW_BYTES / 2)));
                    let code = text::head(&text[start..], 2 * ROW_BYTES).lines().next().unwrap_or_default();
                    rows.push(format!("  {line}: {}", text::shorten(code.trim(), ROW_BYTES)));
                }
            }
        }
        room -= shown;
        left_out.extend((shown < offsets.len()).then(|| format!("{path} ({})", offsets.len() - shown)));
    }
    rows.extend((!left_out.is_empty()).then(|| format!("Not shown: {}.", text::list(&left_out, MAX_FILES_NAMED))));
    let broken = scope.sources().filter(|source| source.declarations.is_broken);
    let broken: Vec<String> = broken.map(|source| scope.shown(&source.path).to_string()).collect();
    rows.extend((!broken.is_empty()).then(|| format!("Read only in part: {}.", text::list(&broken, 5))));
    rows.push("Not seen: uses that a macro makes or a string names, and ignored files.".into());
    rows.join("\n")
}

/// A namespace is used where it is required.
fn offsets_of(view: &View, source: &Source, name: &Name) -> Vec<usize> {
    let wanted = match &name.var {
        Some(var) => Target::var(&name.namespace, var),
        None => Target::Namespace(name.namespace.as_str().into()),
    };
    let is_it = |target: &Target| match (target, &name.var) {
        (Target::Var { namespace, name: used }, Some(var))
            if name.namespace.ends_with(".core") && **namespace == *"cljs.core" =>
        {
            name.namespace == "clojure.core" && **used == **var
        }
        _ => *target == wanted,
    };
    let sides = view.uses(source);
    let usages = sides.iter().flat_map(|(_, uses)| uses.matching(is_it)).filter(|usage| usage.role != Role::Definition);
    usages.map(|usage| usage.range().start).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// The project's names come first, then those that a REPL has `loaded`; the closest match first within each.
pub fn search(scope: &Scope, part: &str, loaded: Option<Vec<PublicVar>>) -> String {
    let wanted = part.to_lowercase();
    let holds = |name: &str| match name.is_ascii() && !name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => name.contains(&wanted),
        false => name.to_lowercase().contains(&wanted),
    };
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for source in scope.sources() {
        let (namespace, path) = (source.namespace().unwrap_or("user"), || scope.shown(&source.path));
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
