use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hints, Reply, Tool};
use crate::base::text::Rows;
use crate::session::Call;

const DEFAULT_LIMIT: usize = 100;
/// No more folders are opened once this many entries are known.
const MAX_COUNTED: usize = 20_000;
const NOT_EXPANDED: [&str; 8] = ["node_modules", "target", "out", "build", "dist", "temp", "tmp", "logs"];

/// Show a folder as a tree, the upper levels first. Build and dot folders are not expanded.
#[derive(Deserialize, JsonSchema)]
pub struct Ls {
    path: String,
    /// 0 is the folder's own entries.
    max_depth: Option<usize>,
    /// Most entries; default 100.
    limit: Option<usize>,
}

/// Entries sort with folders first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    is_file: bool,
    name: String,
    is_link: bool,
}

/// This holds the entries to show of each folder that was read, and whether they are all that it has.
type Listings = FxHashMap<PathBuf, (Vec<Entry>, bool)>;

impl Tool for Ls {
    const NAME: &str = "LS";
    const TITLE: &str = "List a folder";
    const HINTS: Hints = Hints::READ_ONLY;

    async fn run(self, call: &Call) -> Result<Reply> {
        Ok(call.blocking(move |call| self.list(&call.path(&self.path)?.into_folder()?)).await?.into())
    }
}

impl Ls {
    /// The listing goes breadth first, so that one deep folder cannot crowd out its neighbours.
    fn list(&self, root: &Path) -> Result<String> {
        root.read_dir().with_context(|| format!("Cannot list {}", root.display()))?;
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT);
        let (mut listings, mut queue, mut total) = (Listings::default(), VecDeque::from([(root.to_path_buf(), 0)]), 0);
        while let Some((folder, depth)) = queue.pop_front_if(|_| total < MAX_COUNTED) {
            let Ok(mut entries) = entries(&folder) else { continue };
            if self.max_depth.is_none_or(|max| depth < max) {
                queue.extend(entries.iter().filter(|it| it.is_expanded()).map(|it| (folder.join(&it.name), depth + 1)));
            }
            let room = limit.saturating_sub(total);
            total += entries.len();
            let is_whole = entries.len() <= room;
            entries.truncate(room);
            listings.insert(folder, (entries, is_whole));
        }
        let mut rows = Rows::default();
        rows.add(root.display());
        let more = total - add_folder(root, 0, &listings, &mut rows);
        if more > 0 || !queue.is_empty() {
            let over = if queue.is_empty() { "" } else { "over " };
            rows.note(format_args!("... truncated output ({over}{more} more entries)"));
        }
        Ok(rows.into())
    }
}

impl Entry {
    fn is_expanded(&self) -> bool {
        !self.is_file && !self.name.starts_with('.') && !NOT_EXPANDED.contains(&self.name.as_str())
    }
}

fn entries(folder: &Path) -> std::io::Result<Vec<Entry>> {
    let is_litter = |name: &str| {
        name.ends_with('~')
            || name.starts_with('#')
            || name.contains(".#")
            || name.ends_with(".log")
            || name == ".DS_Store"
    };
    let entries = folder.read_dir()?.flatten().filter_map(|entry| {
        let (kind, name) = (entry.file_type().ok()?, entry.file_name().to_string_lossy().into_owned());
        (!is_litter(&name)).then(|| Entry { is_file: !kind.is_dir(), name, is_link: kind.is_symlink() })
    });
    let mut entries: Vec<Entry> = entries.collect();
    entries.sort_unstable();
    Ok(entries)
}

/// Gives how many entries it showed.
fn add_folder(folder: &Path, depth: usize, listings: &Listings, rows: &mut Rows) -> usize {
    let (indent, listing, mut shown) = ("  ".repeat(depth), listings.get(folder), 0);
    for entry in listing.iter().flat_map(|(entries, _)| entries) {
        let mark = match entry {
            Entry { is_link: true, .. } => " (link)",
            Entry { is_file: true, .. } => "",
            _ => "/",
        };
        shown += usize::from(rows.add(format_args!("{indent}- {}{mark}", entry.name)));
        if entry.is_expanded() {
            shown += add_folder(&folder.join(&entry.name), depth + 1, listings, rows);
        } else if !entry.is_file {
            rows.add(format_args!("{indent}  (not expanded)"));
        }
    }
    if depth > 0 && listing.is_none_or(|(_, is_whole)| !is_whole) {
        rows.add(format_args!("{indent}..."));
    }
    shown
}
