PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet
INSTALL := $(PIP) --constraint constraints.txt

# Everything, and then the kernels again with bounds checks, which numba otherwise leaves out.
define run_tests
$(1)/bin/python -m pytest --numprocesses 2 --dist loadgroup
NUMBA_BOUNDSCHECK=1 $(1)/bin/python -m pytest --numprocesses 2 -m kernels
endef

.PHONY: demo test test-oldest lint types bench rllib

demo: .venv/core-installed
	$(BIN)/handaxe demo

test: .venv/dev-installed
	$(call run_tests,.venv)

test-oldest: .venv-oldest/installed
	$(call run_tests,.venv-oldest)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow setuptools' package-dir, so it reads the source through a folder of links.
types: .venv/dev-installed
	mkdir -p build/typing/handaxe
	for part in agents envs experiments theory; do \
		ln -sfn ../../../$$part build/typing/handaxe/$$part; done
	MYPYPATH=build/typing $(BIN)/mypy -p handaxe

bench: export OMP_NUM_THREADS = 1
bench: .venv/bench-installed
	@for name in evolution learners views artifact startup studies; do \
		$(BIN)/python benchmarks/$$name.py || exit; done
	@$(BIN)/python benchmarks/scorecard.py --time

# RLlib pins an older Gymnasium, so it gets an environment of its own.
rllib: .venv-rllib/installed
	.venv-rllib/bin/python examples/rllib_slots.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable '.[all,dev]'
	touch $@ .venv/core-installed

.venv/bench-installed: .venv/dev-installed
	$(BIN)/python $(INSTALL) --editable '.[bench]'
	touch $@

.venv-rllib/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-rllib
	.venv-rllib/bin/python $(INSTALL) --editable '.[ray]' 'ray[rllib]' torch
	touch $@

# Every lower bound in pyproject.toml, as a pin.
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > .venv-oldest/pins.txt
	.venv-oldest/bin/python $(PIP) --constraint .venv-oldest/pins.txt --editable '.[all,dev]'
	touch $@
