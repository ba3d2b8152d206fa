//! A source is one analysed file. Its text is not kept.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_64;

use crate::analysis::Analysis;
use crate::fs;
use crate::os::Stamp;

/// A larger file is data, or generated.
const MAX_SOURCE_BYTES: u64 = 8 << 20;

pub struct Source {
    pub path: PathBuf,
    /// This is the hash of the text.
    pub hash: u64,
    pub analysis: Arc<Analysis>,
    pub(super) stamp: Stamp,
}

impl Source {
    /// A file that cannot be read declares nothing.
    pub fn read(path: &Path, earlier: Option<&Self>) -> Self {
        let stamp = Stamp::of(path, SystemTime::now());
        let text = text_of(path);
        let hash = xxh3_64(text.as_deref().unwrap_or_default().as_bytes());
        let analysis = match (earlier.filter(|earlier| earlier.hash == hash), text) {
            (Some(same), _) => same.analysis.clone(),
            (None, Some(text)) => Arc::new(Analysis::of(&text)),
            (None, None) => Arc::new(Analysis { is_broken: true, ..Analysis::default() }),
        };
        Self { path: path.into(), hash, analysis, stamp }
    }

    /// Gives the text that was analysed, unless the file has changed since.
    pub fn text(&self) -> Option<String> {
        text_of(&self.path).filter(|text| xxh3_64(text.as_bytes()) == self.hash)
    }

    pub fn namespace(&self) -> Option<&str> {
        self.analysis.header.namespace.as_deref()
    }

    pub fn is_for_jvm(&self) -> bool {
        fs::has_extension(&self.path, "clj") || fs::has_extension(&self.path, "cljc")
    }

    /// Says whether `require` would look for its namespace under this name.
    pub fn is_in_place(&self) -> bool {
        self.namespace().is_some_and(|namespace| self.path.with_extension("").ends_with(resource_stem(namespace)))
    }
}

/// Gives `my_shop/cart` for `my-shop.cart`.
pub fn resource_stem(namespace: &str) -> String {
    namespace.replace('-', "_").replace('.', "/")
}

fn text_of(path: &Path) -> Option<String> {
    let size = path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?.len();
    let mut bytes = Vec::with_capacity(size as usize + 1);
    std::fs::File::open(path).ok()?.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}
