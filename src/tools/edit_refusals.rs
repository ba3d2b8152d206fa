//! Puts the refusal of a structural edit into words, with what to send next.

use crate::base::text;
use crate::syntax::edit::{Ambiguity, EditError, Input, Place};
use crate::syntax::{Kind, LineIndex};

const MAX_LISTED: usize = 20;

/// `code_argument` is the name of the tool's argument that holds the new code.
pub fn explain(error: EditError, source: &str, code_argument: &str) -> anyhow::Error {
    anyhow::Error::msg(match error {
        EditError::Unreadable { input, error } => match input {
            Input::Source => {
                format!("The file does not parse: {error}. Fix that first, with paren_repair or file_edit.")
            }
            Input::Pattern => format!("`match_form` must hold complete forms: {error}."),
            Input::NewCode => format!("`{code_argument}` must hold complete forms: {error}."),
        },
        EditError::PatternHasNoForm => "`match_form` holds no form. To change a comment, use file_edit.".into(),
        EditError::NothingToInsert => "There is nothing to insert.".into(),
        EditError::AddsTooMuch { max_bytes } => format!("That would add more than {} MiB.", max_bytes >> 20),
        EditError::CommentHasNoName => {
            "A `comment` form has no name. Use clojure_edit_replace_sexp or file_edit.".into()
        }
        EditError::NoSuchForm { form_type, identifier, named } => {
            let (heading, shown) = match named.len() {
                0 => ("The file has no named forms.", 0),
                all @ 1..=MAX_LISTED => ("The file has these, the nearest name first:", all),
                _ => ("The nearest names are:", MAX_LISTED / 2),
            };
            format!(
                "Could not find form '{identifier}' of type '{form_type}'. {heading}{}",
                list(&named[..shown], source)
            )
        }
        EditError::SeveralForms { target, ambiguity, places, method } => {
            let by_value = |example| format!("its dispatch value in `form_identifier`, for example `{example}`");
            let how = method
                .filter(|_| places.len() > 1 || !matches!(ambiguity, Ambiguity::NoneOnLine))
                .map_or("its `line`".into(), by_value);
            format!("`{target}` {}\nPick one with {how}.", matches("form", ambiguity, &places, source))
        }
        EditError::NoMatch { pattern, nearest } => {
            let heading = if nearest.is_empty() { "" } else { "\nThe nearest are:" };
            format!("Could not find form: {pattern}{heading}{}", list(&nearest, source))
        }
        EditError::SeveralMatches { ambiguity: ambiguity @ Ambiguity::NoneOnLine, places } => {
            format!("`match_form` {}\nCorrect `line` or `match_form`.", matches("place", ambiguity, &places, source))
        }
        EditError::SeveralMatches { ambiguity, places } => format!(
            "`match_form` {}\nPick one with `line` or a larger `match_form`, or set `replace_all`.",
            matches("place", ambiguity, &places, source)
        ),
        EditError::IsBranch { head, at } => format!(
            "The form is a branch of the `{head}` at {at}, which must stay one form. Replace it with a `do`, or change \
             the `{head}` with clojure_edit_replace_sexp."
        ),
        EditError::PrefixNeedsOneForm { prefix, at } => {
            format!("One form must follow the `{prefix}` at {at}. Include it in `match_form`.")
        }
        EditError::PrefixNeedsKind { kind, at } => {
            let name = if kind == Kind::Map { "map" } else { "list" };
            format!("A {name} must follow the prefix at {at}. Include that in `match_form`.")
        }
        EditError::BreaksPairs { at } => format!("The pairs at {at} would be left with a key that has no value."),
        EditError::NestsShortFunctions { at } => {
            format!("That would put a `#(…)` inside the one at {at}, and they cannot nest. Use `fn`.")
        }
    })
}

fn matches(noun: &str, ambiguity: Ambiguity, places: &[Place], source: &str) -> String {
    let problem = match ambiguity {
        Ambiguity::Several => "",
        Ambiguity::SeveralOnLine => " on that line",
        Ambiguity::NoneOnLine if places.len() == 1 => ", which is not on that line",
        Ambiguity::NoneOnLine => ", none of them on that line",
        Ambiguity::OtherDispatchValue => ", but the new method has another dispatch value",
    };
    format!("matches {}{problem}.{}", text::count(places.len(), noun), list(places, source))
}

/// Gives one indented row for each place, with its line.
fn list(places: &[Place], source: &str) -> String {
    let (lines, more) = (LineIndex::new(source), places.len().saturating_sub(MAX_LISTED));
    let row = |place: &Place| format!("\n  line {}  {}", lines.line(place.offset), place.label);
    places.iter().take(MAX_LISTED).map(row).chain((more > 0).then(|| format!("\n  and {more} more"))).collect()
}
