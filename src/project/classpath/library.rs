//! Says which library a jar or a folder on the classpath is.

use std::fmt;
use std::path::Path;

use super::Contents;
use crate::project::build::Build;
use crate::project::module::has_build_file;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Library {
    pub group: String,
    pub artifact: String,
    /// This is a version, a git commit, or `local`.
    pub version: String,
}

const LOCAL: &str = "local";
/// These folders hold `group/artifact/version/`.
const REPOSITORIES: [&str; 3] = ["repository", "maven-repo", ".m2"];

impl Library {
    pub(super) fn at(path: &Path, root: &Path, build: &Build) -> Option<Self> {
        let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
        if path.is_dir() {
            return Self::from_git(&parts).or_else(|| Self::from_folder(path, root, build));
        }
        let real = path.canonicalize().ok()?;
        let stem = real.file_stem()?.to_str()?;
        let known = Self::from_repository(&parts).or_else(|| Self::from_pom(path, stem));
        known.or_else(|| Self::declared_at(path, root, build)).or_else(|| Some(Self::from_file_name(stem)))
    }

    /// A library answers to its group, its artifact, or both. A jar that tells no group answers to any.
    pub fn is_named(&self, name: &str) -> bool {
        match name.split_once('/') {
            Some((group, artifact)) => {
                artifact == self.artifact && (group == self.group || self.group == self.artifact)
            }
            None => name == self.group || name == self.artifact,
        }
    }

    pub fn is_local(&self) -> bool {
        self.version == LOCAL
    }

    fn new(name: &str, version: &str) -> Self {
        let (group, artifact) = name.split_once('/').unwrap_or((name, name));
        Self { group: group.into(), artifact: artifact.into(), version: version.into() }
    }

    fn from_repository(parts: &[&str]) -> Option<Self> {
        let [above @ .., artifact, version, file] = parts else { return None };
        let group = &above[above.iter().rposition(|part| REPOSITORIES.contains(part))? + 1..];
        (!group.is_empty() && file.starts_with(artifact))
            .then(|| Self::new(&format!("{}/{artifact}", group.join(".")), version))
    }

    fn from_git(parts: &[&str]) -> Option<Self> {
        parts.windows(4).find_map(|window| {
            let ["libs", group, artifact, commit] = window else { return None };
            let is_commit = commit.len() == 40 && commit.bytes().all(|it| it.is_ascii_hexdigit());
            is_commit.then(|| Self::new(&format!("{group}/{artifact}"), &commit[..7]))
        })
    }

    /// An uberjar holds the properties of many libraries, so only those that its name bears out count.
    fn from_pom(path: &Path, stem: &str) -> Option<Self> {
        let mut jar = Contents::open(path).ok()?;
        let names = jar.names();
        let poms = names.iter().filter_map(|name| {
            let library = name.strip_prefix("META-INF/maven/")?.strip_suffix("/pom.properties")?;
            stem.starts_with(library.split_once('/')?.1).then_some((name, library))
        });
        let (name, library) = poms.max_by_key(|(_, library)| library.rsplit('/').next().map(str::len))?;
        let properties = String::from_utf8(jar.read(name).ok()?).ok()?;
        Some(Self::new(library, properties.lines().find_map(|line| line.strip_prefix("version="))?.trim()))
    }

    fn from_file_name(stem: &str) -> Self {
        let is_version = |(at, _): &(usize, &str)| stem[at + 1..].starts_with(|first: char| first.is_ascii_digit());
        match stem.match_indices('-').find(is_version) {
            Some((at, _)) => Self::new(&stem[..at], &stem[at + 1..]),
            None => Self::new(stem, LOCAL),
        }
    }

    fn from_folder(path: &Path, root: &Path, build: &Build) -> Option<Self> {
        let owner = path.ancestors().take_while(|folder| *folder != root).find(|folder| has_build_file(folder));
        let owner = owner.or_else(|| (!path.starts_with(root)).then_some(path))?;
        Self::declared_at(owner, root, build).or_else(|| Some(Self::new(owner.file_name()?.to_str()?, LOCAL)))
    }

    /// Gives the dependency whose `:local/root` is `path`.
    fn declared_at(path: &Path, root: &Path, build: &Build) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        let mut declared = build.all_dependencies();
        let found = declared.find(|it| root.join(&it.version).canonicalize().is_ok_and(|real| real == path))?;
        Some(Self::new(&found.name, LOCAL))
    }
}

impl fmt::Display for Library {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{} {}", self.group, self.artifact, self.version)
    }
}
