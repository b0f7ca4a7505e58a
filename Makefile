PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := protocols graph store agents experiments

.PHONY: run test test-slow test-live lint docs bench bench-long clean

run: $(VENV)/.demo
	@$(BIN)/harp ablate demo --study classics --workers 2
	@echo "  harp trace demo-harp 29"
	@echo "(To use these, first: source $(BIN)/activate)"

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --dist loadgroup

test-slow: $(VENV)/.dev
	$(BIN)/pytest -n auto --dist loadgroup -m slow

test-live: $(VENV)/.dev $(VENV)/.live
	$(BIN)/pytest -m live -s tests/live

lint: $(VENV)/.dev build/typing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=build/typing $(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: $(VENV)/.docs build/typing
	$(BIN)/mkdocs build --strict
	@echo "To read and search it: $(PYTHON) -m http.server --bind 127.0.0.1 --directory build/site"

bench: $(VENV)/.dev $(VENV)/.demo
	$(BIN)/python -m benchmarks

bench-long: $(VENV)/.dev
	$(BIN)/python -m benchmarks long

clean:
	rm -rf $(VENV) build dist *.egg-info

# Tools that read the source need the five folders under one called harp.
build/typing:
	@mkdir -p $@/harp
	@for package in $(PACKAGES); do ln -sfn ../../../$$package $@/harp/$$package; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that `make run` installs no more than it needs.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	@echo "Installing HARP with its $* extra into $(VENV) ..."
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
