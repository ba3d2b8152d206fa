//! Reads the files in one entry of a classpath, be it a jar or a folder.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tokio_util::sync::CancellationToken;
use zip::ZipArchive;

use crate::base::text;
use crate::fs::{self, Walk};

/// This limit also stops a jar that unpacks without end.
const MAX_ENTRY_BYTES: u64 = 16 << 20;

pub struct Contents {
    path: PathBuf,
    jar: Option<ZipArchive<BufReader<File>>>,
}

impl Contents {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || anyhow::Ok(ZipArchive::new(BufReader::new(fs::open_regular(path)?))?);
        let jar = (!path.is_dir()).then(open).transpose().with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.into(), jar })
    }

    /// The names are sorted and relative, such as `clojure/core.clj`.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<String> = match &self.jar {
            Some(jar) => jar.file_names().flatten().filter(|name| !name.ends_with('/')).map(String::from).collect(),
            None => {
                let walk = Walk { finds_ignored: true, ..Walk::new(&self.path) };
                let found = walk.all(&CancellationToken::new()).unwrap_or_default();
                let offered = found.paths.iter().filter(|path| is_offered(path));
                offered.filter_map(|path| Some(path.strip_prefix(&self.path).ok()?.to_str()?.into())).collect()
            }
        };
        names.sort_unstable();
        names
    }

    pub fn has(&self, name: &str) -> bool {
        self.jar.as_ref().map_or_else(|| self.path.join(name).is_file(), |jar| jar.index_for_name(name).is_some())
    }

    pub fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut read = |source: &mut dyn Read| source.take(MAX_ENTRY_BYTES + 1).read_to_end(&mut bytes);
        match &mut self.jar {
            Some(jar) if jar.index_for_name(name).is_some() => read(&mut jar.by_name(name)?)?,
            Some(_) => return Err(self.missing(name)),
            None => {
                let inside = |path: &PathBuf| path.starts_with(&self.path) && is_offered(path);
                let path = self.path.join(name).canonicalize().ok().filter(inside).ok_or_else(|| self.missing(name))?;
                read(&mut fs::open_regular(&path)?)?
            }
        };
        ensure!(bytes.len() as u64 <= MAX_ENTRY_BYTES, "{name} is larger than {} MiB.", MAX_ENTRY_BYTES >> 20);
        Ok(bytes)
    }

    /// Gives the address of a file: `<jar>:<entry>`, or a plain path.
    pub fn address(&self, name: &str) -> String {
        format!("{}{}{name}", self.path.display(), if self.jar.is_some() { ':' } else { '/' })
    }

    fn missing(&self, name: &str) -> anyhow::Error {
        let names = self.names();
        let advice = text::did_you_mean(name, names.iter().map(String::as_str));
        anyhow!("{} has no source file {}.{advice}", self.path.display(), text::shorten(name, 200))
    }
}

/// A build file can put any folder on the classpath, and that must not open the user's other files to a client.
fn is_offered(path: &Path) -> bool {
    fs::is_clojure_source(path) || fs::has_extension(path, "java") || path.iter().any(|part| part == ".gitlibs")
}
