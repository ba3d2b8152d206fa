//! `clojure_lookup`.

use serde_json::json;

use crate::support::runtimes::{OFFLINE_DEPS, Runtime};
use crate::support::*;

fn shop() -> World {
    World::with_files(
        r#"
        ;;- src/shop/cart.clj
        (ns shop.cart "Carts.")

        (defn total
          "Sums the lines."
          ([cart] (total cart 0))
          ([cart tip] tip))
        (defmacro getter [field] `(defn ~(symbol (str "get-" field)) "Made." [~'m] 1))
        (getter price)
        ;;- src/shop/web.clj
        (ns shop.web (:require [shop.cart :as c] [clojure.string :as s]))
        (c/total 1)
        (defn total [] (total))
        ;;- src/shop/job.clj
        (ns shop.job (:require [shop.cart :refer :all]))
        (total 2)
        (let [total 1] total)
        ; total
        "#,
    )
}

/// The first lines of an answer about Clojure's own code. The rest, and the line number, differ by version.
fn opening(answer: &str, lines: usize) -> String {
    mask(answer.lines().take(lines).collect::<Vec<_>>().join("\n"), r"\.clj:\d+", ".clj:<line>")
}

fn look(client: &mut impl Mcp, symbol: &str, show: &str) -> String {
    client.ok("clojure_lookup", json!({"symbol": symbol, "show": show}))
}

#[test]
fn answers_from_source_with_no_repl() {
    let world = shop();
    let mut client = world.client();
    let doc = "shop.cart/total  src/shop/cart.clj:3\n[cart] [cart tip]\nSums the lines.";
    assert_eq!(look(&mut client, "shop.cart/total", "doc"), doc);
    assert_eq!(look(&mut client, "c/total", "doc"), doc);
    assert_eq!(client.ok("clojure_lookup", json!({"symbol": "total", "file_path": "src/shop/job.clj"})), doc);
    let ambiguous = client.err("clojure_lookup", json!({"symbol": "total"}));
    assert_masked(
        &ambiguous,
        expect![[r#"
            total has 2 definitions. Qualify it, or give `file_path`.
              shop.cart/total  src/shop/cart.clj:3
              shop.web/total  src/shop/web.clj:3"#]],
    );
    assert_masked(
        look(&mut client, "#'shop.cart/total", "source"),
        expect![[r#"
            shop.cart/total  src/shop/cart.clj:3
            (defn total
              "Sums the lines."
              ([cart] (total cart 0))
              ([cart tip] tip))"#]],
    );
    assert_masked(
        look(&mut client, "shop.cart", "doc"),
        expect![[r#"
            shop.cart (namespace)  src/shop/cart.clj:1
            Carts.
            Public: total, getter"#]],
    );
}

#[test]
fn usages_and_searches_come_from_source_too() {
    let world = shop();
    let mut client = world.client();
    let usages = look(&mut client, "shop.cart/total", "usages");
    assert_masked(
        &usages,
        expect![[r#"
            shop.cart/total  src/shop/cart.clj:3
            3 usages in 3 files.
            src/shop/cart.clj
              5: ([cart] (total cart 0))
            src/shop/job.clj
              2: (total 2)
            src/shop/web.clj
              2: (c/total 1)
            Not seen: uses that a macro makes or a string names, and ignored files."#]],
    );
    assert_masked(
        look(&mut client, "shop.cart", "usages"),
        expect![[r#"
            shop.cart
            2 usages in 2 files.
            src/shop/job.clj
              1: (ns shop.job (:require [shop.cart :refer :all]))
            src/shop/web.clj
              1: (ns shop.web (:require [shop.cart :as c] [clojure.string :as s]))
            Not seen: uses that a macro makes or a string names, and ignored files."#]],
    );
    assert_masked(
        look(&mut client, "GETT", "search"),
        expect![[r#"
            shop.cart/getter (defmacro)  src/shop/cart.clj:7
            No JVM REPL was asked, so libraries' names and those that macros make are left out. deps_grep searches libraries."#]],
    );
}

#[test]
fn what_is_not_found_is_explained() {
    let world = shop();
    let mut client = world.client();
    assert_masked(
        client.err("clojure_lookup", json!({"symbol": "shop.cart/get-price"})),
        expect![[r#"
            shop.cart/get-price was not found. No JVM REPL was asked, so names that macros make, and those defined at a REPL, cannot be seen. `show: "search"` matches parts of names."#]],
    );
    assert_masked(
        client.err("clojure_lookup", json!({"symbol": "shop.cart/totl"})),
        expect![[r#"
            shop.cart/totl was not found. Did you mean total? No JVM REPL was asked, so names that macros make, and those defined at a REPL, cannot be seen. `show: "search"` matches parts of names."#]],
    );
    let outside = json!({"symbol": "x", "file_path": world.home.join("x.clj")});
    assert_masked(
        client.err("clojure_lookup", outside),
        expect![[r#"
            <root>/home/x.clj is outside the allowed directories (<root>/project). The user can add one to `:allowed-directories`."#]],
    );
}

#[test]
fn a_changed_file_is_read_again() {
    let world = shop();
    let mut client = world.client();
    look(&mut client, "shop.cart/total", "doc");
    world.write("src/shop/cart.clj", "(ns shop.cart) (defn total [newer])");
    assert_masked(
        look(&mut client, "shop.cart/total", "doc"),
        expect![[r#"
            shop.cart/total  src/shop/cart.clj:1
            [newer]
            No docstring."#]],
    );
}

#[test]
fn every_answer_is_true_of_the_disk_at_that_moment() {
    let world = shop();
    let mut client = world.client();
    let mut names = || look(&mut client, "fresh", "search");
    let path = world.write("src/a/b/new.clj", "");
    for round in 0..50 {
        // The same size, and the same time of modification.
        let modified = path.metadata().unwrap().modified().unwrap();
        world.write(&path, format!("(ns a.b.new) (def fresh-{round:02} 1)"));
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
        assert_masked(
            names().replace(&format!("fresh-{round:02} "), "fresh-<round> "),
            expect![[r#"
                a.b.new/fresh-<round> (def)  src/a/b/new.clj:1
                No JVM REPL was asked, so libraries' names and those that macros make are left out. deps_grep searches libraries."#]],
        );
    }
    std::fs::rename(world.project.join("src/a"), world.project.join("src/moved")).unwrap();
    world.write("node_modules/x/lib.cljs", "(ns lib) (def fresh 1)");
    std::os::unix::fs::symlink(
        world.write(world.home.join("secret.clj"), "(def fresh 1)"),
        world.project.join("link.clj"),
    )
    .unwrap();
    assert_masked(
        names(),
        expect![[r#"
            a.b.new/fresh-49 (def)  src/moved/b/new.clj:1
            No JVM REPL was asked, so libraries' names and those that macros make are left out. deps_grep searches libraries."#]],
    );
    world.write(".gitignore", "moved/\n");
    assert_masked(
        names(),
        expect![[r#"
            No name holds `fresh`.
            No JVM REPL was asked, so libraries' names and those that macros make are left out. deps_grep searches libraries."#]],
    );
    world.write(".gitignore", "other/\n");
    assert_masked(
        names(),
        expect![[r#"
            a.b.new/fresh-49 (def)  src/moved/b/new.clj:1
            No JVM REPL was asked, so libraries' names and those that macros make are left out. deps_grep searches libraries."#]],
    );
    world.write("src/moved/b/new.clj", b"(ns a.b.new)\r\n; caf\xe9\r\n(defn fresh [] (shop.cart/total");
    assert_masked(
        names(),
        expect![[r#"
            a.b.new/fresh (defn)  src/moved/b/new.clj:3
            No JVM REPL was asked, so libraries' names and those that macros make are left out. deps_grep searches libraries."#]],
    );
    assert_masked(
        look(&mut client, "shop.cart/total", "usages"),
        expect![[r#"
            shop.cart/total  src/shop/cart.clj:3
            4 usages in 4 files.
            src/moved/b/new.clj
              3: (defn fresh [] (shop.cart/total
            src/shop/cart.clj
              5: ([cart] (total cart 0))
            src/shop/job.clj
              2: (total 2)
            src/shop/web.clj
              2: (c/total 1)
            Read only in part: src/moved/b/new.clj.
            Not seen: uses that a macro makes or a string names, and ignored files."#]],
    );
}

#[test]
fn reads_jars_with_no_repl() {
    let world = shop().with_runtimes();
    world.write("deps.edn", format!("{{{OFFLINE_DEPS}}}"));
    let mut client = world.client();
    assert_masked(
        opening(&look(&mut client, "s/blank?", "source"), 2),
        expect![[r#"
            clojure.string/blank?  <clojure.jar>:clojure/string.clj:<line>
            (defn blank?"#]],
    );
    assert_masked(
        opening(&look(&mut client, "when", "doc"), 2),
        expect![[r#"
            clojure.core/when (macro)  <clojure.jar>:clojure/core.clj:<line>
            [test & body]"#]],
    );
    assert_masked(
        opening(&look(&mut client, "clojure.pprint/pprint", "doc"), 2),
        expect![[r#"
            clojure.pprint/pprint  <clojure.jar>:clojure/pprint/pprint_base.clj:<line>
            [object] [object writer]"#]],
    );
}

#[test]
fn a_live_repl_adds_what_macros_and_libraries_define() {
    let world = shop();
    let _jvm = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.eval("(require 'shop.cart) (defn typed \"At the REPL.\" [x]) :last");
    assert_eq!(look(&mut client, "shop.cart/get-price", "doc"), "shop.cart/get-price  src/shop/cart.clj:8\n[m]\nMade.");
    assert_masked(
        look(&mut client, "c/get-price", "source"),
        expect![[r#"
            shop.cart/get-price  src/shop/cart.clj:8
            (getter price)"#]],
    );
    assert_masked(
        look(&mut client, "typed", "source"),
        expect![[r#"
            user/typed
            It has no source file that can be read here.
            [x]
            At the REPL."#]],
    );
    assert_masked(
        opening(&look(&mut client, "s/join", "source"), 2),
        expect![[r#"
            clojure.string/join  <clojure.jar>:clojure/string.clj:<line>
            (defn ^String join"#]],
    );
    assert_masked(
        opening(&look(&mut client, "if", "doc"), 2),
        expect![[r#"
            if (special form)
            (if test then else?)"#]],
    );
    assert_masked(
        opening(&look(&mut client, "clojure.zip/zipper", "doc"), 2),
        expect![[r#"
            clojure.zip/zipper  <clojure.jar>:clojure/zip.clj:<line>
            [branch? children make-node root]"#]],
    );
    assert_masked(
        look(&mut client, "get-pr", "search"),
        expect![[r#"
            shop.cart/get-price [m]
            clojure.core/get-proxy-class [& bases]"#]],
    );
    assert_masked(
        client.err("clojure_lookup", json!({"symbol": "Math/abs"})),
        expect![[r#"
            Math/abs is of the Java class java.lang.Math, which this tool cannot see into. Try deps_read or deps_grep."#]],
    );

    world.write("src/shop/cart.clj", "(ns shop.cart) (defn total \"Newer.\" [x])");
    assert_masked(
        look(&mut client, "shop.cart/total", "doc"),
        expect![[r#"
            shop.cart/total  src/shop/cart.clj:1
            [x]
            Newer.
            Its file has changed since the REPL loaded it."#]],
    );
    assert_eq!(client.eval("[*1 (find-ns 'clojure.zip) (find-ns 'shop.web)]"), "[:last nil nil]");
}
