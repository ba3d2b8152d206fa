(ns clj-mcp.running
  "Finds what still runs code from before a reload: a system, a server, or any value that a var has kept."
  (:require [clj-mcp.heap :as heap]
            [clj-mcp.loaded :as loaded])
  (:import (clojure.lang MultiFn RT Var)
           (java.util.concurrent ThreadPoolExecutor)))

(def ^:private object-limit 500000)

(defonce ^{:private true :doc "By package name: the namespace, and the compiler's counter when it was last reloaded."}
  reloads (atom {}))

(defonce ^{:private true :doc "By var: an Integrant system, and the namespaces whose methods built it before a reload."}
  outdated (atom {}))

(defonce ^{:private true :doc "By var: a system, and the namespaces reloaded since, whose values it may be made from."}
  predating (atom {}))

(defonce ^{:private true :doc "By thread: the class of the function that it was in when a reload replaced that."}
  inside (atom {}))

(defonce ^:private resource-times (atom {}))

(defn note-reload [ns]
  (swap! reloads assoc (namespace-munge ns) {:namespace (str ns) :counter (RT/nextID)}))

(defn- origin [^Class type]
  (@reloads (second (re-find #"^([^$]+)(?:\$|\.[^.$]+$)" (.getName type)))))

(defn- old-code
  "The namespace or the type, if a reload has replaced this class. The compiler numbers the classes that have no name."
  [^Class type]
  (when-let [{:keys [namespace counter]} (origin type)]
    (let [name (.getName type)
          number (second (last (re-seq #"(?:__|\$eval)(\d+)" name)))]
      (when (and (not (.contains name "$G__"))
                 (if number
                   (< (Long/parseLong number) counter)
                   (not (identical? type (try (RT/classForNameNonLoading name) (catch Throwable _ type))))))
        (if (.contains name "$") [:namespaces namespace] [:types name])))))

(defn- queued-old-code
  "A pool's tasks are closed to reflection, but from Java 10 on their text has each one's class and identity."
  [^ThreadPoolExecutor pool]
  (for [task (take 100 (.toArray (.getQueue pool)))
        [_ name identity] (re-seq #"([\w.]+\$[\w$]+)@([0-9a-f]+)" (str task))
        :let [type (try (RT/classForNameNonLoading name) (catch Throwable _))
              namespace (:namespace (some-> type origin))
              current? #(= identity (Integer/toHexString (System/identityHashCode (.getRawRoot ^Var %))))]
        :when (and namespace
                   (if (re-find #"(?:__|\$eval)\d" name)
                     (old-code type)
                     (not-any? current? (some-> (find-ns (symbol namespace)) heap/own-vars))))]
    [:namespaces namespace]))

(defn- classes-of [stack]
  (map #(.getClassName ^StackTraceElement %) stack))

(defn note-threads
  "`stacks` are those of all threads just before `namespaces` were reloaded. The main thread only waits, as a rule."
  [stacks namespaces]
  (let [packages (set (map namespace-munge namespaces))
        from-file? #(re-matches #"(?!form-init).*\.cljc?" (str (.getFileName ^StackTraceElement %)))
        replaced? #(and (packages (re-find #"^[^$]+" %)) (not (re-find #"\$eval\d+$" %)))]
    (doseq [[^Thread thread stack] stacks
            :let [outermost (last (filter replaced? (classes-of (filter from-file? stack))))]
            :when (and outermost (not= thread (Thread/currentThread)) (not= "main" (.getName thread)))]
      (swap! inside assoc thread outermost))))

(defn- old-threads []
  (let [still? (fn [[^Thread thread name]] (some #{name} (classes-of (.getStackTrace thread))))]
    (vec (sort (for [[^Thread thread name] (swap! inside #(into {} (filter still?) %))]
                 (str (.getName thread) " in " (.replaceAll (Compiler/demunge name) "--\\d+|/eval\\d+" "")))))))

(defn- loaded-var ^Var [sym]
  (some-> (find-ns (symbol (namespace sym))) (.findInternedVar (symbol (name sym)))))

(defn- content [^Var var]
  (let [value (.getRawRoot var)]
    (if (heap/cell? value) @value value)))

(defn- integrant? [value]
  (and (map? value) (:integrant.core/origin (meta value))))

(defn- component? [value]
  (= "com.stuartsierra.component.SystemMap" (some-> value class .getName)))

(defn- mount-state? [var]
  (contains? (some-> (loaded-var 'mount.core/running) deref deref) (str var)))

(defn system? [var]
  (or (integrant? (content var)) (component? (content var))))

(defn- has-lifecycle-library? []
  (some find-ns '[integrant.core com.stuartsierra.component mount.core]))

(defn- candidates
  "The vars of the project and of the REPL's own namespaces, and those in which libraries keep a system."
  []
  (let [libs @loaded/libs
        own? #(or (loaded/record-of %) (= 'user (ns-name %)) (not (or (libs (ns-name %)) (= 'clojure.core (ns-name %)))))]
    (concat (keep loaded-var '[integrant.repl.state/system com.stuartsierra.component.repl/system reloaded.repl/system])
            (remove #(let [value (.getRawRoot ^Var %)]
                       (or (instance? MultiFn value) (and (map? value) (not (sorted? value)) (:method-builders value))))
                    (mapcat heap/own-vars (filter own? (remove #(= 'mount.core (ns-name %)) (all-ns))))))))

(defn- note-integrant
  "A system that Integrant built keeps what the old methods made of it, even if it holds none of their code."
  [var namespaces]
  (let [system (content var)]
    (doseq [key (keys system)
            :let [method (get-method @(loaded-var 'integrant.core/init-key) (if (vector? key) (peek key) key))
                  namespace (namespaces (:namespace (some-> method class origin)))]
            :when namespace]
      (swap! outdated update var #(-> (if (identical? system (:system %)) % {:system system})
                                      (update :namespaces conj namespace))))))

(defn note-systems
  "`namespaces` have just been reloaded. Those that build a system were, if anything that they require was."
  [namespaces]
  (when (has-lifecycle-library?)
    (doseq [^Var var (filter system? (candidates))
            :let [builders (hash-set (str (.ns var)) "user" "dev")]]
      (when (integrant? (content var)) (note-integrant var namespaces))
      (when (some builders namespaces)
        (swap! predating assoc var {:system (content var) :inputs (sort (or (seq (remove builders namespaces)) namespaces))})))))

(defn- changed-resources
  "The EDN files on the classpath that have changed since the last time, since a system's config is often one."
  []
  (let [times (into {} (for [folder (loaded/class-folders)
                             ^java.io.File file (take 20000 (file-seq folder))
                             :when (.endsWith (.getName file) ".edn")]
                         [(loaded/shown-path file) (.lastModified file)]))
        [known] (reset-vals! resource-times times)]
    (sort (for [[path time] times
                :when (if (known path) (not= time (known path)) (> time (loaded/started-at)))]
            path))))

(defn- restart-call [^Var var]
  (let [call (fn [& names] (when (every? loaded-var names) (apply str (interpose " " (map #(str "(" % ")") names)))))
        library (fn [ns] (when (.startsWith (str (.ns var)) ns) (call (symbol ns "reset"))))]
    (or (some library ["integrant.repl" "com.stuartsierra.component.repl" "reloaded.repl"])
        (when (mount-state? var) "(mount.core/stop) (mount.core/start)")
        (first (for [ns (distinct [(str (.ns var)) "user" "dev"])
                     names [["reset"] ["restart"] ["restart!"] ["stop" "go"] ["halt" "go"] ["stop" "start"] ["stop!" "start!"]]
                     :let [found (apply call (map #(symbol ns %) names))]
                     :when (and found (every? #(some (fn [parameters] (or (empty? parameters) (= '& (first parameters))))
                                                     (:arglists (meta (loaded-var (symbol ns %)))))
                                              names))]
                 found))
        (when (integrant? (content var))
          (str "(" (if (heap/cell? @var) "swap! " "alter-var-root #'") (subs (str var) 2)
               " (fn [old] (integrant.core/halt! old) (integrant.core/init (:integrant.core/origin (meta old)))))")))))

(defn- running-servers
  "How many servers run, as far as their threads' names tell them apart."
  []
  (let [server #(re-find #"^(?:qtp\d+(?=-\d+-acceptor)|server-loop|XNIO-\d+ Accept|aleph-(?:netty-)?server|HTTP-Dispatcher)" %)]
    (count (set (keep #(server (.getName ^Thread %)) (keys (Thread/getAllStackTraces)))))))

(defn holders
  "The vars that hold old code, and once, the systems that may be made from :inputs that have changed.
  It :is-unsure when a server runs that we could not look into."
  []
  (swap! outdated #(into {} (filter (fn [[var {:keys [system]}]] (identical? system (content var))) %)))
  (if (and (empty? @reloads) (not (has-lifecycle-library?)))
    {:holders [] :is-unsure false :is-cut false}
    (let [old-code (memoize old-code)
          seen (heap/identity-set)
          whole? (volatile! true)
          servers (heap/identity-set)
          earlier (first (swap-vals! predating empty))
          resources (volatile! (delay (changed-resources)))
          inputs (fn [var]
                   (concat (when (identical? (content var) (:system (earlier var) ::none)) (:inputs (earlier var)))
                           (cond
                             (system? var) @@resources
                             ;; One call restarts all of Mount's states, so one of them stands for the others.
                             (mount-state? var) (let [changed @@resources] (vreset! resources (delay nil)) changed))))
          server? (memoize #(re-find #"jetty\.server\.Server$|httpkit\.server\.HttpServer$|undertow\.Undertow$" (.getName ^Class %)))
          look (fn [^Var var]
                 (let [found (volatile! (mapv #(vector :namespaces %) (:namespaces (@outdated var))))
                       root (.getRawRoot var)
                       changed (vec (inputs var))
                       old-values (volatile! [])
                       visit (fn [value]
                               (when (server? (class value)) (.add servers value))
                               (when (instance? ThreadPoolExecutor value) (vswap! found into (queued-old-code value)))
                               (when-let [old (old-code (class value))]
                                 (vswap! old-values conj value)
                                 ;; A function that was typed at the REPL is as new as it can be.
                                 (when-not (and (identical? value root) (= old [:namespaces (str (.ns var))]))
                                   (vswap! found conj old)))
                               true)
                       named #(vec (into (sorted-set) (for [[kind name] @found :when (= kind %)] name)))]
                   (when-not (heap/walk root seen object-limit visit) (vreset! whole? false))
                   ;; Another var may hold the same old function, and must be named too.
                   (run! #(.remove seen %) @old-values)
                   (when (or (seq @found) (seq changed))
                     {:var (subs (str var) 2)
                      :inputs changed
                      :namespaces (named :namespaces)
                      :types (named :types)
                      :library (cond (integrant? (content var)) "Integrant"
                                     (component? (content var)) "Component"
                                     (mount-state? var) "Mount")
                      :restart (restart-call var)})))
          ;; Systems come first, so that what they share with other vars is put down to them.
          found (into [] (keep look) (sort-by (complement system?) (candidates)))]
      {:holders found
       :threads (old-threads)
       :is-cut (not @whole?)
       :is-unsure (and (some? (seq @reloads)) (< (.size servers) (running-servers)))})))
