PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint hooks snapshots reference

run: .venv/installed-models
	@$(BIN)/chainkit

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

hooks: .venv/installed-dev
	$(BIN)/pre-commit install

snapshots: .venv/installed-dev
	$(BIN)/pytest tests/tui/test_snapshots.py --snapshot-update

reference: .venv/installed-dev
	$(BIN)/python -m tools.command_reference

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The stamp files make pip run again only when the requirements change.
.venv/installed-models: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[models]'
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[models]' --group dev
	touch $@ .venv/installed-models
