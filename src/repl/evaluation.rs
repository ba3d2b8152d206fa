//! One evaluation's record: its events, bounded, and how it ended. Looking at it changes nothing.

use std::collections::VecDeque;

use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::{Ending, Event, Mode, User};
use crate::base::text;

/// The daemon keeps this much from the start, and [`KEPT_TAIL_BYTES`] from the end.
const KEPT_HEAD_BYTES: usize = 1 << 20;
const KEPT_TAIL_BYTES: usize = 16 << 10;
/// An event counts for at least this much, so that a flood of empty values is bounded too.
const MIN_EVENT_BYTES: usize = 32;
const KEPT_CODE_BYTES: usize = 400;

pub struct Evaluation {
    pub id: i64,
    pub session: i64,
    /// This is the session's label.
    pub who: String,
    /// This is only the start of the code.
    pub code: String,
    pub(super) interrupt: CancellationToken,
    pub(super) finished: CancellationToken,
    transcript: Mutex<Transcript>,
}

#[derive(Default)]
pub struct Transcript {
    /// The first events. These are only ever added to.
    pub head: Vec<Event>,
    /// How many bytes were left out between the head and the tail.
    pub dropped: usize,
    pub tail: VecDeque<Event>,
    head_bytes: usize,
    tail_bytes: usize,
    /// This is `None` while the code runs.
    pub ending: Option<Ending>,
    /// This is the mode in which the last form was sent.
    pub mode: Mode,
    /// Code that could not be stopped has since ended by itself.
    pub has_ended_late: bool,
    /// How far the session that sent the code has read. Any other reader keeps its own place.
    pub read_offset: usize,
    pub is_ending_read: bool,
    /// This is the last value that was an image.
    pub image: Option<Image>,
    /// These are the frames that the code was in when its time ran out, innermost first.
    pub whereabouts: Vec<String>,
}

#[derive(Clone)]
pub struct Image {
    pub mime_type: String,
    pub bytes: Vec<u8>,
}

impl Transcript {
    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.head.iter().chain(&self.tail)
    }

    pub(super) fn push(&mut self, event: Event) {
        if self.tail.is_empty() && self.head_bytes < KEPT_HEAD_BYTES {
            self.head_bytes += size(&event);
            return self.head.push(event);
        }
        self.tail_bytes += size(&event);
        self.tail.push_back(event);
        while let Some(oldest) = self.tail.pop_front_if(|oldest| self.tail_bytes - size(oldest) >= KEPT_TAIL_BYTES) {
            self.tail_bytes -= size(&oldest);
            self.dropped += text_of(&oldest).len();
        }
    }
}

fn text_of(event: &Event) -> &str {
    match event {
        Event::Out(text) | Event::Err(text) | Event::Value { printed: text, .. } => text,
        Event::SilentError(Some(text)) | Event::MissingNamespace { ns: text, .. } => text,
        Event::SilentError(None) | Event::Notice(_) => "",
    }
}

fn size(event: &Event) -> usize {
    text_of(event).len().max(MIN_EVENT_BYTES)
}

impl Evaluation {
    pub(super) fn new(id: i64, user: &User, code: &str) -> Self {
        Self {
            id,
            session: user.session,
            who: user.label.clone(),
            code: text::shorten(code.trim(), KEPT_CODE_BYTES),
            interrupt: CancellationToken::new(),
            finished: CancellationToken::new(),
            transcript: Mutex::default(),
        }
    }

    pub(super) fn finish(&self, ending: Ending) {
        self.transcript().ending = Some(ending);
        self.finished.cancel();
    }

    /// The evaluation's other methods wait for this guard.
    pub fn transcript(&self) -> MutexGuard<'_, Transcript> {
        self.transcript.lock()
    }

    pub fn ending(&self) -> Option<Ending> {
        self.transcript().ending.clone()
    }

    pub fn is_running(&self) -> bool {
        !self.finished.is_cancelled()
    }

    pub fn has_failed(&self) -> bool {
        self.ending().is_some_and(|ending| ending != Ending::Succeeded)
    }

    /// The last value, as it was printed.
    pub fn value(&self) -> Option<String> {
        self.transcript().events().rev().find_map(|event| match event {
            Event::Value { printed, .. } => Some(printed.clone()),
            _ => None,
        })
    }

    pub(super) fn size(&self) -> usize {
        let transcript = self.transcript();
        transcript.head_bytes + transcript.tail_bytes + transcript.image.as_ref().map_or(0, |image| image.bytes.len())
    }

    /// Whether it still runs, or has ended with no reply to say so.
    pub fn is_unread(&self) -> bool {
        !self.transcript().is_ending_read
    }

    pub fn mark_read(&self) {
        self.transcript().is_ending_read = true;
    }
}
