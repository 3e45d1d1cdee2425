PYTHON ?= python3
BIN := .venv/bin
CTS ?= ../shared/data/ct

.PHONY: demo test format model accuracy benchmark benchmark-batch benchmark-training

demo: .venv/runtime
	$(BIN)/cbct-correction demo demo

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

format: .venv/test
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

model: .venv/runtime
	$(BIN)/cbct-correction pretrain "$(CTS)" runs/shading

accuracy: .venv/test
	PYTHONPATH=Testing $(BIN)/python -m benchmarks.accuracy $(ARGS)

benchmark: .venv/test
	PYTHONPATH=Testing $(BIN)/python -m benchmarks.speed
	PYTHONPATH=Testing $(BIN)/python -m benchmarks.metrics

benchmark-batch: .venv/test
	PYTHONPATH=Testing $(BIN)/python -m benchmarks.batch $(ARGS)

benchmark-training: .venv/test
	PYTHONPATH=Testing $(BIN)/python -m benchmarks.training $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@ .venv/runtime
