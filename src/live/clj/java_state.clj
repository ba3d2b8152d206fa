(ns clj-mcp.java-state
  "State that can be seen to change, and cannot be set back: the static fields of Java classes, the JDK's settings, and
  the Java objects that those or a library's vars hold."
  (:require [clj-mcp.heap :as heap]
            [clj-mcp.hooks :as hooks])
  (:import (java.lang.reflect Array Field Modifier)
           (java.util ArrayDeque Arrays Collection Collections Map Queue Set)
           (java.util.concurrent ConcurrentHashMap ConcurrentLinkedQueue)
           (java.util.concurrent.atomic AtomicLong AtomicReference)))

(def ^:private objects-per-root 2000)

(def jdk-settings
  "These classes keep a setting behind a static method. Those that have a cheap getter are among the process's facts."
  (set (concat (map #(str "java/net/" %) ["Authenticator" "CookieHandler" "DatagramSocket" "HttpURLConnection" "ProxySelector"
                                          "ResponseCache" "ServerSocket" "Socket" "URL" "URLConnection"])
               ["java/beans/Beans" "java/beans/Introspector" "java/beans/PropertyEditorManager" "java/io/ObjectInputFilter$Config"
                "java/rmi/server/RMISocketFactory" "java/security/Policy" "java/security/Security" "java/sql/DriverManager"
                "java/util/logging/Logger" "javax/imageio/ImageIO" "javax/naming/spi/NamingManager" "javax/swing/UIManager"
                "javax/net/ssl/HttpsURLConnection" "javax/net/ssl/SSLContext" "javax/security/auth/login/Configuration"])))

(def ^:private busy
  "Logging, Jackson and Joda-Time fill their own caches and buffers at every use. Of these, only the setters count."
  #"^(ch.qos.logback|org.slf4j|org.apache.(log4j|logging|commons.logging)|com.fasterxml.jackson|tools.jackson|org.joda.time).")

(def ^:private changes (AtomicLong.))
(def ^:private ^Queue watched "Each entry is an array of an object and its parts as they last were." (ConcurrentLinkedQueue.))
(def ^:private ^Set seen (Collections/synchronizedSet (heap/identity-set)))
(def ^:private ^Map loaders (ConcurrentHashMap.))
(def ^:private ^Queue unread "The names of classes that have yet to be watched." (ConcurrentLinkedQueue.))
(def ^:private ^Set unhooked (ConcurrentHashMap/newKeySet))
(def ^:private has-looked (atom false))

;;; What an object holds

(defn- static-fields [^Class type]
  (filterv (fn [^Field field]
             (and (Modifier/isStatic (.getModifiers field)) (not (.isSynthetic field))
                  (not (re-find #"^(const__|__)" (.getName field)))
                  (try (.setAccessible field true) true (catch Exception _))))
           (try (.getDeclaredFields type) (catch Throwable _))))

(defn- final? [^Field field]
  (Modifier/isFinal (.getModifiers field)))

(defn- values ^objects [fields object]
  (let [found (object-array (count fields))]
    (dotimes [index (alength found)] (aset found index (.get ^Field (nth fields index) object)))
    found))

(def ^:private thread-value
  "Asking a ThreadLocal in the usual way would give it its first value."
  (delay (let [table (hooks/private-method "java.lang.ThreadLocal" "getMap")
               entry (hooks/private-method "java.lang.ThreadLocal$ThreadLocalMap" "getEntry")]
           (fn [^ThreadLocal local] (when (some-> (table local (Thread/currentThread)) (entry local)) (.get local))))))

(defn- data-in
  "A thread's own formatter, buffer or random generator carries nothing from one use to the next."
  [value]
  (cond
    (heap/cell? value) (data-in @value)
    (or (coll? value) (number? value) (string? value) (ident? value) (boolean? value)) [value]
    (instance? Map value) (vec (.values ^Map value))
    (instance? Collection value) (vec value)))

(def ^:private reader
  "Gives a function from an instance of this class to an array of its parts, and whether those can change."
  (memoize (fn [^Class type]
             (let [is? #(.isAssignableFrom ^Class % type)
                   of-jdk (some #(when (re-find #"^java\.util\.(?!Abstract|Immutable)" (.getName ^Class %)) %)
                                (take-while some? (iterate #(.getSuperclass ^Class %) type)))
                   ;; A subclass's own method could fill it, or count the call.
                   method (fn [name plain]
                            (or (when-not (identical? type of-jdk) (try (hooks/own-method of-jdk name) (catch Throwable _))) plain))
                   one (fn [part] [#(object-array [(part %)]) true])]
               (cond
                 (or (re-find busy (.getName type)) (is? ClassLoader) (is? Thread) (is? Throwable) (is? clojure.lang.Var)) nil
                 (and (.isArray type) (.isPrimitive (.getComponentType type)))
                 (one #(Arrays/deepHashCode (object-array [%])))
                 (.isArray type) [#(aclone ^objects %) true]
                 (is? ThreadLocal) (when (hooks/installed?) [#(object-array (data-in (@thread-value %))) true])
                 (is? AtomicReference) (one #(.get ^AtomicReference %))
                 (or (is? clojure.lang.ARef) (is? clojure.lang.Volatile)) (one deref)
                 (is? clojure.lang.IPending) (when-not (is? clojure.lang.ISeq) (one realized?))
                 (is? java.util.concurrent.ThreadPoolExecutor) (one #(.isShutdown ^java.util.concurrent.ExecutorService %))
                 (re-find #"^java\.(util\.(concurrent\.atomic\.|BitSet)|lang\.StringBu)" (.getName type)) (one str)
                 (and of-jdk (is? Map))
                 (let [views [(method "keySet" #(.keySet ^Map %)) (method "values" #(.values ^Map %))]]
                   [#(object-array (mapcat (fn [view] (.toArray ^Collection (view %))) views)) true])
                 (and of-jdk (is? Collection)) [(method "toArray" #(.toArray ^Collection %)) true]
                 (is? clojure.lang.IPersistentCollection) nil
                 :else (when-let [fields (not-empty (heap/fields type))]
                         [#(values fields %) (not-every? final? fields)]))))))

(defn- same? [^objects these ^objects those]
  (and (== (alength these) (alength those))
       (loop [index 0]
         (or (== index (alength these))
             (let [one (aget these index) other (aget those index)]
               (and (or (identical? one other)
                        ;; These are made anew at each look.
                        (and (or (number? one) (string? one) (char? one) (boolean? one)) (.equals ^Object one other)))
                    (recur (inc index))))))))

;;; Watching

(defn- attempt ^objects [read]
  (try (read) (catch Throwable _ (object-array 0))))

(defn watch
  "Watches these objects and, if `deep?`, what they hold."
  [roots deep?]
  (let [pending (ArrayDeque. ^Collection (vec (remove nil? roots)))]
    (dotimes [_ objects-per-root]
      (when-let [value (.poll pending)]
        (when-let [[read can-change?] (reader (class value))]
          (when (.add seen value)
            (let [parts (attempt #(read value))]
              (when can-change? (.add watched (object-array [#(read value) parts])))
              (when deep? (doseq [part parts :when (and (some? part) (reader (class part)))] (.add pending part))))))))))

(defn- watch-class
  "Unless a class `is-fresh` from its initialiser or the load, its fields count from their defaults."
  [^String name is-fresh]
  (when-let [type (try (Class/forName (.replace name \/ \.) false (.get loaders name)) (catch Throwable _))]
    (let [fields (filterv #(not (and (final? %) (or (.isPrimitive (.getType ^Field %)) (= String (.getType ^Field %)))))
                          (static-fields type))
          defaults (object-array (map #(Array/get (Array/newInstance (.getType ^Field %) 1) 0) fields))
          read #(if (hooks/initialised? type) (values fields nil) defaults)
          parts (if is-fresh (attempt #(values fields nil)) defaults)]
      (when (if is-fresh (not-every? final? fields) (seq fields))
        (.add watched (object-array [read parts])))
      (watch parts true))))

(defn change-count
  "A number that grows whenever this finds that something has changed since it last looked."
  []
  (reset! has-looked true)
  (while (.peek unread) (watch-class (.poll unread) false))
  (doseq [^objects entry (.toArray watched)
          :let [now (attempt (aget entry 0))]
          :when (not (same? now (aget entry 1)))]
    (aset entry 1 now)
    (.incrementAndGet ^AtomicLong changes)
    (watch now true))
  (.get ^AtomicLong changes))

;;; Hooks

(def ^:private ^Set classpath-loaders
  "A project's own system class loader leaves the classpath to its parent. The last parent has the JDK's classes."
  (doto (heap/identity-set)
    (.addAll (butlast (take-while some? (iterate #(.getParent ^ClassLoader %) (ClassLoader/getSystemClassLoader)))))))

(defn- java-class?
  "Whether a class is of the project or a library, and not one that Clojure has just compiled or is made of."
  [loader ^String name]
  (and (.contains classpath-loaders loader)
       (not (or (.startsWith name "clojure/") (.endsWith name "__init") (.startsWith name "[")))))

(defn- setter [method access is-static]
  (when (and (Modifier/isPublic access) (= is-static (Modifier/isStatic access))
             (re-find #"^(set|add|insert|remove|(de)?register|detach)[A-Z]" method))
    {:topic :set}))

(defn hooks-of [loader ^String name ^bytes code]
  (cond
    (jdk-settings name) #(setter %1 %2 (not (.endsWith name "Logger")))
    (not (java-class? loader name)) nil
    (re-find busy name) (when (re-find #"(Logger|LoggerConfig|DateTimeUtils|DateTimeZone)$" name)
                          #(setter %1 %2 (.startsWith name "org/joda/")))
    (.contains (String. code "ISO-8859-1") "const__0") nil
    :else (do (.put loaders name loader)
              (fn [method _] (when (= "<clinit>" method) {:topic :initialised :at-end? true})))))

(defn note-unhooked
  "Takes a class that will not tell when it is initialised. One that cannot be defined comes here at each try."
  [loader name]
  (when (and (java-class? loader name) (not (re-find busy name)) (.add unhooked name))
    (.put loaders name loader)
    (.add unread name)))

(def ^:private first-streams [System/out System/err])

(defn- logging-sets-itself-up?
  "It does so at its first use, and the same in each JVM, unless its handler is given a stream that a test has put in."
  []
  (and (= first-streams [System/out System/err])
       (some (fn [^StackTraceElement frame]
               (and (.startsWith (.getClassName frame) "java.util.logging.LogManager")
                    (#{"ensureLogManagerInitialized" "initializeGlobalHandlers" "ensureInitialized" "demandLogger" "demandSystemLogger"}
                     (.getMethodName frame))))
             (.getStackTrace (Throwable.)))))

(defn start []
  (hooks/listen :set (fn [_ _] (when-not (logging-sets-itself-up?) (.incrementAndGet ^AtomicLong changes))))
  (hooks/listen :initialised (fn [name _] (if @has-looked (watch-class name true) (.add unread name)))))
