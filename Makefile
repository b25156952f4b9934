PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet
INSTALL := $(PIP) --constraint constraints.txt

# Everything, and then the kernels again with bounds checks, which numba otherwise leaves out.
define run_tests
$(1)/bin/python -m pytest --numprocesses 2 --dist loadgroup
NUMBA_BOUNDSCHECK=1 $(1)/bin/python -m pytest --numprocesses 2 -m kernels
endef

.PHONY: demo test test-quick test-oldest test-ray-oldest lint types docs pictures bench
.PHONY: rllib torchrl agilerl

demo: .venv/core-installed
	$(BIN)/handaxe demo

test: .venv/dev-installed
	$(call run_tests,.venv)

# Something of every layer, with no workers, Ray, browser or long simulation.
QUICK := imports foraging_rules foraging_twin foraging_variants foraging_config foraging_turnover \
	artifact_world artifact_released life_cycles genetics built_in_parts part_declarations files \
	settings views_artifact views_forager views_grid views_vary views_secrets \
	perceptron_and_tabular built_in_brains heredity single rbm \
	evolve_schedule evolve_measures evolve_averages evolve_settings forks run_spec selection \
	study_spec study_formats study_results stored_runs layouts score_cheating laws culture diets
test-quick: .venv/dev-installed
	$(BIN)/python -m pytest --numprocesses 2 \
		$(wildcard $(QUICK:%=tests/test_%.py) $(QUICK:%=tests/*/test_%.py))

test-oldest: .venv-oldest/installed
	$(call run_tests,.venv-oldest)

# The other end of the range of Ray that we support, over the usual environment.
test-ray-oldest: .venv/dev-installed
	$(BIN)/python $(PIP) --no-deps --upgrade --target build/ray-oldest ray==2.49.0
	PYTHONPATH=$(CURDIR)/build/ray-oldest $(BIN)/python -m pytest \
		tests/experiments/test_study_workers.py -k "TestRay or to_ray"

docs: .venv/dev-installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/site . build/site

pictures: .venv/dev-installed
	$(BIN)/python docs/site/pictures.py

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
	@for name in evolution threads parts classics learners brains views artifact predictions \
		invasions startup studies report; do \
		$(BIN)/python benchmarks/$$name.py || exit; done
	@$(BIN)/python benchmarks/scorecard.py --time

# These libraries pin versions of their own, so each gets its own environment.
NEEDS_rllib := 'ray[rllib]' torch
NEEDS_torchrl := torchrl
NEEDS_agilerl := agilerl peft  # which it imports without requiring
rllib torchrl agilerl: %: .venv-%/installed
	.venv-$@/bin/python examples/$@_slots.py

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

.venv-%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python $(INSTALL) --editable . $(NEEDS_$*)
	touch $@

# Every lower bound in pyproject.toml, as a pin. The tests need the registry of PettingZoo 1.27.
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/; s/zoo==.*/zoo==1.27/' \
		> .venv-oldest/pins.txt
	.venv-oldest/bin/python $(PIP) --constraint .venv-oldest/pins.txt --editable '.[all,dev]'
	touch $@
