;; nbb's server hears no errors of its sockets, so Node ends the whole REPL when a client leaves before its answer.
;; This function makes the server on `port` drop only that client.
(fn [port]
  (let [handles (js/process._getActiveHandles)
        guard #(.on % "error" (fn [_]))
        last-values [*1 *2 *3]]
    (doseq [server handles
            :when (and (.-listening server) (= port (.-port (.address server))) (not (.-cljMcpGuarded server)))]
      (set! (.-cljMcpGuarded server) true)
      (.on server "connection" guard)
      (doseq [socket handles :when (identical? server (.-server socket))]
        (guard socket)))
    ;; All clients share the last values, which nbb shifts after this returns.
    (js/setImmediate #(let [[one two three] last-values] (set! *1 one) (set! *2 two) (set! *3 three)))
    nil))
