;; A real nREPL server whose middleware answers as shadow-cljs 3.4.6 does, or as Piggieback 0.7.0 with figwheel-main
;; 0.2.18. `recorded` has what the real ones sent. Any other form runs on the JVM, with `js?` bound to true.
(require '[clojure.java.io :as io] '[clojure.string :as str] '[nrepl.middleware :as middleware] '[nrepl.misc :as misc]
         '[nrepl.server :as server] '[nrepl.transport :as transport])

(def flavour (keyword (first *command-line-args*)))
(def connected? (atom (= :figwheel flavour)))
(def ^:dynamic js? false)
(def gate (promise))
(def busy? (atom false))
(defn hold "Stays busy until the test delivers the gate." [] (reset! busy? true) @gate)
(def closed "How many sessions have been closed, of those that entered Piggieback." (atom 0))
(def torn-down (atom 0))

(def no-result {:value "nil" :printed-value 1})
(def thrown {:ex "class clojure.lang.ExceptionInfo" :root-ex "class clojure.lang.ExceptionInfo" :status :eval-error})

(def recorded
  {:shadow
   {"::nope/x" [{:err "[line 1, col 9] Invalid keyword: ::nope/x.\n\n"} no-result]
    "1x" [{:err "[line 1, col 3] Invalid number: 1x."}]
    "(throw (js/Error. \"mid\"))" [{:err "\nExecution error (Error) at (<cljs repl>:1).\nmid\n"} {:value ":repl/exception!"}]
    "undefined-name" [{:err (str "------ WARNING - :undeclared-var -----------------------------------------------\n"
                                 " Resource: <eval>:1:1\n Use of undeclared Var cljs.user/undefined-name\n"
                                 "--------------------------------------------------------------------------------\n\n")}
                      no-result]
    "(println \"------ WARNING - not really\")" [{:out "------ WARNING - not really"} {:out "\n"} {:value "nil"}]
    "(binding [*print-fn* *print-err-fn*] (println \"to err\"))" [{:err "to err"} {:err "\n"} {:value "nil"}]
    ":after-stop-worker" [{:err "The worker for this REPL has exited. You are now in CLJ again.\n"} no-result]
    "(while true)" [{:err "Timeout while waiting for result.\n"}]}
   :figwheel
   {"::nope/x" [thrown {:out "\u001b[36mCould not Read: \u001b[0m\u001b[33mInvalid keyword: ::nope/x.  \u001b[0m\u001b[36mline:1  column:9\u001b[0m\n"}]
    "(throw (js/Error. \"mid\"))" [thrown {:err "#object[Error Error: mid]\n"}]
    "undefined-name" [{:err "WARNING: Use of undeclared Var cljs.user/undefined-name at line 1 <cljs repl>\n"} {:value "nil"}]
    "(println \"WARNING: not really\")" [{:out "WARNING: not really\n"} {:value "nil"}]}})

(def recorded-run
  (str "{\"is-over\":true,\"events\":[{\"loaded\":[]},{\"began\":\"demo.cart-test/totals\"},"
       "{\"failed\":{\"namespace\":\"demo.cart-test\",\"test\":\"totals\",\"is-error\":false,"
       "\"place\":{\"path\":\"test/demo/cart_test.cljs\",\"line\":7,\"patch\":0},\"stack\":[],"
       "\"lines\":[\"two prices\",\"expected: (= 3 (cart/total [1 2]))\",\"  actual: (not (= 3 4))\"]}},"
       "{\"ended\":{\"counts\":{\"test\":1,\"pass\":0,\"fail\":1,\"error\":0},\"lines\":[],\"millis\":1}},"
       "{\"namespace-ended\":{\"namespace\":\"demo.cart-test\",\"has-run\":true,\"ran\":[\"totals\"],\"skipped\":[],"
       "\"excluded\":[],\"missing\":[],\"called\":[]}}]}"))

(def run-answer (atom recorded-run))
(def behind? (atom false))
(def page "What load_record.js gave in Chromium." (atom {:id "0.4" :address "http://127.0.0.1:8020/" :started 10 :since 20 :loads {"demo.cart" {}}}))
(def compiled-at (atom 1))
(def load-error (atom nil))
(def visibilities "One for each runtime." (atom ["visible"]))

(defn runtime [visibility]
  {:require (constantly nil)
   :run-js (fn [code _]
             (cond
               (str/includes? code "cljMcpLoads") (pr-str (assoc @page :now (System/currentTimeMillis)))
               (str/includes? code "visibilityState") visibility
               :else @run-answer))})

(defn resend [_]
  (reset! compiled-at (System/currentTimeMillis))
  (swap! page assoc-in [:loads "demo.cart"] {:time @compiled-at :error @load-error}))

(defn driver
  "Stands for our own driver of either tool, which needs the real compiler."
  [_id _since]
  (let [file (io/file "src/demo/cart.cljs")
        compile (fn [entries]
                  (let [text (if (.isFile file) (slurp file) "")]
                    (when (str/includes? text "(let [x]")
                      (throw (ex-info "src/demo/cart.cljs:2 let requires an even number of forms in binding vector" {})))
                    (cons {:ns 'demo.cart
                           :file file
                           :warnings (when (str/includes? text "missing") [{:line 2 :message "Use of undeclared Var demo.cart/missing"}])}
                          (for [ns entries] {:ns ns :defs {'totals {:test true :line 5}}}))))]
    {:roots (constantly []) :resolve compile :compile compile :explain ex-message
     :behind? #(deref behind?) :rebuild #(do (reset! behind? false) nil)
     :compiled (fn [] [{:ns 'demo.cart :time @compiled-at}]) :resend resend :runtimes #(when @connected? (map runtime @visibilities))}))

(def compiler-env {:cljs.analyzer/namespaces {'cljs.user {} 'demo.cart {}}})

(ns shadow.user)
(ns cljs.compiler)
(intern *ns* (doto 'munge (->> (ns-unmap *ns*))) identity)
(ns cljs.util)
(defn ns->source [ns] (when-not (= 'demo.elsewhere-test ns) ns))
(ns cljs.repl)
(defn -tear-down [_] (swap! user/torn-down inc))

(ns shadow.cljs.devtools.server.nrepl-impl)
(def ^:dynamic *repl-state* nil)
(ns shadow.cljs.devtools.server.runtime)
(def instance-ref (atom (when (= :shadow user/flavour) {})))

(ns shadow.cljs.devtools.api)
(def watched (atom #{:web}))
(defn active-builds [] @watched)
(defn get-build-ids [] (keys {:npm {} :web {} :worker {}}))
(defn repl-runtimes [_] (vec (when @user/connected? (map-indexed (fn [i _] {:client-id i}) @user/visibilities))))
(defn compiler-env [_] user/compiler-env)
(defn watch [build] (swap! watched conj build) :watching)
(defn repl [build]
  (set! shadow.cljs.devtools.server.nrepl-impl/*repl-state* {:build-id build})
  (set! *ns* (create-ns 'cljs.user))
  (println "To quit, type: :cljs/quit")
  [:selected build])

(ns cider.piggieback)
(def ^:dynamic *cljs-repl-env* nil)
(def ^:dynamic *cljs-compiler-env* nil)
(defn get-repl-env [env] env)
(defn cljs-repl [env & {:keys [compiler-env]}]
  (set! *cljs-repl-env* env)
  (set! *cljs-compiler-env* (or compiler-env (atom user/compiler-env)))
  (set! *ns* (create-ns 'cljs.user))
  (let [session (:session @(resolve 'nrepl.middleware.interruptible-eval/*msg*))]
    (alter-meta! session update :close
                 (fn [close] #(do (some-> (@session #'*cljs-repl-env*) cljs.repl/-tear-down) (swap! user/closed inc) (close)))))
  (println "To quit, type: :cljs/quit"))

(ns figwheel.repl)
(defn connections-available [_] (when @user/connected? [{}]))

(ns figwheel.main)
(def ^:dynamic *config*)
(def build-registry (atom {}))
(defn fetch-figwheel-main-edn [_] (read-string (slurp "figwheel-main.edn")))
(defn repl [env options] (apply cider.piggieback/cljs-repl env (mapcat identity options)))

(in-ns 'user)

;; A Piggieback REPL of another kind has no figwheel.
(when (= :figwheel flavour)
  (load-string
   "(ns figwheel.main.api)
    (defn repl-env [id] (get-in @figwheel.main/build-registry [id :repl-env]))
    (defn start [options id]
      (when (repl-env id) (throw (ex-info (format \"A build with id \\\"%s\\\" is already running.\" id) {})))
      (swap! figwheel.main/build-registry assoc id
             {:repl-env {} :config options :repl-options {:compiler-env (atom user/compiler-env)}}))"))

(defn reply [message fields]
  (transport/send (:transport message) (misc/response-for message (cond->> fields (:value fields) (merge {:ns (:ns message)})))))

(defn run-js [message code]
  (doseq [fields (or (get-in recorded [flavour code])
                     [{:value (binding [js? true *ns* (the-ns 'user)] (pr-str (eval (read-string code))))}])]
    (reply message fields)))

(defn shadow-eval [{:keys [session code] :as message}]
  (cond
    (= code ":cljs/quit") (do (swap! session assoc #'shadow.cljs.devtools.server.nrepl-impl/*repl-state* nil)
                              (reply message {:err "Exited CLJS session. You are now in CLJ again.\n"})
                              (reply message {:value ":cljs/quit" :printed-value 1 :ns "shadow.user"}))
    @connected? (run-js message code)
    :else (do (reply message {:err "No available JS runtime.\nSee https://shadow-cljs.github.io/docs/UsersGuide.html#repl-troubleshooting"})
              (reply message no-result))))

;; It reads one form. With nREPL 1.3, its `:cljs/quit` ends the runtime and stays in ClojureScript.
(defn piggieback-eval [{:keys [code] :as message}]
  (if (= code ":cljs/quit")
    (do (cljs.repl/-tear-down nil) (reply message {:value "nil" :ns "user"}))
    (run-js message code)))

(defn wrap-cljs [handler]
  (let [[state-var evaluate] (if (= :shadow flavour)
                               [#'shadow.cljs.devtools.server.nrepl-impl/*repl-state* shadow-eval]
                               [#'cider.piggieback/*cljs-repl-env* piggieback-eval])]
    (fn [{:keys [op session code] :as message}]
      (when-not (contains? @session state-var)
        (swap! session assoc state-var nil #'cider.piggieback/*cljs-compiler-env* nil
               #'*ns* (the-ns (if (= :shadow flavour) 'shadow.user 'user))))
      (if (and (= op "eval") (@session state-var))
        (future (evaluate message) (reply message {:status :done}))
        (handler (if-let [[_ name] (some->> code (re-find #"\(ns (clj-mcp\.(?:shadow|figwheel))\b"))]
                   (assoc message :code (str "(intern (create-ns '" name ") 'driver user/driver)"))
                   message))))))

(middleware/set-descriptor! #'wrap-cljs {:requires #{"clone"} :expects #{"eval" "describe"}})

(let [port (:port (server/start-server :bind "127.0.0.1" :handler (server/default-handler #'wrap-cljs)))
      port-file (io/file (if (= :shadow flavour) ".shadow-cljs/nrepl.port" "./.nrepl-port"))]
  (io/make-parents port-file)
  (spit port-file port)
  (println "nREPL server started on port" port "on host 127.0.0.1")
  @(promise))
