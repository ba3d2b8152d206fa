use clj_mcp::syntax::{Kind, Lexer, parse};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::repair;
use crate::reader::{seeded, token_soup};

const ATOMS: &[&str] = &["let", "defn", "if", "->", "count", "x", "&", ":k", ":as", "1", "\\)", "\"(\"", "#\"[\"", "é"];
const BRACKETS: &[(&str, &str)] =
    &[("(", ")"), ("(", ")"), ("[", "]"), ("{", "}"), ("#{", "}"), ("#(", ")"), ("'(", ")"), ("#?(", ")")];
const GAPS: &[&str] = &[" ", " ", "\n ", "\n    ", "\r\n\t", ", ", " ; )\n  "];

/// One balanced form, of which only the first line starts at the margin.
fn form() -> impl Strategy<Value = String> {
    let collection = |item: BoxedStrategy<String>| {
        (select(BRACKETS), prop::collection::vec((item, select(GAPS)), 0..5)).prop_map(|((open, close), items)| {
            let inside: String = items.iter().flat_map(|(item, gap)| [item.as_str(), gap]).collect();
            format!("{open}{inside}{close}")
        })
    };
    collection(select(ATOMS).prop_map(String::from).prop_recursive(4, 24, 4, collection).boxed())
}

fn all_but_closers(text: &str) -> String {
    Lexer::new(text).filter(|token| token.kind != Kind::Close).map(|token| &text[token.range()]).collect()
}

fn check_only_closers_change(text: &str) -> Result<(), TestCaseError> {
    match repair(text) {
        Ok(Some(repaired)) => {
            prop_assert_eq!(parse(&repaired.text).first_error(), None);
            prop_assert_eq!(all_but_closers(&repaired.text), all_but_closers(text));
            prop_assert!(!repaired.summary().is_empty());
        }
        Ok(None) => prop_assert!(!parse(text).errors().iter().any(|error| error.is_delimiter())),
        Err(_) => prop_assert!(parse(text).first_error().is_some()),
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn balanced_text_is_left_alone(forms in prop::collection::vec(form(), 0..4)) {
        prop_assert_eq!(repair(&forms.join("\n")), Ok(None));
    }

    #[test]
    fn only_closers_change_in_any_text(text in token_soup()) {
        check_only_closers_change(&text)?;
    }

    #[test]
    fn only_closers_change_and_only_in_the_broken_form(
        [before, mut broken, after] in [form(), form(), form()],
        which: Index,
        slip in select(&["", "))", "]", "}", ")]"][..]),
    ) {
        let closers: Vec<_> = Lexer::new(&broken).filter(|token| token.kind == Kind::Close).collect();
        broken.replace_range(which.get(&closers).range(), slip);
        let (head, tail) = (format!("(def a {before})\n"), format!("\n(def c {after})\n"));
        let text = format!("{head}(def b {broken}){tail}");
        check_only_closers_change(&text)?;
        if let Ok(Some(repaired)) = repair(&text) {
            prop_assert!(repaired.text.starts_with(&head) && repaired.text.ends_with(&tail));
        }
    }
}
