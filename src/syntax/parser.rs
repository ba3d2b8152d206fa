//! Builds the tree from tokens, without recursion. It cannot fail.

use super::tree::NodeData;
use super::{ErrorKind, Kind, Lexer, SyntaxError, Token, Tree};

/// No tree is deeper, so code that walks one may recurse.
pub const MAX_DEPTH: usize = 512;
const MAX_ERRORS: usize = 100;
/// Keeps offsets and node counts within 32 bits.
const MAX_TEXT: usize = (1 << 31) - 1;

pub fn parse(text: &str) -> Tree<'_> {
    read::<true>(text)
}

/// Gives what [`parse`] would find wrong. A tree is several times the size of its text, and this keeps none.
pub fn errors(text: &str) -> Vec<SyntaxError> {
    read::<false>(text).errors
}

/// Gives the first error, placed and in words.
pub fn first_error(text: &str) -> Option<String> {
    read::<false>(text).first_error()
}

fn read<const KEEPS_FORMS: bool>(text: &str) -> Tree<'_> {
    let readable = if text.len() > MAX_TEXT { "" } else { text };
    let nodes = Vec::with_capacity(if KEEPS_FORMS { readable.len() / 3 + 4 } else { 0 });
    let mut parser = Parser { tree: Tree { text: readable, nodes, errors: Vec::new() }, open: Vec::new(), parent: 0 };
    parser.add(Kind::Root, 0, readable.len());
    if text.len() > MAX_TEXT {
        parser.error(ErrorKind::TooLarge, 0);
    }
    parser.run::<KEEPS_FORMS>();
    parser.tree
}

/// Gives the tree of a text that has no errors, or else the first of them in words.
pub fn parse_whole(text: &str) -> Result<Tree<'_>, String> {
    let tree = parse(text);
    tree.first_error().map_or(Ok(tree), Err)
}

#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    Closer(u8),
    Forms(u8),
}

struct Parser<'s> {
    tree: Tree<'s>,
    /// This holds what each unfinished node awaits, outermost first.
    open: Vec<Awaits>,
    /// This is the innermost unfinished node.
    parent: u32,
}

impl Parser<'_> {
    fn run<const KEEPS_FORMS: bool>(&mut self) {
        let text = self.tree.text;
        for token in Lexer::new(text) {
            if !KEEPS_FORMS && self.open.is_empty() {
                self.tree.nodes.truncate(1);
            }
            match token.kind {
                Kind::Open | Kind::Marker if self.open.len() == MAX_DEPTH => {
                    self.error(ErrorKind::TooDeep, token.start);
                    self.add(Kind::Invalid, token.start, text.len());
                    break;
                }
                Kind::Open | Kind::Marker => self.begin(token),
                Kind::Close => self.close(token),
                Kind::Invalid => {
                    let quoted = text[token.range()].trim_start_matches('#').starts_with('"');
                    let kind = if quoted { ErrorKind::UnterminatedString } else { ErrorKind::Unreadable };
                    self.error(kind, token.start);
                    self.add(Kind::Invalid, token.start, token.end);
                }
                kind => {
                    self.add(kind, token.start, token.end);
                    if !kind.is_trivia() {
                        self.form_ended(token.end);
                    }
                }
            }
        }
        while let Some(&awaits) = self.open.last() {
            match awaits {
                Awaits::Closer(_) => self.error(ErrorKind::Unclosed, self.opener()),
                Awaits::Forms(_) => self.error(ErrorKind::MissingForm, self.parent_start()),
            }
            self.abandon(text.len());
        }
        self.tree.nodes[0].after = self.tree.nodes.len() as u32;
    }

    #[inline]
    fn add(&mut self, kind: Kind, start: usize, end: usize) {
        let after = self.tree.nodes.len() as u32 + 1;
        self.tree.nodes.push(NodeData { kind, start: start as u32, end: end as u32, parent: self.parent, after });
    }

    fn error(&mut self, kind: ErrorKind, offset: usize) {
        if self.tree.errors.len() < MAX_ERRORS {
            self.tree.errors.push(SyntaxError { kind, offset });
        }
    }

    fn parent_start(&self) -> usize {
        self.tree.nodes[self.parent as usize].start as usize
    }

    /// Gives the offset of the last byte of the innermost node's first token.
    fn opener(&self) -> usize {
        self.tree.nodes[self.parent as usize + 1].end as usize - 1
    }

    #[inline]
    fn begin(&mut self, token: Token) {
        let (kind, awaits) = match &self.tree.text.as_bytes()[token.range()] {
            b"(" => (Kind::List, Awaits::Closer(b')')),
            b"[" => (Kind::Vector, Awaits::Closer(b']')),
            b"{" => (Kind::Map, Awaits::Closer(b'}')),
            b"#(" => (Kind::Fn, Awaits::Closer(b')')),
            b"#{" => (Kind::Set, Awaits::Closer(b'}')),
            b"^" | b"#^" => (Kind::Meta, Awaits::Forms(2)),
            b"#" => (Kind::Tagged, Awaits::Forms(2)),
            b"'" => (Kind::Quote, Awaits::Forms(1)),
            b"`" => (Kind::SyntaxQuote, Awaits::Forms(1)),
            b"~" => (Kind::Unquote, Awaits::Forms(1)),
            b"~@" => (Kind::UnquoteSplicing, Awaits::Forms(1)),
            b"@" => (Kind::Deref, Awaits::Forms(1)),
            b"#'" => (Kind::Var, Awaits::Forms(1)),
            b"#=" => (Kind::Eval, Awaits::Forms(1)),
            b"#_" => (Kind::Discard, Awaits::Forms(1)),
            b"#?" => (Kind::Conditional, Awaits::Forms(1)),
            b"#?@" => (Kind::SplicingConditional, Awaits::Forms(1)),
            _ => (Kind::NamespacedMap, Awaits::Forms(1)),
        };
        self.add(kind, token.start, token.end);
        self.parent = self.tree.nodes.len() as u32 - 1;
        self.open.push(awaits);
        self.add(token.kind, token.start, token.end);
    }

    #[inline]
    fn finish(&mut self, end: usize) -> Kind {
        let after = self.tree.nodes.len() as u32;
        let data = &mut self.tree.nodes[self.parent as usize];
        data.end = end as u32;
        data.after = after;
        self.parent = data.parent;
        self.open.pop();
        data.kind
    }

    /// Ends a node that has had its error. The prefixes around it have their form, so they add none.
    fn abandon(&mut self, end: usize) {
        if self.finish(end) != Kind::Discard {
            self.form_ended(end);
        }
    }

    /// Finishes each prefix that this form completes. A discarded form completes no other.
    #[inline]
    fn form_ended(&mut self, end: usize) {
        while let Some(Awaits::Forms(missing)) = self.open.last_mut() {
            *missing -= 1;
            if *missing > 0 || self.finish(end) == Kind::Discard {
                break;
            }
        }
    }

    #[inline]
    fn close(&mut self, token: Token) {
        let wanted = Awaits::Closer(self.tree.text.as_bytes()[token.start]);
        if self.open.last() != Some(&wanted) && !self.recover(token, wanted) {
            return self.add(Kind::Invalid, token.start, token.end);
        }
        self.add(Kind::Close, token.start, token.end);
        self.finish(token.end);
        self.form_ended(token.end);
    }

    /// Reports an unexpected closer, and ends the nodes inside the one it closes, if there is one.
    #[cold]
    fn recover(&mut self, token: Token, wanted: Awaits) -> bool {
        let closes_outer = self.open.contains(&wanted);
        loop {
            match self.open.last() {
                Some(&awaits) if awaits == wanted => return true,
                Some(Awaits::Forms(_)) => self.error(ErrorKind::MissingForm, self.parent_start()),
                Some(Awaits::Closer(_)) => {
                    self.error(ErrorKind::Mismatched(self.opener()), token.start);
                    if !closes_outer {
                        return false;
                    }
                }
                None => {
                    self.error(ErrorKind::Stray, token.start);
                    return false;
                }
            }
            self.abandon(token.start);
        }
    }
}
