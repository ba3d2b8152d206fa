//! Repairs delimiters: unbalanced text goes in, and balanced text or a reason comes out.
//!
//! Only closers change, and only in the forms that are broken. A wrong repair gets run, so a reading
//! is taken only when it is clearly ahead of every other, including those that lack an opener.
//!
//! [`regions`] finds the broken forms and [`tokens`] splits each up. [`search`] tries readings, which
//! [`typo_costs`], [`layout`], [`shapes`] and [`names`] judge. [`rivals`] weighs the best again by the
//! caller's [`evidence`]. [`lost_code`] and [`signs`] look for faults that are not of closers at all, on which
//! [`verdict`] rules. [`edits`] applies a reading, or [`causes`] refuses.

mod arg_kinds;
mod causes;
mod edits;
mod evidence;
mod frame;
mod indent_style;
mod layout;
mod lost_code;
mod name_signs;
mod names;
mod regions;
mod rivals;
mod search;
mod shapes;
mod signs;
mod tokens;
mod typo_costs;
mod verdict;

use super::{ErrorKind, Kind, Lexer, Position, SyntaxError, TextEdit, TextEdits, Tree};
pub use causes::Refusal;
pub use evidence::{Evidence, Function, LooseEnds, Setting, SignObserver};
use indent_style::IndentStyle;
pub use lost_code::ensure_nothing_lost;
use names::Names;
use regions::Region;
use search::Reading;
use tokens::Tokens;

/// A cost says how unlikely something is. Costs add up, and each 7 halves the odds.
type Cost = i32;

/// The best reading must be this far ahead of the next.
const MARGIN: Cost = 6;
/// It must be this far ahead of one that lacks an opener, since dropping a closer instead changes what the code does.
const OPENER_MARGIN: Cost = 19;
/// With no indentation to go by, that closers usually go missing at the end is not enough.
const UNINDENTED_MARGIN: Cost = 30;
/// One text may take this many steps of the search.
const MAX_STEPS: usize = 20_000_000;
const MAX_BROKEN_FORMS: usize = 200;
const MAX_FORM_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repaired {
    pub text: String,
    summary: String,
}

impl Repaired {
    /// A summary looks like "added `)` at line 2, column 17; removed `]` at line 5, column 3".
    pub fn summary(&self) -> &str {
        &self.summary
    }
}

/// Gives `Ok(None)` when the text has no delimiter error and is to be left alone.
pub fn repair(tree: &Tree<'_>, setting: &Setting<'_>) -> Result<Option<Repaired>, Refusal> {
    let text = tree.text();
    let is_ours = |error: &SyntaxError| !matches!(error.kind, ErrorKind::MissingForm | ErrorKind::Unreadable);
    if !tree.errors().iter().any(is_ours) {
        return Ok(None);
    }
    causes::ensure_closers_can_help(text)?;
    if let Some(error) = tree.errors().iter().find(|error| is_ours(error) && !error.is_delimiter()) {
        return Err(causes::reader_error(text, error));
    }
    lost_code::ensure_nothing_doubled(text)?;
    let regions = regions::broken_regions(text);
    if regions.len() > MAX_BROKEN_FORMS {
        let advice = format!("More than {MAX_BROKEN_FORMS} forms are unbalanced, which is too many to repair");
        return Err(causes::in_form(text, regions[0].range.clone(), &advice));
    }
    let names = Names::gather(tree, &regions, setting.evidence);
    let mut budget = MAX_STEPS;
    let mut edits = TextEdits::default();
    for region in &regions {
        for edit in repair_region(text, region, &names, setting, &mut budget)? {
            edits.push(edit.range, edit.text);
        }
    }
    let repaired = edits.apply(text);
    if super::errors(&repaired).is_empty() && all_but_closers(text).eq(all_but_closers(&repaired)) {
        return Ok(Some(Repaired { text: repaired, summary: edits::summary(text, &edits) }));
    }
    let errors = tree.errors();
    Err(causes::reader_error(text, errors.iter().find(|error| !error.is_delimiter()).unwrap_or(&errors[0])))
}

/// Removing a closer can join its neighbours, as in `#)(`.
fn all_but_closers(text: &str) -> impl Iterator<Item = &str> {
    let kept = Lexer::new(text).filter(|token| !matches!(token.kind, Kind::Close | Kind::Space | Kind::Newline));
    kept.map(|token| &text[token.range()])
}

fn repair_region(
    text: &str,
    region: &Region,
    names: &Names<'_>,
    setting: &Setting<'_>,
    budget: &mut usize,
) -> Result<Vec<TextEdit>, Refusal> {
    let refuse = |advice: &str| causes::in_form(text, region.range.clone(), advice);
    if region.range.len() > MAX_FORM_BYTES {
        return Err(refuse("A form of more than 1 MiB is too large to repair"));
    }
    let mut tokens = Tokens::read(text, region, names);
    setting.new_part.iter().for_each(|part| tokens.doubt_only(part));
    causes::ensure_quotes_pair_up(text, &tokens)?;
    let mut readings =
        search::readings(&tokens, budget).ok_or_else(|| refuse("It allows too many readings to repair"))?;
    let code_of = |reading: &Reading| rivals::code_of(text, &region.range, &tokens, reading);
    if let Some(evidence) = setting.evidence {
        rivals::weigh_names(&mut readings, code_of, evidence);
    }
    let best = readings.first().ok_or_else(|| refuse("No small change of closers balances this form"))?;
    let margin = |reading: &Reading| match region.indent_style {
        IndentStyle::Unindented => UNINDENTED_MARGIN,
        _ if reading.lacks_opener() => OPENER_MARGIN,
        _ => MARGIN,
    };
    let close: Vec<&Reading> = readings.iter().filter(|reading| reading.cost < best.cost + margin(reading)).collect();
    if setting.runs_unseen
        && !best.lacks_opener()
        && let Some(other) = rivals::other_fitting(&readings, code_of, names)
    {
        return Err(causes::both_fit(text, region.range.start, [&code_of(best), &other]));
    }
    if close.len() > 1 || best.lacks_opener() {
        return Err(refuse(&causes::likely_causes(text, &tokens, &close)));
    }
    if best.is_cut_short {
        return Err(refuse("The code seems cut short: it ends on a key or a name that has no value"));
    }
    let edits = edits::of_reading(&tokens, best);
    causes::ensure_no_lost_opener(text, &tokens, &edits)?;
    let code = code_of(best);
    if let Some(key) = lost_code::doubled_key(&code) {
        return Err(refuse(&format!("Lines may be doubled: once it is balanced, a map has the key {key} twice")));
    }
    let loose_ends = setting.evidence.map(|evidence| evidence.loose_ends(&code)).unwrap_or_default();
    let written = match &setting.new_part {
        Some(part) => text[part.clone()].trim(),
        None if setting.runs_unseen => code.trim(),
        // An expression that is piped in ends in a line feed. So does a definition whose other lines are lost.
        None if text.starts_with('(') && !starts_definition(text) => text.trim_end(),
        None => text,
    };
    let is_one_liner = !written.contains('\n');
    let lead = readings.get(1).map_or(Cost::MAX, |next| next.cost - best.cost);
    let case =
        signs::Case { text, tokens: &tokens, reading: best, lead, code: &code, is_one_liner, loose_ends: &loose_ends };
    let signs = signs::gather(&case);
    if let Some(observe) = setting.observe_signs {
        observe(&signs.0);
    } else if let Some(signs) = verdict::of_missing_code(&signs) {
        let line = Position::of(text, edits.first().map_or(region.range.start, |edit| edit.range.start)).line;
        let signs = if signs.is_empty() { signs } else { format!(": {signs}") };
        return Err(refuse(&format!(
            "Code may be lost or cut off at or before line {line}{signs}. If none is, {}",
            causes::only_cause(text, &tokens, best)
        )));
    }
    Ok(edits)
}

/// The text may have been cut within the definition's first word.
fn starts_definition(text: &str) -> bool {
    let mut words = text.trim_start_matches('(').split_whitespace();
    let name = words.next().and_then(|head| head.rsplit('/').next()).unwrap_or_default();
    name == "ns"
        || ["def", "extend-"].iter().any(|start| name.starts_with(start))
        || ("def".starts_with(name) && words.next().is_none())
}
