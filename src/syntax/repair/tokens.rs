//! Splits a broken form for the search, into atoms and openers that are certain, and gaps whose closers are in doubt.

use std::ops::Range;

use super::arg_kinds::ArgKind;
use super::indent_style::IndentStyle;
use super::names::{Callee, Names};
use super::regions::Region;
use super::shapes::Part;
use crate::syntax::{Kind, Lexer, Token};

const TAB_WIDTH: i32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// The first four are symbols, by what the text and the table say of them.
    Value,
    Function,
    Macro,
    Unknown,

    Keyword,
    Number,
    Text,
    /// This is `nil`, a boolean or a character.
    Constant,
    List,
    Vector,
    Map,
    Set,
    Lambda,
    /// This could be any one form, such as `~x` or `#?(…)`.
    Opaque,
    /// This could be any number of forms.
    Splice,
}

impl Class {
    pub fn is_symbol(self) -> bool {
        matches!(self, Self::Value | Self::Function | Self::Macro | Self::Unknown)
    }

    pub fn is_collection(self) -> bool {
        matches!(self, Self::List | Self::Vector | Self::Map | Self::Set | Self::Lambda)
    }

    pub fn opener(self) -> char {
        match self {
            Self::Vector => '[',
            Self::Map | Self::Set => '{',
            _ => '(',
        }
    }

    pub fn closer(self) -> u8 {
        match self {
            Self::Vector => b']',
            Self::Map | Self::Set => b'}',
            _ => b')',
        }
    }
}

/// This says what the reader sugar before a token does to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefix {
    None,
    Quote,
    Conditional,
    /// `^meta`, a `#tag`, `&` or the `:-` before a schema is no form of its own, and one must follow.
    Annotation,
    /// This is `#_`, or a schema.
    Discard,
    Other,
}

/// This is an atom or an opener, with its reader sugar.
#[derive(Clone, Copy)]
pub struct FormToken {
    pub start: usize,
    pub end: usize,
    pub class: Class,
    /// This is the kind of collection that it opens.
    pub opens: Option<Class>,
    pub prefix: Prefix,
    pub callee: Callee,
    pub announces: Option<ArgKind>,
    pub line: u32,
    pub starts_line: bool,
    pub column: i32,
    /// This is the column just past an opener.
    pub inside: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    MidLine,
    LineEnd,
    /// The gap is before a form at the left margin, or at the end of the text.
    FormEnd,
}

/// A gap is what lies before a token, or after the last.
pub struct Gap {
    /// The token before the gap ends here.
    pub start: usize,
    /// These are indexes into [`Tokens::closers`].
    pub closers: Range<usize>,
    pub place: Place,
    /// Nothing but its closers keeps two tokens apart.
    pub is_tight: bool,
    pub follows_opener: bool,
    /// It lies in text that is known to be right.
    pub is_certain: bool,
    /// This counts openers less closers in all that follows.
    pub balance_after: i32,
}

#[derive(Default)]
pub struct Tokens {
    pub list: Vec<FormToken>,
    /// There is one gap more than there are tokens.
    pub gaps: Vec<Gap>,
    pub closers: Vec<u8>,
    pub closer_offsets: Vec<usize>,
    /// These kinds of collection are closed more often than opened.
    pub lacking_openers: Vec<Class>,
    pub margin: i32,
    pub indent_style: IndentStyle,
}

/// Gives the column after `text`, which starts at `column`.
pub fn advance(column: i32, text: &str) -> i32 {
    text.chars().fold(column, |column, character| match character {
        '\n' | '\r' | '\u{feff}' => 0,
        '\t' => (column / TAB_WIDTH + 1).saturating_mul(TAB_WIDTH),
        _ => column.saturating_add(1),
    })
}

impl Tokens {
    pub fn read(text: &str, region: &Region, names: &Names<'_>) -> Self {
        let mut all = Self { margin: region.margin, indent_style: region.indent_style, ..Self::default() };
        let base = region.range.start;
        let (mut line, mut column, mut starts_line) = (0, 0, true);
        let mut markers: Option<(usize, i32)> = None;
        for token in lex(text, region) {
            let source = &text[token.range()];
            let next_column = advance(column, source);
            match token.kind {
                Kind::Newline => starts_line |= markers.is_none(),
                Kind::Space | Kind::Comma | Kind::Comment => {}
                Kind::Marker => _ = markers.get_or_insert((token.start, column)),
                Kind::Close => {
                    markers = None;
                    all.closers.push(source.as_bytes()[0]);
                    all.closer_offsets.push(token.start);
                }
                _ => {
                    let (start, column) = markers.take().unwrap_or((token.start, column));
                    let (plain, callee) = classify(token, source, names);
                    let (prefix, class) = apply_sugar(&text[start..token.start], plain);
                    let prefix = match source {
                        "&" | ":-" => Prefix::Annotation,
                        _ if all.list.last().is_some_and(|last| &text[last.start..last.end] == ":-") => Prefix::Discard,
                        _ => prefix,
                    };
                    let ends_form = column <= region.margin && region.indent_style != IndentStyle::Unindented;
                    let line_end = if ends_form { Place::FormEnd } else { Place::LineEnd };
                    all.end_gap(base, start, if starts_line { line_end } else { Place::MidLine });
                    all.list.push(FormToken {
                        start,
                        end: token.end,
                        class,
                        opens: (token.kind == Kind::Open).then_some(plain),
                        prefix,
                        callee,
                        announces: ArgKind::announced_by(source),
                        line,
                        starts_line,
                        column,
                        inside: next_column,
                    });
                    starts_line = false;
                }
            }
            line += u32::from(token.kind == Kind::Newline || source.contains('\n'));
            column = next_column;
        }
        all.end_gap(base, usize::MAX, Place::FormEnd);
        all.count_balances();
        all.lacking_openers =
            [Class::List, Class::Vector, Class::Map].into_iter().filter(|it| all.lacks(*it)).collect();
        all
    }

    /// Allows typos only in the gaps that `part` of the text touches.
    pub fn doubt_only(&mut self, part: &Range<usize>) {
        for (index, gap) in self.gaps.iter_mut().enumerate() {
            let end = self.list.get(index).map_or(usize::MAX, |next| next.start);
            gap.is_certain = gap.start > part.end || end <= part.start;
            // Its writer counted closers there as at the end of a form.
            if (gap.start..=end).contains(&part.end) {
                gap.place = Place::FormEnd;
            }
        }
    }

    fn end_gap(&mut self, base: usize, end: usize, place: Place) {
        let start = self.list.last().map_or(base, |token| token.end);
        let closers = self.gaps.last().map_or(0, |gap| gap.closers.end)..self.closers.len();
        let is_tight = end - start == closers.len();
        let follows_opener = self.list.last().is_some_and(|token| token.opens.is_some());
        self.gaps.push(Gap { start, closers, place, is_tight, follows_opener, is_certain: false, balance_after: 0 });
    }

    fn count_balances(&mut self) {
        for (index, token) in self.list.iter().enumerate().rev() {
            let next = &self.gaps[index + 1];
            let balance = next.balance_after - next.closers.len() as i32 + i32::from(token.opens.is_some());
            self.gaps[index].balance_after = balance;
        }
    }

    pub fn written(&self, gap: &Gap) -> &[u8] {
        &self.closers[gap.closers.clone()]
    }

    fn lacks(&self, class: Class) -> bool {
        let opened = self.list.iter().filter(|token| token.opens.map(Class::closer) == Some(class.closer()));
        self.closers.iter().filter(|&&closer| closer == class.closer()).count() > opened.count()
    }
}

/// A healthy follower is one token of the kind `Root`, so that nothing in it can change.
fn lex(text: &str, region: &Region) -> Vec<Token> {
    let base = region.range.start;
    let mut tokens: Vec<Token> = Vec::new();
    let mut healthy = region.healthy.iter().peekable();
    for token in Lexer::new(&text[region.range.clone()]) {
        let token = Token { start: base + token.start, end: base + token.end, ..token };
        while healthy.next_if(|form| form.end <= token.start).is_some() {}
        match healthy.peek().filter(|form| form.start <= token.start) {
            Some(form) if form.start == token.start => tokens.push(Token { kind: Kind::Root, ..token }),
            Some(_) if !token.kind.is_trivia() => {
                while tokens.pop_if(|last| last.kind != Kind::Root).is_some() {}
                tokens.last_mut().into_iter().for_each(|form| form.end = token.end);
            }
            _ => tokens.push(token),
        }
    }
    tokens
}

fn classify(token: Token, source: &str, names: &Names<'_>) -> (Class, Callee) {
    let class = match (token.kind, source) {
        (Kind::Open, "(") => Class::List,
        (Kind::Open, "[") => Class::Vector,
        (Kind::Open, "{") => Class::Map,
        (Kind::Open, "#{") => Class::Set,
        (Kind::Open, _) => Class::Lambda,
        (Kind::Char, _) | (Kind::Symbol, "nil" | "true" | "false") => Class::Constant,
        (Kind::Symbol, _) => return names.describe(source, token.start),
        (Kind::Keyword, _) => return (Class::Keyword, Callee::of(Part::Keyword.shape())),
        (Kind::Number, _) => Class::Number,
        (Kind::Str | Kind::Regex, _) => Class::Text,
        _ => Class::Opaque,
    };
    (class, Callee::of(Part::Unknown.shape()))
}

fn apply_sugar(markers: &str, class: Class) -> (Prefix, Class) {
    match markers.trim_end() {
        "" => (Prefix::None, class),
        "#?" => (Prefix::Conditional, Class::Opaque),
        "#?@" => (Prefix::Conditional, Class::Splice),
        "#_" => (Prefix::Discard, class),
        "'" => (Prefix::Quote, Class::Opaque),
        "@" => (Prefix::Other, Class::Value),
        "`" if class == Class::List => (Prefix::Other, class),
        sugar if sugar.ends_with(['^', '#']) => (Prefix::Annotation, class),
        sugar if sugar.starts_with("~@") || sugar.starts_with("#_") => (Prefix::Other, Class::Splice),
        sugar if sugar.starts_with("#:") => (Prefix::Other, class),
        _ => (Prefix::Other, Class::Opaque),
    }
}
