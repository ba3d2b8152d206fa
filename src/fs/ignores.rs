//! Finds the ignore rules in force in one folder, with ripgrep's order of precedence.
//!
//! Git's files count only inside a repository. A project that is in none counts as one.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The strongest comes first. After them come the repository's `info/exclude` and the user's global file.
pub const IGNORE_FILES: [&str; 3] = [".rgignore", ".ignore", ".gitignore"];
const GITIGNORE: usize = 2;
const EXCLUDES: usize = 3;

#[derive(Clone, Default)]
pub struct Ignores {
    /// Each kind of file has a list, with the nearest last.
    rules: [Vec<Arc<Gitignore>>; 4],
    is_in_repository: bool,
}

impl Ignores {
    /// Reads what the folders above `root` lay down.
    pub fn above(root: &Path, project: &Path) -> Self {
        let folders: Vec<&Path> = root.ancestors().skip(1).collect();
        let enter = |outer: Self, folder: &&Path| outer.within(folder, project, |name| folder.join(name).exists());
        folders.iter().rfold(Self::default(), enter)
    }

    /// Adds a folder's own files. `has` says whether it holds one of that name.
    pub fn within(&self, folder: &Path, project: &Path, has: impl Fn(&OsStr) -> bool) -> Self {
        let mut inner = self.clone();
        if has(".git".as_ref()) || (!self.is_in_repository && folder == project) {
            inner.is_in_repository = true;
            inner.rules[GITIGNORE].clear();
            let global = Arc::new(GitignoreBuilder::new(folder).build_global().0);
            inner.rules[EXCLUDES] = vec![global, read(folder, &git_folder(folder).join("info/exclude"))];
        }
        for (kind, name) in IGNORE_FILES.iter().enumerate() {
            if (kind != GITIGNORE || inner.is_in_repository) && has(name.as_ref()) {
                inner.rules[kind].push(read(folder, &folder.join(name)));
            }
        }
        inner
    }

    pub fn matched(&self, path: &Path, is_folder: bool) -> Match<()> {
        let verdicts = self.rules.iter().flat_map(|kind| kind.iter().rev()).map(|rules| rules.matched(path, is_folder));
        verdicts.map(|verdict| verdict.map(drop)).find(|verdict| !verdict.is_none()).unwrap_or(Match::None)
    }
}

/// A line that is no glob is passed over, as git does.
fn read(folder: &Path, file: &Path) -> Arc<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    if file.is_file() {
        builder.add(file);
    }
    Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
}

/// In a worktree, `.git` is a file that leads to the repository's own.
fn git_folder(folder: &Path) -> PathBuf {
    let follow = |base: &Path, file: &str, prefix: &str| {
        let text = std::fs::read_to_string(Some(base.join(file)).filter(|file| file.is_file())?).ok()?;
        Some(base.join(text.strip_prefix(prefix)?.trim()))
    };
    let own = follow(folder, ".git", "gitdir:").unwrap_or_else(|| folder.join(".git"));
    follow(&own, "commondir", "").unwrap_or(own)
}
