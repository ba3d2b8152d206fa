#!/usr/bin/env bash
# Shows the main loop on a small project in a temporary folder, checks each reply, and leaves nothing running.
set -euo pipefail
program=$(realpath "$1")
folder=$(mktemp -d /tmp/clj-mcp.XXXXXX)
export CLJ_MCP_HOME=$folder/state CLJ_MCP_HTTP_PORT=0
trap '"$program" daemon stop --all; rm -rf "$folder"' EXIT
mkdir -p "$folder"/project/{src,test}
cd "$folder/project"

# On a busy machine the default time is too short to trace the test that fails.
mkdir .clojure-mcp
echo '{:test-trace-ms 20000}' > .clojure-mcp/config.edn

cat > src/shop.clj <<'END'
(ns shop)

(defn price [{:keys [each amount]}]
  (* each amount))

(defn total [items]
  (reduce + (map price items)))
END
cat > test/shop_test.clj <<'END'
(ns shop-test
  (:require [clojure.test :refer [deftest is]] [shop]))

(deftest totals
  (is (= 11 (shop/total [{:each 2 :amount 3} {:each 5}]))))
END

# Takes a part of the reply that is due, and then the arguments.
show() {
  local due=$1 reply word
  shift
  printf '\n$ clj-mcp'
  for word; do
    if [[ $word =~ ^[[:alnum:]_-]+$ ]]; then printf ' %s' "$word"; else printf " '%s'" "$word"; fi
  done
  reply=$("$program" "$@" 2>&1) || true
  printf '\n%s\n' "$reply"
  [[ $reply == *"$due"* ]] || { echo "The reply lacks: $due" >&2; return 1; }
}
show answer eval --start '(def answer (* 6 7))'
show '' daemon restart
show 42 eval answer
show 'threw, as (* 5 nil)' test
show '(defn price' call read_file '{"path": "src/shop.clj", "collapsed": false}'
show Edited call file_edit '{"file_path": "src/shop.clj", "old_string": "amount]}", "new_string": "amount] :or {amount 1}}"}'
show Passed test
show '2 places in 2 files' call clojure_refactor '{"operation": "rename", "symbol": "shop/total", "to": "sum"}'
show Undid call clojure_refactor '{"operation": "undo"}'
