(ns clj-mcp.profile
  "Samples the stacks of the threads that work for one run."
  (:require [clj-mcp.runtime :as runtime]
            [clojure.string :as str])
  (:import (java.util Map)
           (java.util.concurrent ConcurrentHashMap)))

(def ^:private stack-limit 2000)
(def ^:private depth-limit 100)

(defn- clojure-frame? [^StackTraceElement frame]
  (not (str/ends-with? (str (or (.getFileName frame) ".java")) ".java")))

(defn- telling
  "Innermost first: the Java method that Clojure code is in, and the Clojure functions, each call once."
  [stack]
  (let [named? (fn [pattern] #(re-find pattern (.getClassName ^StackTraceElement %)))
        [java others] (split-with (complement clojure-frame?) stack)]
    (->> (take-while (complement (named? #"^clj_mcp\.tracing\$run")) others)
         (filter clojure-frame?)
         (remove (named? #"^(clj_mcp\.|nrepl\.|clojure\.(test|main)\$|clojure\.core\$(apply|eval|with_bindings|binding_conv))"))
         (partition-by #(.getClassName ^StackTraceElement %))
         (map first)
         (concat (take-last 1 (remove (named? #"^(clojure\.lang\.|java\.lang\.(reflect|invoke)\.|jdk\.internal\.|sun\.reflect)") java)))
         (take depth-limit)
         vec)))

(defn start
  "Samples this thread, and those in `watch`, while `running?`."
  [running?]
  (let [profile {:threads (doto (ConcurrentHashMap.) (.put (Thread/currentThread) true))
                 :samples (atom {})
                 :started (System/nanoTime)
                 :ended (volatile! nil)}
        add (fn [samples stack]
              (update samples (if (or (< (count samples) stack-limit) (samples stack)) stack []) (fnil inc 0)))
        sample (fn []
                 (while (running?)
                   (doseq [^Thread thread (keys (:threads profile))
                           :let [stack (telling (.getStackTrace thread))]
                           :when (seq stack)]
                     (swap! (:samples profile) add stack))
                   (vreset! (:ended profile) (System/nanoTime))
                   (Thread/sleep 2)))]
    (doto (Thread. ^Runnable sample "clj-mcp profile") (.setDaemon true) (.start))
    profile))

(defn watch
  "Calls `f` with this thread among those that are sampled."
  [{:keys [^Map threads]} f arguments]
  (if (.putIfAbsent threads (Thread/currentThread) true)
    (apply f arguments)
    (try (apply f arguments) (finally (.remove threads (Thread/currentThread))))))

(defn result [{:keys [samples started ended]} index]
  (let [frame (memoize (fn [^StackTraceElement frame]
                         (let [file (index (first (str/split (.getClassName frame) #"\$|\.(?=[A-Z][^.]*$)")))
                               typed? (re-find #"^(NO_SOURCE_FILE|form-init)" (str (.getFileName frame)))]
                           {:name (runtime/function-name frame)
                            :place (when (or file typed?)
                                     (str (if typed? "REPL" (:path file)) ":" (.getLineNumber frame)))})))]
    {:millis (quot (- (or @ended started) started) 1000000)
     :stacks (mapv (fn [[stack samples]] {:frames (mapv frame (rseq stack)) :samples samples}) @samples)}))
