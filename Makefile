# On a fresh Debian machine each target installs what it lacks.
export PATH := $(HOME)/.cargo/bin:$(PATH)
TOOLS := $(or $(CLJ_MCP_TEST_TOOLS),$(HOME)/.cache/clj-mcp-test)
BIOME := PATH=$(TOOLS)/conda/bin:$$PATH $(TOOLS)/node/node_modules/.bin/biome

.PHONY: demo test test-portable lint check-macos faults bench setup

## Builds the programs, then evaluates through a real daemon and REPL of their own.
demo:
	tests/setup.sh build
	cargo build --locked
	tests/demo.sh target/debug/clj-mcp

test: lint
	cargo test --locked

## The tests that need neither Linux nor Debian's Clojure. `tests/demo.sh` covers REPLs where only these can run.
PORTABLE := agents analysis bad_servers daemon format hook layers protocol reader scratch_pad \
  $(addprefix check::,edits kondo) $(addprefix config::,approval filter prompts resources settings) \
  $(addprefix files::,bytes named_edits reading sexp_edits structural text_edits transaction unseen) \
  $(addprefix refactor::,clean_ns moves renames undo) $(addprefix repair::,command properties)
test-portable:
	cargo test --locked --test it -- $(addsuffix ::,$(PORTABLE)) --skip faults::

lint: setup check-macos
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck .ci/* tests/*.sh
	$(TOOLS)/actionlint/bin/actionlint .github/workflows/*.yml
	$(TOOLS)/python/bin/ruff check --no-cache --config 'src = []' tests
	$(BIOME) lint --error-on-warnings --skip=style/noDescendingSpecificity tests/sdk tests/page src/server/page
	$(BIOME) format --indent-style=space --line-width=120 tests/page src/server/page/assets/*.js

## Type-checks the programs and the tests for macOS, on Linux.
check-macos: setup
	PATH=$(TOOLS)/macos/bin:$$PATH SDKROOT=/ CC_aarch64_apple_darwin=$(CURDIR)/tests/no_compiler.sh \
	  AR_aarch64_apple_darwin=$(CURDIR)/tests/no_compiler.sh \
	  cargo clippy --locked --all-targets --target aarch64-apple-darwin --target-dir $(or $(CARGO_TARGET_DIR),target)/macos -- -D warnings

## The long form of the fault tests, on optimised programs.
faults: setup
	CLJ_MCP_FAULTS=full cargo test --locked --release --test it -- --nocapture --test-threads 1 faults:: --skip defaults::

## `make bench ARGS="eval --peer 'some command'"` narrows it, or adds another server.
bench: setup
	cargo bench --locked --bench bench -- $(ARGS)

setup:
	tests/setup.sh
