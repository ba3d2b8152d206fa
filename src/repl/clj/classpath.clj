;; The classpath as one string, with what was added since the start, such as by `add-lib`.
(clojure.core/let [loaders (clojure.core/take-while
                            clojure.core/some?
                            (clojure.core/iterate (clojure.core/fn [^ClassLoader loader] (.getParent loader))
                                                  (clojure.lang.RT/baseLoader)))
                   added (clojure.core/for [loader loaders
                                            :when (clojure.core/instance? java.net.URLClassLoader loader)
                                            ^java.net.URL url (.getURLs ^java.net.URLClassLoader loader)
                                            :when (clojure.core/= "file" (.getProtocol url))]
                                           (clojure.java.io/as-file url))
                   basis (clojure.core/some-> (clojure.core/find-ns 'clojure.java.basis)
                                              (clojure.core/ns-resolve 'current-basis))
                   libraries (clojure.core/when basis (clojure.core/vals (:libs (basis))))]
  (clojure.string/join ":" (clojure.core/concat [(System/getProperty "java.class.path")]
                                                added
                                                (clojure.core/mapcat :paths libraries))))
