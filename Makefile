PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
FOLDERS := actors broker emulators learners shared

# Tests and benchmarks start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run check test lint format dashboards docs docs-serve package-view bench clean

run: $(VENV)/.core  ## Train SAC on Pendulum
	$(BIN)/rollcast train pendulum

check: $(VENV)/.dev  ## The quick tests
	$(BIN)/pytest --numprocesses 2 -m "not slow"

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

# Tools that read the source do not follow pyproject's mapping of folders, so they get links instead.
package-view:
	rm -rf build/view && mkdir -p build/view/rollcast
	ln -s $(addprefix ../../../,$(FOLDERS) $(filter-out %/__pycache__,$(wildcard rollcast/*))) build/view/rollcast/

lint: $(VENV)/.dev package-view
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/view && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p rollcast
	$(BIN)/mypy grafana
	cd build/view && ../../$(BIN)/lint-imports --no-logo ../../pyproject.toml --no-cache

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

dashboards: $(VENV)/.dev  ## Generate grafana/dashboards from the code beside it
	$(BIN)/python -m grafana

docs: $(VENV)/.dev package-view  ## Write the manual's tables from the code, and build the site in build/site
	$(BIN)/python -m scripts.doc_tables
	$(BIN)/mkdocs build

docs-serve: docs
	$(BIN)/mkdocs serve

bench: $(VENV)/.bench  ## The timed benchmarks; keep the machine quiet
	$(BIN)/python -m benchmarks.update_rate
	$(BIN)/python -m benchmarks.time_to_solve
	$(BIN)/python -m benchmarks.intake
	$(BIN)/python -m benchmarks.serving
	$(BIN)/python -m benchmarks.evaluation_speed
	$(BIN)/python -m benchmarks.priorities
	$(BIN)/python -m benchmarks.start_up
	$(BIN)/python -m benchmarks.actor_scaling
	$(BIN)/python -m benchmarks.world_speed
	$(BIN)/python -m benchmarks.view_speed
	$(BIN)/python -m benchmarks.dashboard_cost
	$(BIN)/python -m benchmarks.timing_cost

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rollcast needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing rollcast into $(VENV). The first time, this takes a few minutes."
	$(INSTALL) .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: $(VENV)/.core
	$(INSTALL) '.[$*]'
	@touch $@
