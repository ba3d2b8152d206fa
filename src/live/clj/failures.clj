(ns clj-mcp.failures
  "Where in the project a failure or an error in loading lies, on the JVM."
  (:require [clj-mcp.failure-lines :as failure-lines]
            [clj-mcp.runtime :as runtime]
            [clojure.string :as str])
  (:import (clojure.lang Compiler$CompilerException LispReader$ReaderException)))

(defn by-file-name
  "Indexes the project's files, each of which has its :namespace and :path."
  [files]
  (group-by #(peek (str/split (:path %) #"/")) files))

(defn project-frames
  "The distinct places of a stack that lie in the project's files, innermost first.
  A form that was compiled alone has the number of its patch before its file's name."
  [files stack]
  (distinct (for [^StackTraceElement frame stack
                  :let [[_ patch file-name] (re-matches #"(?:(\d+)#)?(.*)" (str (.getFileName frame)))]
                  {:keys [namespace path]} (files file-name)
                  :when (and (pos? (.getLineNumber frame))
                             (some #(str/starts-with? (.getClassName frame) (str (namespace-munge namespace) %)) ["$" "."]))]
              {:namespace namespace :path path :line (.getLineNumber frame) :patch (Long/parseLong (or patch "0"))})))

(defn compiler-errors
  "The causes that name a file and a line, outermost first."
  [e]
  (filter #(and (instance? Compiler$CompilerException %) (pos? (.line ^Compiler$CompilerException %)))
          (take-while some? (take 10000 (iterate #(.getCause ^Throwable %) e)))))

(defn load-message
  "Why a file did not load, without the errors that only wrap the cause."
  [e]
  (let [wrapper? #(or (instance? Compiler$CompilerException %) (instance? LispReader$ReaderException %))
        ^Throwable cause (or (first (remove wrapper? (runtime/causes e))) e)]
    (cond
      (:clojure.spec.alpha/problems (ex-data cause)) (runtime/report e)
      (str/includes? (str (.getMessage cause)) "\ufeff") "The file starts with a byte order mark. Remove it."
      (= RuntimeException (class cause)) (runtime/headline cause)
      :else (str/replace (runtime/report cause) #"\n  at \S+/eval\b.*" ""))))

(defn describe-load [files namespace e]
  {:namespace namespace
   :message (load-message e)
   :place (last (for [^Compiler$CompilerException error (compiler-errors e)
                      :let [source (str (.source error))]
                      {:keys [path]} (take 1 (filter #(str/ends-with? (str "/" (:path %)) (str "/" source))
                                                     (files (peek (str/split source #"/")))))]
                  {:path path :line (.line error) :patch 0}))})

(defn describe
  "A :fail or :error event as data. Must run on the thread that reports it."
  [files {:keys [type actual] :as event} namespace contexts]
  (let [thrown? (and (= type :error) (instance? Throwable actual))
        causes (when thrown? (runtime/causes actual))
        frames (project-frames files (mapcat #(.getStackTrace ^Throwable %) (concat (reverse causes) [(Throwable.)])))
        own (first (filter #(= namespace (:namespace %)) frames))
        headlines (mapv #(runtime/shorten (str (runtime/headline %)) failure-lines/value-limit) causes)]
    {:place own
     :stack (vec (take 3 (map first (partition-by :namespace (take-while #(not= own %) frames)))))
     :cause (peek headlines)
     :lines (failure-lines/of-event event contexts headlines)}))
