(ns clj-mcp.kaocha
  "Calls the hooks of Kaocha's `tests.edn` with the data that Kaocha gives them, and heeds what they give back.
  With no hooks, the config and the plan are nil."
  (:require [clojure.test :as test]))

(def ^:private hook-function
  (memoize (fn [hook]
             (cond
               (symbol? hook) (do (require (symbol (namespace hook)))
                                  (or (resolve hook) (throw (Exception. (str "There is no hook " hook ".")))))
               (seq? hook) (eval hook)
               :else hook))))

(defn- through
  "Passes a value through the hooks that `owner` has under these names."
  [value owner names & more]
  (reduce #(apply (hook-function %2) %1 more)
          value
          (mapcat #(let [hooks (get owner (keyword "kaocha.hooks" %))] (if (or (nil? hooks) (vector? hooks)) hooks [hooks]))
                  names)))

(defn- qualify [settings names-by-namespace]
  (reduce (fn [all [short long]] (if (contains? all short) (assoc (dissoc all short) long (all short)) all))
          settings
          (for [[namespace names] names-by-namespace name names] [(keyword name) (keyword namespace name)])))

(defn- suite [settings]
  (let [suite (merge {:kaocha.testable/type :kaocha.type/clojure.test :kaocha.testable/id :unit
                      :kaocha/ns-patterns ["-test$"] :kaocha/source-paths ["src"] :kaocha/test-paths ["test"]}
                     (qualify settings {"kaocha.testable" ["id" "type"]
                                        "kaocha" ["test-paths" "source-paths" "ns-patterns"]
                                        "kaocha.filter" ["skip" "focus" "skip-meta" "focus-meta"]}))]
    (-> (assoc suite :kaocha.testable/desc (str (name (:kaocha.testable/id suite)) " (clojure.test)"))
        (update :kaocha.filter/skip-meta #(into [:kaocha/skip] %)))))

(defn- choices
  "What the config says of which tests there are and how they run. It is too late to heed a change to these."
  [config]
  (for [settings (cons config (:kaocha/tests config))]
    (filter #(re-find #"^:kaocha(\.filter/|/(test-paths|ns-patterns|bindings|plugins))" (str (first %)))
            (sort-by (comp str first) (map (juxt key (comp pr-str val)) settings)))))

(defn configure
  "The config, after the hooks that come before the load. `unhonoured` is told of what cannot be heeded."
  [text unhonoured]
  (when text
    (let [written (-> (binding [*read-eval* false *default-data-reader-fn* tagged-literal] (read-string text))
                      (qualify {"kaocha" ["tests" "plugins" "reporter" "color?" "fail-fast?" "bindings"]})
                      (update :kaocha/tests #(mapv suite (or (seq %) [{}]))))
          config (as-> written config (through config config ["config"]) (through config config ["pre-load"]))]
      (when (not= (choices written) (choices config))
        (unhonoured "what a hook changed in Kaocha's config"))
      config)))

(defn- namespace-testable [ns selected?]
  {:kaocha.testable/type :kaocha.type/ns :kaocha.testable/id (keyword (str ns)) :kaocha.testable/desc (str ns)
   :kaocha.testable/meta (meta ns) :kaocha.ns/name (ns-name ns) :kaocha.ns/ns ns
   :kaocha.test-plan/tests
   (for [[name var] (sort-by key (ns-interns ns))
         :when (:test (meta var))
         :let [full-name (symbol (str ns) (str name))]]
     (cond-> {:kaocha.testable/type :kaocha.type/var :kaocha.testable/id (keyword full-name)
              :kaocha.testable/desc (str name) :kaocha.testable/meta (meta var) :kaocha.testable/wrap []
              :kaocha.var/name full-name :kaocha.var/var var :kaocha.var/test (:test (meta var))}
       (not (selected? var)) (assoc :kaocha.testable/skip true)))})

(defn plan
  "The test plan, after the hooks that come before the run. `selected?` takes one of the `chosen` and a test of it."
  [config chosen selected?]
  (when config
    (let [with-tests (fn [suite]
                       (if-let [members (seq (filter #(= (:kaocha.testable/id suite) (keyword (:id (:suite %)))) chosen))]
                         (assoc (cond-> suite (some :is-named-suite members) (dissoc :kaocha.testable/skip))
                                :kaocha.test-plan/tests (for [member members
                                                              :let [ns (find-ns (symbol (:namespace member)))]
                                                              :when ns]
                                                          (namespace-testable ns (partial selected? member))))
                         (assoc suite :kaocha.testable/skip true)))]
      (as-> (assoc (dissoc config :kaocha/tests) :kaocha.test-plan/tests (mapv with-tests (:kaocha/tests config))) plan
        (through plan plan ["post-load"])
        (through plan plan ["pre-run"])))))

(def ^:private ^:dynamic *parent* "The testable or plan that runs, and an atom with its children's results." nil)

(defn- faults [result]
  (if-let [children (:kaocha.result/tests result)]
    (apply + (map faults children))
    (+ (:kaocha.result/fail result 0) (:kaocha.result/error result 0))))

(defn- result-of
  "Calls `work`, and gives the testable with what came of it."
  [testable work]
  (let [children (atom [])
        before @test/*report-counters*
        counted #(- (get @test/*report-counters* % 0) (get before % 0))]
    (binding [*parent* [testable children]]
      ((reduce #(%2 %1) work (:kaocha.testable/wrap testable))))
    (if (:kaocha.test-plan/tests testable)
      (assoc (dissoc testable :kaocha.test-plan/tests) :kaocha.result/tests @children)
      (assoc testable :kaocha.result/count 1 :kaocha.result/pending 0 :kaocha.result/pass (counted :pass)
             :kaocha.result/fail (counted :fail) :kaocha.result/error (counted :error)))))

(defn- judged
  "A hook may turn a pass into a failure."
  [result hooks]
  (let [final (hooks result)]
    (when (> (faults final) (faults result))
      (test/do-report {:type :fail :message (str "A hook of Kaocha's fails " (:kaocha.testable/id result "the run") ".")}))
    final))

(defn around
  "Calls `work` for the suite, namespace or test that has this id, between its hooks. Gives false if one left it out."
  [plan id work]
  (if-not plan
    (do (work) true)
    (let [[parent results] *parent*
          before ["pre-test" "before"]
          after ["post-test" "after"]
          testable (some-> (first (filter #(= id (:kaocha.testable/id %)) (:kaocha.test-plan/tests parent)))
                           (through plan before plan)
                           (as-> it (through it it before plan)))
          runs? (and testable
                     (not (:kaocha.testable/skip testable))
                     (not (:kaocha.testable/pending testable))
                     (not (some->> (:kaocha.test-plan/tests testable) (every? :kaocha.testable/skip))))
          run #((through (fn [testable _] (result-of testable work)) plan ["wrap-run"]) testable plan)]
      (when testable
        (swap! results conj (if runs?
                              (judged (run) #(-> % (through % after plan) (through plan after plan)))
                              testable)))
      (boolean runs?))))

(defn running
  "Calls `work`, which runs the plan, and then the hooks that come last."
  [plan work]
  (if plan
    (judged (result-of plan work) #(-> % (through plan ["post-run"]) (through plan ["post-summary"])))
    (work)))
