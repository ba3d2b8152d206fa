(ns clj-mcp.runtime
  "What clj-mcp needs inside a JVM: typed calls, short error reports, and stopping an evaluation for certain."
  (:require [clojure.edn :as edn]
            [clojure.main]
            [clojure.string :as str])
  (:import (clojure.lang Agent DynamicClassLoader)
           (java.util Collections Set WeakHashMap)
           (java.util.concurrent AbstractExecutorService ExecutorService)))

(defn invoke
  "Calls a helper's function on arguments in EDN. The answer is a string, which no print setting can cut short."
  [function arguments]
  (let [answer (apply function (edn/read-string arguments))]
    (binding [*print-length* nil *print-level* nil *print-meta* false *print-dup* false *print-readably* true]
      (pr-str answer))))

;;; Helpers that most sessions never need

(defonce ^:private loaders (atom {}))

(defn defer
  "Keeps the code that loads each of these helpers."
  [code-by-name]
  (swap! loaders into code-by-name)
  nil)

(defn- deferred [sym]
  (locking loaders
    (when-let [code (@loaders (namespace sym))]
      (binding [*warn-on-reflection* false *unchecked-math* false *compile-files* false] (load-string code))
      (swap! loaders dissoc (namespace sym))))
  (some-> (find-ns (symbol (namespace sym))) (ns-resolve (symbol (name sym)))))

;;; Lasting

(defonce ^{:private true :doc "By owner, the nREPL sessions that carry its questions."} tooling-sessions (atom {}))

(defn note-tooling-session [owner id]
  (swap! tooling-sessions update owner (fnil conj #{}) id)
  nil)

(defn take-tooling-sessions
  "Those that an earlier daemon left open."
  [owner]
  (vec (get (first (swap-vals! tooling-sessions dissoc owner)) owner)))

(defn when-abandoned
  "Calls `f` if another daemon takes over from the one that asks now. Gives a function that calls that off."
  [f]
  (let [thread-name (.getName (Thread/currentThread))
        open? (fn [by-owner] (some #(.contains thread-name %) (mapcat val by-owner)))
        call-off #(remove-watch tooling-sessions f)]
    (add-watch tooling-sessions f (fn [_ _ before now] (when (and (open? before) (not (open? now))) (call-off) (f))))
    call-off))

(defn- drop-spare-loaders
  "nREPL before 1.2 adds a class loader to its thread for each evaluation, until finding a class overflows the stack.
  Clojure keeps the classes that it defines in a table of its own, so a loader with no URLs holds nothing."
  []
  (let [thread (Thread/currentThread)]
    (loop [loader (.getContextClassLoader thread)]
      (if (and (= DynamicClassLoader (class loader))
               (instance? DynamicClassLoader (.getParent loader))
               (empty? (.getURLs ^DynamicClassLoader loader)))
        (recur (.getParent loader))
        (.setContextClassLoader thread loader)))))

(defonce ^:private evaluations (java.util.concurrent.atomic.AtomicLong.))

(defn- drop-spent-classes
  "Clojure makes a class to evaluate each form, and keeps it until the heap runs short. Nothing asks for it again, and
  tens of thousands of them slow Java 17 down and cost it gigabytes outside the heap. So it is with a trace's copies."
  []
  (when (zero? (mod (.incrementAndGet ^java.util.concurrent.atomic.AtomicLong evaluations) 500))
    (let [^java.util.Map classes (.get (doto (.getDeclaredField DynamicClassLoader "classCache") (.setAccessible true)) nil)]
      (doseq [name (.keySet classes) :when (re-find #"\$eval\d+$|__0__\d" name)]
        (.remove classes name)))))

(def ^:dynamic *agents-stopped*
  "A test run binds this to an atom, so that for its own code `shutdown-agents` does what it would in a new JVM."
  nil)

(defn- unstoppable [^ExecutorService executor]
  (proxy [AbstractExecutorService] []
    (execute [task]
      (if (some-> *agents-stopped* deref)
        (throw (java.util.concurrent.RejectedExecutionException. "A test has called shutdown-agents."))
        (.execute executor task)))
    (shutdown [] (some-> *agents-stopped* (reset! true)))
    (shutdownNow [] [])
    (isShutdown [] false)
    (isTerminated [] false)
    (awaitTermination [_ _] false)))

(defonce ^:private kept-agents
  (delay (set-agent-send-executor! (unstoppable Agent/pooledExecutor))
         (set-agent-send-off-executor! (unstoppable Agent/soloExecutor))))

(defn keep-agents-running
  "Many a `-main` ends in `shutdown-agents`, after which no future runs. nREPL before 1.3 itself runs on futures."
  []
  @kept-agents
  nil)

(defn heap-full?
  "Whether the last collection left next to no room. Such a JVM crawls for long before it throws."
  []
  (boolean (some (fn [^java.lang.management.MemoryPoolMXBean pool]
                   (when-let [usage (and (re-find #"Old|Tenured" (.getName pool)) (.getCollectionUsage pool))]
                     (< 0 (* 0.95 (.getMax usage)) (.getUsed usage))))
                 (java.lang.management.ManagementFactory/getMemoryPoolMXBeans))))

;;; Stopping

(defonce ^:private halted (Collections/synchronizedSet (Collections/newSetFromMap (WeakHashMap.))))

(defn- halted? [thread]
  (.contains ^Set halted thread))

(defonce ^:private error-before (ThreadLocal.))

(defonce ^{:private true :doc "What each of our interrupts threw, with the `*e` that it displaced."}
  displaced (Collections/synchronizedMap (WeakHashMap.)))

(defonce ^:private ^java.util.Map typed (Collections/synchronizedMap (WeakHashMap.)))

(defn typed-source
  "The :form, :ns and :order of a function or macro that was defined at the REPL, where no file has its text."
  [f]
  (when (instance? clojure.lang.AFunction f) (.get typed f)))

(defn typed-sources []
  (vec (.toArray (.values typed))))

(defonce ^{:doc "The :form and :ns of what clients last sent, softly held, the latest last. Its futures may still run."}
  recent-forms (atom []))

(defn note-form [form]
  (let [noted (java.lang.ref.SoftReference. {:form form :ns *ns*})]
    (swap! recent-forms #(conj (if (< (count %) 2000) % (into [] (drop 1000) %)) noted))))

(defn- note-typed [form value]
  (when (and (var? value) (seq? form) ('#{defn defn- defmacro} (first form)) (fn? @value))
    (.put typed @value {:form form :ns *ns* :order (clojure.lang.RT/nextID) :unchecked? *unchecked-math* :asserts? *assert*}))
  value)

(defn evaluate
  "nREPL goes on to the next form after an interrupt, and this does not. Code that reads `*in*` finds its end."
  [form]
  (drop-spare-loaders)
  (drop-spent-classes)
  (when (halted? (Thread/currentThread))
    (throw (InterruptedException.)))
  (when (contains? displaced *e)
    (set! *e (get displaced *e)))
  (.set ^ThreadLocal error-before *e)
  (binding [*in* (clojure.lang.LineNumberingPushbackReader. (java.io.StringReader. ""))]
    (try
      (note-typed form (eval form))
      ;; nREPL does not pass a forced stop to `caught`.
      (catch Throwable e
        (when (halted? (Thread/currentThread))
          (.put ^java.util.Map displaced e (.get ^ThreadLocal error-before)))
        (throw e))
      ;; Code may leave its own thread interrupted, on which nREPL before 1.3 ends the session's thread.
      (finally
        (when-not (halted? (Thread/currentThread))
          (Thread/interrupted))))))

(defonce ^{:doc "The threads that now evaluate or print for a client. A trace keeps its stand-ins out of their sight."}
  client-threads (atom #{}))

(defn- for-client [work]
  (let [thread (Thread/currentThread)]
    (try
      (swap! client-threads conj thread)
      (work)
      (finally (swap! client-threads disj thread)))))

(defn evaluate-for-client [form]
  (when-not (and (seq? form) (symbol? (first form)) (str/starts-with? (str (first form)) "clj-mcp."))
    (note-form form))
  (for-client #(evaluate form)))

(defn- session-threads
  "The threads of an nREPL session, each with its stack."
  [session]
  (filter (fn [[^Thread thread]] (.contains (.getName thread) session)) (Thread/getAllStackTraces)))

(defn- evaluating-threads [session]
  (for [[thread stack] (session-threads session)
        ;; The JVM cuts a deep stack short, before the frames of nREPL.
        :when (or (> (count stack) 200)
                  (some #(re-find #"interruptible_eval|^cider\.piggieback" (.getClassName ^StackTraceElement %)) stack))]
    thread))

(defn evaluating? [session]
  (boolean (seq (evaluating-threads session))))

(defn halt [session]
  (doseq [[thread] (session-threads session)]
    (.add ^Set halted thread)))

(defn- force-stop
  "Java 20 took `Thread.stop` away. nREPL 1.3 has an agent for it, if the JVM may attach to itself."
  [^Thread thread]
  (try
    (clojure.lang.Reflector/invokeNoArgInstanceMember thread "stop")
    true
    (catch Throwable _
      (try
        (when (#{"" "true"} (System/getProperty "jdk.attach.allowAttachSelf"))
          (require 'nrepl.util.jvmti)
          ((resolve 'nrepl.util.jvmti/stop-thread) thread)
          true)
        (catch Throwable _ false)))))

(defn await-stop
  "Whether the code of a halted and interrupted session has stopped, by force if need be."
  [session]
  (every? (fn [^Thread thread]
            (.join thread 500)
            (when (and (.isAlive thread) (force-stop thread))
              (.join thread 2000))
            (not-any? #{thread} (evaluating-threads session)))
          (evaluating-threads session)))

;;; Printing

(def whole-value-limit 4000)

(defn printed
  "What `pr` prints of a value, up to a limit, and whether that is all. The value may be endless, or hold itself."
  [value limit]
  (let [text (StringBuilder.)
        full (delay (Error.))
        accept (fn [^String more] (when (> (.length (.append text more)) limit) (throw @full)))
        writer (proxy [java.io.Writer] []
                 (write
                   ([more] (accept (cond (string? more) more (integer? more) (str (char more)) :else (String. ^chars more))))
                   ([more from length]
                    (accept (if (string? more) (subs more from (+ from length)) (String. ^chars more (int from) (int length))))))
                 (flush [])
                 (close []))]
    (try
      (if *print-dup* (print-dup value writer) (print-method value writer))
      [(str text) true]
      (catch Throwable e
        (if (or (realized? full) (and (instance? StackOverflowError e) (> (.length text) 200)))
          [(subs (str text) 0 (min limit (.length text))) false]
          (throw e))))))

(defonce ^:private handles (atom (sorted-map)))

(defn held
  "A value that a reply showed by its shape."
  [number]
  (or (some-> ^java.lang.ref.SoftReference (@handles number) .get)
      (throw (IllegalArgumentException. (str "Value " number " is no longer held. Evaluate it again.")))))

(defn- hold [value]
  (let [add #(assoc (into (empty %) (take-last 31 %)) (inc (or (ffirst (rseq %)) 0)) (java.lang.ref.SoftReference. value))]
    (ffirst (rseq (swap! handles add)))))

(defn may-be-image? [value]
  (or (bytes? value) (some-> value class .getName (str/includes? ".awt.image."))))

(defn print-value
  "Prints a result for a model: an image after a mark that exchange.rs knows, and a large value by its shape."
  [value ^java.io.Writer writer & _]
  (let [image (when (may-be-image? value) ((deferred 'clj-mcp.shape/image) value))
        [text whole?] (when-not image (for-client #(printed value whole-value-limit)))]
    (.write writer (str (cond
                          image (str "\u0001image " image)
                          whole? text
                          :else (str ((deferred 'clj-mcp.shape/describe) value text)
                                     "\n;; Too large to print. (clj-mcp.runtime/held " (hold value)
                                     ") is this value, for `get-in`, `take` or `prn`."))))))

;;; Taps

(defonce ^:private taps (atom {:count 0 :kept [] :read {}}))

(defonce ^:private tap-listener
  (delay (when-let [add-tap (resolve 'clojure.core/add-tap)]
           (add-tap (fn [value]
                      (swap! taps (fn [{:keys [count kept] :as all}]
                                    (assoc all :count (inc count)
                                           :kept (conj (vec (take-last 99 kept))
                                                       [(inc count) (java.lang.ref.SoftReference. [value]) (System/nanoTime)])))))))))

(defn listen-to-taps []
  @tap-listener
  nil)

(def ^:private unprintable "(it cannot be printed)")
(def ^:private forgotten "(no longer held)")

(defn- in-time
  "Printing a value may block, so it gets a thread and a deadline. Gives nil if it fails."
  [millis ^Callable work]
  (let [task (java.util.concurrent.FutureTask. work)]
    (doto (Thread. task "clj-mcp print") (.setDaemon true) (.start))
    (try
      (.get task millis java.util.concurrent.TimeUnit/MILLISECONDS)
      (catch Exception _ (.cancel task true) nil))))

(defn- tap-text [^java.lang.ref.SoftReference reference]
  (or (in-time 500 #(if-let [[value] (.get reference)]
                      (let [[text whole?] (printed value 1000)]
                        (if whole? text (str text "… (clj-mcp.runtime/held " (hold value) ") is all of it")))
                      forgotten))
      unprintable))

(defn read-taps
  "The values that a session has not read, or with no session all that are kept."
  [session]
  ;; `tap>` hands its values to another thread.
  (when-let [^java.util.Queue queue (some-> (resolve 'clojure.core/tapq) deref)]
    (dotimes [_ 20] (when-not (.isEmpty queue) (Thread/sleep 5))))
  (let [{:keys [count kept read]} @taps]
    (when session (swap! taps assoc-in [:read session] count))
    (vec (for [[number reference] kept :when (> number (get read session 0))]
           {:number number :text (tap-text reference)}))))

;;; Looks for a person, which compute nothing lazy and mark nothing as read

(defonce ^:private life (str (System/currentTimeMillis) "-" (System/nanoTime)))

(defn- glance [value whole?]
  (let [look (deferred 'clj-mcp.shape/glance)]
    (or (in-time 10000 #(look value whole?)) {:text unprintable})))

(defn peek-taps
  "The start of each value that was tapped after this one, which may be another JVM's."
  [known-life after]
  (let [deadline (+ (System/nanoTime) 2000000000)
        tap (fn [[number ^java.lang.ref.SoftReference reference at]]
              {:number number
               :text (if-let [[value] (.get reference)] (:text (glance value false)) forgotten)
               :age-millis (quot (- (System/nanoTime) (or at (System/nanoTime))) 1000000)})]
    {:life life
     ;; What is left waits for the next question.
     :taps (reduce #(if (and (seq %1) (> (System/nanoTime) deadline)) (reduced %1) (conj %1 (tap %2)))
                   []
                   (filter #(or (not= life known-life) (> (first %) after)) (:kept @taps)))}))

(defn peek-tap [known-life number]
  (when-let [[_ ^java.lang.ref.SoftReference reference] (first (filter #(= number (first %)) (:kept @taps)))]
    (when-let [[value] (and (= life known-life) (.get reference))]
      (glance value true))))

(defn peek-held [number]
  (some-> ^java.lang.ref.SoftReference (@handles number) .get (glance true)))

;;; Errors

(defn- plain-message
  "Without the JVM's talk of modules and loaders."
  [message]
  (str/replace message #"(?:class )?([\w.$\[;]+) cannot be cast to (?:class )?([\w.$\[;]+)(?: \(.* loader .*\))?"
               (fn [[_ from to]]
                 (let [short #(str/replace % #"^(java|clojure)\.lang\." "")]
                   (str (short from) " cannot be cast to " (if (= from to) "another definition of that class" (short to)))))))

(defn shorten [^String text limit]
  (if (> (count text) limit) (str (subs text 0 limit) "…") text))

(defn causes [e]
  (take 8 (take-while some? (iterate #(.getCause ^Throwable %) e))))

(defn- show-data [data]
  (try
    (binding [*print-length* 20 *print-level* 5]
      (shorten (pr-str data) 1000))
    (catch Throwable _ "(its data cannot be printed)")))

(defn headline [^Throwable e]
  (let [{:clojure.error/keys [phase source line] :as data} (ex-data e)]
    (cond
      (= :print-eval-result phase) "Error while printing the result"
      (and phase source) (when-not (str/starts-with? source "NO_SOURCE")
                           (str "Error while loading " source ":" line))
      :else (str (str/replace (.getName (class e)) #"^(java|clojure)\.lang\." "")
                 (some-> (.getMessage e) (shorten 2000) plain-message (->> (str ": ")))
                 (when (seq data) (str " " (show-data data)))))))

(defn function-name [^StackTraceElement frame]
  (if (re-find #"\.java$" (str (.getFileName frame)))
    (str (.getClassName frame) "." (.getMethodName frame))
    (-> (Compiler/demunge (.getClassName frame))
        (str/replace #"--\d+" "")
        (str/replace #"/eval\d+" "/eval")
        ;; This is a trace's copy of a type's method.
        (str/replace "/-DOT-" "."))))

(defn- frame-name [^StackTraceElement frame]
  (str (function-name frame)
       " (" (str/replace (str (.getFileName frame)) #"^(NO_SOURCE_FILE|form-init\d+\.clj)$" "REPL")
       ":" (.getLineNumber frame) ")"))

(defn- telling-frames
  "The frames of the program and its libraries, without those of the language and the REPL."
  [stack]
  (->> stack
       (take-while #(not (re-find #"^(nrepl|clj_mcp(?!\.(recorder|stand_ins|tracing|profile)\$))\."
                                  (.getClassName ^StackTraceElement %))))
       (partition-by #(.getClassName ^StackTraceElement %))
       (mapcat (fn [frames] (or (seq (filter #(= "invokeStatic" (.getMethodName ^StackTraceElement %)) frames)) frames)))
       (remove #(re-find #"^(clj_mcp\.|clojure\.(lang\.|core[$.]protocols|core\$|main\$)|java\.|jdk\.|sun\.)"
                         (.getClassName ^StackTraceElement %)))
       (map frame-name)
       (distinct)
       (take 6)))

(defn whereabouts
  "The frames of the code that an nREPL session is running."
  [session]
  (vec (some-> ^Thread (first (evaluating-threads session)) .getStackTrace telling-frames)))

(defn- syntax-error? [e]
  (#{:read-source :macro-syntax-check :macroexpansion :compile-syntax-check :compilation}
   (:clojure.error/phase (ex-data e))))

(defn- syntax-report
  "Clojure's own words suit errors of reading, compiling and macro expansion."
  [e]
  (let [data (ex-data (last (causes e)))]
    (str (plain-message (shorten (str/trim ((resolve 'clojure.main/err->msg) e)) 2000))
         (when (and (seq data) (not-any? #(and (keyword? %) (re-find #"^:clojure\." (str %))) (keys data)))
           (str " " (show-data data))))))

(defn report
  "The cause chain with each `ex-data`, then the few frames that matter."
  [e]
  (let [syntax (when (resolve 'clojure.main/err->msg) (last (filter syntax-error? (causes e))))
        chain (keep headline (take-while #(not (identical? syntax %)) (causes e)))]
    (if syntax
      (str/join "\nCaused by " (concat chain [(syntax-report syntax)]))
      (str (str/join "\nCaused by " chain)
           (apply str (map #(str "\n  at " %) (telling-frames (.getStackTrace ^Throwable (last (causes e))))))))))

(defn caught
  "What an interrupt throws is our doing, so it is neither shown nor left in `*e`."
  [e]
  (if (halted? (Thread/currentThread))
    (.put ^java.util.Map displaced e (.get ^ThreadLocal error-before))
    (do (flush)
        (binding [*out* *err*]
          (println (report e))
          (when (some #(re-find #"^(Unable to|No such|No matching|Wrong number)|ClassNotFound" (str (.getMessage ^Throwable %) (class %)))
                      (causes e))
            (some-> (try ((deferred 'clj-mcp.hints/hint) e) (catch Exception _)) println))
          (flush)))))
