(ns clj-mcp.choice
  "Which of a loaded namespace's tests an order means. This runs under Babashka and nbb too.")

(defn- read-code
  "nbb has no `read-string`, and no Leiningen either."
  [text]
  ((resolve 'clojure.core/read-string) text))

(def ^:private compiled-selector
  (memoize (fn [selectors key]
             (when-let [form (get (some-> selectors read-code) (keyword key))]
               (let [selector (eval form)]
                 (if (vector? selector) selector [(constantly true) selector]))))))

(defn- leiningen-selector
  "Leiningen's predicates of a namespace's name and of a test's metadata."
  [{:keys [selectors selector]}]
  (compiled-selector selectors (or selector "default")))

(defn selects-namespace? [order namespace]
  (or (some #(and (= namespace (:namespace %)) (:is-named %)) (:chosen order))
      (if-let [[selects?] (leiningen-selector order)] (selects? (symbol namespace)) true)))

(defn test-vars [namespace]
  (filter (comp :test meta) (some-> (find-ns (symbol namespace)) ns-interns vals)))

(defn test-name [var]
  (str (:name (meta var))))

(defn- namespace-of
  "In nbb a var's :ns may be a name."
  [var]
  (find-ns (symbol (str (:ns (meta var))))))

(defn- facts [var]
  (merge (meta (namespace-of var)) (meta var) {:leiningen.test/var var}))

(defn- passes-filter?
  "`levels` are the id and the metadata of a test's suite, of its namespace and of itself."
  [{:keys [skip focus skip-meta focus-meta]} levels]
  (let [matches? (fn [ids keys [id facts]] (or (some #{id} ids) (some #(get facts (keyword %)) keys)))
        focused (drop-while #(not (matches? focus focus-meta %)) levels)]
    (if (or (seq focus) (seq focus-meta))
      (and (seq focused) (not-any? (partial matches? skip skip-meta) (rest focused)))
      (not-any? (partial matches? skip skip-meta) levels))))

(defn selected?
  "Whether the project's own command would run a test."
  [{:keys [selector used-keys] :as order} {:keys [namespace suite]} var]
  (let [{:keys [id filters is-kaocha]} suite
        own [(str namespace "/" (test-name var)) (meta var)]
        ;; Kaocha ignores a focus on a key that no test has.
        passes? #(if is-kaocha
                   (passes-filter? (update % :focus-meta (partial filter (fn [key] (@used-keys (keyword key)))))
                                   [[id] [namespace (meta (namespace-of var))] own])
                   (passes-filter? % [own]))
        [_ selects?] (leiningen-selector order)]
    (cond
      selector (if selects? (selects? (facts var)) (get (facts var) (keyword selector)))
      (not-every? passes? filters) false
      selects? (selects? (facts var))
      :else true)))

(defn with-used-keys
  "Adds to an order the keys that any of its tests has in its metadata."
  [order]
  (assoc order :used-keys (delay (set (for [chosen (:chosen order)
                                            var (test-vars (:namespace chosen))
                                            [key value] (facts var)
                                            :when value]
                                        key)))))

(defn choose
  "Gives the :vars to run among `all`, those that the project's selectors have :excluded, and the names that are :missing."
  [order {:keys [only except except-keys is-named] :as chosen} all]
  (let [excepted? (fn [var] (or ((set except) (test-name var)) (some #(get (facts var) (keyword %)) except-keys)))
        wanted (remove excepted? (if only (filter (comp (set only) test-name) all) all))
        excluded (set (when-not (and only is-named) (remove #(selected? order chosen %) wanted)))]
    {:vars (remove excluded wanted) :excluded excluded :missing (vec (sort (remove (set (map test-name all)) only)))}))

(defn test-names [vars]
  (vec (sort (map test-name vars))))
