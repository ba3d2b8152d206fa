//! The reader: Clojure and ClojureScript syntax, its errors, and EDN.

use clj_mcp::syntax::edn::{self, Edn};
use clj_mcp::syntax::{ErrorKind, Kind, LineIndex, MAX_DEPTH, Position, parse};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Text made of the characters that the reader treats specially, in any order.
pub fn token_soup() -> impl Strategy<Value = String> {
    let pieces = "( ( ) ) [ ] { } # _ ? : ' ` ~ @ ^ ; \" \\ , ! < = a let 1 é \n \r \t \u{feff} \u{2003}".split(' ');
    prop::collection::vec(select(pieces.chain([" "; 4]).collect::<Vec<_>>()), 0..24).prop_map(|pieces| pieces.concat())
}

/// The top-level forms of a text that must read without error.
#[track_caller]
fn forms(text: &str) -> Vec<(Kind, String)> {
    let tree = parse(text);
    assert_eq!(tree.first_error(), None, "{text}");
    assert_eq!(tree.to_string(), text);
    tree.root().forms().map(|form| (form.kind(), form.text().into())).collect()
}

#[track_caller]
fn check_each_is_one(kind: Kind, texts: &[&str]) {
    for text in texts {
        assert_eq!(forms(&format!("{text} end")), [(kind, text.to_string()), (Kind::Symbol, "end".into())]);
    }
}

fn errors(text: &str) -> Vec<String> {
    parse(text).errors().iter().map(|error| error.describe(text)).collect()
}

#[test]
fn reads_every_kind_of_atom() {
    check_each_is_one(
        Kind::Symbol,
        &["a", "nil", "/", "clojure.core//", "a.b/c", "->", "-", "+", "-a", "x'", "x#", "%1", "%&", "a:b", "<=", "雪"],
    );
    check_each_is_one(Kind::Symbol, &[".m", ".-field", "Date.", "Map$Entry", "js/console.log", "..", "&", "a\u{a0}b"]);
    check_each_is_one(Kind::Keyword, &[":a", ":a/b", "::a", "::alias/a", ":1", ":a.b/c#'", ":-", ":>"]);
    check_each_is_one(
        Kind::Number,
        &["0", "-1", "+1", "1N", "1.5M", "1e-9", "22/7", "0xFF", "017", "36rZ", "##Inf", "##-Inf", "##NaN"],
    );
    check_each_is_one(
        Kind::Char,
        &["\\a", "\\newline", "\\u00e9", "\\o101", "\\(", "\\)", "\\\"", "\\;", "\\\\", "\\,", "\\ ", "\\é"],
    );
    check_each_is_one(Kind::Str, &[r#""""#, r#""a\"b""#, r#""a\\""#, "\"( ; \n\""]);
    check_each_is_one(Kind::Regex, &[r#"#"[)\]]""#, r#"#"\"""#, r#"#"\\""#]);
}

#[test]
fn reads_collections_and_reader_sugar() {
    for (kind, texts) in [
        (Kind::List, &["()", "(a [b] {c d})", "(a ; )\n)"][..]),
        (Kind::Vector, &["[]", "[a,b]"]),
        (Kind::Map, &["{}", "{:a 1, :b 2}"]),
        (Kind::Set, &["#{}", "#{1}"]),
        (Kind::Fn, &["#(+ % %2)"]),
        (Kind::Quote, &["'a", "' a", "''(a)", "'#_a b"]),
        (Kind::SyntaxQuote, &["`(a ~b ~@c d#)"]),
        (Kind::Unquote, &["~a", "~ @a", "~'a"]),
        (Kind::UnquoteSplicing, &["~@a"]),
        (Kind::Deref, &["@a", "@@(a)"]),
        (Kind::Var, &["#'a/b"]),
        (Kind::Eval, &["#=(+ 1 2)"]),
        (Kind::Meta, &["^:a b", "^{:a 1} ^String b", "#^String b", "^\"[B\" b", "^:a ; why\n b", "^js b"]),
        (Kind::Tagged, &["#inst \"2020\"", "#js {}", "#js[1]", "#my.Rec{:a 1}", "#a/b #c d", "#queue []"]),
        (Kind::Conditional, &["#?(:clj 1 :cljs 2)", "#? (:clj 1)"]),
        (Kind::SplicingConditional, &["#?@(:clj [1])"]),
        (Kind::NamespacedMap, &["#:a{:b 1}", "#:a {:b 1}", "#::{:b 1}", "#::alias{:b 1}"]),
    ] {
        check_each_is_one(kind, texts);
    }
}

#[test]
fn reads_the_syntax_of_clojure_1_12() {
    check_each_is_one(Kind::Symbol, &["String/.length", "StringBuilder/new", "double/2", "java.lang.String/1"]);
    check_each_is_one(Kind::Meta, &["^[long] Math/abs", "^[_ String/1] A/b", "^double/2 grid"]);
    let width =
        "(defn width [^double/2 grid] (map ^[long] Math/abs (map String/.length (map StringBuilder/new grid))))";
    assert_eq!(forms(&format!("{width}\n(def k 1)\n")), [(Kind::List, width.into()), (Kind::List, "(def k 1)".into())]);
}

#[test]
fn needs_no_namespace_and_no_tag_readers() {
    use Kind::*;
    let text = "[#::{:id 1} #:db {:id 2} ::unknown/x ##-Inf #app/env PORT #?@(:clj [1] :cljs [#js {}])]";
    let tree = parse(text);
    let kinds: Vec<_> = tree.root().forms().next().unwrap().forms().map(|form| form.kind()).collect();
    assert_eq!(kinds, [NamespacedMap, NamespacedMap, Keyword, Number, Tagged, SplicingConditional]);
    assert_eq!(tree.first_error(), None);
}

#[test]
fn skips_what_is_not_a_form() {
    for text in
        ["#_a x", "#_ #_ a b x", "#_(a) x #_b", "#_^:m a x", "; a\rx", "#!/bin/bb\nx", "\u{feff}x", ",\u{2003}x\x0c"]
    {
        assert_eq!(forms(text), [(Kind::Symbol, "x".into())], "{text}");
    }
}

#[test]
fn atoms_end_without_a_blank() {
    let texts: Vec<_> = forms("a\"s\"b(c)d@e\\f;g").into_iter().map(|(_, text)| text).collect();
    assert_eq!(texts, ["a", "\"s\"", "b", "(c)", "d", "@e", "\\f"]);
}

#[test]
fn nodes_know_their_surroundings() {
    let tree = parse("(^:m defn ^:private f [x])");
    let list = tree.root().forms().next().unwrap();
    let name = list.forms().nth(1).unwrap().without_meta();
    assert_eq!((list.head(), name.text(), name.range()), (Some("defn"), "f", 20..21));
    assert_eq!(name.ancestors().map(|node| node.kind()).collect::<Vec<_>>(), [Kind::Meta, Kind::List, Kind::Root]);
}

#[test]
fn each_fault_gives_one_error_with_its_place() {
    for (text, error) in [
        ("(a\n  (é b)", "line 1, column 1: `(` is never closed"),
        ("'#{a", "line 1, column 3: `{` is never closed"),
        ("(a)\r\n\"é\")", "line 2, column 4: `)` closes nothing"),
        ("(a '[b)", "line 1, column 7: `)` does not close the `[` at line 1, column 5"),
        ("a \"b\\\"", "line 1, column 3: this string has no closing quote"),
        ("#\"a", "line 1, column 1: this string has no closing quote"),
        ("(a ')", "line 1, column 4: a form must follow this reader prefix"),
        ("^:private", "line 1, column 1: a form must follow this reader prefix"),
        ("\u{feff}#<Object>", "line 1, column 1: this is not a readable form"),
        ("a \\", "line 1, column 3: this is not a readable form"),
    ] {
        assert_eq!(errors(text), [error], "{text}");
    }
}

#[test]
fn nesting_past_the_limit_is_an_error() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(edn::read(&nested(MAX_DEPTH)).unwrap().to_string(), nested(MAX_DEPTH));
    for text in [nested(MAX_DEPTH + 1), nested(200_000), format!("{}a", "'".repeat(200_000))] {
        let tree = parse(&text);
        assert_eq!((tree.errors()[0].kind, tree.to_string()), (ErrorKind::TooDeep, text.clone()));
        assert_eq!(edn::read(&text), Err("line 1, column 513: forms nest more than 512 deep".into()));
    }
}

#[test]
fn edn_reads_values() {
    for (text, value) in [
        ("; nothing", Edn::Nil),
        ("false", Edn::Bool(false)),
        ("#_1 +2", Edn::Int(2)),
        ("-1.5e3", Edn::Float(-1500.0)),
        (r#""a\n\"\u00e9\101\ud83e\udd6a""#, Edn::Str("a\n\"éA🥪".into())),
        (":a/b", Edn::Keyword("a/b".into())),
        ("^:m 'a", Edn::Symbol("a".into())),
        (r#"#"\d""#, Edn::Regex("\\d".into())),
        ("#re \"a\"", Edn::Tagged("re".into(), Box::new(Edn::Str("a".into())))),
        ("#=(launch)", Edn::Other("#=(launch)".into())),
        ("99999999999999999999", Edn::Other("99999999999999999999".into())),
    ] {
        assert_eq!(edn::read(text), Ok(value), "{text}");
    }
    let map = edn::read("#:db{:id 1 :_/bare (a) :x/y #{\\c 1/2}}").unwrap();
    assert_eq!(map.to_string(), "{:db/id 1, :bare (a), :x/y #{\\c 1/2}}");
    assert_eq!(map.get("db/id"), Some(&Edn::Int(1)));
}

#[test]
fn edn_errors_give_the_place() {
    for (text, error) in [
        ("{:a 1\n :b {:c}}", "line 2, column 5: this map has a key with no value"),
        ("[\"C:\\dir\"]", "line 1, column 2: this string has a bad escape; write a backslash as \\\\"),
        ("{} {}", "line 1, column 4: expected one value, but this is a second"),
        ("{:a [1}", "line 1, column 7: `}` does not close the `[` at line 1, column 5"),
    ] {
        assert_eq!(edn::read(text), Err(error.into()));
    }
}

fn data() -> impl Strategy<Value = Edn> {
    let leaf = prop_oneof![
        Just(Edn::Nil),
        any::<bool>().prop_map(Edn::Bool),
        any::<i64>().prop_map(Edn::Int),
        (prop::num::f64::NORMAL | prop::num::f64::NEGATIVE).prop_map(Edn::Float),
        "(?s).{0,12}".prop_map(Edn::Str),
        "[a-z]{1,9}(/[a-z])?".prop_map(Edn::Keyword),
    ];
    leaf.prop_recursive(3, 24, 4, |item| {
        prop_oneof![
            prop::collection::vec(item.clone(), 0..4).prop_map(Edn::Vector),
            prop::collection::vec(item.clone(), 0..4).prop_map(Edn::List),
            prop::collection::vec((item.clone(), item), 0..4).prop_map(Edn::Map),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_prints_back_byte_for_byte(text in prop_oneof![token_soup(), "(?s).*"]) {
        let tree = parse(&text);
        prop_assert_eq!(tree.to_string(), text.as_str());
        let lines = LineIndex::new(&text);
        for node in tree.root().descendants() {
            let parent = node.parent().unwrap();
            prop_assert!(parent.start() <= node.start() && node.end() <= parent.end());
            prop_assert_eq!(lines.line(node.start()), Position::of(&text, node.start()).line);
        }
    }

    #[test]
    fn printed_edn_reads_back(value in data()) {
        prop_assert_eq!(edn::read(&value.to_string()), Ok(value.clone()));
        prop_assert_eq!(edn::read(&value.pretty()), Ok(value));
    }
}

#[test]
fn a_value_that_does_not_decode_is_named_by_its_place() {
    type Pairs = std::collections::BTreeMap<String, Vec<std::collections::BTreeMap<String, (u8, bool)>>>;
    let error = |text: &str| edn::read(text).unwrap().decode::<Pairs>().unwrap_err().to_string();
    assert_eq!(error("1"), "invalid type: integer `1`, expected a map");
    assert_eq!(error("{:a [{} {:b [1 2]}]}"), "a[1].b[1]: invalid type: integer `2`, expected a boolean");
    assert_eq!(error("{:a [{:b [1]}]}"), "a[0].b: invalid length 1, expected a tuple of size 2");
    assert_eq!(error("{:a [{:b [1 true 3]}]}"), "a[0].b: invalid length 3, expected 2 elements in sequence");
}
