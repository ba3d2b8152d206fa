(ns clj-mcp.cljs-testing
  "Compiles cljs.test tests from the files on disk, and hands them to test_runner.js in a build's runtime."
  (:require [clj-mcp.cljs-builds :as builds]
            [clj-mcp.cljs-loads :refer [js-name]]
            [cljs.util :as util]
            [clojure.string :as str]))

(def start-ms 60000)
(def poll-ms 2000)

(defn- js-literal [value]
  (cond
    (nil? value) "null"
    (boolean? value) (str value)
    (number? value) (str value)
    (map? value) (str "{" (str/join "," (for [[k v] value] (str (name k) ":" (js-literal v)))) "}")
    (coll? value) (str "[" (str/join "," (map js-literal value)) "]")
    :else (pr-str (str value))))

(defn- suite
  "What the runner needs to know of one test namespace."
  [{:keys [namespace only except]} {:keys [selector except-keys]} sources has-hooks?]
  (let [defs (:defs (first (filter #(= (symbol namespace) (:ns %)) sources)))
        path #(js-name (symbol namespace (str %)))
        defined #(when (contains? defs %) (path %))
        marked? (fn [info key] (some #(get % (keyword key)) [(:meta info) info]))
        tests (sort-by (comp :line val) (filter (comp :test val) defs))
        chosen (filter (fn [[sym info]]
                         (and (or (nil? only) (some #{(str sym)} only))
                              (not-any? #{(str sym)} except)
                              (or (nil? selector) (marked? info selector))
                              (not-any? #(marked? info %) except-keys)))
                       tests)]
    {:namespace namespace
     :needs (keep :ns sources)
     :tests (for [[sym info] chosen] {:name sym :path (path sym) :line (:line info 1)})
     :missing (remove (set (map (comp str key) tests)) only)
     :hook (when (and has-hooks? (= (count chosen) (count tests))) (defined 'test-ns-hook))
     :once (defined 'cljs-test-once-fixtures)
     :each (defined 'cljs-test-each-fixtures)}))

(defn- choose-runtime
  "A browser runs no animation frames in a hidden page, and slows its timers. So a page that is shown is taken instead."
  [runtimes]
  (let [seen (for [one runtimes]
               (assoc one :visibility (delay ((:run-js one) "String((goog.global.document || {}).visibilityState)" poll-ms))))
        is (fn [state] #(= state (some-> % :visibility deref)))]
    (if ((is "hidden") (first seen))
      (or (first (filter (is "visible") seen)) (assoc (first seen) :is-hidden true))
      (or (first seen) {:require (constantly nil) :run-js (constantly :gone)}))))

(defn- load-libraries
  "The copy of the tests shares the runtime's JavaScript libraries, so those must be there. Gives the error, if any."
  [driver runtime namespaces]
  (let [sources (mapcat (fn [name] (:sources (builds/attempt driver #((:resolve driver) ['cljs.test (symbol name)])))) namespaces)]
    ((:require runtime) (distinct (mapcat :libraries sources)))))

(defonce ^{:private true :doc "By id, the runner's :order until it is sent, and the :run-js of the runtime that gets it."}
  runs (atom {}))

(defn prepare
  "Gives what the compiler said. What it made waits for `start`."
  [build order]
  (let [{chosen true absent false} (group-by #(some? (util/ns->source (symbol (:namespace %)))) (:chosen order))
        before (builds/driver build 0)
        runtime (choose-runtime ((:runtimes before)))
        library-error (load-libraries before runtime (map :namespace chosen))
        driver (builds/driver build (System/currentTimeMillis))
        results (for [one chosen]
                  (assoc (builds/attempt driver #((:compile driver) ['cljs.test (symbol (:namespace one))])) :chosen one))
        {failed true compiled false} (group-by (comp some? :error) (when-not library-error results))
        sources (sort-by (comp str :file)
                         (vals (into {} (for [source (mapcat :sources compiled)] [(or (:ns source) (:provides source)) source]))))]
    (swap! runs assoc (:id order)
           {:run-js (:run-js runtime)
            :order (js-literal
                    {:id (:id order)
                     :sources (for [{:keys [ns file js]} sources
                                    :when ns]
                                {:namespace ns :name (js-name ns) :js (force js) :path (some-> file builds/shown)})
                     :shared (map js-name (mapcat :provides sources))
                     :suites (for [{:keys [chosen sources]} compiled] (suite chosen order sources (:has-hooks? driver)))})})
    {:library-error library-error
     :is-hidden (boolean (:is-hidden runtime))
     :off-classpath (map :namespace absent)
     :load-failures (for [{:keys [chosen error]} failed] {:namespace (:namespace chosen) :message error})
     :compiled (map (comp :namespace :chosen) compiled)
     :warnings (builds/warnings sources)
     :shared-files (for [{:keys [ns file]} sources :when (and file (not ns))] (builds/shown file))}))

(defn- answer [result]
  (if (string? result) {:news result} result))

(defn start [id runner]
  (let [{:keys [run-js order]} (@runs id)]
    (swap! runs update id dissoc :order)
    (answer (run-js (str "(" runner ")(" order ")") start-ms))))

(defn- tell [id call]
  (let [run (str "(goog.global.cljMcpTestRuns || {})[" (js-literal id) "]")
        result ((:run-js (@runs id)) (str "(" run " ? " run "." call " : 'gone')") poll-ms)]
    (if (= "gone" result) :gone (answer result))))

(defn poll
  "The events from the number `from` on, as JSON."
  [id from]
  (tell id (str "news(" (long from) ")")))

(defn finish [id]
  (try (when (@runs id) (tell id "forget()") nil)
       (finally (swap! runs dissoc id))))
