PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark check-python

demo: .venv/has-example
	$(BIN)/python examples/topic_classification.py

test: .venv/has-test
	$(BIN)/python -m pytest

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/has-test
	$(BIN)/python -m benchmarks $(ARGS)

check-python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || { \
	  echo "multilogit needs Python 3.15 or later, but $(PYTHON) is $$($(PYTHON) -V 2>&1)." >&2; \
	  echo "Install it, and name it if need be: make PYTHON=python3.15" >&2; exit 1; }

# Checked on every run, but renewed only if another Python made the environment, or it is broken.
.venv/pyvenv.cfg: check-python
	@test "$$($(PYTHON) -VV)" = "$$($(BIN)/python -VV 2>/dev/null)" || $(PYTHON) -m venv --clear .venv

# One stamp for each extra, so that the demo does not wait for the test tools.
.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
