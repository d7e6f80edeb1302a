PYTHON ?= python3
NOTEBOOKS ?= $(wildcard book/*.ipynb)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: book test lint notebooks lock

book: $(READY)
	$(BIN)/jupyter-book build book/ --warningiserror --keep-going

test: $(READY)
	$(BIN)/pytest --nbval

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Run the chapters and store their outputs, which nbval compares against.
notebooks: $(READY)
	$(BIN)/python scripts/refresh_notebooks.py $(NOTEBOOKS)

# Pin the newest versions that pyproject.toml admits. Needs uv.
lock:
	(echo "-e ."; uv pip compile -q pyproject.toml --all-extras $(LOCK)) > requirements.txt
	uv pip compile -q .ci/jax.in $(LOCK) > .ci/jax.txt
LOCK := --universal --python-version 3.11 --no-header --no-annotate

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@
