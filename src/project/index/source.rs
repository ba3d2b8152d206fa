//! A source is one analysed file. Its text is not kept.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use crate::analysis::host_names::resource_stem;
use crate::analysis::{Declarations, Platform, Uses, World};
use crate::fs::{self, Document};
use crate::os::Stamp;
use crate::syntax::{Tree, parse};

/// A larger file is data, or generated.
pub const MAX_SOURCE_BYTES: u64 = 8 << 20;
/// This much of a larger file is read, for its `ns` form.
const START_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    /// This is the hash of the text.
    pub hash: u64,
    /// These are the JVM's, unless the file is ClojureScript alone.
    pub declarations: Arc<Declarations>,
    /// The file is too large or could not be read, so at most its namespace and requires are known.
    pub is_unread: bool,
    sides: Arc<[Side]>,
    /// These are the hash and the sides of the text before this one, which an edit's findings are compared with.
    former: Option<(u64, Arc<[Side]>)>,
    root: Option<Arc<Path>>,
    /// Only a text that is not on disk is kept.
    kept_text: Option<Arc<str>>,
    pub(super) stamp: Stamp,
}

/// A file as one platform reads it.
struct Side {
    declarations: Arc<Declarations>,
    uses: Mutex<Option<Arc<Uses>>>,
}

impl Source {
    /// A file that cannot be read whole counts as broken.
    pub fn read(path: &Path, earlier: Option<&Self>) -> Self {
        let stamp = Stamp::of(path, SystemTime::now());
        let document = text_of(path);
        let source = match &document {
            Some(document) => Self::analyse(path, document.text(), earlier),
            None => Self::analyse(path, &start_of(path), earlier),
        };
        Self { stamp, is_unread: document.is_none(), ..source }
    }

    /// The file as it would be with this text.
    pub fn with_text(path: &Path, text: &str, earlier: Option<&Self>) -> Self {
        Self { kept_text: Some(text.into()), ..Self::analyse(path, text, earlier) }
    }

    /// What a text that has been parsed already declares. The text is not kept.
    pub fn with_tree(path: &Path, tree: &Tree<'_>) -> Self {
        Self::of_sides(path, xxh3_64(tree.text().as_bytes()), sides_of(path, tree))
    }

    fn analyse(path: &Path, text: &str, earlier: Option<&Self>) -> Self {
        let hash = xxh3_64(text.as_bytes());
        let (last, former) = earlier.map(|it| ((it.hash, it.sides.clone()), it.former.clone())).unzip();
        let (same, others): (Vec<_>, Vec<_>) = last.into_iter().chain(former.flatten()).partition(|it| it.0 == hash);
        let sides = same.into_iter().next().map_or_else(|| sides_of(path, &parse(text)), |(_, sides)| sides);
        Self { former: others.into_iter().next(), ..Self::of_sides(path, hash, sides) }
    }

    fn of_sides(path: &Path, hash: u64, sides: Arc<[Side]>) -> Self {
        let declarations = sides[0].declarations.clone();
        let root = declarations.header.namespace.as_deref().and_then(|namespace| {
            let stem = resource_stem(namespace);
            let is_in_place = path.with_extension("").ends_with(&stem);
            path.ancestors().nth(stem.split('/').count()).filter(|_| is_in_place).map(Arc::from)
        });
        let (path, stamp) = (path.into(), Stamp::Unsettled);
        Self { path, hash, declarations, is_unread: false, sides, former: None, root, kept_text: None, stamp }
    }

    /// Gives the text that was analysed, unless the file has changed since. It is a [`Document`]'s text.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let on_disk =
            || text_of(&self.path).map(Document::into_text).filter(|text| xxh3_64(text.as_bytes()) == self.hash);
        self.kept_text.as_deref().map(Cow::Borrowed).or_else(|| on_disk().map(Cow::Owned))
    }

    /// The declarations for each platform that reads the file.
    pub fn sides(&self) -> impl Iterator<Item = &Arc<Declarations>> {
        self.sides.iter().map(|side| &side.declarations)
    }

    pub fn on(&self, platform: Platform) -> Option<&Arc<Declarations>> {
        self.sides().find(|side| side.platform == platform)
    }

    /// The uses of each side, which are walked again only if the macros around them have changed.
    /// There are none if the file has changed since it was analysed.
    pub fn uses(&self, world: &dyn World) -> Vec<(&Arc<Declarations>, Arc<Uses>)> {
        let known = |side: &Side| side.uses.lock().clone().filter(|uses| uses.is_current(&side.declarations, world));
        let mut all: Vec<Option<Arc<Uses>>> = self.sides.iter().map(known).collect();
        if all.iter().any(Option::is_none)
            && let Some(text) = self.text()
        {
            let tree = parse(&text);
            for (side, uses) in self.sides.iter().zip(&mut all) {
                *side.uses.lock() =
                    Some(uses.get_or_insert_with(|| Uses::of(&tree, &side.declarations, world).into()).clone());
            }
        }
        self.sides().zip(all).filter_map(|(side, uses)| Some((side, uses?))).collect()
    }

    /// Whether one of these names may occur in the file. This is far quicker than a first walk.
    pub fn may_mention(&self, names: &[&str]) -> bool {
        self.sides[0].uses.lock().is_some()
            || self.text().is_some_and(|text| names.iter().any(|name| text.contains(name)))
    }

    pub fn is_as_on_disk(&self) -> bool {
        self.stamp.holds(&self.path, SystemTime::now())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.declarations.header.namespace.as_deref()
    }

    pub fn is_for_jvm(&self) -> bool {
        fs::has_extension(&self.path, "clj") || fs::has_extension(&self.path, "cljc")
    }

    /// Says whether `require` would look for its namespace under this name.
    pub fn is_in_place(&self) -> bool {
        self.root().is_some()
    }

    /// The folder that must be on the classpath for `require` to find it.
    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub fn is_under(&self, folder: &Path) -> bool {
        let (path, folder) = (self.path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes());
        path.strip_prefix(folder).is_some_and(|rest| rest.starts_with(b"/") || folder.ends_with(b"/"))
    }

    /// The paths are canonical, so their bytes can be compared, which is far quicker than their parts.
    pub fn has_root(&self, folder: &Path) -> bool {
        self.root().is_some_and(|root| root.as_os_str() == folder.as_os_str())
    }
}

fn sides_of(path: &Path, tree: &Tree<'_>) -> Arc<[Side]> {
    let side =
        |platform: &Platform| Side { declarations: Declarations::of(tree, *platform).into(), uses: Mutex::default() };
    Platform::of_file(path).iter().map(side).collect()
}

fn text_of(path: &Path) -> Option<Document> {
    let size = path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?.len();
    let mut bytes = Vec::with_capacity(size as usize + 1);
    std::fs::File::open(path).ok()?.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(Document::new(bytes))
}

/// Gives the start of a file, made to end unbalanced so that nobody takes it for the whole.
fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = fs::open_regular(path).map(|file| file.take(START_BYTES).read_to_end(&mut bytes));
    Document::new(bytes).into_text() + "\n("
}
