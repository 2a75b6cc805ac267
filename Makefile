# Every target sets up what it needs in .venv, with nothing but python3.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LRCLI := $(BIN)/lrcli
READY := $(VENV)/has-base

.PHONY: help demo test lint bench docs clean
.DELETE_ON_ERROR:

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1: \2/p' $(MAKEFILE_LIST)

demo: $(READY) ## Fit the bundled house prices
	$(LRCLI) fit data/Housing.csv --scale minmax --alpha 0.01

test: $(VENV)/has-test ## Run the tests
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/has-lint ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench ## Time lrcli against its peers; JOBS="tall wide" picks some
	$(BIN)/python benchmarks/run.py $(JOBS)

docs: reproduce ## Refresh the command reference and the figures in docs/
	$(BIN)/python docs/make_reference.py > docs/commands.md
	for figure in docs/figures/*.png; do cp "$(OUT)/$${figure##*/}" "$$figure"; done

clean: ## Remove the environment and everything generated
	rm -rf $(VENV) out

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	@touch $@

$(VENV)/has-%: $(READY)
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@

include configs/examples.mk
