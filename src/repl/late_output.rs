//! The output that came for one session while none of its calls was waiting.

use std::collections::VecDeque;

use super::keeper::ReplDir;
use super::{process_log, stack_traces};
use crate::nrepl::Message;

const KEPT_BYTES: usize = 32 << 10;
const WATCHED_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct LateOutput {
    /// Each piece has the id of the evaluation that printed it, if one did. The oldest comes first.
    pieces: VecDeque<(Option<i64>, String)>,
    pub bytes: usize,
    /// How many bytes were lost that the session has not been told of.
    pub dropped: usize,
    is_announced: bool,
    /// How far the session has read what the REPL's process printed.
    pub process_log: process_log::Cursor,
    /// How far that has been searched for exceptions to tell the session of.
    exception_watch: Option<process_log::Cursor>,
}

impl LateOutput {
    pub(super) fn add(&mut self, message: &Message) {
        let source = message.text("id").and_then(|id| id.parse().ok());
        for output in ["out", "err"].into_iter().filter_map(|key| message.text(key)) {
            match self.pieces.back_mut() {
                Some((last_source, text)) if *last_source == source => *text += output,
                _ => self.pieces.push_back((source, output.into())),
            }
            self.bytes += output.len();
        }
        if self.bytes > 2 * KEPT_BYTES {
            let before = self.bytes;
            self.take(before - KEPT_BYTES);
            self.dropped += before - self.bytes;
        }
    }

    /// What the process printed before a session's first evaluation is no news to it.
    pub fn watch_for_exceptions(&mut self, dir: &ReplDir) {
        if self.exception_watch.is_none() {
            self.exception_watch.insert(process_log::Cursor::default()).read_new(dir, 0);
        }
    }

    /// The first line of the last exception that the process has logged since this was last asked.
    pub fn take_logged_exception(&mut self, dir: &ReplDir) -> Option<String> {
        let new = self.exception_watch.as_mut()?.read_new(dir, WATCHED_BYTES);
        let last = stack_traces::entries(&new).into_iter().rfind(|entry| entry.is_exception)?;
        last.text.lines().next().map(String::from)
    }

    /// Folds the stack traces in what is unread.
    pub fn fold(&mut self) {
        self.pieces.iter_mut().for_each(|(_, text)| *text = stack_traces::fold(text));
        self.bytes = self.texts().map(str::len).sum();
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().map(|(_, text)| text.as_str())
    }

    /// Gives true once for each batch of unread output.
    pub fn take_announcement(&mut self) -> bool {
        self.bytes > 0 && !std::mem::replace(&mut self.is_announced, true)
    }

    /// Removes the oldest pieces, up to about `limit` bytes.
    pub fn take(&mut self, mut limit: usize) -> Vec<(Option<i64>, String)> {
        let mut taken = Vec::new();
        while let Some((source, mut text)) = self.pieces.pop_front_if(|_| limit > 0) {
            let rest = text.split_off(text.ceil_char_boundary(limit));
            if !rest.is_empty() {
                self.pieces.push_front((source, rest));
            }
            limit = limit.saturating_sub(text.len());
            self.bytes -= text.len();
            taken.push((source, text));
        }
        self.is_announced &= self.bytes > 0;
        taken
    }
}
