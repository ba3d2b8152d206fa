//! Decides how far a line is indented, by rules that are judged on the stack of unfinished forms.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::keys::{Key, KeyTable};
use super::names::{Names, head_symbol, under_meta};
use super::options::ArgumentStyle;
use super::{Options, elements, indentation, last_line, width};
use crate::syntax::{Kind, Node};

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// This indents by two in lists `depth` below the form; with `argument`, only inside that argument.
    Inner {
        depth: usize,
        argument: Option<usize>,
    },
    /// This indents by two after this many arguments, if the next one starts a line.
    Block(usize),
    Default,
}

impl Rule {
    fn depth(&self) -> usize {
        if let Self::Inner { depth, .. } = self { *depth } else { 0 }
    }
}

/// Of the rules that apply to a line, the one with the lowest rank wins.
type Ranked = (usize, Rule);

#[derive(Debug)]
pub struct Indents {
    table: KeyTable<Vec<Ranked>>,
    deepest: usize,
}

impl Indents {
    /// Deeper rules win, and between others the order of `entries` decides.
    pub fn new(mut entries: Vec<(Key, Vec<Rule>)>) -> Self {
        let deepest = |rules: &[Rule]| rules.iter().map(Rule::depth).max().unwrap_or(0);
        entries.sort_by_key(|(_, rules)| Reverse(deepest(rules)));
        let deepest = entries.first().map_or(0, |(_, rules)| deepest(rules));
        let mut ranks = 0..;
        let ranked = entries.into_iter().map(|(key, rules)| (key, ranks.by_ref().zip(rules).collect()));
        Self { table: ranked.collect(), deepest }
    }
}

/// This is a place in the output. Most never need their column, so it is measured on demand.
#[derive(Clone, Copy, Default)]
struct Place {
    offset: usize,
    column: Option<u32>,
}

impl Place {
    fn column(&mut self, out: &str) -> usize {
        *self.column.get_or_insert_with(|| width(last_line(&out[..self.offset])) as u32) as usize
    }
}

struct Frame<'t> {
    form: Node<'t>,
    end: usize,
    /// This is just after the opener.
    inside: Place,
    /// These are its elements so far, in [`Nesting::starts`].
    starts: Range<usize>,
    /// This many of its elements are not under `#_`.
    forms: usize,
    /// These are the rules for its head, in [`Nesting::rules`], once a line has needed them.
    rules: Option<Range<usize>>,
}

impl<'t> Frame<'t> {
    fn new(form: Node<'t>, end: usize, starts: usize) -> Self {
        Self { form, end, inside: Place::default(), starts: starts..starts, forms: 0, rules: None }
    }
}

pub struct Nesting<'t> {
    options: &'t Options,
    names: &'t Names<'t>,
    /// The frames run from the root inwards. Those past `depth` have ended, and stay until their gap is written.
    frames: Vec<Frame<'t>>,
    pub depth: usize,
    starts: Vec<Place>,
    rules: Vec<Ranked>,
    rules_by_symbol: FxHashMap<&'t str, Range<usize>>,
}

impl<'t> Nesting<'t> {
    pub fn new(root: Node<'t>, options: &'t Options, names: &'t Names<'t>) -> Self {
        let frames = vec![Frame::new(root, usize::MAX, 0)];
        Self { options, names, frames, depth: 0, starts: vec![], rules: vec![], rules_by_symbol: FxHashMap::default() }
    }

    pub fn form_at(&self, depth: usize) -> Node<'t> {
        self.frames[depth].form
    }

    pub fn parent(&self) -> Node<'t> {
        self.form_at(self.depth)
    }

    /// Notes that `element` starts at `offset` in the output, and enters it if it has parts.
    #[inline]
    pub fn begin_element(&mut self, element: Node<'t>, offset: usize) {
        self.frames.truncate(self.depth + 1);
        let frame = &mut self.frames[self.depth];
        self.starts.truncate(frame.starts.end);
        self.starts.push(Place { offset, column: None });
        frame.starts.end += 1;
        frame.forms += usize::from(element.kind() != Kind::Discard);
        if !element.is_leaf() {
            self.frames.push(Frame::new(element, element.end(), self.starts.len()));
            self.depth += 1;
        }
    }

    pub fn open_at(&mut self, offset: usize) {
        self.frames[self.depth].inside = Place { offset, column: None };
    }

    #[inline]
    pub fn leave_forms_ending_at(&mut self, end: usize) {
        while self.frames[self.depth].end == end {
            self.depth -= 1;
        }
    }

    /// Gives the indentation of a new line in the form at `depth`. `next_starts_line` speaks of its next element.
    pub fn indent(&mut self, mut depth: usize, out: &str, next_starts_line: bool) -> usize {
        // The line after `^meta` is indented as if the whole annotated form began there.
        let mut begun = 0;
        while depth > 0 {
            let form = self.form_at(depth);
            let in_conditional =
                matches!(self.form_at(depth - 1).kind(), Kind::Conditional | Kind::SplicingConditional);
            match form.kind() {
                Kind::List | Kind::Fn if !in_conditional => return self.in_list(depth, begun, out, next_starts_line),
                Kind::Meta if !in_conditional && form.text().starts_with('^') => (depth, begun) = (depth - 1, 1),
                _ => return self.frames[depth].inside.column(out),
            }
        }
        0
    }

    /// `begun` is 1 when the line belongs to the list's latest element, and 0 when it follows it.
    fn in_list(&mut self, depth: usize, begun: usize, out: &str, next_starts_line: bool) -> usize {
        let rule = self.rule_for(depth, begun);
        let frame = &mut self.frames[depth];
        let starts = &mut self.starts[frame.starts.clone()];
        let index = frame.forms - begun;
        let is_body = match rule {
            Rule::Inner { .. } => true,
            Rule::Block(arguments) if index > arguments => {
                starts.get(arguments + 1).map_or(next_starts_line, |first| indentation(out, first.offset).is_some())
            }
            Rule::Block(_) | Rule::Default => false,
        };
        let opens_with_element = starts.first().is_some_and(|first| first.offset == frame.inside.offset);
        if is_body {
            frame.inside.column(out) + 1
        } else if index > 1 {
            starts[usize::from(opens_with_element)].column(out)
        } else {
            let head = elements(frame.form).next().filter(|_| opens_with_element);
            frame.inside.column(out) + usize::from(indents_arguments_by_two(self.options.argument_style, head))
        }
    }

    fn rule_for(&mut self, depth: usize, begun: usize) -> Rule {
        let follows_element = self.frames[depth].starts.len() > begun;
        let mut best = (usize::MAX, Rule::Default);
        for above in 0..=self.options.indents.deepest.min(depth) {
            let rules = self.rules_of(depth - above);
            let forms = self.frames[depth - above].forms;
            for &(rank, rule) in &self.rules[rules] {
                let applies = match rule {
                    Rule::Inner { argument: None, .. } => follows_element,
                    Rule::Inner { argument: Some(index), .. } => follows_element && above > 0 && index + 2 == forms,
                    Rule::Block(_) | Rule::Default => true,
                };
                if applies && rule.depth() == above && rank < best.0 {
                    best = (rank, rule);
                }
            }
        }
        best.1
    }

    fn rules_of(&mut self, depth: usize) -> Range<usize> {
        let Frame { form, rules, .. } = &mut self.frames[depth];
        let look_up = || {
            let Some(symbol) = head_symbol(*form) else { return 0..0 };
            let known = self.rules_by_symbol.entry(symbol).or_insert_with(|| {
                let first = self.rules.len();
                self.rules.extend(self.options.indents.table.matching(symbol, self.names).flatten());
                first..self.rules.len()
            });
            known.clone()
        };
        rules.get_or_insert_with(look_up).clone()
    }
}

fn indents_arguments_by_two(style: ArgumentStyle, head: Option<Node<'_>>) -> bool {
    match style {
        ArgumentStyle::Community => false,
        ArgumentStyle::Cursive => !head
            .is_some_and(|head| matches!(under_meta(head).kind(), Kind::List | Kind::Vector | Kind::Map | Kind::Set)),
        ArgumentStyle::Zprint => head.is_some_and(|head| match head.kind() {
            Kind::Str => !head.text().contains('\n'),
            kind => matches!(kind, Kind::List | Kind::Symbol | Kind::Keyword | Kind::Number | Kind::Char),
        }),
    }
}
