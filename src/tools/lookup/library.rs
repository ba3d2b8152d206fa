//! Source text from the classpath.

use std::path::{Path, PathBuf};

use anyhow::Result;
use url::Url;

use super::card::Card;
use super::scope::{Name, Scope};
use crate::analysis::{Declarations, Platform};
use crate::base::blocking;
use crate::project::classpath::Contents;
use crate::project::index::resource_stem;

/// The first of `names` that a library defines.
pub async fn find(scope: &Scope, names: Vec<Name>) -> Result<Option<Card>> {
    let classpath = scope.call.classpath().await?;
    let extensions = if scope.is_clojurescript() { ["cljs", "cljc", "clj"] } else { ["clj", "cljc", "cljs"] };
    blocking(move || {
        let mut opened: Vec<Contents> =
            classpath.entries.iter().filter_map(|it| Contents::open(&it.path).ok()).collect();
        let mut wanted = names.iter().flat_map(|name| extensions.map(|extension| (name, extension)));
        Ok(wanted.find_map(|(name, extension)| {
            let entry = format!("{}.{extension}", resource_stem(&name.namespace));
            opened.iter_mut().find_map(|contents| in_file(contents, &entry, name))
        }))
    })
    .await
}

/// Looks in a namespace's file, then in those that it takes in with `load`.
fn in_file(contents: &mut Contents, entry: &str, name: &Name) -> Option<Card> {
    let mut search = |entry: &str| {
        let text = String::from_utf8_lossy(&contents.has(entry).then(|| contents.read(entry))?.ok()?).into_owned();
        let analysis = Declarations::of(&crate::syntax::parse(&text), Platform::of_file(Path::new(entry))[0]);
        Some((Card::in_text(name, &contents.address(entry), &text, &analysis), analysis.header.parts))
    };
    let (card, parts) = search(entry)?;
    let beside = |part: &String| Path::new(entry).with_file_name(format!("{part}.clj"));
    card.or_else(|| parts.iter().find_map(|part| search(beside(part).to_str()?.trim_start_matches('/'))?.0))
}

/// The jar or the folder that a JVM's URL points into, and the file's name there.
pub fn locate(url: &str) -> Option<(PathBuf, String)> {
    let path = Url::parse(url.strip_prefix("jar:").unwrap_or(url)).ok()?.to_file_path().ok()?;
    match path.to_str()?.split_once("!/").filter(|_| url.starts_with("jar:")) {
        Some((jar, entry)) => Some((jar.into(), entry.into())),
        None => Some((path.parent()?.canonicalize().ok()?, path.file_name()?.to_str()?.into())),
    }
}

pub fn read(container: &Path, entry: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&Contents::open(container).ok()?.read(entry).ok()?).into())
}
