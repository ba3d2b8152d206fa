//! Checks cljfmt's options once, and holds them in the form that formatting needs.

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::indent::{Indents, Rule};
use super::keys::{Key, KeyTable, Pattern, Selection};
use crate::syntax::edn::{self, Edn};

static DEFAULT_RULES: LazyLock<Edn> =
    LazyLock::new(|| edn::read(include_str!("../../../config/format-rules.edn")).expect("the built-in rules are EDN"));

/// These options only steer cljfmt's own programs. Any value is accepted, and none changes the output.
const WITHOUT_EFFECT: [&str; 9] = [
    "align-binding-columns?",
    "ansi?",
    "load-config-file?",
    "parallel?",
    "project-root",
    "quiet?",
    "read-clj-config-files?",
    "report",
    "verbose?",
];

#[derive(Clone, Debug)]
pub struct Options {
    pub(super) spacing: Spacing,
    /// This is `spacing.collapse_spaces` for the editing tools, where it has another default.
    edits_collapse_spaces: bool,
    pub(super) indents: Arc<Indents>,
    pub(super) argument_style: ArgumentStyle,
    pub(super) indent_line_comments: bool,
    pub(super) aliases: FxHashMap<String, String>,
    pub(super) refers: FxHashMap<String, String>,
    pub(super) blank_line_forms: Arc<KeyTable<Selection>>,
    pub(super) align_maps: bool,
    pub(super) align_forms: bool,
    pub(super) aligned_forms: Arc<KeyTable<Selection>>,
    pub(super) align_lone_elements: bool,
    pub(super) align_each_paragraph: bool,
    pub(super) widest_aligned_gap: Option<NonZeroUsize>,
    pub(super) sort_ns_references: bool,
    pub(super) split_map_entries: bool,
    pub(super) end_with_one_newline: bool,
    paths: Option<Vec<String>>,
    file_pattern: Option<Pattern>,
    /// cljfmt ignores a key that it does not know, and so do we. Each comes with the option that it is near to.
    pub unknown_keys: Vec<String>,
}

/// This says which rules rewrite the gaps between tokens.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spacing {
    pub limit_blank_lines: bool,
    pub trim_inside_delimiters: bool,
    pub separate_elements: bool,
    pub collapse_spaces: bool,
    pub indent: bool,
    pub trim_line_ends: bool,
    pub remove_blank_lines: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ArgumentStyle {
    Community,
    Cursive,
    Zprint,
}

impl Default for Options {
    fn default() -> Self {
        Self::from_edn(&Edn::Nil).expect("the built-in rules are valid")
    }
}

impl Options {
    /// Gives cljfmt's defaults, overlaid with a map such as `cljfmt.edn` holds. The error names the option at fault.
    pub fn from_edn(config: &Edn) -> Result<Self, String> {
        if !matches!(config, Edn::Map(_) | Edn::Nil) {
            return Err("the options must be a map, such as {:sort-ns-references? true}".into());
        }
        let mut config = Reader { config, known: WITHOUT_EFFECT.map(String::from).into() };
        let merges_indents = config.flag("legacy/merge-indents?", false)?;
        let style = config.data("function-arguments-indentation", ":community, :cursive or :zprint")?;
        let options = Self {
            spacing: Spacing {
                limit_blank_lines: config.flag("remove-consecutive-blank-lines?", true)?,
                trim_inside_delimiters: config.flag("remove-surrounding-whitespace?", true)?,
                separate_elements: config.flag("insert-missing-whitespace?", true)?,
                collapse_spaces: config.flag("remove-multiple-non-indenting-spaces?", false)?,
                indent: config.flag("indentation?", true)?,
                trim_line_ends: config.flag("remove-trailing-whitespace?", true)?,
                remove_blank_lines: config.flag("remove-blank-lines-in-forms?", false)?,
            },
            edits_collapse_spaces: config.flag("remove-multiple-non-indenting-spaces?", true)?,
            indents: Arc::new(Indents::new(config.table("indents", merges_indents, rules)?)),
            argument_style: style.unwrap_or(ArgumentStyle::Community),
            indent_line_comments: config.flag("indent-line-comments?", false)?,
            aliases: config.read("alias-map", name_map)?.unwrap_or_default(),
            refers: config.read("refer-map", name_map)?.unwrap_or_default(),
            blank_line_forms: config.selections("blank-line-forms")?,
            align_maps: config.flag("align-map-columns?", false)?,
            align_forms: config.flag("align-form-columns?", false)?,
            aligned_forms: config.selections("aligned-forms")?,
            align_lone_elements: config.flag("align-single-column-lines?", false)?,
            align_each_paragraph: config.flag("blank-lines-separate-alignment?", false)?,
            widest_aligned_gap: config.data("max-column-alignment-gap", "a positive integer or nil")?.flatten(),
            sort_ns_references: config.flag("sort-ns-references?", false)?,
            split_map_entries: config.flag("split-keypairs-over-multiple-lines?", false)?,
            end_with_one_newline: config.flag("normalize-newlines-at-file-end?", false)?,
            paths: config.data("paths", "a vector of strings")?,
            file_pattern: config.read("file-pattern", Pattern::regex)?,
            unknown_keys: config.unknown_keys(),
        };
        Ok(options)
    }

    /// Gives the editing tools' variant: runs of spaces inside a line shrink to one, unless the configuration says not.
    pub fn for_edits(&self) -> Self {
        Self { spacing: Spacing { collapse_spaces: self.edits_collapse_spaces, ..self.spacing }, ..self.clone() }
    }

    /// Gives `:paths`, if it is set.
    pub fn paths(&self) -> Option<&[String]> {
        self.paths.as_deref()
    }

    /// Says whether `:file-pattern`, if it is set, takes this path.
    pub fn takes_file(&self, relative_path: &str) -> Option<bool> {
        self.file_pattern.as_ref().map(|pattern| pattern.matches(relative_path))
    }
}

/// The reader remembers which options were asked for, so that the rest can be mentioned.
struct Reader<'c> {
    config: &'c Edn,
    known: Vec<String>,
}

type Parse<T> = fn(&Edn) -> Result<T, String>;

impl<'c> Reader<'c> {
    fn read<T>(&mut self, name: &str, parse: impl Fn(&'c Edn) -> Result<T, String>) -> Result<Option<T>, String> {
        self.known.push(name.into());
        self.config.get(name).map(parse).transpose().map_err(|cause| format!("in :{name}, {cause}"))
    }

    /// Reads an option whose type is all that it needs checked. The error says what was `expected`.
    fn data<T: Deserialize<'c>>(&mut self, name: &str, expected: &str) -> Result<Option<T>, String> {
        self.read(name, |value| value.decode().map_err(|_| format!("{value} is not {expected}")))
    }

    fn flag(&mut self, name: &str, default: bool) -> Result<bool, String> {
        Ok(self.data(name, "true or false")?.map_or(default, |flag: Option<bool>| flag == Some(true)))
    }

    /// Gives the entries of `name`, which replace the built-in ones unless it `merges`, and then its extra ones.
    /// They are in order of precedence.
    fn table<V>(&mut self, name: &str, merges: bool, parse: Parse<V>) -> Result<Vec<(Key, V)>, String> {
        let entries = |map: &Edn| -> Result<Vec<_>, String> {
            entries(map)?.iter().map(|(key, value)| Ok((Key::from_edn(key)?, parse(value)?))).collect()
        };
        let own = self.read(name, entries)?;
        let built_in = DEFAULT_RULES.get(name).filter(|_| merges || own.is_none()).map(entries).transpose()?;
        // The latest comes first, so that it is the one to survive.
        let layers = [built_in, own, self.read(&format!("extra-{name}"), entries)?];
        let mut table: Vec<_> = layers.into_iter().flatten().flatten().rev().collect();
        table.sort_by(|(a, _), (b, _)| a.precedence.cmp(&b.precedence));
        table.dedup_by(|(a, _), (b, _)| a.precedence == b.precedence);
        Ok(table)
    }

    fn selections(&mut self, name: &str) -> Result<Arc<KeyTable<Selection>>, String> {
        Ok(Arc::new(self.table(name, false, selection)?.into_iter().collect()))
    }

    fn unknown_keys(&self) -> Vec<String> {
        let is_known = |key: &Edn| matches!(key, Edn::Keyword(name) if self.known.contains(name));
        let describe = |(key, _): &(Edn, Edn)| {
            let distance = |known: &&String| strsim::levenshtein(known, key.name().unwrap_or_default());
            let near = self.known.iter().min_by_key(distance).filter(|known| distance(known) <= 3);
            near.map_or(key.to_string(), |known| format!("{key} (perhaps meant as :{known})"))
        };
        self.config.entries().iter().filter(|(key, _)| !is_known(key)).map(describe).collect()
    }
}

fn entries(value: &Edn) -> Result<&[(Edn, Edn)], String> {
    if matches!(value, Edn::Map(_) | Edn::Nil) { Ok(value.entries()) } else { Err(format!("{value} is not a map")) }
}

fn name_map(value: &Edn) -> Result<FxHashMap<String, String>, String> {
    let name = |name: &Edn| name.name().map(String::from).ok_or_else(|| format!("{name} is not a symbol or a string"));
    entries(value)?.iter().map(|(from, to)| Ok((name(from)?, name(to)?))).collect()
}

fn rules(value: &Edn) -> Result<Vec<Rule>, String> {
    let rule = |rule: &Edn| {
        let (kind, numbers) = rule.items().split_first()?;
        match (kind.name()?, &numbers.iter().map(|number| number.decode().ok()).collect::<Option<Vec<_>>>()?[..]) {
            ("inner", &[depth]) => Some(Rule::Inner { depth, argument: None }),
            ("inner", &[depth, argument]) => Some(Rule::Inner { depth, argument: Some(argument) }),
            ("block", &[arguments, ..]) => Some(Rule::Block(arguments)),
            ("default", _) => Some(Rule::Default),
            _ => None,
        }
    };
    let is_sequence = matches!(value, Edn::Vector(_) | Edn::List(_) | Edn::Set(_));
    let rules = value.items().iter().map(rule).collect::<Option<_>>().filter(|_| is_sequence);
    rules.ok_or_else(|| format!("{value} is not a vector of rules such as [[:block 1] [:inner 0]]"))
}

fn selection(value: &Edn) -> Result<Selection, String> {
    match value.decode() {
        Ok(indexes) => Ok(Selection::Arguments(indexes)),
        Err(_) if value.name() == Some("all") => Ok(Selection::WholeForm),
        Err(_) => Err(format!("{value} is not :all or a set of indexes such as #{{0}}")),
    }
}
