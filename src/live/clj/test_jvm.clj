(ns clj-mcp.test-jvm
  "The main program of a test JVM. It reads a request a line from its input, and ends when that does.
  Each event is a marked line among whatever else the process prints."
  (:require [clj-mcp.choice :as choice]
            [clj-mcp.failure-lines :as failure-lines]
            [clj-mcp.failures :as failures]
            [clj-mcp.hooks :as hooks]
            [clj-mcp.java-state :as java-state]
            [clj-mcp.opened :as opened]
            [clj-mcp.state :as jvm-state]
            [clj-mcp.testing :as testing]
            [clj-mcp.warm :as warm]
            [clojure.edn :as edn]
            [clojure.test :as test])
  (:import (java.io BufferedReader ByteArrayInputStream FileDescriptor FileOutputStream InputStreamReader StringReader)
           (java.util.concurrent LinkedBlockingQueue)))

(def ^:private ^FileOutputStream out (FileOutputStream. FileDescriptor/out))
(def ^:private libs @#'clojure.core/*loaded-libs*)
(def ^:private state (atom {}))
(def ^:private snapshot (atom nil))

(defn- emit [event]
  (let [text (binding [*print-length* nil *print-level* nil *print-meta* false *print-dup* false *print-readably* true]
               (pr-str event))]
    (locking out
      (.write out (.getBytes (str "\n\u0001clj-mcp " text "\n") "UTF-8")))))

(defn- install-hooks [folder]
  (let [fixed (merge opened/hooks warm/hooks)]
    (hooks/install folder
                   (into java-state/jdk-settings (keys fixed))
                   (fn [loader name code]
                     (if-let [methods (fixed name)] (fn [method _] (methods method)) (java-state/hooks-of loader name code)))
                   java-state/note-unhooked)
    (java-state/start)
    (opened/start folder)))

(defn- tell-opened
  "The daemon keeps nothing of a second run, so what that opens is told with the next run."
  []
  (when-let [news (when-not (:is-second-run @state) (not-empty (opened/take-news)))]
    (emit {:opened news})))

(defn- loaded-since [before]
  (mapv str (remove before @libs)))

(defn- preload
  "Tells which namespaces these libraries brought in, or nothing if one failed."
  [libraries]
  (swap! state assoc :is-spare true)
  (let [before @libs]
    (emit {:preloaded (try (run! (comp require symbol) libraries) (loaded-since before) (catch Throwable _))})))

(defn- around-loads
  "Calls `work` while `wrapper` stands in for `clojure.core/load`, and is given that with its paths."
  [wrapper work]
  (let [plain @#'load
        ours (fn [& paths] (wrapper plain paths))]
    (alter-var-root #'load (constantly ours))
    (try
      (work)
      (finally
        ;; The project may have put a hook of its own there.
        (alter-var-root #'load #(if (identical? ours %) plain %))))))

(defn- require-once
  "As `require`, but a file that has failed an earlier one fails at once. `broken` has the errors of those, by path."
  [broken namespace]
  (let [failed (atom {})
        guarded (fn [plain [path :as paths]]
                  (some-> (@broken path) throw)
                  (try
                    (apply plain paths)
                    (catch Throwable e
                      (when (.startsWith (str path) "/") (swap! failed assoc path e))
                      (throw e))))]
    (try
      (around-loads guarded #(require (symbol namespace)))
      (catch Throwable e
        (swap! broken merge @failed)
        (throw e)))))

(defn- load-namespace [files broken namespace]
  (emit {:loading namespace})
  (try
    (require-once broken namespace)
    (the-ns (symbol namespace))
    (catch Throwable e
      ;; `require` removes a namespace that fails, but would take it for loaded the next time.
      (dosync (alter libs #(into (empty %) (filter find-ns) %)))
      (when-not (:stopping? @state)
        (emit {:load-failed (failures/describe-load files namespace e)})))))

(defn- load-project
  "Gives the order as the project's hooks have left it, or nil if they failed."
  [namespaces load order]
  (let [files (failures/by-file-name (:files order))
        broken (atom {})
        expansions (java.util.IdentityHashMap.)
        printed (StringBuffer.)
        load-all (fn []
                   (let [order (testing/configure order emit)]
                     ;; A namespace that a binding needs may not load, which is told in its turn.
                     (with-bindings (try (testing/bindings order) (catch Exception _ {}))
                       (doseq [namespace load
                               :while (not (:stopping? @state))
                               :when (choice/selects-namespace? order namespace)]
                         (load-namespace files broken namespace)))
                     order))]
    (try
      (let [order (with-redefs [test/*test-out* (testing/tail-writer printed)]
                    (warm/noting-expansions namespaces expansions #(warm/probing namespaces load-all)))]
        (when-not (:keeps-nothing order)
          (reset! snapshot (try (jvm-state/snapshot (map :namespace (:files order))) (catch Throwable _))))
        (emit {:expanded (into [] (comp (filter #(or (nil? @snapshot) (jvm-state/tracks? @snapshot (key %)))) (mapcat val) (distinct))
                               expansions)})
        (emit {:asserted-at-load (failure-lines/printed-failure (str printed))})
        order)
      (catch Throwable e
        (emit {:load-failed (failures/describe-load files "the project's hooks or selectors" e)})
        (emit {:done {:is-reusable false :is-observed false :loaded []}})
        nil))))

(defn- tell-calls [namespace test]
  (when-let [names (seq (warm/take-called))]
    (emit {:called {:namespace namespace :test test :functions (mapv #(.hashCode ^String %) names)}})))

(defn- observing
  "Gives a function that runs a test or a namespace, and tells what it calls and what state it leaves behind."
  []
  (let [observe (if @snapshot (jvm-state/observer @snapshot) (fn [_ work] (work) #{""}))
        of-tests (atom #{})]
    (fn [namespace test work]
      (if test (tell-calls namespace nil) (reset! of-tests #{}))
      (let [holders (observe (nil? test) work)]
        (if test (tell-calls namespace test) (tell-opened))
        (when-let [untold (seq (if test holders (remove @of-tests holders)))]
          (swap! of-tests into untold)
          (emit {:left {:namespace namespace :test test :holders (vec untold)}}))))))

(defn- or-exit
  "A fault in the tracer must not leave the daemon waiting."
  [work]
  (try (work) (catch Throwable e (.printStackTrace e) (System/exit 1))))

(defn- load-helpers [sources]
  (binding [*compiler-options* {:direct-linking true} *warn-on-reflection* false *unchecked-math* false]
    (doseq [[name source] sources :when (not (find-ns (symbol name)))]
      (or-exit #(load-string source)))))

(def ^:private ^:dynamic *is-loading* false)

(defn- load-and-track
  "A library that a test loads must have its state noted before anything uses it."
  [plain paths]
  (let [result (binding [*is-loading* true] (apply plain paths))]
    (when-not *is-loading* (some-> @snapshot jvm-state/track-libraries))
    result))

(defn- run-tests [order namespaces before]
  (tell-opened)
  (let [after-load @libs
        order (cond-> order (not (:trace order)) (assoc :observe (observing)))
        work (fn [] (around-loads load-and-track #(testing/run order state emit warm/take-called)))]
    (if-let [trace (:trace order)]
      (or-exit #((resolve 'clj-mcp.traced-tests/run-in-test-jvm) trace state emit work))
      (work))
    (tell-opened)
    (let [observed? (boolean (and (:is-whole @snapshot) (not-any? namespaces (loaded-since after-load))))]
      (emit {:done {:is-reusable (and observed? (try (jvm-state/restorable? @snapshot) (catch Throwable _ false)))
                    :is-observed observed?
                    :loaded (filterv namespaces (loaded-since before))}}))))

(defn- rerun
  "Starts from the state that the load left, if that can be had."
  [order]
  (reset! state {:files (:files order) :is-second-run true})
  (try (when (jvm-state/restorable? @snapshot) (jvm-state/restore @snapshot)) (catch Throwable _))
  (emit {:loaded []})
  (run-tests order (set (map :namespace (:files order))) @libs))

(defn- run [{:keys [load patches order]}]
  (let [namespaces (set (map :namespace (:files order)))
        before @libs
        was @state]
    (reset! state {:files (:files order)})
    (when-let [order (cond
                       (and (not patches) (or (not (:is-spare was)) (opened/current?))) (load-project namespaces load order)
                       (and patches (warm/probing namespaces #(warm/patch @snapshot patches))) order
                       :else (do (emit :refused) nil))]
      (emit {:loaded (into (warm/take-called) (when-not patches (warm/unprobed namespaces)))})
      (run-tests order namespaces before))))

(defn- tell-who-exits []
  (doseq [[_ stack] (Thread/getAllStackTraces)
          :when (some (fn [^StackTraceElement frame]
                        (and (= "java.lang.Runtime" (.getClassName frame)) (= "exit" (.getMethodName frame))))
                      stack)]
    (emit {:exiting (first (failures/project-frames (failures/by-file-name (:files @state)) stack))})))

(defn- background [work]
  (doto (Thread. ^Runnable work "clj-mcp") (.setDaemon true) (.start)))

(defn- read-requests [^BufferedReader in ^LinkedBlockingQueue requests ^Thread main]
  (try
    (doseq [request (map edn/read-string (line-seq in))]
      (if (= "stop" request)
        (do (swap! state assoc :stopping? true) (.interrupt main))
        (.put requests request)))
    (finally
      ;; The daemon has gone, and a shutdown hook of the project's must not keep this JVM for good.
      (background #(do (Thread/sleep 5000) (.halt (Runtime/getRuntime) 0)))
      (System/exit 0))))

(defn serve []
  (let [in (BufferedReader. (InputStreamReader. System/in "UTF-8"))
        requests (LinkedBlockingQueue.)
        main (Thread/currentThread)]
    (System/setIn (ByteArrayInputStream. (byte-array 0)))
    (alter-var-root #'*in* (constantly (clojure.lang.LineNumberingPushbackReader. (StringReader. ""))))
    (.addShutdownHook (Runtime/getRuntime) (Thread. ^Runnable tell-who-exits))
    (install-hooks (.getParent (.getAbsoluteFile (java.io.File. ^String *file*))))
    (emit {:ready {:classpath (System/getProperty "java.class.path")
                   :folders (opened/classpath-folders)
                   :arguments (vec *command-line-args*)
                   :has-hooks (hooks/installed?)
                   :loaded (loaded-since #{})}})
    (background #(read-requests in requests main))
    (binding [*ns* (create-ns 'user) *command-line-args* nil *file* "NO_SOURCE_PATH" *source-path* "NO_SOURCE_FILE"]
      (loop []
        ;; A test may leave its thread interrupted.
        (when-let [request (try (.take requests) (catch InterruptedException _))]
          (let [[command argument] (first request)]
            (case command
              :preload (do (preload argument) (warm/practise #(.isEmpty requests)))
              :helpers (load-helpers argument)
              :run (run argument)
              :rerun (rerun argument))))
        (recur)))))
