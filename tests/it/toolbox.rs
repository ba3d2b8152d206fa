//! mcp-bb-clj's tools. The ignored tests run the real Malli, zprint and clj-kondo, from where variables say.

use std::io::Write;

use clj_mcp::tools::toolbox::malli;
use serde_json::{Value, json};

use crate::support::runtimes::{DEBIAN_CLASSPATH, Nrepl};
use crate::support::*;

const CLASSPATH: &str = "CLJ_MCP_TOOLBOX_CLASSPATH";
/// Stands in for zprint, to show what it is sent and which process it runs in.
const ECHOING_ZPRINT: &str = "(ns zprint.core)
(defn zprint-file-str [code _ options] (str (.pid (java.lang.ProcessHandle/current)) \" \" options \" \" code))";

fn toolbox(world: &World) -> Shim {
    world.client_with(&[":config-profile", ":toolbox"])
}

fn pid_of_zprint(client: &mut Shim) -> i64 {
    client.ok("zprint", json!({"code": "x"})).split(' ').next().unwrap().parse().unwrap()
}

fn real_libraries() -> String {
    std::env::var("CLJ_MCP_TEST_LIBRARIES").expect("CLJ_MCP_TEST_LIBRARIES")
}

fn start_jvm(world: &World, classpath: &str) -> Nrepl {
    let mut java = world.program("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp", &format!("{DEBIAN_CLASSPATH}:{classpath}")]);
    Nrepl::start(java.args(["clojure.main", "-m", "nrepl.cmdline"]))
}

#[test]
fn the_toolbox_is_off_until_it_is_asked_for() {
    let world = World::new();
    let usual = world.client().tool_names();
    let added =
        |mut client: Shim| client.tool_names().into_iter().filter(|name| !usual.contains(name)).collect::<Vec<_>>();
    assert_eq!(
        added(toolbox(&world)).join(" "),
        "echo validate-schema generate-sample infer-schema cljfmt zprint find-malformed-delimiters clj-kondo \
         save-prompt load-prompt"
    );
    assert_eq!(added(world.client_with(&[":add-tools", "[:clj-kondo]"])), ["clj-kondo"]);
}

#[test]
fn echo_cljfmt_and_the_delimiter_check_need_no_runtime() {
    let world = World::new();
    let mut client = toolbox(&world);
    assert_eq!(client.ok("echo", json!({"text": "é\n"})), "é\n");
    assert_eq!(client.ok("cljfmt", json!({"code": "( foo  a\nb )"})), "(foo  a\n      b)");
    assert_masked(
        client.err("cljfmt", json!({"code": "(a"})),
        expect!["Error formatting code: line 1, column 1: `(` is never closed"],
    );
    let check = "find-malformed-delimiters";
    assert_eq!(client.ok(check, json!({"code": "(a \\) \")\") ; )"})), "No malformed delimiters found.");
    assert_masked(
        client.err(check, json!({"code": "(let [a 1)\n a)"})),
        expect![[r#"
            Malformed delimiters found: line 1, column 10: `)` does not close the `[` at line 1, column 6
            It would balance if you replaced `)` with `]` at line 1, column 10."#]],
    );
    assert_eq!(world.status()["repls"], json!([]));

    world.write(".cljfmt.edn", "{:extra-indents {foo [[:inner 0]]}}");
    assert_eq!(client.ok("cljfmt", json!({"code": "(foo a\nb)"})), "(foo a\n  b)");
}

#[test]
fn prompts_are_saved_as_edn_under_plain_names() {
    let world = World::new();
    let mut client = toolbox(&world);
    let content = json!({"text": "say \"hi\"", "a key": [1, null]});
    assert_eq!(client.ok("save-prompt", json!({"name": "greet", "content": content})), "Prompt saved: greet");
    let edn = r#"{:text "say \"hi\"", "a key" [1 nil]}"#;
    assert_eq!(world.read("prompts/greet.edn"), format!("{edn}\n"));
    let loaded = client.call("load-prompt", json!({"name": "greet"}));
    assert_eq!(
        (loaded.text, &loaded.result["structuredContent"]["prompt"]),
        (format!("Prompt loaded: {edn}"), &content)
    );
    assert_eq!(client.err("load-prompt", json!({"name": "other"})), "Prompt not found: other");
    assert_masked(
        client.err("save-prompt", json!({"name": "../deps", "content": "x"})),
        expect![[r#"
            Error saving prompt: a name starts with a letter or digit, and has at most 200 of those, spaces, dots, dashes and underscores"#]],
    );
    assert!(!world.project.join("deps.edn").exists());
}

#[test]
fn one_helper_serves_every_project_takes_only_data_and_outlives_the_daemon() {
    let mut world = World::new();
    world.write(world.home.join("libs/zprint/core.clj"), ECHOING_ZPRINT);
    world.set_env(CLASSPATH, world.home.join("libs"));
    let mut client = toolbox(&world);
    let code = format!("#=(System/exit 1) \"\\\\ \\\" {}\"", "é".repeat(45_000));
    let echoed = client.ok("zprint", json!({"code": code, "options": "{:width (System/exit 1)}"}));
    let (pid, rest) = echoed.split_once(' ').unwrap();
    assert!(rest == format!("{{:width (System/exit 1)}} {code}"));
    assert_masked(
        client.err("zprint", json!({"code": "x", "options": "{:a #=(System/exit 1)}"})),
        expect!["Error formatting code: EvalReader not allowed when *read-eval* is false."],
    );

    let other = world.write("other/deps.edn", "{}").parent().unwrap().display().to_string();
    let mut second = world.client_with(&[":project-dir", &other, ":add-tools", "[:zprint]"]);
    assert_eq!(pid_of_zprint(&mut second).to_string(), pid);
    world.kill_daemon();
    assert_eq!(pid_of_zprint(&mut client).to_string(), pid);
    assert_eq!(world.status()["repls"].as_array().unwrap().len(), 1);
    assert!(!world.project.join(".nrepl-port").exists());

    let error = client.err("validate-schema", json!({"schema": ":int", "data": 1}));
    assert_masked(
        &error,
        expect![[r#"
            Error validating schema: Malli (metosin/malli) is not in the project's REPL, nor in CLJ_MCP_TOOLBOX_CLASSPATH. Add it to either."#]],
    );
}

#[test]
fn an_idle_helper_ends_and_the_next_call_starts_another() {
    let mut world = World::new();
    world.write("libs/zprint/core.clj", ECHOING_ZPRINT);
    world.set_env(CLASSPATH, "libs");
    world.set_env("CLJ_MCP_TOOLBOX_IDLE_MS", "1");
    let mut client = toolbox(&world);
    let first = pid_of_zprint(&mut client);
    eventually("the helper to end", || (!is_alive(first)).then_some(()));
    assert_ne!(pid_of_zprint(&mut client), first);
}

/// A local Maven repository with stand-ins at the pinned versions, so that nothing is downloaded.
fn pinned_repository(world: &World) -> std::path::PathBuf {
    let repository = world.home.join("m2");
    for (group, name, version) in
        [("org.clojure", "clojure", "1.12.4"), ("metosin", "malli", "0.20.1"), ("zprint", "zprint", "1.3.0")]
    {
        let stem = repository.join(group.replace('.', "/")).join(format!("{name}/{version}/{name}-{version}"));
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>{group}</groupId><artifactId>{name}</artifactId>\
             <version>{version}</version></project>"
        );
        world.write(format!("{}.pom", stem.display()), pom);
        let jar = format!("{}.jar", stem.display());
        if name == "clojure" {
            std::os::unix::fs::symlink("/usr/share/java/clojure.jar", jar).unwrap();
        } else {
            let mut jar = zip::ZipWriter::new(std::fs::File::create(jar).unwrap());
            jar.start_file(format!("{name}/core.clj"), zip::write::SimpleFileOptions::default()).unwrap();
            jar.write_all(ECHOING_ZPRINT.as_bytes()).unwrap();
        }
    }
    repository
}

#[test]
fn the_clojure_cli_starts_the_helper_with_the_pinned_versions() {
    let world = World::new().with_runtimes();
    let offline =
        format!(r#"{{:mvn/repos {{"central" nil "clojars" nil}} :mvn/local-repo {:?}}}"#, pinned_repository(&world));
    world.write(world.home.join(".clojure/deps.edn"), offline);
    assert_eq!(pid_of_zprint(&mut toolbox(&world)), world.status()["repls"][0]["pid"]);
}

#[test]
fn leiningen_starts_the_helper_where_there_is_no_clojure_cli() {
    let world = World::new();
    let repository = pinned_repository(&world);
    // Leiningen adds Debian's nREPL.
    Ran::of(world.program("cp").args(["-rs", "/usr/share/maven-repo/."]).arg(&repository), b"").ok();
    let offline = format!("{{:user {{:offline? true :local-repo {repository:?}}}}}");
    world.write(world.home.join(".lein/profiles.clj"), offline);
    assert_eq!(pid_of_zprint(&mut toolbox(&world)), world.status()["repls"][0]["pid"]);
}

#[test]
fn the_projects_repl_is_used_when_it_has_the_library() {
    let world = World::new();
    world.write("libs/zprint/core.clj", ECHOING_ZPRINT);
    let server = start_jvm(&world, "libs");
    let mut client = toolbox(&world);
    client.eval(":mine");
    assert_eq!(pid_of_zprint(&mut client), i64::from(server.child.id()));
    assert_eq!(client.eval("*1"), ":mine");
}

#[test]
fn with_no_runtime_the_error_says_what_to_install() {
    let mut world = World::new();
    world.set_env("PATH", world.home.clone());
    let mut client = toolbox(&world);
    assert_masked(
        client.err("zprint", json!({"code": "x"})),
        expect![[r#"
            Error formatting code: this needs the library in the project's REPL, or else Java and the Clojure CLI (clojure.org/guides/install_clojure) or Leiningen: No REPL was started in <root>/home/.local/state/clj-mcp/toolbox: `clojure` is not on this client's PATH (<root>/home); and `lein` is not on this client's PATH (<root>/home)."#]],
    );
    assert_masked(
        client.err("clj-kondo", json!({"code": "x"})),
        expect![[r#"
            The user must install clj-kondo (github.com/clj-kondo/clj-kondo): `clj-kondo` is not on this client's PATH (<root>/home)"#]],
    );
}

#[test]
#[ignore = "needs a classpath with Malli and zprint, in CLJ_MCP_TEST_LIBRARIES"]
fn the_real_malli_and_zprint_run_in_the_helper() {
    let mut world = World::new();
    world.set_env(CLASSPATH, real_libraries());
    let mut client = toolbox(&world);
    let person = "[:map [:name :string] [:age {:optional true} pos-int?] [:tags [:set :keyword]]]";
    let as_json = json!(["map", ["name", "string"], ["scores", ["map-of", "string", "int"]], ["a b", "boolean"]]);
    for (schema, data, expected) in [
        (json!(person), json!("{:name \"A\" :tags #{:x}}"), ""),
        (json!(person), json!({"name": "A", "tags": ["x"]}), ""),
        (
            json!(person),
            json!({"age": "9", "tags": []}),
            "[:name] missing required key\n[:age] should be a positive int, got \"9\"",
        ),
        (as_json, json!({"name": "A", "scores": {"chess": 1}, "a b": true}), ""),
        (json!("[:map [\"id\" :int]]"), json!("{\"id\": 1}"), ""),
        (json!("string"), json!("hello"), ""),
        (json!("string"), json!(42), "should be a string, got 42"),
        (json!("[:re #\"^a+$\"]"), json!("\"ab\""), "should match regex, got \"ab\""),
        (json!("[:maybe :int]"), Value::Null, ""),
    ] {
        let answer = client.call("validate-schema", json!({"schema": schema, "data": data}));
        let text = if expected.is_empty() {
            "Validation successful.".into()
        } else {
            format!("Validation failed: {expected}")
        };
        assert_eq!((answer.text, answer.is_error), (text, !expected.is_empty()));
        assert_eq!(answer.result["structuredContent"]["valid"], expected.is_empty());
    }
    for (schema, expected) in
        [("[:map [:a :strnig]]", ":strnig is not a schema"), ("[:fn (fn [x] true)]", "holds code")]
    {
        assert_has(&client.err("validate-schema", json!({"schema": schema, "data": 1})), &[expected]);
    }

    let sample = client.ok("generate-sample", json!({"schema": person, "seed": 7}));
    assert_eq!(client.ok("generate-sample", json!({"schema": person, "seed": 7})), sample);
    client.ok("validate-schema", json!({"schema": person, "data": sample.strip_prefix("Generated sample: ").unwrap()}));
    let fixed = client.call("generate-sample", json!({"schema": "[:map [:a [:= 1]]]"}));
    assert_eq!(fixed.result["structuredContent"]["sample"], json!({"a": 1}));

    let inferred = client.ok("infer-schema", json!({"data": [{"id": 1, "nick": "a"}, {"id": 2}]}));
    assert_eq!(inferred, "Inferred schema: [:map [:id :int] [:nick {:optional true} :string]]");
    assert_has(&client.err("infer-schema", json!({"data": "{:id 1}"})), &["a vector of one sample or more"]);

    let code = "(defn add [a b] (+ a   b)) ; sum\n(add 1 2)";
    let formatted = client.ok("zprint", json!({"code": code, "options": "{:width 20}"}));
    assert_has(&formatted, &["(defn add\n  [a b]\n  (+ a b))", "; sum", "\n(add 1 2)"]);
    assert_has(&client.err("zprint", json!({"code": "x", "options": "{:widht 20}"})), &["widht"]);
}

#[test]
#[ignore = "needs a classpath with Malli, in CLJ_MCP_TEST_LIBRARIES"]
fn the_projects_own_malli_registry_and_vars_count() {
    let world = World::new();
    let _server = start_jvm(&world, &real_libraries());
    let mut client = toolbox(&world);
    client.eval(
        "(require '[malli.core :as m] '[malli.registry :as mr])
         (mr/set-default-registry! (merge (m/default-schemas) {:shop/price [:int {:min 1}]}))
         (def Order [:map [:price :shop/price]])",
    );
    client.ok("validate-schema", json!({"schema": ":shop/price", "data": 3}));
    let error = client.err("validate-schema", json!({"schema": "user/Order", "data": {"price": 0}}));
    assert_eq!(error, "Validation failed: [:price] should be at least 1, got 0");
}

#[test]
#[ignore = "needs the clj-kondo program, at CLJ_MCP_TEST_KONDO"]
fn the_real_clj_kondo_uses_the_projects_config() {
    let mut world = World::new();
    let program = std::path::PathBuf::from(std::env::var("CLJ_MCP_TEST_KONDO").expect("CLJ_MCP_TEST_KONDO"));
    world.prepend_path(program.parent().unwrap());
    world.write(".clj-kondo/config.edn", "{:linters {:unused-binding {:level :off}}}");
    let mut client = toolbox(&world);
    let answer = client.call("clj-kondo", json!({"code": "(ns a)\n(defn f [unused] (inc 1 2))"}));
    assert_eq!(answer.text, "input:2:18: error: clojure.core/inc is called with 2 args but expects 1\n1 finding.");
    assert_eq!(
        (answer.is_error, &answer.result["structuredContent"]["findings"][0]["filename"]),
        (false, &json!("input"))
    );
    assert_eq!(
        client.ok("clj-kondo", json!({"code": "(ns a) (js/alert 1)", "filename": "src/a.cljs"})),
        "No findings."
    );
}

#[test]
fn json_schemas_become_mallis() {
    for (sent, expected) in [
        (json!("string"), ":string"),
        (json!("pos-int?"), "pos-int?"),
        (json!("[:re #\"a+\"]"), "[:re #\"a+\"]"),
        (json!("[\"vector\", \"int\"]"), "[:vector :int]"),
        (
            json!(["map", {"closed": true}, ["enum", {"optional": true}, ["enum", "a", 1]], ["a b", "int?"]]),
            r#"[:map {:closed true} [:enum {:optional true} [:enum "a" 1]] ["a b" int?]]"#,
        ),
        (json!(["multi", {"dispatch": "type"}, ["a", "map"]]), r#"[:multi {:dispatch :type} ["a" :map]]"#),
    ] {
        assert_eq!(malli::schema(&sent).unwrap(), expected);
    }
}

#[test]
fn text_is_edn_unless_it_is_json_or_plain_words() {
    for (sent, expected) in [
        ("{:a #{1}}", "edn {:a #{1}}"),
        ("42", "edn 42"),
        ("1.5M", "edn 1.5M"),
        ("nil", "edn nil"),
        ("\"42\"", "edn \"42\""),
        ("[{\"a\": null}]", "json [{\"a\" nil}]"),
        ("hello", "json \"hello\""),
        ("two words", "json \"two words\""),
        ("2024-01-31", "json \"2024-01-31\""),
        ("", "json \"\""),
    ] {
        let (text, notation) = malli::data(&json!(sent)).unwrap();
        assert_eq!(format!("{notation} {text}"), expected);
    }
}
