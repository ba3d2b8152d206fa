//! Checks cljfmt's options once, and holds them in the form that formatting needs.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::indent::{Indents, Rule};
use super::keys::{Key, KeyTable, Pattern, Selection};
use crate::syntax::edn::{self, Edn};

static DEFAULT_RULES: LazyLock<Edn> =
    LazyLock::new(|| edn::read(include_str!("../../../config/format-rules.edn")).expect("the built-in rules are EDN"));

static DEFAULT: LazyLock<Options> =
    LazyLock::new(|| Options::from_edn(&Edn::Nil).expect("the built-in rules are valid"));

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
    /// This says whether the configuration itself chose `spacing.collapse_spaces`.
    chose_collapse_spaces: bool,
    pub(super) indents: Arc<Indents>,
    pub(super) argument_style: ArgumentStyle,
    pub(super) indent_line_comments: bool,
    pub(super) aliases: FxHashMap<String, String>,
    pub(super) refers: FxHashMap<String, String>,
    pub(super) blank_line_forms: Arc<KeyTable<Selection>>,
    pub(super) align: Alignment,
    pub(super) sort_ns_references: bool,
    pub(super) split_map_entries: bool,
    pub(super) end_with_one_newline: bool,
    paths: Option<Vec<String>>,
    file_pattern: Option<Pattern>,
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

impl Spacing {
    pub fn before_aligning(self) -> Self {
        Self { trim_line_ends: false, remove_blank_lines: false, ..self }
    }

    pub fn after_aligning(self) -> Self {
        Self { trim_line_ends: self.trim_line_ends, remove_blank_lines: self.remove_blank_lines, ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Alignment {
    pub maps: bool,
    pub forms: bool,
    pub aligned_forms: Arc<KeyTable<Selection>>,
    pub counts_lone_elements: bool,
    pub stops_at_blank_lines: bool,
    pub widest_gap: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ArgumentStyle {
    Community,
    Cursive,
    Zprint,
}

impl Default for Options {
    fn default() -> Self {
        DEFAULT.clone()
    }
}

impl Options {
    /// Gives cljfmt's defaults, overlaid with a map such as `cljfmt.edn` holds. The error names the option at fault.
    pub fn from_edn(config: &Edn) -> Result<Self, String> {
        if !matches!(config, Edn::Map(_) | Edn::Nil) {
            return Err("the options must be a map, such as {:sort-ns-references? true}".into());
        }
        let mut config = Reader { config, known: WITHOUT_EFFECT.to_vec() };
        let collapse_spaces = config.read("remove-multiple-non-indenting-spaces?", boolean)?;
        let merges_indents = config.flag("legacy/merge-indents?", false)?;
        let options = Self {
            spacing: Spacing {
                limit_blank_lines: config.flag("remove-consecutive-blank-lines?", true)?,
                trim_inside_delimiters: config.flag("remove-surrounding-whitespace?", true)?,
                separate_elements: config.flag("insert-missing-whitespace?", true)?,
                collapse_spaces: collapse_spaces.unwrap_or(false),
                indent: config.flag("indentation?", true)?,
                trim_line_ends: config.flag("remove-trailing-whitespace?", true)?,
                remove_blank_lines: config.flag("remove-blank-lines-in-forms?", false)?,
            },
            chose_collapse_spaces: collapse_spaces.is_some(),
            indents: Arc::new(Indents::new(config.table("indents", "extra-indents", merges_indents, rules)?)),
            argument_style: config.read("function-arguments-indentation", style)?.unwrap_or(ArgumentStyle::Community),
            indent_line_comments: config.flag("indent-line-comments?", false)?,
            aliases: config.read("alias-map", name_map)?.unwrap_or_default(),
            refers: config.read("refer-map", name_map)?.unwrap_or_default(),
            blank_line_forms: config.selections("blank-line-forms", "extra-blank-line-forms")?,
            align: Alignment {
                maps: config.flag("align-map-columns?", false)?,
                forms: config.flag("align-form-columns?", false)?,
                aligned_forms: config.selections("aligned-forms", "extra-aligned-forms")?,
                counts_lone_elements: config.flag("align-single-column-lines?", false)?,
                stops_at_blank_lines: config.flag("blank-lines-separate-alignment?", false)?,
                widest_gap: config.read("max-column-alignment-gap", gap_limit)?.flatten(),
            },
            sort_ns_references: config.flag("sort-ns-references?", false)?,
            split_map_entries: config.flag("split-keypairs-over-multiple-lines?", false)?,
            end_with_one_newline: config.flag("normalize-newlines-at-file-end?", false)?,
            paths: config.read("paths", paths)?,
            file_pattern: config.read("file-pattern", Pattern::regex)?,
        };
        config.refuse_unknown().map(|()| options)
    }

    /// Gives the editing tools' variant: runs of spaces inside a line shrink to one, unless the configuration says not.
    pub fn for_edits(&self) -> Self {
        let mut options = self.clone();
        options.spacing.collapse_spaces |= !self.chose_collapse_spaces;
        options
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

/// The reader remembers which options were asked for, so that the rest can be refused.
struct Reader<'c> {
    config: &'c Edn,
    known: Vec<&'static str>,
}

type Parse<T> = fn(&Edn) -> Result<T, String>;

impl Reader<'_> {
    fn read<T>(&mut self, name: &'static str, parse: impl Fn(&Edn) -> Result<T, String>) -> Result<Option<T>, String> {
        self.known.push(name);
        self.config.get(name).map(parse).transpose().map_err(|cause| format!("in :{name}, {cause}"))
    }

    fn flag(&mut self, name: &'static str, default: bool) -> Result<bool, String> {
        Ok(self.read(name, boolean)?.unwrap_or(default))
    }

    /// Gives the entries of `name`, which replace the built-in ones unless it `merges`, and then those of `extra`.
    fn table<V>(
        &mut self,
        name: &'static str,
        extra: &'static str,
        merges: bool,
        parse: Parse<V>,
    ) -> Result<Vec<(Key, V)>, String> {
        let entries = |map: &Edn| -> Result<Vec<_>, String> {
            entries(map)?.iter().map(|(key, value)| Ok((Key::from_edn(key)?, parse(value)?))).collect()
        };
        let own = self.read(name, entries)?;
        let built_in = DEFAULT_RULES.get(name).filter(|_| merges || own.is_none()).map(entries).transpose()?;
        // The latest comes first, so that it is the one to survive.
        let layers = [built_in, own, self.read(extra, entries)?];
        let mut table: Vec<_> = layers.into_iter().flatten().flatten().rev().collect();
        table.sort_by(|(a, _), (b, _)| a.precedence().cmp(&b.precedence()));
        table.dedup_by(|(a, _), (b, _)| a.precedence() == b.precedence());
        Ok(table)
    }

    fn selections(&mut self, name: &'static str, extra: &'static str) -> Result<Arc<KeyTable<Selection>>, String> {
        Ok(Arc::new(self.table(name, extra, false, selection)?.into_iter().collect()))
    }

    fn refuse_unknown(&self) -> Result<(), String> {
        let is_known = |key: &Edn| matches!(key, Edn::Keyword(name) if self.known.contains(&name.as_str()));
        let Some((key, _)) = self.config.entries().iter().find(|(key, _)| !is_known(key)) else { return Ok(()) };
        let distance = |known: &&&str| strsim::levenshtein(known, key.name().unwrap_or_default());
        let near = self.known.iter().min_by_key(distance).filter(|known| distance(known) <= 3);
        let hint = near.map(|known| format!("; did you mean :{known}")).unwrap_or_default();
        Err(format!("{key} is not an option of cljfmt 0.16.4{hint}"))
    }
}

fn entries(value: &Edn) -> Result<&[(Edn, Edn)], String> {
    if matches!(value, Edn::Map(_) | Edn::Nil) { Ok(value.entries()) } else { Err(format!("{value} is not a map")) }
}

fn items<T>(value: &Edn, parse: impl Fn(&Edn) -> Option<T>) -> Option<Vec<T>> {
    let is_sequence = matches!(value, Edn::Vector(_) | Edn::List(_) | Edn::Set(_));
    value.items().iter().map(parse).collect::<Option<_>>().filter(|_| is_sequence)
}

fn boolean(value: &Edn) -> Result<bool, String> {
    match value {
        Edn::Bool(flag) => Ok(*flag),
        Edn::Nil => Ok(false),
        _ => Err(format!("{value} is not true or false")),
    }
}

fn index(value: &Edn) -> Option<usize> {
    if let Edn::Int(number) = value { u32::try_from(*number).ok().map(|number| number as usize) } else { None }
}

fn gap_limit(value: &Edn) -> Result<Option<usize>, String> {
    match index(value) {
        Some(limit @ 1..) => Ok(Some(limit)),
        _ if *value == Edn::Nil => Ok(None),
        _ => Err(format!("{value} is not a positive integer or nil")),
    }
}

fn style(value: &Edn) -> Result<ArgumentStyle, String> {
    match value.name() {
        Some("community") => Ok(ArgumentStyle::Community),
        Some("cursive") => Ok(ArgumentStyle::Cursive),
        Some("zprint") => Ok(ArgumentStyle::Zprint),
        _ => Err(format!("{value} is not :community, :cursive or :zprint")),
    }
}

fn name_map(value: &Edn) -> Result<FxHashMap<String, String>, String> {
    let name = |name: &Edn| name.name().map(String::from).ok_or_else(|| format!("{name} is not a symbol or a string"));
    entries(value)?.iter().map(|(from, to)| Ok((name(from)?, name(to)?))).collect()
}

fn paths(value: &Edn) -> Result<Vec<String>, String> {
    items(value, |path| path.name().map(String::from)).ok_or_else(|| format!("{value} is not a vector of strings"))
}

fn rules(value: &Edn) -> Result<Vec<Rule>, String> {
    let rule = |rule: &Edn| {
        let (kind, numbers) = rule.items().split_first()?;
        match (kind.name()?, &numbers.iter().map(index).collect::<Option<Vec<_>>>()?[..]) {
            ("inner", &[depth]) => Some(Rule::Inner { depth, argument: None }),
            ("inner", &[depth, argument]) => Some(Rule::Inner { depth, argument: Some(argument) }),
            ("block", &[arguments, ..]) => Some(Rule::Block(arguments)),
            ("default", _) => Some(Rule::Default),
            _ => None,
        }
    };
    items(value, rule).ok_or_else(|| format!("{value} is not a vector of rules such as [[:block 1] [:inner 0]]"))
}

fn selection(value: &Edn) -> Result<Selection, String> {
    if value.name() == Some("all") {
        return Ok(Selection::WholeForm);
    }
    let indexes =
        items(value, index).ok_or_else(|| format!("{value} is not :all or a set of indexes such as #{{0}}"))?;
    Ok(Selection::Arguments(indexes))
}
