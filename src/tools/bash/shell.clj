(ns clj-mcp.shell
  "Runs the commands of the bash tool under :bash-over-nrepl."
  (:import (java.io File InputStream)
           (java.lang ProcessHandle)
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

(defn cancel
  "Ends a command and all that it started. One that has not started yet is ended as it starts."
  [id]
  (when-let [^Process process (get (swap! running update id identity) id)]
    (let [descendants (vec (.toArray (.descendants process)))]
      (doseq [^ProcessHandle handle (cons (.toHandle process) descendants)]
        (.destroyForcibly handle)))))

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
