(ns clj-mcp.opened
  "The files and folders that this JVM has read or looked for. `Opened` in testing/opened.rs says what is told of each."
  (:require [clj-mcp.hooks :as hooks]
            [clojure.java.io :as io])
  (:import (java.io File IOException)
           (java.nio.file Files LinkOption)
           (java.nio.file.attribute BasicFileAttributes)
           (java.util Map Set)
           (java.util.concurrent ConcurrentHashMap)))

(def hooks
  "Every use of a path passes a :seen hook."
  (let [read {:topic :read :subject 0}]
    {"java/io/File" (into {"isInvalid" {:topic :seen :subject 0}} (map #(vector % read)) ["list" "listFiles" "length" "lastModified"])
     "java/io/FileInputStream" {"open" {:topic :read :subject 1}}
     "java/io/FileOutputStream" {"open" {:topic :written :subject 1}}
     "java/io/RandomAccessFile" {"open" {:topic :read :subject 1}}
     "java/nio/file/Files" {"size" read "getLastModifiedTime" read}
     "sun/nio/fs/UnixPath" {"getByteArrayForSysCalls" {:topic :seen :subject 0}}
     "sun/nio/fs/UnixNativeDispatcher" {"open" {:topic :opened :subject 0 :flags 1} "opendir" read}}))

(def ^:private ^Map uses (ConcurrentHashMap.))
(def ^:private ^Set untold (ConcurrentHashMap/newKeySet))
(def ^:private unfollowed ["/dev/" "/proc/" "/sys/" (str (System/getProperty "java.home") "/")])

(defn- modified [^String path]
  (try
    (-> (Files/readAttributes (.toPath (File. path)) BasicFileAttributes ^"[Ljava.nio.file.LinkOption;" (make-array LinkOption 0))
        .lastModifiedTime
        .toMillis
        (max 0))
    (catch IOException _)))

(defn- read-as-code?
  "Whether `require` or our tracer is reading a file. The daemon follows such a file form by form.
  They must read it themselves, since a `def` or a lazy sequence that reads one runs under them too."
  []
  (let [callers (map #(.getClassName ^StackTraceElement %) (.getStackTrace (Throwable.)))
        passes-on #"(?x) ^(java|jdk|sun)\. | ^clj_mcp\.(opened|hooks)
                       | ^clojure\.(core\$(slurp|apply)$ | java\.io | lang\.(AFn|RestFn)$)"]
    (re-find #"^clojure\.lang\.RT$|^clj_mcp\." (str (first (remove #(re-find passes-on %) callers))))))

(defn classpath-folders []
  (for [^java.net.URL url (enumeration-seq (ClassLoader/getSystemResources "")) :when (= "file" (.getProtocol url))]
    (.getCanonicalPath (io/as-file url))))

(def ^:private code-folders (mapv #(str % "/") (classpath-folders)))

(defn- code? [how ^String name]
  (or (.endsWith name ".class")
      (and (or (.endsWith name ".clj") (.endsWith name ".cljc"))
           ;; `require` looks in each folder, which is too often for a look at the stack.
           (if (= :seen how) (some #(.startsWith name ^String %) code-folders) (read-as-code?)))))

(defn- path-of
  "A subclass of File may have its own `toString`, which is the project's code."
  [subject]
  (str (if (and (instance? File subject) (not (identical? File (class subject)))) (File. ^File subject "") subject)))

(defn- note [how ^String name]
  (when-not (code? how name)
    (let [path (.getAbsolutePath (File. name))
          ;; Asking for the time passes a hook too, and this entry ends that.
          known (.putIfAbsent uses path {})
          use (or known (let [time (modified path)] {:path path :modified time :is-own (nil? time) :is-read false}))
          use (cond
                (or (= :seen how) (:is-read use) (empty? use)) use
                (= :written how) (assoc use :is-own true)
                :else (assoc use :is-read true :modified (modified path)))]
      (when (not= known use)
        (.put uses path use)
        (when (not-any? #(.startsWith path ^String %) unfollowed)
          (.add untold path))))))

(defn start [folder]
  ;; This loads the classes that a note needs, which a hook in the class loader could not.
  (doseq [how [:seen :read :written] name ["none" "none.clj"]] (note how (path-of (File. (str folder) ^String name))))
  (.clear uses)
  (.clear untold)
  (doseq [how [:seen :read :written]] (hooks/listen how (fn [subject _] (note how (path-of subject)))))
  (hooks/listen :opened (fn [subject flags] (note (if (odd? flags) :written :read) (str subject)))))

(defn take-news []
  (mapv #(do (.remove untold %) (.get uses %)) (.toArray untold)))

(defn current?
  "Whether all that a spare's libraries looked at as they loaded is still so."
  []
  (every? (fn [{:keys [path is-read is-own] :as use}]
            (let [now (modified path)]
              (if (and is-read (not is-own)) (= now (:modified use)) (= (nil? now) (nil? (:modified use))))))
          (map #(.get uses %) (.toArray untold))))
