//! The project at one moment, as the analysis needs it: which file or library a namespace is, from where it is named.

use std::ffi::OsString;
use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::index::{Index, Snapshot, Source};
use super::java_classes::{self, Jdk};
use super::module::{Module, has_build_file};
use super::{Workspace, lint_config};
use crate::analysis::host_names::resource_stem;
use crate::analysis::java::ClassLookup;
use crate::analysis::{Declarations, LintConfig, Namespace, Platform, Uses, World, builtin};
use crate::base::text;

/// The costly sources often lie together, so longer runs would leave them all to one thread.
const SOURCES_PER_TASK: usize = 4;

type ModuleWithConfig = (Arc<Module>, Arc<LintConfig>);

/// A view serves one request. All of it blocks.
pub struct View {
    pub snapshot: Arc<Snapshot>,
    pub(super) shared: Arc<Surroundings>,
    /// The keys are a module's root and a source root.
    places: Mutex<FxHashMap<(PathBuf, PathBuf), Arc<Place>>>,
}

/// What lies around the source files, and so is the same before and after an edit.
pub(super) struct Surroundings {
    pub workspace: Workspace,
    pub index: Arc<Index>,
    live_classpath: Vec<PathBuf>,
    /// This gives each folder's module and its config.
    modules: Mutex<FxHashMap<PathBuf, ModuleWithConfig>>,
    /// Many source roots look for the same paths that the index lacks.
    kinds: RwLock<FxHashMap<OsString, Option<FileType>>>,
    jdk: OnceLock<Option<Arc<Jdk>>>,
}

/// The world as the files under one source root see it.
pub struct Place {
    snapshot: Arc<Snapshot>,
    shared: Arc<Surroundings>,
    pub module: Arc<Module>,
    config: Arc<LintConfig>,
    source_root: PathBuf,
    namespaces: [RwLock<FxHashMap<String, Option<Namespace>>>; 2],
    /// This gives the source roots that have a folder, by its path under them.
    roots_by_folder: RwLock<FxHashMap<String, Arc<[PathBuf]>>>,
}

impl View {
    /// `live_classpath` is that of the project's REPL, or empty.
    pub fn new(workspace: &Workspace, snapshot: Arc<Snapshot>, live_classpath: Vec<PathBuf>) -> Self {
        let (workspace, index) = (workspace.clone(), workspace.project.index.get());
        let (modules, kinds, jdk) = Default::default();
        let shared = Surroundings { workspace, index, live_classpath, modules, kinds, jdk };
        Self { snapshot, shared: shared.into(), places: Mutex::default() }
    }

    /// The project as it would be with some files replaced, added or, for `None`, removed.
    pub fn with(&self, changes: impl IntoIterator<Item = (PathBuf, Option<Source>)>) -> Self {
        Self { snapshot: self.snapshot.with(changes).into(), shared: self.shared.clone(), places: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        self.shared.workspace.root()
    }

    pub fn shown(&self, path: &Path) -> String {
        crate::fs::shown_path(path, self.root())
    }

    pub fn place_of(&self, source: &Source) -> Arc<Place> {
        let folder = source.path.parent().unwrap_or(self.root());
        self.place(folder, source.root().unwrap_or(folder))
    }

    /// The world as a REPL at the project's root sees it.
    pub fn root_place(&self) -> Arc<Place> {
        self.place(self.root(), self.root())
    }

    fn place(&self, folder: &Path, source_root: &Path) -> Arc<Place> {
        let (module, config) = self.shared.module_of(folder, &mut self.shared.modules.lock());
        let key = (module.root.clone(), source_root.to_owned());
        let (snapshot, shared, source_root) = (self.snapshot.clone(), self.shared.clone(), source_root.into());
        let (namespaces, roots_by_folder) = Default::default();
        let new = || Arc::new(Place { snapshot, shared, module, config, source_root, namespaces, roots_by_folder });
        self.places.lock().entry(key).or_insert_with(new).clone()
    }

    /// The uses of each side of a file.
    pub fn uses<'s>(&self, source: &'s Source) -> Vec<(&'s Arc<Declarations>, Arc<Uses>)> {
        source.uses(&*self.place_of(source))
    }

    /// Runs work whose parallel iterators use this project's own threads.
    pub fn in_parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.shared.index.in_parallel(work)
    }

    /// Maps sources on several threads, and keeps their order.
    pub fn map<'s, T: Send>(&self, sources: &[&'s Arc<Source>], work: impl Fn(&'s Arc<Source>) -> T + Sync) -> Vec<T> {
        match sources {
            [only] => vec![work(only)],
            _ => self
                .in_parallel(|| sources.par_iter().with_max_len(SOURCES_PER_TASK).map(|source| work(source)).collect()),
        }
    }
}

impl Surroundings {
    fn kind_of(&self, path: &Path) -> Option<FileType> {
        let known = self.kinds.read().get(path.as_os_str()).copied();
        known.unwrap_or_else(|| {
            let found = path.metadata().ok().map(|found| found.file_type());
            self.kinds.write().insert(path.into(), found);
            found
        })
    }

    fn module_of(&self, folder: &Path, known: &mut FxHashMap<PathBuf, ModuleWithConfig>) -> ModuleWithConfig {
        if let Some(found) = known.get(folder) {
            return found.clone();
        }
        let project = self.workspace.root();
        let found = match folder.parent() {
            Some(parent) if folder != project && !has_build_file(folder) => self.module_of(parent, known),
            None if folder != project => self.module_of(project, known),
            _ => {
                // The REPL is that of the project's root, or of the modules that are on its classpath.
                let is_served = folder == project || self.live_classpath.iter().any(|entry| entry.starts_with(folder));
                let live = if is_served { &self.live_classpath[..] } else { &[] };
                let module = self.index.modules.get(folder, project, &self.workspace.env, live);
                let config = lint_config::of_module(&module, project);
                (module, Arc::new(config))
            }
        };
        known.entry(folder.into()).or_insert(found).clone()
    }
}

impl Place {
    /// The file that `require` would load for a namespace, be it the project's or a library's.
    pub fn home(&self, namespace: &str, platform: Platform) -> Option<Arc<Source>> {
        let extensions = if platform == Platform::Clj { ["clj", "cljc", "bb"].as_slice() } else { &["cljs", "cljc"] };
        let position =
            |source: &Source| extensions.iter().position(|extension| crate::fs::has_extension(&source.path, extension));
        let beside = self.snapshot.of_namespace(namespace).filter(|source| source.has_root(&self.source_root));
        let beside = beside.filter(|it| !it.declarations.header.is_part).filter_map(|it| Some((position(it)?, it)));
        if let Some((_, nearest)) = beside.min_by_key(|(position, _)| *position) {
            return Some(nearest.clone());
        }
        let declaring = self
            .snapshot
            .of_namespace(namespace)
            .filter(|it| !it.declarations.header.is_part && position(it).is_some());
        let best = declaring.min_by_key(|source| (!source.is_in_place(), self.distance(source), position(source)));
        if let Some(near) = best.filter(|source| source.is_in_place() && self.distance(source).0 < 3) {
            return Some(near.clone());
        }
        let stem = resource_stem(namespace);
        let names = extensions.iter().map(|extension| format!("{stem}.{extension}"));
        // Generated code is often ignored, and so is not in the index.
        let is_unlisted = |path: &PathBuf| {
            self.shared.kind_of(path).is_some_and(|kind| kind.is_file())
                && self.snapshot.at(path).is_none()
                && self.snapshot.is_as_on_disk(path)
        };
        let ignored = |name: &str| {
            let roots = self.roots_with(name.rsplit_once('/').map_or("", |(folder, _)| folder));
            roots.iter().map(|root| root.join(name)).find(is_unlisted).map(|it| Arc::new(Source::read(&it, None)))
        };
        let elsewhere =
            names.into_iter().find_map(|name| self.module.libraries.source(&name).or_else(|| ignored(&name)));
        elsewhere.filter(|source| source.namespace() == Some(namespace)).or(best.cloned())
    }

    /// Few roots have any one folder, so this saves a look for each file in each root.
    fn roots_with(&self, folder: &str) -> Arc<[PathBuf]> {
        let known = self.roots_by_folder.read().get(folder).cloned();
        known.unwrap_or_else(|| {
            let roots = self.module.source_roots.iter().chain([&self.source_root]);
            let found: Arc<[PathBuf]> =
                roots.filter(|root| self.shared.kind_of(&root.join(folder)).is_some()).cloned().collect();
            self.roots_by_folder.write().insert(folder.into(), found.clone());
            found
        })
    }

    /// Less is nearer: under the same root, in the module, in one that it depends on, or elsewhere.
    fn distance(&self, source: &Source) -> (u8, std::cmp::Reverse<usize>) {
        let rank = match source.root() {
            Some(root) if root == self.source_root => 0,
            Some(root) if self.module.source_roots.iter().any(|it| it == root) => {
                1 + u8::from(!root.starts_with(&self.module.root))
            }
            _ if !self.module.has_build => 2,
            _ => 3,
        };
        (rank, std::cmp::Reverse(source.path.iter().zip(&self.source_root).take_while(|(a, b)| a == b).count()))
    }

    fn find_namespace(&self, name: &str, platform: Platform) -> Option<Namespace> {
        let is_own =
            || self.snapshot.of_namespace(name).any(|it| it.has_root(&self.source_root) && it.on(platform).is_some());
        let renamed =
            name.strip_prefix("clojure.").filter(|_| platform == Platform::Cljs).map(|rest| format!("cljs.{rest}"));
        let built_in = |name: &str| self.module.libraries.built_in(name, platform);
        if let Some(file) = built_in(name).or_else(|| built_in(renamed.as_ref()?)).filter(|_| !is_own()) {
            return Some(Namespace { platform, files: [file].into_iter().collect() });
        }
        let side = |name: &str, platform| self.home(name, platform)?.on(platform).cloned();
        let home = self.home(name, platform).or_else(|| self.home(renamed.as_ref()?, platform));
        let own = home.as_ref().and_then(|home| home.on(platform).cloned());
        let macros = (platform == Platform::Cljs)
            .then(|| side(own.as_ref().map_or(name, |own| own.namespace()), Platform::Clj))
            .flatten();
        let parts = home.iter().flat_map(|home| self.snapshot.parts_of(home)).filter_map(|part| part.on(platform));
        let files = own.into_iter().chain(macros).collect::<Vec<_>>();
        (!files.is_empty()).then(|| Namespace { platform, files: files.into_iter().chain(parts.cloned()).collect() })
    }

    fn jdk(&self) -> Option<&Jdk> {
        self.shared.jdk.get_or_init(|| Jdk::find(&self.shared.workspace.env, self.shared.workspace.root())).as_deref()
    }

    /// Whether names that start as this one does can only be the project's own.
    fn owns_prefix(&self, namespace: &str) -> bool {
        let is_domain = |segment: &&str| matches!(*segment, "com" | "org" | "net" | "io" | "me" | "dev");
        let segments: Vec<&str> = namespace.split('.').collect();
        let (length, last) = (1 + usize::from(segments.first().is_some_and(is_domain)), segments.len() - 1);
        let Some(word) = segments[..last]
            .get(length - 1)
            .filter(|word| !matches!(**word, "clojure" | "cljs" | "goog" | "leiningen"))
        else {
            return false;
        };
        let folder = resource_stem(&segments[..length].join("."));
        self.module.has_build
            && self.source_root.join(folder).is_dir()
            && !self.module.external.iter().any(|name| name.contains(word))
    }
}

impl World for Place {
    fn namespace(&self, name: &str, platform: Platform) -> Option<Namespace> {
        let known = &self.namespaces[platform as usize];
        let cached = known.read().get(name).cloned();
        cached.unwrap_or_else(|| {
            let found = self.find_namespace(name, platform);
            known.write().insert(name.into(), found.clone());
            found
        })
    }

    fn lacks(&self, namespace: &str, platform: Platform) -> bool {
        // Libraries take names such as `clojure+.test`, which are no slips.
        let is_plain = namespace.bytes().all(|letter| letter.is_ascii_alphabetic() || letter == b'.');
        let is_near = |known: &str| is_plain && known.len() > 10 && text::is_one_edit_apart(known, namespace);
        let is_on_classpath = self.shared.live_classpath.contains(&self.source_root);
        let sees_all =
            is_on_classpath && platform == Platform::Clj && self.module.is_whole && !self.module.has_babashka;
        let is_compiled = self.module.libraries.has(&format!("{}__init.class", resource_stem(namespace)));
        let is_missing = builtin::namespaces(platform).any(is_near)
            || self.owns_prefix(namespace)
            || (sees_all && !namespace.starts_with("clojure."));
        is_missing && !is_compiled && !self.snapshot.is_cut
    }

    fn class(&self, name: &str) -> ClassLookup {
        match java_classes::is_public(&name.replace('.', "/")).then(|| Some(self.jdk()?.class(name))).flatten() {
            None | Some(ClassLookup::Unknown) => {
                self.module.libraries.class(name).map_or(ClassLookup::Unknown, ClassLookup::Found)
            }
            Some(known) => known,
        }
    }

    fn classes_named(&self, simple_name: &str) -> Vec<String> {
        let of_jdk = self.jdk().map(|jdk| jdk.classes_named(simple_name)).filter(|found| !found.is_empty());
        of_jdk.unwrap_or_else(|| self.module.libraries.classes_named(simple_name))
    }

    fn config(&self) -> &LintConfig {
        &self.config
    }

    fn is_for_nbb(&self) -> bool {
        self.source_root
            .ancestors()
            .take_while(|dir| dir.starts_with(&self.module.root))
            .any(|dir| dir.join("nbb.edn").is_file())
    }

    fn project_files(&self, word: &str, platform: Platform) -> Vec<&Declarations> {
        self.snapshot.with_word(word).into_iter().filter_map(|source| Some(&**source.on(platform)?)).collect()
    }

    fn project_namespaces(&self, platform: Platform) -> Vec<&str> {
        let is_on_platform = |name: &&str| self.snapshot.of_namespace(name).any(|it| it.on(platform).is_some());
        self.snapshot.namespaces().filter(is_on_platform).collect()
    }
}
