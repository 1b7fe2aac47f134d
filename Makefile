# Every target sets up the environment that it needs; only Python 3.11 to 3.14 and make are required.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint fuzz bench packages gpu-test gpu-stand-in gpu-successor gpu-bench clean

demo: $(VENV)/.runtime
	$(BIN)/python samples/fit_ode.py

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict s2sad
	$(BIN)/lint-imports

# Hours of work at full size. For less: make fuzz NUMBA=30 NUMPY=500, or make fuzz MINUTES=20.
# For other options: make fuzz FUZZ="--seed 7". See python -m tests.generated.campaign --help.
NUMBA ?= 3000
NUMPY ?= 50000
fuzz: $(VENV)/.dev
	$(BIN)/python -m tests.generated.campaign --numba $(NUMBA) --numpy $(NUMPY) \
		$(if $(MINUTES),--minutes $(MINUTES)) $(if $(JOBS),--jobs $(JOBS)) $(FUZZ)

# For other options: make bench BENCH="--growth --markdown". See benchmarks/run.py --help.
bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py --json build/bench.json --chart build/bench.svg $(BENCH)

# Published packages as they stand, in an environment of their own.
# For other options: make packages SURVEY="-k pvlib -v". See python -m survey --help.
PACKAGES := build/packages
packages: $(PACKAGES)/.installed
	$(PACKAGES)/bin/python -m survey --json build/packages.json --markdown $(SURVEY)

# These need a GPU. With GPU= and TOY=--toy they run in the simulator.
GPU ?= --gpu
gpu-test: $(VENV)/.cuda
	$(BIN)/python -m pytest -k cuda --compile-all $(GPU)

# The real numba-cuda on a stand-in for the driver, which needs no GPU. It takes hours at full size.
CUDA ?= 500
gpu-stand-in: $(VENV)/.cuda
	$(BIN)/python -m pytest -k "cuda and not test_docs" --compile-all --stand-in
	$(BIN)/python -m tests.generated.campaign --stand-in --cuda $(CUDA) --lines 8 24 $(FUZZ)

# numba-cuda-mlir cannot share an environment with numba-cuda.
SUCCESSOR := build/successor
gpu-successor: $(VENV)/.cuda
	$(PYTHON) -m venv $(SUCCESSOR)
	$(SUCCESSOR)/bin/python -m pip install --quiet --disable-pip-version-check \
		'numba-cuda-mlir[cu13]==0.6.1' scipy
	$(BIN)/python -m tests.cuda.successor $(SUCCESSOR)/bin/python

gpu-bench: $(VENV)/.cuda
	$(BIN)/python benchmarks/gpu_traffic.py
	$(BIN)/python benchmarks/gpu.py $(TOY)

clean:
	rm -rf $(VENV) build dist *.egg-info .hypothesis .*_cache

$(VENV)/.runtime: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.runtime
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

$(VENV)/.bench: $(VENV)/.runtime
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[bench]'
	touch $@

$(VENV)/.cuda: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[cuda]'
	touch $@

$(PACKAGES)/.installed: pyproject.toml survey/requirements.txt
	$(PYTHON) -m venv $(PACKAGES)
	$(PACKAGES)/bin/python -m pip install --quiet --disable-pip-version-check --editable . \
		--requirement survey/requirements.txt
	touch $@
