# `make` does the whole flow. `make help` lists the rest.

DESIGN ?= selective
OUT ?= runs/$(basename $(notdir $(lastword $(DESIGN))))
PAPER ?= positcl sa-snn
PYTHON ?= python3
VENV ?= .venv

# Paths reach the shell through the environment, so that they stay text.
export DESIGN OUT TECHNOLOGY
SPIKEWRIGHT := $(VENV)/bin/spikewright
PIP := $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt
CHANGES = $(foreach change,$(SET),'$(change)')
ARGUMENTS = "$$DESIGN" -o "$$OUT" $(addprefix --set ,$(CHANGES))
REPLACE = $(if $(OVERWRITE),--overwrite)
BLOCKS = $(foreach block,$(BLOCK),--block '$(block)')

.PHONY: run train verilog sim energy report reproduce test lint bench doctor clean help
.PHONY: packages trained icarus

run: packages icarus ## Train, write Verilog, check it, estimate energy, and report
	@$(SPIKEWRIGHT) run $(ARGUMENTS) $(REPLACE)

train: packages ## Train the golden model
	@$(SPIKEWRIGHT) train $(ARGUMENTS) $(REPLACE)

verilog: $(VENV)/.base ## Write Verilog (BLOCK=name for one block)
	@$(SPIKEWRIGHT) verilog $(ARGUMENTS) $(BLOCKS)

sim: packages icarus ## Check the Verilog against the model (BLOCK=name for one block)
	@$(SPIKEWRIGHT) sim $(ARGUMENTS) $(BLOCKS)

energy: trained ## Estimate energy, after training if needed (TECHNOLOGY=name or file)
	@$(SPIKEWRIGHT) energy "$$OUT" $(if $(TECHNOLOGY),--technology "$$TECHNOLOGY")

report: trained ## Write report.html, after training and estimating if needed
	@test -f "$$OUT/energy.json" || $(SPIKEWRIGHT) energy "$$OUT" || true
	@$(SPIKEWRIGHT) report "$$OUT"

reproduce: $(VENV)/.torch ## Regenerate the papers' results (PAPER=name for one, QUICK=1)
	@for paper in $(PAPER); do $(SPIKEWRIGHT) reproduce $$paper $(if $(QUICK),--quick -o runs/quick-$$paper) || exit; done

test: lint icarus ## Lint, check types, and run the tests
	$(VENV)/bin/pytest --numprocesses auto --dist worksteal

lint: $(VENV)/.test ## Only lint and check types
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(VENV)/.bench icarus ## Measure speed, memory and cell counts beside the peers
	@$(PIP) --no-deps spikingjelly # its full set-up would replace torch with a CUDA build
	@export OMP_NUM_THREADS=1; for script in bench/*.py; do $(VENV)/bin/python $$script || exit; done

doctor: $(VENV)/.base ## Say which tools were found
	@$(SPIKEWRIGHT) doctor

clean: ## Remove the virtual environment (results in runs/ stay)
	rm -rf $(VENV)

help: ## Show this list
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12
	@echo
	@echo "Options: DESIGN=preset or file, OUT=folder, SET='section.key=value ...', OVERWRITE=1"

# torch is large, so it is installed only for a design that needs it.
packages: $(VENV)/.base
	@test -f $(VENV)/.torch || ! $(VENV)/bin/python scripts/needs_torch.py "$$DESIGN" $(CHANGES) \
		|| $(MAKE) --no-print-directory $(VENV)/.torch

trained: packages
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
