PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

# Each of these targets runs the script of the same name: figure4-left runs scripts/figure4_left.py.
FIGURES := figure4-left figure4-right figure5
STUDIES := checks check-promises check-instruments check-sites check-drift search-check entropy feature-error bag-size-rate regression-checks \
	skill-update doubles logistic-messages logistic-ep
BENCHMARKS := bench placement check-prices check-surveys

.PHONY: run install test test-ray test-oldest lint format reproduce $(FIGURES) $(STUDIES) $(BENCHMARKS)
.NOTPARALLEL:

run: $(READY)
	$(BIN)/budgetfx train

install: $(READY)

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

# Ray's launcher needs an older cloudpickle than the tested joblib, so it has its own environment.
test-ray:
	$(MAKE) install VENV=.venv-ray
	.venv-ray/bin/python -m pip install --quiet --editable '.[ray]'
	.venv-ray/bin/python -m pytest tests/cli/test_sweep.py -k ray

# Every run-time dependency at the lowest version that pyproject.toml allows. Needs Python 3.11.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) scripts/oldest.py > .venv-oldest/oldest.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/oldest.txt --editable '.[dev]'
	OMP_NUM_THREADS=1 .venv-oldest/bin/python -m pytest -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

reproduce: $(FIGURES)

$(FIGURES) $(STUDIES): $(READY)
	$(BIN)/python -m scripts.$(subst -,_,$@)

$(BENCHMARKS): $(READY)-bench
	$(BIN)/python -m scripts.$(subst -,_,$@)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(READY): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(READY)-bench: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@
