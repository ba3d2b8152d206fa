(ns clj-mcp.tracing
  "Runs code or tests once, with the project's functions traced.

  The traced run alone calls copies of them, each compiled at its first call. A function with no copy runs as it is,
  and only its calls are seen."
  (:require [clj-mcp.explain :as explain]
            [clj-mcp.profile :as profile]
            [clj-mcp.recorder :as recorder]
            [clj-mcp.rewrite :as rewrite]
            [clj-mcp.runtime :as runtime]
            [clj-mcp.sources :as sources]
            [clj-mcp.stand-ins :as stand-ins]
            [clojure.string :as str]
            [clojure.test :as test])
  (:import (clojure.lang AFunction LineNumberingPushbackReader MultiFn Namespace RT Var)
           (java.io StringReader)
           (java.util Map)
           (java.util.concurrent.atomic AtomicLong)))

(def ^:private explained-limit 6)
(def ^:private profiled-call-limit 2000)

(defn- refuse [& words]
  (throw (ex-info (apply str words) {::refusal true})))

(defn- root [^Var var]
  (recorder/original (.getRawRoot var)))

(defn- full-name [^Var var]
  (str (.ns var) "/" (.sym var)))

(defn- vars-of [^Namespace ns]
  (filter #(and (var? %) (identical? ns (.ns ^Var %))) (vals (.getMappings ns))))

(defn- own-functions [ns]
  (for [^Var var (vars-of ns)
        f [(root var) (recorder/original (:test (meta var)))]
        :when (and (fn? f) (not (runtime/typed-source f)) (or (:test (meta var)) (sources/own-function? var f)))]
    f))

;;; Copies

(defn- stopped? [e]
  (some #(or (instance? InterruptedException %) (= "java.lang.ThreadDeath" (.getName (class %)))) (runtime/causes e)))

(defn- unless-it-fails [work]
  (try
    (binding [recorder/*trace* :off] (work))
    (catch Throwable e (when (stopped? e) (throw e)))))

(defn- arity-test
  "Whether a function's form takes some arguments. If not, the function itself must throw, under its own name."
  [form]
  (let [tail (drop-while symbol? form)
        lists (if (vector? (first tail)) [(first tail)] (map first tail))
        fixed (fn [parameters] (count (take-while #(not= '& %) parameters)))
        most (reduce max (map fixed lists))]
    (fn [arguments]
      (let [given (bounded-count (inc most) arguments)]
        (some #(if (some #{'&} %) (>= given (fixed %)) (= given (count %))) lists)))))

(defn- copier
  "Gives a function from arguments to the copy that takes them, if there is one."
  [{:keys [trace probe tests]} find-source]
  (let [copy (delay (unless-it-fails
                     #(when-let [{:keys [key path form] :as source} (find-source)]
                        (when (= :var (first key))
                          (swap! tests assoc-in [:sizes (str (:ns source) "/" (second key))] (count (rewrite/places form))))
                        (let [probe (when (and key (= [path key] (:function @probe))) @probe)]
                          [(rewrite/compile-copy trace source probe) (arity-test form)]))))]
    (fn [arguments]
      (when-let [[f takes?] @copy]
        (when (takes? arguments) f)))))

(defn- plain-chooser [run name plain find-source]
  (let [copy (copier run find-source)]
    (fn [arguments] [name (or (copy arguments) plain)])))

(defn- dispatcher
  "Does what a multimethod does, but reaches the copies of its methods without their stand-ins."
  [trace ^MultiFn multi]
  (fn [& arguments]
    (let [value (apply (.dispatchFn multi) arguments)]
      (if-let [method (.getMethod multi value)]
        (apply (recorder/pick trace method) arguments)
        ;; This one throws in the same words, and the user's dispatch function does not run twice.
        (let [name (.get (doto (.getDeclaredField MultiFn "name") (.setAccessible true)) multi)]
          (.invoke (MultiFn. name (constantly value) ::none #'clojure.core/global-hierarchy)))))))

(defn- protocol-chooser
  "Follows a protocol's own dispatch. A library's protocol is traced only into the project's methods."
  [{:keys [index] :as run} ^Var method plain own?]
  (let [^Var protocol-var (:protocol (meta method))
        key (keyword (.sym method))
        copier-of (memoize (fn [source-key type] (copier run #(sources/find-source @index source-key type))))]
    (fn [arguments]
      (let [protocol @protocol-var
            subject (first arguments)
            copy (cond
                   (instance? (:on-interface protocol) subject)
                   (copier-of [:inline (class subject) (name key) (count arguments)] (class subject))
                   (and (:extend-via-metadata protocol) (get (meta subject) (symbol (full-name method)))) nil
                   :else (let [f (find-protocol-method protocol key subject)]
                           (when-let [[type] (and f (first (filter #(identical? f (key (val %))) (:impls protocol))))]
                             (copier-of [:extension protocol-var type key] (class f)))))
            f (when copy (copy arguments))]
        (when (or f own?) [(full-name method) (or f plain)])))))

;;; Tests

(defn- note-assertion
  "The calls since the last assertion belong to this one. One that made none looks at what the earlier ones made."
  [{:keys [trace tests]} test-var {:keys [type] :as event}]
  (let [calls (recorder/take-calls trace)
        name (full-name test-var)
        ;; An error says more than a failure, so it takes the place of one. `main_failure` in traced.rs agrees.
        add (fn [failures failure]
              (let [[index known] (first (filter #(= name (:test (second %))) (map-indexed vector failures)))]
                (cond
                  (and known (= [:fail :error] [(:type (:event known)) type])) (assoc failures index failure)
                  (or known (>= (count failures) explained-limit)) failures
                  :else (conj failures failure))))]
    (swap! tests (fn [{:keys [all latest] :as state}]
                   (cond-> (assoc state :latest (if (seq calls) calls latest))
                     (< (count all) recorder/call-limit) (update :all into calls)
                     (and (= :pass type) (seq calls))
                     (-> (update :passed inc) (update :uses #(merge-with + % (zipmap (map :name calls) (repeat 1)))))
                     (and (not= :pass type) (recorder/live? trace))
                     (update :failures add {:test name :event event :calls (if (seq calls) calls latest)}))))))

(defn- test-runner [{:keys [trace tests index] :as run} ^Var var plain]
  (let [copy (copier run #(sources/find-source @index [:test (.sym var)] (class plain)))]
    (fn []
      (let [report test/report
            counters test/*report-counters*]
        (swap! tests #(-> % (update :all into (recorder/take-calls trace)) (dissoc :latest)))
        (binding [test/report (fn [event]
                                (when (and (#{:pass :fail :error} (:type event)) (identical? counters test/*report-counters*))
                                  (note-assertion run var event))
                                ;; Printing a lazy value computes more of it, which is no part of the next assertion.
                                (binding [recorder/*trace* :off] (report event)))]
          (try
            ((or (copy nil) plain))
            (catch Throwable e
              (recorder/caught trace nil e)
              (note-assertion run var {:type :error :actual e})
              (throw e))))))))

;;; Setting up

(defn- trace-function
  "`place` is nil for a function that only traced code is to reach."
  [{:keys [trace named profile]} place var plain choose]
  (let [^Map traced (:traced trace)
        give-up #(some-> place stand-ins/give-up)
        calls (AtomicLong.)]
    (when choose
      (.putIfAbsent traced plain
                    (if profile
                      ;; A stand-in only tells which threads work for the run, and must not slow a hot function.
                      (fn [& arguments]
                        (when (or (> (.incrementAndGet calls) profiled-call-limit) (identical? @(:owner trace) (Thread/currentThread)))
                          (give-up))
                        (if @profile (profile/watch @profile plain arguments) (apply plain arguments)))
                      (recorder/recording trace plain (or (empty? @named) (contains? @named var)) choose give-up))))
    (some-> place stand-ins/put)))

(defn- trace-var [{:keys [trace index named] :as run} ^Var var own?]
  (let [plain (root var)
        name (full-name var)
        place (when (and own? (empty? (.getWatches var)) (nil? (.getValidator var))) [:var var])]
    (cond
      (instance? MultiFn plain)
      (doseq [[value method] (methods plain)
              :let [method (recorder/original method)]
              :when (and (instance? AFunction method) (or own? (sources/file-of @index (class method))))]
        (.putIfAbsent ^Map (:traced trace) plain (dispatcher trace plain))
        (trace-function run [:method var value plain] var method
                        (plain-chooser run name method
                                       #(when (re-find #"^[^$]+(\$eval\d+)?\$[^$]+__\d+$" (.getName (class method)))
                                          (sources/find-source @index [:method var value] (class method))))))
      (not (instance? AFunction plain)) nil
      (:protocol (meta var)) (trace-function run place var plain (protocol-chooser run var plain own?))
      (or (not own?) (and (.isMacro var) (not (contains? @named var)))) nil
      (:test (meta var)) (when-not (:profile run)
                           (let [test (recorder/original (:test (meta var)))]
                             (.putIfAbsent ^Map (:traced trace) test (test-runner run var test))
                             (stand-ins/put [:test var])))
      (sources/own-function? var plain)
      (trace-function run place var plain
                      (plain-chooser run name plain
                                     #(when-not (.isMacro var)
                                        (or (sources/typed-source plain)
                                            (sources/find-source @index [:var (.sym var)] (class plain))))))
      ;; Another name for a function is traced under that function's own.
      (and (re-matches #"[^$]+\$[^$]+" (.getName (class plain))) (not (contains? @named var)))
      (trace-function run place var plain nil)
      :else (trace-function run place var plain (constantly [name plain])))))

(defn- ours-or-the-language? [ns]
  (re-find #"^(clj-mcp\.|nrepl\.|clojure\.(core|main|test)$|clojure\.core\.protocols$)" (str ns)))

(defn- library? [ns]
  (some #(RT/getResource (RT/baseLoader) (str (str/replace (munge (str ns)) "." "/") %)) [".clj" ".cljc"]))

(defn- trace-all
  "Traces what is loaded now. `files` gives the project's files."
  [{:keys [index named files taken is-shared] :as run}]
  (swap! index #(merge (sources/index (files) (when is-shared own-functions)) %))
  (when taken (stand-ins/withhold (taken @named)))
  (doseq [ns (remove ours-or-the-language? (all-ns))
          :let [own? (or (contains? @index (munge (str ns)))
                         (and is-shared (some #(runtime/typed-source (root %)) (vars-of ns)) (not (library? ns))))]
          var (vars-of ns)]
    (trace-var run var (or own? (contains? @named var)))))

(defn- named-vars
  "The vars that a name stands for: one, a namespace's, or those of the project that have it as their short name."
  [files text]
  (let [sym (symbol (str/replace text #"^#?'" ""))
        resolved (try (resolve sym) (catch Exception _))
        found (or (some-> (find-ns sym) vars-of)
                  (when (and (var? resolved) (not (ours-or-the-language? (.ns ^Var resolved)))) [resolved])
                  (seq (keep #(when-not (namespace sym) (some-> (find-ns (symbol (:namespace %))) (.findInternedVar sym))) files))
                  (when (var? resolved) [resolved])
                  (some-> (get (ns-aliases *ns*) sym) vars-of))]
    (cond
      (empty? found) (refuse "`" text "` is no loaded function or namespace. Require it first, or give its full name.")
      (ours-or-the-language? (.ns ^Var (first found))) (refuse "`" text "` cannot be traced. Name a function that calls it.")
      (not-any? #(or (fn? (root %)) (instance? MultiFn (root %))) found) (refuse "`" text "` holds no function.")
      :else found)))

(defn- read-forms [text]
  (let [reader (LineNumberingPushbackReader. (StringReader. text))]
    (take-while #(not= ::end %) (repeatedly #(read {:eof ::end :read-cond :allow} reader)))))

(defn- choose-probe
  "Of the expressions that start on the line, the first that has the most locals."
  [{:keys [trace index]} {:keys [path line expression]}]
  (let [ends? #(str/ends-with? (str "/" %1) (str "/" %2))
        [file another] (or (seq (filter #(= path (:path %)) (vals @index)))
                           (filter #(or (ends? (:path %) path) (ends? path (:path %))) (vals @index)))
        _ (cond (nil? file) (refuse path " is not a loaded file of the project. Require its namespace first.")
                another (refuse path " may be " (:path file) " or " (:path another) ". Give the whole path.")
                (:is-stale file) (refuse path " has changed since it was loaded. Reload it first."))
        lines (fn [source] (cons (:line source) (map first (rewrite/places (:whole source)))))
        [key source] (or (last (sort-by (comp :line val)
                                        (filter #(<= (reduce min (lines (val %))) line (:last-line (val %))) @(:sources file))))
                         (refuse "Line " line " of " path " is in no function, method or test that can be traced."))
        source (sources/with-form source)
        places (atom [])
        _ (or (unless-it-fails #(rewrite/compile-copy trace source {:places places}))
              (refuse "The function at line " line " of " path " cannot be traced inside. `vars` shows its calls."))
        here (sort-by (juxt (comp - count :locals) :place) (filter #(= line (first (:place %))) @places))
        _ (when (empty? here)
            (refuse "No expression starts on line " line " of " path ". Near it, these lines have one: "
                    (str/join ", " (sort (take 4 (sort-by #(Math/abs (long (- % line))) (distinct (map (comp first :place) @places))))))
                    "."))
        probe (assoc (first here) :function [(:path file) key])]
    (try
      (let [probe (cond-> probe
                    expression (assoc :expression [expression (binding [*ns* (:ns source)] (cons 'do (doall (read-forms expression))))]))]
        (when expression (rewrite/compile-copy trace source probe))
        probe)
      (catch Exception e
        (refuse "`expr` does not compile there: " (.getMessage ^Throwable (last (runtime/causes e)))
                ". The locals are: " (str/join " " (:locals probe)) ".")))))

(defn- guards
  "What traced code calls in place of those functions of the language through which it could get a stand-in."
  [is-shared]
  (let [plain (fn [f] (comp recorder/original f))
        loading (fn [f] (fn [& arguments] (stand-ins/without #(apply f arguments))))]
    (merge (zipmap [deref var-get] (map plain [deref var-get]))
           (when is-shared
             (into {eval #(do (runtime/note-form %) (eval %))
                    alter-var-root (fn [var & more] (stand-ins/withhold [var]) (apply alter-var-root var more))}
                   (map (juxt identity loading))
                   [load load-file load-reader load-string])))))

(defn- set-up [{:keys [trace is-shared options files named probe profile] :as run}]
  (vreset! (:owner trace) (Thread/currentThread))
  (.putAll ^Map (:traced trace) (guards is-shared))
  (stand-ins/begin trace)
  (binding [recorder/*trace* :off]
    (reset! named (set (mapcat #(named-vars (files) %) (:vars options))))
    (trace-all run)
    (some->> (:at options) (choose-probe run) (reset! probe))
    (some-> profile (reset! (profile/start #(recorder/live? trace))))))

;;; Running

(defn new-run
  "`files` gives the project's files, as `clj-mcp.sources` takes them. Only a shared JVM, in which people define
  things that no file has, has `taken`. It gives the vars that must get no stand-in."
  [options files taken]
  {:id (RT/nextID) :options options :files files :taken taken :is-shared (some? taken) :trace (recorder/new-trace)
   :index (atom {}) :named (atom #{}) :probe (atom nil) :profile (when (:profile options) (atom nil))
   :tests (atom {:all [] :failures [] :passed 0 :uses {}}) :ending (atom {})})

(defn stop
  "Puts everything back. Any thread may call this, and again."
  [{:keys [trace ending]}]
  (swap! ending #(merge {:is-cut (not (recorder/live? trace))} %))
  (recorder/close trace)
  (stand-ins/release trace))

(defn discard
  "Ends a run whose recording nobody will ask for."
  [run]
  (stop run)
  (recorder/forget (:trace run)))

(defn run-out-of-time [{:keys [trace ending]}]
  (swap! ending #(merge {:is-late (recorder/live? trace)} %))
  (recorder/close trace))

(defn run
  "Calls `work` as the traced run, unless the options are refused."
  [{:keys [trace ending] :as run} work]
  (try
    (when (try
            (set-up run)
            true
            (catch clojure.lang.ExceptionInfo e
              (if (::refusal (ex-data e)) (do (swap! ending assoc :refusal (.getMessage e)) false) (throw e))))
      (binding [recorder/*trace* trace]
        (try
          (work)
          (catch Throwable e
            (recorder/note-throw trace e)
            (swap! ending assoc :threw e)
            (throw e)))))
    (finally
      (stop run))))

(defn- named-like? [pattern form]
  (and (seq? form) (symbol? (first form)) (re-find pattern (name (first form)))))

(defn- defines? [form]
  (some #(named-like? #"^(def.*|extend.*|ns|in-ns|require|use|import|load.*)$" %) (tree-seq coll? seq form)))

(def ^:dynamic *defined* nil)

(defn- evaluate
  "What a form defines outlasts the trace, so a function is compiled as it is."
  [{:keys [trace profile] :as run} form]
  (cond
    (named-like? #"^do$" form) (reduce #(evaluate run %2) nil (rest form))
    (and (named-like? #"^def$" form) (= 3 (count form)) (coll? (last form)) (not (defines? (last form)))
         (not-any? #(or (= % (second form)) (named-like? #"^(fn\*?|reify|proxy)$" %)) (tree-seq coll? seq (last form))))
    (binding [*defined* (evaluate run (last form))]
      (evaluate run (with-meta (list 'def (second form) `*defined*) (meta form))))
    (defines? form)
    (let [value (if (or (named-like? #"^(ns|require|use)$" form)
                        (some #(named-like? #"^load(-file|-reader|-string)?$" %) (tree-seq coll? seq form)))
                  (stand-ins/without #(runtime/evaluate form))
                  (runtime/evaluate form))]
      (when (recorder/live? trace) (binding [recorder/*trace* :off] (trace-all run)))
      value)
    :else (let [source {:form (list 'fn* [] form) :ns *ns* :path "REPL" :line (:line (meta form) 1) :order Long/MAX_VALUE
                        :unchecked? *unchecked-math* :asserts? *assert*}
                copy (when-not profile (unless-it-fails #(rewrite/compile-copy trace source nil)))]
            (if copy (copy) (runtime/evaluate form)))))

(defn run-code
  "Gives the value of the last form. Those that load namespaces at the start come first, since the options may name
  what they load."
  [traced code]
  (let [[loading others] (split-with #(named-like? #"^(ns|in-ns|require|use|import)$" %) (read-forms code))]
    (run! runtime/evaluate loading)
    (run traced (fn []
                  (let [value (reduce #(do (runtime/note-form %2) (evaluate traced %2)) nil others)]
                    ;; The REPL is about to print it, which computes what is lazy in it.
                    (runtime/printed value runtime/whole-value-limit)
                    value)))))

(defn recording
  "Ends a run, and gives what it recorded."
  [{:keys [trace options tests ending index probe profile] :as run}]
  (stop run)
  (try
    (let [{:keys [threw is-cut is-late refusal]} @ending
          {:keys [all failures] :as tests} @tests
          calls (or (seq (:calls (first failures))) (into all (recorder/take-calls trace)))]
      {:refusal refusal
       :is-cut is-cut
       :is-late (boolean is-late)
       :had-company @(:had-company trace)
       :too-deep (vec (sort @(:too-deep trace)))
       :stale (vec (sort (map :namespace (filter :is-stale (vals @index)))))
       :call-count (if (seq (:calls (first failures))) (count calls) (.get ^AtomicLong (:call-count trace)))
       :calls (if (:lists-calls options) (explain/tree calls) [])
       :most-called (vec (take 6 (sort-by (juxt (comp - second) first) (map vec (frequencies (map :name calls))))))
       :thrown (when threw (explain/thrown trace threw calls))
       :failures (vec (for [{:keys [test event calls]} failures
                            :let [thrown (when (instance? Throwable (:actual event)) (explain/thrown trace (:actual event) calls))]]
                        {:test test
                         :is-error (= :error (:type event))
                         :call-count (count calls)
                         :explanation (if (or (:expression thrown) (seq (:calls thrown)))
                                        thrown
                                        {:calls (explain/suspects calls event tests (symbol test))})}))
       :probe (when @probe (assoc (explain/hits @(:hits trace)) :before (some-> (:source @probe) explain/source-text)))
       :profile (some-> profile deref (profile/result @index))})
    (finally
      (recorder/forget trace))))
