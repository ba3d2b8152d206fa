//! A Java class and its members, written as Clojure code would call them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Show;
use crate::analysis::Target;
use crate::analysis::host_names::munge;
use crate::analysis::java::{Class, Member, simple_name};
use crate::base::text;

/// The members past this many are only named.
const MAX_ROWS: usize = 150;
const MAX_NAMES: usize = 300;

/// The key is the number of parameters and their types in words, and the value is the result's type.
type Overloads<'a> = BTreeMap<(usize, String), &'a str>;

/// The class that a target names, and its member.
pub fn parts(target: &Target) -> Option<(&str, Option<&str>)> {
    match target {
        Target::Class(class) => Some((class, None)),
        Target::StaticMember { class, name } => Some((class, Some(name))),
        _ => None,
    }
}

/// `lineage` is a class and then its ancestors. One member is given with all its overloads, inherited ones too.
pub fn render(lineage: &[Arc<Class>], member: Option<&str>, show: Show) -> Result<String> {
    let class = &lineage[0];
    let mut lines = vec![format!("{} ({})", class.name, if class.is_interface { "interface" } else { "class" })];
    if let Some(member) = member {
        let wanted = munge(member.trim_start_matches(['.', '-']));
        let all = || members_of(class).chain(lineage[1..].iter().flat_map(inherited));
        let found = rows(class, all().filter(|it| it.name == wanted));
        let advice = || text::did_you_mean(&wanted, all().map(|it| it.name.as_str()));
        ensure!(!found.is_empty(), "{} has no public member {wanted}.{}", class.name, advice());
        lines.extend(found);
    } else {
        let parents: Vec<&String> = class.parents.iter().filter(|parent| *parent != "java.lang.Object").collect();
        lines.extend((!parents.is_empty()).then(|| format!("Extends {}", text::list(&parents, 20))));
        let own = rows(class, members_of(class));
        let rest: Vec<&str> = own.iter().skip(MAX_ROWS).filter_map(|row| row.split(' ').next()).collect();
        lines.extend(own.iter().take(MAX_ROWS).cloned());
        lines.extend((!rest.is_empty()).then(|| format!("Also: {}", text::list(&rest, MAX_NAMES))));
        let mut seen: BTreeSet<&str> = members_of(class).map(|it| it.name.as_str()).collect();
        for parent in lineage[1..].iter().filter(|parent| parent.name != "java.lang.Object") {
            let mut names: Vec<&str> =
                inherited(parent).map(|it| it.name.as_str()).filter(|it| seen.insert(it)).collect();
            names.sort_unstable();
            lines.extend(
                (!names.is_empty())
                    .then(|| format!("From {}: {}", simple_name(&parent.name), text::list(&names, MAX_NAMES))),
            );
        }
    }
    lines.extend((show == Show::Source).then(|| "deps_grep and deps_read reach the Java source of a library.".into()));
    Ok(lines.join("\n"))
}

/// The fields that Clojure's compiler adds to a type are left out.
fn members_of(class: &Arc<Class>) -> impl Iterator<Item = &Member> {
    class.members.iter().filter(|it| !it.name.starts_with("const__") && !it.name.starts_with("__"))
}

/// No class inherits a constructor, or an interface's static method.
fn inherited(parent: &Arc<Class>) -> impl Iterator<Item = &Member> {
    members_of(parent)
        .filter(|it| it.name != "new" && !(parent.is_interface && it.is_static && it.parameters.is_some()))
}

/// Gives a row for each name: constructors, then static members, and then those of an instance.
fn rows<'a>(class: &Class, members: impl Iterator<Item = &'a Member>) -> Vec<String> {
    let mut by_name = BTreeMap::<(u8, String), Overloads<'_>>::new();
    for member in members {
        let (class, name) = (simple_name(&class.name), &member.name);
        let key = match &member.parameters {
            _ if name == "new" => (0, format!("{class}.")),
            _ if member.is_static => (1, format!("{class}/{name}")),
            None => (2, format!(".-{name}")),
            Some(_) => (3, format!(".{name}")),
        };
        let parameters = member.parameters.as_ref().map(|types| {
            let joined = types.join(" ");
            let open = joined.strip_suffix("[]").filter(|_| member.is_varargs);
            (types.len(), open.map_or_else(|| format!(" ({joined})"), |start| format!(" ({start}...)")))
        });
        // An override comes before what it overrides, and may have a narrower result.
        by_name.entry(key).or_default().entry(parameters.unwrap_or_default()).or_insert(&member.result);
    }
    let row = |((kind, name), overloads): ((u8, String), Overloads<'_>)| {
        let overloads: Vec<(String, &str)> =
            overloads.into_iter().map(|((_, types), result)| (types, result)).collect();
        let with_result = |alike: &[(String, &str)]| {
            let lists: String = alike.iter().map(|(types, _)| types.as_str()).collect();
            if kind == 0 { lists } else { format!("{lists} -> {}", alike[0].1) }
        };
        name + &overloads.chunk_by(|left, right| left.1 == right.1).map(with_result).collect::<Vec<_>>().join(",")
    };
    by_name.into_iter().map(row).collect()
}
