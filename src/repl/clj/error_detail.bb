;; Babashka prints only the innermost message of an error. Throwing it again leaves `*1` and `*e` as they were.
(clojure.core/let [chain (clojure.core/->> (clojure.core/iterate clojure.core/ex-cause clojure.core/*e)
                                           (clojure.core/take-while clojure.core/some?)
                                           (clojure.core/take 8)
                                           (clojure.core/remove #(clojure.core/isa? (:type (clojure.core/ex-data %)) :sci/error)))]
  (clojure.core/when (clojure.core/or (clojure.core/next chain) (clojure.core/some clojure.core/ex-data chain))
    (clojure.core/binding [clojure.core/*print-length* 20 clojure.core/*print-level* 5]
      (clojure.core/doseq [[label e] (clojure.core/map clojure.core/vector (clojure.core/cons "Thrown:" (clojure.core/repeat "Caused by:")) chain)]
        (clojure.core/println label (clojure.core/ex-message e) (clojure.core/or (clojure.core/some-> (clojure.core/ex-data e) clojure.core/pr-str) ""))))
    (clojure.core/flush))
  (throw clojure.core/*e))
