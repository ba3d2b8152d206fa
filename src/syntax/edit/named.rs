//! Edits a form that is addressed by its type and name.

use super::sexp::tokens_of;
use super::splice::Run;
use super::{Ambiguity, Code, Edit, EditError, Input, Operation, Place, Result, dead_code_note, on_line, parse_whole};
use crate::base::text;
use crate::syntax::forms::{Form, on_one_line, top_level, unqualified};
use crate::syntax::{Kind, Node, Position, Tree, parse};

pub struct Named<'a> {
    /// This is the head as the file spells it. `defn` also finds `defn-`.
    pub form_type: &'a str,
    /// This is the name, and perhaps the element after it, such as a dispatch value.
    pub identifier: &'a str,
    /// The form must start on this line, or span it.
    pub line: Option<usize>,
}

/// This says how near to the top a form is. Only the nearest candidates count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nesting {
    TopLevel,
    Wrapped,
    InComment,
}

type Candidate<'t> = (Nesting, Form<'t>);

pub fn edit_named(source: &str, target: &Named<'_>, operation: Operation, content: &str) -> Result<Edit> {
    let code = Code::new(content, Input::NewCode)?;
    let tree = parse_whole(source, Input::Source)?;
    let form = target.find(&tree, (operation == Operation::Replace).then_some(code.text))?;
    let splice = |run: Run<'_>, code: &Code<'_>, note: Option<&str>| {
        if code.forms != usize::from(operation == Operation::Replace) {
            ensure_not_a_branch(run.first, source)?;
        }
        let mut edit = Edit {
            notes: note.map(String::from).into_iter().chain(dead_code_note(run.first)).collect(),
            ..Edit::default()
        };
        run.splice(source, operation, code, true, &mut edit)?;
        Ok(edit)
    };
    let with_metadata = (operation == Operation::Replace).then(|| carry_metadata(form, &code, source)).flatten();
    let keeps_metadata = operation == Operation::Replace
        && with_metadata.is_none()
        && code.first_form.is_some_and(|kind| kind != Kind::Meta)
        && code.forms == 1;
    let code = with_metadata.as_deref().map_or(Ok(code), |text| Code::new(text, Input::NewCode))?;
    let run = Run::of(if keeps_metadata { form.node.without_meta() } else { form.node });
    // A branch of a reader conditional holds exactly one form.
    let Some(conditional) = conditional_of(form.node) else { return splice(run, &code, None) };
    match (operation, code.forms) {
        (Operation::Replace, 1) => splice(run, &code, None),
        (Operation::Replace, 0) => {
            splice(branch(form.node), &code, Some("Its branch of the reader conditional went with it."))
        }
        (Operation::Replace, _) => {
            let wrapped = format!("(do\n{}{})", code.text, if code.last == Some(Kind::Comment) { "\n" } else { "" });
            let note = "The forms share one branch of a reader conditional, so they are in a `do`.";
            splice(run, &Code::new(&wrapped, Input::NewCode)?, Some(note))
        }
        _ => {
            let outermost = std::iter::successors(Some(conditional), |inner| conditional_of(*inner)).last();
            let note = "The new code is outside the reader conditional, so every platform reads it.";
            splice(Run::of(outermost.unwrap_or(conditional)), &code, Some(note))
        }
    }
}

/// Gives the code with the metadata in front of `old` put before its successor, if other things come with that one.
fn carry_metadata(old: Form<'_>, code: &Code<'_>, source: &str) -> Option<String> {
    let metadata = Some(&source[old.node.start()..old.node.without_meta().start()]).filter(|it| !it.is_empty())?;
    let tree = parse(code.text);
    let has_same_name = |node: &Node<'_>| Form { node: *node, platform: None }.identifier() == old.identifier();
    let successor = tree.root().forms().find(has_same_name).or_else(|| tree.root().forms().next())?;
    let (before, after) = code.text.split_at(successor.start());
    (successor.kind() != Kind::Meta && (code.forms > 1 || !before.is_empty()))
        .then(|| [before, metadata, after].concat())
}

/// Where forms are known by their position, one more or fewer changes what the others mean.
fn ensure_not_a_branch(node: Node<'_>, source: &str) -> Result<()> {
    let Some((parent, head)) = node.parent().and_then(|parent| Some((parent, parent.head()?))) else { return Ok(()) };
    let name = unqualified(head);
    if matches!(name, "cond" | "condp" | "case") || name.split('-').any(|word| word == "if") {
        return Err(EditError::IsBranch { head: head.into(), at: Position::of(source, parent.start()) });
    }
    Ok(())
}

fn conditional_of(node: Node<'_>) -> Option<Node<'_>> {
    node.parent()?.parent().filter(|outer| outer.kind() == Kind::Conditional)
}

/// Gives a form with its feature, or the whole conditional if it has no other branch.
fn branch(node: Node<'_>) -> Run<'_> {
    let Some((conditional, list)) = conditional_of(node).zip(node.parent()) else { return Run::of(node) };
    match list.forms().take_while(|form| *form != node).last() {
        Some(feature) if list.forms().count() > 2 => Run { first: feature, last: node },
        _ => branch(conditional),
    }
}

impl Named<'_> {
    fn find<'t>(&self, tree: &'t Tree<'_>, replacement: Option<&str>) -> Result<Form<'t>> {
        let (source, form_type) = (tree.text(), self.form_type.trim());
        if form_type == "comment" {
            return Err(EditError::CommentHasNoName);
        }
        let identifier = parse(self.identifier);
        let mut parts = identifier.root().forms().map(Node::without_meta);
        let (name, detail) = (parts.next().map_or("", Node::text), parts.next().map(Node::text));
        let is_any_name = form_type == "ns" && matches!(name, "" | "ns");
        let has =
            |form: Form<'_>, index, text: &str| form.part(index).is_some_and(|part| same_tokens(part.text(), text));
        let mut found = candidates(tree);
        found.retain(|(_, form)| {
            form.head().is_some_and(|head| head == form_type || head.strip_suffix('-') == Some(form_type))
                && (is_any_name || has(*form, 1, name))
                && detail.is_none_or(|detail| has(*form, 2, detail))
        });
        if found.is_empty() {
            return Err(self.not_found(tree, name));
        }
        let all = found.clone();
        if let Some(line) = self.line {
            found = on_line(&found, line, source, |(_, form)| form.node.range());
        } else if let Some(value) = replacement.filter(|_| detail.is_none()).and_then(first_dispatch_value) {
            found.retain(|(_, form)| form.dispatch().is_none() || has(*form, 2, &value));
        }
        let nearest = found.iter().map(|(nesting, _)| *nesting).min();
        found.retain(|(nesting, _)| Some(*nesting) == nearest);
        let (listed, ambiguity) = match &found[..] {
            [(_, form)] => return Ok(*form),
            [] if self.line.is_some() => (&all, Ambiguity::NoneOnLine),
            [] => (&all, Ambiguity::OtherDispatchValue),
            _ => (&found, Ambiguity::Several),
        };
        let method = listed[0].1.identifier().filter(|_| listed[0].1.dispatch().is_some() && detail.is_none());
        let target = format!("{form_type} {}", text::shorten(self.identifier.trim(), 200));
        Err(EditError::SeveralForms { target, ambiguity, places: listed.iter().map(place).collect(), method })
    }

    fn not_found(&self, tree: &Tree<'_>, name: &str) -> EditError {
        let mut named = candidates(tree);
        named
            .retain(|(nesting, form)| form.is_definition() || (*nesting == Nesting::TopLevel && form.name().is_some()));
        let wanted = text::head(unqualified(name), 200);
        let distance = |(_, form): &Candidate<'_>| {
            let name = text::head(unqualified(form.name().unwrap_or_default()), 200);
            ((1.0 - strsim::normalized_damerau_levenshtein(wanted, name)) * 1000.0) as u32
        };
        named.sort_by_cached_key(distance);
        let [form_type, identifier] = [self.form_type, self.identifier].map(|sent| text::shorten(sent, 200));
        EditError::NoSuchForm { form_type, identifier, named: named.iter().map(place).collect() }
    }
}

fn candidates<'t>(tree: &'t Tree<'_>) -> Vec<Candidate<'t>> {
    let is_comment = |node: Node<'_>| node.head().is_some_and(|head| unqualified(head) == "comment");
    let mut all = Vec::new();
    for form in top_level(tree) {
        all.push((Nesting::TopLevel, form));
        for inner in form.wrapped() {
            let is_in_comment = inner.node.ancestors().any(is_comment);
            all.push((if is_in_comment { Nesting::InComment } else { Nesting::Wrapped }, inner));
        }
    }
    all
}

fn place((nesting, form): &Candidate<'_>) -> Place {
    let name = form.identifier().or_else(|| form.part(1).map(|part| on_one_line(part.text()))).unwrap_or_default();
    let platform = form.platform.map_or(String::new(), |platform| format!(" (for {platform})"));
    let remark = if *nesting == Nesting::InComment { " (in a comment form)" } else { "" };
    Place { offset: form.node.start(), label: format!("{} {name}{platform}{remark}", form.head().unwrap_or_default()) }
}

fn first_dispatch_value(code: &str) -> Option<String> {
    let tree = parse(code);
    Some(top_level(&tree).first()?.dispatch()?.text().into())
}

fn same_tokens(left: &str, right: &str) -> bool {
    let tokens = |code| tokens_of(code, false).map(|(token, _)| token);
    tokens(left).eq(tokens(right))
}
