PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN = .venv/bin

# Without cached bytecode, every process that a test starts compiles the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test check docs pins

run: .venv/installed
	$(BIN)/python launcher.py

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m core.cli.table_reference

.venv/installed: requirements.txt .python-version
	@$(PYTHON) --version 2> /dev/null | grep -qF "Python $(PYTHON_VERSION)." || { \
		echo "Tillsight needs Python $(PYTHON_VERSION), because ai-edge-litert and pi-heif have no builds for later versions."; \
		echo "Install it from python.org, then run this again (or pass its path: make PYTHON=PATH)."; exit 1; } >&2
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --only-binary :all: --requirement requirements.txt
	touch $@

# PySpark has no wheel, and only its own test needs it.
.venv/spark: .venv/installed
	$(BIN)/pip install --quiet pyspark==4.3.0
	touch $@

# Pins whatever pyproject.toml resolves to today. PyTorch picks its own GPU libraries, which differ by system.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet ".[dev]"
	echo "# The tested versions. Made from pyproject.toml by \`make pins\`." > requirements.txt
	build/pins/bin/pip freeze --all | grep -viE '^(tillsight|nvidia-|cuda-|triton)' >> requirements.txt
	rm -rf build *.egg-info
