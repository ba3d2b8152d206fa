(ns clj-mcp.taken
  "Finds the functions that code in this REPL takes as values. It could keep or compare a stand-in, so they get none.
  In doubt, a function is taken."
  (:require [clj-mcp.loaded :as loaded]
            [clj-mcp.rewrite :as rewrite]
            [clj-mcp.runtime :as runtime]
            [clj-mcp.stand-ins :as stand-ins])
  (:import (clojure.lang Namespace Var)
           (java.io PushbackReader StringReader)
           (java.lang.ref SoftReference)))

(def ^:private only-naming '#{ns require use refer declare defprotocol comment})
(def ^:private threading '#{-> ->> some-> some->> cond-> cond->> doto})
(def ^:private opening-vars '#{deref var-get alter-var-root with-redefs-fn})
(def ^:private keeping-callbacks '#{partial complement fnil memoize comp juxt some-fn every-pred})
(def ^:private making-no-function '#{let when when-not if-let when-let and or cond time doc source dir -> ->>})

(defn- var-in
  "As `ns-resolve`, but it loads no class."
  ^Var [^Namespace ns sym]
  (let [found (if-let [prefix (some-> (namespace sym) symbol)]
                (some-> ^Namespace (or (.lookupAlias ns prefix) (find-ns prefix)) (.findInternedVar (symbol (name sym))))
                (.getMapping ns sym))]
    (when (var? found) found)))

(defn- all-symbols [form]
  (filter symbol? (tree-seq coll? seq form)))

(defn- symbols
  "Those of a form that do more than name what is called or defined."
  [ns form]
  (if (seq? form)
    (let [[head & operands] form
          var (when (symbol? head) (var-in ns head))
          core-name (when (and var (= 'clojure.core (ns-name (.ns var)))) (.sym var))
          harmless? (cond
                      (or (= 'def head) (and var (.isMacro var) (.startsWith (name head) "def"))) #{0}
                      (keeping-callbacks core-name) #{}
                      :else (rewrite/callback-positions core-name #{}))]
      (cond
        (or (= 'var head) (only-naming core-name)) nil
        (or (= 'quote head) (opening-vars core-name)) (all-symbols operands)
        (threading core-name) (recur ns (apply @var form nil operands))
        :else (symbols ns (into [(when-not (symbol? head) head)]
                                (keep-indexed #(when-not (and (symbol? %2) (harmless? %1)) %2))
                                operands))))
    (cond
      (symbol? form) [form]
      (tagged-literal? form) (all-symbols (:form form))
      (coll? form) (into [] (mapcat #(symbols ns %)) form))))

(defn- in-form [ns form]
  (try (symbols ns form) (catch Exception _ (all-symbols form)) (catch StackOverflowError _ (all-symbols form))))

(defn- in-text
  "No reader function of the user's runs."
  [ns text]
  (try
    (binding [*ns* ns *read-eval* false *suppress-read* true]
      (let [reader (PushbackReader. (StringReader. text))
            forms (take-while #(not= ::end %) (repeatedly #(read {:eof ::end :read-cond :allow} reader)))]
        (into #{} (mapcat #(in-form ns %)) forms)))
    (catch Exception _ (set (map symbol (re-seq #"[^\s,;\"'`~@^#()\[\]{}]+" text))))))

(defn- vars [ns symbols]
  (keep #(var-in ns %) symbols))

(defonce ^:private by-file (atom {}))

(defn- of-file [ns file]
  (let [{:keys [files version]} (loaded/on-disk file)]
    (when (not= version (:version (@by-file file)))
      (swap! by-file assoc file {:version version :symbols (into #{} (mapcat #(in-text ns (slurp % :encoding "UTF-8"))) files)}))
    (vars ns (:symbols (@by-file file)))))

(defn- of-typed [{:keys [ns form]}]
  (vars ns (in-form ns form)))

(defn- may-run-on?
  "Whether a form may have left a function behind. Any macro may make one."
  [{:keys [ns form]}]
  (some #(or ('#{fn* reify* deftype* letfn*} %) (and (some-> (var-in ns %) .isMacro) (not (making-no-function (symbol (name %))))))
        (all-symbols form)))

(defn- of-library [ns]
  (when-let [url (and (not (loaded/record-of ns)) (loaded/resource (ns-name ns)))]
    (vars ns (in-text ns (slurp url :encoding "UTF-8")))))

(defn all
  "The vars that the project's files take, or what was typed, or the libraries that these `named` vars are from."
  [named]
  (-> #{}
      (into (mapcat #(of-file (:ns %) (:file %))) (keep loaded/record-of (all-ns)))
      (into (mapcat of-typed) (runtime/typed-sources))
      (into (comp (keep #(.get ^SoftReference %)) (filter may-run-on?) (mapcat of-typed)) @runtime/recent-forms)
      (into (mapcat of-library) (set (map #(.ns ^Var %) named)))))

(defn- withholding
  "A watch for code that arrives during a trace. It is called on that code's thread, before the code runs."
  [find-vars]
  (fn [_ _ _ now]
    (when (stand-ins/in-use?)
      (stand-ins/withhold (try (doall (find-vars now)) (catch Exception _))))))

(add-watch runtime/recent-forms ::withhold (withholding #(of-typed (.get ^SoftReference (peek %)))))

;; Every `ns` form commits to this ref, once its aliases are there.
(add-watch loaded/libs ::withhold (withholding (fn [_] (some->> (loaded/file-at *file*) (of-file *ns*)))))
