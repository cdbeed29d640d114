PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check compiled lint mutants digests manual bench fixtures

demo: .venv/installed
	@$(BIN)/python -m tests.demo $(ARGS)

test: lint compiled
	$(BIN)/python -m tests.harness.install
	$(BIN)/pytest --numprocesses 3 --dist worksteal

check: lint compiled
	$(BIN)/pytest -m "not server" --numprocesses auto --dist worksteal

# Tests start the command often, and CI images may forbid it to write its own bytecode.
compiled: .venv/installed
	$(BIN)/python -m compileall -q kitaru2tracegrad

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

mutants: .venv/installed
	$(BIN)/mutmut run $(ARGS)
	$(BIN)/mutmut export-cicd-stats
	@$(BIN)/python -m tests.mutants

digests: .venv/installed
	$(BIN)/python -m tests.mapping.digests

manual: .venv/installed
	$(BIN)/python -m tests.manual

bench: .venv/installed
	$(BIN)/python -m tests.bench $(ARGS)

fixtures: .venv/installed
	$(BIN)/python -m fixtures.record $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
