PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/demo-ready
	$(BIN)/python -m examples.demo

test: .venv/dev-ready
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev-ready
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-ready: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q $$(grep '^torch==' requirements-dev.txt) -e .
	touch $@

.venv/dev-ready: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@
