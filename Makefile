PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo quick test lint bench

demo: .venv/demo-ready
	$(BIN)/python -m examples.demo

# Reading, splitting, vocabularies, batches and stored formats: the tests that start few processes.
QUICK := tests/sources tests/batching/test_plan.py tests/batching/test_mixtures.py tests/vocab \
	tests/preparing/test_splits.py tests/preparing/test_holding_out.py tests/preparing/test_large.py \
	tests/preparing/test_edges.py tests/alignment/test_scoring.py \
	tests/test_layers.py tests/test_settings.py tests/test_stored_formats.py

quick: .venv/dev-ready
	$(BIN)/pytest -n 2 --dist worksteal $(QUICK)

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
