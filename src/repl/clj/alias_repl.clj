(binding [*ns* (create-ns 'user)]
  (when-not (get (ns-aliases *ns*) 'repl)
    (require '[clojure.repl :as repl])))
