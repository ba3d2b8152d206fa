//! State that is made on first use and dropped when nobody has asked for it in a while.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// The value, and when it will be dropped.
type Slot<T> = Option<(Arc<T>, Instant)>;

#[derive(Default)]
pub struct DroppedWhenIdle<T>(Arc<Mutex<Slot<T>>>);

impl<T> Clone for DroppedWhenIdle<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default + Send + Sync + 'static> DroppedWhenIdle<T> {
    pub fn is_held(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Needs the daemon's runtime, for its timer.
    pub fn get(&self) -> Arc<T> {
        let mut slot = self.0.lock();
        let (value, deadline) = slot.get_or_insert_with(|| {
            let slot = Arc::downgrade(&self.0);
            super::in_background(async move {
                while let Some(deadline) = slot.upgrade().and_then(|slot| {
                    let mut slot = slot.lock();
                    slot.take_if(|(_, deadline)| *deadline <= Instant::now());
                    slot.as_ref().map(|(_, deadline)| *deadline)
                }) {
                    tokio::time::sleep_until(deadline).await;
                }
            });
            (Arc::default(), Instant::now())
        });
        *deadline = Instant::now() + LIFETIME;
        value.clone()
    }
}
