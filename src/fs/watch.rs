//! The one watcher tells listeners of changes in the folders that they name.
//!
//! The system's watcher looks each folder up on its one thread. So each file system has a watcher and a lock of its
//! own, and one that hangs holds up no other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{Event, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::os::platform::WATCHES_ARE_SHALLOW;
use crate::os::{FileId, real_path};

/// A listener hears the events of every watch, and `None` when some were lost. It must not block.
type Listener = dyn Fn(Option<&Event>) + Send + Sync;

static LISTENERS: Mutex<Vec<Arc<Listener>>> = Mutex::new(Vec::new());
static FILE_SYSTEMS: Mutex<BTreeMap<u64, Arc<Mutex<FileSystem>>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct FileSystem {
    watcher: Option<RecommendedWatcher>,
    users: BTreeMap<PathBuf, usize>,
}

/// A watch lasts until it is dropped. It must be made anew when folders have come or gone.
pub struct Watch {
    /// This is set if the system refused some of the folders.
    pub failure: Option<notify::Error>,
    folders: Vec<(Arc<Mutex<FileSystem>>, Vec<PathBuf>)>,
    listener: Arc<Listener>,
}

impl Watch {
    /// Watches the entries of `folders`, which must be free of symbolic links.
    pub fn new(folders: BTreeSet<PathBuf>, listener: Arc<Listener>) -> Self {
        LISTENERS.lock().push(listener.clone());
        let mut by_device = BTreeMap::<u64, Vec<PathBuf>>::new();
        // FSEvents watches whole trees anyway, and takes only some hundred paths.
        let is_below_another = |folder: &Path| folder.ancestors().skip(1).any(|above| folders.contains(above));
        for folder in folders.iter().filter(|folder| WATCHES_ARE_SHALLOW || !is_below_another(folder)).cloned() {
            if let Ok(found) = folder.metadata() {
                by_device.entry(FileId::of(&found).device).or_default().push(folder);
            }
        }
        let mut watch = Self { failure: None, folders: Vec::new(), listener };
        for (device, folders) in by_device {
            let file_system = FILE_SYSTEMS.lock().entry(device).or_default().clone();
            watch.failure = file_system.lock().add(&folders).err().or(watch.failure.take());
            watch.folders.push((file_system, folders));
        }
        watch
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        LISTENERS.lock().retain(|listener| !Arc::ptr_eq(listener, &self.listener));
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        for (file_system, folders) in self.folders.drain(..) {
            runtime.spawn_blocking(move || file_system.lock().release(folders));
        }
    }
}

impl FileSystem {
    /// A folder that has users is watched again, since it may have been deleted and made anew.
    fn add(&mut self, folders: &[PathBuf]) -> notify::Result<()> {
        folders.iter().for_each(|folder| *self.users.entry(folder.clone()).or_default() += 1);
        if self.watcher.is_none() {
            let settings = notify::Config::default().with_event_kinds(EventKindMask::CORE);
            self.watcher = Some(RecommendedWatcher::new(tell_listeners, settings)?);
        }
        let watch = if WATCHES_ARE_SHALLOW { PathOp::watch_non_recursive } else { PathOp::watch_recursive };
        self.update(folders.iter().map(watch).collect())
    }

    fn release(&mut self, folders: Vec<PathBuf>) {
        folders.into_iter().for_each(|folder| *self.users.entry(folder).or_insert(1) -= 1);
        let unused =
            self.users.extract_if(.., |_, users| *users == 0).map(|(folder, _)| PathOp::unwatch(folder)).collect();
        // This fails for a folder that is gone, whose watch went with it.
        let _ = self.update(unused);
        self.watcher.take_if(|_| self.users.is_empty());
    }

    /// Makes the changes as a batch, since macOS restarts its stream for each. One failure stops none of the others.
    fn update(&mut self, mut changes: Vec<PathOp>) -> notify::Result<()> {
        let mut outcome = Ok(());
        while let Some(watcher) = self.watcher.as_mut().filter(|_| !changes.is_empty()) {
            let Err(failure) = watcher.update_paths(changes) else { break };
            (changes, outcome) = (failure.remaining, Err(failure.source));
        }
        outcome
    }
}

fn tell_listeners(event: notify::Result<Event>) {
    let event = event.ok().filter(|event| !event.need_rescan());
    LISTENERS.lock().iter().for_each(|listener| listener(event.as_ref()));
}

/// Wakes a task when one of `files` may have changed. A file whose folder is missing is awaited from the nearest
/// folder above, if `may_watch` allows that one.
pub fn watch_files(files: &[PathBuf], may_watch: impl Fn(&Path) -> bool, wake: Arc<Notify>) -> Watch {
    // A link is watched at both its ends.
    let files = files.iter().flat_map(|file| [Some(file.clone()), real_path(file).ok()]).flatten();
    let nearest_folder = |file: PathBuf| {
        let (height, folder) = file.ancestors().enumerate().skip(1).find(|(_, folder)| folder.is_dir())?;
        let real = folder.canonicalize().ok().filter(|_| height == 1 || may_watch(folder))?;
        Some((real.join(file.strip_prefix(folder).ok()?), real))
    };
    let (files, folders): (Vec<_>, _) = files.filter_map(nearest_folder).unzip();
    let listener = move |event: Option<&Event>| {
        if event.is_none_or(|event| event.paths.iter().any(|path| files.iter().any(|file| file.starts_with(path)))) {
            wake.notify_one();
        }
    };
    let watch = Watch::new(folders, Arc::new(listener));
    if let Some(error) = &watch.failure {
        tracing::warn!("some changes to files are seen only at the next call: {error}");
    }
    watch
}
