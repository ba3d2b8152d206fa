//! Gives the planners of refactorings their files, and finds what a plan leaves in files that are not source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::View;
use super::check::{PlacedFinding, TextChange, is_checked};
use super::index::{MAX_SOURCE_BYTES, Source};
use super::module::has_build_file;
use crate::analysis::Platform;
use crate::analysis::refactor::{File, Files, Plan, lines_with_word};
use crate::base::text;
use crate::fs::{self, Walk};

/// Config, scripts and docs may name a var or a namespace.
const OTHER_FILES: &str = "**/{*.{edn,md,adoc,org,txt,json,yaml,yml,toml,xml,sh,html,properties,java,js,mjs,ts,cljd},Dockerfile,Makefile,Procfile}";
/// The walk passes over hidden folders, but these hold a project's own config.
const HIDDEN_CONFIG: [&str; 3] = [".github", ".circleci", ".clj-kondo"];
const MAX_OTHER_FILE_BYTES: u64 = 1 << 20;

type Lines = Vec<(PathBuf, usize)>;

impl View {
    /// This gives `None` if the file has changed since it was analysed.
    pub fn file(&self, source: &Source) -> Option<File> {
        self.file_if(source, |_| true)
    }

    fn file_if(&self, source: &Source, is_wanted: impl Fn(&str) -> bool) -> Option<File> {
        let text = source.text().filter(|text| is_wanted(text))?;
        Some(self.file_with_text(source, text.into_owned())).filter(|file| !file.sides.is_empty())
    }

    fn file_with_text(&self, source: &Source, text: String) -> File {
        let world = self.place_of(source);
        let sides = source.uses(&*world).into_iter().map(|(side, uses)| (side.clone(), uses)).collect();
        let (path, root) = (source.path.clone(), source.root().map(PathBuf::from));
        File { shown: self.shown(&path), path, root, text, sides, world }
    }

    /// Finds a file that another program has changed since this view was made. A plan would have passed it over.
    pub fn changed_meanwhile(&self) -> Option<&Path> {
        let has_changed = |source: &Source| !source.is_unread && !source.is_as_on_disk() && source.text().is_none();
        let sources = Vec::from_iter(&self.snapshot.sources);
        self.map(&sources, |source| has_changed(source).then_some(source.path.as_path())).into_iter().flatten().next()
    }

    /// What a plan would break.
    pub fn findings_of(&self, plan: &Plan) -> Vec<PlacedFinding> {
        let changes = plan.files.iter().flat_map(|file| {
            let new_path = file.moved_to.as_ref().unwrap_or(&file.path);
            TextChange::of_file(&file.path, new_path, file.before.as_deref(), &file.after)
        });
        self.new_findings(&changes.collect::<Vec<_>>())
    }

    /// The findings that the files of a plan have already.
    pub fn findings_before(&self, plan: &Plan) -> Vec<PlacedFinding> {
        self.check(&plan.files.iter().filter_map(|file| self.snapshot.at(&file.path)).collect::<Vec<_>>())
    }

    /// The lines of config and docs that hold one of the words.
    pub fn other_mentions(&self, words: &[String]) -> Result<Lines> {
        let hidden =
            HIDDEN_CONFIG.iter().map(|name| self.root().join(name)).filter(|it| it.is_dir() && !it.is_symlink());
        let mut lines = Vec::new();
        for folder in hidden.chain([self.root().into()]).filter(|_| !words.is_empty()) {
            let walk = Walk { skips_build_folders: true, ..Walk::in_project(&folder, self.root()) };
            lines.extend(self.search(walk.matching(OTHER_FILES)?, words, |_| true)?.0);
        }
        Ok(lines)
    }

    /// What lies among the source files but is not in the index: the lines of ignored files that hold one of the
    /// words, and the links that lead out of the project.
    pub fn unindexed_mentions(&self, words: &[String]) -> Result<(Lines, Vec<PathBuf>)> {
        let roots: BTreeSet<&Path> = self.snapshot.sources.iter().filter_map(|source| source.root()).collect();
        // What is ignored beside a build file, or among resources, is a build's output.
        let is_for_code = |root: &&Path| *root != self.root() && !has_build_file(root) && !root.ends_with("resources");
        let (mut lines, mut links) = (Vec::new(), Vec::new());
        for root in roots.into_iter().filter(|_| !words.is_empty()).filter(is_for_code) {
            let walk = Walk { finds_ignored: true, skips_build_folders: true, ..Walk::new(root) };
            let is_unindexed = |path: &Path| fs::is_clojure_source(path) && self.snapshot.at(path).is_none();
            let found = self.search(walk, words, is_unindexed)?;
            lines.extend(found.0);
            links.extend(found.1);
        }
        let leads_out =
            |target: PathBuf| !target.starts_with(self.root()) && (target.is_dir() || fs::is_clojure_source(&target));
        links.retain(|link| link.canonicalize().is_ok_and(leads_out));
        links.sort();
        links.dedup();
        Ok((lines, links))
    }

    /// Gives the lines that hold one of the words, and the links that the walk passed over.
    fn search(
        &self,
        walk: Walk,
        words: &[String],
        is_wanted: impl Fn(&Path) -> bool + Sync,
    ) -> Result<(Lines, Vec<PathBuf>)> {
        let lines = Mutex::new(Vec::new());
        let note = |path: &Path| {
            if is_wanted(path) && path.metadata().is_ok_and(|file| file.len() <= MAX_OTHER_FILE_BYTES) {
                let text = std::fs::read_to_string(path).unwrap_or_default();
                let found: Vec<usize> = words.iter().flat_map(|word| lines_with_word(&text, word)).collect();
                lines.lock().extend(found.into_iter().map(|line| (path.to_owned(), line)));
            }
            Ok(false)
        };
        let links = walk.keep(&self.shared.workspace.job.cancel, || &note)?.links;
        Ok((lines.into_inner(), links))
    }
}

impl Files for View {
    fn mentioning(&self, words: &[&str]) -> Vec<File> {
        let is_code = |source: &&Arc<Source>| {
            is_checked(&source.path)
                || fs::has_extension(&source.path, "clj")
                || fs::has_extension(&source.path, "cljc")
        };
        let mentions = |text: &str| words.iter().any(|word| text.contains(word));
        let sources: Vec<&Arc<Source>> = self.snapshot.sources.iter().filter(is_code).collect();
        self.map(&sources, |source| self.file_if(source, mentions)).into_iter().flatten().collect()
    }

    fn homes(&self, namespace: &str, context: Option<&File>) -> Result<Vec<File>> {
        let declaring =
            Vec::from_iter(self.snapshot.of_namespace(namespace).filter(|it| !it.declarations.header.is_part));
        let Some(first) = declaring.first() else { return Ok(Vec::new()) };
        if let Some(unread) = declaring.iter().find(|source| source.is_unread) {
            bail!("{} is over {} MiB, which is too large for this.", self.shown(&unread.path), MAX_SOURCE_BYTES >> 20);
        }
        let module = |source: &Source| self.place_of(source).module.root.clone();
        let viewer = context.and_then(|file| self.snapshot.at(&file.path));
        if viewer.is_none() && declaring.iter().any(|other| other.is_in_place() && module(other) != module(first)) {
            let paths: Vec<String> = declaring.iter().map(|source| self.shown(&source.path)).collect();
            bail!("{namespace} is in several modules: {}. Give `file_path`.", text::list(&paths, 5));
        }
        let place = self.place_of(viewer.unwrap_or(first));
        let mut homes: Vec<Arc<Source>> =
            [Platform::Clj, Platform::Cljs].into_iter().filter_map(|it| place.home(namespace, it)).collect();
        homes.dedup_by(|left, right| left.path == right.path);
        let own = homes.iter().filter(|home| self.snapshot.at(&home.path).is_some());
        let parts = homes.first().into_iter().flat_map(|home| self.snapshot.parts_of(home));
        Ok(own.chain(parts).filter_map(|source| self.file(source)).collect())
    }

    fn definers(&self, name: &str) -> Vec<String> {
        let defining = self.snapshot.sources.iter().filter(|source| source.sides().any(|side| side.defines(name)));
        let namespaces: BTreeSet<&str> = defining.filter_map(|source| source.namespace()).collect();
        namespaces.into_iter().map(String::from).collect()
    }

    fn new_file(&self, path: &Path, text: &str) -> File {
        self.file_with_text(&Source::with_text(path, text, None), text.into())
    }
}
