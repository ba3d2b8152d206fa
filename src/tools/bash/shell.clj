(ns clj-mcp.shell
  "Runs the commands of the bash tool under :bash-over-nrepl."
  (:require [clojure.java.shell :as shell])
  (:import (java.io File InputStream)
           (java.util List)
           (java.util.concurrent TimeUnit)))

(defonce ^:private running (atom {}))

(defn- drain
  "Reads a stream to its end, keeping `limit` bytes from each end as characters. Gives a function for what came so far."
  [^InputStream stream ^long limit]
  (let [kept (StringBuilder.)
        length (atom 0)
        reading (atom false)
        reader (future
                 (let [buffer (byte-array 65536)]
                   (reset! reading true)
                   (loop []
                     (let [n (.read stream buffer)]
                       (when (pos? n)
                         (locking kept
                           (swap! length + n)
                           (.append kept (String. buffer 0 n "ISO-8859-1"))
                           (when (> (.length kept) (* 2 limit))
                             (.delete kept limit (- (.length kept) limit))))
                         (recur))))))]
    (fn []
      ;; A job left in the background may hold the stream open for good, so this waits only while there is output.
      (try
        (loop [tries 20]
          (when (and (= ::open (deref reader 100 ::open)) (pos? tries) (or (not @reading) (pos? (.available stream))))
            (recur (dec tries))))
        (catch Exception _))
      (locking kept [(str kept) @length]))))

(defn- kill-tree-on-java-8
  "Java 8 knows nothing of a process's children, so `ps` is asked."
  [process]
  (let [pid (str (.get (doto (.getDeclaredField (class process) "pid") (.setAccessible true)) process))
        pairs (partition 2 (re-seq #"\d+" (:out (shell/sh "ps" "-A" "-o" "pid=" "-o" "ppid="))))
        children (fn [parent] (for [[child its-parent] pairs :when (= parent its-parent)] child))]
    (apply shell/sh "bash" "-c" "kill -9 \"$@\"" "kill" (tree-seq any? children pid))))

(defn- kill-tree [process]
  ;; These classes came with Java 9, and only their public types may be called.
  (let [call (fn [^String type method object]
               (.invoke (.getMethod (Class/forName type) method (make-array Class 0)) object (object-array 0)))
        descendants (.toArray ^java.util.stream.Stream (call "java.lang.Process" "descendants" process))]
    (doseq [handle (cons (call "java.lang.Process" "toHandle" process) descendants)]
      (call "java.lang.ProcessHandle" "destroyForcibly" handle))))

(defn cancel
  "Ends a command and all that it started. One that has not started yet is ended as it starts."
  [id]
  (when-let [process (get (swap! running update id identity) id)]
    (if (= "1.8" (System/getProperty "java.specification.version"))
      (kill-tree-on-java-8 process)
      (kill-tree process))))

(defn run
  "Runs in the first of `folders` that exists. The :code is nil after a timeout."
  [id ^String command folders timeout-ms limit]
  (let [^File folder (or (first (filter #(.isDirectory ^File %) (map #(.getAbsoluteFile (File. ^String %)) folders)))
                         (throw (ex-info (str "The REPL has no folder " (first folders)) {})))
        ;; The command goes in as input, since a JVM in an ASCII locale mangles arguments.
        ^List words ["bash" "-c" "eval \"$(cat)\""]
        process (.start (.directory (ProcessBuilder. words) folder))
        out (drain (.getInputStream process) limit)
        err (drain (.getErrorStream process) limit)]
    (with-open [input (.getOutputStream process)]
      (.write input (.getBytes command "UTF-8")))
    (when (contains? (first (swap-vals! running assoc id process)) id) (cancel id))
    ;; A later daemon closes this thread's session, so another thread keeps the time.
    (let [code @(future
                  (let [code (when (.waitFor process (long timeout-ms) TimeUnit/MILLISECONDS) (.exitValue process))]
                    (when-not code (cancel id))
                    (swap! running dissoc id)
                    code))]
      {:code code :out (out) :err (err)})))
