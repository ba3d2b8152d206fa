(ns clj-mcp.rewrite
  "Compiles a copy of a function that tells the recorder what each expression is given.

  The compiler drives the walk, through the macro `step`, so macros see their real `&env`. No `try` or closure is
  added, so `recur`, type hints and primitives mean what they did."
  (:require [clj-mcp.recorder :as recorder]
            [clj-mcp.runtime :as runtime]
            [clojure.string :as str])
  (:import (clojure.lang AFunction Compiler$LocalBinding MultiFn RT Var)
           (java.util Map)))

(def ^:private trace 'trace__clj-mcp)

(def callback-positions
  "For functions of clojure.core, which of their arguments they call."
  (merge (zipmap '[map mapv mapcat map-indexed pmap filter filterv remove keep keep-indexed reduce reduce-kv reductions
                   apply some every? not-any? not-every? sort-by group-by partition-by take-while drop-while split-with
                   iterate run! max-key min-key merge-with partial complement fnil memoize trampoline future-call]
                 (repeat #{0}))
         (zipmap '[swap! alter commute send send-off update-vals update-keys transduce] (repeat #{1}))
         (zipmap '[update update-in] (repeat #{2}))
         (zipmap '[comp juxt some-fn every-pred] (repeat (constantly true)))))

(def ^:private lazy-functions
  '#{map mapcat map-indexed filter remove keep keep-indexed take drop take-while drop-while take-nth concat interleave
     interpose partition partition-all partition-by distinct reductions})

(def ^:private never-throwing
  '#{not nil? some? identical? instance? list vector seq? map? vector? string? keyword? symbol? number? coll? set? fn?
     chunked-seq? chunk chunk-first chunk-rest chunk-next chunk-buffer chunk-append chunk-cons push-thread-bindings
     pop-thread-bindings})

(def ^:private thread-starters '#{Thread java.lang.Thread submit execute schedule runAsync supplyAsync startVirtualThread})

(defn- var-of ^Var [env form]
  (when (and (symbol? form) (not (contains? env form)))
    (let [found (try (resolve form) (catch Exception _))]
      (when (var? found) found))))

(defn- traced?
  "Whether a var holds a function that is traced, or may come to hold a stand-in."
  [context ^Var var]
  (let [root (some-> var .getRawRoot)]
    (and (or (instance? AFunction root) (instance? MultiFn root))
         (or (not (identical? root (recorder/original root))) (.containsKey ^Map (:traced (:trace context)) root)))))

(defn- tagged [form tag]
  (cond-> form tag (vary-meta #(merge {:tag (if (class? tag) (symbol (.getName ^Class tag)) tag)} %))))

(defn- as-returned
  "Gives a call the type that the compiler would give it if it named the var."
  [var size call]
  (let [fits? #(let [[fixed more] (split-with (partial not= '&) %)] ((if (seq more) >= =) size (count fixed)))
        own (some #(when (and (vector? %) (fits? %)) (:tag (meta %))) (:arglists (meta var)))]
    (case own
      long `(long ~call)
      double `(double ~call)
      (tagged call (or own (:tag (meta var)))))))

(defn- class-name? [env form]
  (and (symbol? form) (not (contains? env form)) (class? (try (resolve form) (catch Exception _)))))

(defn- like [form items]
  (with-meta (apply list items) (meta form)))

(defn- later
  "The form, marked to be rewritten when the compiler comes to it."
  [context form]
  (let [each #(later context %)]
    (cond
      (or (symbol? form) (and (seq? form) (seq form)))
      (if (and (symbol? form) (not (var-of nil form)))
        form
        (with-meta (list `step context form) (select-keys (meta form) [:line :column])))
      (record? form) form
      ;; The marked forms hash otherwise, and must still be evaluated in their order.
      (map? form) (with-meta (apply array-map (map each (mapcat identity form))) (meta form))
      (and (set? form) (not (meta form)) (next (filter seq? form))) `(RT/set (to-array ~(mapv each form)))
      (vector? form) (with-meta (mapv each form) (meta form))
      (set? form) (into (empty form) (map each) form)
      :else form)))

(defmacro typed
  "A local, with the primitive hint that its value had. The compiler drops that from a boxed value."
  [local]
  (let [^Compiler$LocalBinding binding (get &env local)
        init (.init binding)
        ask #(.invoke (doto (.getMethod (class init) % (make-array Class 0)) (.setAccessible true)) init (object-array 0))
        ^Class type (when (and (not (.hasJavaClass binding)) (boolean (ask "hasJavaClass"))) (ask "getJavaClass"))]
    (cond-> local type (with-meta {:tag (symbol (.getName type))}))))

(defn- site
  "Code that evaluates the operands, notes them, and then runs what `build` makes of them and the site's number."
  [context env {:keys [label enter is-last]} operands build]
  (let [id (RT/nextID)
        in-place? #(if (symbol? %) (or (contains? env %) (class-name? env %)) (not (coll? %)))
        locals (mapv #(when-not (in-place? %) (gensym "operand__")) operands)
        entering (list (or enter `recorder/enter) trace id (mapv #(or %1 %2) locals operands))
        call (build (mapv #(if %1 (list `typed %1) %2) locals operands) id)
        [outer result] [(gensym "outer__") (gensym "result__")]]
    (.put ^Map (:sites (:trace context)) id (assoc (select-keys context [:source :line :path]) :label label))
    ;; Without the `do`, a function would be named after its local.
    `(let* [~@(mapcat #(when %1 [%1 (list 'do (later context %2))]) locals operands)
            ~outer ~entering
            ~@(when-not is-last [result call])]
           ~@(if is-last [call] [`(recorder/leave ~trace ~outer) `(typed ~result)]))))

(defn- rewrite-call [context env [head & operands :as form]]
  (let [var (var-of env head)
        core-name (when (and var (= 'clojure.core (ns-name (.ns var)))) (.sym var))
        called? (if (and ('#{comp partial} core-name) (not (next operands))) #{} (callback-positions core-name #{}))]
    (cond
      (or (keyword? head) (never-throwing core-name)
          (and core-name (:is-test context) (not (:line (meta form))) (not= 'future-call core-name)
               (not (traced? context var))))
      (like form (cons head (map #(if (class-name? env %) % (later context %)) operands)))

      ;; The var may hold no stand-in, and the compiler would call a record's method without going through it.
      (or (:protocol (meta var)) (and (traced? context var) (not (:inline (meta var)))))
      (site context env {:label (str (or core-name head))} operands
            (fn [operands _]
              (as-returned var (count operands) (like form (cons `(recorder/pick ~trace ~head) operands)))))

      (and (symbol? head) (not (contains? env head)))
      (site context env
            {:label (str (or core-name head))
             :enter (when (and (lazy-functions core-name) (or (next operands) (= 'distinct core-name)) operands)
                      `recorder/enter-lazy)}
            operands
            (fn [operands id]
              (like form (cons head (map-indexed #(if (called? %1) `(recorder/callback ~trace ~id ~%2) %2) operands)))))

      :else (site context env {} form (fn [[f & operands] _] (like form (cons `(recorder/pick ~trace ~f) operands)))))))

(defn- rewrite-interop [context env [operator target & more :as form]]
  (let [[member & operands] (cond (= 'new operator) (cons nil more) (seq? (first more)) (first more) :else more)
        static? (or (= 'new operator) (class-name? env target))
        operands (if (thread-starters (or member target))
                   (map #(if (traced? context (var-of env %)) (with-meta `(recorder/pick ~trace ~%) (meta %)) %) operands)
                   operands)
        call #(like form (cond (nil? member) (list* 'new %1 %2)
                               (seq? (first more)) ['. %1 (apply list member %2)]
                               :else (list* '. %1 member %2)))]
    (if static?
      (site context env {:label (str target (if member (str "/" member) "."))} operands (fn [given _] (call target given)))
      (site context env {:label (str "." member)} (cons target operands) (fn [given _] (call (first given) (rest given)))))))

(defn- own-locals [env]
  (sort (or (seq (remove #(re-find #"^_$|^&|__(?!\d+#$)" (name %)) (keys env)))
            ;; These hold the arguments that have yet to be destructured.
            (filter #(re-matches #"p__\d+" (name %)) (keys env)))))

(defn- probed
  "Offers this place to whoever looks for one, and adds the probe if it is the chosen one."
  [{:keys [probe]} env place source code]
  (when-let [places (:places probe)]
    (swap! places conj {:place place :source source :locals (own-locals env)}))
  (if (and probe (= place (:place probe)))
    `(do (recorder/hit ~trace (fn* [] ~(if-let [[text form] (:expression probe)]
                                         [[text `(try ~form (catch Throwable e# e#))]]
                                         (mapv (fn [local] [(name local) (with-meta local nil)]) (own-locals env)))))
         ~code)
    code))

(defmacro entry
  "The start of a function's body."
  [context line]
  (probed context &env [line 0] nil nil))

(defn- rewrite-function
  "The outermost function has the :self-name that its frames are to show, and looks its trace up."
  [{:keys [self-name] :as context} [operator & more :as form]]
  (let [[[own-name] arities] (split-with symbol? more)
        inner (dissoc context :self-name)
        start (fn [[parameters :as whole] body]
                `(let* [~trace (recorder/trace-of ~(:id (:trace context)))
                        ~@(when (and own-name (not-any? #{own-name} parameters)) [own-name self-name])]
                       ~@(when (:probe context) [(list `entry context (:line (meta whole) (:entry-line context)))])
                       ~@body))
        arity (fn [[parameters & body :as whole]]
                (let [body (map #(later inner %) body)]
                  (like whole (cons parameters (if self-name [(start whole (or (seq body) [nil]))] body)))))]
    (like form (concat [operator] (some-> (or self-name own-name) list)
                       (map arity (if (vector? (first arities)) [arities] arities))))))

(defn- rewrite-try [context form]
  (let [each #(map (partial later context) %)
        outer (gensym "outer__")
        clause #(case (when (seq? %) (first %))
                  catch (like % (concat (take 3 %) [`(recorder/caught ~trace ~outer ~(nth % 2))] (each (or (seq (drop 3 %)) [nil]))))
                  finally (like % (cons 'finally (each (rest %))))
                  (later context %))]
    `(let* [~outer (recorder/innermost ~trace)] ~(like form (cons 'try (map clause (rest form)))))))

(defn- rewrite-list [context env [head & more :as form]]
  (let [each #(map (partial later context) %)
        keeping (fn [kept form] (like form (concat (take kept form) (each (drop kept form)))))]
    (case (when (symbol? head) head)
      (quote var def deftype* clojure.core/import* monitor-enter monitor-exit) form
      (if do recur) (keeping 1 form)
      set! (keeping 2 form)
      (let* loop* letfn*) (like form (list* head
                                            (vec (mapcat (fn [[local value]] [local (later context value)])
                                                         (partition 2 (first more))))
                                            (each (rest more))))
      fn* (rewrite-function context form)
      reify* (like form (map #(if (seq? %) (keeping 2 %) %) form))
      case* (let [[local shift mask default branches & modes] more]
              (like form (list* head local shift mask (later context default)
                                (reduce-kv (fn [all k [test then]] (assoc all k [test (later context then)])) branches branches)
                                modes)))
      try (rewrite-try context form)
      throw (site context env {:label "throw" :is-last true} more (fn [operands _] (like form (cons 'throw operands))))
      (. new) (rewrite-interop context env form)
      (rewrite-call context env form))))

(defn- check-meaning
  "A copy must not be made if a name in it has come to mean something else, or if compiling it would replace a class."
  [{:keys [order last-line declared]} ^Var var]
  (when (#{#'deftype #'defrecord #'defprotocol #'definterface #'gen-interface #'gen-class} var)
    (throw (IllegalStateException. (str var " defines a class."))))
  (when (and var
             (or (and (.isMacro var) (> (:order (runtime/typed-source (.getRawRoot var)) 0) order))
                 (and last-line (= *ns* (.ns var)) (> (:line (meta var) 0) last-line)
                      (.findInternedVar (the-ns 'clojure.core) (.sym var)) (not (declared (.sym var))))))
    (throw (IllegalStateException. (str var " was defined later.")))))

(defmacro step [context form]
  (let [var (var-of &env (if (seq? form) (first form) form))
        {:keys [line column]} (meta form)]
    (check-meaning context var)
    (if (symbol? form)
      ;; Code that compares functions must see the ones that it would without us.
      (if (and var (instance? AFunction (.getRawRoot var)) (not (.isMacro var)) (not= 'clojure.core (ns-name (.ns var))))
        (tagged (with-meta `(recorder/original ~form) (meta form)) (:tag (meta var)))
        form)
      (let [;; A macro's expansion may carry the lines of the macro's own file, or those of the call.
            written? (and line (not= [line column] (:place context)) (contains? (:places context) [line column]))
            inner (cond-> context written? (assoc :source form :line line :place [line column]))
            expansion (macroexpand-1 form)
            code (if (identical? expansion form) (rewrite-list inner &env form) (later inner expansion))]
        (if (and written? (not (:self-name context))) (probed context &env [line column] form code) code)))))

(defn places
  "The line and column of each list in a form."
  [form]
  (set (for [part (tree-seq coll? seq form)
             :let [{:keys [line column]} (meta part)]
             :when (and line (seq? part))]
         [line column])))

(defn- self-name
  "Names a copy's class as its function's is, but for a number. `function-name` and `drop-spent-classes` in
  `clj-mcp.runtime` know this form."
  [{:keys [ns class-name]}]
  (let [own (str/replace-first (or class-name "$eval0") (munge (str ns)) "")]
    (symbol (str (-> own (str/replace #"^\$" "") (str/replace "." "_DOT_")) "__0"))))

(def defined
  "`eval` wraps a call in a function, whose name would start that of the copy, unless its operator starts with def."
  identity)

(defn compile-copy
  "Evaluates the rewritten :form of a source, which `clj-mcp.sources` describes. Throws if it does not compile."
  [recording {:keys [form ns file copy-name line unchecked? asserts? loader] :as source} probe]
  (let [context (assoc (select-keys source [:path :line :order :last-line :declared :is-test])
                       :trace recording :probe probe :places (places form) :entry-line line :self-name (self-name source))]
    (with-bindings (merge {#'recorder/*trace* :off #'*ns* ns #'*warn-on-reflection* false #'*compile-files* false
                           #'*unchecked-math* (boolean unchecked?) #'*assert* (not (false? asserts?))
                           #'*compiler-options* (dissoc *compiler-options* :direct-linking)
                           #'*out* (java.io.StringWriter.) #'*err* (java.io.StringWriter.)
                           #'*file* (or file "NO_SOURCE_PATH")
                           #'*source-path* (or copy-name (some-> file str (java.io.File.) .getName) "NO_SOURCE_FILE")
                           ;; The first call may come from a macro, in the middle of another compilation.
                           Compiler/LOCAL_ENV nil Compiler/METHOD nil Compiler/LOOP_LOCALS nil}
                          (when loader {Compiler/LOADER loader}))
      (eval (with-meta (list `defined (later context form)) {:line line})))))
