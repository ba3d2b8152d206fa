(ns clj-mcp.shape
  "Describes a value that is too large to print: its keys, counts and types, with samples."
  (:require [clj-mcp.brief :as brief]
            [clj-mcp.runtime :as runtime]
            [clojure.string :as str])
  (:import (clojure.lang Atom Ref Reflector Volatile)
           (java.io ByteArrayOutputStream)
           (java.util Base64 Collection Map)))

(def ^:private room 1500)
(def ^:private glance-room (* 256 1024))
(def ^:private item-limit 10000)
(def ^:private field-limit 40)
(def ^:private image-limit (* 3840 1024))

(defn- kind [value]
  (cond
    (brief/prints-itself? value) :leaf
    (instance? Map value) :map
    (or (instance? Collection value) (instance? clojure.core.Eduction value)) :items
    (or (instance? Atom value) (instance? Ref value) (instance? Volatile value)) :cell
    :else :leaf))

(defn- noun [value]
  (cond (record? value) (brief/type-name value) (map? value) "map" (vector? value) "vector" (set? value) "set"
        (seq? value) "seq" (fn? value) "fn" :else (brief/type-name value)))

(defn- size
  "A count, or nil for a sequence that goes on past `limit`."
  [coll limit]
  (if (or (counted? coll) (instance? Map coll) (and (instance? Collection coll) (not (seq? coll))))
    (count coll)
    (let [seen (count (take (inc limit) coll))] (when (<= seen limit) seen))))

(defn- sizes [colls limit]
  (let [all (map #(size % limit) colls)
        known (sort (remove nil? all))]
    (cond (some nil? all) (str (when (seq known) (str (first known) " to ")) "more than " limit)
          (= (first known) (last known)) (str (first known))
          :else (str (first known) " to " (last known)))))

(defn- node
  "What the values at one place have in common. Its :parts are a delay, since a value may hold itself."
  [label values]
  (let [values (vec (take item-limit values))
        {maps :map colls :items cells :cell leaves :leaf} (group-by kind values)
        share #(max 10 (quot item-limit (count %)))
        nouns #(str/join " or " (take 4 (distinct (map noun %))))
        fields (when maps (distinct (mapcat #(take (max 200 (share maps)) (keys %)) maps)))
        named? (and (every? #(or (ident? %) (string? %) (number? %)) (take 500 fields))
                    (or (<= (count (take 500 fields)) field-limit) (and (every? ident? fields) (< (count (take 500 fields)) 200))))
        samples (take 2 (distinct (map #(brief/show % 30) (take 20 (remove nil? leaves)))))
        kinds (remove nil? [(when maps (str (nouns maps) " of " (sizes maps 0)))
                            (when colls (str (nouns colls) " of " (sizes colls (share colls))))
                            (when cells (nouns cells))
                            (when leaves (nouns leaves))])]
    {:label label
     :kinds (str/join " or " kinds)
     :samples (str/join ", " samples)
     :fields (when named? (str/join " " (map #(brief/show % 40) fields)))
     :parts (delay
             (concat
              (cond
                (nil? maps) nil
                named? (for [field fields
                             :let [having (filter #(try (.containsKey ^Map % field) (catch ClassCastException _)) maps)]]
                         (node (str (brief/show field 40)
                                    (when (< (count having) (count maps)) (str " (in " (count having) " of " (count maps) ")")))
                               (map #(.get ^Map % field) having)))
                :else [(node "keys" (mapcat #(take (share maps) (keys %)) maps))
                       (node "values" (mapcat #(take (share maps) (vals %)) maps))])
              (when-let [items (seq (mapcat #(take (share colls) %) colls))] [(node "each" items)])
              (when cells [(node "@" (map deref cells))])))}))

(defn- lines [{:keys [label kinds samples fields parts]} indent depth samples?]
  (cons (str indent label (when label " ") kinds
             (when (and samples? (seq samples)) (str ": " samples))
             (when (and (zero? depth) (seq fields)) (str " {" fields "}")))
        (when (pos? depth) (mapcat #(lines % (str indent "  ") (dec depth) samples?) @parts))))

(defn- fitting
  "The lines as one text, unless they are too long."
  [lines]
  (when (every? #(<= % room) (reductions + (map (comp inc count) lines)))
    (str/join "\n" lines)))

(defn describe
  "As deep as there is room for. `start` is how the value begins to print."
  [value start]
  (cond
    (string? value) (str "String of " (count value) " characters, " (count (str/split-lines value)) " lines\n  starts "
                         (pr-str (subs value 0 (min 900 (count value))))
                         "\n  ends " (pr-str (subs value (max 0 (- (count value) 300)))))
    (instance? Throwable value) (runtime/report value)
    (= :leaf (kind value)) (runtime/shorten start room)
    :else (let [root (node nil [value])
                at #(or (fitting (lines root "" % true)) (fitting (lines root "" % false)))]
            (or (last (keep at (range 7))) (runtime/shorten (first (lines root "" 0 true)) room)))))

(defn image
  "The MIME type and the Base64 of a value that is an image of a size that clients take."
  [value]
  (let [^bytes data (if (bytes? value)
                      value
                      (let [out (ByteArrayOutputStream.)]
                        (when (some #(= "java.awt.image.RenderedImage" (.getName ^Class %)) (supers (class value)))
                          (Reflector/invokeStaticMethod "javax.imageio.ImageIO" "write" (object-array [value "png" out])))
                        (.toByteArray out)))
        start (String. data 0 (int (min 12 (alength data))) "ISO-8859-1")
        type (some (fn [[pattern type]] (when (re-find pattern start) type))
                   [[#"^\x89PNG\r\n" "png"] [#"^\xff\xd8\xff" "jpeg"] [#"^GIF8[79]a" "gif"] [#"(?s)^RIFF....WEBP" "webp"]])]
    (when (and type (<= (alength data) image-limit))
      (str "image/" type " " (.encodeToString (Base64/getEncoder) data)))))

(defn glance
  "A value's :text, with what is lazy left so. A `whole?` glance has far more of it, and the :image if it is one."
  [value whole?]
  (if-let [found (when (runtime/may-be-image? value) (image value))]
    {:text (str "#image[" (subs found 0 (str/index-of found " ")) "]") :image (when whole? found)}
    {:text (brief/show value (if whole? glance-room 300))}))
