#!/usr/bin/env bash
# Installs what the tests need, on Debian. With `build`, only what building and the demo need.
# Beyond Debian's packages, all of it goes under $CLJ_MCP_TEST_TOOLS. A second run changes nothing.
set -euo pipefail
tools=${CLJ_MCP_TEST_TOOLS:-$HOME/.cache/clj-mcp-test}
checkout=$(cd "$(dirname "$0")/.." && pwd)

debian() {
  local missing=() sudo=()
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Runs a command, unless this same one has succeeded before.
once() {
  local stamp
  stamp=$tools/done/$(echo "$*" | sha256sum | cut -c1-16)
  [ -e "$stamp" ] || { "$@" && mkdir -p "$tools/done" && touch "$stamp"; }
}

# Takes the folder to install into, and then the packages.
conda() {
  local micromamba prefix=$tools/$1
  shift
  if ! micromamba=$(command -v micromamba); then
    micromamba=$tools/bin/micromamba
    curl -fsSL "https://micro.mamba.pm/api/micromamba/linux-$(uname -m | sed s/x86_//)/latest" | tar -xj -C "$tools" bin/micromamba
  fi
  rm -rf "$prefix"
  "$micromamba" create -q -y -p "$prefix" -c conda-forge "$@"
}

python_packages() {
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q "$@"
  # Basilisp compiles itself on first use, which takes a quarter of a minute.
  env -u PYTHONDONTWRITEBYTECODE "$tools/python/bin/basilisp" run -c "(require 'basilisp.contrib.nrepl-server 'basilisp.repl)"
}

node_packages() {
  PATH=$tools/conda/bin:$PATH npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$tools/node" "$@"
}

# Builds the programs of a released commit, for the upgrade tests. It shares compiled dependencies with the checkout.
# Its own target folder and its own profile settings keep it from replacing anything of the checkout's package.
released_programs() {
  local commit=$1 work=$tools/released/$1.build shared
  if ! git -C "$checkout" cat-file -e "$commit^{commit}"; then
    echo "The upgrade tests need commit $commit, which this clone lacks. If it is shallow: git fetch --unshallow" >&2
    return 1
  fi
  shared=$(realpath -m "${CARGO_TARGET_DIR:-$checkout/target}")
  # With --examples, the dependencies get the features that they have under `cargo test`.
  rm -rf "$work" && mkdir -p "$work" &&
    git -C "$checkout" archive "$commit" | tar -x -C "$work" &&
    CARGO_BUILD_BUILD_DIR=$shared cargo build --locked --bins --examples \
      --manifest-path "$work/Cargo.toml" --target-dir "$work/target" \
      --config profile.dev.package.clj-mcp.strip=true --config profile.dev.package.clj-mcp.incremental=false &&
    install -D -t "$tools/released/$commit" "$work/target/debug/clj-mcp" "$work/target/debug/clj-mcpd" &&
    rm -rf "$work"
}

debian build-essential ca-certificates curl default-jre-headless clojure libnrepl-clojure
command -v cargo >/dev/null || curl -fsSL https://sh.rustup.rs | sh -s -- -y --profile default
[ "${1:-}" != build ] || exit 0

mkdir -p "$tools"
debian bzip2 chromium git leiningen procps python3-venv ripgrep shellcheck strace systemd uidmap
debian libpotemkin-clojure libring-jetty-adapter-clojure libtest-check-clojure
once conda conda clojure=1.12 leiningen=2.12.0 'openjdk>=21' nodejs=22
once conda java8 openjdk=8
# A standard library fits only the compiler that built it, so the one for macOS comes with its own.
once conda macos --no-deps rust=1.96.0 "rust-std-$(uname -m)-unknown-linux-gnu=1.96.0" rust-std-aarch64-apple-darwin=1.96.0
once conda actionlint actionlint=1.7.12
once python_packages basilisp==0.5.1 mcp==2.4.1 ruff==0.17.8
once node_packages nbb@1.6.214 @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/client@2.6.0 \
  @modelcontextprotocol/conformance@0.2.0-alpha.12
once node_packages @modelcontextprotocol/inspector@2.19.0 @earendil-works/pi-coding-agent@1.11.0 \
  @earendil-works/pi-tui@1.11.0 typescript@7.1.2 @types/node@22.20.8 @biomejs/biome@2.6.12
once node_packages playwright-core@1.64.1
once released_programs b28b38f
