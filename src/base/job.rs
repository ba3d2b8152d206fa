//! Long work: how it is cancelled, how it reports, and how it keeps off the async thread.

use std::any::Any;

use anyhow::Result;
use futures::FutureExt;
use tokio::sync::watch;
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
    // tokio compiles its task machinery anew for each type of closure and of result, so all work is given one type.
    type Work = Box<dyn FnOnce() -> Result<Box<dyn Any + Send>> + Send>;
    let work: Work = Box::new(move || Ok(Box::new(work()?)));
    let outcome = tokio::task::spawn_blocking(work).await??;
    Ok(*outcome.downcast().expect("it is what the work gave"))
}

/// Starts a task that nobody waits for. As with [`blocking`], all such tasks are given one type.
pub fn in_background(task: impl Future + Send + 'static) {
    tokio::spawn(task.map(drop).boxed());
}
