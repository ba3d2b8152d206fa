//! Compiles clients' regular expressions, and searches a file's lines with one.
//!
//! ripgrep's engine serves where it can. Look-around and back-references, which Java has, take a slower one.

use std::io::{self, Read};
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use grep_matcher::{Match, Matcher, NoCaptures};
use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use regex::{Captures, Regex};

const MAX_PATTERN_BYTES: usize = 10_000;
const READ_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 64 << 20;

/// Compiles a pattern for matching whole texts.
pub fn regex(pattern: &str, ignores_case: bool) -> Result<fancy_regex::Regex> {
    let built = fancy_regex::RegexBuilder::new(&unquoted(pattern)?).case_insensitive(ignores_case).build();
    built.map_err(|error| {
        let shown = crate::base::text::shorten(pattern, 200);
        anyhow!("`{shown}` is not a valid regex: {error}. Put a backslash before a literal ( [ {{ * + or ?.")
    })
}

/// Spells out Java's `\Q…\E`.
fn unquoted(pattern: &str) -> Result<String> {
    ensure!(pattern.len() <= MAX_PATTERN_BYTES, "A pattern may have at most {MAX_PATTERN_BYTES} bytes.");
    // Other escapes are matched too, so that `\\Q` starts no quotation.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\\Q(.*?)(?:\\E|$)|\\.").expect("it is valid"));
    let spell = |escape: &Captures<'_>| escape.get(1).map_or(escape[0].into(), |quoted| regex::escape(quoted.as_str()));
    Ok(ESCAPE.replace_all(pattern, spell).into())
}

#[derive(Clone)]
enum Engine {
    Fast(RegexMatcher),
    Backtracking(Backtracking),
}

/// Each thread needs a clone of its own.
#[derive(Clone)]
pub struct LineSearch {
    engine: Engine,
    counting: Searcher,
    probing: Searcher,
}

pub struct Line<'l> {
    /// Lines count from 1.
    pub number: u64,
    pub text: &'l str,
    /// This is false for a line of context.
    pub is_match: bool,
}

impl LineSearch {
    pub fn new(pattern: &str, ignores_case: bool, context: usize) -> Result<Self> {
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(ignores_case).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        let engine = match builder.build(&unquoted(pattern)?) {
            Ok(matcher) => Engine::Fast(matcher),
            Err(error) => {
                let spans_lines = matches!(error.kind(), ErrorKind::NotAllowed(_));
                ensure!(!spans_lines, "A pattern is matched against one line at a time, so it cannot hold a line end.");
                Engine::Backtracking(Backtracking(regex(pattern, ignores_case)?))
            }
        };
        let mut searcher = SearcherBuilder::new();
        searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES));
        let probing = searcher.line_number(false).build();
        let counting = searcher.line_number(true).before_context(context).after_context(context).build();
        Ok(Self { engine, counting, probing })
    }

    pub fn is_in(&mut self, source: impl Read) -> io::Result<bool> {
        let mut found = false;
        // Buffered, the peek for a byte order mark costs no system call of its own.
        let mut source = io::BufReader::with_capacity(READ_BYTES, source);
        self.engine.search(&mut self.probing, &mut source, &mut |_| {
            found = true;
            false
        })?;
        Ok(found)
    }

    /// Calls `visit` for each line that matches or is context, until it answers false.
    pub fn lines(&mut self, mut source: impl Read, mut visit: impl FnMut(Line<'_>) -> bool) -> io::Result<()> {
        self.engine.search(&mut self.counting, &mut source, &mut visit)
    }
}

impl Engine {
    fn search(
        &self,
        searcher: &mut Searcher,
        source: &mut dyn Read,
        visit: &mut dyn FnMut(Line<'_>) -> bool,
    ) -> io::Result<()> {
        match self {
            Self::Fast(matcher) => searcher.search_reader(matcher, source, Visitor(visit)),
            Self::Backtracking(matcher) => searcher.search_reader(matcher, source, Visitor(visit)),
        }
    }
}

#[derive(Clone)]
struct Backtracking(fancy_regex::Regex);

/// It names no line terminator, so the searcher gives it one line at a time.
impl Matcher for Backtracking {
    type Captures = NoCaptures;
    type Error = fancy_regex::Error;

    fn find_at(&self, line: &[u8], at: usize) -> Result<Option<Match>, Self::Error> {
        Ok(self
            .0
            .is_match(String::from_utf8_lossy(&line[at..]).trim_end_matches('\r'))?
            .then(|| Match::new(at, line.len())))
    }

    fn new_captures(&self) -> Result<NoCaptures, Self::Error> {
        Ok(NoCaptures::new())
    }
}

struct Visitor<'v>(&'v mut dyn FnMut(Line<'_>) -> bool);

impl Visitor<'_> {
    fn visit(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) -> io::Result<bool> {
        let text = String::from_utf8_lossy(bytes);
        Ok((self.0)(Line { number: number.unwrap_or(0), text: text.trim_end_matches(['\r', '\n']), is_match }))
    }
}

impl Sink for Visitor<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        self.visit(line.line_number(), line.bytes(), true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        self.visit(line.line_number(), line.bytes(), false)
    }
}
