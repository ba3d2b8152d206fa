(ns clj-mcp.cljs-loads
  "Whether a runtime has loaded what the watch compiled. Neither tool sends it what was compiled while the build had a
  warning, even once the warning is gone, and only the runtime's console tells of a load that threw."
  (:require [cljs.compiler :as compiler]
            [clojure.edn :as edn]
            [clojure.string :as str]))

(def answer-ms 2000)
(def load-ms "A runtime has this long to load a build." 3000)
(def resend-ms 15000)

(defn- now []
  (System/currentTimeMillis))

(defn js-name [sym]
  (str (compiler/munge (symbol sym))))

(defn record
  "Calls load_record.js in the runtime that evaluates. Its :ahead is how far that runtime's clock is ahead of ours."
  [driver script namespaces]
  (when-let [{:keys [run-js]} (first ((:runtimes driver)))]
    (let [before (now)
          code (str "(" script ")(" (pr-str (str/join " " (map js-name namespaces))) ")")
          ;; A runtime that cannot run it must not cost the reply the build's errors.
          answer (try (run-js code answer-ms) (catch clojure.lang.ExceptionInfo _ nil))
          after (now)]
      (when (string? answer)
        (let [found (edn/read-string answer)]
          (assoc found :ahead (if (<= before (:now found) after) 0 (- (:now found) after))))))))

(defn- standing
  "`time` is when the namespace was compiled."
  [{:keys [started since ahead]} load time]
  (let [time (+ time ahead)]
    (cond
      (<= time (:time load 0)) (if (:error load) :failed :loaded)
      (< time started) :loaded
      (< time since) :unsure
      :else :missed)))

(defn- is-loaded-once? [{:keys [meta]}]
  (some #(get meta %) [:dev/once :figwheel-no-load :figwheel-noload]))

(defn- survey
  "`resent` has the time of each namespace that the watch was told to send again."
  [driver script resent]
  (let [compiled ((:compiled driver))]
    (when-let [{:keys [loads] :as found} (record driver script (map :ns compiled))]
      (let [all (for [{:keys [ns time] :as one} compiled
                      :let [load (loads (js-name ns))
                            standing (standing found load (max time (resent ns 0)))]]
                  {:ns ns :load load :standing (if (and (#{:missed :unsure} standing) (is-loaded-once? one)) :pinned standing)})
            ;; The others may be in a module that is not loaded yet.
            present (fn [wanted] (filter #(and (:load %) (= wanted (:standing %))) all))]
        {:runtime (:id found)
         :address (:address found)
         :missed (mapv :ns (present :missed))
         :unsure (mapv :ns (present :unsure))
         :pinned (mapv :ns (present :pinned))
         :failures (vec (for [{:keys [ns load]} (present :failed)] {:namespace ns :message (:error load)}))
         ::lacking (mapv :ns (remove (comp #{:loaded :pinned} :standing) all))}))))

(defn- settled [driver script resent until]
  (let [{:keys [missed failures] :as found} (survey driver script resent)]
    (if (and (< (now) until) (if found (and (seq missed) (empty? failures)) (seq ((:runtimes driver)))))
      (do (Thread/sleep 50) (recur driver script resent until))
      found)))

(def ^{:private true :doc "By build, the time of its latest :output, and when we first :saw that."} outputs (atom {}))

(defn- first-seen [{:keys [tool id]} driver]
  (let [output (reduce max 0 (map :time ((:compiled driver))))]
    (get-in (swap! outputs update [tool id] #(if (= output (:output %)) % {:output output :saw (now)})) [[tool id] :saw])))

(defn loads
  "Gives nil if no runtime answers."
  [build driver script {:keys [wait? resend?]}]
  (let [until (if wait? (+ (first-seen build driver) load-ms) 0)
        {:keys [missed unsure failures] ::keys [lacking] :as found} (settled driver script {} until)]
    (dissoc (if (and resend? (some seq [missed unsure failures]))
              (let [time (now)]
                ((:resend driver) lacking)
                (settled driver script (zipmap lacking (repeat time)) (+ (now) resend-ms)))
              found)
            ::lacking)))
