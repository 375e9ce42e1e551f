# `make` does the whole flow. `make help` lists the rest.

DESIGN ?= selective
OUT ?= runs/$(basename $(notdir $(lastword $(DESIGN))))
PYTHON ?= python3
VENV ?= .venv

# Paths reach the shell through the environment, so that they stay text.
export DESIGN OUT TECHNOLOGY
SPIKEWRIGHT := $(VENV)/bin/spikewright
PIP := $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt
ARGUMENTS = "$$DESIGN" -o "$$OUT" $(foreach change,$(SET),--set '$(change)')
REPLACE = $(if $(OVERWRITE),--overwrite)
BLOCKS = $(foreach block,$(BLOCK),--block '$(block)')

.PHONY: run train verilog sim energy report test lint bench doctor help icarus trained clean

run: $(VENV)/.base icarus ## Train, write Verilog, check it, estimate energy, and report
	@$(SPIKEWRIGHT) run $(ARGUMENTS) $(REPLACE)

train: $(VENV)/.base ## Train the golden model
	@$(SPIKEWRIGHT) train $(ARGUMENTS) $(REPLACE)

verilog: $(VENV)/.base ## Write Verilog (BLOCK=name for one block)
	@$(SPIKEWRIGHT) verilog $(ARGUMENTS) $(BLOCKS)

sim: $(VENV)/.base icarus ## Check the Verilog against the model (BLOCK=name for one block)
	@$(SPIKEWRIGHT) sim $(ARGUMENTS) $(BLOCKS)

energy: trained ## Estimate energy, after training if needed (TECHNOLOGY=name or file)
	@$(SPIKEWRIGHT) energy "$$OUT" $(if $(TECHNOLOGY),--technology "$$TECHNOLOGY")

report: energy ## Write report.html, with a fresh energy estimate
	@$(SPIKEWRIGHT) report "$$OUT"

test: lint icarus ## Lint, check types, and run the tests
	$(VENV)/bin/pytest --numprocesses auto --dist worksteal

lint: $(VENV)/.test ## Only lint and check types
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(VENV)/.bench icarus ## Measure speed, memory and cell counts beside the peers
	@for script in bench/*.py; do $(VENV)/bin/python $$script || exit; done

doctor: $(VENV)/.base ## Say which tools were found
	@$(SPIKEWRIGHT) doctor

clean: ## Remove the virtual environment (results in runs/ stay)
	rm -rf $(VENV)

help: ## Show this list
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12
	@echo
	@echo "Options: DESIGN=preset or file, OUT=folder, SET='section.key=value ...', OVERWRITE=1"

trained: $(VENV)/.base
	@$(SPIKEWRIGHT) train $(ARGUMENTS) $(REPLACE) --reuse

icarus:
	@command -v iverilog >/dev/null || sh scripts/install_package.sh iverilog icarus-verilog

$(VENV)/.base: pyproject.toml constraints.txt
	@echo "Setting up $(VENV)..."
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) --editable .
	@touch $@

$(VENV)/.%: $(VENV)/.base
	@echo "Installing the '$*' extra..."
	@$(PIP) --editable '.[$*]'
	@touch $@
