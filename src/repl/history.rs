//! What a REPL has lately evaluated, and the output that came when nobody was waiting. All of it is bounded.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::broadcast;

use super::{Evaluation, LateOutput};

const KEPT_EVALUATIONS: usize = 100;
/// Results that nobody has read outlast others, up to this many.
const MAX_EVALUATIONS: usize = 300;
const KEPT_BYTES: usize = 8 << 20;
/// An evaluation this small cannot matter to [`KEPT_BYTES`].
const SMALL_BYTES: usize = 4 << 10;

pub struct History {
    evaluations: Mutex<VecDeque<Arc<Evaluation>>>,
    /// The keys are sessions.
    late: Mutex<HashMap<i64, Arc<Mutex<LateOutput>>>>,
    /// Each evaluation is sent here as it starts, and again as it ends.
    events: broadcast::Sender<(Arc<Evaluation>, bool)>,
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

    /// The oldest comes first.
    pub fn evaluations(&self) -> Vec<Arc<Evaluation>> {
        self.evaluations.lock().iter().cloned().collect()
    }

    pub fn running(&self) -> Vec<Arc<Evaluation>> {
        self.evaluations.lock().iter().filter(|kept| kept.is_running()).cloned().collect()
    }

    /// Gives each evaluation with whether it has ended.
    pub fn follow(&self) -> broadcast::Receiver<(Arc<Evaluation>, bool)> {
        self.events.subscribe()
    }

    pub fn late_output(&self, session: i64) -> Arc<Mutex<LateOutput>> {
        self.late.lock().entry(session).or_default().clone()
    }

    pub(super) fn forget(&self, session: i64) {
        self.late.lock().remove(&session);
    }
}

/// Removes the oldest evaluation that has been read; failing that, if it must, the oldest that has ended.
fn evict(evaluations: &mut VecDeque<Arc<Evaluation>>, must: bool) -> Option<Arc<Evaluation>> {
    let read = evaluations.iter().position(|kept| !kept.is_unread());
    evaluations.remove(read.or_else(|| evaluations.iter().position(|kept| must && !kept.is_running()))?)
}
