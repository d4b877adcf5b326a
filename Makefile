PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test bench bench-quick bench-gpu

demo: $(READY)
	$(BIN)/unsway train HuggingFaceTB/SmolLM2-1.7B-Instruct

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

bench-quick: $(READY)
	$(BIN)/python -m benchmarks --quick $(ARGS)

# Needs no network once the packages are installed. RUN=python uses an environment that is already there.
bench-gpu: $(if $(RUN),,$(READY))
	HF_HUB_OFFLINE=1 $(or $(RUN),$(BIN)/python) -m pytest -q tests/engine/test_parity.py tests/engine/test_cuda.py
	HF_HUB_OFFLINE=1 $(or $(RUN),$(BIN)/python) -m benchmarks paper-step $(ARGS)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
