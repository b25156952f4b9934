PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint types bench

demo: .venv/core-installed
	$(BIN)/handaxe demo

test: .venv/dev-installed
	$(BIN)/pytest --numprocesses 2 --dist loadgroup
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses 2 -m kernels

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow setuptools' package-dir, so it reads the source through a folder of links.
types: .venv/dev-installed
	mkdir -p build/typing/handaxe
	for part in agents envs experiments theory; do \
		ln -sfn ../../../$$part build/typing/handaxe/$$part; done
	MYPYPATH=build/typing $(BIN)/mypy -p handaxe

# RLlib pins an older Gymnasium, so it has a venv of its own.
.PHONY: rllib
rllib: .venv-rllib/installed
	.venv-rllib/bin/python examples/rllib_slots.py

.venv-rllib/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-rllib
	.venv-rllib/bin/python -m pip install --quiet --constraint constraints.txt \
		--editable '.[ray]' 'ray[rllib]' torch
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[all,dev]'
	touch $@ .venv/core-installed
