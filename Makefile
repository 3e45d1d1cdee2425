PYTHON ?= python3
BIN := .venv/bin
CTS ?= ../shared/data/ct
NETWORK ?= shading
MEASURE := PYTHONPATH=Testing $(BIN)/python -m

.PHONY: demo test format docs model accuracy results benchmark

demo: .venv/runtime
	$(BIN)/cbct-correction demo demo --course

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

format: .venv/test
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: .venv/test
	$(BIN)/python docs/generate_reference.py
	$(BIN)/mkdocs build --strict

model: .venv/runtime
	$(BIN)/cbct-correction pretrain "$(CTS)" runs/$(NETWORK) --network $(NETWORK)

accuracy results: .venv/test
	$(MEASURE) benchmarks.$@ $(ARGS)

benchmark: benchmark-speed benchmark-networks benchmark-metrics benchmark-application

benchmark-%: .venv/test
	$(MEASURE) benchmarks.$* $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dose]"
	touch $@

.venv/test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	$(BIN)/python -m pip install --quiet --no-deps pylinac
	touch $@ .venv/runtime
