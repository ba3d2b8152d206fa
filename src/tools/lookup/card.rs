//! All that is known of one var or namespace, and its two renderings.

use std::ops::Range;
use std::path::PathBuf;

use url::Url;

use super::Show;
use super::finder::{self, Finder, Found, name_of};
use crate::analysis::{Definition, DefinitionKind, Docs, Platform, Target};
use crate::base::text;
use crate::live::lookup::VarInfo;
use crate::project::classpath::Contents;
use crate::syntax::{LineIndex, parse};

const DOC_BYTES: usize = 4000;
const SOURCE_BYTES: usize = 20_000;
const MAX_MEMBERS: usize = 150;

#[derive(Default)]
pub struct Card {
    name: String,
    traits: Vec<String>,
    /// A file and a line.
    place: Option<(String, usize)>,
    docs: Docs,
    form: Option<Excerpt>,
    /// These lines end the doc: a namespace's public names, or a protocol's methods.
    members: Option<String>,
    /// These end both renderings.
    notes: Vec<String>,
}

/// The defining form is the `range` of `text`.
struct Excerpt {
    text: String,
    range: Range<usize>,
    /// This is `None` unless the text is a whole file that could be edited.
    path: Option<PathBuf>,
}

impl Card {
    /// This reads the project's files or a library's, and so blocks.
    pub fn of(finder: &Finder, target: &Target) -> Option<Self> {
        if matches!(target, Target::Var { namespace, .. } if namespace.is_empty()) {
            let docs = Docs { doc: Some("See https://clojure.org/reference/special_forms".into()), ..Docs::default() };
            return Some(Self { name: name_of(target), traits: vec!["special form".into()], docs, ..Self::default() });
        }
        Self::in_source(finder, target, &finder.definition(target)?)
    }

    /// The table of the language's own vars stands in when its jar cannot be found.
    pub fn built_in(target: &Target) -> Option<Self> {
        let definition = finder::built_in(target)?;
        let doc = Some("Its docstring is in a jar that was not found.".into());
        let docs =
            Docs { arglists: Vec::from_iter(Some(definition.arglists.clone()).filter(|it| !it.is_empty())), doc };
        Some(Self { name: name_of(target), traits: traits_of(definition), docs, ..Self::default() })
    }

    /// What a REPL says of a var holds, unless its file has changed since. This blocks.
    pub fn with_facts(finder: &Finder, target: &Target, facts: VarInfo, show: Show) -> Self {
        let own = finder.own_definitions(target);
        let is_shared = finder.view.snapshot.of_namespace(&facts.ns).nth(1).is_some();
        let loaded =
            facts.url.as_deref().filter(|_| is_shared).and_then(locate).map(|(folder, name)| folder.join(name));
        let is_loaded = |found: &&Found| Some(&found.source.path) == loaded.as_ref();
        // The REPL may have loaded a namespace of the same name from another module.
        let is_of_another = loaded.as_ref().is_some_and(|it| finder.view.snapshot.at(it).is_some())
            && !own.iter().any(|it| is_loaded(&it));
        let on_disk =
            own.iter().find(is_loaded).or(own.first()).and_then(|found| Self::in_source(finder, target, found));
        let mut card = match on_disk {
            Some(card) if is_of_another => return card,
            Some(card) if facts.is_stale => card,
            on_disk => {
                let card = on_disk.or_else(|| Self::at_url(finder, &facts, show)).unwrap_or_default();
                let docs = Docs { arglists: facts.arglists, doc: facts.doc.or(card.docs.doc) };
                Self { name: name_of(target), traits: facts.traits, docs, ..card }
            }
        };
        card.notes.extend(facts.is_stale.then(|| "Its file has changed since the REPL loaded it.".into()));
        card
    }

    fn in_source(finder: &Finder, target: &Target, found: &Found) -> Option<Self> {
        let (text, file) = (found.source.text()?, &found.side);
        let mut card = Self { name: name_of(target), ..Self::default() };
        let (name, range, line) = if let Some(definition) = found.definition(target) {
            let is_its_method =
                |it: &&Definition| it.kind == DefinitionKind::Method && definition.range.contains(&it.range.start);
            if definition.kind == DefinitionKind::Protocol {
                let methods = file.definitions.iter().filter(is_its_method);
                card.members = listed("Methods", methods.map(|it| format!("{} {}", it.name, it.arglists)).collect());
            }
            card.traits = traits_of(definition);
            (definition.name.as_str(), definition.range.clone(), definition.line)
        } else {
            let public = file.loaded_definitions().filter(|definition| !definition.is_private);
            card.members = listed("Public", public.map(|definition| definition.name.clone()).collect());
            card.traits = vec!["namespace".into()];
            (file.namespace(), file.header.range.clone(), LineIndex::new(&text).line(file.header.range.start))
        };
        let is_other = |it: &Found| it.source.path != found.source.path && !it.side.header.is_part;
        let others =
            finder.file.is_none().then(|| finder.own_definitions(target)).into_iter().flatten().filter(is_other);
        card.notes.extend(listed("Also in", others.map(|it| finder.view.shown(&it.source.path)).collect()));
        let form = text.get(range.clone())?;
        card.docs = Docs::of(form, name, file.platform);
        Some(Self {
            place: Some((finder.view.shown(&found.source.path), line)),
            form: Some(Excerpt { text: text.into_owned(), range, path: Some(found.source.path.clone()) }),
            ..card
        })
    }

    /// Where a REPL says that the var came from. For one that a macro made, that is the macro's call.
    fn at_url(finder: &Finder, facts: &VarInfo, show: Show) -> Option<Self> {
        let ((container, entry), line) = (locate(facts.url.as_ref()?)?, facts.line.unwrap_or(1));
        let address = if container.is_dir() {
            finder.view.shown(&container.join(&entry))
        } else {
            format!("{}:{entry}", container.display())
        };
        let form = || {
            let bytes = Contents::open(&container).ok()?.read(&entry).ok()?;
            let text = String::from_utf8_lossy(&bytes);
            let (tree, lines) = (parse(&text), LineIndex::new(&text));
            let forms = Platform::Clj.forms(tree.root());
            let form = forms.iter().find(|form| lines.line(form.end()) >= line)?.text();
            Some(Excerpt { text: form.into(), range: 0..form.len(), path: None })
        };
        Some(Self {
            place: Some((address, line)),
            form: (show == Show::Source).then(form).flatten(),
            ..Self::default()
        })
    }

    /// A form that is shown whole counts as read. This blocks.
    pub fn render(self, finder: &Finder, show: Show) -> String {
        if let (Show::Source, Some(Excerpt { text, range, path: Some(path) })) = (show, &self.form)
            && range.len() <= SOURCE_BYTES
        {
            finder.call.record_shown(path, text, range.clone());
        }
        let traits = if self.traits.is_empty() { String::new() } else { format!(" ({})", self.traits.join(", ")) };
        let place = self.place.as_ref().map_or(String::new(), |(file, line)| format!("  {file}:{line}"));
        let mut lines = vec![format!("{}{traits}{place}", self.name)];
        match (show, self.form.as_ref().map(|form| &form.text[form.range.clone()])) {
            (Show::Source, Some(form)) if form.len() > SOURCE_BYTES => {
                lines.push(format!(
                    "{}\n[Cut here. read_file or deps_read gives the rest]",
                    text::head(form, SOURCE_BYTES)
                ));
            }
            (Show::Source, Some(form)) => lines.push(form.replace("\r\n", "\n")),
            (show, _) => {
                lines.extend((show == Show::Source).then(|| "It has no source file that can be read here.".into()));
                lines.extend((!self.docs.arglists.is_empty()).then(|| self.docs.arglists.join(" ")));
                lines.push(self.docs.doc.map_or("No docstring.".into(), |doc| text::shorten(doc.trim(), DOC_BYTES)));
                lines.extend(self.members);
            }
        }
        lines.extend(self.notes);
        lines.join("\n")
    }
}

fn listed(title: &str, mut items: Vec<String>) -> Option<String> {
    let mut seen = rustc_hash::FxHashSet::default();
    items.retain(|item| seen.insert(item.clone()));
    (!items.is_empty()).then(|| format!("{title}: {}", text::list(&items, MAX_MEMBERS)))
}

fn traits_of(definition: &Definition) -> Vec<String> {
    let kind = match definition.kind {
        DefinitionKind::Macro(_) => Some("macro"),
        DefinitionKind::Multimethod => Some("multimethod"),
        DefinitionKind::Protocol => Some("protocol"),
        DefinitionKind::Method => Some("protocol method"),
        DefinitionKind::Type => Some(definition.definer.trim_start_matches("def")),
        _ => None,
    };
    kind.into_iter().chain(definition.is_private.then_some("private")).map(String::from).collect()
}

/// The jar or the folder that a JVM's URL points into, and the file's name there.
fn locate(url: &str) -> Option<(PathBuf, String)> {
    let path = Url::parse(url.strip_prefix("jar:").unwrap_or(url)).ok()?.to_file_path().ok()?;
    match path.to_str()?.split_once("!/").filter(|_| url.starts_with("jar:")) {
        Some((jar, entry)) => Some((jar.into(), entry.into())),
        None => Some((path.parent()?.canonicalize().ok()?, path.file_name()?.to_str()?.into())),
    }
}
