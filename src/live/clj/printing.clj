(ns clj-mcp.printing
  "Printing that a test's values cannot derail."
  (:import (java.io Writer)))

(defn or-nil [work]
  (try (work) (catch Throwable _)))

(defn writer-to
  "A writer that hands `accept` each string."
  ^Writer [accept]
  (proxy [Writer] []
    (write
      ([text] (accept (cond (string? text) text (integer? text) (str (char text)) :else (String. ^chars text))))
      ([text from length]
       (accept (if (string? text) (subs text from (+ from length)) (String. ^chars text (int from) (int length))))))
    (flush [])
    (close [])))

(defn show
  "A value printed up to a limit, even if it never ends or throws."
  [value limit]
  (let [text (StringBuilder.)
        accept (fn [^String more]
                 (when (> (.length (.append text more)) limit)
                   (throw (IllegalStateException.))))]
    (try
      (binding [*out* (writer-to accept) *print-length* nil *print-level* nil]
        (pr value))
      (str text)
      (catch Throwable _
        (str (subs (str text) 0 (min limit (.length text))) "…")))))
