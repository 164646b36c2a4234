PYTHON ?= python3
BIN := .venv/bin
# uv installs five times as fast as pip, but knows nothing of a mirror in pip's settings.
install = $(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps $(1) || $(BIN)/pip install --quiet --no-deps $(1)
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

.PHONY: demo test lint bench pin

demo: .venv/installed
	$(BIN)/civicflow demo

# The test processes fill the cores, so a thread that spins while it waits only takes time from them.
test: .venv/tools
	OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/tools
	$(BIN)/pip install --quiet --constraint requirements.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

# Pins the versions anew, after a change to the dependencies.
pin: .venv/installed
	$(COMPILE) --output-file requirements.txt
	$(COMPILE) --extra dev --constraints requirements.txt --constraints requirements-dev.txt | grep -vxFf requirements.txt > .venv/pins
	mv .venv/pins requirements-dev.txt

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "civicflow needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0
	$(call install,--requirement requirements.txt --editable .)
	touch $@

.venv/tools: .venv/installed requirements-dev.txt
	$(call install,--requirement requirements-dev.txt)
	touch $@
