//! What a REPL has lately evaluated, and the output that came when nobody was waiting. All of it is bounded.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::broadcast;

use super::{Evaluation, process_log};
use crate::base::text;
use crate::nrepl::Message;

const KEPT_EVALUATIONS: usize = 100;
/// Results that nobody has read outlast others, up to this many.
const MAX_EVALUATIONS: usize = 300;
const KEPT_BYTES: usize = 8 << 20;
/// An evaluation this small cannot matter to [`KEPT_BYTES`].
const SMALL_BYTES: usize = 4 << 10;
const LATE_BYTES: usize = 32 << 10;

pub struct History {
    evaluations: Mutex<VecDeque<Arc<Evaluation>>>,
    late: Mutex<HashMap<i64, Arc<Mutex<Late>>>>,
    /// Each evaluation as it starts, and again as it ends.
    events: broadcast::Sender<(Arc<Evaluation>, bool)>,
}

/// One seat's unread output.
#[derive(Default)]
pub struct Late {
    text: String,
    dropped: usize,
    /// The request id of the last addition.
    source: Option<String>,
    is_announced: bool,
    pub process_log: process_log::Cursor,
}

impl Default for History {
    fn default() -> Self {
        Self { evaluations: Mutex::default(), late: Mutex::default(), events: broadcast::Sender::new(16) }
    }
}

impl History {
    pub(super) fn began(&self, evaluation: &Arc<Evaluation>) {
        let mut evaluations = self.evaluations.lock();
        if evaluations.len() >= KEPT_EVALUATIONS {
            let must_evict = evaluations.len() >= MAX_EVALUATIONS;
            evict(&mut evaluations, must_evict);
        }
        evaluations.push_back(evaluation.clone());
        let _ = self.events.send((evaluation.clone(), false));
    }

    pub(super) fn ended(&self, evaluation: &Arc<Evaluation>) {
        if evaluation.size() > SMALL_BYTES {
            let mut evaluations = self.evaluations.lock();
            let mut total: usize = evaluations.iter().map(|kept| kept.size()).sum();
            while total > KEPT_BYTES + evaluation.size()
                && let Some(evicted) = evict(&mut evaluations, true)
            {
                total -= evicted.size();
            }
        }
        let _ = self.events.send((evaluation.clone(), true));
    }

    /// Oldest first.
    pub fn evaluations(&self) -> Vec<Arc<Evaluation>> {
        self.evaluations.lock().iter().cloned().collect()
    }

    pub fn running(&self) -> Vec<Arc<Evaluation>> {
        self.evaluations.lock().iter().filter(|kept| kept.ending().is_none()).cloned().collect()
    }

    /// Gives each evaluation with whether it has ended.
    pub fn follow(&self) -> broadcast::Receiver<(Arc<Evaluation>, bool)> {
        self.events.subscribe()
    }

    pub fn late_output(&self, seat: i64) -> Arc<Mutex<Late>> {
        self.late.lock().entry(seat).or_default().clone()
    }

    pub(super) fn forget(&self, seat: i64) {
        self.late.lock().remove(&seat);
    }
}

/// Removes the oldest evaluation that has been read; failing that, if it must, the oldest that has ended.
fn evict(evaluations: &mut VecDeque<Arc<Evaluation>>, must: bool) -> Option<Arc<Evaluation>> {
    let read = evaluations.iter().position(|kept| !kept.is_news());
    evaluations.remove(read.or_else(|| evaluations.iter().position(|kept| must && kept.ending().is_some()))?)
}

impl Late {
    pub(super) fn add(&mut self, message: &Message) {
        for output in ["out", "err"].into_iter().filter_map(|key| message.text(key)) {
            let source = message.text("id").filter(|id| id.parse::<i64>().is_ok()).unwrap_or_default();
            if self.source.as_deref() != Some(source) {
                let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
                self.text += &match source {
                    "" => format!("{gap}[Output of no evaluation]\n"),
                    id => format!("{gap}[Late output of evaluation {id}]\n"),
                };
                self.source = Some(source.into());
            }
            self.text += output;
        }
        if self.text.len() > 2 * LATE_BYTES {
            self.keep_last(LATE_BYTES);
        }
    }

    fn keep_last(&mut self, limit: usize) {
        let kept = String::from(text::tail(&self.text, limit));
        self.dropped += self.text.len() - kept.len();
        self.text = kept;
    }

    /// True once for each batch of unread output.
    pub fn announce(&mut self) -> bool {
        !self.text.is_empty() && !std::mem::replace(&mut self.is_announced, true)
    }

    /// The oldest `limit` bytes that are kept, and how to get the rest.
    pub fn take(&mut self, limit: usize) -> String {
        let page: String = self.text.drain(..self.text.floor_char_boundary(limit)).collect();
        let lost = match std::mem::take(&mut self.dropped) {
            0 => String::new(),
            dropped => format!("[{dropped} earlier bytes of late output were not kept]\n"),
        };
        if self.text.is_empty() {
            (self.source, self.is_announced) = (None, false);
            return lost + &page;
        }
        format!("{lost}{page}\n[{} more bytes; call again]", self.text.len())
    }
}
