(ns clj-mcp.hints
  "What would put a common error right, from what this JVM really has."
  (:require [clj-mcp.runtime :as runtime]
            [clojure.java.io :as io]
            [clojure.string :as str])
  (:import (clojure.lang RT)
           (java.lang.reflect Executable Member)))

(def ^:private usual-aliases
  '{str clojure.string string clojure.string set clojure.set io clojure.java.io edn clojure.edn walk clojure.walk
    pp clojure.pprint pprint clojure.pprint zip clojure.zip math clojure.math sh clojure.java.shell t clojure.test})

(def ^:private usual-packages
  ["java.util" "java.io" "java.time" "java.net" "java.nio.file" "java.util.concurrent" "java.util.regex" "java.text"
   "java.time.format" "java.util.concurrent.atomic" "java.nio.charset" "clojure.lang"])

(defn- distance
  "Edits between two names, where a swap of neighbours counts as one."
  [a b]
  (if (and (= (sort a) (sort b)) (= 2 (count (filter false? (map = a b)))))
    1
    (peek (reduce (fn [above letter]
                    (reduce (fn [row index]
                              (conj row (min (inc (peek row)) (inc (above (inc index)))
                                             (+ (above index) (if (= letter (nth b index)) 0 1)))))
                            [(inc (first above))]
                            (range (count b))))
                  (vec (range (inc (count b))))
                  a))))

(defn- nearest [typed names]
  (let [allowed (min 3 (quot (count typed) 3))]
    (->> (map str names)
         (filter #(and (not= % typed) (<= (Math/abs (- (count %) (count typed))) allowed)))
         (map (fn [name] [(distance (str/lower-case typed) (str/lower-case name)) name]))
         (filter #(<= (first %) allowed))
         sort first second)))

(defn- meant [name]
  (when name (str "Did you mean " name "?")))

(defn- loadable? [ns-name]
  (or (find-ns (symbol ns-name))
      (some #(io/resource (str (str/replace (munge ns-name) "." "/") %)) [".clj" ".cljc" "__init.class"])))

(defn- class-named ^Class [name]
  (try (RT/classForNameNonLoading name) (catch Throwable _)))

(defn- others []
  (remove #(re-find #"^(clj-mcp|nrepl)\." (str %)) (all-ns)))

(defn- to-import [name]
  (when-let [found (some #(class-named (str % "." name)) usual-packages)]
    (str "It needs (import '" (.getName ^Class found) ").")))

(defn- again
  "After a load that failed, a plain `require` takes the namespace for loaded and does nothing."
  [ns-name]
  (when (and (contains? (loaded-libs) (symbol ns-name)) (not (find-ns (symbol ns-name)))) " :reload"))

(defn- to-require [alias]
  (let [used (frequencies (keep #(some-> (get (ns-aliases %) (symbol alias)) str) (others)))
        target (or (some-> (usual-aliases (symbol alias)) str)
                   (ffirst (sort-by (comp - val) used))
                   (first (filter #(str/ends-with? % (str "." alias)) (sort (map str (others))))))]
    (cond
      (and (not (find-ns (symbol alias))) (loadable? alias)) (str "It needs (require '" alias (again alias) ").")
      (and target (loadable? target)) (str "It needs (require '[" target " :as " alias "]" (again target) ").")
      :else (or (to-import alias) (meant (nearest alias (concat (keys (ns-aliases *ns*)) (others))))))))

(defn- unresolved [name]
  (let [homes (sort (for [ns (others) :when ((ns-publics ns) (symbol name))] (str ns "/" name)))]
    (or (when (seq homes) (str "That name is in another namespace: " (str/join ", " (take 4 homes)) "."))
        (to-import name)
        (meant (nearest name (keys (ns-map *ns*)))))))

(defn- signature [^Member member]
  (if (instance? Executable member)
    (str (str/replace (.getName member) #".*\." "")
         "(" (str/join ", " (map #(.getSimpleName ^Class %) (.getParameterTypes ^Executable member))) ")")
    (.getName member)))

(defn- listed [label items]
  (str label (runtime/shorten (str/join ", " (distinct (sort items))) 700) "."))

(defn- members [^Class type name]
  (let [all (concat (.getMethods type) (.getFields type))
        name-of #(.getName ^Member %)
        name (if (some #(= name (name-of %)) all) name (nearest name (map name-of all)))]
    (if name
      (listed (str (.getSimpleName type) " has ") (map signature (filter #(= name (name-of %)) all)))
      (listed (str (.getSimpleName type) " has ")
              (map name-of (remove #(= Object (.getDeclaringClass ^Member %)) all))))))

(defn hint [e]
  (let [^Throwable cause (last (runtime/causes e))]
    (condp re-find (runtime/shorten (str (.getMessage cause)) 300)
      #"^Unable to resolve (?:symbol|var): ([^\s/]+) in" :>> (comp unresolved second)
      #"^No such namespace: (\S+)" :>> (comp to-require second)
      #"^Unable to resolve classname: (\S+)" :>> (comp to-import second)
      #"^No such var: ([^/]+)/(\S+)"
      :>> (fn [[_ alias name]]
            (when-let [ns (or (get (ns-aliases *ns*) (symbol alias)) (find-ns (symbol alias)))]
              (meant (some->> (nearest name (keys (ns-publics ns))) (str alias "/")))))
      #"^Wrong number of args \(.*\) passed to: ([^/]+)/([^/]+?)(?:--inliner)?(?:--\d+)?$"
      :>> (fn [[_ ns name]]
            (when-let [lists (some-> (find-ns (symbol ns)) (ns-resolve (symbol name)) meta :arglists)]
              (str name " takes " (str/join " " (map pr-str lists)) ".")))
      #"^(?:No matching (?:method|field)(?: found:)?|Unable to find static field:) (\S+) .*?(?:for|in) (?:class|interface) (\S+)"
      :>> (fn [[_ name type]] (some-> (class-named type) (members name)))
      #"^No matching ctor found for class (\S+)"
      :>> (fn [[_ type]] (some->> (class-named type) .getConstructors (map signature) seq (listed "Its constructors: ")))
      (when (and (instance? ClassNotFoundException cause) (loadable? (str (.getMessage cause))))
        (to-require (.getMessage cause))))))
