PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test test-extended docs bench lint format install

demo: install $(VENV)/.group-demo
	$(BIN)/python examples/flights.py

# One process per core, so OpenBLAS's own threads would only be in the way.
test: install $(VENV)/.group-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto

# The other platforms and the long runs under sanitizers. It installs Debian packages, as root.
test-extended:
	bash .ci/run-extended

docs: install $(VENV)/.group-docs
	$(BIN)/sphinx-build -q -W docs build/docs

# `make bench ROWS="A1 B4"` picks rows by name.
bench: install $(VENV)/.group-bench
	$(BIN)/python bench/run.py $(ROWS)

CPP = $(shell find csrc include tests -name '*.cpp' -o -name '*.hpp' -o -name '*.h')

# stubtest comes last, because it needs the compiled core to compare _core.pyi with.
lint: $(VENV)/.group-lint $(VENV)/.group-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/cython-lint pysmooth/_bindings/* include/*.pxd examples/downstream/*.pyx
	$(BIN)/python .ci/check_includes.py
	$(BIN)/mypy
	$(BIN)/python tests/checker/check_manual.py
	$(BIN)/lint-imports --no-cache
	$(MAKE) install
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml pysmooth._core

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
