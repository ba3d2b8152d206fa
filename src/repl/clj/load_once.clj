;; Loads a namespace of ours, unless an earlier daemon loaded this same source.
(fn [name hash source]
  (when-not (= hash (some-> (find-ns name) (ns-resolve 'source-hash) deref))
    (load-string source)
    (intern name (with-meta 'source-hash {:private true}) hash))
  nil)
