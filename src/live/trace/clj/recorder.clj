(ns clj-mcp.recorder
  "What traced code calls as it runs. Nothing here computes a lazy value, or hashes or compares one of the user's."
  (:require [clj-mcp.brief :as brief])
  (:import (clojure.lang Atom IPersistentCollection RT Ref Var Volatile)
           (java.lang.ref SoftReference)
           (java.util ArrayList Collection Collections List Map WeakHashMap)
           (java.util.concurrent ConcurrentHashMap)
           (java.util.concurrent.atomic AtomicLong)))

(def ^:private step-limit 3000000)
(def ^:private depth-limit 60)
(def call-limit 20000)
(def ^:private hit-limit 8)

(def ^:dynamic *trace*
  "The trace that this thread works for, or :off while it does work of our own."
  nil)

(defn- blank-trace []
  {:id (RT/nextID)
   :steps-left (AtomicLong. step-limit)
   :call-count (AtomicLong.)
   ;; For each thread, an array of its innermost unfinished expression and call.
   :threads (ConcurrentHashMap.)
   ;; For each of the user's functions, the one that records its calls.
   :traced (ConcurrentHashMap.)
   :sites (ConcurrentHashMap.)
   :blames (Collections/synchronizedMap (WeakHashMap.))
   :unseqable (ConcurrentHashMap.)
   :calls (ArrayList.)
   :hits (atom {:count 0 :kept []})
   :too-deep (atom #{})
   :had-company (volatile! false)
   :owner (volatile! nil)})

(defn live? [trace]
  (pos? (.get ^AtomicLong (:steps-left trace))))

(defonce ^:private ^Map open-traces (ConcurrentHashMap.))

(defn new-trace []
  (let [trace (blank-trace)]
    (.put open-traces (:id trace) trace)
    trace))

(defn close [trace]
  (.remove open-traces (:id trace))
  (.set ^AtomicLong (:steps-left trace) 0))

(def ^:private closed-trace (doto (blank-trace) close))

(defn trace-of [id]
  (.getOrDefault open-traces id closed-trace))

(defn take-calls [{:keys [^List calls]}]
  (locking calls
    (let [taken (into [] calls)]
      (.clear calls)
      taken)))

(defn forget
  "A closure of the traced run may live on, and must not keep what was recorded."
  [trace]
  (take-calls trace)
  (reset! (:hits trace) nil)
  (doseq [part [:threads :traced :sites :blames :unseqable]]
    (.clear ^Map (trace part))))

(def ^:private ^Var nrepl-message
  (some-> (find-ns 'nrepl.middleware.interruptible-eval) (ns-resolve '*msg*)))

(defn- ours?
  "A thread with no trace has been handed a closure of the traced run. It works for that run, unless for a client."
  [trace]
  (and (live? trace)
       (if-let [bound *trace*]
         (identical? bound trace)
         (not (and nrepl-message (.get nrepl-message))))))

(defn- state-of ^objects [trace]
  (let [^Map threads (:threads trace)
        thread (Thread/currentThread)]
    (or (.get threads thread) (let [state (object-array 2)] (.put threads thread state) state))))

;;; Values

(deftype Held [^SoftReference reference])

(defn- hold
  "To keep the head of a long sequence would fill a heap that the code alone does not."
  [value]
  (if (and (seq? value) (not (list? value))) (Held. (SoftReference. value)) value))

(defn held [value]
  (if (instance? Held value) (or (.get ^SoftReference (.reference ^Held value)) '…) value))

(defn- changeable? [value]
  (or (instance? Atom value) (instance? Ref value) (instance? Volatile value) (instance? StringBuilder value)
      (instance? java.util.Date value) (brief/array? value)
      (and (or (instance? Collection value) (instance? Map value)) (not (instance? IPersistentCollection value)))))

(defn- holds-state?
  "Whether this is a small map with an atom or its like in it, as a component is."
  [value]
  (and (or (instance? clojure.lang.PersistentArrayMap value) (record? value))
       (some #(and (changeable? %) (not (inst? %))) (vals value))))

(defn- as-it-is-now [value]
  (if (or (changeable? value) (holds-state? value))
    (symbol nil (brief/show value 100))
    (hold value)))

(defn- hold-arguments [keep arguments]
  (if (or (nil? arguments) (and (counted? arguments) (<= (count arguments) 20)))
    (mapv keep arguments)
    (hold arguments)))

;;; Stand-ins

(defonce ^{:doc "For each function that stands in a var or a table, the one that it stands for."}
  ^Map originals (Collections/synchronizedMap (WeakHashMap.)))

(defn original [value]
  (or (when (instance? clojure.lang.AFunction value) (.get originals value)) value))

(defn target
  "What a stand-in calls. For everyone but the traced run, that is the function itself."
  [plain]
  (let [trace *trace*]
    (or (when (map? trace) (.get ^Map (:traced trace) plain)) plain)))

(defn pick
  "What traced code calls in place of a function that it holds."
  [trace f]
  (let [plain (original (if (var? f) @f f))]
    (or (when (and (or (instance? clojure.lang.AFunction plain) (instance? clojure.lang.MultiFn plain)) (ours? trace))
          (.get ^Map (:traced trace) plain))
        f)))

;;; Expressions

(defn- step [trace site arguments]
  (when (ours? trace)
    (.decrementAndGet ^AtomicLong (:steps-left trace))
    (let [state (state-of trace)
          outer (aget state 0)]
      (aset state 0 (conj site (hold-arguments hold arguments)))
      outer)))

(defn enter
  "Notes that an expression is about to apply its operator. Gives what `leave` needs."
  [trace id arguments]
  (when (live? trace) (step trace [id nil] arguments)))

(defn enter-lazy
  "As `enter`, for a function that would only later find that its last argument is no collection."
  [trace id arguments]
  (let [source (peek arguments)]
    (when (and (not (seqable? source)) (ours? trace))
      (.put ^Map (:unseqable trace) (.getName (class source))
            {:site [id nil (mapv hold arguments)] :call (aget (state-of trace) 1)})))
  (enter trace id arguments))

(defn leave [trace outer]
  (when (ours? trace) (aset (state-of trace) 0 outer)))

(defn innermost [trace]
  (when (ours? trace) (aget (state-of trace) 0)))

(defn note-throw
  "The expression that was begun and not left is the one that threw."
  [trace e]
  (when (ours? trace)
    (let [^Map blames (:blames trace)
          state (state-of trace)
          now {:site (aget state 0) :call (aget state 1)}
          known (.get blames e)
          ;; One object may be thrown many times. On its way up, it only passes calls that began earlier.
          anew? #(and (= (first (:site known)) (first (:site now))) (> (:id (:call now) 0) (:id (:call known) 0)))]
      (when (or (nil? known) (anew?))
        (when (> (.size blames) 1000) (.clear blames))
        (.put blames e now)))))

(defn caught [trace outer e]
  (note-throw trace e)
  (leave trace outer))

(defn callback
  "Stands for a function that is given to `map` or its like, so that a throw shows the item."
  [trace id f]
  (if (ours? trace)
    (fn [& arguments]
      (let [outer (step trace [id [f]] arguments)
            result (apply (pick trace f) arguments)]
        (leave trace outer)
        result))
    f))

(defn hit
  "Keeps the first few passes of a line, and the last. `values` gives names with their values."
  [trace values]
  (when (ours? trace)
    (let [values (binding [*trace* :off] (mapv (fn [[name value]] [name (as-it-is-now value)]) (values)))]
      (swap! (:hits trace) (fn [{:keys [count kept]}]
                             {:count (inc count)
                              :kept (conj (if (< count hit-limit) kept (pop kept)) {:number (inc count) :values values})})))))

;;; Calls

(defn- record [trace name shown? f arguments]
  (let [state (state-of trace)
        outer (aget state 0)
        parent (aget state 1)
        ^List calls (:calls trace)
        kept? (and shown? (< (.size calls) call-limit))
        keep (if kept? as-it-is-now hold)
        outcome (volatile! nil)
        call {:id (if shown? (.incrementAndGet ^AtomicLong (:call-count trace)) 0)
              :name name :arguments (hold-arguments keep arguments) :outcome outcome
              :parent parent :depth (inc (:depth parent 0))
              :thread (when-not (or parent (identical? @(:owner trace) (Thread/currentThread)))
                        (.getName (Thread/currentThread)))}
        binds? (nil? *trace*)]
    (.decrementAndGet ^AtomicLong (:steps-left trace))
    (when kept? (locking calls (.add calls call)))
    (aset state 1 call)
    (when binds? (push-thread-bindings {#'*trace* trace}))
    (try
      (let [result (apply f arguments)]
        (vreset! outcome {:result (keep result)})
        result)
      (catch Throwable e
        (note-throw trace e)
        (vreset! outcome {:threw e})
        (throw e))
      (finally
        (aset state 0 outer)
        (aset state 1 parent)
        (when binds? (pop-thread-bindings))))))

(defn recording
  "A function that records its calls. `choose` gives the name and the function to run for some arguments, or nil to
  record nothing. A deep recursion goes on without us after `give-up`, since our frames would overflow its stack."
  [trace plain shown? choose give-up]
  (fn [& arguments]
    (cond
      (not (ours? trace)) (do (when-not (live? trace) (give-up)) (apply plain arguments))
      (>= (:depth (aget (state-of trace) 1) 0) depth-limit)
      (do (swap! (:too-deep trace) conj (:name (aget (state-of trace) 1))) (give-up) (apply plain arguments))
      :else (if-let [[name f] (choose arguments)]
              (record trace name shown? f arguments)
              (apply plain arguments)))))
