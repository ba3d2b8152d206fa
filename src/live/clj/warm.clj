(ns clj-mcp.warm
  "What lets a test JVM serve again and still give a new JVM's verdict. It notes which functions run, and compiles
  single forms into the state that the load left. In doubt, it refuses."
  (:require [clj-mcp.heap :as heap]
            [clj-mcp.hooks :as hooks]
            [clj-mcp.state :as state])
  (:import (clojure.lang Namespace Var)
           (java.util ArrayList Map)
           (java.util.concurrent ConcurrentHashMap)))

;;; Which functions run

;; A probe is a var. It holds its function's name until a call is noted, and then nil, so that later calls cost next
;; to nothing. Once it holds a function, calls are passed on to that.
(def ^:private probe-home (create-ns 'clj-mcp.probes))
(def ^:private ^Map probes (ConcurrentHashMap.))
(def ^:private ^ArrayList noted (ArrayList.))

(defn enter
  "Gives whether the call is to be passed on."
  [^Var probe]
  (or (fn? (.getRawRoot probe))
      (locking noted
        (when-let [name (.getRawRoot probe)]
          (.add noted [probe name])
          (.bindRoot probe nil)))))

(defn take-called []
  (locking noted
    (let [all (vec (.toArray noted))]
      (.clear noted)
      (doseq [[probe name] all] (alter-var-root probe #(or % name)))
      (mapv second all))))

(defn unprobed
  "The functions whose calls go unseen, such as those that were compiled ahead of time."
  [namespaces]
  (for [ns (keep (comp find-ns symbol) namespaces)
        var (heap/own-vars ns)
        :let [name (subs (str var) 2)]
        :when (and (:arglists (meta var)) (not (.containsKey probes name)))]
    name))

(defn- with-probe
  "The expansion of a `defn`, with a first step in each arity that notes the call."
  [[definer name function]]
  (let [full-name (str *ns* "/" name)
        probe (intern probe-home (gensym "p") full-name)
        sym (symbol (str probe-home) (str (.sym ^Var probe)))
        entry `(if ~sym (enter (var ~sym)))
        [head & parts :as expanded] (macroexpand-1 function)
        all-parameters (map first parts)
        ;; The compiler checks a primitive result only in a body that has no other branch.
        passes-on? (not-any? #(#{"long" "double"} (str (:tag (meta %)))) (cons name all-parameters))
        call #(if (some #{'&} %) `(apply ~sym ~@(remove #{'&} %)) (list* sym %))
        arity (fn [[parameters & body]]
                (if passes-on?
                  (list parameters (list 'if entry (call parameters) (cons 'do body)))
                  (list* parameters entry (or body [nil]))))
        ;; Of two parameters with one name, only the second can be passed on.
        shape #(if (= (count %) (count (set %))) (map #{'&} %) %)]
    (.put probes full-name {:probe probe
                            :shape (when (and passes-on? (not (.containsKey probes full-name))) (map shape all-parameters))})
    (list definer name (with-meta (cons head (doall (map arity parts))) (meta expanded)))))

(defn probing
  "Calls `load` while each `defn` in these namespaces gets a probe."
  [namespaces load]
  (let [plain @#'defn]
    (alter-var-root #'defn (constantly (fn [& arguments]
                                         (cond-> (apply plain arguments) (namespaces (str *ns*)) with-probe))))
    (try
      (load)
      (finally
        (alter-var-root #'defn (constantly plain))))))

;;; What macros do as they expand

(def hooks
  "Each change of a reference or a multimethod passes one of these."
  (let [changed {:topic :changed :subject 0}]
    {"clojure/lang/ARef" {"notifyWatches" changed}
     "clojure/lang/Volatile" {"reset" changed}
     "clojure/lang/MultiFn" {"addMethod" changed "removeMethod" changed}}))

(defn noting-expansions
  "Calls `load`, and adds to `changes` each object that changes while the body of a function in these namespaces is
  compiled, with the last line of that top-level form. Only a macro can be the cause."
  [namespaces ^Map changes load]
  (hooks/listen :changed (fn [object _]
                           (when (and (deref Compiler/METHOD) (namespaces (str *ns*)))
                             (locking changes
                               (.put changes object (conj (.getOrDefault changes object #{})
                                                          {:namespace (str *ns*) :line (deref Compiler/LINE_AFTER)}))))))
  (try (load) (finally (hooks/listen :changed nil))))

;;; Single forms

(defn- without-vars
  "Calls `compile` while these names are undefined, as they are further up their file in a new JVM."
  [^Namespace ns names compile]
  (let [vars (vec (keep #(.findInternedVar ns (symbol %)) names))]
    (doseq [^Var var vars] (ns-unmap ns (.sym var)))
    (try
      (compile)
      (finally
        (doseq [^Var var vars] (.refer ns (.sym var) var))))))

(defn- compile-behind
  "Has a function that the load may have kept pass its calls on to its new body. So all who hold it still hold the
  same function, as they would after a whole load. Gives whether it could."
  [^Var var full-name compile]
  (let [{:keys [^Var probe shape] :as kept} (.remove probes full-name)
        root (.getRawRoot var)]
    (when (and shape (do (compile) (= shape (:shape (.put probes full-name kept)))))
      (.bindRoot probe (.getRawRoot var))
      (alter-var-root var (constantly root))
      true)))

(defn- compile-form
  "Gives whether the form is now in force as it would be after a whole load."
  [{:keys [free-functions] :as snapshot} {:keys [namespace name is-new is-test is-kept unsure later path file-name text]}]
  (let [^Namespace ns (the-ns (symbol namespace))
        full-name (str namespace "/" name)
        find-var #(when name (.findInternedVar ns (symbol name)))
        facts #(dissoc (meta (find-var)) :line :column :file :test :arglists :doc)
        before (facts)
        compile (fn []
                  (without-vars ns later #(binding [*ns* ns] (Compiler/load (java.io.StringReader. text) path file-name)))
                  true)]
    (when (and (not-any? #(try (ns-resolve ns (symbol %)) (catch Exception _ true)) unsure)
               (cond
                 (nil? name) (compile)
                 is-new (and (nil? (.getMapping ns (symbol name))) (compile) (swap! free-functions conj (find-var)))
                 is-test (and (:test (meta (find-var))) (compile))
                 (not (.containsKey probes full-name)) false
                 (and (not is-kept) (@free-functions (find-var))) (compile)
                 :else (compile-behind (find-var) full-name compile)))
      (state/note-definition snapshot ns (find-var))
      (or is-new (= before (facts))))))

(defn patch
  "Brings the JVM to the state of one that has just loaded the changed files. Gives whether it could."
  [snapshot forms]
  (try
    (and (state/restorable? snapshot)
         (do (state/restore snapshot)
             (every? #(compile-form snapshot %) forms))
         (state/restored? snapshot))
    (catch Throwable _ false)))

;;; Waiting

(def ^:private exercise
  "(defn f \"Text.\" ([a] (f a {})) ([{:keys [a b] :or {b 1} :as all} [c & more]]
     (let [g (fn [x] (cond (nil? x) :none (string? x) (.trim ^String x) :else (-> x (assoc :k [a b]) (update :n inc))))]
       (loop [found [] [x & xs] more] (if-let [y (and x (or (g x) c))] (recur (conj found y) xs) (for [z found :when z] (str z all)))))))
   (def table {:a #{1 2.5} \"b\" [#\"c\" 'd `(e ~f)] :f #(.toString %) :g #'f})
   (t/deftest checks
     (t/testing \"all\"
       (t/is (= [\"a\" 1] (f {:a [:b {:c 1}]} [1 2]) (->> (range 3) (map inc) (into []))))
       (t/is (thrown-with-msg? Exception #\"x\" (doseq [n [1 2]] (f n))))
       (t/are [x y] (= x (f y)) {:a 1} [:b \"c\"] nil {:d [1 2 3]})
       (t/is (not (table :h)))))")

(defn practise
  "Compiles code of our own while `idle?`, since the compiler is several times as quick once the JVM has optimised it."
  [idle?]
  (let [deadline (+ (System/nanoTime) 2500000000)]
    (binding [*ns* (create-ns 'clj-mcp.practice)]
      (dotimes [round 150]
        (when (and (idle?) (< (System/nanoTime) deadline))
          (when (< round 20) (refer 'clojure.core))
          (alias 't 'clojure.test)
          (load-string exercise)
          (when (< round 3) (state/snapshot ["clj-mcp.practice"])))))
    (remove-ns 'clj-mcp.practice)))
