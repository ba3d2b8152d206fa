//! Where the project uses or implements something.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::Show;
use super::finder::{Finder, namespace_of};
use crate::analysis::host_names::class_name;
use crate::analysis::{Declarations, DefinitionKind, Role, Target, Usage, split_symbol};
use crate::base::text;
use crate::project::index::Source;
use crate::syntax::{Kind, LineIndex, Node, Tree, parse};
use crate::tools::advice;

const PAGE: usize = 60;
const MAX_FILES_NAMED: usize = 30;
const ROW_BYTES: usize = 140;

/// This gives a page of usages, or of implementations. It blocks.
pub fn list(finder: &Finder, target: &Target, show: Show, offset: usize) -> String {
    let wanted = Wanted::new(finder, target, show == Show::Implementations);
    let sources: Vec<&Arc<Source>> = finder.sources().filter(|source| wanted.may_be_in(source)).collect();
    let mut found = finder.view.map(&sources, |source| (source, wanted.offsets_in(source)));
    found.retain(|(_, offsets)| !offsets.is_empty());
    let total: usize = found.iter().map(|(_, offsets)| offsets.len()).sum();
    let noun = if wanted.only_implementations { "implementation" } else { "usage" };
    let (count, files) = (text::count(total, noun), text::count(found.len(), "file"));
    let mut rows = vec![format!("{}\n{count} in {files}.", finder.placed(target))];
    let (mut passed, end, mut left_out) = (0, offset.saturating_add(PAGE), Vec::new());
    for (source, offsets) in &found {
        let [from, to] = [offset, end].map(|bound| bound.saturating_sub(passed).min(offsets.len()));
        let path = finder.view.shown(&source.path);
        if from < to {
            rows.push(path.clone());
            rows.extend(wanted.rows(source, &offsets[from..to]));
        }
        left_out.extend((to < offsets.len()).then(|| format!("{path} ({})", offsets.len() - to)));
        passed += offsets.len();
    }
    if !left_out.is_empty() {
        rows.push(format!("Not shown: {}. `offset` {end} reads on.", text::list(&left_out, MAX_FILES_NAMED)));
    }
    if total == 0 && !matches!(target, Target::Keyword(_)) && !finder.exists(target) {
        rows.push(format!("No definition of it was found either.{}", finder.nearest(std::slice::from_ref(target))));
    }
    let broken = finder.sources().filter(|source| source.declarations.is_broken && !source.is_unread);
    let broken: Vec<String> = broken.map(|source| finder.view.shown(&source.path)).collect();
    rows.extend((!broken.is_empty()).then(|| format!("Read only in part: {}.", text::list(&broken, 5))));
    rows.extend(advice::unread_note("searched", &finder.view, finder.sources()));
    let unseen = match target {
        _ if wanted.only_implementations => "those in libraries or in unknown macros",
        Target::Keyword(_) => "keywords that code builds, EDN files",
        Target::Class(_) | Target::StaticMember { .. } => "calls with a dot, as in (.method x)",
        _ => "uses that a macro makes or that a string or EDN names",
    };
    rows.push(format!("Not seen: {unseen}, and ignored or linked files."));
    rows.join("\n")
}

struct Wanted<'a> {
    finder: &'a Finder,
    /// These are the target and its other names, such as a record's constructors.
    targets: Vec<Target>,
    /// This is set when other modules have a namespace of the same name.
    module: Option<std::path::PathBuf>,
    only_implementations: bool,
}

impl<'a> Wanted<'a> {
    fn new(finder: &'a Finder, target: &Target, only_implementations: bool) -> Self {
        let (found, mut targets) = (finder.own_definitions(target).into_iter().next(), vec![target.clone()]);
        if let Target::Var { namespace, name } = target {
            let kind = found.as_ref().and_then(|found| found.definition(target)).map(|definition| &definition.kind);
            if name.starts_with(char::is_uppercase)
                || matches!(kind, Some(DefinitionKind::Type | DefinitionKind::Protocol))
            {
                targets.push(Target::Class(class_name(namespace, name).into()));
                targets.extend(["->", "map->"].map(|prefix| Target::var(namespace, &format!("{prefix}{name}"))));
            }
            targets.extend(namespace.strip_prefix("clojure.").map(|rest| Target::var(&format!("cljs.{rest}"), name)));
        }
        let module_of = |source: &Source| finder.view.place_of(source).module.root.clone();
        let homes =
            || namespace_of(target).into_iter().flat_map(|namespace| finder.view.snapshot.of_namespace(namespace));
        let module = found.filter(|_| homes().nth(1).is_some()).map(|found| module_of(&found.source));
        let module = module.filter(|module| homes().any(|home| module_of(home) != *module));
        Self { finder, targets, module, only_implementations }
    }

    /// This spares most files a walk.
    fn may_be_in(&self, source: &Source) -> bool {
        self.targets.iter().any(|target| {
            let Target::Var { namespace, .. } = target else { return true };
            let is_implicit = !namespace.contains('.') || matches!(&**namespace, "clojure.core" | "cljs.core");
            let names_it =
                |side: &Arc<Declarations>| side.header.is_part || side.named_namespaces().any(|it| it == &**namespace);
            is_implicit || source.sides().any(names_it)
        })
    }

    fn is_it(&self, used: &Target) -> bool {
        let is_its_member =
            |class: &str| self.targets.iter().any(|it| matches!(it, Target::Class(it) if **it == *class));
        self.targets.contains(used) || matches!(used, Target::StaticMember { class, .. } if is_its_member(class))
    }

    fn offsets_in(&self, source: &Source) -> Vec<usize> {
        let (view, mut usages) = (&self.finder.view, Vec::<Usage>::new());
        for (side, uses) in view.uses(source) {
            let means_ours = |module: &std::path::PathBuf| {
                let home = namespace_of(&self.targets[0]).and_then(|it| view.place_of(source).home(it, side.platform));
                home.is_none_or(|home| view.place_of(&home).module.root == *module)
            };
            if self.module.as_ref().is_none_or(means_ours) {
                usages.extend(uses.matching(|used| self.is_it(used)).filter(|usage| usage.role != Role::Definition));
            }
        }
        if self.only_implementations
            && let Some(text) = usages.first().and_then(|_| source.text())
        {
            let tree = parse(&text);
            usages.retain(|usage| {
                let is_extended = |it: Node<'_>| it.parent().and_then(Node::head) == Some("extend");
                let node = leaf_at(&tree, usage.range().start);
                node.is_some_and(|it| {
                    (usage.role == Role::Implementation || is_extended(it)) && implementer(it).is_some()
                })
            });
        }
        usages.iter().map(|usage| usage.range().start).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn rows(&self, source: &Source, offsets: &[usize]) -> Vec<String> {
        let Some(text) = source.text() else { return Vec::new() };
        let (lines, tree) = (LineIndex::new(&text), LazyCell::new(|| parse(&text)));
        let mut offsets = offsets.to_vec();
        if self.only_implementations {
            let row = |offset| Some(format!("  {}: {}", lines.line(offset), implementer(leaf_at(&tree, offset)?)?));
            return offsets.into_iter().filter_map(row).map(|row| text::shorten(&row, 4 * ROW_BYTES)).collect();
        }
        offsets.dedup_by_key(|offset| lines.line(*offset));
        let row = |offset: usize| {
            let owner = match source.sides().find_map(|side| side.enclosing(offset)) {
                Some(definition) => Some((definition.name.clone(), definition.range.start)),
                None if source.declarations.header.range.contains(&offset) => None,
                None => tree
                    .root()
                    .forms()
                    .find(|form| form.range().contains(&offset))
                    .and_then(|it| Some((title(it)?, it.start()))),
            };
            let line = lines.line(offset);
            let owner = owner.filter(|(_, start)| lines.line(*start) != line).map(|(name, _)| format!(" in {name}"));
            let start = lines.line_start(offset).max(text.ceil_char_boundary(offset.saturating_sub(ROW_BYTES / 2)));
            let code = text::head(&text[start..], 2 * ROW_BYTES).lines().next().unwrap_or_default();
            let cut = if text[lines.line_start(offset)..start].trim().is_empty() { "" } else { "…" };
            format!("  {line}{}: {cut}{}", owner.unwrap_or_default(), text::shorten(code.trim(), ROW_BYTES))
        };
        offsets.into_iter().map(row).collect()
    }
}

fn leaf_at<'t>(tree: &'t Tree<'t>, offset: usize) -> Option<Node<'t>> {
    std::iter::successors(Some(tree.root()), |node| node.children().find(|child| child.range().contains(&offset)))
        .last()
}

fn one_line(node: Node<'_>) -> String {
    text::shorten(&text::one_line(node.without_meta().text()), ROW_BYTES / 2)
}

/// Gives words such as `defmethod area :box`, `defrecord Dot` or `comment`.
fn title(form: Node<'_>) -> Option<String> {
    let head = form.head()?;
    let count = match split_symbol(head).1 {
        "defmethod" => 2,
        "reify" | "proxy" => 0,
        name => usize::from(name.starts_with("def") || name.starts_with("extend")),
    };
    Some([head.into()].into_iter().chain(form.forms().skip(1).take(count).map(one_line)).collect::<Vec<_>>().join(" "))
}

/// Says what implements the multimethod, protocol, interface or method that `name` is.
/// It gives `None` for the type that is being extended, which implements nothing by that.
fn implementer(name: Node<'_>) -> Option<String> {
    let mut lists = name.ancestors().filter(|outer| {
        outer.kind() == Kind::List
            && outer.parent().is_none_or(|it| !matches!(it.kind(), Kind::Conditional | Kind::SplicingConditional))
    });
    let inner = lists.next()?;
    let is_method = inner.forms().next()?.without_meta() == name;
    let form = if is_method { lists.next()? } else { inner };
    let is_first = form.forms().nth(1)?.without_meta() == name;
    match split_symbol(form.head()?).1 {
        "extend-protocol" => {
            let types = form.forms().skip(2).filter(|part| part.without_meta().kind() != Kind::List);
            let types: Vec<String> = match (is_method, is_first) {
                (true, _) => Vec::from_iter(types.take_while(|it| it.start() < name.start()).last().map(one_line)),
                (_, true) => types.map(one_line).collect(),
                _ => return None,
            };
            Some(format!("extend-protocol to {}", types.join(", ")))
        }
        "extend" | "extend-type" if is_first => None,
        _ => title(form),
    }
}
