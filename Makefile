PYTHON ?= python3
BIN := .venv/bin
DATA := $(if $(PDE_FIND),--pde-find "$(PDE_FIND)")
READY := .venv/.ready

.PHONY: demo test lint benchmark

demo: $(READY)
	$(BIN)/tonti demo

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

benchmark: $(READY)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[benchmarks]"
	$(BIN)/python benchmarks/accuracy.py $(DATA)
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/speed.py $(DATA) $(if $(SCAN),--plate "$(SCAN)")

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
