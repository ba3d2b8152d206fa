//! What a macro does with its arguments, as far as its template plainly shows.
//!
//! Most macros of a project only wrap their body in `let`, `binding` or `try`. Code inside those can be checked.

use super::form::sounds_like_definer;
use super::{Declarations, DefinitionKind, Form, split_symbol};
use crate::syntax::{Kind, Node};

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct MacroShape {
    pub form: Form,
    /// The shape holds only if each of these vars of other namespaces evaluates its arguments.
    pub rests_on: Vec<(String, String)>,
}

impl MacroShape {
    pub const OPAQUE: Self = Self { form: Form::Opaque, rests_on: Vec::new() };
}

/// Which vars a call of a function or macro may define.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Making {
    #[default]
    Nothing,
    /// Their names are, or are made from, words of the call.
    Named,
    Anything,
}

/// What the template does with one parameter.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Evaluated,
    Bound,
    Bindings,
    /// It is only quoted or asserted on.
    Mentioned,
}

pub fn making(file: &Declarations, definition: Node<'_>) -> Making {
    let (mut defines, mut repeats, mut inherited) = (false, false, Making::Nothing);
    let is_in_template =
        |node: Node<'_>| node.ancestors().any(|it| matches!(it.kind(), Kind::SyntaxQuote | Kind::Quote));
    for symbol in definition.descendants().skip(2).filter(|node| node.kind() == Kind::Symbol) {
        match symbol.text().rsplit('/').next().unwrap_or_default() {
            "intern" | "eval" | "load-string" | "load-file" | "refer" => return Making::Anything,
            "for" | "map" | "mapcat" | "mapv" | "doseq" | "reduce" | "keep" | "map-indexed" => repeats = true,
            name if sounds_like_definer(name) || name == "declare" || name.starts_with("import") => {
                defines |= is_in_template(symbol);
            }
            _ if file.has_makers => {
                inherited = inherited.max(file.definition(symbol.text()).map_or(inherited, |it| it.making))
            }
            _ => {}
        }
    }
    match (defines || inherited == Making::Named, repeats) {
        (true, true) => Making::Anything,
        (true, false) => inherited.max(Making::Named),
        (false, _) => inherited,
    }
}

/// `stated` is what the macro's metadata tells clj-kondo to take it for.
pub fn infer(file: &Declarations, name: &str, stated: Option<Node<'_>>, parameters: &[Node<'_>]) -> MacroShape {
    if let Some(stated) = stated {
        let stated = file.platform.quoted(stated).unwrap_or(stated).text();
        return MacroShape { form: file.form_of(stated).unwrap_or(Form::Opaque), rests_on: Vec::new() };
    }
    let mut template = Template { file, name, rests_on: Vec::new() };
    let forms: Option<Vec<Form>> = parameters.iter().map(|vector| template.arity(*vector)).collect();
    match forms.as_deref() {
        Some([form, others @ ..]) if others.iter().all(|other| other == form) => {
            MacroShape { form: *form, rests_on: template.rests_on }
        }
        None if parameters.iter().all(only_quotes) => MacroShape { form: Form::Quoting, ..MacroShape::OPAQUE },
        _ => MacroShape::OPAQUE,
    }
}

/// Whether an arity uses its parameters, and each use lies under a `'~` of its template.
fn only_quotes(parameters: &Node<'_>) -> bool {
    let is_parameter = |node: &Node<'_>| {
        node.kind() == Kind::Symbol && parameters.descendants().any(|parameter| parameter.text() == node.text())
    };
    let is_under_quote = |symbol: Node<'_>| {
        let is_unquote = |outer: &Node<'_>| matches!(outer.kind(), Kind::Unquote | Kind::UnquoteSplicing);
        let outermost = symbol.ancestors().filter(is_unquote).last();
        outermost.is_some_and(|unquote| unquote.ancestors().any(|outer| outer.kind() == Kind::Quote))
    };
    let mut uses = parameters.following().flat_map(Node::descendants).filter(is_parameter).peekable();
    uses.peek().is_some() && uses.all(is_under_quote)
}

struct Template<'a> {
    file: &'a Declarations,
    name: &'a str,
    rests_on: Vec<(String, String)>,
}

impl Template<'_> {
    fn arity(&mut self, vector: Node<'_>) -> Option<Form> {
        let body: Vec<Node<'_>> = vector.parent()?.descendants().filter(|node| node.start() >= vector.end()).collect();
        // `~'it` and its kin bind names that the caller never wrote.
        let brings_names = |node: &Node<'_>| match node.kind() {
            Kind::Quote => node.forms().any(|quoted| quoted.kind() != Kind::Unquote),
            _ => matches!(node.text(), "symbol" | "&form"),
        };
        if body.iter().any(brings_names) {
            return None;
        }
        let mut part = |parameter: Node<'_>| {
            let name = Some(parameter.without_meta()).filter(|it| it.kind() == Kind::Symbol)?.text();
            let uses = body.iter().filter(|node| node.kind() == Kind::Symbol && node.text() == name);
            let parts: Vec<Part> = uses.map(|symbol| self.part(*symbol, vector)).collect::<Option<_>>()?;
            [Part::Bindings, Part::Bound, Part::Evaluated].into_iter().find(|part| parts.contains(part))
        };
        let mut parameters = vector.forms().filter(|parameter| parameter.text() != "&");
        let form = match parameters.next() {
            None => Form::Call,
            Some(first) if first.kind() == Kind::Vector => {
                let mut inner = first.forms().filter(|parameter| parameter.text() != "&");
                let is_bound = part(inner.next()?)? == Part::Bound;
                (is_bound && inner.all(|it| part(it) == Some(Part::Evaluated))).then_some(Form::WithName)?
            }
            Some(first) => match part(first)? {
                Part::Evaluated => Form::Call,
                Part::Bindings => Form::With,
                _ => return None,
            },
        };
        parameters.all(|parameter| part(parameter) == Some(Part::Evaluated)).then_some(form)
    }

    /// Gives `None` when this use of a parameter is none that we understand.
    fn part(&mut self, symbol: Node<'_>, parameters: Node<'_>) -> Option<Part> {
        if symbol
            .ancestors()
            .any(|outer| outer.head().is_some_and(|head| head.starts_with("assert")) && !is_quoted(outer))
        {
            return Some(Part::Mentioned);
        }
        let mut inner = symbol.parent().filter(|it| matches!(it.kind(), Kind::Unquote | Kind::UnquoteSplicing))?;
        let (is_spliced, mut part) = (inner.kind() == Kind::UnquoteSplicing, None);
        loop {
            let outer = inner.parent()?;
            let position = outer.forms().position(|form| form == inner)?;
            let around = || self.file.form_of(outer.parent()?.head()?).filter(|_| is_first_vector(outer));
            let here = match outer.kind() {
                Kind::SyntaxQuote => {
                    return is_result(outer, parameters.parent()?).then_some(part.unwrap_or(Part::Evaluated));
                }
                Kind::Quote => return Some(Part::Mentioned),
                Kind::Vector => match around() {
                    Some(Form::Let | Form::With | Form::WhenLet | Form::IfLet) if part.is_none() && is_spliced => {
                        Part::Bindings
                    }
                    Some(Form::Let | Form::With | Form::WhenLet | Form::IfLet) if position % 2 == 0 => Part::Bound,
                    Some(Form::Fn) if !is_spliced => Part::Bound,
                    None | Some(Form::Function | Form::Call | Form::Do | Form::Binding) => Part::Evaluated,
                    Some(Form::Let | Form::With | Form::WhenLet | Form::IfLet | Form::Loop) if position % 2 == 1 => {
                        Part::Evaluated
                    }
                    Some(_) => return None,
                },
                Kind::Map | Kind::Set | Kind::Deref | Kind::Meta => Part::Evaluated,
                Kind::List => self.in_call(outer.head()?, position, part.is_none())?,
                _ => return None,
            };
            part = part.filter(|part| *part != Part::Evaluated).or(Some(here));
            inner = outer;
        }
    }

    fn in_call(&mut self, head: &str, position: usize, is_direct: bool) -> Option<Part> {
        match self.file.form_of(head) {
            Some(Form::Let | Form::With | Form::WhenLet | Form::IfLet) if position == 1 && is_direct => {
                Some(Part::Bindings)
            }
            Some(Form::Fn | Form::Binding | Form::Loop | Form::For) if position == 1 && is_direct => None,
            Some(Form::Function | Form::Call | Form::Do | Form::If | Form::Cond | Form::Try | Form::Is) => {
                Some(Part::Evaluated)
            }
            Some(Form::Let | Form::With | Form::WhenLet | Form::IfLet) => Some(Part::Evaluated),
            Some(Form::Fn | Form::Binding | Form::Loop | Form::For) => Some(Part::Evaluated),
            Some(_) => None,
            None if head == "finally" || head == "catch" && position > 2 => Some(Part::Evaluated),
            None if head.ends_with('#') || head == self.name => Some(Part::Evaluated),
            None => match self.file.definition(head).map(|it| (&it.kind, &it.guessed_from)) {
                Some((DefinitionKind::Macro(shape), _)) => {
                    self.rests_on.extend(shape.rests_on.iter().cloned());
                    (shape.form == Form::Call).then_some(Part::Evaluated)
                }
                Some((_, guessed_from)) => guessed_from.is_none().then_some(Part::Evaluated),
                None => {
                    let is_placed = self.file.header.resolve(head).is_some() || split_symbol(head).0.is_some();
                    let (namespace, name) =
                        if is_placed { self.file.place_of(head) } else { (self.file.namespace(), head) };
                    self.rests_on.push((namespace.into(), name.into()));
                    Some(Part::Evaluated)
                }
            },
        }
    }
}

fn is_quoted(node: Node<'_>) -> bool {
    node.ancestors().any(|outer| outer.kind() == Kind::SyntaxQuote)
}

fn is_first_vector(vector: Node<'_>) -> bool {
    vector.parent().and_then(|call| call.forms().find(|form| form.kind() == Kind::Vector)) == Some(vector)
        && vector.parent().is_some_and(|call| call.forms().take(3).any(|form| form == vector))
}

/// Whether the macro returns this template as it is.
fn is_result(template: Node<'_>, arity: Node<'_>) -> bool {
    let passes_on =
        |outer: Node<'_>| matches!(outer.head(), Some("let" | "if" | "if-not" | "when" | "when-not" | "do" | "cond"));
    template.ancestors().take_while(|outer| *outer != arity).all(passes_on)
}
