//! What a faulty file or option is told.

use super::*;

/// The client connects whatever the file holds, and its first call fails with the fault.
fn fault(world: &World, config: impl AsRef<[u8]>) -> String {
    world.write(CONFIG, config);
    world.client().err("scratch_pad", json!({"op": "inspect"}))
}

fn faults(configs: &[&str]) -> String {
    let world = World::new();
    table(configs, |config| fault(&world, config))
}

#[test]
fn a_file_that_is_not_one_map_is_named_with_the_place() {
    assert_reply(
        faults(&["{:cljfmt true\n :enable-tools [:a}", "[:cljfmt true]", "{} {}"]),
        expect![[r#"
        > {:cljfmt true\n :enable-tools [:a}
        <root>/project/.clojure-mcp/config.edn: line 2, column 19: `}` does not close the `[` at line 2, column 16
        > [:cljfmt true]
        <root>/project/.clojure-mcp/config.edn: line 1, column 1: the config must be one map, such as {:cljfmt true}
        > {} {}
        <root>/project/.clojure-mcp/config.edn: line 1, column 4: expected one value, but this is a second
    "#]],
    );
}

#[test]
fn a_key_that_is_unknown_repeated_or_misplaced_is_named_with_the_place() {
    let replies = faults(&[
        "{:cljfmt true\n :disable-tols [:bash]}",
        r#"{:prompts {"p" {:description "d" :contents "c"}}}"#,
        "{:disable-tools [:a] :disable-tools []}",
        "{:max-managed-repls 99}",
        r#"{:config-file "x"}"#,
    ]);
    assert_reply(
        replies,
        expect![[r#"
        > {:cljfmt true\n :disable-tols [:bash]}
        <root>/project/.clojure-mcp/config.edn: line 2, column 2: :disable-tols is not a valid key; did you mean :disable-tools?
        > {:prompts {"p" {:description "d" :contents "c"}}}
        <root>/project/.clojure-mcp/config.edn: line 1, column 34: :contents is not a valid key; did you mean :content?
        > {:disable-tools [:a] :disable-tools []}
        <root>/project/.clojure-mcp/config.edn: line 1, column 22: :disable-tools is given twice
        > {:max-managed-repls 99}
        <root>/project/.clojure-mcp/config.edn: line 1, column 2: :max-managed-repls belongs in ~/.clojure-mcp/config.edn, not in a project
        > {:config-file "x"}
        <root>/project/.clojure-mcp/config.edn: line 1, column 2: :config-file belongs on the command line, not in a file
    "#]],
    );
}

#[test]
fn a_faulty_value_is_named_with_the_place() {
    let replies = faults(&[
        "{:cljfmt #_true :yes}",
        "{:enable-tools [:a 5]}",
        r#"{:prompts {"p" {:description "d"}}}"#,
        r#"{:tools {:t {:description "d" :fn "a/b) (c"}}}"#,
    ]);
    assert_reply(
        replies,
        expect![[r#"
        > {:cljfmt #_true :yes}
        <root>/project/.clojure-mcp/config.edn: line 1, column 17: :cljfmt must be :partial or true or false
        > {:enable-tools [:a 5]}
        <root>/project/.clojure-mcp/config.edn: line 1, column 20: item 2 of :enable-tools must be a name, such as :app
        > {:prompts {"p" {:description "d"}}}
        <root>/project/.clojure-mcp/config.edn: line 1, column 16: "p" of :prompts: give either :content or :file-path
        > {:tools {:t {:description "d" :fn "a/b) (c"}}}
        <root>/project/.clojure-mcp/config.edn: line 1, column 35: :fn of :t of :tools must be a function with its namespace, such as my.app/find-user
    "#]],
    );
}

#[test]
fn a_file_that_is_not_utf8_is_named() {
    assert_reply(
        fault(&World::new(), b"\xff\xfe{\0}\0"),
        expect!["<root>/project/.clojure-mcp/config.edn: stream did not contain valid UTF-8"],
    );
}

#[test]
fn a_huge_file_is_named() {
    assert_reply(
        fault(&World::new(), vec![b' '; 2 << 20]),
        expect!["<root>/project/.clojure-mcp/config.edn: a config file may be at most 1 MiB"],
    );
}

#[test]
fn a_faulty_option_is_named() {
    let world = World::new();
    let options = [
        ":config-profile :cli-asist",
        ":disable-tool [:bash]",
        ":port 70000",
        ":enable-tools [:a",
        ":config-file absent.edn",
        ":project-dir absent",
        ":port",
    ];
    let replies = table(options, |option| {
        world.client_with(&option.split(' ').collect::<Vec<_>>()).err("scratch_pad", json!({"op": "inspect"}))
    });
    assert_reply(
        replies,
        expect![[r#"
        > :config-profile :cli-asist
        there is no profile :cli-asist. :config-profile takes :repl, :cli-assist, :cli-assist-agent, :cli-assist-full, :toolbox
        > :disable-tool [:bash]
        :disable-tool is not an option; did you mean :disable-tools?
        > :port 70000
        the option :port must be an integer from 1 to 65535
        > :enable-tools [:a
        the option :enable-tools is not EDN: line 1, column 1: `[` is never closed
        > :config-file absent.edn
        <root>/project/absent.edn: No such file or directory (os error 2)
        > :project-dir absent
        cannot open the project folder <root>/project/absent: No such file or directory (os error 2)
        > :port
        the option :port has no value
    "#]],
    );
}

#[test]
fn an_unknown_option_is_ignored() {
    let options =
        [":colour", "red", ":enable-logging?", "true", ":log-level", ":info", ":port", "nil", ":host", "127.0.0.1"];
    assert_reply(World::new().client_with(&options).ok("scratch_pad", json!({"op": "inspect"})), expect!["{}"]);
}
