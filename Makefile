PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test test-windows docs bench lint format install

demo: install $(VENV)/.group-demo
	$(BIN)/python examples/flights.py

# One process per core, so OpenBLAS's own threads would only be in the way.
test: install $(VENV)/.group-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto

# Needs Debian's wine64, and micromamba. `make test-windows TESTS=tests/core` runs a part.
test-windows: $(VENV)/.group-build $(VENV)/.group-wheel
	bash .ci/check-windows $(TESTS)

docs: install $(VENV)/.group-docs
	$(BIN)/sphinx-build -q -W docs build/docs

# `make bench ROWS="A1 B4"` picks rows by name.
bench: install $(VENV)/.group-bench
	$(BIN)/python bench/run.py $(ROWS)

CPP = $(shell find csrc include tests -name '*.cpp' -o -name '*.hpp' -o -name '*.h')

# stubtest imports the compiled core, to compare it with _core.pyi.
lint: install $(VENV)/.group-lint $(VENV)/.group-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/cython-lint pysmooth/_bindings/* include/*.pxd examples/downstream/*.pyx
	$(BIN)/python .ci/check_includes.py
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml pysmooth._core
	$(BIN)/lint-imports --no-cache

format: $(VENV)/.group-lint
	$(BIN)/ruff check --fix-only -q .
	$(BIN)/ruff format -q .
	@$(BIN)/clang-format -i $(CPP)

# Editable, because from this folder the sources would hide a regular install.
install: $(VENV)/.group-build
	$(BIN)/pip install -q --no-build-isolation -Cbuild-dir=build/dev -e .

$(VENV)/.group-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --group $*
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"
