//! Long work: how it is cancelled, how it reports, and how it keeps off the async thread.

use anyhow::Result;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

/// The link between a piece of work and whoever waits for it.
#[derive(Clone, Default)]
pub struct Job {
    /// Long work must watch this, since nothing else stops it.
    pub cancel: CancellationToken,
    pub progress: Progress,
}

/// What long work is doing now. Only the latest message is kept.
#[derive(Clone, Default)]
pub struct Progress(watch::Sender<String>);

impl Progress {
    pub fn report(&self, message: impl Into<String>) {
        self.0.send_replace(message.into());
    }

    pub fn subscribe(&self) -> watch::Receiver<String> {
        self.0.subscribe()
    }
}

/// Runs work off the daemon's one async thread, so that it stalls no other client.
/// The work runs to its end even if its caller stops waiting.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    // tokio compiles its task machinery anew for each type of closure, so all work is given one type.
    let work: Box<dyn FnOnce() + Send> = Box::new(move || drop(sender.send(work())));
    tokio::task::spawn_blocking(work).await?;
    outcome.await?
}
