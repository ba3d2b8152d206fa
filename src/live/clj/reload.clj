(ns clj-mcp.reload
  "Loads a file into the namespace that it made before, so that vars keep their identity and `defonce` its value,
  and then takes out what the file no longer has."
  (:require [clj-mcp.loaded :as loaded]
            [clj-mcp.runtime :as runtime]
            [clojure.java.io :as io]
            [clojure.string :as str])
  (:import (clojure.lang Compiler$CompilerException LineNumberingPushbackReader LispReader$ReaderException MultiFn
                         Namespace PersistentArrayMap PersistentHashMap RT Var)
           (java.io File)
           (java.util.concurrent.locks ReentrantLock)))

(defn survey []
  {:roots (map loaded/shown-path (loaded/class-folders))
   :loaded (for [{:keys [ns file version now due]} (loaded/current)]
             {:name (str ns) :path (loaded/shown-path file) :is-due (boolean (or due (nil? now) (not= now version)))})})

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

(defn- eval-form [form]
  (let [head (when (and (seq? form) (symbol? (first form))) (first form))
        is? (fn [^Var macro] (and (= (some-> head name) (name (.sym macro))) (= macro (resolve head))))]
    (cond
      (is? #'defprotocol) (eval-defprotocol form)
      (is? #'defmulti) (eval-defmulti form)
      :else (eval form))))

;;; Loading

(defn- failure
  "Places an error in the innermost file that it names."
  [e file line]
  (let [causes (runtime/causes e)
        ^Compiler$CompilerException inner (last (filter #(and (instance? Compiler$CompilerException %)
                                                              (loaded/file-at (.source ^Compiler$CompilerException %))
                                                              (pos? (.line ^Compiler$CompilerException %)))
                                                        causes))
        wrapper? #(or (instance? Compiler$CompilerException %) (instance? LispReader$ReaderException %))
        ^Throwable cause (or (first (remove wrapper? causes)) e)
        message (cond
                  (:clojure.spec.alpha/problems (ex-data cause)) (runtime/report e)
                  (str/includes? (str (.getMessage cause)) "\ufeff") "The file starts with a byte order mark. Remove it."
                  (= RuntimeException (class cause)) (runtime/headline cause)
                  :else (str/replace (runtime/report cause) #"\n  at \S+/eval\b.*" ""))]
    (ex-info message {::at (str (loaded/shown-path (if inner (loaded/file-at (.source inner)) file))
                                ":" (if inner (.line inner) line))})))

(defn- unread-line
  "An unclosed form is placed where it opens."
  [^Throwable e ^LineNumberingPushbackReader reader]
  (or (second (re-find #"starting at line (\d+)" (str (.getMessage e)))) (.getLineNumber reader)))

(defn- load-forms
  "Evaluates the forms of a file that pass `wanted?`, which also gets their last line, as `load` would.
  Gives the namespaces that they were in."
  [^File file path ns wanted?]
  (with-open [reader (LineNumberingPushbackReader. (io/reader file :encoding "UTF-8"))]
    (binding [*ns* ns *file* path *source-path* (.getName file) *read-eval* true *data-readers* *data-readers*
              *warn-on-reflection* *warn-on-reflection* *unchecked-math* *unchecked-math* *assert* *assert*]
      (let [options (cond-> {:eof ::end} (str/ends-with? path ".cljc") (assoc :read-cond :allow))]
        (loop [entered #{}]
          (let [form (try (read options reader) (catch Exception e (throw (failure e file (unread-line e reader)))))]
            (if (= ::end form)
              entered
              (do (try
                    (when (wanted? form (.getLineNumber reader)) (eval-form form))
                    (catch Throwable e
                      (throw (failure e file (or (:line (meta form)) (.getLineNumber reader))))))
                  (recur (conj entered *ns*))))))))))

(defn- without-borrowed-names
  "Calls `load` while the namespace has no aliases, refers or imports, as in a new JVM. Those added at the REPL come
  back. A class that the file `defines` stays, since some macros do nothing for a type that exists."
  [^Namespace ns defines load]
  (let [aliases (ns-aliases ns)
        imports (remove (fn [[sym]] (or (contains? RT/DEFAULT_IMPORTS sym) (defines (str sym)))) (ns-imports ns))
        refers (remove (fn [[_ ^Var var]] (= 'clojure.core (ns-name (.ns var)))) (ns-refers ns))]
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
    (into {} (for [[sym var] (ns-interns ns)
                   :let [facts (meta var)]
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
             [_ var] (ns-map ns)
             :when (and (var? var) (identical? ns (.ns ^Var var)) (method-table var))]
         var)))

(defn- methods-from
  "The methods and extensions that a namespace's top-level forms added."
  [ns multi-vars]
  (let [prefixes (map #(str (namespace-munge ns) %) ["$eval" "$fn__"])
        own? (fn [method] (some #(str/starts-with? (str (some-> method class .getName)) %) prefixes))]
    (vec (for [var multi-vars
               [value method] (method-table var)
               :when (some own? (if (map? method) (vals method) [method]))]
           [var value method]))))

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
  "Removes the vars and methods that were not defined again. Gives the names of the vars."
  [ns vars methods]
  (let [interns (ns-interns ns)
        left (set (for [[sym facts] vars :when (identical? facts (meta (interns sym)))] sym))]
    (doseq [sym (sort left)]
      (ns-unmap ns sym)
      (note :removed (str ns "/" sym)))
    (doseq [[^Var var value method] methods
            :let [table (method-table var)]
            :when (and (identical? method (get table value)) (not (superseded-class? value table)))]
      (remove-from-table var value))
    left))

(defn- forget [ns-sym]
  (remove-ns ns-sym)
  (dosync (commute loaded/libs disj ns-sym)))

(defn- unload [ns multi-vars]
  (binding [*notes* (atom [])]
    (remove-leftovers ns (vars-from ns #{(:file (loaded/record-of ns))} #{}) (methods-from ns @multi-vars)))
  (swap! loaded/records dissoc (ns-name ns))
  (dosync (commute loaded/libs disj (ns-name ns)))
  (when (empty? (ns-interns ns))
    (remove-ns (ns-name ns))))

(defn- mentions? [names form]
  (some #(and (symbol? %) (names (symbol (name %)))) (tree-seq coll? seq form)))

(defn- load-in-order
  "Hides each var that seems to be used `early`, up to the line that defines it or a `declare`. So the compiler
  refuses a use above the definition, as it would in a new JVM."
  [^Namespace ns file path early]
  (let [hidden (atom (into {} (for [[name line] early
                                    :let [var (.findInternedVar ns (symbol name))]
                                    :when var]
                                [(symbol name) [var line]])))
        reveal (fn [due?]
                 (doseq [[sym [var line]] @hidden
                         :when (due? sym line)]
                   (swap! hidden dissoc sym)
                   (when-not (.findInternedVar ns sym)
                     (ns-unmap ns sym)
                     (.refer ns sym var))))]
    (doseq [sym (keys @hidden)] (ns-unmap ns sym))
    (try
      (load-forms file path *ns* (fn [form last-line]
                                   (reveal #(or (<= %2 last-line) (and (mentions? #{'declare} form) (mentions? #{%1} form))))
                                   true))
      (finally
        (reveal (constantly true))))))

(defn- load-again [ns file path disk {:keys [kept referred early]} multi-vars]
  (let [vars (vars-from ns (:files disk) (set kept))
        methods (methods-from ns @multi-vars)]
    ;; A var that has moved to another namespace would block its own `:refer`.
    (doseq [sym (filter vars (map symbol referred))] (ns-unmap ns sym))
    (alter-meta! ns dissoc :clojure.test/each-fixtures :clojure.test/once-fixtures)
    (let [entered (without-borrowed-names ns (set (:names disk)) #(load-in-order ns file path early))]
      (if (entered ns)
        (let [removed (remove-leftovers ns vars methods)]
          ;; A form that still uses a removed var compiled against it. It must fail, as it would in a new JVM.
          (when (seq removed)
            (load-forms file path ns (fn [form _] (mentions? removed form))))
          (loaded/record! ns file disk)
          :reloaded)
        ;; The file declares another namespace now.
        (do (unload ns multi-vars)
            (doseq [renamed (remove loaded/record-of (disj entered *ns*))]
              (loaded/record! renamed file disk)
              (note :loaded (str renamed)))
            :unloaded)))))

(defn- load-namespace [ns-sym file step multi-vars]
  (let [disk (loaded/on-disk file)
        relative (str (loaded/stem ns-sym) (re-find #"\.cljc?$" (str file)))
        path (if (= file (loaded/file-at relative)) relative (str file))]
    (if-let [ns (find-ns ns-sym)]
      (load-again ns file path disk step multi-vars)
      (try
        (load-forms file path *ns* (constantly true))
        (some-> (find-ns ns-sym) (loaded/record! file disk))
        :loaded
        (catch Throwable e
          (forget ns-sym)
          (throw e))))))

(defn- perform
  "Takes one step of the plan. Gives what it did: :reloaded, :loaded, :unloaded or nothing."
  [{:keys [name paths why] :as step} multi-vars]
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
      file (let [deed (load-namespace ns-sym file step multi-vars)] (if was-loaded? deed :loaded))
      (and ns (loaded/record-of ns)) (do (unload ns multi-vars) :unloaded)
      :else (throw (ex-info (str "The REPL has no file for the namespace " name ".") {})))))

(defonce ^:private ^ReentrantLock one-at-a-time (ReentrantLock.))

(defn run
  "Takes the steps in order, up to the first error. Those that were not reached stay due."
  [steps]
  (.lockInterruptibly one-at-a-time)
  (try
    (doseq [{:keys [name why]} steps
            :when (and (not= why "needed") (@loaded/records (symbol name)))]
      (swap! loaded/records assoc-in [(symbol name) :due] true))
    (binding [*notes* (atom [])]
      (let [multi-vars (delay (dispatching-vars))
            take-step (fn [_ {:keys [name] :as step}]
                        (try
                          (some-> (perform step multi-vars) (note name))
                          (catch Throwable e
                            (reduced {:name name
                                      :at (::at (ex-data e))
                                      :message (str (if (ex-data e) (.getMessage e) (runtime/report e)))}))))
            error (reduce take-step nil steps)]
        {:error error :actions @*notes*}))
    (finally
      (.unlock one-at-a-time))))
