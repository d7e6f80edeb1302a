PYTHON ?= python$(shell cat .python-version)
NOTEBOOKS ?= $(wildcard book/*.ipynb)
BIN := .venv/bin
AS_GPU := -m as_gpu --dist=worksteal tests/test_chapters_as_on_gpus.py tests/training/test_gpu_paths.py
# Where NVIDIA's driver lists a card, CUDA's libraries are installed too. `CUDA=` leaves them out.
CUDA ?= $(shell nvidia-smi --list-gpus 2> /dev/null | grep '^GPU')
READY := .venv/.installed$(if $(CUDA),-cuda)

.PHONY: book handouts test slow as-gpu gpu-check faults colab lint notebooks address wheel lock

book: $(READY)
	$(BIN)/jupyter-book build book/ --warningiserror --keep-going

# The notebooks without their solutions, and the wheel that they need, in build/handouts.
handouts: $(READY)
	$(BIN)/python scripts/handouts.py build/handouts $(NOTEBOOKS)
	$(BIN)/hatchling build --target wheel --directory build/handouts

test: $(READY)
	$(BIN)/pytest --nbval

# Every shipped model on its whole test set, each family trained on the sample, and the papers'
# largest networks for a few steps.
slow: $(READY)
	$(BIN)/pytest -m slow --dist=load tests

# Chapters on CPUs that stand in for a T4 and an A100.
as-gpu: $(READY)
	$(BIN)/pytest $(AS_GPU)

# What only a real GPU can show. It writes its results to build/.
gpu-check: $(READY)
	$(BIN)/python benchmarks/gpu_check.py

faults: $(READY)
	$(BIN)/python scripts/faults.py

# Runs what the built site offers for download, and then `as-gpu`, on Colab's package versions.
# Needs micromamba, for Colab's Python.
colab: book
	micromamba create --quiet --yes --prefix ./.venv-colab -c conda-forge python=3.13 pip
	.venv-colab/bin/python -m pip install --quiet -r .ci/colab-versions.txt nbclient nbval hypothesis pytest-xdist
	.venv-colab/bin/python scripts/like_colab.py .venv-colab/bin/python $(NOTEBOOKS)
	.venv-colab/bin/python -m pytest $(AS_GPU)

address: $(READY)
	$(BIN)/python scripts/address.py "$(URL)" $(BRANCH)

wheel: $(READY)
	$(BIN)/hatchling build --target wheel

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Run the chapters and store their outputs, which nbval compares against.
notebooks: $(READY)
	$(BIN)/python scripts/refresh_notebooks.py $(NOTEBOOKS)

# Pin the newest versions that pyproject.toml admits. Needs uv.
lock:
	(echo "-e ."; uv pip compile -q pyproject.toml $(EXTRAS) $(LOCK)) > requirements.txt
	uv pip compile -q pyproject.toml $(EXTRAS) --extra cuda $(LOCK) | grep ^nvidia > requirements-cuda.txt
	uv pip compile -q .ci/jax.in $(LOCK) > .ci/jax.txt
EXTRAS := --extra book --extra export --extra dev
LOCK := --universal --python-version $(shell cat .python-version) --no-header --no-annotate

.venv/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/.installed-cuda: .venv/.installed requirements-cuda.txt
	$(BIN)/python -m pip install --quiet -r requirements-cuda.txt
	touch $@
