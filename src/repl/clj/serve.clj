(let [{:keys [major minor]} *clojure-version*
      too-old (cond
                (and (= 1 major) (< minor 9)) (str "Clojure " (clojure-version) " is too old: clj-mcp needs 1.9 or later.")
                (nil? (.getResource (clojure.lang.RT/baseLoader) "nrepl/middleware/print.clj"))
                "The project's nREPL is too old: clj-mcp needs nrepl/nrepl 0.6 or later, which Leiningen has from 2.9.")]
  (when too-old
    (println too-old)
    (System/exit 1)))

(ns clj-mcp.serve
  "The main program of a JVM that clj-mcp launches: nREPL on a private Unix socket.
  Each argument is the name of a middleware, or Leiningen's :repl-options."
  (:require [clojure.java.io :as io]
            [clojure.string :as str]
            [nrepl.config :as config]
            [nrepl.misc :as misc]
            [nrepl.server :as server]
            [nrepl.transport :as transport])
  (:import (java.io BufferedInputStream BufferedOutputStream InputStream OutputStream)
           (java.nio ByteBuffer)
           (java.nio.channels SelectionKey Selector ServerSocketChannel SocketChannel)))

;; Interrupting a thread that is writing to a blocking channel closes the channel, and nREPL
;; writes from the threads that it interrupts. A non-blocking channel has no such rule.

(defn- selector ^Selector [^SocketChannel channel operation]
  (let [selector (Selector/open)]
    (.register channel selector operation)
    selector))

(defn- await-ready [^Selector selector]
  (.select selector)
  (.clear (.selectedKeys selector)))

(defn- input [^SocketChannel channel]
  (let [readable (selector channel SelectionKey/OP_READ)]
    (proxy [InputStream] []
      (read [bytes offset length]
        (let [buffer (ByteBuffer/wrap bytes (int offset) (int length))]
          (loop []
            (let [count (.read channel buffer)]
              (if (zero? count)
                (do (when (.isInterrupted (Thread/currentThread)) (throw (InterruptedException.)))
                    (await-ready readable)
                    (recur))
                (Integer/valueOf count))))))
      (close [] (.close channel) (.close readable)))))

(defn- output [^SocketChannel channel]
  (let [writable (selector channel SelectionKey/OP_WRITE)]
    (proxy [OutputStream] []
      (write [bytes offset length]
        (let [buffer (ByteBuffer/wrap bytes (int offset) (int length))]
          (try
            (while (do (.write channel buffer) (.hasRemaining buffer))
              (await-ready writable))
            ;; This is how nREPL knows a client that has left.
            (catch java.io.IOException e
              (throw (java.net.SocketException. (str e)))))))
      (close [] (.close writable)))))

(defn- uninterruptible-transport
  "Output for a client that has left, such as a daemon that was restarted, goes to the process's own."
  [^SocketChannel channel]
  (.configureBlocking channel false)
  (let [bencode (transport/bencode (BufferedInputStream. (input channel)) (BufferedOutputStream. (output channel)))
        gone (volatile! false)]
    (reify
      transport/Transport
      (recv [_] (transport/recv bencode))
      (recv [_ timeout] (transport/recv bencode timeout))
      (send [this message]
        (when-not @gone
          (try (transport/send bencode message)
               (catch Exception e
                 (when (and (.isOpen channel) (not (instance? java.net.SocketException e)))
                   (throw e))
                 (vreset! gone true))))
        (when-let [text (and @gone (or (:out message) (:err message)))]
          (doto System/out (.print (str text)) (.flush)))
        this)
      java.io.Closeable
      (close [_] (.close ^java.io.Closeable bencode)))))

(defn- requested-middleware [argument]
  (let [value (binding [*read-eval* false *default-data-reader-fn* (fn [_ value] value)] (read-string argument))]
    (filter symbol? (if (map? value) (:nrepl-middleware value) [value]))))

(defn- configured-middleware []
  (let [named (:middleware config/config)]
    (if (symbol? named) [named] named)))

(defn- editor-middleware
  "What CIDER and Calva look for, when the project has it."
  []
  (for [[resource sym] {"cider/nrepl.clj" 'cider.nrepl/cider-middleware
                        "cider/piggieback.clj" 'cider.piggieback/wrap-cljs-repl}
        :when (io/resource resource)]
    sym))

(defn- middleware-vars
  "A name stands for one middleware, or for a list of names. One that does not load is left out."
  [name]
  (try
    (let [var (if (var? name) name (let [sym (symbol name)] (require (symbol (namespace sym))) (resolve sym)))]
      (cond
        (nil? var) (throw (Exception. "Its namespace has no such var."))
        (sequential? @var) (doall (mapcat middleware-vars @var))
        :else [var]))
    (catch Throwable e
      (when-not (:optional (meta name))
        (let [causes (take 5 (take-while some? (iterate #(.getCause ^Throwable %) e)))]
          (println "The middleware" name "is left out:" (str/join "\nCaused by: " causes)))))))

(defn- answering-failures
  "nREPL only logs what a middleware throws, and leaves the request waiting for good."
  [handler]
  (fn [request]
    (try
      (handler request)
      (catch Throwable e
        (let [text (str "An nREPL middleware threw " e "\n  at " (first (.getStackTrace e)) "\n")]
          (transport/send (:transport request) (misc/response-for request :err text :status #{:eval-error :done})))
        (throw e)))))

(defn- has-unix-sockets? []
  (try (Class/forName "java.net.UnixDomainSocketAddress")
       (catch ClassNotFoundException _ false)))

(defn- watch-missing-folders
  "Java drops a classpath folder that does not exist at start, such as `src` in a new project."
  []
  (let [loader (clojure.lang.DynamicClassLoader. (.getContextClassLoader (Thread/currentThread)))]
    (doseq [entry (.split (System/getProperty "java.class.path") java.io.File/pathSeparator)
            :let [file (.getAbsoluteFile (io/file entry))]
            :when (not (.exists file))]
      (.addURL loader (.toURL (java.net.URI. (str (.toURI file) "/")))))
    (.setContextClassLoader (Thread/currentThread) loader)))

(defn- serve-socket
  "nREPL before 0.9 ignores `:socket`, and would listen on a port that nobody is told of."
  [^String path handler]
  (let [family (Enum/valueOf java.net.StandardProtocolFamily "UNIX")
        call-static #(clojure.lang.Reflector/invokeStaticMethod ^String %1 ^String %2 (object-array [%3]))
        ^ServerSocketChannel listener (call-static "java.nio.channels.ServerSocketChannel" "open" family)]
    (.bind listener (call-static "java.net.UnixDomainSocketAddress" "of" path))
    (loop []
      (let [channel (.accept listener)]
        (future (with-open [^java.io.Closeable transport (uninterruptible-transport channel)]
                  (server/handle handler transport))))
      (recur))))

(defn- revive-agents
  "`user.clj` may have called `shutdown-agents`."
  []
  (when (.isShutdown clojure.lang.Agent/soloExecutor)
    (set-agent-send-executor! (java.util.concurrent.Executors/newCachedThreadPool))
    (set-agent-send-off-executor! (java.util.concurrent.Executors/newCachedThreadPool))))

(defn- serve [middleware]
  (let [names (concat middleware (configured-middleware) (editor-middleware))
        handler (answering-failures (apply server/default-handler (distinct (mapcat middleware-vars names))))
        socket (System/getenv "CLJ_MCP_NREPL_SOCKET")]
    (revive-agents)
    (cond
      (not (has-unix-sockets?))
      (println "nREPL server started on port" (:port (server/start-server :bind "127.0.0.1" :handler handler)))

      (some-> (find-ns 'nrepl.socket) (ns-resolve 'unix-server-socket))
      (server/start-server :socket socket :handler handler :transport-fn uninterruptible-transport)

      :else (serve-socket socket handler))))

;; Sessions inherit these bindings, and must not take this file for their own.
(let [middleware (mapcat requested-middleware *command-line-args*)]
  (binding [*file* "NO_SOURCE_PATH" *source-path* "NO_SOURCE_FILE" *command-line-args* nil *ns* (create-ns 'user)]
    (watch-missing-folders)
    (serve middleware)
    @(promise)))
