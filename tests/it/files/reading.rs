//! `read_file`

use super::*;

const MANY_FORMS: &str = r#"(ns a
  (:require [b]))
;; remark
(defn- f "doc" {:m 1} ([x] 1) (^long [x
 y] 2))
(defmacro ^:m g [& body] 1)
(defmethod s/area ::k [_] 1)
(s/def ::id int?)
#?(:clj (def p 1)
   :cljs (def p 2))
(println "x")
(comment
  (f))
(let [n 1]
  (defn h [] n))
"#;

/// Reads a file that holds `content`.
#[track_caller]
fn read(content: &str, arguments: Value) -> String {
    let mut desk = Desk::new();
    desk.world.write(desk.path, content);
    view(desk.read(arguments))
}

#[test]
fn the_collapsed_view_lists_every_form_and_arity() {
    assert_reply(
        read(MANY_FORMS, json!({})),
        expect![[r#"
        --- view
             1	(ns a
             2	  (:require [b]))
        ...
             4	(defn- f ([x] ...) ([x y] ...))
        ...
             6	(defmacro g [& body] ...)
        ...
             7	(defmethod s/area ::k [_] ...)
        ...
             8	(s/def ::id ...)
        ...
             9	#?(:clj (def p ...))
        ...
            10	#?(:cljs (def p ...))
        ...
            11	(println "x")
        ...
            12	(comment ...)
        ...
            14	(let ... (defn h [] ...) ...)"#]],
    );
}

#[test]
fn patterns_expand_the_forms_that_they_match() {
    let reply = read(MANY_FORMS, json!({"name_pattern": "^h$|area ::k", "content_pattern": r"\Q(f)\E"}));
    assert_reply(
        reply,
        expect![[r#"
        --- view
             1	(ns a
             2	  (:require [b]))
        ...
             4	(defn- f ([x] ...) ([x y] ...))
        ...
             6	(defmacro g [& body] ...)
        ...
             7	(defmethod s/area ::k [_] 1)
        ...
             8	(s/def ::id ...)
        ...
             9	#?(:clj (def p ...))
        ...
            10	#?(:cljs (def p ...))
        ...
            11	(println "x")
        ...
            12	(comment
            13	  (f))
        ...
            14	(let [n 1]
            15	  (defn h [] n))"#]],
    );
}

#[test]
fn a_pattern_that_matches_nothing_says_so() {
    assert_reply(
        read(MANY_FORMS, json!({"name_pattern": "^(?=z)"})),
        expect![[r#"
        --- view
        No form matches the pattern.
             1	(ns a
             2	  (:require [b]))
        ...
             4	(defn- f ([x] ...) ([x y] ...))
        ...
             6	(defmacro g [& body] ...)
        ...
             7	(defmethod s/area ::k [_] ...)
        ...
             8	(s/def ::id ...)
        ...
             9	#?(:clj (def p ...))
        ...
            10	#?(:cljs (def p ...))
        ...
            11	(println "x")
        ...
            12	(comment ...)
        ...
            14	(let ... (defn h [] ...) ...)"#]],
    );
}

#[test]
fn a_pattern_that_is_not_a_regex_is_refused() {
    let mut desk = Desk::new();
    desk.world.write("a.clj", MANY_FORMS);
    let reply = desk.client.err("read_file", json!({"path": "a.clj", "name_pattern": "("}));
    assert_reply(
        reply,
        expect![
            "`(` is not a valid regex: Parsing error at position 1: Opening parenthesis without closing parenthesis. Put a backslash before a literal ( [ { * + or ?."
        ],
    );
}

#[test]
fn line_numbers_are_the_files_own() {
    let mut desk = Desk::new();
    desk.open("(ns v)\n\n#_(defn old [] 0)\n\n(defn one []\n  1)\n\n(defn two []\n  2)\n");
    let requests = [
        json!({"name_pattern": "two"}),
        json!({"line_offset": 4, "limit": 1}),
        json!({"line_offset": "4", "limit": "1", "collapsed": "false", "name_pattern": ""}),
        json!({"line_offset": 99}),
    ];
    assert_reply(
        table(requests, |arguments| desk.read(arguments)),
        expect![[r#"
        > {"name_pattern":"two"}
             1	(ns v)
        ...
             5	(defn one [] ...)
        ...
             8	(defn two []
             9	  2)
        > {"line_offset":4,"limit":1}
        > {"line_offset":"4","limit":"1","collapsed":"false","name_pattern":""}
             5	(defn one []
        File truncated: showing 1 of 9 lines. Go on with `line_offset: 5`.
        > {"line_offset":99}
        The file ends at line 9, before `line_offset`.
    "#]],
    );
}

#[test]
fn a_file_with_no_forms_is_shown_as_it_is() {
    let mut desk = Desk::new();
    assert_eq!(desk.open(";; only this\n"), "     1\t;; only this");
    assert_eq!(desk.open(""), "The file is empty.");
}

fn long_file() -> String {
    (1..=6000).map(|n| format!("(defn function-number-{n} [x] (inc x))\n")).collect()
}

/// The first page of a long file, and the page at the offset that it gives.
fn two_pages(is_collapsed: bool) -> String {
    let mut desk = Desk::new();
    desk.world.write(desk.path, long_file());
    let first = desk.read(json!({"collapsed": is_collapsed}));
    assert!(first.len() < 51_000);
    let offset: usize = first.rsplit("line_offset: ").next().unwrap().trim_end_matches("`.").parse().unwrap();
    let second = desk.read(json!({"collapsed": is_collapsed, "line_offset": offset}));
    rows([(0, abridged(first)), (offset, abridged(second))])
}

#[test]
fn a_long_collapsed_view_is_cut_with_the_way_to_go_on() {
    assert_reply(
        two_pages(true),
        expect![[r#"
        > 0
             1	(defn function-number-1 [x] ...)
        ...
             2	(defn function-number-2 [x] ...)
        <2169 similar lines>
          1087	(defn function-number-1087 [x] ...)
        ...
        Cut here. Go on with `collapsed: true, line_offset: 1087`.
        > 1087
          1088	(defn function-number-1088 [x] ...)
        ...
          1089	(defn function-number-1089 [x] ...)
        <2121 similar lines>
          2150	(defn function-number-2150 [x] ...)
        ...
        Cut here. Go on with `collapsed: true, line_offset: 2150`.
    "#]],
    );
}

#[test]
fn a_long_plain_view_is_cut_with_the_way_to_go_on() {
    assert_reply(
        two_pages(false),
        expect![[r#"
        > 0
             1	(defn function-number-1 [x] (inc x))
             2	(defn function-number-2 [x] (inc x))
        <1083 similar lines>
          1086	(defn function-number-1086 [x] (inc x))
          1087	(defn function-number-1087 [x] (inc x))
        File truncated: showing 1087 of 6000 lines. Go on with `line_offset: 1087`.
        > 1087
          1088	(defn function-number-1088 [x] (inc x))
          1089	(defn function-number-1089 [x] (inc x))
        <1059 similar lines>
          2149	(defn function-number-2149 [x] (inc x))
          2150	(defn function-number-2150 [x] (inc x))
        File truncated: showing 1063 of 6000 lines. Go on with `line_offset: 2150`.
    "#]],
    );
}

#[test]
fn a_pattern_finds_a_form_past_the_cut() {
    assert_reply(
        abridged(read(&long_file(), json!({"name_pattern": "5999"}))),
        expect![[r#"
            --- view
            Only the forms that match are shown.
              5999	(defn function-number-5999 [x] (inc x))"#]],
    );
}

#[test]
fn a_pattern_excerpts_other_text() {
    let mut desk = Desk::new();
    desk.path = "data.edn";
    desk.open((1..=3000).map(|n| format!(":k{n}\n")).collect::<String>());
    let excerpt = desk.read(json!({"content_pattern": "k(2|2500|2530)$"}));
    assert_reply(
        excerpt,
        expect![[r#"
        Showing 3 match(es) across 2 block(s) in 3000 total lines:
           1   :k1
           2 > :k2
           3   :k3
           4   :k4
           5   :k5
           6   :k6
           7   :k7
           8   :k8
           9   :k9
          10   :k10
          11   :k11
          12   :k12
        ...
        2490   :k2490
        2491   :k2491
        2492   :k2492
        2493   :k2493
        2494   :k2494
        2495   :k2495
        2496   :k2496
        2497   :k2497
        2498   :k2498
        2499   :k2499
        2500 > :k2500
        2501   :k2501
        2502   :k2502
        2503   :k2503
        2504   :k2504
        2505   :k2505
        2506   :k2506
        2507   :k2507
        2508   :k2508
        2509   :k2509
        2510   :k2510
        2511   :k2511
        2512   :k2512
        2513   :k2513
        2514   :k2514
        2515   :k2515
        2516   :k2516
        2517   :k2517
        2518   :k2518
        2519   :k2519
        2520   :k2520
        2521   :k2521
        2522   :k2522
        2523   :k2523
        2524   :k2524
        2525   :k2525
        2526   :k2526
        2527   :k2527
        2528   :k2528
        2529   :k2529
        2530 > :k2530
        2531   :k2531
        2532   :k2532
        2533   :k2533
        2534   :k2534
        2535   :k2535
        2536   :k2536
        2537   :k2537
        2538   :k2538
        2539   :k2539
        2540   :k2540"#]],
    );
}

#[test]
fn a_long_line_is_cut() {
    let mut desk = Desk::new();
    desk.path = "data.edn";
    assert_eq!(desk.open(format!("{}\nb", "é".repeat(9000))), format!("     1\t{}...\n     2\tb", "é".repeat(1000)));
}

#[test]
fn text_is_known_by_its_content() {
    let mut desk = Desk::new();
    for name in ["q.sql", "plan.org", "Justfile"] {
        desk.path = name;
        assert_eq!(desk.open("plain\n"), "     1\tplain");
    }
}

#[test]
fn an_image_comes_as_an_image() {
    let mut desk = Desk::new();
    desk.world.write("dot.png", b"\x89PNG\r\n\x1a\n\0");
    let image = desk.client.call("read_file", json!({"path": "dot.png"})).result;
    assert_eq!(image["content"], json!([{"type": "image", "data": "iVBORw0KGgoA", "mimeType": "image/png"}]));
}

#[test]
fn claude_desktop_is_told_of_an_image_that_it_would_drop() {
    let world = World::new();
    world.write("large.png", [&b"\x89PNG\r\n\x1a\n"[..], &vec![0; 800 << 10]].concat());
    let mut desktop = Shim::spawn(&mut world.command(&["stdio"]));
    desktop.initialize_as("claude-ai", json!({}));
    assert_eq!(
        desktop.err("read_file", json!({"path": "large.png"})),
        "The image is not shown: this client takes at most 730 KiB. Scale it down first."
    );
    assert!(!world.client().call("read_file", json!({"path": "large.png"})).is_error);
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause() {
    let mut desk = Desk::new();
    desk.world.write("plan.org", "plain\n");
    desk.world.write("wide.clj", b"\xff\xfe(\0)\0");
    assert!(desk.world.program("mkfifo").arg("pipe").status().unwrap().success());
    let paths = ["gone.clj", "plan.og", "wide.clj", ".", "pipe"];
    assert_reply(
        table(paths, |path| desk.client.err("read_file", json!({"path": path}))),
        expect![[r#"
        > gone.clj
        There is no such file: <root>/project/gone.clj
        Its folder has wide.clj.
        > plan.og
        There is no such file: <root>/project/plan.og
        Its folder has plan.org.
        > wide.clj
        <root>/project/wide.clj holds NUL bytes, so it is binary or UTF-16. Only UTF-8 text is supported.
        > .
        <root>/project is a folder, not a file.
        > pipe
        <root>/project/pipe is not a regular file.
    "#]],
    );
}

#[test]
fn dashes_find_underscores() {
    let mut desk = Desk::new();
    let real = desk.world.write("my-lib/src/my_shop/line_item.clj", "(ns real)");
    for path in ["my-lib/src/my_shop/line-item.clj", "my-lib/src/my-shop/line-item.clj"] {
        desk.path = path;
        assert_eq!(desk.read(json!({})), format!("File: {}\n     1\t(ns real)", real.display()));
    }
    accepted(&mut desk.client, desk.path, text("real", "written"));
    assert_eq!(desk.world.read(&real), "(ns written)");
    assert_eq!(desk.open("(ns dashed)"), "     1\t(ns dashed)");
}

#[test]
fn a_huge_file_is_read_by_range_and_never_edited() {
    let mut desk = Desk::new();
    desk.world.write("a.clj", format!("{}(def last 1)\n", format!(";{}\n", "x".repeat(1022)).repeat(17 << 10)));
    let reply = desk.read(json!({"line_offset": 17 << 10}));
    assert_reply(
        view(reply),
        expect![[r#"
        --- view
        This file is over 16 MiB, so it is read by range only. grep can search it.
         17409	(def last 1)"#]],
    );
    assert_reply(
        refused(&mut desk.client, "a.clj", replace("def", "last", "")),
        expect!["<root>/project/a.clj is larger than 16 MiB, the most that can be edited."],
    );
}
