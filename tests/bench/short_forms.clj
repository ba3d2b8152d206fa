;; Short code, such as a model writes first and libraries have little of. fit_signs.py breaks it.

(ns a)
(ns shop.cart)
(ns app.core
  (:require [clojure.string :as str]))
(ns app.core-test
  (:require [clojure.test :refer [deftest is]]
            [app.core :as core]))
(def a 1)
(def x 42)
(def b [1 2])
(def title "Shop")
(def v [1 2 3])
(def m {:a 1 :b 2})
(def c {:a [1 2]})
(def n (inc 1))
(def total (+ 1 (* 2 3)))
(def state (atom {}))
(defonce cache (atom nil))
(def options
  {:port 8080
   :host "localhost"})
(def sizes
  [1 2 3])
(defn f [] 1)
(defn f [x] x)
(defn g [x] (inc x))
(defn add [a b] (+ a b))
(defn hello [] (println "hi"))
(defn area [r] (* Math/PI r r))
(defn- helper [m] (get m :k))
(defn answer []
  42)
(defn text []
  "hello")
(defn mode []
  :fast)
(defn same [x]
  x)
(defn run []
  (go))
(defn start []
  (serve 80))
(defn f [x]
  (inc x))
(defn twice [x]
  (* x 2))
(defn sum [a b]
  (+ a b))
(defn show [x]
  (println x))
(defn hello []
  (println "Hello"))
(defn greet [who]
  (str "Hello, " who "!"))
(defn square
  "Squares a number."
  [x]
  (* x x))
(defn point [x y]
  {:x x :y y})
(defn pair [x]
  [x x])
(defn price [item]
  (* (:count item) (:price item)))
(defn total [items]
  (reduce + (map :price items)))
(defn evens [xs]
  (filter even? xs))
(defn squares [xs]
  (map (fn [x] (* x x)) xs))
(defn add! [item]
  (swap! items conj item))
(defn next-of [x]
  (let [y (inc x)]
    y))
(defn scaled [x]
  (let [y (* x 2)]
    (+ x y)))
(defn mean [xs]
  (let [n (count xs)
        sum (reduce + xs)]
    (/ sum n)))
(defn report [x]
  (println "got" x)
  (inc x))
(defn check [x]
  (when (pos? x)
    (println x)))
(defn size [x]
  (if (> x 10)
    :big
    :small))
(defn fact [n]
  (if (zero? n)
    1
    (* n (fact (dec n)))))
(defn grade [score]
  (cond
    (> score 90) "A"
    (> score 80) "B"
    :else "C"))
(defn label [k]
  (case k
    :a "first"
    :b "second"
    "other"))
(defn clean [s]
  (-> s
      str/trim
      str/lower-case))
(defn top [xs]
  (->> xs
       (map inc)
       (filter odd?)
       (reduce +)))
(defn each [xs]
  (doseq [x xs]
    (println x)))
(defn count-down [n]
  (loop [i n]
    (when (pos? i)
      (recur (dec i)))))
(defn parse [s]
  (try
    (Long/parseLong s)
    (catch Exception _ nil)))
(defn handler [request]
  {:status 200
   :body (:uri request)})
(defn view [name]
  [:div
   [:h1 name]])
(defn pad
  ([s] (pad s 2))
  ([s n] (str s n)))
(defmulti area :shape)
(defmethod area :box [s] (* (:w s) (:h s)))
(defmethod area :dot [_]
  0)
(defmacro unless [test & body]
  `(when-not ~test ~@body))
(defprotocol Shape
  (area [this]))
(defrecord Point [x y])
(deftest works
  (is (= 1 1)))
(deftest sums
  (is (= 2 (sum 1 1)))
  (is (= 0 (sum 0 0))))
(deftest parses
  (testing "a number"
    (is (= 1 (parse "1")))))
(let [x 1
      y 2]
  (+ x y))
(let [a 1]
  (inc a))
(when ready?
  (launch))
(comment
  (f 1))
(defn marks []
  (g)) ; done
(require '[clojure.set :as set])
(println "hello")
(println (+ 1 2))
(frob (nudge 1))
(report (total items))
(+ 1 2)
(map inc [1 2 3])
