(ns clj-mcp.reload
  "Loads a file into the namespace that it made before, so that vars keep their identity and `defonce` its value,
  and then takes out what the file no longer has."
  (:require [clj-mcp.failures :as failures]
            [clj-mcp.heap :as heap]
            [clj-mcp.loaded :as loaded]
            [clj-mcp.running :as running]
            [clj-mcp.runtime :as runtime]
            [clojure.java.io :as io]
            [clojure.string :as str])
  (:import (clojure.lang Compiler$CompilerException LineNumberingPushbackReader MultiFn Namespace PersistentArrayMap
                         PersistentHashMap RT Var)
           (java.io File)
           (java.util.concurrent.locks ReentrantLock)))

(defonce ^{:private true :doc "The names that a reload was to load for the first time, and did not."}
  unfinished (atom #{}))

(defn- pinned?
  "Whether tools.namespace or clj-reload has been told to leave a namespace alone."
  [ns]
  (or (false? (:clojure.tools.namespace.repl/load (meta ns)))
      (:clj-reload/no-reload (meta ns))
      (some-> (find-ns 'clj-reload.core) (ns-resolve '*config*) deref :no-reload set (contains? (ns-name ns)))))

(defn- call-hook
  "Calls a namespace's function that clj-reload would call around a reload, if the project uses that library."
  [^Namespace ns kind]
  (when-let [hook (some->> (some-> (find-ns 'clj-reload.core) (ns-resolve '*config*) deref kind) (.findInternedVar ns))]
    (hook)))

(defn survey []
  {:roots (map loaded/shown-path (loaded/class-folders))
   :unfinished (vec @unfinished)
   :changed-builds (loaded/changed-builds)
   :loaded (for [{:keys [ns file version now due]} (loaded/current)]
             {:name (str ns)
              :path (loaded/shown-path file)
              :is-due (boolean (or due (nil? now) (not= now version)))
              :is-pinned (boolean (pinned? ns))})})

;;; Forms that a plain load gets wrong

(def ^:private ^:dynamic *notes*)

(defn- note [kind subject]
  (swap! *notes* conj [kind subject])
  nil)

(defn- own-var ^Var [sym]
  (let [found (when (symbol? sym) (.getMapping ^Namespace *ns* sym))]
    (when (and (var? found) (= *ns* (.ns ^Var found))) found)))

(defn- signature [method-name arglists tag]
  [(name method-name) (set (map count arglists)) (last (str/split (str tag) #"[. ]"))])

(defn- eval-defprotocol
  "A new protocol would disown every instance of the old one, so one with the same methods is kept."
  [[_ protocol-name & body :as form]]
  (let [protocol-var (own-var protocol-name)
        protocol (some-> protocol-var .getRawRoot)
        methods (filter seq? body)
        shape [(set (for [[method & more] methods] (signature method (filter vector? more) (:tag (meta method)))))
               (true? (second (drop-while #(not= :extend-via-metadata %) body)))]
        old-shape (when (and (map? protocol) (:on-interface protocol))
                    [(set (for [sig (vals (:sigs protocol))] (signature (:name sig) (:arglists sig) (:tag sig))))
                     (true? (:extend-via-metadata protocol))])
        renew (fn [var facts] (alter-meta! var #(into {} (merge % facts))))]
    (if (and (= shape old-shape) (every? (comp own-var first) methods))
      (do (renew protocol-var {:line (:line (meta form)) :file *file* :doc (first (filter string? body))})
          (doseq [[method & more] methods]
            (renew (own-var method) {:arglists (filter vector? more) :doc (first (filter string? more))})))
      (do (eval form)
          (when old-shape
            (note :protocol (str *ns* "/" protocol-name)))))))

(defn- eval-defmulti
  "`defmulti` does nothing when its var holds a multimethod, which would keep an old dispatch function."
  [[_ multi-name :as form]]
  (let [multi-var (own-var multi-name)
        ^MultiFn old (let [value (some-> multi-var .getRawRoot)] (when (instance? MultiFn value) value))
        dispatch (fn [^MultiFn multi] [(.dispatchFn multi) (.defaultDispatchVal multi) (.hierarchy multi)])]
    (if-not old
      (eval form)
      (try
        (.bindRoot multi-var (fn [& arguments] (apply old arguments)))
        (eval form)
        (finally
          (let [fresh (.getRawRoot multi-var)]
            (if (and (instance? MultiFn fresh) (not= (dispatch old) (dispatch fresh)))
              (do (doseq [[value method] (methods old)] (.addMethod ^MultiFn fresh value method))
                  (doseq [[value others] (prefers old) other others] (prefer-method fresh value other)))
              (.bindRoot multi-var old))))))))

(defn- eval-ns
  "Most of an `ns` form is calls on quoted data. To make them takes a fraction of the time that compiling them does."
  [[_ ns-sym :as form]]
  (let [plain? (fn [[head & arguments]]
                 (and (#{`in-ns `refer `require `use} head) (every? #(and (seq? %) (= 'quote (first %))) arguments)))
        call (fn [[head & arguments]] (apply (resolve head) (map second arguments)))]
    (doseq [[head & calls :as step] (try (rest (macroexpand-1 form)) (catch Exception _ [form]))]
      (cond
        (plain? step) (call step)
        (and (= `with-loading-context head) (every? plain? calls)) (run! call calls)
        (= 'if head) (dosync (commute loaded/libs conj ns-sym))
        :else (eval step)))))

(defn- holds-state?
  "Whether this is a `(def system nil)` or a `(def server (atom nil))` whose var has since been given something."
  [[_ var-name & more]]
  (when-let [var (own-var var-name)]
    (let [value (.getRawRoot var)]
      (and (seq more)
           (or (#{'user 'dev} (ns-name *ns*)) (running/system? var))
           (cond
             (nil? (last more)) (and (.hasRoot var) (some? value) (not (fn? value)))
             (= '(atom nil) (last more)) (and (heap/cell? value) (some? @value)))))))

(defn- marked-to-keep? [[_ var-name :as form]]
  (and (symbol? var-name)
       (some (comp :clj-reload/keep meta) [form var-name])
       (or (own-var var-name) (own-var (symbol (str "->" var-name))))))

(defn- mentions? [names form]
  (some #(and (symbol? %) (names (symbol (name %)))) (tree-seq coll? seq form)))

(def ^:private ^:dynamic *guarded*
  "The forms of this file that may do nothing the second time."
  nil)

(defn- guarded? [[head :as form]]
  (and ('#{defonce when when-not if if-not or and cond let do doseq} head)
       (mentions? '#{defonce get-method methods extends? satisfies? resolve deref compare-and-set!} form)))

(defn- eval-form [form]
  (let [head (when (and (seq? form) (symbol? (first form))) (first form))
        is? (fn [^Var macro] (and (= (some-> head name) (name (.sym macro))) (= macro (resolve head))))]
    (when (and head *guarded* (guarded? form))
      (swap! *guarded* conj form))
    (cond
      (and head (marked-to-keep? form)) nil
      (and (= 'def head) (holds-state? form)) (note :kept (str *ns* "/" (second form)))
      (is? #'ns) (eval-ns form)
      (is? #'defprotocol) (eval-defprotocol form)
      (is? #'defmulti) (eval-defmulti form)
      :else (eval form))))

;;; Loading

(defn- failure
  "Places an error in the innermost file that it names."
  [e file line]
  (let [^Compiler$CompilerException inner (last (filter #(loaded/file-at (.source ^Compiler$CompilerException %))
                                                        (failures/compiler-errors e)))]
    (ex-info (failures/load-message e)
             {::at (str (loaded/shown-path (if inner (loaded/file-at (.source inner)) file))
                        ":" (if inner (.line inner) line))})))

(defn- unread-line
  "An unclosed form is placed where it opens."
  [^Throwable e ^LineNumberingPushbackReader reader]
  (or (second (re-find #"starting at line (\d+)" (str (.getMessage e)))) (.getLineNumber reader)))

(defn- load-forms
  "Evaluates the forms of a file as `load` would, and gives the namespaces that they were in.
  `prepare` first gets each form and its last line."
  [^File file path prepare]
  (with-open [reader (LineNumberingPushbackReader. (io/reader file :encoding "UTF-8"))]
    (binding [*ns* *ns* *file* path *source-path* (.getName file) *read-eval* true *data-readers* *data-readers*
              *warn-on-reflection* *warn-on-reflection* *unchecked-math* *unchecked-math* *assert* *assert*]
      (let [options (cond-> {:eof ::end} (str/ends-with? path ".cljc") (assoc :read-cond :allow))]
        (loop [entered #{}]
          (let [form (try (read options reader) (catch Exception e (throw (failure e file (unread-line e reader)))))]
            (if (= ::end form)
              entered
              (do (try
                    (prepare form (.getLineNumber reader))
                    (eval-form form)
                    (catch Throwable e
                      (throw (failure e file (or (:line (meta form)) (.getLineNumber reader))))))
                  (recur (conj entered *ns*))))))))))

(defn- without-borrowed-names
  "Calls `load` while the namespace has no aliases, refers or imports, as in a new JVM. Those added at the REPL come
  back. A class that the file `defines` stays, since some macros do nothing for a type that exists."
  [^Namespace ns defines load]
  (let [aliases (ns-aliases ns)
        core (the-ns 'clojure.core)
        borrowed (reduce-kv (fn [found sym value]
                              (if (if (var? value)
                                    (let [home (.ns ^Var value)] (or (identical? core home) (identical? ns home)))
                                    (or (contains? RT/DEFAULT_IMPORTS sym) (defines (str sym))))
                                found
                                (conj found [sym value])))
                            []
                            (.getMappings ns))
        imports (filter (comp class? second) borrowed)
        refers (filter (comp var? second) borrowed)]
    (doseq [[alias] aliases] (ns-unalias ns alias))
    (doseq [[sym] (concat refers imports)] (ns-unmap ns sym))
    (try
      (load)
      (finally
        (doseq [[alias target] aliases
                :when (and (not (.lookupAlias ns alias)) (identical? target (find-ns (ns-name target))))]
          (.addAlias ns alias target))
        (doseq [[sym imported] imports
                :when (not (.getMapping ns sym))]
          (.importClass ns sym imported))
        (doseq [[sym ^Var var] refers
                :when (and (not (.getMapping ns sym)) (identical? var (.findInternedVar (.ns var) (.sym var))))]
          (.refer ns sym var))))))

(defn- vars-from
  "The vars that a namespace got from its files, by name, each with its present metadata."
  [ns files kept]
  (let [recorded (set (:names (loaded/record-of ns)))
        in-files? (memoize #(or (contains? files (loaded/file-at %))
                                (contains? #{(str (loaded/stem ns) ".clj") (str (loaded/stem ns) ".cljc")} %)))]
    (into {} (for [^Var var (heap/own-vars ns)
                   :let [sym (.sym var) facts (meta var)]
                   :when (or (recorded (str sym))
                             (and (in-files? (:file (meta (or (:protocol facts) var))))
                                  (or (:test facts) (not (kept (str sym))))))]
               [sym facts]))))

(defn- method-table
  "A multimethod's methods by dispatch value, or a protocol's extensions by class."
  [^Var var]
  (let [value (.getRawRoot var)]
    (cond
      (instance? MultiFn value) (methods value)
      ;; Other kinds of map may throw when asked for a keyword.
      (and (#{PersistentArrayMap PersistentHashMap} (class value)) (identical? var (:var value))) (:impls value))))

(defn- dispatching-vars []
  (vec (for [ns (all-ns)
             var (heap/own-vars ns)
             :when (method-table var)]
         var)))

(defn- methods-by-package
  "The methods and extensions that top-level forms added, by the package name of their namespace."
  []
  (let [package #(second (re-find #"^([^$]+)\$(?:eval|fn__)" (str (some-> % class .getName))))]
    (reduce (fn [found [package entry]] (update found package conj entry))
            {}
            (for [var (dispatching-vars)
                  [value method] (method-table var)
                  package (distinct (keep package (if (map? method) (vals method) [method])))]
              [package [var value method]]))))

(defn- methods-from [ns all-methods]
  (reverse (@all-methods (namespace-munge ns))))

(defn- remove-from-table [^Var var value]
  (let [shown (runtime/shorten (pr-str value) 80)]
    (if (instance? MultiFn (.getRawRoot var))
      (do (remove-method (.getRawRoot var) value)
          (note :removed (str "the method " (.sym var) " " shown)))
      (do (-reset-methods (alter-var-root var update :impls dissoc value))
          (note :removed (str "the extension of " (.sym var) " to " shown))))))

(defn- superseded-class?
  "Instances of a record's earlier class may live on, and need its methods."
  [value table]
  (and (class? value)
       (some #(and (class? %) (not= % value) (= (.getName ^Class %) (.getName ^Class value))) (keys table))))

(defn- remove-leftovers
  "Removes these vars, and the methods that were not defined again."
  [ns names methods]
  (doseq [sym (sort names)]
    (ns-unmap ns sym)
    (note :removed (str ns "/" sym)))
  (doseq [[^Var var value method] methods
          :let [table (method-table var)]
          :when (and (identical? method (get table value)) (not (superseded-class? value table)))]
    (remove-from-table var value)))

(defn- forget [ns-sym]
  (remove-ns ns-sym)
  (dosync (commute loaded/libs disj ns-sym)))

(defn- unload [ns all-methods]
  (binding [*notes* (atom [])]
    (remove-leftovers ns (keys (vars-from ns #{(:file (loaded/record-of ns))} #{})) (methods-from ns all-methods)))
  (swap! loaded/records dissoc (ns-name ns))
  (dosync (commute loaded/libs disj (ns-name ns)))
  (when (empty? (ns-interns ns))
    (remove-ns (ns-name ns))))

(defn- made-by?
  "Whether a form has a method or an extension for this value, or makes some in a loop."
  [ns [^Var var value] form]
  (and (mentions? #{(.sym var)} form)
       (mentions? '#{defmethod extend extend-type extend-protocol} form)
       (or (mentions? '#{doseq run!} form)
           (some #(= value (if (and (class? value) (symbol? %)) (try (ns-resolve ns %) (catch Exception _)) %))
                 (tree-seq coll? seq form)))))

(defn- load-in-order
  "Hides each of the `hidden` names up to the line that it is given, or to a `declare` of it. So the compiler refuses
  a use above the definition or of a deleted var, as it would in a new JVM. No var is lost if the load fails."
  [^Namespace ns file path hidden]
  (let [hidden (atom (into {} (for [[sym line] hidden
                                    :let [var (.findInternedVar ns sym)]
                                    :when var]
                                [sym [var line]])))
        reveal (fn [due?]
                 (doseq [[sym [^Var var line]] @hidden
                         :when (due? sym line)]
                   (swap! hidden dissoc sym)
                   (if-let [successor (.findInternedVar ns sym)]
                     (when (.hasRoot successor) (alter-var-root var (constantly (.getRawRoot successor))))
                     (do (ns-unmap ns sym)
                         (.refer ns sym var)))))]
    (doseq [sym (keys @hidden)] (ns-unmap ns sym))
    (try
      (load-forms file path (fn [form last-line]
                              (when (seq @hidden)
                                (let [declares? (mentions? #{'declare} form)]
                                  (reveal #(or (<= %2 last-line) (and declares? (mentions? #{%1} form))))))))
      (finally
        (reveal (constantly true))))))

(defn- line-now
  "Where the line on which a var was defined stands in the file now, if it is still there."
  [record disk facts]
  (when-let [line-hash (get (:lines record) (dec (or (:line facts) 0)))]
    (first (keep-indexed #(when (= line-hash %2) (inc %1)) (:lines disk)))))

(defn- load-again
  "A var that the text does not plainly define may still be a macro's, and a macro may do nothing the second time.
  So such a var goes only if its form has gone, or has defined others and not this one."
  [^Namespace ns file path disk {:keys [kept defined referred early lists-vars]} all-methods]
  (let [record (loaded/record-of ns)
        from-file (vars-from ns (:files disk) (set kept))
        unexplained (apply dissoc from-file (map symbol (concat defined referred)))
        recorded (set (:names record))
        deleted (set (for [[sym facts] unexplained
                           :when (or (recorded (str sym)) (not (line-now record disk facts)))]
                       sym))
        typed (when lists-vars (remove (some-fn from-file (set (map symbol defined))) (keys (ns-interns ns))))
        untouched? (fn [[sym facts]] (identical? facts (meta (.findInternedVar ns sym))))
        methods (methods-from ns all-methods)
        hidden (concat (for [[name line] early] [(symbol name) line])
                       (for [sym (concat deleted typed)] [sym Long/MAX_VALUE]))]
    ;; A var that has moved to another namespace would block its own `:refer`.
    (doseq [sym (filter from-file (map symbol referred))] (ns-unmap ns sym))
    (alter-meta! ns dissoc :clojure.test/each-fixtures :clojure.test/once-fixtures)
    (running/note-reload ns)
    (let [guarded (atom [])
          entered (binding [*guarded* guarded]
                    (without-borrowed-names ns (set (:names disk)) #(load-in-order ns file path hidden)))]
      (if (entered ns)
        (let [active-lines (set (map (comp :line val) (remove untouched? unexplained)))
              gone? (fn [[sym facts]] (or (deleted sym) (active-lines (:line facts))))
              left (filterv untouched? unexplained)]
          (remove-leftovers ns (map key (filter gone? left)) (remove #(some (partial made-by? ns %) @guarded) methods))
          (doseq [[sym facts] (remove gone? left)]
            (alter-meta! (.findInternedVar ns sym) assoc :line (line-now record disk facts)))
          (loaded/record! ns file disk)
          :reloaded)
        ;; The file declares another namespace now.
        (do (unload ns all-methods)
            (doseq [renamed (remove loaded/record-of (disj entered *ns*))]
              (loaded/record! renamed file disk)
              (note :loaded (str renamed)))
            :unloaded)))))

(defn- load-namespace [ns-sym file step all-methods]
  (let [disk (loaded/on-disk file)
        relative (str (loaded/stem ns-sym) (re-find #"\.cljc?$" (str file)))
        path (if (= file (loaded/file-at relative)) relative (str file))]
    (if-let [ns (find-ns ns-sym)]
      (do (call-hook ns :unload-hook)
          (let [deed (load-again ns file path disk step all-methods)]
            (call-hook ns :reload-hook)
            deed))
      (try
        (load-forms file path (constantly nil))
        (some-> (find-ns ns-sym) (loaded/record! file disk))
        :loaded
        (catch Throwable e
          (forget ns-sym)
          (throw e))))))

(defn- perform
  "Takes one step of the plan. Gives what it did: :reloaded, :loaded, :unloaded or nothing."
  [{:keys [name paths why] :as step} all-methods]
  (let [ns-sym (symbol name)
        ns (find-ns ns-sym)
        url (loaded/resource ns-sym)
        file (first (filter #(and % (.isFile ^File %))
                            (list* (some-> ns loaded/record-of :file) (loaded/editable url) (map loaded/file-at paths))))
        was-loaded? (and ns (or (loaded/record-of ns) (contains? @loaded/libs ns-sym)))]
    (cond
      ;; With no record, nobody knows which text it was loaded from.
      (and (= why "needed") was-loaded? (or (loaded/record-of ns) (not file))) nil
      (and url (not (loaded/editable url)) (not (and ns (loaded/record-of ns))))
      (when-not was-loaded? (require ns-sym) :loaded)
      file (let [deed (load-namespace ns-sym file step all-methods)] (if was-loaded? deed :loaded))
      (and ns (loaded/record-of ns)) (do (unload ns all-methods) :unloaded)
      :else (throw (ex-info (str "The REPL has no file for the namespace " name ".") {::at nil})))))

(defonce ^:private ^ReentrantLock one-at-a-time (ReentrantLock.))

(defn exclusively [work]
  (.lockInterruptibly one-at-a-time)
  (try
    (work)
    (finally
      (.unlock one-at-a-time))))

(defn- attempt
  "Gives the error of `work`, if it has one."
  [name work]
  (try
    (work)
    nil
    (catch Throwable e
      {:name name :at (::at (ex-data e)) :message (str (if (contains? (ex-data e) ::at) (.getMessage e) (runtime/report e)))})))

(defn- call-lifecycle [function kind]
  (when function
    (some-> (attempt function #(let [sym (symbol function)]
                                 (when-not (find-ns (symbol (namespace sym))) (require (symbol (namespace sym))))
                                 ((or (resolve sym) (throw (Exception. "There is no such function."))))
                                 (note kind function)))
            (assoc :is-call true))))

(defonce ^{:private true :doc "Whether a reload stopped the system and none has started it since."} stopped? (atom false))

(defn- take-steps [steps]
  (doseq [{:keys [name why paths]} steps]
    (cond
      (not (@loaded/records (symbol name))) (when (and (seq paths) (= why "changed")) (swap! unfinished conj name))
      (not= why "needed") (swap! loaded/records assoc-in [(symbol name) :due] true)))
  (let [all-methods (delay (methods-by-package))]
    (some (fn [{:keys [name] :as step}]
            (attempt name #(do (some-> (perform step all-methods) (note name))
                               (swap! unfinished disj name))))
          steps)))

(defn run
  "Takes the steps in order, up to the first error. Those that were not reached stay due.
  The project's `stop` function runs before them, and its `start` function once all have been taken."
  [steps stop start]
  (exclusively
   (fn []
     (binding [*notes* (atom [])]
       (let [error (or (when-not @stopped? (call-lifecycle stop :stopped))
                       (do (reset! stopped? (some? stop))
                           (let [stacks (Thread/getAllStackTraces)
                                 error (take-steps steps)
                                 reloaded (set (for [[kind name] @*notes* :when (= kind :reloaded)] name))]
                             (running/note-systems reloaded)
                             (running/note-threads stacks reloaded)
                             error))
                       (do (reset! stopped? false)
                           (call-lifecycle start :started)))]
         {:error error :actions @*notes* :is-stopped @stopped?})))))
