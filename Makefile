# Needs only Python 3.11 or later: `make demo PYTHON=python3.12` picks one.
PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv/lowest

.PHONY: demo test test-lowest lint reference

demo: .venv/demo.installed
	$(BIN)/footfall demo

test: .venv/dev.installed
	$(BIN)/pytest -q -n auto

# The tests again, with each dependency at the lowest version that pyproject.toml allows. Use Python 3.11.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dev]'
	NUMBA_CACHE_DIR=$(LOWEST)/kernels $(LOWEST)/bin/pytest -q -n auto

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/dev.installed
	$(BIN)/python -m docs.generate

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Footfall needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

.venv/demo.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[app,datasets]'
	@touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/demo.installed
