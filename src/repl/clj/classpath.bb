((clojure.core/requiring-resolve 'babashka.classpath/get-classpath))
