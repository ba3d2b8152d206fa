(ns clj-mcp.interpreter-reload
  "Reloading under Babashka and nbb. It answers as reload.clj does."
  (:require [clj-mcp.interpreter :as interpreter]
            [clojure.string :as str]
            #?@(:clj [[babashka.classpath :as classpath] [babashka.fs :as fs]]
                :cljs [["node:fs" :as fs] ["node:path" :as path] [nbb.classpath :as classpath] [nbb.core :as nbb]])))

;; For each namespace that we have loaded or are yet to, this has the time at which its file last changed, or :due.
(defonce ^:private records (atom {}))
(defonce ^:private has-reloaded (atom false))
(defonce ^:private is-stopped (atom false))

;;; Files

(defn- absolute [file]
  #?(:clj (str (fs/normalize (fs/absolutize file))) :cljs (path/resolve file)))

(defn- changed-at
  "Unlike the time of modification, this moves when an older file is put back."
  [file]
  (interpreter/or-nil #?(:clj #(.toMillis (fs/get-attribute file "unix:ctime")) :cljs #(.-ctimeMs (fs/statSync file)))))

;; Linux tells the start of a process up to this much too early.
(def ^:private start-error-ms #?(:clj 1000 :cljs 0))

(defn- started-at []
  #?(:clj (-> (java.lang.ProcessHandle/current) .info .startInstant .get .toEpochMilli)
     :cljs (- (js/Date.now) (* 1000 (js/process.uptime)))))

(defn- roots []
  (->> (str/split (str (classpath/get-classpath)) #":")
       (remove #(or (str/blank? %) (str/ends-with? % ".jar")))
       (mapv absolute)))

(defn- file-of
  "A namespace's vars say where it came from. One that has none is looked for as `require` would."
  [ns roots]
  (let [is-ours (fn [file] (some #(str/starts-with? (str file) (str % "/")) (cons (absolute ".") roots)))
        stem (-> (str ns) (str/replace "-" "_") (str/replace "." "/"))
        findable (for [root roots
                       extension #?(:clj [".bb" ".clj" ".cljc"] :cljs [".cljs" ".cljc" ".clj"])]
                   (str root "/" stem extension))
        facts (map meta (vals (ns-interns ns)))]
    (when (not-any? :sci/built-in facts)
      (or (first (filter changed-at findable)) (first (filter is-ours (keep :file facts)))))))

(defn survey []
  (let [roots (roots)
        started (started-at)
        is-newer (fn [time file] (> (or (changed-at file) 0) time))]
    {:roots roots
     :loaded (vec (for [ns (all-ns)
                        :let [file (file-of ns roots)
                              record (@records (str ns))]
                        :when file]
                    {:name (str ns) :path file :is-pinned false
                     :is-due (if record (not= record (changed-at file)) (or (is-newer started file) (not (changed-at file))))}))
     :unfinished (vec (for [[name record] @records :when (= :due record)] name))
     :changed-builds (filterv #(is-newer (+ started start-error-ms) %) [#?(:clj "bb.edn" :cljs "nbb.edn")])}))

;;; Loading

(defn- forget-vars
  "Takes out the vars that a new process would not have yet, and gives their names. A `defonce` that is still in the
  file stays. A multimethod goes, since `defmulti` would keep its old dispatch function."
  [{:keys [name defined kept]} file]
  (let [is-in-file (set (concat defined kept))
        is-multimethod #(and (interpreter/or-nil (fn [] (methods @%))) true)]
    (doall (for [[sym var] (some-> (find-ns (symbol name)) ns-interns)
                 :when (and (= file (:file (meta var))) (or (not (is-in-file (str sym))) (is-multimethod var)))]
             (do (ns-unmap (symbol name) sym) sym)))))

(defn- note [account action subject]
  (update account :actions conj [action subject]))

(defn- load-step [account {:keys [name paths why] :as step}]
  (let [file (some-> (first (filter changed-at paths)) absolute)
        stamp (some-> file changed-at)
        forgotten (when file (forget-vars step file))
        is-deleted (and (not file) (find-ns (symbol name)))]
    (interpreter/attempt
     #(cond file (#?(:clj load-file :cljs nbb/load-file) file)
            is-deleted (remove-ns (symbol name))
            :else (require (symbol name)))
     (fn [_]
       (swap! records #(if stamp (assoc % name stamp) (dissoc % name)))
       (reduce #(note %1 :removed (str name "/" %2))
               (note account (cond is-deleted :unloaded (= "needed" why) :loaded :else :reloaded) name)
               (remove #(contains? (ns-interns (symbol name)) %) forgotten)))
     (fn [e]
       (when-not file (swap! records dissoc name))
       (let [{:keys [file line]} (first (interpreter/load-places e (filter some? [file])))]
         (assoc account :error {:name name :message (interpreter/load-message e)
                                :at (when file (str (str/replace-first file (str (absolute ".") "/") "") ":" line))}))))))

(defn- call-step [account action function]
  (interpreter/attempt
   #(if-let [found (resolve (symbol function))] (found) (throw (ex-info "It is not loaded." {})))
   (fn [_] (reset! is-stopped (= :stopped action)) (note account action function))
   #(assoc account :error {:name function :is-call true :message (interpreter/load-message %)})))

(defn- in-turn
  "Passes the account through each of `works`, until one fails."
  [account works]
  (if (or (:error account) (empty? works))
    (assoc account :is-stopped @is-stopped)
    (interpreter/attempt #((first works) account) #(in-turn % (rest works)) #(throw %))))

(defn run [steps stop-function start-function]
  (reset! has-reloaded true)
  (swap! records into (for [step steps] [(:name step) :due]))
  (in-turn {:actions []}
           (concat (when (and stop-function (not @is-stopped)) [#(call-step % :stopped stop-function)])
                   (for [step steps] #(load-step % step))
                   (when start-function [#(call-step % :started start-function)]))))

(defn holders
  "An interpreter's functions do not tell what they were made from, so a server may hold any of the old ones."
  []
  {:holders []
   :is-unsure false
   :is-cut (and @has-reloaded
                #?(:clj (boolean (some #(= "server-loop" (.getName %)) (keys (Thread/getAllStackTraces))))
                   ;; nREPL's server is one of these.
                   :cljs (< 1 (count (filter #{"TCPServerWrap"} (js/process.getActiveResourcesInfo))))))})
