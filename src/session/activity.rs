//! The latest calls of all clients, for a person to look at. They are bounded, and are never written to disk.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Call;
use crate::base::text;
use crate::edit::journal::Receipt;
use crate::repl::profile::Flame;
use crate::repl::{Evaluation, Runtime};
use crate::store::now;

const MAX_ENTRIES: usize = 1000;
const MAX_TEXT_BYTES: usize = 2 << 20;
/// The latest image is kept whatever its size.
const MAX_IMAGE_BYTES: usize = 4 << 20;
const MAX_FLAMES: usize = 8;
const MAX_ARGUMENTS: usize = 16;
const NAME_BYTES: usize = 200;
const ARGUMENT_BYTES: usize = 8 << 10;
const REPLY_BYTES: usize = 16 << 10;

/// What a call did that its reply does not give as data. The code that does it fills this in.
#[derive(Default)]
pub struct Effects {
    /// The name of the REPL that it used.
    pub repl: OnceLock<String>,
    pub evaluation: OnceLock<Weak<Evaluation>>,
    /// This JVM holds the values that the evaluation showed by their shapes.
    pub runtime: OnceLock<Weak<Runtime>>,
    /// Only the latest few calls keep theirs.
    pub flame: Mutex<Option<Arc<Flame>>>,
    pub change: Receipt,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    /// The call has ended, and its evaluation went on.
    Background,
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Serialize)]
pub struct Entry {
    pub id: u64,
    /// This is the log's revision when the entry last changed.
    #[serde(skip)]
    revision: u64,
    started_at: i64,
    ended_at: Option<i64>,
    pub project: String,
    who: String,
    tool: String,
    arguments: Vec<(String, String)>,
    outcome: Outcome,
    reply: String,
    /// A MIME type and bytes.
    #[serde(skip)]
    pub image: Option<Arc<(String, Vec<u8>)>>,
    has_image: bool,
    #[serde(skip)]
    pub effects: Arc<Effects>,
}

#[derive(Default)]
pub struct Activity(Mutex<Log>);

#[derive(Default)]
pub struct Log {
    /// The oldest comes first.
    entries: VecDeque<Entry>,
    revision: u64,
    text_bytes: usize,
}

/// A call that is in the log and has not ended. If this is dropped, its outcome is unknown.
pub struct Recording {
    /// The work must be done with this call, so that its effects are known.
    pub call: Call,
    id: u64,
}

impl Recording {
    pub fn begin(call: &Call, tool: &str, arguments: &Map<String, Value>) -> Self {
        let call = Call { effects: Arc::default(), ..call.clone() };
        let argument = |(name, value): (&String, &Value)| {
            let shorten = |written: &str| text::shorten(written, ARGUMENT_BYTES);
            (text::shorten(name, NAME_BYTES), value.as_str().map_or_else(|| shorten(&value.to_string()), shorten))
        };
        let mut log = call.client.shared.activity.0.lock();
        log.revision += 1;
        let id = log.revision;
        let entry = Entry {
            id,
            revision: id,
            started_at: now(),
            ended_at: None,
            project: call.root().to_string_lossy().into(),
            who: text::shorten(&call.client.label(), NAME_BYTES),
            tool: tool.into(),
            arguments: arguments
                .iter()
                .filter(|(_, value)| !value.is_null())
                .take(MAX_ARGUMENTS)
                .map(argument)
                .collect(),
            outcome: Outcome::Running,
            reply: String::new(),
            image: None,
            has_image: false,
            effects: call.effects.clone(),
        };
        log.text_bytes += entry.text_bytes();
        log.entries.push_back(entry);
        log.trim();
        drop(log);
        Self { call, id }
    }

    pub fn end(self, reply: &str, has_failed: bool, image: Option<&(String, Vec<u8>)>) {
        let mut log = self.call.client.shared.activity.0.lock();
        log.change(self.id, |entry| {
            // The client may have taken its session during the call.
            entry.who = text::shorten(&self.call.client.label(), NAME_BYTES);
            (entry.image, entry.has_image) = (image.cloned().map(Arc::new), image.is_some());
            entry.end(reply, has_failed);
            if entry.evaluation().is_some_and(|evaluation| evaluation.is_running()) {
                (entry.outcome, entry.ended_at) = (Outcome::Background, None);
            }
        });
        if image.is_some() {
            log.trim_images();
        }
        if self.call.effects.flame.lock().is_some() {
            let profiled = log.entries.iter().rev().filter(|entry| entry.effects.flame.lock().is_some());
            profiled.skip(MAX_FLAMES).for_each(|entry| *entry.effects.flame.lock() = None);
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let mut log = self.call.client.shared.activity.0.lock();
        if log.find(self.id).is_some_and(|entry| entry.outcome == Outcome::Running) {
            log.change(self.id, |entry| entry.outcome = Outcome::Unknown);
        }
    }
}

impl Activity {
    /// Brings the log up to date, and lends it. `describe` words a background evaluation that has ended.
    pub fn look<T>(&self, describe: fn(&Evaluation) -> String, look: impl FnOnce(&Log) -> T) -> T {
        let mut log = self.0.lock();
        let in_background = log.entries.iter().filter(|entry| entry.outcome == Outcome::Background);
        for (id, evaluation) in in_background.map(|entry| (entry.id, entry.evaluation())).collect::<Vec<_>>() {
            match evaluation {
                Some(evaluation) if evaluation.is_running() => {}
                Some(ended) => log.change(id, |entry| {
                    entry.end(&describe(&ended), ended.has_failed());
                    // Nothing recorded when it ended.
                    entry.ended_at = None;
                }),
                None => log.change(id, |entry| entry.outcome = Outcome::Unknown),
            }
        }
        look(&log)
    }
}

impl Log {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn changed_after(&self, revision: u64) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.revision > revision)
    }

    pub fn find(&self, id: u64) -> Option<&Entry> {
        self.position(id).map(|position| &self.entries[position])
    }

    fn position(&self, id: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&id, |entry| entry.id).ok()
    }

    fn change(&mut self, id: u64, change: impl FnOnce(&mut Entry)) {
        let Some(position) = self.position(id) else { return };
        let entry = &mut self.entries[position];
        self.text_bytes -= entry.text_bytes();
        change(entry);
        self.text_bytes += entry.text_bytes();
        self.revision += 1;
        entry.revision = self.revision;
        self.trim();
    }

    /// The entry that ended first goes first, and those that still run go last.
    fn trim(&mut self) {
        while self.entries.len() > MAX_ENTRIES || self.text_bytes > MAX_TEXT_BYTES {
            let Some(gone) = self.entries.remove(self.first_ended().unwrap_or(0)) else { return };
            self.text_bytes -= gone.text_bytes();
        }
    }

    /// An entry's revision is never below its id, so the search can stop early, and usually does at the second.
    fn first_ended(&self) -> Option<usize> {
        let mut first: Option<(u64, usize)> = None;
        for (position, entry) in self.entries.iter().enumerate() {
            match first {
                Some((revision, _)) if revision < entry.id => break,
                Some((revision, _)) if revision < entry.revision => {}
                _ if entry.is_running() => {}
                _ => first = Some((entry.revision, position)),
            }
        }
        first.map(|(_, position)| position)
    }

    fn trim_images(&mut self) {
        let mut total = 0;
        for entry in self.entries.iter_mut().rev() {
            let (is_latest, size) = (total == 0, entry.image.as_ref().map_or(0, |image| image.1.len()));
            total += size;
            entry.image.take_if(|_| !is_latest && total > MAX_IMAGE_BYTES);
        }
    }
}

impl Entry {
    /// This is `None` once the REPL's history has let it go.
    pub fn evaluation(&self) -> Option<Arc<Evaluation>> {
        self.effects.evaluation.get()?.upgrade()
    }

    fn is_running(&self) -> bool {
        match self.outcome {
            Outcome::Running => true,
            Outcome::Background => self.evaluation().is_some_and(|evaluation| evaluation.is_running()),
            Outcome::Succeeded | Outcome::Failed | Outcome::Unknown => false,
        }
    }

    fn end(&mut self, reply: &str, has_failed: bool) {
        self.outcome = if has_failed { Outcome::Failed } else { Outcome::Succeeded };
        (self.reply, self.ended_at) = (text::shorten(reply, REPLY_BYTES), Some(now()));
    }

    fn text_bytes(&self) -> usize {
        self.reply.len() + self.arguments.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
    }
}
