[(System/getProperty "user.dir")
 ;; Java 8 has no ProcessHandle.
 (try (eval '(.pid (java.lang.ProcessHandle/current))) (catch Exception _ nil))]
