//! `grep`, `glob_files` and `LS`.

use std::time::{Duration, SystemTime};

use super::*;

/// Each file is newer than the one before.
fn tree(files: &[(&str, &str)]) -> Desk {
    let desk = Desk::new();
    for (age, (path, content)) in files.iter().enumerate() {
        let file = std::fs::File::options().write(true).open(desk.world.write(path, content)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age as u64)).unwrap();
    }
    desk
}

impl Desk {
    /// The reply, with paths relative to the project.
    #[track_caller]
    fn find(&mut self, tool: &str, arguments: Value) -> String {
        self.client.ok(tool, arguments).replace(&format!("{}/", self.world.project.display()), "")
    }
}

#[test]
fn patterns_are_not_flags() {
    let mut desk = tree(&[("deps.edn", "--dry"), ("src/a.clj", "(->Order 1)"), ("src/b.edn", "->Order")]);
    assert_eq!(desk.find("grep", json!({"pattern": "->Order"})), "Found 2 files\nsrc/b.edn\nsrc/a.clj");
    assert_eq!(desk.find("grep", json!({"pattern": "--dry"})), "Found 1 file\ndeps.edn");
    assert_eq!(desk.find("glob_files", json!({"pattern": "**/*.edn"})), "src/b.edn\ndeps.edn");
}

#[test]
fn grep_skips_what_ripgrep_skips_and_is_never_stale() {
    let mut desk = tree(&[
        (".git/HEAD", "hit"),
        (".gitignore", "target\nmade.clj"),
        ("target/t.clj", "hit"),
        ("made.clj", "hit"),
        ("blob.clj", "\0hit"),
        ("a.cljs", "hit"),
        ("src/b.clj", "hit"),
        ("c.md", "hit"),
    ]);
    assert_eq!(
        desk.find("grep", json!({"pattern": "hit", "include": "*.{clj,cljs}"})),
        "Found 2 files\nsrc/b.clj\na.cljs"
    );
    let cut = "Found 3 files\nc.md\n(Showing 1 of 3 total files. Narrow the search.)";
    assert_eq!(desk.find("grep", json!({"pattern": "hit", "max_results": 1})), cut);
    assert_eq!(desk.find("grep", json!({"pattern": "hit", "path": "target"})), "Found 1 file\ntarget/t.clj");
    assert_eq!(desk.find("grep", json!({"pattern": "fresh"})), "No files found");
    desk.world.write("src/new.clj", "fresh");
    assert_eq!(desk.find("grep", json!({"pattern": "fresh"})), "Found 1 file\nsrc/new.clj");
}

const NUMBERS: [(&str, &str); 1] = [("a.txt", "one\r\ntwo\r\nthree\r\nfour\r\nfive\r\nsix\r\n")];

#[test]
fn grep_shows_lines() {
    let mut desk = tree(&NUMBERS);
    let searches = [
        json!({"pattern": "e$", "path": "a.txt"}),
        json!({"pattern": "one|six", "context": 1}),
        json!({"pattern": "^t(?!w).*e$", "context": 0}),
        json!({"pattern": "ten", "path": "a.txt"}),
    ];
    assert_reply(
        table(searches, |arguments| desk.find("grep", arguments)),
        expect![[r#"
        > {"pattern":"e$","path":"a.txt"}
        Found 3 matches
        1: one
        3: three
        5: five
        > {"pattern":"one|six","context":1}
        Found 1 file
        a.txt
        1: one
        2- two
        --
        5- five
        6: six
        > {"pattern":"^t(?!w).*e$","context":0}
        Found 1 file
        a.txt
        3: three
        > {"pattern":"ten","path":"a.txt"}
        No matches found
    "#]],
    );
}

#[test]
fn grep_refuses_a_bad_pattern_glob_or_path() {
    let mut desk = tree(&NUMBERS);
    let searches = [
        json!({"pattern": "(defn"}),
        json!({"pattern": "a\\nb"}),
        json!({"pattern": "a", "include": "{a"}),
        json!({"pattern": "a", "path": "gone"}),
    ];
    assert_reply(
        table(searches, |arguments| desk.client.err("grep", arguments)),
        expect![[r#"
        > {"pattern":"(defn"}
        `(defn` is not a valid regex: Parsing error at position 5: Opening parenthesis without closing parenthesis. Put a backslash before a literal ( [ { * + or ?.
        > {"pattern":"a\\nb"}
        A pattern is matched against one line at a time, so it cannot hold a line end.
        > {"pattern":"a","include":"{a"}
        The glob is not valid: error parsing glob '{a': unclosed alternate group; missing '}' (maybe escape '{' with '[{]'?)
        > {"pattern":"a","path":"gone"}
        There is no such file: <root>/project/gone
    "#]],
    );
}

#[test]
fn grep_cuts_a_flood_of_matches() {
    let mut desk = tree(&[("big.txt", &"a line that matches\n".repeat(50_000))]);
    let reply = desk.find("grep", json!({"pattern": "line", "path": "big.txt"}));
    assert!(reply.len() < 51_000);
    assert_reply(
        abridged(reply),
        expect![[r#"
        Found 50000 matches
        1: a line that matches
        2: a line that matches
        <1961 similar lines>
        1964: a line that matches
        1965: a line that matches
        (Cut here. Narrow the search.)"#]],
    );
}

#[test]
fn globs_keep_their_folders() {
    let mut desk =
        tree(&[("a.clj", ""), ("src/b.clj", ""), ("src/x/c.clj", ""), ("test/d.clj", ""), (".lsp/e.clj", "")]);
    let absolute = format!("{}/test/*", desk.world.project.display());
    for (pattern, found) in [
        ("*.clj", "a.clj"),
        ("./src/*.clj", "src/b.clj"),
        ("src/**/*.clj", "src/x/c.clj\nsrc/b.clj"),
        ("{src,test}/*.clj", "test/d.clj\nsrc/b.clj"),
        ("**/[ce].clj", "src/x/c.clj"),
        ("**/.lsp/*", ".lsp/e.clj"),
        (&absolute, "test/d.clj"),
        ("gone/*.clj", "No files found"),
    ] {
        assert_eq!(desk.find("glob_files", json!({"pattern": pattern})), found, "{pattern}");
    }
    assert_eq!(desk.find("glob_files", json!({"pattern": "*.clj", "path": "src"})), "src/b.clj");
    assert_reply(
        desk.find("glob_files", json!({"pattern": "**", "max_results": 2})),
        expect![[r#"
        test/d.clj
        src/x/c.clj
        (Showing 2 of 4 total files. Narrow the search.)"#]],
    );
}

#[test]
fn ls_shows_the_upper_levels_first() {
    let names = ["z.clj", "z.clj~", "run.log", "src/a/b/deep.clj", "src/top.clj", "target/x", ".git/HEAD"];
    let mut desk = tree(&names.map(|name| (name, "")));
    let requests = [json!({"path": "."}), json!({"path": ".", "max_depth": 0}), json!({"path": ".", "limit": 4})];
    assert_reply(
        table(requests, |arguments| desk.client.ok("LS", arguments)),
        expect![[r#"
        > {"path":"."}
        <root>/project
        - .git/
          (not expanded)
        - src/
          - a/
            - b/
              - deep.clj
          - top.clj
        - target/
          (not expanded)
        - z.clj
        > {"path":".","max_depth":0}
        <root>/project
        - .git/
          (not expanded)
        - src/
          ...
        - target/
          (not expanded)
        - z.clj
        > {"path":".","limit":4}
        <root>/project
        - .git/
          (not expanded)
        - src/
          ...
        - target/
          (not expanded)
        - z.clj
        ... truncated output (4 more entries)
    "#]],
    );
}

#[test]
fn ignore_rules_agree_with_ripgrep_in_repositories_worktrees_and_plain_folders() {
    let world = World::new();
    world.write(world.home.join(".config/git/ignore"), "*.global\n");
    let git = |words: &str| crate::support::Ran::of(world.program("git").args(words.split(' ')), b"").ok();
    git("init -q main");
    git("-C main -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first");
    git("-C main worktree add -q ../tree");
    git("init -q main/nested");
    world.write("main/.git/info/exclude", "*.excluded\n");
    world.write(".ignore", "*.above\n");
    for top in ["main", "tree", "plain"] {
        world.write(format!("{top}/.gitignore"), "*.log\n/build/\n!.shown\nsub/anchored.txt\n*.mine\n");
        world.write(format!("{top}/sub/.gitignore"), "!kept.log\r\n*.tmp\r\n");
        world.write(format!("{top}/.ignore"), "!wanted.tmp\n*.skip\n");
        world.write(format!("{top}/sub/.rgignore"), "!back.skip\n");
        for folder in ["", "sub/", "sub/build/", "build/", "nested/", ".hidden/"] {
            for name in "a.clj a.log kept.log a.tmp wanted.tmp a.skip back.skip anchored.txt .shown .dot a.global a.excluded a.above".split(' ') {
                world.write(format!("{top}/{folder}{name}"), "needle\n");
            }
        }
    }
    let mut client = world.client();
    let roots = ["", "main", "main/sub", "main/nested", "tree", "tree/sub", "plain"].map(|it| world.project.join(it));
    let replies = roots.each_ref().map(|root| client.ok("grep", json!({"pattern": "needle", "path": root})));
    // A project that is in no repository counts as one, which ripgrep has to be told.
    git("init -q");
    for (root, reply) in roots.into_iter().zip(replies) {
        let sorted = |text: String| {
            text.lines()
                .filter(|line| line.starts_with('/'))
                .map(String::from)
                .collect::<std::collections::BTreeSet<_>>()
        };
        let expected = sorted(
            crate::support::Ran::of(world.program("rg").args(["-l", "needle"]).arg(&root).current_dir(&root), b"").ok(),
        );
        let found = sorted(reply);
        assert_eq!(found.symmetric_difference(&expected).collect::<Vec<_>>(), [""; 0], "from {root:?}");
    }
}

#[test]
fn grep_glob_and_the_index_see_the_same_files_outside_a_repository() {
    let mut desk = tree(&[
        (".gitignore", "made/"),
        (".rgignore", "unsearched.clj"),
        ("src/made/a.clj", "(ns a) (def needle 1)"),
        ("src/unsearched.clj", "(ns unsearched) (def needle 1)"),
        ("src/b.clj", "(ns b) (def needle 1)"),
    ]);
    assert_eq!(desk.find("grep", json!({"pattern": "needle", "path": "src"})), "Found 1 file\nsrc/b.clj");
    assert_eq!(desk.find("glob_files", json!({"pattern": "src/**/*.clj"})), "src/b.clj");
    let names = desk.find("clojure_lookup", json!({"symbol": "needle", "show": "search"}));
    assert_eq!(
        names.lines().filter(|line| line.contains("/needle")).collect::<Vec<_>>(),
        ["b/needle (def)  src/b.clj:1"]
    );
}
