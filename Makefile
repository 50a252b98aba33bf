PYTHON ?= python3
BIN = .venv/bin
SCRIPTS = service/adaptsense/dashboard/static/*.js
# Tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pins

demo: .venv/.run
	$(BIN)/adaptsense demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/eslint $(SCRIPTS)
	node_modules/.bin/prettier --log-level warn --check $(SCRIPTS)

pins: .venv/.dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate -q -o constraints.txt

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts --silent
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -c constraints.txt -e '.[dev]'
	touch $@ .venv/.run
