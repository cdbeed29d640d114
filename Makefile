PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check lint mutants digests bench fixtures

demo: .venv/installed
	@$(BIN)/python -m tests.demo $(ARGS)

test: lint
	$(BIN)/pytest

# Compiled first, as tests start the command often, and CI images may forbid writing bytecode.
check: lint
	$(BIN)/python -m compileall -q kitaru2tracegrad
	$(BIN)/pytest -m "not server" --numprocesses auto --dist worksteal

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

bench: .venv/installed
	$(BIN)/python -m tests.bench $(ARGS)

fixtures: .venv/installed
	$(BIN)/python -m fixtures.record $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
