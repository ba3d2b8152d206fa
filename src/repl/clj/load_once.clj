;; Loads a namespace of ours, unless an earlier daemon loaded this same source. This runs in `user`, where a name of
;; the core library may have been given to something else.
(clojure.core/fn [name hash source]
  (if (clojure.core/not= hash (clojure.core/some-> (clojure.core/find-ns name)
                                                   (clojure.core/ns-resolve 'source-hash)
                                                   clojure.core/deref))
    (do (clojure.core/load-string source)
        (clojure.core/intern name (clojure.core/with-meta 'source-hash {:private true}) hash)))
  nil)
