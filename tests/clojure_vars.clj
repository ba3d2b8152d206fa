;; Prints config/clojure-vars.tsv from the Clojure that runs it. A test holds the table to this.
(require '[clojure.string :as str])

(def namespaces
  '[clojure.core clojure.core.protocols clojure.core.reducers clojure.core.server clojure.data clojure.datafy
    clojure.edn clojure.inspector clojure.instant clojure.java.basis clojure.java.browse clojure.java.io
    clojure.java.javadoc clojure.java.process clojure.java.shell clojure.main clojure.math clojure.pprint
    clojure.reflect clojure.repl clojure.repl.deps clojure.set clojure.stacktrace clojure.string clojure.template
    clojure.test clojure.test.junit clojure.test.tap clojure.walk clojure.xml clojure.zip])

(defn arities
  "The counts that the compiled function takes, which its arglists do not always tell."
  [var]
  (let [function (when (and (bound? var) (not (:dynamic (meta var)))) @var)
        hidden (if (:macro (meta var)) 2 0)
        methods (when (fn? function) (.getDeclaredMethods (class function)))]
    ;; `with-meta` wraps a function in one that takes anything.
    (concat (sort (for [^java.lang.reflect.Method method methods
                        :when (= "invoke" (.getName method))]
                    (- (.getParameterCount method) hidden)))
            (when (instance? clojure.lang.RestFn function)
              [(str (max 0 (- (.getRequiredArity ^clojure.lang.RestFn function) hidden)) "+")]))))

(println "The vars of Clojure 1.12. src/analysis/builtin.rs gives the format, and tests/clojure_vars.clj prints it.")
(doseq [namespace namespaces]
  (require namespace)
  (println "=" namespace)
  (doseq [[name var] (sort (ns-interns namespace))
          :let [{:keys [macro private added arglists]} (meta var)
                fields [name
                        (str (when macro "m") (when private "p"))
                        (second (re-find #"^1\.(9|\d\d)" (str added)))
                        (when-not private (str/join " " (arities var)))
                        (when-not private (str/join " " (map pr-str arglists)))]]]
    (println (str/trimr (str/join "\t" fields)))))
(println "= imports")
(run! println (sort (map #(.getName ^Class %) (vals clojure.lang.RT/DEFAULT_IMPORTS))))
