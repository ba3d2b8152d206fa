//! Tells a client when its lists, or the resources that it subscribed to, have changed.
//!
//! Watches only prompt a look. What is sent depends on comparing what the client would now be given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;
use rmcp::model::{Notification, ResourceUpdatedNotificationParam, ServerNotification, SubscriptionFilter};
use rmcp::service::SubscriptionContext;
use rmcp::{Peer, RoleServer};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use xxhash_rust::xxh3::xxh3_64;

use super::{prompts, tool_calls};
use crate::base::blocking;
use crate::fs::Watch;
use crate::session::{Binding, Client};
use crate::tools::resources::{self, Resource};

/// Editors save in several steps.
const SETTLING_TIME: Duration = Duration::from_millis(40);
const MAX_SUBSCRIPTIONS: usize = 256;

/// A hash of each list, in the order of [`list_changes`].
type Lists = [u64; 3];

/// What one client is subscribed to, with hashes of each resource's files when the client last heard of it.
#[derive(Default)]
struct Subscriptions {
    versions: Mutex<BTreeMap<String, Vec<Option<u64>>>>,
    wake: Arc<Notify>,
}

/// Serves a client that opened with `initialize`, for as long as its connection or HTTP session lasts.
#[derive(Default)]
pub struct Announcer {
    subscriptions: Arc<Subscriptions>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Announcer {
    pub async fn serve(&self, binding: &Binding, peer: &Peer<RoleServer>) {
        if self.task.get().is_none() {
            let (clients, subscriptions, peer) = (binding.clients(), self.subscriptions.clone(), peer.clone());
            let lists = lists(binding.current()).await;
            let following =
                async move { follow(clients, lists, &subscriptions, |it| peer.send_notification(it)).await };
            self.task.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(following)));
        }
    }

    pub async fn subscribe(&self, client: &Arc<Client>, uri: String) -> Result<()> {
        let version = version(client, &uri, None).await;
        let mut versions = self.subscriptions.versions.lock();
        anyhow::ensure!(versions.len() < MAX_SUBSCRIPTIONS, "A client may have {MAX_SUBSCRIPTIONS} subscriptions.");
        versions.insert(uri, version);
        self.subscriptions.wake.notify_one();
        Ok(())
    }

    pub fn unsubscribe(&self, uri: &str) {
        self.subscriptions.versions.lock().remove(uri);
    }
}

fn list_changes() -> [ServerNotification; 3] {
    [
        ServerNotification::ToolListChangedNotification(Default::default()),
        ServerNotification::PromptListChangedNotification(Default::default()),
        ServerNotification::ResourceListChangedNotification(Default::default()),
    ]
}

pub async fn announce_new_lists(peer: &Peer<RoleServer>) {
    for change in list_changes() {
        let _ = peer.send_notification(change).await;
    }
}

pub fn accepted(requested: &SubscriptionFilter) -> SubscriptionFilter {
    let mut accepted = requested.clone();
    accepted.resource_subscriptions.iter_mut().for_each(|uris| uris.truncate(MAX_SUBSCRIPTIONS));
    accepted
}

/// Serves `subscriptions/listen`, until it is dropped.
pub async fn listen(binding: &Binding, context: &SubscriptionContext, accepted_at: SystemTime) {
    let (clients, Some(client)) = (binding.clients(), binding.current()) else { return };
    // The client was told that we listen before we looked, so a file changed since then counts as a change.
    // The clock that stamps files runs a little behind.
    let since = accepted_at - SETTLING_TIME;
    // The files are looked at after the lists are made, so that no change falls between the two.
    let (lists, files) = (lists(Some(client.clone())).await, client.config_source().files());
    let is_config_fresh = blocking(move || Ok(files.iter().any(|file| has_changed_since(file, since)))).await;
    let lists = if matches!(is_config_fresh, Ok(false)) { lists } else { Lists::default() };
    let subscriptions = Subscriptions::default();
    for uri in context.accepted().resource_subscriptions.iter().flatten() {
        let version = version(&client, uri, Some(since)).await;
        subscriptions.versions.lock().insert(uri.clone(), version);
    }
    drop(client);
    // The sink refuses the kinds that the client did not ask for.
    follow(clients, lists, &subscriptions, |change| context.sink().send(change)).await;
}

async fn follow<Sent: Future>(
    mut clients: watch::Receiver<Option<Arc<Client>>>,
    mut known: Lists,
    subscriptions: &Subscriptions,
    announce: impl Fn(ServerNotification) -> Sent,
) {
    let mut _watch = None;
    loop {
        // At first, this also keeps the work out of the client's opening requests.
        tokio::time::sleep(SETTLING_TIME).await;
        if clients.has_changed().unwrap_or(false) {
            // In another project, the same names stand for other things.
            known = Lists::default();
        }
        let Some(client) = clients.wait_for(Option::is_some).await.ok().and_then(|client| client.clone()) else {
            return;
        };
        let (mut reloads, mut approvals) = (client.config_source().changes(), client.shared.trust.changes());
        _watch = watch_files(&client, subscriptions.wake.clone()).await.ok();
        let current = lists(Some(client.clone())).await;
        for (index, change) in list_changes().into_iter().enumerate() {
            if current[index] != known[index] {
                announce(change).await;
            }
        }
        known = current;
        let uris: Vec<String> = subscriptions.versions.lock().keys().cloned().collect();
        for uri in uris {
            let now = version(&client, &uri, None).await;
            let before = subscriptions.versions.lock().get_mut(&uri).map(|known| std::mem::replace(known, now.clone()));
            if before.is_some_and(|before| before != now) {
                announce(Notification::new(ResourceUpdatedNotificationParam::new(uri)).into()).await;
            }
        }
        tokio::select! {
            () = subscriptions.wake.notified() => {}
            _ = reloads.changed() => {}
            _ = approvals.changed() => {}
            Ok(()) = clients.changed() => clients.mark_changed(),
        }
    }
}

/// With no client, or one with no config, these match no list.
async fn lists(client: Option<Arc<Client>>) -> Lists {
    let Some(client) = client else { return Lists::default() };
    let hashes = blocking(move || {
        let (tools, prompts) = (tool_calls::list(&client)?, prompts::list(&client)?);
        Ok([hash(&tools), hash(&prompts), hash(&super::resources::list(&client)?)])
    });
    hashes.await.unwrap_or_default()
}

fn hash(list: &impl serde::Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(list).unwrap_or_default())
}

fn possible_resources(client: &Client) -> Vec<Resource> {
    client.config().map(|config| resources::possible(client, &config)).unwrap_or_default()
}

fn has_changed_since(file: &Path, time: SystemTime) -> bool {
    file.metadata().is_ok_and(|file| crate::os::changed_at(&file) > time)
}

/// A hash of each of the resource's files. One that has changed after `unknown_after` has none.
async fn version(client: &Arc<Client>, uri: &str, unknown_after: Option<SystemTime>) -> Vec<Option<u64>> {
    let (client, uri) = (client.clone(), uri.to_owned());
    let hashes = blocking(move || {
        let resource = possible_resources(&client).into_iter().find(|resource| resource.uri == uri);
        let hash = |file: PathBuf| {
            let is_settled = unknown_after.is_none_or(|time| !has_changed_since(&file, time));
            resources::read_bytes(&file).ok().filter(|_| is_settled).map(|bytes| xxh3_64(&bytes))
        };
        Ok(resource.iter().flat_map(|resource| resource.sources(&client)).map(hash).collect())
    });
    hashes.await.unwrap_or_default()
}

async fn watch_files(client: &Arc<Client>, wake: Arc<Notify>) -> Result<Watch> {
    let client = client.clone();
    blocking(move || {
        let mut files = client.config_source().files();
        files.extend(possible_resources(&client).iter().flat_map(|resource| resource.sources(&client)));
        for prompt in client.config().iter().flat_map(|config| &config.prompts) {
            files.extend(prompt.file.iter().map(|file| file.path.clone()));
        }
        // Other folders, such as `/tmp`, are too busy to watch for a file that is not there.
        let home = client.identity.env.home()?.canonicalize().ok().filter(|_| crate::os::platform::WATCHES_ARE_SHALLOW);
        let may_watch = |folder: &Path| folder.starts_with(&client.project.root) || Some(folder) == home.as_deref();
        Ok(crate::fs::watch_files(&files, may_watch, wake))
    })
    .await
}
