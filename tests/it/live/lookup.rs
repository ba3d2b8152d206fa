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
              5 in total: ([cart] (total cart 0))
            src/shop/job.clj
              2: (total 2)
            src/shop/web.clj
              2: (c/total 1)
            Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files."#]],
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
            Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files."#]],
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
              5 in total: ([cart] (total cart 0))
            src/shop/job.clj
              2: (total 2)
            src/shop/web.clj
              2: (c/total 1)
            Read only in part: src/moved/b/new.clj.
            Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files."#]],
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
        look(&mut client, "Math/abs", "doc"),
        expect![[r#"
        java.lang.Math (class)
        Math/abs (double) -> double, (float) -> float, (int) -> int, (long) -> long"#]],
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

const SHAPES: &str = r#"
    ;;- src/geo/my_shapes.clj
    (ns geo.my-shapes)
    (defprotocol Shape "Has an area." (area [shape] [shape scale]))
    (defrecord Dot [x y]
      Shape
      (area [_] 0))
    (defmulti draw :kind)
    (defmethod draw ::dot [shape]
      (map->Dot shape))
    ;;- src/geo/more.clj
    (ns geo.more (:require [geo.my-shapes :as s]) (:import (geo.my_shapes Dot)))
    (extend-protocol s/Shape
      String (area [_] 1)
      nil (area [_] 2))
    (extend Long s/Shape {:area identity})
    (defn make [{::s/keys [dot]}]
      [(s/->Dot 1 2) #::s{:dot 1} :dot]
      (Dot. dot ::s/dot)
      (reify s/Shape (area [_] (s/area dot))))
    (defmethod s/draw [:geo.my-shapes/dot 2] [_])"#;

fn look_all(client: &mut impl Mcp, questions: &[(&str, &str)]) -> String {
    let answer = |(symbol, show): &(&str, &str)| {
        format!("> {symbol} {show}\n{}\n", client.call("clojure_lookup", json!({"symbol": symbol, "show": show})).text)
    };
    questions.iter().map(answer).collect()
}

#[test]
fn records_and_keywords_are_found_however_they_are_written() {
    let world = World::with_files(SHAPES);
    let questions = [
        ("Dot", "usages"),
        ("geo.my_shapes.Dot", "doc"),
        (":geo.my-shapes/dot", "usages"),
        (":dot", "doc"),
        ("::dot", "usages"),
        ("s/aera", "usages"),
    ];
    let mut client = world.client();
    assert_masked(
        look_all(&mut client, &questions),
        expect![[r#"
        > Dot usages
        geo.my-shapes/Dot  src/geo/my_shapes.clj:3
        4 usages in 2 files.
        src/geo/more.clj
          1: (ns geo.more (:require [geo.my-shapes :as s]) (:import (geo.my_shapes Dot)))
          7 in make: [(s/->Dot 1 2) #::s{:dot 1} :dot]
          8 in make: (Dot. dot ::s/dot)
        src/geo/my_shapes.clj
          8 in defmethod draw ::dot: (map->Dot shape))
        Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files.
        > geo.my_shapes.Dot doc
        geo.my-shapes/Dot (record)  src/geo/my_shapes.clj:3
        [x y]
        No docstring.
        > :geo.my-shapes/dot usages
        :geo.my-shapes/dot
        5 usages in 2 files.
        src/geo/more.clj
          6: (defn make [{::s/keys [dot]}]
          7 in make: [(s/->Dot 1 2) #::s{:dot 1} :dot]
          8 in make: (Dot. dot ::s/dot)
          10: (defmethod s/draw [:geo.my-shapes/dot 2] [_])
        src/geo/my_shapes.clj
          7: (defmethod draw ::dot [shape]
        Not seen: keywords that code builds, EDN files, and ignored or linked files.
        > :dot doc
        :dot
        1 usage in 1 file.
        src/geo/more.clj
          7 in make: [(s/->Dot 1 2) #::s{:dot 1} :dot]
        Not seen: keywords that code builds, EDN files, and ignored or linked files.
        > ::dot usages
        The namespace of ::dot is not known. Write it in full, or give a `file_path` that uses it.
        > s/aera usages
        geo.my-shapes/aera
        0 usages in 0 files.
        No definition of it was found either. Did you mean area?
        Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files.
    "#]],
    );
    assert_eq!(look(&mut client, "::s/dot", "usages"), look(&mut client, ":geo.my-shapes/dot", "usages"));
}

#[test]
fn protocols_and_multimethods_have_implementations() {
    let world = World::with_files(SHAPES);
    let questions =
        [("Shape", "doc"), ("Shape", "implementations"), ("s/area", "implementations"), ("draw", "implementations")];
    assert_masked(
        look_all(&mut world.client(), &questions),
        expect![[r#"
        > Shape doc
        geo.my-shapes/Shape (protocol)  src/geo/my_shapes.clj:2
        Has an area.
        Methods: area [shape] [shape scale]
        > Shape implementations
        geo.my-shapes/Shape  src/geo/my_shapes.clj:2
        4 implementations in 2 files.
        src/geo/more.clj
          2: extend-protocol to String, nil
          5: extend Long
          9: reify
        src/geo/my_shapes.clj
          4: defrecord Dot
        Not seen: those in libraries or in unknown macros, and ignored or linked files.
        > s/area implementations
        geo.my-shapes/area  src/geo/my_shapes.clj:2
        4 implementations in 2 files.
        src/geo/more.clj
          3: extend-protocol to String
          4: extend-protocol to nil
          9: reify
        src/geo/my_shapes.clj
          5: defrecord Dot
        Not seen: those in libraries or in unknown macros, and ignored or linked files.
        > draw implementations
        geo.my-shapes/draw  src/geo/my_shapes.clj:6
        2 implementations in 2 files.
        src/geo/more.clj
          10: defmethod s/draw [:geo.my-shapes/dot 2]
        src/geo/my_shapes.clj
          7: defmethod draw ::dot
        Not seen: those in libraries or in unknown macros, and ignored or linked files.
    "#]],
    );
}

#[test]
fn usages_come_in_pages() {
    let world = World::new();
    world.write("a.clj", format!("(ns a) (defn f [])\n(defn g []\n{})", "(f)\n".repeat(59)));
    world.write("b.clj", format!("(ns b (:require a))\n{}", "(a/f)\n".repeat(3)));
    let mut client = world.client();
    let first = look(&mut client, "a/f", "usages");
    let rest = client.ok("clojure_lookup", json!({"symbol": "a/f", "show": "usages", "offset": 60}));
    assert_masked(
        format!("{}\n--\n{rest}", &first[first.find("  61 ").unwrap()..]),
        expect![[r#"
          61 in g: (f)
        b.clj
          2: (a/f)
        Not shown: b.clj (2). `offset` 60 reads on.
        Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files.
        --
        a/f  a.clj:1
        62 usages in 2 files.
        b.clj
          3: (a/f)
          4: (a/f)
        Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files."#]],
    );
}

#[test]
fn a_file_gives_its_platform_and_its_module_whatever_the_repl_has_loaded() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {}
        ;;- src/app/config.cljc
        (ns app.config)
        #?(:clj (defn port "On the JVM." []) :cljs (defn port "In a browser." []))
        ;;- src/app/page.cljs
        (ns app.page (:require [app.config :as config])) (config/port)
        ;;- worker/deps.edn
        {}
        ;;- worker/src/app/config.clj
        (ns app.config) (defn port "Of the worker." [])
        ;;- worker/src/app/main.clj
        (ns app.main (:require [app.config :as config])) (config/port)"#,
    );
    let mut client = world.client();
    let answers = |client: &mut Shim| {
        let questions = [
            (None, "source"),
            (Some("src/app/page.cljs"), "source"),
            (Some("worker/src/app/main.clj"), "doc"),
            (Some("worker/src/app/main.clj"), "usages"),
        ];
        let ask = |(file, show)| {
            client.ok("clojure_lookup", json!({"symbol": "config/port", "file_path": file, "show": show}))
        };
        questions.map(ask).join("\n--\n")
    };
    let from_files = answers(&mut client);
    assert_masked(
        &from_files,
        expect![[r#"
            app.config/port  src/app/config.cljc:2
            (defn port "On the JVM." [])
            Also in: worker/src/app/config.clj
            --
            app.config/port  src/app/config.cljc:2
            (defn port "In a browser." [])
            --
            app.config/port  worker/src/app/config.clj:1
            []
            Of the worker.
            --
            app.config/port  worker/src/app/config.clj:1
            1 usage in 1 file.
            worker/src/app/main.clj
              1: (ns app.main (:require [app.config :as config])) (config/port)
            Not seen: uses that a macro makes or that a string or EDN names, and ignored or linked files."#]],
    );
    let _jvm = world.nrepl(Runtime::OldJvm);
    client.eval("(require 'app.config)");
    assert_eq!(answers(&mut client), from_files);
}

#[test]
fn java_classes_come_from_the_jdk_and_from_jars_with_no_repl() {
    let world = World::with_files(
        r#"
        ;;- deps.edn
        {:deps {org.apache/lang {:local/root "/usr/share/java/commons-lang3.jar"}}}
        ;;- src/a.clj
        (ns a (:import (java.util UUID)))
        (UUID/randomUUID)"#,
    );
    let questions = [
        ("UUID", "doc"),
        ("java.io.StringWriter", "doc"),
        ("String/format", "doc"),
        ("java.util.ArrayList/.stream", "doc"),
        ("Math/sqr", "doc"),
        ("StringUtils/isBlank", "doc"),
        ("UUID", "usages"),
        (".length", "doc"),
    ];
    assert_masked(
        look_all(&mut world.client(), &questions),
        expect![[r#"
            > UUID doc
            java.util.UUID (class)
            Extends java.io.Serializable, java.lang.Comparable
            UUID. (long long)
            UUID/fromString (String) -> UUID
            UUID/nameUUIDFromBytes (byte[]) -> UUID
            UUID/randomUUID () -> UUID
            .clockSequence () -> int
            .compareTo (UUID) -> int
            .equals (Object) -> boolean
            .getLeastSignificantBits () -> long
            .getMostSignificantBits () -> long
            .hashCode () -> int
            .node () -> long
            .timestamp () -> long
            .toString () -> String
            .variant () -> int
            .version () -> int
            > java.io.StringWriter doc
            java.io.StringWriter (class)
            Extends java.io.Writer
            StringWriter. () (int)
            .append (CharSequence) (char) (CharSequence int int) -> StringWriter
            .close () -> void
            .flush () -> void
            .getBuffer () -> StringBuffer
            .toString () -> String
            .write (String) (int) (String int int) (char[] int int) -> void
            From Writer: nullWriter
            > String/format doc
            java.lang.String (class)
            String/format (String Object...) (Locale String Object...) -> String
            > java.util.ArrayList/.stream doc
            java.util.ArrayList (class)
            .stream () -> Stream
            > Math/sqr doc
            java.lang.Math has no public member sqr. Did you mean sqrt?
            > StringUtils/isBlank doc
            org.apache.commons.lang3.StringUtils (class)
            StringUtils/isBlank (CharSequence) -> boolean
            > UUID usages
            java.util.UUID
            2 usages in 1 file.
            src/a.clj
              1: (ns a (:import (java.util UUID)))
              2: (UUID/randomUUID)
            Not seen: calls with a dot, as in (.method x), and ignored or linked files.
            > .length doc
            A method needs its class, as in String/.length. The class alone lists its methods.
        "#]],
    );
}

#[test]
fn the_core_is_known_with_no_jar() {
    let questions = [("mapv", "doc"), ("str/join", "doc"), ("js->clj", "doc"), ("if", "doc")];
    assert_masked(
        look_all(&mut World::new().client(), &questions),
        expect![[r#"
        > mapv doc
        clojure.core/mapv
        [f coll] [f c1 c2] [f c1 c2 c3] [f c1 c2 c3 & colls]
        Its docstring is in a jar that was not found.
        > str/join doc
        clojure.string/join
        [coll] [separator coll]
        Its docstring is in a jar that was not found.
        > js->clj doc
        cljs.core/js->clj
        [x] [x & opts]
        Its docstring is in a jar that was not found.
        > if doc
        if (special form)
        See https://clojure.org/reference/special_forms
    "#]],
    );
}

#[test]
fn a_live_repl_adds_its_own_classes_and_implementations() {
    let world = World::with_files(SHAPES);
    let _jvm = world.nrepl(Runtime::OldJvm);
    let mut client = world.client();
    client.eval(
        "(require 'geo.more) (defmethod geo.my-shapes/draw :typed [_]) (definterface Typed (^long size [^String s]))",
    );
    let questions = [("Typed", "doc"), ("draw", "implementations"), ("Shape", "implementations"), ("Shape", "doc")];
    assert_masked(
        look_all(&mut client, &questions),
        expect![[r#"
            > Typed doc
            user.Typed (interface)
            .size (String) -> long
            > draw implementations
            geo.my-shapes/draw  src/geo/my_shapes.clj:6
            2 implementations in 2 files.
            src/geo/more.clj
              10: defmethod s/draw [:geo.my-shapes/dot 2]
            src/geo/my_shapes.clj
              7: defmethod draw ::dot
            Not seen: those in libraries or in unknown macros, and ignored or linked files.
            Registered in the REPL: :geo.my-shapes/dot, :typed, [:geo.my-shapes/dot 2]
            > Shape implementations
            geo.my-shapes/Shape  src/geo/my_shapes.clj:2
            4 implementations in 2 files.
            src/geo/more.clj
              2: extend-protocol to String, nil
              5: extend Long
              9: reify
            src/geo/my_shapes.clj
              4: defrecord Dot
            Not seen: those in libraries or in unknown macros, and ignored or linked files.
            Registered in the REPL: java.lang.Long, java.lang.String, nil
            > Shape doc
            geo.my-shapes/Shape (protocol)  src/geo/my_shapes.clj:2
            Has an area.
            Methods: area [shape] [shape scale]
        "#]],
    );
}
