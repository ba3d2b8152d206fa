//! Plans for refactorings: files in, new texts out. An error is a refusal, and says why.
//!
//! A plan changes only what it can prove to be meant. Whatever else has the same spelling is listed as left.

mod align;
mod clean_ns;
mod definition_text;
mod file;
mod move_vars;
mod moved_code;
mod moved_uses;
mod ns_form;
mod rename_in_file;
mod rename_keyword;
mod rename_namespace;
mod rename_var;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
pub use clean_ns::clean_ns;
pub use file::{File, lines_with_word};
pub use move_vars::move_vars;

use super::host_names::resource_stem;
use super::{Meaning, Target, split_symbol};
use crate::base::text;
use crate::syntax::{Kind, parse};

/// The project's source files, as a plan asks for them.
pub trait Files {
    /// Every file whose text holds one of the words.
    fn mentioning(&self, words: &[&str]) -> Vec<File>;

    /// The project's files that make up a namespace, as `context` sees it. There is one for each platform, and then
    /// those that join it. It is an error if several modules have one, and nothing tells which is meant.
    fn homes(&self, namespace: &str, context: Option<&File>) -> Result<Vec<File>>;

    /// The namespaces of the project that define a name.
    fn definers(&self, name: &str) -> Vec<String>;

    /// A file that does not exist yet, as it would be with this text.
    fn new_file(&self, path: &Path, text: &str) -> File;
}

#[derive(Default)]
pub struct Plan {
    /// This says what is done, as a clause such as "Renamed a to b".
    pub summary: String,
    pub places: usize,
    pub files: Vec<PlannedFile>,
    /// These lines have the old name where it may or may not be meant, and were not changed.
    pub left: Vec<(PathBuf, usize)>,
    /// These lines were changed inside a macro that may give the name another meaning.
    pub doubted: Vec<(PathBuf, usize)>,
    /// Files other than source should be searched for these.
    pub old_names: Vec<String>,
    /// Source that is not in the index should be searched for these too, since it may use an alias.
    pub old_bare_names: Vec<String>,
    pub notes: Vec<String>,
}

pub struct PlannedFile {
    pub path: PathBuf,
    pub moved_to: Option<PathBuf>,
    /// This is `None` for a new file.
    pub before: Option<String>,
    pub after: String,
}

impl Plan {
    /// Takes in what was planned for some more files.
    fn include(&mut self, part: Self) {
        self.places += part.places;
        self.files.extend(part.files);
        self.left.extend(part.left);
        self.doubted.extend(part.doubted);
        self.notes.extend(part.notes);
    }

    fn change(&mut self, file: &File, after: String) {
        if after != file.text {
            self.files.push(PlannedFile {
                path: file.path.clone(),
                moved_to: None,
                before: Some(file.text.clone()),
                after,
            });
        }
    }
}

/// Renames whatever `symbol` means at a line of `context`, or else in the project.
pub fn rename(files: &dyn Files, symbol: &str, to: &str, context: Option<&File>, line: Option<usize>) -> Result<Plan> {
    if symbol.starts_with(':') {
        return rename_keyword::plan(files, symbol, to, context);
    }
    ensure!(super::Form::special(to).is_none(), "{to} is a special form, so nothing else can have that name.");
    ensure!(is_token(to, Kind::Symbol), "`to` must be one symbol, and {} is not.", text::shorten(to, 80));
    if let Some(plan) = context.map(|file| rename_in_file::plan(files, file, symbol, to, line)).transpose()?.flatten() {
        return Ok(plan);
    }
    let is_var_here =
        context.is_some_and(|file| matches!(file.scope().resolve(symbol, usize::MAX), Meaning::Var { .. }));
    let homes = if is_var_here || symbol.contains('/') { Vec::new() } else { files.homes(symbol, context)? };
    if !homes.is_empty() {
        return rename_namespace::plan(files, &homes, symbol, to);
    }
    let var = find_var(files, symbol, context)?;
    match split_symbol(to) {
        (Some(namespace), _) if namespace != var.namespace && Some(namespace) != split_symbol(symbol).0 => {
            bail!("A rename stays in its namespace. Rename the var first, and then move it.")
        }
        (_, new) => rename_var::plan(files, &var, new),
    }
}

struct Var {
    namespace: String,
    name: String,
    homes: Vec<File>,
}

fn find_var(files: &dyn Files, symbol: &str, context: Option<&File>) -> Result<Var> {
    let (qualifier, name) = split_symbol(symbol);
    let (namespace, name) = match (context.map(|file| file.scope().resolve(symbol, usize::MAX)), qualifier) {
        (Some(Meaning::Var { namespace, name }), _) => (namespace, name),
        (_, Some(namespace)) => (namespace.into(), name.into()),
        (_, None) => {
            let own = context.filter(|file| file.declarations().definition(name).is_some());
            match &own.map_or_else(|| files.definers(name), |file| vec![file.declarations().namespace().into()])[..] {
                [] => bail!(
                    "The project has no var or namespace {}. A local or an alias needs `file_path` and `line`.",
                    text::shorten(name, 80)
                ),
                [only] => (only.clone(), name.into()),
                several => bail!("{name} is defined in {}. Qualify it, or give `file_path`.", text::list(several, 10)),
            }
        }
    };
    let mut homes = files.homes(&namespace, context)?;
    // A script has no namespace to be found by.
    homes.extend(context.filter(|file| homes.is_empty() && file.declarations().namespace() == namespace).cloned());
    let home = homes.first().with_context(|| format!("{namespace} is not a namespace of this project."))?;
    if !homes.iter().flat_map(|home| &home.sides).any(|(side, _)| side.definition(&name).is_some()) {
        let near = text::did_you_mean(&name, home.declarations().definitions.iter().map(|it| it.name.as_str()));
        bail!("No form in {} defines {name}.{near}", home.shown);
    }
    Ok(Var { namespace, name, homes })
}

/// Whether `text` is exactly one plain symbol or keyword, so that it stays one when it is written into code.
fn is_token(text: &str, kind: Kind) -> bool {
    let tree = parse(text);
    let is_one = tree.errors().is_empty() && tree.root().children().map(|node| node.kind()).eq([kind]);
    let name = text.trim_start_matches(':');
    let is_odd = name.is_empty()
        || name.ends_with([':', '/', '.', '#'])
        || name.starts_with(['.', '/', '%'])
        || name.contains("::");
    is_one
        && !is_odd
        && !matches!(text, "nil" | "true" | "false" | "&")
        && super::Form::special(text).is_none()
        && name.matches('/').count() < 2
}

/// Where a file of the same kind and source root as `like` has to be for a namespace.
fn new_path(like: &File, namespace: &str) -> Option<PathBuf> {
    Some(like.root.as_ref()?.join(resource_stem(namespace)).with_extension(like.path.extension()?))
}

/// The name of a JavaScript module as a file at `to` must write it, if one at `from` writes it as `module`.
fn module_seen_from(module: &str, from: &Path, to: &Path) -> String {
    let (Some(from), Some(to)) = (from.parent(), to.parent()) else { return module.into() };
    if !module.starts_with("./") && !module.starts_with("../") || from == to {
        return module.into();
    }
    let mut target = from.to_owned();
    for part in module.split('/').filter(|part| *part != ".") {
        if part == ".." { _ = target.pop() } else { target.push(part) }
    }
    let Some((ups, rest)) = to.ancestors().enumerate().find_map(|(ups, it)| Some((ups, target.strip_prefix(it).ok()?)))
    else {
        return module.into();
    };
    format!("{}{}", if ups == 0 { "./".into() } else { "../".repeat(ups) }, rest.display())
}

/// The class that a use names, if it names one.
fn class_of(target: &Target) -> Option<&str> {
    if let Target::Class(class) | Target::StaticMember { class, .. } = target { Some(class) } else { None }
}
