//! Finds the cljfmt configuration that governs a file: the nearest one in its folder or above.
//!
//! The file is read on every call, so a change applies at once. Only the compiled rules are remembered, by content.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::base::text;
use crate::os::real_path;
use crate::project::build::{BuildFile, BuildTool};
use crate::syntax::edn::{self, Edn};
use crate::syntax::format::Options;

/// The names are in order of preference. All are read as data, so nothing in them runs.
const NAMES: [&str; 4] = [".cljfmt.edn", "cljfmt.edn", ".cljfmt.clj", "cljfmt.clj"];
const MAX_KEYS_NAMED: usize = 8;
const MAX_REMEMBERED: usize = 64;

static COMPILED: LazyLock<Mutex<FxHashMap<String, Arc<Options>>>> = LazyLock::new(Mutex::default);

pub struct CljfmtConfig {
    /// This is the file that it came from. The defaults have none.
    pub path: Option<PathBuf>,
    /// The options are as cljfmt itself would apply them.
    pub options: Arc<Options>,
}

impl CljfmtConfig {
    /// `path` is a file or a folder, which need not exist yet.
    pub fn find(path: &Path) -> Result<Self> {
        let start = real_path(&std::path::absolute(path)?)?;
        let Some((file, config)) = nearest(&start)? else {
            return Ok(Self { path: None, options: compile(&Edn::Nil)? });
        };
        let options = compile(&config).with_context(|| unusable(&file))?;
        Ok(Self { path: Some(file), options })
    }

    /// Names the keys that have no effect, if there are any.
    pub fn remark(&self) -> Option<String> {
        let (file, keys) = (self.path.as_ref()?.display(), &self.options.unknown_keys);
        (!keys.is_empty())
            .then(|| format!("Ignored in {file}, as by cljfmt 0.16.4: {}.", text::list(keys, MAX_KEYS_NAMED)))
    }
}

/// Gives the options that the editing tools format `file` with. See [`Options::for_edits`].
pub fn options_for(file: &Path) -> Result<Arc<Options>> {
    Ok(Arc::new(CljfmtConfig::find(file)?.options.for_edits()))
}

/// A source is a file, and the options that it sets.
type Source = (PathBuf, Edn);

fn nearest(start: &Path) -> Result<Option<Source>> {
    for folder in start.ancestors() {
        let own = file_in(folder);
        let project = folder.join(BuildTool::Leiningen.file_name());
        let options = leiningen_options(&project).with_context(|| unusable(&project));
        match options {
            Ok(Some(Edn::Map(mut entries))) if entries.contains(&switched_on("load-config-file?")) => {
                let loaded = folder.ancestors().find_map(file_in).map(read).transpose()?;
                // The last entry for a key is the one that counts.
                entries.splice(..0, loaded.iter().flat_map(|(_, options)| options.entries()).cloned());
                return Ok(Some((project, Edn::Map(entries))));
            }
            _ if own.is_some() => return own.map(read).transpose(),
            Ok(None) => {}
            options => return Ok(options?.map(|options| (project, options))),
        }
    }
    Ok(None)
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

fn read(file: PathBuf) -> Result<Source> {
    let attempt = || edn::read(&fs::read_to_string(&file)?).map_err(anyhow::Error::msg);
    let options = attempt().with_context(|| unusable(&file))?;
    Ok((file, options))
}

/// Gives the value of `:cljfmt` in a `project.clj`.
fn leiningen_options(file: &Path) -> Result<Option<Edn>> {
    let bytes = if file.is_file() { fs::read(file)? } else { return Ok(None) };
    let text = String::from_utf8_lossy(&bytes);
    if !text.contains(":cljfmt") {
        return Ok(None);
    }
    let project = BuildFile::parse(BuildTool::Leiningen, &text).map_err(anyhow::Error::msg)?;
    let mut options = project.data.get("cljfmt").cloned();
    // Under its earlier name the plugin added `:indents` to the built-in rules.
    if let Some(Edn::Map(entries)) = &mut options
        && !text.contains("dev.weavejester/lein-cljfmt")
    {
        entries.insert(0, switched_on("legacy/merge-indents?"));
    }
    Ok(options)
}

fn switched_on(option: &str) -> (Edn, Edn) {
    (Edn::Keyword(option.into()), Edn::Bool(true))
}

fn unusable(file: &Path) -> String {
    format!("cannot use {}", file.display())
}

fn compile(config: &Edn) -> Result<Arc<Options>> {
    let key = config.to_string();
    if let Some(options) = COMPILED.lock().get(&key) {
        return Ok(options.clone());
    }
    let options = Options::from_edn(config).map_err(anyhow::Error::msg)?;
    let mut compiled = COMPILED.lock();
    if compiled.len() >= MAX_REMEMBERED {
        compiled.clear();
    }
    Ok(compiled.entry(key).or_insert(Arc::new(options)).clone())
}
