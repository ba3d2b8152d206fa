//! Splits text into tokens. Every byte belongs to exactly one token.

use std::ops::Range;

/// This says what a token or a tree node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// This is blanks other than line ends, and a leading byte order mark.
    Space,
    Comma,
    /// This is one line end: `\n`, `\r\n` or `\r`.
    Newline,
    /// This is `;` or `#!` up to, but without, the line end.
    Comment,
    /// This is `(`, `[`, `{`, `#(` or `#{`.
    Open,
    Close,
    /// This is reader sugar that applies to what follows, such as `'`, `^`, `#_`, `#?` or `#:ns`.
    Marker,
    /// Symbols include `nil`, `true` and `false`.
    Symbol,
    Keyword,
    /// Numbers include `##Inf` and its kin.
    Number,
    Char,
    Str,
    Regex,
    /// This is text that is no form: an unterminated string, `#<`, or in a tree a stray closer.
    Invalid,

    Root,
    List,
    Vector,
    Map,
    Set,
    /// This is `#(…)`
    Fn,
    Quote,
    SyntaxQuote,
    Unquote,
    UnquoteSplicing,
    Deref,
    /// This is `#'x`
    Var,
    /// This is `#=x`
    Eval,
    /// `^meta form` has two forms.
    Meta,
    /// This is `#_x`
    Discard,
    /// `#tag form` has two forms.
    Tagged,
    /// This is `#?` and its list.
    Conditional,
    /// This is `#?@` and its list.
    SplicingConditional,
    /// This is `#:ns` and its map.
    NamespacedMap,
}

impl Kind {
    /// Trivia are whitespace, commas and comments.
    pub fn is_trivia(self) -> bool {
        matches!(self, Self::Space | Self::Comma | Self::Newline | Self::Comment)
    }

    /// A form is what the reader would return, and so not trivia, punctuation or `#_`.
    pub fn is_form(self) -> bool {
        !self.is_trivia() && !matches!(self, Self::Open | Self::Close | Self::Marker | Self::Discard | Self::Invalid)
    }

    /// A collection is a form between delimiters.
    pub fn is_collection(self) -> bool {
        matches!(self, Self::List | Self::Vector | Self::Map | Self::Set | Self::Fn)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

impl Token {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

#[derive(Clone)]
pub struct Lexer<'s> {
    text: &'s str,
    at: usize,
}

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// These bytes may end a symbol. The last three lead the UTF-8 of every non-ASCII blank.
const MAY_END_ATOM: [bool; 256] = {
    let enders = b" \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f,\";@^`~()[]{}\\\xe1\xe2\xe3";
    let mut table = [false; 256];
    let mut index = 0;
    while index < enders.len() {
        table[enders[index] as usize] = true;
        index += 1;
    }
    table
};

impl<'s> Lexer<'s> {
    pub fn new(text: &'s str) -> Self {
        Self { text, at: 0 }
    }

    fn byte(&self, at: usize) -> Option<u8> {
        self.text.as_bytes().get(at).copied()
    }

    /// Gives the length of the blank at `at`, by Java's definition, which is the reader's.
    #[inline]
    fn blank_len(&self, at: usize) -> usize {
        match self.byte(at) {
            Some(b' ' | b'\t' | 0x0b | 0x0c | 0x1c..=0x1f) => 1,
            Some(0xe1..=0xe3) => match self.text[at..].chars().next() {
                Some('\u{2007}' | '\u{202f}') => 0,
                Some(wide) if wide.is_whitespace() => wide.len_utf8(),
                _ => 0,
            },
            _ => 0,
        }
    }

    #[inline]
    fn blanks_end(&self, mut at: usize) -> usize {
        while let length @ 1.. = self.blank_len(at) {
            at += length;
        }
        at
    }

    #[inline]
    fn atom_end(&self, mut at: usize) -> usize {
        while let Some(byte) = self.byte(at) {
            if MAY_END_ATOM[usize::from(byte)] && (byte.is_ascii() || self.blank_len(at) > 0) {
                break;
            }
            at += 1;
        }
        at
    }

    fn line_end(&self, at: usize) -> usize {
        memchr::memchr2(b'\n', b'\r', &self.text.as_bytes()[at..]).map_or(self.text.len(), |found| at + found)
    }

    fn quoted(&self, kind: Kind, mut at: usize) -> (Kind, usize) {
        let bytes = self.text.as_bytes();
        while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
            if bytes[at + found] == b'"' {
                return (kind, at + found + 1);
            }
            at += found + 2;
        }
        (Kind::Invalid, bytes.len())
    }

    fn character(&self, at: usize) -> (Kind, usize) {
        match self.text[at..].chars().next() {
            Some(first) => (Kind::Char, self.atom_end(at + first.len_utf8())),
            None => (Kind::Invalid, at),
        }
    }

    /// Reads what follows a `#`, which ends just before `at`.
    fn dispatch(&self, at: usize) -> (Kind, usize) {
        match self.byte(at) {
            Some(b'(' | b'{') => (Kind::Open, at + 1),
            Some(b'"') => self.quoted(Kind::Regex, at + 1),
            Some(b'!') => (Kind::Comment, self.line_end(at)),
            Some(b'#') => (Kind::Number, self.atom_end(at + 1)),
            Some(b':') => (Kind::Marker, self.atom_end(at + 1)),
            Some(b'?') if self.byte(at + 1) == Some(b'@') => (Kind::Marker, at + 2),
            Some(b'?' | b'_' | b'\'' | b'=' | b'^') => (Kind::Marker, at + 1),
            Some(b'<') => (Kind::Invalid, at + 1),
            _ => (Kind::Marker, at),
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        let start = self.at;
        let next = start + 1;
        let (kind, end) = match self.byte(start)? {
            b' ' => (Kind::Space, self.blanks_end(next)),
            b'(' | b'[' | b'{' => (Kind::Open, next),
            b')' | b']' | b'}' => (Kind::Close, next),
            b'\r' if self.byte(next) == Some(b'\n') => (Kind::Newline, next + 1),
            b'\n' | b'\r' => (Kind::Newline, next),
            b',' => (Kind::Comma, next),
            b';' => (Kind::Comment, self.line_end(next)),
            b'"' => self.quoted(Kind::Str, next),
            b'\\' => self.character(next),
            b'#' => self.dispatch(next),
            b'~' if self.byte(next) == Some(b'@') => (Kind::Marker, next + 1),
            b'\'' | b'`' | b'~' | b'@' | b'^' => (Kind::Marker, next),
            b':' => (Kind::Keyword, self.atom_end(next)),
            b'0'..=b'9' => (Kind::Number, self.atom_end(next)),
            b'+' | b'-' if self.byte(next).is_some_and(|byte| byte.is_ascii_digit()) => {
                (Kind::Number, self.atom_end(next))
            }
            0xef if start == 0 && self.text.starts_with(BYTE_ORDER_MARK) => (Kind::Space, BYTE_ORDER_MARK.len()),
            _ if self.blank_len(start) > 0 => (Kind::Space, self.blanks_end(start)),
            _ => (Kind::Symbol, self.atom_end(next)),
        };
        self.at = end;
        Some(Token { kind, start, end })
    }
}
