PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench fixtures

demo: .venv/installed
	@$(BIN)/python -m tests.demo

test: lint
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/installed
	$(BIN)/python -m tests.bench $(ARGS)

fixtures: .venv/installed
	$(BIN)/python -m fixtures.record $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
