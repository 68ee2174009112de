PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/core
	$(BIN)/shadowlane demo

# A sandbox gets only idle processor time, so its tests do not run beside the others.
# PyTorch's threads spin while they wait for each other, which takes the cores from every other test.
test: export OMP_NUM_THREADS = 1
test: .venv/dev
	$(BIN)/python -m compileall -q src # Or each of a thousand processes may compile it again.
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal -k 'not (sandbox or demo)'
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal -k 'sandbox or demo'

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[sandbox]'
	touch $@

.venv/dev: .venv/core requirements-dev.txt
	$(INSTALL) --editable '.[proxy,ui,redact,encryption,postgres,openai-agents,pydantic-ai,langchain,llama-index,mcp]' --requirement requirements-dev.txt
	touch $@
