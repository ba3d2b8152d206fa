//! The namespaces and classes in a module's libraries, each read when it is first asked for.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::classpath::Contents;
use super::index::Source;
use super::java_classes;
use crate::analysis::java::Class;
use crate::analysis::{Declarations, Platform, builtin};
use crate::fs::Document;
use crate::os::Stamp;
use crate::syntax::edn::{self, Edn};

/// Modules that name the same jar share it.
#[derive(Default)]
pub struct OpenJars(Mutex<FxHashMap<PathBuf, Weak<Jar>>>);

struct Jar {
    stamp: Stamp,
    contents: Mutex<Contents>,
    sources: Mutex<FxHashMap<String, Arc<Source>>>,
}

pub struct Libraries {
    jars: Vec<Arc<Jar>>,
    folders: Vec<PathBuf>,
    /// A file in a folder may change, so each is checked again. The keys are names such as `my/lib.clj`.
    sources: Mutex<FxHashMap<String, Option<Arc<Source>>>>,
    classes: Mutex<FxHashMap<String, Option<Arc<Class>>>>,
    /// Clojure's own namespaces, if its version is not the one that we know best.
    clojure: Mutex<FxHashMap<String, Option<Arc<Declarations>>>>,
    clojure_minor: OnceLock<u32>,
    lint_configs: OnceLock<Vec<Edn>>,
}

impl Libraries {
    pub fn open(entries: Vec<PathBuf>, shared: &OpenJars) -> Self {
        let (folders, jars): (Vec<PathBuf>, Vec<PathBuf>) = entries.into_iter().partition(|entry| entry.is_dir());
        let open = |path: &PathBuf| {
            let now = SystemTime::now();
            let known = shared.0.lock().get(path).and_then(Weak::upgrade).filter(|jar| jar.stamp.holds(path, now));
            let (stamp, sources) = (Stamp::of(path, now), Mutex::default());
            let jar = known
                .or_else(|| Some(Arc::new(Jar { stamp, contents: Contents::open(path).ok()?.into(), sources })))?;
            shared.0.lock().insert(path.clone(), Arc::downgrade(&jar));
            Some(jar)
        };
        Self {
            jars: jars.iter().filter_map(open).collect(),
            folders,
            sources: Mutex::default(),
            classes: Mutex::default(),
            clojure: Mutex::default(),
            clojure_minor: OnceLock::new(),
            lint_configs: OnceLock::new(),
        }
    }

    /// The path of one in a jar is `<jar>:<entry>`, and its text is kept.
    pub fn source(&self, name: &str) -> Option<Arc<Source>> {
        let known = self.sources.lock().get(name).cloned();
        let found = match self.folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()) {
            Some(path) => Some(
                known.flatten().filter(|it| it.is_as_on_disk()).unwrap_or_else(|| Source::read(&path, None).into()),
            ),
            None => known.unwrap_or_else(|| self.jars.iter().find_map(|jar| jar.source(name))),
        };
        self.sources.lock().insert(name.into(), found.clone());
        found
    }

    pub fn has(&self, name: &str) -> bool {
        self.jars.iter().any(|jar| jar.contents.lock().has(name))
    }

    pub fn class(&self, name: &str) -> Option<Arc<Class>> {
        let entry = format!("{}.class", name.replace('.', "/"));
        let read = || java_classes::read(&self.jars.iter().find_map(|jar| jar.read(&entry))?);
        self.classes.lock().entry(name.into()).or_insert_with(read).clone()
    }

    pub fn classes_named(&self, simple_name: &str) -> Vec<String> {
        let end = format!("/{simple_name}.class");
        let entries = self.jars.iter().flat_map(|jar| jar.contents.lock().names()).filter(|name| name.ends_with(&end));
        entries.map(|name| name.trim_end_matches(".class").replace('/', ".")).collect()
    }

    /// One of Clojure's own namespaces, as the module's version of Clojure has it.
    pub fn built_in(&self, name: &str, platform: Platform) -> Option<Arc<Declarations>> {
        let usual = builtin::namespace(name, platform)?;
        let minor = *self.clojure_minor.get_or_init(|| self.read_clojure_minor().unwrap_or(builtin::MINOR_VERSION));
        if platform == Platform::Cljs || minor == builtin::MINOR_VERSION {
            return Some(usual.clone());
        }
        self.clojure
            .lock()
            .entry(name.into())
            .or_insert_with(|| builtin::namespace_in_version(name, minor).map(Arc::new))
            .clone()
    }

    /// An alias may ask for a later Clojure than the module itself does, and the latest has the most vars.
    fn read_clojure_minor(&self) -> Option<u32> {
        let properties =
            self.jars.iter().filter_map(|jar| String::from_utf8(jar.read("clojure/version.properties")?).ok());
        properties.filter_map(|text| text.split_once("version=1.")?.1.split('.').next()?.parse().ok()).max()
    }

    /// The clj-kondo configs that the libraries export.
    pub fn lint_configs(&self) -> &[Edn] {
        self.lint_configs.get_or_init(|| {
            let in_jar = |jar: &Arc<Jar>| {
                let names = jar.contents.lock().names();
                let configs =
                    names.iter().filter(|name| name.starts_with("clj-kondo.exports/") && name.ends_with("/config.edn"));
                configs.filter_map(|name| edn::read(Document::new(jar.read(name)?).text()).ok()).collect::<Vec<_>>()
            };
            let files = self
                .folders
                .iter()
                .flat_map(|folder| super::lint_config::exported_in(&folder.join("clj-kondo.exports")));
            self.jars.iter().flat_map(in_jar).chain(files.filter_map(|file| super::lint_config::read(&file))).collect()
        })
    }
}

impl Jar {
    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let mut contents = self.contents.lock();
        contents.has(name).then(|| contents.read(name).ok())?
    }

    fn source(&self, name: &str) -> Option<Arc<Source>> {
        let known = self.sources.lock().get(name).cloned();
        known.or_else(|| {
            let (document, address) = (Document::new(self.read(name)?), self.contents.lock().address(name));
            let source = Arc::new(Source::with_text(Path::new(&address), document.text(), None));
            self.sources.lock().insert(name.into(), source.clone());
            Some(source)
        })
    }
}
