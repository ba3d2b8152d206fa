//! All that is known of one var or namespace, and its two renderings.

use super::scope::{Name, Scope};
use super::{Show, library};
use crate::analysis::{Declarations, Docs};
use crate::base::text;
use crate::live::lookup::VarInfo;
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
    form: Option<String>,
    /// A namespace's public names.
    members: Vec<String>,
    is_stale: bool,
}

impl Card {
    /// From the project's files and from what a REPL said, if either knows the name. Blocks.
    pub fn of(scope: &Scope, name: &Name, facts: Option<VarInfo>, show: Show) -> Option<Self> {
        let on_disk = scope.sources_of(&name.namespace).find_map(|source| {
            let is_here = name.var.as_ref().is_none_or(|var| source.declarations.definition(var).is_some());
            Self::in_text(
                name,
                &scope.shown(&source.path).to_string(),
                &is_here.then(|| source.text())??,
                &source.declarations,
            )
        });
        let Some(facts) = facts else { return on_disk };
        let is_stale = facts.is_stale;
        let mut card = match on_disk {
            Some(card) if is_stale => return Some(Self { is_stale, ..card }),
            Some(card) => card,
            None => Self { is_stale, ..Self::at_url(scope, name, &facts, show).unwrap_or_default() },
        };
        card.docs = Docs { arglists: facts.arglists, doc: facts.doc.or(card.docs.doc) };
        (card.name, card.traits) = (name.to_string(), facts.traits);
        Some(card)
    }

    pub fn in_text(name: &Name, address: &str, text: &str, analysis: &Declarations) -> Option<Self> {
        let mut card = Self { name: name.to_string(), ..Self::default() };
        let (form, line) = if let Some(var) = &name.var {
            let definition = analysis.definition(var)?;
            let traits = [(definition.definer == "defmacro", "macro"), (definition.is_private, "private")];
            card.traits = traits.into_iter().filter(|(has, _)| *has).map(|(_, word)| word.into()).collect();
            (text.get(definition.range.clone())?, definition.line)
        } else {
            let public = analysis.loaded_definitions().filter(|definition| !definition.is_private);
            card.members = public.map(|definition| definition.name.clone()).collect();
            card.members.dedup();
            card.traits = vec!["namespace".into()];
            let range = analysis.header.range.clone();
            (text.get(range.clone())?, LineIndex::new(text).line(range.start))
        };
        card.docs = Docs::of(form, name.var.as_ref().unwrap_or(&name.namespace), analysis.platform);
        Some(Self { place: Some((address.into(), line)), form: Some(form.into()), ..card })
    }

    /// Where a REPL says that the var came from. For one that a macro made, that is the macro's call.
    fn at_url(scope: &Scope, name: &Name, facts: &VarInfo, show: Show) -> Option<Self> {
        let (container, entry) = library::locate(facts.url.as_ref()?)?;
        let line = facts.line.unwrap_or(1);
        let address = match container.is_dir() {
            true => scope.shown(&container.join(&entry)).to_string(),
            false => format!("{}:{entry}", container.display()),
        };
        let form = (show == Show::Source).then(|| library::read(&container, &entry)).flatten().and_then(|text| {
            let (tree, lines) = (parse(&text), LineIndex::new(&text));
            tree.root().forms().find(|form| lines.line(form.end()) >= line).map(|form| form.text().to_owned())
        });
        Some(Self { name: name.to_string(), place: Some((address, line)), form, ..Self::default() })
    }

    pub fn render(self, show: Show) -> String {
        let traits = if self.traits.is_empty() { String::new() } else { format!(" ({})", self.traits.join(", ")) };
        let place = self.place.as_ref().map_or(String::new(), |(file, line)| format!("  {file}:{line}"));
        let mut lines = vec![format!("{}{traits}{place}", self.name)];
        match (show, self.form) {
            (Show::Source, Some(form)) if form.len() > SOURCE_BYTES => {
                lines.push(format!(
                    "{}\n[Cut here. read_file or deps_read gives the rest]",
                    text::head(&form, SOURCE_BYTES)
                ));
            }
            (Show::Source, Some(form)) => lines.push(form.replace("\r\n", "\n")),
            (show, _) => {
                lines.extend((show == Show::Source).then(|| "It has no source file that can be read here.".into()));
                lines.extend((!self.docs.arglists.is_empty()).then(|| self.docs.arglists.join(" ")));
                lines.push(self.docs.doc.map_or("No docstring.".into(), |doc| text::shorten(doc.trim(), DOC_BYTES)));
                lines.extend(
                    (!self.members.is_empty()).then(|| format!("Public: {}", text::list(&self.members, MAX_MEMBERS))),
                );
            }
        }
        lines.extend(self.is_stale.then(|| "Its file has changed since the REPL loaded it.".into()));
        lines.join("\n")
    }
}
