PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install kernels test verify lint docs demo

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Once, where each of the tests' processes would else compile them.
kernels: install
	$(BIN)/python -m pcatde_dist.sampler.precompile

test: kernels
	PATH="$(CURDIR)/$(BIN):$$PATH" OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 3 --dist loadfile

# The statistical checks that take too long for every change.
verify: kernels
	PATH="$(CURDIR)/$(BIN):$$PATH" OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 verification

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going docs site

demo/config.toml: | install
	$(BIN)/pcatde mock configs/demo.toml --output demo

# Run again, it resumes the store and rewrites only the catalogue and the report.
demo: demo/config.toml
	$(BIN)/pcatde run demo/config.toml --store demo/run.zarr
	$(BIN)/pcatde condense demo/run.zarr --output demo/catalog.fits
	$(BIN)/pcatde report demo/run.zarr --output demo/report.html
