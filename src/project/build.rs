//! Tells what a project's build files declare. They are read as data and never evaluated.

use std::io::ErrorKind;
use std::path::Path;

use crate::syntax::edn::{self, Edn};
use crate::syntax::{Node, Tree, parse_whole};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildTool {
    Deps,
    Leiningen,
    Babashka,
    Shadow,
}

impl BuildTool {
    pub const ALL: [Self; 4] = [Self::Deps, Self::Leiningen, Self::Babashka, Self::Shadow];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Deps => "deps.edn",
            Self::Leiningen => "project.clj",
            Self::Babashka => "bb.edn",
            Self::Shadow => "shadow-cljs.edn",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Build {
    /// These are the files that exist, in the order of [`BuildTool::ALL`]. One that cannot be read declares nothing.
    pub files: Vec<BuildFile>,
    /// Each names a file that could not be read, and says why.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BuildFile {
    pub tool: BuildTool,
    /// This is the file's map, or the options of `defproject`.
    pub data: Edn,
    /// This holds the name and version that `defproject` gives.
    pub project: Option<(String, String)>,
}

/// This is an alias of `deps.edn` or a profile of `project.clj`.
#[derive(Clone, Debug)]
pub struct Alias {
    /// The name lacks its colon.
    pub name: String,
    pub paths: Vec<String>,
    pub dependencies: Vec<Dependency>,
    pub data: Edn,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    /// The name is as it is written: `group/artifact`, or `artifact` alone.
    pub name: String,
    /// This is a version, a git tag or commit, or a local path.
    pub version: String,
    /// This is the map that `deps.edn` gives it, or nil.
    pub coordinate: Edn,
}

impl Build {
    pub fn read(root: &Path) -> Self {
        let mut build = Self::default();
        for tool in BuildTool::ALL {
            let read = match std::fs::read(root.join(tool.file_name())) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => Err(error.to_string()),
                Ok(bytes) => BuildFile::parse(tool, &String::from_utf8_lossy(&bytes)),
            };
            build.files.push(read.unwrap_or_else(|cause| {
                build.problems.push(format!("{}: {cause}", tool.file_name()));
                BuildFile { tool, data: Edn::Nil, project: None }
            }));
        }
        build
    }

    pub fn file(&self, tool: BuildTool) -> Option<&BuildFile> {
        self.files.iter().find(|file| file.tool == tool)
    }

    /// Gives the source paths of all build files as they are written there, or `src` when none names any.
    pub fn source_paths(&self) -> Vec<String> {
        distinct_or(self.files.iter().flat_map(BuildFile::source_paths), "src")
    }

    /// Gives the dependencies of all build files, and then those that any alias or profile adds.
    pub fn all_dependencies(&self) -> impl Iterator<Item = Dependency> {
        let added = self.files.iter().flat_map(BuildFile::aliases).flat_map(|alias| alias.dependencies);
        self.files.iter().flat_map(BuildFile::dependencies).chain(added)
    }

    /// Gives the test paths of all build files, or `test` when none names any.
    pub fn test_paths(&self) -> Vec<String> {
        distinct_or(self.files.iter().flat_map(BuildFile::test_paths), "test")
    }

    /// Gives source paths, test paths, and those that any alias or profile adds.
    pub fn all_paths(&self) -> Vec<String> {
        let added = self.files.iter().flat_map(BuildFile::aliases).flat_map(|alias| alias.paths);
        distinct_or(self.source_paths().into_iter().chain(self.test_paths()).chain(added), "src")
    }
}

impl BuildFile {
    pub fn parse(tool: BuildTool, text: &str) -> Result<Self, String> {
        if tool != BuildTool::Leiningen {
            return Ok(Self { tool, data: Edn::Map(edn::read(text)?.entries().to_vec()), project: None });
        }
        let tree = parse_whole(text)?;
        let value = |node: Node<'_>| Edn::from_node(node).unwrap_or_else(|_| Edn::Other(node.text().into()));
        let forms: Vec<Edn> = defproject(&tree).ok_or("it has no `defproject`")?.forms().skip(1).map(value).collect();
        let [name, version, options @ ..] = &forms[..] else {
            return Err("`defproject` needs a name and a version".into());
        };
        let data = Edn::Map(options.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect());
        Ok(Self { tool, data, project: Some((plain(name), plain(version))) })
    }

    pub fn is_readable(&self) -> bool {
        self.data != Edn::Nil
    }

    pub fn source_paths(&self) -> Vec<String> {
        let key = if matches!(self.tool, BuildTool::Deps | BuildTool::Babashka) { "paths" } else { "source-paths" };
        let has_default = matches!(self.tool, BuildTool::Deps | BuildTool::Leiningen);
        if has_default && self.data.get(key).is_none() { vec!["src".into()] } else { self.paths(&self.data, &[key]) }
    }

    pub fn test_paths(&self) -> Vec<String> {
        match self.data.get("aliases").and_then(|aliases| aliases.get("test")) {
            Some(alias) => self.paths(alias, &["extra-paths"]),
            None => self.paths(&self.data, &["test-paths"]),
        }
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        dependencies(&self.data)
    }

    pub fn aliases(&self) -> Vec<Alias> {
        let key = if self.tool == BuildTool::Leiningen { "profiles" } else { "aliases" };
        let alias = |(name, data): &(Edn, Edn)| Alias {
            name: plain(name),
            paths: self.paths(data, &["extra-paths", "replace-paths", "source-paths", "test-paths"]),
            dependencies: dependencies(data),
            data: data.clone(),
        };
        self.data.entries_at(key).iter().map(alias).collect()
    }

    /// Gives the strings under `keys`. A keyword among them names an alias that holds more.
    fn paths(&self, map: &Edn, keys: &[&str]) -> Vec<String> {
        let items = keys.iter().filter_map(|key| map.get(key)).flat_map(Edn::items);
        let expanded = items.flat_map(|item| match item {
            Edn::Keyword(alias) => self.data.get("aliases").and_then(|all| all.get(alias)).map_or(&[][..], Edn::items),
            other => std::slice::from_ref(other),
        });
        expanded.filter_map(|item| if let Edn::Str(path) = item { Some(path.clone()) } else { None }).collect()
    }
}

pub(super) fn defproject<'t>(tree: &'t Tree<'_>) -> Option<Node<'t>> {
    let mut live = tree.root().forms().flat_map(|form| std::iter::once(form).chain(form.descendants()));
    live.find(|node| node.head() == Some("defproject"))
}

fn dependencies(map: &Edn) -> Vec<Dependency> {
    let lists = ["deps", "extra-deps", "replace-deps", "dependencies"].into_iter().filter_map(|key| map.get(key));
    let pairs = lists.flat_map(|list| {
        let in_map = list.entries().iter().map(|(name, coordinate)| {
            let keys = ["mvn/version", "git/tag", "tag", "git/sha", "sha", "local/root"];
            (name, keys.into_iter().find_map(|key| coordinate.get(key)), coordinate.clone())
        });
        let in_vector = list.items().iter().filter_map(|entry| entry.items().split_first());
        in_map.chain(
            in_vector.map(|(name, rest)| (name, rest.first().filter(|it| !matches!(it, Edn::Keyword(_))), Edn::Nil)),
        )
    });
    pairs
        .map(|(name, version, coordinate)| Dependency {
            name: plain(name),
            version: version.map(plain).unwrap_or_default(),
            coordinate,
        })
        .collect()
}

fn plain(value: &Edn) -> String {
    value.name().map_or_else(|| value.to_string(), String::from)
}

fn distinct_or(paths: impl Iterator<Item = String>, default: &str) -> Vec<String> {
    let mut seen = rustc_hash::FxHashSet::default();
    let distinct: Vec<String> = paths.filter(|path| seen.insert(path.clone())).collect();
    if distinct.is_empty() { vec![default.into()] } else { distinct }
}
