PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint chaos bench generate

install: .venv/.ready

# Installs the package, then compiles the default model so that the first run is quick.
.venv/.ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nextpick needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	$(BIN)/python -m nextpick.models.warmup
	$(BIN)/python -m compileall -q src schemas models streams deploy
	@touch $@

# Adds the optional dependencies named by the stem.
.venv/.with-%: .venv/.ready
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

demo: install
	$(BIN)/nextpick demo

test: .venv/.with-test
	$(BIN)/pytest $(ARGS)

lint: .venv/.with-test .venv/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

chaos: .venv/.with-test
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.with-bench
	$(BIN)/python -m benchmarks $(ARGS)

generate: .venv/.with-test
	$(BIN)/python -m nextpick.reference
	$(BIN)/python -m nextpick.deploy.grafana.build
