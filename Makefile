PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# DATA names a folder of the public data sets; see data/README.md.
ifdef DATA
export BRAINMINE_DATA := $(abspath $(DATA))
endif

# Otherwise each of the many commands that are tested or timed would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench reproduce docs data link-data
.PRECIOUS: $(VENV)/.with-%

demo: $(VENV)/.installed
	$(BIN)/brainmine demo

test: $(VENV)/.with-test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY picks benchmarks or experiments by name: make bench ONLY=parcellation
bench: $(VENV)/.with-test $(VENV)/.with-bench link-data
	$(BIN)/python -m scripts.bench $(ONLY)

reproduce: $(VENV)/.with-deep link-data
	$(BIN)/python -m scripts.experiments $(ONLY)

docs: $(VENV)/.installed
	$(BIN)/python -m scripts.reference

# ONLY picks data sets by name. With DATA, the local copy is linked and nothing is fetched.
ifdef DATA
data: link-data
	@test -d "$$BRAINMINE_DATA" || { echo "DATA=$(DATA) is not a folder." >&2; exit 2; }
else
data: $(VENV)/.installed
	$(BIN)/python -m scripts.fetch $(ONLY)
endif

link-data:
	@if [ -n "$$BRAINMINE_DATA" ] && [ "$$BRAINMINE_DATA" != "$(CURDIR)/data" ]; then \
		for set in "$$BRAINMINE_DATA"/*/; do \
			name=data/$$(basename "$$set"); [ -e "$$name" ] || ln -sfn "$${set%/}" "$$name"; \
		done; fi

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@ $(VENV)/.installed
