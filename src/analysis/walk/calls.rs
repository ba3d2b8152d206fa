//! Calls, and the forms that steer control or thread a value.

use super::{Recur, Walker};
use crate::analysis::form::sounds_like_definer;
use crate::analysis::platform::Forms;
use crate::analysis::{Fault, Form, Place, Platform, Role, split_symbol, without_constructor_dot};
use crate::base::text;
use crate::syntax::{Kind, Node};

/// A macro with one of these words in its name may keep code from the compiler: `compile-if`, `when-class`, `deftime`.
const WORDS_OF_CHOOSERS: [&str; 20] = [
    "compile",
    "version",
    "class",
    "ns",
    "available",
    "feature",
    "clj",
    "cljs",
    "bb",
    "jvm",
    "java",
    "case",
    "deftime",
    "usetime",
    "quote",
    "comment",
    "ignore",
    "eval",
    "throws",
    "thrown",
];

impl<'t> Walker<'t> {
    pub(super) fn call(&mut self, list: Node<'t>, forms: &[Node<'t>], recur: Recur) {
        let Some((head, arguments)) = forms.split_first() else { return };
        let head = self.under_meta(*head);
        let count = arguments.len();
        match head.kind() {
            // A macro that is like `let` may take these too, as Reagent's `with-let` does.
            Kind::Symbol if self.context.is_lookalike && matches!(list.head(), Some("catch" | "finally")) => {
                return self.part_of_try(list);
            }
            Kind::Symbol if self.may_be_no_call(list, head, arguments) => {
                self.maybe_bound.extend(arguments.first().filter(|it| it.kind() == Kind::Keyword).map(|_| head.text()));
                self.in_doubt(|walker| _ = walker.symbol(head, Role::Code, Some(count)));
                return self.loose(arguments);
            }
            Kind::Symbol if !matches!(head.text(), "nil" | "true" | "false") => {
                let is_constructor =
                    self.platform == Platform::Cljs && without_constructor_dot(head.text()) != head.text();
                let resolved = self.symbol(head, Role::Code, Some(count).filter(|_| !is_constructor));
                let is_threaded = arguments.contains(&self.threaded);
                return self.scoped(|walker| {
                    walker.context.is_lookalike = !resolved.is_core || is_threaded;
                    // A value that an unknown macro threads into a threading macro shifts all its steps.
                    walker.context.is_macro_argument &= resolved.form.threads();
                    walker.form(resolved.form, list, head, arguments, recur);
                    walker.other_dialects(list.end());
                });
            }
            Kind::Keyword if count == 0 || count > 2 => {
                let message =
                    format!("{} is called with {}, but takes 1 or 2.", head.text(), text::count(count, "argument"));
                self.report(Fault::InvalidArity, head, message);
            }
            Kind::Symbol | Kind::Str | Kind::Number | Kind::Char => {
                let shown = text::shorten(head.text(), 40);
                self.report(Fault::NotAFunction, head, format!("{shown} is not a function. For data, write a vector."));
            }
            _ => self.value(head),
        }
        self.values(arguments);
    }

    /// In an unknown macro, `(count [this] …)` may be a method, and `[(name :guard string?)]` a pattern.
    fn may_be_no_call(&mut self, list: Node<'t>, head: Node<'t>, arguments: &[Node<'t>]) -> bool {
        let is_telling = |first: &Node<'t>| match self.platform.bare(*first).kind() {
            Kind::Keyword => first.text() == ":guard" || list.parent().is_some_and(|it| it.kind() != Kind::List),
            kind => kind == Kind::Vector,
        };
        self.context.is_macro_argument
            && !head.text().contains('/')
            && arguments.first().is_some_and(is_telling)
            && matches!(self.peek_form(list), Some(Form::Function | Form::Unseen))
    }

    /// Most macros run their arguments as code. One that chooses among them at compile time may drop some.
    pub(super) fn unknown_macro(&mut self, head: Node<'t>, arguments: &[Node<'t>]) {
        let name = split_symbol(head.text()).1;
        let may_drop_code = name.split(['-', '>']).any(|word| WORDS_OF_CHOOSERS.contains(&word));
        self.scoped(|walker| {
            let context = &mut walker.context;
            context.is_likely_code = (context.is_likely_code || !context.is_doubtful) && !may_drop_code;
            (context.is_doubtful, context.is_macro_argument) = (true, true);
            walker.loose(arguments);
        });
    }

    fn form(&mut self, form: Form, list: Node<'t>, head: Node<'t>, arguments: &[Node<'t>], recur: Recur) {
        let recur = if self.context.is_lookalike && !matches!(form, Form::Recur) && !arguments.contains(&self.threaded)
        {
            Recur::Unknown
        } else {
            recur
        };
        let (first, rest) = arguments.split_at(arguments.len().min(1));
        match form {
            Form::Function => self.values(arguments),
            Form::Call => self.loose(arguments),
            Form::Opaque => self.unknown_macro(head, arguments),
            Form::Register => {
                self.unknown_macro(head, first);
                self.loose(rest);
            }
            Form::Query | Form::Quoting => self.doubtful(arguments),
            Form::Unseen => self.unseen(head, arguments),
            Form::Quote => arguments.iter().for_each(|argument| self.quoted(*argument)),
            Form::Var => arguments.iter().for_each(|name| self.var_itself(*name)),
            Form::Comment => {
                self.context.place = Place::Comment;
                self.doubtful(arguments);
            }
            Form::Header if matches!(split_symbol(head.text()).1, "ns" | "import" | "refer-clojure") => {}
            Form::Header => {
                let computed = arguments.iter().filter(|argument| self.platform.quoted(**argument).is_none());
                self.values(&computed.copied().collect::<Forms<'_>>());
            }
            Form::Do => self.body(arguments, recur),
            Form::If => {
                if head.text() == "if" && !(2..=3).contains(&arguments.len()) {
                    let count = text::count(arguments.len(), "argument");
                    self.malformed(head, format!("`if` has {count}, but takes a test and one or two branches."));
                }
                self.values(first);
                rest.iter().for_each(|branch| self.expression(*branch, recur));
            }
            Form::Cond => {
                if arguments.len() % 2 == 1 {
                    self.malformed(head, "`cond` has a test with no result. A default needs `:else` before it.");
                }
                arguments.chunks(2).for_each(|clause| self.body(clause, recur));
            }
            Form::Condp => self.loose(arguments),
            Form::Case => {
                self.values(first);
                for clause in rest.chunks(2) {
                    clause[..clause.len() - 1].iter().for_each(|constant| self.quoted(*constant));
                    self.expression(clause[clause.len() - 1], recur);
                }
            }
            Form::Try => arguments.iter().for_each(|part| self.part_of_try(*part)),
            Form::Recur => self.recur(head, arguments, recur),
            _ if form.threads() => self.thread(form, head, arguments),
            Form::Dot | Form::DotDot => self.member_access(form, arguments),
            Form::Is => self.assertion(arguments),
            _ if form.defines()
                || matches!(form, Form::Declare | Form::Defmethod | Form::Reify | Form::Proxy | Form::Extend) =>
            {
                self.definition(form, list, head, arguments);
            }
            _ => self.binding_form(form, head, arguments, recur),
        }
    }

    /// A function that is written in place is code whatever the head is, unless the head may bind names around it.
    fn unseen(&mut self, head: Node<'t>, arguments: &[Node<'t>]) {
        let name = split_symbol(head.text()).1;
        let mut may_bind = sounds_like_definer(name) || name.starts_with("with") || name.contains("->");
        let mut is_function = Vec::new();
        for argument in arguments {
            let argument = self.platform.bare(*argument);
            may_bind |= match argument.kind() {
                Kind::Vector | Kind::Map => argument.descendants().any(|inner| inner.kind() == Kind::Symbol),
                Kind::Symbol => {
                    !self.visible.contains_key(argument.text())
                        && self.resolve(argument.text(), argument.start()).is_unresolved
                }
                _ => false,
            };
            is_function.push(
                argument.kind() == Kind::Fn
                    || (argument.kind() == Kind::List && self.peek_form(argument) == Some(Form::Fn)),
            );
        }
        for (argument, is_function) in arguments.iter().zip(is_function) {
            if is_function && !may_bind { self.value(*argument) } else { self.unknown_macro(head, &[*argument]) }
        }
    }

    fn part_of_try(&mut self, part: Node<'t>) {
        let forms = self.platform.forms(part);
        match (forms.first().filter(|_| part.kind() == Kind::List).map(|head| split_symbol(head.text()).1), &forms[..])
        {
            (Some("catch"), [_, class, name, body @ ..]) => self.scoped(|walker| {
                walker.value(*class);
                if walker.platform.symbol(*name).is_none() {
                    walker.malformed(*name, "`catch` takes a class, a name for the exception, and a body.");
                }
                walker.bind(*name);
                walker.values(body);
            }),
            (Some("catch"), _) => self.malformed(part, "`catch` takes a class, a name for the exception, and a body."),
            (Some("finally"), _) => self.values(&forms[1..]),
            _ => self.value(part),
        }
    }

    fn recur(&mut self, head: Node<'t>, arguments: &[Node<'t>], recur: Recur) {
        match recur {
            Recur::NotInTail => {
                let message = "`recur` is not in tail position. Call the function by its name, or carry the result in an argument.";
                self.report(Fault::UnexpectedRecur, head, message);
            }
            Recur::Takes(wanted) if wanted != arguments.len() => {
                let count = text::count(arguments.len(), "argument");
                self.report(
                    Fault::InvalidArity,
                    head,
                    format!("`recur` has {count}, but its `loop` or function takes {wanted}."),
                );
            }
            _ => {}
        }
        self.values(arguments);
    }

    fn thread(&mut self, form: Form, head: Node<'t>, arguments: &[Node<'t>]) {
        let Some((first, rest)) = arguments.split_first() else { return };
        let is_conditional = matches!(form, Form::CondThreadFirst | Form::CondThreadLast);
        if is_conditional && rest.len() % 2 == 1 && !arguments[1..].contains(&self.threaded) {
            self.malformed(head, format!("`{}` has a test with no step.", head.text()));
        }
        // What comes before a step ends up inside it, so a macro there decides what the earlier steps mean.
        let is_plain = |form: Form| {
            use Form::*;
            matches!(
                form,
                Function | Call | Do | If | Case | Try | Recur | Doto | Dot | DotDot | Is | Def | Condp | AsThread
            ) || matches!(form, ThreadFirst | ThreadLast | CondThreadFirst | CondThreadLast)
        };
        let last_macro = rest
            .iter()
            .rposition(|step| self.peek_form(*step).is_some_and(|form| !is_plain(form) && form != Form::Unseen));
        let outer = self.context;
        self.context.doubt_if(last_macro.is_some() && !is_conditional);
        self.expression(*first, Recur::Unknown);
        for (position, step) in rest.iter().enumerate() {
            self.context = outer;
            self.context.doubt_if(!is_conditional && last_macro.is_some_and(|last| position < last));
            if is_conditional && position % 2 == 0 {
                self.value(*step);
                continue;
            }
            let step = self.under_meta(*step);
            let mut call = match step.kind() {
                Kind::List => self.platform.forms(step),
                Kind::Symbol | Kind::Keyword => [step].into_iter().collect(),
                _ => Forms::new(),
            };
            if call.is_empty() {
                self.value(step);
                continue;
            }
            let is_last = matches!(form, Form::ThreadLast | Form::CondThreadLast);
            call.insert(if is_last { call.len() } else { 1 }, self.threaded);
            self.depth += 1;
            if self.depth <= super::MAX_DEPTH {
                self.call(step, &call, Recur::Unknown);
            }
            self.depth -= 1;
        }
    }

    /// Walks `(. target member arguments)` or `(.. target (member arguments) member)`.
    fn member_access(&mut self, form: Form, arguments: &[Node<'t>]) {
        for (position, argument) in arguments.iter().enumerate() {
            let is_member = position == 1 || (position > 1 && form == Form::DotDot);
            match self.platform.bare(*argument) {
                member if is_member && member.kind() == Kind::List => {
                    self.values(self.platform.forms(member).get(1..).unwrap_or_default())
                }
                _ if is_member => {}
                _ => self.value(*argument),
            }
        }
    }

    /// `is` gives some heads a meaning of their own, and any library can add more.
    fn assertion(&mut self, arguments: &[Node<'t>]) {
        let Some((claim, rest)) = arguments.split_first() else { return };
        let is_special = claim.head().is_some_and(|head| {
            let sounds_special =
                head.ends_with('?') || head.contains("thrown") || !head.starts_with(char::is_alphabetic);
            sounds_special && !self.visible.contains_key(head) && self.resolve(head, claim.start()).is_unresolved
        });
        match claim.forms().next() {
            // Code that is meant to throw may be wrong on purpose.
            Some(head) if is_special && head.text().contains("throw") => self.doubtful(&[*claim]),
            Some(head) if is_special => self.unknown_macro(head, &[*claim]),
            _ => self.value(*claim),
        }
        self.values(rest);
    }
}
