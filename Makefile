PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLER := $(BIN)/python -m pip install
INSTALL := $(INSTALLER) --quiet --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --dist worksteal

.PHONY: demo test test-all lint bench docs

demo: $(VENV)/core
	$(BIN)/shadowlane demo

# The quick tests need no PostgreSQL, browser or model. pyproject.toml describes the markers.
# A sandbox gets only idle processor time, so its tests do not run beside the others.
test: $(VENV)/dev
	$(BIN)/python -m compileall -q src # Or each process that a test starts may compile it again.
	$(PYTEST) --numprocesses 3 -m 'quick and not sandbox'
	$(PYTEST) --numprocesses 0 -m 'quick and sandbox' tests/sandbox

# The quick tests, and then the others.
test-all: test
	$(PYTEST) --numprocesses 3 -m 'not quick and not sandbox'
	$(PYTEST) --numprocesses 2 -m 'not quick and sandbox'

# The threads of NumPy and PyTorch spin while they wait for each other, which takes the cores from every other test.
test test-all: export OMP_NUM_THREADS = 1

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev
	$(BIN)/python -m tests.docs.reference

bench: export LITELLM ?= $(abspath $(VENV)/litellm/bin/litellm)
bench: $(VENV)/local $(VENV)/duckdb $(if $(LITELLM),,$(VENV)/peers)
	@command -v wrk >/dev/null || echo "Two benchmarks need programs. On Debian: apt-get install wrk nginx postgresql"
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/core: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

$(VENV)/dev: pyproject.toml constraints.txt requirements-dev.txt | $(BIN)/pip
	$(INSTALL) --editable '.[proxy,ui,redact,encryption,postgres,openai-agents,pydantic-ai,langchain,llama-index,mcp]' --requirement requirements-dev.txt
	touch $(VENV)/core $@

$(VENV)/local: $(VENV)/dev requirements-ci.txt
	$(INSTALL) --requirement requirements-ci.txt
	touch $@

$(VENV)/duckdb: | $(BIN)/pip
	$(INSTALL) duckdb==2.0.1
	touch $@

# The proxy's peer has over a hundred dependencies, so it gets an environment of its own.
$(VENV)/peers: | $(BIN)/pip
	$(PYTHON) -m venv $(VENV)/litellm
	$(VENV)/litellm/bin/python -m pip install --quiet 'litellm[proxy]==1.108.22'
	touch $@
