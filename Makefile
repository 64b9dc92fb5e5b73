# Every target but test-lowest makes its own environment in .venv, from the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# pip compiles what it installs, but not an editable project.
COMPILE := $(BIN)/python -m compileall -q eval_core flows
EVERYTHING := '.[dev,dask,s3,postgres,delta,iceberg,mlflow]'
# Two workers fill both cores, so a library's idle threads must not spin.
test test-lowest: export OMP_WAIT_POLICY := passive
test test-lowest: export OPENBLAS_THREAD_TIMEOUT := 4
PYTEST := pytest --quiet -rsfE --numprocesses 2 --dist loadgroup
LOWEST := .venv-lowest

.PHONY: install demo test mypy pytest test-lowest wheel-check bench libraries reference pins

install: .venv/installed

demo: .venv/installed
	$(BIN)/nightrank demo

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --config imports.toml --no-cache
	@$(MAKE) --no-print-directory --jobs 2 mypy pytest

# Alone, mypy would leave a core idle.
mypy:
	$(BIN)/mypy

pytest:
	$(BIN)/$(PYTEST)

# Runs the tests on the lowest versions that pyproject.toml allows. What those need in turn is the newest.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/$(PYTEST)

# Builds the wheel from the source archive, installs it outside the checkout and runs the demo there.
wheel-check: .venv/installed-for-tests
	bash .ci/check-wheel

# PARTS picks among the benchmarks, as in `make bench PARTS="lists factors"`.
PARTS ?= lists factors metrics tasks loading formats postgres interfaces night team_sql business decisions limits report
bench: .venv/installed-for-tests
	for part in $(PARTS); do $(BIN)/python -m benchmarks.$$part || exit 1; done

# Runs each example of docs/libraries.md in its library's own environment, and compares the NDCG.
libraries: .venv/installed
	$(BIN)/python -m benchmarks.libraries

# Writes docs/api.md from the docstrings.
reference: .venv/installed
	$(BIN)/python -m docs.make_api

# Needs uv.
pins:
	uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "nightrank needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(COMPILE)
	@touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable $(EVERYTHING)
	$(COMPILE)
	@touch $@ .venv/installed

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --compile-bytecode \
		--resolution lowest-direct --editable $(EVERYTHING)
	@touch $@
