//! One evaluation's record: what it printed and returned, bounded, and how it ended.

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::base::text;

/// The most that one reply shows.
pub const REPLY_BYTES: usize = 10_000;
const REPLY_TAIL_BYTES: usize = 2_500;
/// The daemon keeps this much from the start, and [`KEPT_TAIL_BYTES`] from the end.
const KEPT_HEAD_BYTES: usize = 1 << 20;
const KEPT_TAIL_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    /// Some form threw.
    Failed,
    /// With whether the code is known to have stopped.
    TimedOut {
        stopped: bool,
    },
    Interrupted {
        stopped: bool,
    },
    /// The connection closed first.
    Lost,
}

pub struct Evaluation {
    pub id: i64,
    pub seat: i64,
    /// The seat's label, and the start of the code.
    pub who: String,
    pub code: String,
    pub(super) interrupt: CancellationToken,
    pub(super) finished: CancellationToken,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    head: String,
    dropped: usize,
    tail: String,
    /// What the reply starts with, such as that the code timed out.
    headline: String,
    /// Where in `head` the last value stands.
    value: Option<std::ops::Range<usize>>,
    /// The last value, when `head` had no room for it.
    late_value: Option<String>,
    ending: Option<Ending>,
    /// How much of `head` some reply has covered.
    shown: usize,
    is_ending_shown: bool,
}

impl Record {
    fn push(&mut self, mut addition: &str) {
        if self.tail.is_empty() {
            let fitting = text::head(addition, KEPT_HEAD_BYTES - self.head.len());
            self.head += fitting;
            addition = &addition[fitting.len()..];
        }
        self.tail += addition;
        if self.tail.len() > 2 * KEPT_TAIL_BYTES {
            let kept = String::from(text::tail(&self.tail, KEPT_TAIL_BYTES));
            self.dropped += self.tail.len() - kept.len();
            self.tail = kept;
        }
    }

    fn push_line(&mut self, line: &str) {
        let last = if self.tail.is_empty() { &self.head } else { &self.tail };
        if !last.is_empty() && !last.ends_with('\n') {
            self.push("\n");
        }
        self.push(line);
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
        match self.dropped {
            0 if self.tail.is_empty() => self.head.as_str().into(),
            0 => format!("{}{}", self.head, self.tail).into(),
            dropped => format!("{}\n[{dropped} bytes were not kept]\n{}", self.head, self.tail).into(),
        }
    }
}

impl Evaluation {
    pub(super) fn new(id: i64, seat: i64, who: String, code: &str) -> Self {
        let (interrupt, finished, record) = Default::default();
        Self { id, seat, who, code: text::shorten(code.trim(), 400), interrupt, finished, record }
    }

    pub(super) fn add_output(&self, output: &str) {
        self.record.lock().push(output);
    }

    pub(super) fn add_line(&self, line: &str) {
        let mut record = self.record.lock();
        record.push_line(line);
        record.push("\n");
    }

    /// `after` is what follows the value on its line and below.
    pub(super) fn add_value(&self, value: &str, after: &str) {
        let mut record = self.record.lock();
        record.push_line("=> ");
        let start = record.head.len();
        record.push(value);
        let fits = record.tail.is_empty();
        (record.value, record.late_value) = (fits.then(|| start..start + value.len()), (!fits).then(|| value.into()));
        record.push(after);
    }

    pub(super) fn finish(&self, ending: Ending, headline: String) {
        let mut record = self.record.lock();
        (record.ending, record.headline) = (Some(ending), headline);
        self.finished.cancel();
    }

    /// Code that could not be stopped has ended by itself.
    pub(super) fn finish_late(&self) {
        let mut record = self.record.lock();
        (record.headline, record.is_ending_shown) = ("It ran on after the reply, and has now ended.".into(), false);
    }

    /// `None` while it runs.
    pub fn ending(&self) -> Option<Ending> {
        self.record.lock().ending
    }

    pub fn has_failed(&self) -> bool {
        self.ending().is_some_and(|ending| ending != Ending::Succeeded)
    }

    /// What happened, when the ending is not that the code returned or threw.
    pub fn headline(&self) -> String {
        self.record.lock().headline.clone()
    }

    /// The last value, printed.
    pub fn value(&self) -> Option<String> {
        let record = self.record.lock();
        record.value.clone().map(|range| record.head[range].into()).or_else(|| record.late_value.clone())
    }

    /// What came before the last value: for one form, its output.
    pub fn output(&self) -> String {
        let record = self.record.lock();
        match &record.value {
            Some(value) => record.head[..value.start - "=> ".len()].into(),
            None => record.text().into(),
        }
    }

    pub(super) fn has_overflowed(&self) -> bool {
        self.record.lock().dropped > 0
    }

    pub(super) fn size(&self) -> usize {
        let record = self.record.lock();
        record.head.len() + record.tail.len() + record.late_value.as_ref().map_or(0, String::len)
    }

    /// Whether it still runs, or ended with no reply to say so.
    pub fn is_news(&self) -> bool {
        !self.record.lock().is_ending_shown
    }

    pub fn mark_read(&self) {
        self.record.lock().is_ending_shown = true;
    }

    /// All that no reply has covered, with its middle cut if it is long.
    pub fn unread(&self) -> String {
        let mut record = self.record.lock();
        let (reply, length) = self.render(&record, record.shown);
        (record.shown, record.is_ending_shown) = (length.min(record.head.len()), record.ending.is_some());
        reply
    }

    /// As [`Self::unread`], from the start, and marking nothing as read.
    pub fn summary(&self) -> String {
        self.render(&self.record.lock(), 0).0
    }

    fn render(&self, record: &Record, from: usize) -> (String, usize) {
        let whole = record.text();
        let rest = &whole[from..];
        let body = if rest.len() <= REPLY_BYTES {
            rest.into()
        } else {
            let (head, tail) = (text::head(rest, REPLY_BYTES - REPLY_TAIL_BYTES), text::tail(rest, REPLY_TAIL_BYTES));
            let (cut, offset) = (rest.len() - head.len() - tail.len() + record.dropped, from + head.len());
            let advice = format!("`repl_output` with id {} and offset {offset} reads on", self.id);
            format!("{head} ... RESULT TRUNCATED\n[{cut} bytes cut; {advice}]\n{tail}")
        };
        (format!("{}\n{body}", record.headline).trim_matches('\n').into(), whole.len())
    }

    /// One reply's worth from `offset`, and how to go on.
    pub fn page(&self, offset: usize) -> String {
        let record = self.record.lock();
        let whole = record.text();
        let start = whole.floor_char_boundary(offset);
        let page = text::head(&whole[start..], REPLY_BYTES);
        match whole.len() - start - page.len() {
            0 if page.is_empty() => format!("[Nothing is at offset {offset}: the text has {} bytes]", whole.len()),
            0 => page.trim_end_matches('\n').into(),
            more => format!("{page}\n[{more} more bytes; offset {} reads on]", start + page.len()),
        }
    }
}
