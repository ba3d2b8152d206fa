# A tag such as v0.2.0 publishes a release. A run by hand does all but the publishing.
name: Release

on:
  push:
    tags: ["v[0-9]+.*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  DIST_INSTALLER: https://github.com/axodotdev/cargo-dist/releases/download/v0.34.0/cargo-dist-installer.sh

jobs:
  test-linux:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      # Some tests mount a small disk, or one that hangs.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade tests build the last release from the history.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE" && .ci/run

  test-macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make test-portable

  archive:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: curl --proto =https -fsSL "$DIST_INSTALLER" | sh
        shell: bash
      - run: .ci/release archive "$TARGET"
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: "21" }
      - uses: DeLaGuardo/setup-clojure@13.4
        with: { cli: latest }
      - name: Evaluate, test, rename and undo with the programs of the archive
        run: |
          tar -xzf "target/distrib/clj-mcp-$TARGET.tar.gz" -C "$RUNNER_TEMP"
          tests/demo.sh "$RUNNER_TEMP/clj-mcp-$TARGET/clj-mcp"
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: |
            target/distrib/*.tar.gz*
            target/distrib/*-dist-manifest.json

  publish:
    needs: [test-linux, test-macos, archive]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: curl --proto =https -fsSL "$DIST_INSTALLER" | sh
        shell: bash
      - uses: actions/download-artifact@v6
        with: { path: target/distrib, merge-multiple: true }
      - run: .ci/release installers
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        working-directory: target/distrib
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." \
            ./*.tar.gz ./*.sha256 sha256.sum clj-mcp-installer.sh clj-mcp.rb
