(ns clj-mcp.test-main
  "The main program of a Babashka process that runs tests. It takes one request, and any further input ends it."
  (:require [babashka.classpath :as classpath]
            [babashka.deps :as deps]
            [babashka.fs :as fs]
            [clj-mcp.interpreter-testing :as testing]
            [clojure.edn :as edn]
            [clojure.test :as test]))

(def ^:private out System/out)

(defn- emit [event]
  (locking out
    (.write out (.getBytes (testing/event-line event) "UTF-8"))
    (.flush out)))

(defn- writer-to
  "Babashka's proxy of a writer takes only arrays, which is what a buffer hands on."
  [accept]
  (java.io.BufferedWriter. (proxy [java.io.Writer] []
                             (write [letters from length] (accept (String. letters from length)))
                             (flush [])
                             (close []))))

(defn- reporter [original counters output]
  (let [nowhere (writer-to (constantly nil))
        quietly #(binding [test/*test-out* nowhere] (original %))]
    (fn [event]
      (.flush output)
      ;; A test may run tests itself, and count those apart.
      (if (identical? counters test/*report-counters*)
        (testing/observe event quietly {:counters #(deref counters) :contexts test/*testing-contexts*
                                        :depth (count test/*testing-vars*)})
        (original event)))))

(defn- run-namespace [chosen]
  (when-let [{:keys [ns all vars] :as choice} (testing/choose chosen)]
    (let [hook (get (ns-interns ns) 'test-ns-hook)]
      (try
        (test/do-report {:type :begin-test-ns :ns ns})
        (if hook
          (do (doseq [var (remove (set vars) all)] (alter-meta! var dissoc :test))
              (hook))
          (test/test-vars vars))
        (test/do-report {:type :end-test-ns :ns ns})
        (catch ^:sci/error Throwable e
          (test/do-report {:type :error :message "Outside any test, as in a fixture." :actual e})))
      (testing/end-namespace (assoc choice :has-hook hook) @test/*report-counters*))))

(defn- run [{:keys [load order]} project]
  (testing/begin emit #(str (fs/path project %)) order)
  (let [printed (java.io.StringWriter.)]
    (binding [test/*test-out* printed] (run! testing/load-namespace load))
    (testing/tell-printed :asserted-at-load (str printed)))
  (emit {:loaded []})
  (let [counters (ref test/*initial-report-counters*)
        output (writer-to testing/note-output)
        elsewhere (java.io.StringWriter.)]
    ;; A plain thread has none of our bindings, so clojure.test prints its failures to the root value and counts none.
    (alter-var-root #'test/*test-out* (constantly elsewhere))
    (binding [test/*report-counters* counters test/report (reporter test/report counters output)
              test/*test-out* output *out* output *err* output]
      (run! run-namespace (:chosen order)))
    (testing/tell-printed :uncounted (str elsewhere)))
  (emit {:done {:is-reusable false :is-observed false :loaded []}}))

(defn serve [{:keys [project paths libraries]}]
  (run! classpath/add-classpath paths)
  (when (seq libraries) (deps/add-deps {:deps libraries}))
  (emit {:ready {:classpath (str (classpath/get-classpath)) :folders [] :arguments [] :loaded []}})
  (let [in (java.io.BufferedReader. (java.io.InputStreamReader. System/in "UTF-8"))
        request (edn/read-string (.readLine in))]
    (future (.readLine in) (System/exit 0))
    (binding [*in* (clojure.lang.LineNumberingPushbackReader. (java.io.StringReader. ""))
              *command-line-args* nil
              *ns* (the-ns 'user)]
      (run (:run request) project))))
