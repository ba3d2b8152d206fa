//! Wakes a task when one of a few files may have changed. One watcher of the system's serves every session.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Watches {
    folders: Mutex<Folders>,
    /// Apart from `folders`, whose holder waits for the thread that reads this.
    interests: Arc<Mutex<Vec<Weak<Interest>>>>,
}

#[derive(Default)]
struct Folders {
    watcher: Option<RecommendedWatcher>,
    users: BTreeMap<PathBuf, usize>,
}

struct Interest {
    files: Vec<PathBuf>,
    wake: Arc<Notify>,
}

/// Watches until it is dropped. It must be made anew after a wake, since folders may have come or gone.
pub struct Watch {
    watches: Arc<Watches>,
    folders: BTreeSet<PathBuf>,
    _interest: Arc<Interest>,
}

impl Watches {
    /// Blocks. A file whose folder is missing is awaited from the nearest folder above, if `may_watch` that one.
    pub fn watch(self: &Arc<Self>, files: &[PathBuf], may_watch: impl Fn(&Path) -> bool, wake: Arc<Notify>) -> Watch {
        // A link is watched at both its ends.
        let files = files.iter().flat_map(|file| [Some(file.clone()), crate::os::real_path(file).ok()]).flatten();
        let nearest_folder = |file: &PathBuf| {
            let (height, folder) = file.ancestors().enumerate().skip(1).find(|(_, folder)| folder.is_dir())?;
            let real = folder.canonicalize().ok().filter(|_| height == 1 || may_watch(folder))?;
            Some((real.join(file.strip_prefix(folder).ok()?), real))
        };
        let (files, folders): (Vec<_>, BTreeSet<_>) = files.filter_map(|file| nearest_folder(&file)).unzip();
        let interest = Arc::new(Interest { files, wake });
        let mut interests = self.interests.lock();
        interests.retain(|interest| interest.strong_count() > 0);
        interests.push(Arc::downgrade(&interest));
        drop(interests);
        let mut watched = self.folders.lock();
        for folder in &folders {
            *watched.users.entry(folder.clone()).or_default() += 1;
            if let Err(error) = self.add(&mut watched, folder) {
                tracing::warn!("changes in {} are seen only at the next call: {error}", folder.display());
            }
        }
        Watch { watches: self.clone(), folders, _interest: interest }
    }

    /// Also for a folder that has users, since it may have been deleted and made again.
    fn add(&self, watched: &mut Folders, folder: &Path) -> notify::Result<()> {
        let watcher = match &mut watched.watcher {
            Some(watcher) => watcher,
            none => {
                let interests = self.interests.clone();
                let settings = notify::Config::default().with_event_kinds(EventKindMask::CORE);
                none.insert(RecommendedWatcher::new(move |event| wake_those_concerned(&interests, event), settings)?)
            }
        };
        watcher.watch(folder, RecursiveMode::NonRecursive)
    }

    fn release(&self, folders: BTreeSet<PathBuf>) {
        let Folders { watcher, users } = &mut *self.folders.lock();
        for folder in folders {
            users.entry(folder.clone()).and_modify(|count| *count -= 1);
            if users.get(&folder) == Some(&0) {
                users.remove(&folder);
                // This fails for a folder that is gone, whose watch went with it.
                let _ = watcher.as_mut().map(|watcher| watcher.unwatch(&folder));
            }
        }
    }
}

fn wake_those_concerned(interests: &Mutex<Vec<Weak<Interest>>>, event: notify::Result<Event>) {
    let paths = event.ok().filter(|event| !event.need_rescan()).map(|event| event.paths);
    let is_touched =
        |file: &PathBuf| paths.as_ref().is_none_or(|paths| paths.iter().any(|path| file.starts_with(path)));
    for interest in interests.lock().iter().filter_map(Weak::upgrade) {
        if interest.files.iter().any(is_touched) {
            interest.wake.notify_one();
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let (watches, folders) = (self.watches.clone(), std::mem::take(&mut self.folders));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(move || watches.release(folders));
        }
    }
}
