(ns clj-mcp.threads
  "The threads that can still act after the code that started them has ended."
  (:import (java.util.concurrent.locks LockSupport)))

(def ^:private housekeeping
  #"(?x) ^(clj-mcp | process\ reaper | Keep-Alive- | Cleaner- | Common-Cleaner | Java2D\ Disposer | clojure\.core/tap-loop
           | Attach\ Listener | Reference\ Handler | Finalizer | Signal\ Dispatcher | Notification\ Thread)")

(defn- others
  "This takes no stack, for which the JVM would have to stop every thread."
  []
  (let [^ThreadGroup root (last (take-while some? (iterate #(.getParent ^ThreadGroup %) (.getThreadGroup (Thread/currentThread)))))
        ^"[Ljava.lang.Thread;" all (make-array Thread (+ 64 (* 2 (.activeCount root))))]
    (remove #(or (identical? % (Thread/currentThread)) (re-find housekeeping (.getName ^Thread %)))
            (take (.enumerate root all) all))))

(defn- activity
  "A pool's :idle worker does nothing until it is given a task. A scheduler waits with a time limit if it has one."
  [^Thread thread]
  (let [frames (apply str (map (fn [^StackTraceElement frame] (str (.getClassName frame) "." (.getMethodName frame) " "))
                               (.getStackTrace thread)))
        state (.getState thread)]
    (cond
      (not (.isAlive thread)) :idle
      (re-find #"java\.util\.(TimerThread|concurrent\.(DelayQueue|DelayScheduler|\w+\$DelayedWorkQueue))" frames)
      (if (= Thread$State/WAITING state) :busy :scheduled)
      (and (or (.isDaemon thread) (.startsWith (.getName thread) "clojure-agent-"))
           (re-find #"ThreadPoolExecutor\.getTask|\.park\w* \S+(awaitWork|ForkJoinPool\.runWorker) " frames)) :idle
      (and (= Thread$State/RUNNABLE state) (re-find #"^$|runWorker|Thread\.exit" frames)) :working
      :else :busy)))

(defn lasting
  "Gives each such thread, and whether it is a scheduler that has a task. A worker gets a moment to come to rest."
  []
  (loop [tries 20]
    (let [all (mapv (juxt identity activity) (others))]
      (if (and (pos? tries) (some #(= :working (peek %)) all))
        (do (LockSupport/parkNanos 5000000) (recur (dec tries)))
        (into {} (for [[thread activity] all :when (not= :idle activity)] [thread (= :scheduled activity)]))))))
