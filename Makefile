PYTHON ?= python3
BIN := .venv/bin

export PATH := $(PATH):$(CURDIR)/.services/bin:$(CURDIR)/.r/bin:$(CURDIR)/.firefox/bin

# pip compiles nothing here, so each module is compiled once, when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-services test-r test-firefox test-device test-versions fuzz faults soak lint

demo: .venv/installed
	$(BIN)/edge-agoe demo --picture demo.jpg
	@echo "demo.jpg shows some of the frames, with their boxes."

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow'

test-slow: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m slow $(TESTS)

test-services: .venv/installed .services/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -k postgresql

fuzz: .venv/installed
	HYPOTHESIS_PROFILE=long $(BIN)/pytest --numprocesses 2 tests/test_fuzzing.py tests/formats tests/vision/test_decode.py

test-r: .venv/installed .r/installed
	$(BIN)/pytest tests/survey/test_season.py -k test_r_

test-firefox: .venv/installed .firefox/installed
	$(BIN)/pytest tests/review/test_firefox.py

test-versions: .venv/installed
	EDGE_AGOE_TEST_VERSIONS=1 $(BIN)/pytest tests/test_versions.py $(TESTS)

# It needs root, for debootstrap. docs/operator/device.md lists the programs and the data.
test-device: .venv/installed
	PATH=$(CURDIR)/$(BIN):$$PATH EDGE_AGOE_TEST_DEVICE=.device $(BIN)/pytest -x tests/device $(TESTS)

# These two take the starting weights from EDGE_AGOE_WEIGHTS.
faults soak: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks $@

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@

.services/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.services --channel conda-forge postgresql seaweedfs
	touch $@

.r/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.r --channel conda-forge r-unmarked
	touch $@

.firefox/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.firefox --channel conda-forge firefox geckodriver
	touch $@
