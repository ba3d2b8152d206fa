(ns clj-mcp.arities
  "How many arguments the vars take that some symbols name. Nothing is loaded or called to find out.")

(defn- compiled
  "The arities of a function's own class. A wrapper, such as memoize's, takes any number and so tells nothing."
  [f]
  (let [least (when (instance? clojure.lang.RestFn f) (.getRequiredArity ^clojure.lang.RestFn f))]
    (when (and (fn? f) (not= 0 least))
      {:at-least least
       :fixed (for [^java.lang.reflect.Method method (.getDeclaredMethods (class f))
                    :when (= "invoke" (.getName method))]
                (count (.getParameterTypes method)))})))

(defn- declared [arglists]
  (let [lists (filter vector? (when (sequential? arglists) arglists))
        variadic? #(some #{'&} %)]
    {:fixed (map count (remove variadic? lists))
     :at-least (first (sort (for [params (filter variadic? lists)] (count (take-while #(not= '& %) params)))))}))

(defn describe
  "An entry for each symbol that is a var in `context`. A macro's has no arities, since it is no function."
  [symbols context]
  (let [from (or (find-ns (symbol context)) (the-ns 'clojure.core))]
    (for [text symbols
          ;; A dotted name would be looked up as a class.
          :when (or (namespace (symbol text)) (not (.contains ^String text ".")))
          :let [var (try (ns-resolve from (symbol text)) (catch Throwable _))]
          :when (var? var)
          :let [{:keys [arglists macro ns]} (meta var)]]
      (merge {:symbol text :is-own (not (or macro (.startsWith (str ns) "clojure."))) :fixed [] :at-least nil}
             (when-not macro
               (or (compiled (.getRawRoot ^clojure.lang.Var var)) (declared arglists)))))))
