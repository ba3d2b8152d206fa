//! Whether the client of an HTTP session is still there.
//!
//! Editors rarely end their session when they quit, but their event stream closes. So a client counts as gone from
//! the moment that its last stream closes until its next request.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Presences(Mutex<HashMap<String, Weak<Presence>>>);

/// Whatever serves the HTTP session holds this. Once nothing does, its client is gone.
#[derive(Default)]
pub struct Presence(Mutex<State>);

#[derive(Default)]
struct State {
    open_streams: usize,
    has_left: bool,
}

struct OpenStream(Arc<Presence>);

impl Presences {
    /// Notes a request of the HTTP session.
    pub fn arrive(&self, id: &str) -> Arc<Presence> {
        let mut all = self.0.lock();
        let presence = all.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let new = Arc::default();
            all.retain(|_, other| other.strong_count() > 0);
            all.insert(id.into(), Arc::downgrade(&new));
            new
        });
        presence.0.lock().has_left = false;
        presence
    }

    /// The stream counts as open until the result is dropped.
    pub fn open_stream(&self, id: &str) -> impl Send + use<> {
        let presence = self.arrive(id);
        presence.0.lock().open_streams += 1;
        OpenStream(presence)
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.0.lock().get(id).and_then(Weak::upgrade).is_some_and(|presence| !presence.0.lock().has_left)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.open_streams -= 1;
        state.has_left = state.open_streams == 0;
    }
}
