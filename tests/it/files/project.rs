//! `clojure_inspect_project`

use super::*;
use crate::support::runtimes::{Nrepl, Runtime};

fn inspect(client: &mut Shim) -> String {
    client.ok("clojure_inspect_project", json!({"explanation": "look"}))
}

#[test]
fn an_empty_folder_is_a_project_of_unknown_type() {
    assert_reply(
        inspect(&mut World::new().client()),
        expect![[r#"
            Clojure Project Information:

            Environment:
            • Working Directory: <root>/project
            • Project Type: Unknown"#]],
    );
}

fn write_build_files(world: &World) {
    world.write(".nrepl-port", "not a port");
    world.write(
        "deps.edn",
        r#"{:paths ["src/main" :more] :deps {a/b {:mvn/version "1.0"} c/d {:git/tag "v2" :git/sha "f00"}}
            :aliases {:more ["gen"] :test {:extra-paths ["spec"]}}}"#,
    );
    world.write(
        "project.clj",
        r#"(def v 1) (defproject shop #=(spit "ran" 1) :dependencies [[e "3"]] :profiles {:dev {}})"#,
    );
    world.write("bb.edn", r#"{:paths ["script"] :tasks {:requires ([x]) ci {:doc "Run all" :task (shell #"x")}}}"#);
    world.write("shadow-cljs.edn", "{:builds {:app {:target :browser}}}");
    world.write("src/main/my_shop/core.clj", ";; top\n(ns ^:no-doc my-shop.core)");
    world.write("script/go.bb", "(ns go)");
}

#[test]
fn all_build_files_count_and_none_is_evaluated() {
    let world = World::new();
    let mut client = world.client();
    // An earlier look must not hide the files that come after it.
    inspect(&mut client);
    write_build_files(&world);
    assert_reply(
        inspect(&mut client),
        expect![[r#"
            Clojure Project Information:

            Environment:
            • Working Directory: <root>/project
            • Project Type: deps.edn + Leiningen + Babashka + shadow-cljs

            Source Paths:
            • src/main
            • gen (does not exist)
            • src
            • script

            Test Paths:
            • spec (does not exist)

            Dependencies:
            • a/b 1.0
            • c/d v2

            Aliases:
            • :more ["gen"]
            • :test {:extra-paths ["spec"]}

            Leiningen Project:
            • shop #=(spit "ran" 1)

            Leiningen Dependencies:
            • e 3

            Leiningen Profiles:
            • :dev {}

            Babashka Tasks:
            • ci: Run all

            shadow-cljs Builds:
            • :app: browser

            Namespaces (2):
            • go
            • my-shop.core

            Project Structure (2 files):
            • script/go.bb
            • src/main/my_shop/core.clj"#]],
    );
    assert!(!world.project.join("ran").exists());
}

#[test]
fn a_broken_build_file_is_named_and_long_lists_are_cut() {
    let world = World::new();
    write_build_files(&world);
    let mut client = world.client();
    inspect(&mut client);
    world.write("deps.edn", "{:paths [");
    (0..60).for_each(|n| _ = world.write(format!("src/n{n}.clj"), format!("(ns n{n})")));
    assert_reply(
        abridged(inspect(&mut client)),
        expect![[r#"
            Clojure Project Information:

            Environment:
            • Working Directory: <root>/project
            • Project Type: deps.edn + Leiningen + Babashka + shadow-cljs

            Build Files That Cannot Be Read:
            • deps.edn: line 1, column 9: `[` is never closed

            Source Paths:
            • src
            • script

            Leiningen Project:
            • shop #=(spit "ran" 1)

            Leiningen Dependencies:
            • e 3

            Leiningen Profiles:
            • :dev {}

            Babashka Tasks:
            • ci: Run all

            shadow-cljs Builds:
            • :app: browser

            Namespaces (62):
            • go
            • my-shop.core
            • n0
            • n1
            <44 similar lines>
            • n50
            • n51
            • ... and 12 more

            Project Structure (62 files):
            • script/go.bb
            • src/main/my_shop/core.clj
            • src/n0.clj
            • src/n1.clj
            <44 similar lines>
            • src/n50.clj
            • src/n51.clj
            • ... and 12 more"#]],
    );
}

#[test]
fn a_repl_elsewhere_gives_versions_and_leaves_the_project_where_it_is() {
    let world = World::new();
    let elsewhere = world.home.join("box");
    std::fs::create_dir(&elsewhere).unwrap();
    let repl = Nrepl::start(world.nrepl_command(Runtime::OldJvm).current_dir(&elsewhere));
    let mut client = world.client_with(&[":port", &repl.port.to_string()]);
    client.eval(r#"(System/setProperty "user.dir" "/srv/box")"#);
    assert_eq!(client.eval("(+ 1 2)"), "3");
    accepted(&mut client, "a.clj", write("(ns a)"));
    assert_eq!(world.read("a.clj"), "(ns a)");
    let text = mask(inspect(&mut client), r"(Clojure Version: 1\.11)\S*", "$1.<patch>");
    let text = mask(text, r"Java Version: \d\S*", "Java Version: <java>");
    assert_reply(
        &text,
        expect![[r#"
            Clojure Project Information:

            Environment:
            • Working Directory: <root>/project
            • Project Type: Unknown
            • Clojure Version: 1.11.<patch>
            • Java Version: <java>"#]],
    );
}

#[test]
fn a_monorepo_lists_its_modules_and_their_namespaces() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {:deps {my/api {:local/root "api"} my/common {:local/root "libs/common"}}}
        ;;- api/deps.edn
        {}
        ;;- api/src/api/main.clj
        (ns api.main)
        ;;- libs/common/deps.edn
        {:paths ["code"]}
        ;;- libs/common/code/common.cljc
        (ns common)"#,
    );
    assert_reply(
        inspect(&mut world.client()),
        expect![[r#"
        Clojure Project Information:

        Environment:
        • Working Directory: <root>/project
        • Project Type: deps.edn

        Dependencies:
        • my/api api
        • my/common libs/common

        Modules (2):
        • api (deps.edn): src
        • libs/common (deps.edn): code

        Namespaces (2):
        • api.main
        • common

        Project Structure (2 files):
        • api/src/api/main.clj
        • libs/common/code/common.cljc"#]],
    );
}
