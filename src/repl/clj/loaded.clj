(ns clj-mcp.loaded
  "Which version of its file each namespace was loaded from. This lives in the REPL, so it outlasts the daemon,
  and sees a `require` or an editor's load as well as ours."
  (:require [clojure.java.io :as io]
            [clojure.string :as str])
  (:import (java.io File)
           (java.nio.file Files LinkOption)
           (java.nio.file.attribute FileTime)
           (java.util UUID)))

;;; Files

(defn shown-path [^File file]
  (let [home (str (.getCanonicalPath (File. "")) File/separator)
        path (.getPath file)]
    (if (str/starts-with? path home) (subs path (count home)) path)))

(defn stem [ns-name]
  (-> (str ns-name) (str/replace "-" "_") (str/replace "." "/")))

(defn resource
  "Where `require` would find a namespace."
  ^java.net.URL [ns-name]
  (some #(io/resource (str (stem ns-name) %)) [".clj" ".cljc"]))

(defn editable
  "The file at a URL, unless it belongs to a packaged library."
  ^File [^java.net.URL url]
  (when (and url (= "file" (.getProtocol url)) (not (str/includes? (.getPath url) "/.gitlibs/")))
    (.getCanonicalFile (io/as-file url))))

(defn file-at
  "The file that a value of `*file*` names."
  ^File [path]
  (when (and (string? path) (re-find #"\.cljc?$" path))
    (let [file (io/file path)]
      (if-let [url (when-not (.isAbsolute file) (io/resource path))]
        (editable url)
        (when (.isFile file) (.getCanonicalFile file))))))

(defn changed-at
  "Moving an older file into place keeps its time of modification, but not this one."
  [^File file]
  (try
    (.toMillis ^FileTime (Files/getAttribute (.toPath file) "unix:ctime" (make-array LinkOption 0)))
    (catch Exception _ (.lastModified file))))

(defonce ^:private contents (atom {}))

(defn- content
  "What matters of a file's text. A time is trusted once it is older than the coarsest clock's tick."
  [^File file]
  (when (.isFile file)
    (let [now (System/currentTimeMillis)
          changed (changed-at file)
          known (@contents file)]
      (if (and (= changed (:changed known)) (< (+ changed 2000) (:read known)))
        known
        (let [text (slurp file :encoding "UTF-8")
              found (fn [pattern] (mapv second (re-seq pattern text)))
              fresh {:changed changed
                     :read now
                     :hash (UUID/nameUUIDFromBytes (.getBytes text "UTF-8"))
                     :lines (int-array (map #(.hashCode ^String %) (str/split-lines text)))
                     :loads (found #"(?m)^\(load\s+\"([^\"]+)\"")
                     :names (found #"(?m)^\((?:[\w.-]+/)?def(?!method)\S*\s+(?:\^[^\s{]+\s+)*([^\s^()\[\]{}]+)")}]
          (swap! contents assoc file fresh)
          fresh)))))

(defn on-disk
  "A namespace's file and those that it takes in with `load`, as they are now. Nil when the file is gone."
  [^File file]
  (when-let [main (content file)]
    (let [part (fn [path]
                 (if (str/starts-with? path "/")
                   (file-at (str (subs path 1) ".clj"))
                   (file-at (str (io/file (.getParentFile file) (str path ".clj"))))))
          parts (keep part (:loads main))
          all (cons main (keep content parts))]
      {:files (set (cons file parts))
       :version (mapv :hash all)
       :lines (:lines main)
       :changed (apply max (map :changed all))
       :names (into [] (mapcat :names) all)})))

;;; Records

(defonce ^{:doc "By namespace name: its :ns and :file; the :version that was loaded, or :unknown; the :names that
  it defined; a hash of each of its :lines; :due when it needs a reload whatever is on disk; the name that it :ends-with, if its load may have failed
  half way; and the version that each session was :told of."}
  records (atom {}))

(defn record-of [ns]
  (let [record (@records (ns-name ns))]
    (when (identical? ns (:ns record)) record)))

(defn record! [ns file disk]
  (swap! records assoc (ns-name ns) (assoc (select-keys disk [:version :names :lines :due :ends-with]) :ns ns :file file)))

(defn- loading-file? []
  (some (fn [^StackTraceElement frame]
          (and (= "load" (.getMethodName frame)) (= "clojure.lang.Compiler" (.getClassName frame))))
        (.getStackTrace (Throwable.))))

(defn- requiring?
  "A `require` that fails removes its new namespace. Other loads leave it half made."
  []
  (= (first @#'clojure.core/*pending-paths*) (str "/" (stem *ns*))))

(defn- note-load
  "Someone else's load leaves deleted vars and dependents as they were, so a changed namespace stays due."
  []
  (when-let [file (and (str/ends-with? (stem (str/replace (str *file*) #"\.cljc?$" "")) (stem *ns*)) (file-at *file*))]
    (let [record (record-of *ns*)
          disk (on-disk file)]
      (when (and disk (not= (:version disk) (:version record)) (loading-file?))
        (record! *ns* file (-> disk
                               (assoc :due (some? record) :ends-with (when-not (requiring?) (peek (:names disk))))
                               (update :names into (:names record))))))))

(def libs @#'clojure.core/*loaded-libs*)

;; Every `ns` form commits to this ref, on the thread that loads it.
(add-watch libs ::loads (fn [& _] (try (note-load) (catch Exception _))))

(defonce ^:private packaged (atom #{}))

(defn started-at []
  (.getStartTime (java.lang.management.ManagementFactory/getRuntimeMXBean)))

(defn- adopt
  "A namespace whose load went unseen is current only if its file is older than the JVM."
  [ns]
  (when-let [url (resource (ns-name ns))]
    (if-let [file (editable url)]
      (when-let [disk (on-disk file)]
        (record! ns file (if (< (:changed disk) (started-at)) disk {:version :unknown})))
      (swap! packaged conj (ns-name ns)))))

(defn current
  "The record of each loaded namespace that has an editable file, with the version that is there :now."
  []
  (doseq [ns (keep find-ns (remove @packaged @libs))
          :when (not (record-of ns))]
    (adopt ns))
  (for [{:keys [ns file due ends-with] :as record} (keep record-of (all-ns))]
    (assoc record
           :now (:version (on-disk file))
           :due (or due (and ends-with (not (some-> ((ns-interns ns) (symbol ends-with)) bound?)))))))

(defn class-folders []
  (->> (.split (System/getProperty "java.class.path" "") File/pathSeparator)
       (map io/file)
       (filter #(.isDirectory ^File %))
       (keep #(editable (.toURL (.toURI ^File %))))))

(defn- build-files
  "The files that a JVM reads only as it starts."
  []
  (concat (map #(.getCanonicalFile (io/file %)) ["deps.edn" "project.clj" "profiles.clj"])
          (for [folder (class-folders) name ["data_readers.clj" "data_readers.cljc"]] (io/file folder name))))

(defonce ^:private builds-at-start
  (into {} (for [file (build-files)
                 :let [{:keys [hash changed]} (content file)]
                 :when (and hash (< changed (started-at)))]
             [file hash])))

(defn changed-builds []
  (mapv shown-path (filter #(not= (builds-at-start %) (:hash (content %))) (build-files))))

(defn stale
  "The stale namespaces that a session has not been told of, and the folders in which more can change."
  [session tell?]
  (let [all (current)
        untold (filter #(not (or (= (:now %) (:version %)) (= (:now %) (get-in % [:told session] :nothing)))) all)]
    (doseq [record untold
            :when tell?]
      (swap! records assoc-in [(ns-name (:ns record)) :told session] (:now record)))
    {:namespaces (sort (map #(str (:ns %)) untold))
     :is-unsure (boolean (some #(= :unknown (:version %)) untold))
     :roots (map shown-path (class-folders))
     :folders (distinct (map #(shown-path (.getParentFile ^File (:file %))) all))}))
