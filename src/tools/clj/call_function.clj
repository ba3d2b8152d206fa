;; Calls a custom tool's function, in any runtime. The names are qualified, since `user` may define its own.
(clojure.core/fn [function arguments]
  (clojure.core/if-let [found (clojure.core/resolve function)]
    (found (clojure.core/read-string arguments))
    (throw (clojure.core/ex-info (clojure.core/str function " is not defined") {}))))
