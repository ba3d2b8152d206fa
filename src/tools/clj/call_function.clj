;; Calls a custom tool's function, in any runtime. The arguments are EDN text.
(fn [function arguments]
  (if-let [found (resolve function)]
    (found (read-string arguments))
    (throw (ex-info (str function " is not defined") {}))))
