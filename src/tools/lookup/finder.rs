//! Finds the files, definitions and classes behind a name, as one file or the whole project sees them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::analysis::host_names::{resource_stem, split_class};
use crate::analysis::java::{self, Class, ClassLookup};
use crate::analysis::{Declarations, Definition, Platform, Target, World, builtin, split_symbol};
use crate::base::text;
use crate::project::classpath::Classpath;
use crate::project::index::Source;
use crate::project::{Place, View};
use crate::session::Call;

/// Whatever reads a file or a library blocks.
pub struct Finder {
    pub call: Call,
    pub view: View,
    /// This file's aliases, platform and module apply.
    pub file: Option<Arc<Source>>,
}

/// One side of a file that defines a var or declares a namespace.
pub struct Found {
    pub source: Arc<Source>,
    pub side: Arc<Declarations>,
}

impl Found {
    pub fn definition(&self, target: &Target) -> Option<&Definition> {
        if let Target::Var { name, .. } = target { self.side.definition(name) } else { None }
    }
}

/// A target as a user would type it.
pub fn name_of(target: &Target) -> String {
    match target {
        Target::Var { namespace, name } if namespace.is_empty() => name.to_string(),
        Target::Var { namespace: owner, name } | Target::StaticMember { class: owner, name } => {
            format!("{owner}/{name}")
        }
        Target::Keyword(name) => format!(":{name}"),
        Target::Namespace(name) | Target::Class(name) | Target::Unresolved(name) => name.to_string(),
    }
}

pub fn namespace_of(target: &Target) -> Option<&str> {
    if let Target::Var { namespace, .. } | Target::Namespace(namespace) = target { Some(namespace) } else { None }
}

impl Finder {
    /// `only` is a symbol whose definition is all that will be asked for, so other files need not be current.
    pub fn new(
        call: Call,
        file_path: Option<String>,
        only: Option<&str>,
        live_classpath: Vec<PathBuf>,
    ) -> Result<Self> {
        let index = match only.filter(|_| file_path.is_none()).map(split_symbol) {
            Some((Some(namespace), name)) => call.client.project.index_around(namespace, name),
            _ => call.client.project.index(),
        };
        let open = |given| {
            let path = call.path(given)?;
            ensure!(path.is_file(), "There is no such file: {path}");
            Ok(index.at(&path).cloned().unwrap_or_else(|| Arc::new(Source::read(&path, None))))
        };
        let file = file_path.map(open).transpose()?;
        Ok(Self { file, view: View::new(&call.workspace(), index, live_classpath), call })
    }

    /// This also sees the libraries that the build files do not name themselves.
    pub fn with_classpath(&self, classpath: &Classpath) -> Self {
        let entries = classpath.entries.iter().map(|entry| entry.path.clone()).collect();
        let view = View::new(&self.call.workspace(), self.view.snapshot.clone(), entries);
        Self { call: self.call.clone(), view, file: self.file.clone() }
    }

    /// The preferred one comes first. ClojureScript has its macros on the JVM.
    pub fn platforms(&self) -> [Platform; 2] {
        let is_cljs = self.file.as_ref().is_some_and(|file| file.declarations.platform == Platform::Cljs);
        if is_cljs { [Platform::Cljs, Platform::Clj] } else { [Platform::Clj, Platform::Cljs] }
    }

    pub fn place(&self) -> Arc<Place> {
        self.file.as_ref().map_or_else(|| self.view.root_place(), |file| self.view.place_of(file))
    }

    /// In a monorepo, only the module of a file that uses a library may have it.
    fn place_using(&self, uses_it: impl Fn(&Declarations) -> bool) -> Arc<Place> {
        let user = self.file.as_ref().or_else(|| self.sources().find(|source| source.sides().any(|it| uses_it(it))));
        user.map_or_else(|| self.view.root_place(), |user| self.view.place_of(user))
    }

    fn is_allowed(&self, source: &Source) -> bool {
        let allowed = self.call.config.allowed_directories.as_deref();
        allowed.is_none_or(|folders| folders.iter().any(|folder| source.is_under(folder)))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Arc<Source>> {
        let allowed = self.call.config.allowed_directories.as_deref().unwrap_or_default();
        let is_all = allowed.iter().any(|folder| self.call.root().starts_with(folder));
        self.view.snapshot.sources.iter().filter(move |source| is_all || self.is_allowed(source))
    }

    pub fn is_own(&self, namespace: &str) -> bool {
        self.view.snapshot.of_namespace(namespace).any(|source| self.is_allowed(source))
    }

    /// The project's files that define a target. The first is the one that the given file would get.
    pub fn own_definitions(&self, target: &Target) -> Vec<Found> {
        let Some(namespace) = namespace_of(target) else { return Vec::new() };
        let listed = self.view.snapshot.of_namespace(namespace).filter(|source| self.is_allowed(source));
        let mut files: Vec<Arc<Source>> = listed.cloned().collect();
        if let Some(file) = &self.file {
            if files.len() > 1 {
                let homes = self.platforms().into_iter().filter_map(|platform| self.place().home(namespace, platform));
                let mut homes: Vec<Arc<Source>> = homes.filter(|home| self.is_allowed(home)).collect();
                // Where a module has no file for the other platform, that one comes from some other module.
                let module_of = |home: &Source| self.view.place_of(home).module.root.clone();
                homes.truncate(if homes.len() == 2 && module_of(&homes[0]) != module_of(&homes[1]) { 1 } else { 2 });
                let parts = files.iter().filter(|source| source.declarations.header.is_part).cloned();
                files = homes.into_iter().chain(parts).collect();
            }
            files.splice(..0, (file.declarations.namespace() == namespace).then(|| file.clone()));
        }
        self.defining(&files, target)
    }

    /// This looks in a namespace's file, and then in those that it takes in with `load`.
    pub fn definition(&self, target: &Target) -> Option<Found> {
        self.own_definitions(target).into_iter().next().or_else(|| {
            let namespace = namespace_of(target).filter(|name| !name.is_empty() && !self.is_own(name))?;
            let place = self.place_using(|file| file.header.requires.iter().any(|it| it.namespace == namespace));
            let places = [place, self.view.root_place()];
            places.iter().flat_map(|place| self.platforms().map(|platform| (place, platform))).find_map(
                |(place, platform)| {
                    let is_private =
                        |home: &Arc<Source>| home.path.starts_with(self.call.root()) && !self.is_allowed(home);
                    let home = place.home(namespace, platform).filter(|home| !is_private(home))?;
                    let stem = resource_stem(namespace);
                    let part = |name: &String| {
                        let entry = Path::new(&stem).with_file_name(format!("{name}.clj"));
                        place.module.libraries.source(entry.to_str()?.trim_start_matches('/'))
                    };
                    let mut files =
                        [home.clone()].into_iter().chain(home.declarations.header.parts.iter().filter_map(part));
                    files.find_map(|file| self.defining(&[file], target).into_iter().next())
                },
            )
        })
    }

    fn defining(&self, files: &[Arc<Source>], target: &Target) -> Vec<Found> {
        let on = |platform| {
            files.iter().filter_map(move |it| Some(Found { side: it.on(platform)?.clone(), source: it.clone() }))
        };
        let has_it = |found: &Found| matches!(target, Target::Namespace(_)) || found.definition(target).is_some();
        self.platforms().into_iter().flat_map(on).filter(has_it).collect()
    }

    /// A class and its ancestors, as far as they can be read.
    pub fn lineage(&self, class: &str) -> Option<Vec<Arc<Class>>> {
        let place = self.place_using(|file| file.header.imports.iter().any(|import| import.class == class));
        let ClassLookup::Found(found) = place.class(class) else { return None };
        Some(java::lineage(found, |parent| place.class(parent)).0)
    }

    pub fn exists(&self, target: &Target) -> bool {
        match target {
            Target::Class(class) | Target::StaticMember { class, .. } => self.lineage(class).is_some(),
            _ => built_in(target).is_some() || self.definition(target).is_some(),
        }
    }

    /// A record or type of the project stands for its class.
    pub fn class_target(&self, class: &str, member: Option<&str>) -> Target {
        let (namespace, name) = split_class(class).unwrap_or((String::new(), class));
        match member {
            Some(member) => Target::StaticMember { class: class.into(), name: member.into() },
            None if self.view.snapshot.of_namespace(&namespace).any(|it| it.declarations.defines(name)) => {
                Target::var(&namespace, name)
            }
            None => Target::Class(class.into()),
        }
    }

    /// The name, with its file and line if the project defines it.
    pub fn placed(&self, target: &Target) -> String {
        let place =
            |it: &Found| Some(format!("  {}:{}", self.view.shown(&it.source.path), it.definition(target)?.line));
        name_of(target) + &self.own_definitions(target).first().and_then(place).unwrap_or_default()
    }

    /// A sentence that offers a near name from the namespaces of the targets, or nothing.
    pub fn nearest(&self, targets: &[Target]) -> String {
        let place = self.place();
        let near = |target: &Target| match target {
            Target::Var { namespace, name } => {
                let homes = self.platforms().map(|platform| place.namespace(namespace, platform));
                let own = self.file.iter().flat_map(|file| &file.declarations.definitions).map(|it| it.name.as_str());
                text::did_you_mean(name, homes.iter().flatten().flat_map(|home| home.public_names()).chain(own))
            }
            other => text::did_you_mean(&name_of(other), self.view.snapshot.namespaces()),
        };
        targets.iter().map(near).find(|advice| !advice.is_empty()).unwrap_or_default()
    }
}

/// The table's entry for one of the language's own vars.
pub fn built_in(target: &Target) -> Option<&'static Definition> {
    let Target::Var { namespace, name } = target else { return None };
    [Platform::Clj, Platform::Cljs]
        .into_iter()
        .find_map(|platform| builtin::namespace(namespace, platform)?.definition(name))
}
