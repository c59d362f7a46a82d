PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH ?= torch==2.13.0

PANDAS_2 := $(VENV)/pandas-2

.PHONY: demo docs test wheel

demo: $(VENV)/.installed
	$(BIN)/darts-cz compare

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

wheel: $(VENV)/.installed-dev
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/twine check --strict dist/*.whl

test: docs wheel $(PANDAS_2)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2
	PYTHONPATH=$(abspath $(PANDAS_2)) $(BIN)/pytest -q -n 2 tests/tables tests/cli \
		tests/forecasting/test_silent_faults.py tests/test_stored.py::test_a_forecaster

# Torch goes in first and alone, so that a CPU build can be chosen: see docs/install.md.
$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# The oldest pandas that is supported, which the table tests put ahead of the newest.
$(PANDAS_2): | $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --no-deps --target $@ 'pandas==2.2.*' 'python-dateutil<3' six pytz tzdata
