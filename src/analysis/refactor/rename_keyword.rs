//! Renames a keyword, with the destructuring and the record fields that stand for it.

use anyhow::{Context, Result, bail, ensure};

use super::file::{Edits, keys_keyword, node_at};
use super::rename_in_file::{clash, rename_uses, take_out_of_keys};
use super::{File, Files, Plan, is_token};
use crate::analysis::{Local, Role, Target, split_symbol};
use crate::syntax::{Kind, Node, Tree, parse};

/// The language gives these a meaning, so code that has them cannot all be meant.
const SYNTAX: [&str; 20] = [
    "keys", "strs", "syms", "as", "or", "let", "when", "while", "else", "default", "require", "refer", "import", "use",
    "pre", "post", "private", "dynamic", "clj", "cljs",
];

pub fn plan(files: &dyn Files, old: &str, new: &str, context: Option<&File>) -> Result<Plan> {
    let (old, new) = (resolve(old, context)?, resolve(new, context)?);
    ensure!(old != new, "The keyword has that name already.");
    ensure!(!SYNTAX.contains(&&*old) && !SYNTAX.contains(&&*new), "That keyword is part of Clojure's own syntax.");
    let mut plan =
        Plan { summary: format!("Renamed :{old} to :{new}"), old_names: vec![format!(":{old}")], ..Plan::default() };
    for file in files.mentioning(&[split_symbol(&old).1]) {
        let tree = parse(&file.text);
        let mut renaming = Renaming {
            file: &file,
            tree: &tree,
            old: &old,
            new: &new,
            locals: file.locals(&tree),
            edits: Edits::default(),
        };
        renaming.all(&mut plan)?;
        if renaming.edits.len() > 0 {
            file.ensure_whole()?;
            plan.places += renaming.edits.len();
            plan.change(&file, renaming.edits.apply(&tree));
        }
        file.note_prose(&tree, &format!(":{old}"), &mut plan);
    }
    ensure!(plan.places > 0, "The project does not use :{old}.");
    Ok(plan)
}

/// Gives a keyword without its colons, and with its alias resolved.
fn resolve(keyword: &str, context: Option<&File>) -> Result<String> {
    ensure!(is_token(keyword, Kind::Keyword), "A keyword can only be renamed to one keyword, such as :name.");
    let Some(rest) = keyword.strip_prefix("::") else { return Ok(keyword[1..].into()) };
    let file = context.with_context(|| format!("{keyword} needs `file_path`, or its namespace in full."))?;
    let (scope, (alias, name)) = (file.scope(), split_symbol(rest));
    let namespace = alias.map_or(Some(file.declarations().namespace()), |alias| scope.aliased(alias));
    Ok(format!(
        "{}/{name}",
        namespace.with_context(|| format!("{} has no such alias as {keyword} needs.", file.shown))?
    ))
}

struct Renaming<'a> {
    file: &'a File,
    tree: &'a Tree<'a>,
    old: &'a str,
    new: &'a str,
    locals: Vec<Local>,
    edits: Edits,
}

impl Renaming<'_> {
    fn all(&mut self, plan: &mut Plan) -> Result<()> {
        let (file, old_name) = (self.file, split_symbol(self.old).1);
        let is_old = |target: &Target| matches!(target, Target::Keyword(name) if **name == *self.old);
        let written = file.usages().filter(|(usage, target)| usage.role == Role::Code && is_old(target));
        let keywords: Vec<Node<'_>> = written.filter_map(|(usage, _)| node_at(self.tree, usage.range())).collect();
        for keyword in keywords.into_iter().filter(|it| !file.declarations().header.range.contains(&it.start())) {
            match keys_keyword(keyword) {
                Some(keys) => self.destructured(keyword, keys),
                None => self.edits.put(keyword.range(), self.spelling(keyword)),
            }
        }
        let namesakes =
            self.tree.root().descendants().filter(|it| it.kind() == Kind::Symbol && it.text().ends_with(old_name));
        for symbol in namesakes {
            let is_field = symbol.ancestors().find(|outer| outer.kind() == Kind::List).is_some_and(|form| {
                form.head().is_some_and(|head| head.contains("defrecord"))
                    && form.forms().nth(2).is_some_and(|it| it.range().contains(&symbol.start()))
            });
            match keys_keyword(symbol) {
                Some(keys) if self.key_of(symbol, keys).as_deref() == Some(self.old) => self.destructured(symbol, keys),
                None if is_field && symbol.text() == self.old => {
                    ensure!(
                        !self.new.contains('/'),
                        ":{} is a field of the record at {}, and a field has no namespace.",
                        self.old,
                        file.place(symbol.start())
                    );
                    if !self.rename_local(symbol) {
                        bail!("{} already means something in the record at {}.", self.new, file.place(symbol.start()));
                    }
                }
                None if symbol.text().starts_with('.') && symbol.text().trim_start_matches(['.', '-']) == self.old => {
                    plan.left.push(file.line(symbol.start()))
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The keyword that a symbol in `:keys` stands for.
    fn key_of(&self, symbol: Node<'_>, keys: Node<'_>) -> Option<String> {
        let keyword = |node: Node<'_>| {
            self.file.usages().find_map(|(usage, target)| match target {
                Target::Keyword(name) if usage.range() == node.range() => Some(name),
                _ => None,
            })
        };
        let prefix = keyword(keys)?.strip_suffix("keys")?;
        Some(format!("{prefix}{}", if prefix.is_empty() { symbol.text() } else { split_symbol(symbol.text()).1 }))
    }

    /// The new keyword, written as much like the old one as it can be.
    fn spelling(&self, keyword: Node<'_>) -> String {
        let ((old_namespace, old_name), (namespace, name)) = (split_symbol(self.old), split_symbol(self.new));
        let is_in_namespaced_map = old_namespace.is_some() && keyword.text()[1..] == *old_name;
        match keyword.text().strip_suffix(old_name) {
            Some(prefix) if namespace == old_namespace => format!("{prefix}{name}"),
            _ if is_in_namespaced_map && namespace.is_none() => format!(":_/{name}"),
            _ => format!(":{}", self.new),
        }
    }

    /// The local takes the new name too, where that is safe. Otherwise it keeps its own, and gets an entry.
    fn destructured(&mut self, name: Node<'_>, keys: Node<'_>) {
        if split_symbol(self.old).0 != split_symbol(self.new).0 || !self.rename_local(name) {
            take_out_of_keys(name, keys, split_symbol(self.old).1, &format!(":{}", self.new), &mut self.edits);
        }
    }

    fn rename_local(&mut self, binding: Node<'_>) -> bool {
        let (old, new) = (split_symbol(self.old).1, split_symbol(self.new).1);
        let local = self.locals.iter().find(|local| local.binding == binding.range());
        let Some(local) = local.filter(|local| is_token(new, Kind::Symbol) && clash(self.tree, local, new).is_none())
        else {
            return false;
        };
        self.edits.put_last(binding.range(), self.tree.text(), old, new);
        rename_uses(&self.locals, local, new, &mut self.edits);
        true
    }
}
