PYTHON ?= python3
PORT ?= 3000
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint docs ui bench install

demo: $(READY)
	$(BIN)/kg run data/example
	@echo
	$(BIN)/kg decisions -w data/example
	@echo
	@echo "To use kg in this shell: source .venv/bin/activate"

test: $(READY)
	$(BIN)/python -m compileall -q kg_pipeline
	POLARS_MAX_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python docs/generate.py

ui: $(READY)
	DAGSTER_HOME="$(CURDIR)/.dagster" $(BIN)/kg ui --port $(PORT)

bench: $(READY)
	$(BIN)/python benchmarks/everything.py $(ARGS)

install: $(READY)

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[dev,ui,celery,ladybug,pgvector,s3,gs,az,imap,github,slack]'
	touch $@
