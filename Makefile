# On a fresh Debian machine each target installs what it lacks.
export PATH := $(HOME)/.cargo/bin:$(PATH)
TOOLS := $(or $(CLJ_MCP_TEST_TOOLS),$(HOME)/.cache/clj-mcp-test)
BIOME := PATH=$(TOOLS)/conda/bin:$$PATH $(TOOLS)/node/node_modules/.bin/biome

.PHONY: demo test lint faults bench setup

## Builds the programs, then evaluates through a real daemon and REPL of their own.
demo:
	tests/setup.sh build
	cargo build --locked
	tests/demo.sh target/debug/clj-mcp

test: lint
	cargo test --locked

lint: setup
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/run tests/*.sh
	$(TOOLS)/python/bin/ruff check --no-cache --config 'src = []' tests
	$(BIOME) lint --error-on-warnings --skip=style/noDescendingSpecificity tests/sdk tests/page src/server/page
	$(BIOME) format --indent-style=space --line-width=120 tests/page src/server/page/assets/*.js

## The long form of the fault tests, on optimised programs.
faults: setup
	CLJ_MCP_FAULTS=full cargo test --locked --release --test it -- --nocapture --test-threads 1 faults:: --skip defaults::

## `make bench ARGS="eval --peer 'some command'"` narrows it, or adds another server.
bench: setup
	cargo bench --locked --bench bench -- $(ARGS)

setup:
	tests/setup.sh
