PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# Each is SOURCE:VERSION, or a folder of programs.
RELEASES ?= conda:1.29 conda:1.30 conda:1.31 conda:1.32 conda:1.33 conda:1.34 go:1.35.4 go:1.36.3 go:1.37.2 go:1.38.0-rc.0
RESULTS ?= results/latest
ALLURE := 3.18.0

.PHONY: conformance qualify test lint docs matrix parity bench allure install lock

# More options go in ARGS, as in: make conformance ARGS="--kube-version 1.33"
conformance: $(INSTALLED)
	$(BIN)/conformance run $(ARGS)

# As in: make qualify ARGS="--from 1.33 --to 1.34"
qualify: $(INSTALLED)
	$(BIN)/conformance qualify $(ARGS)

# ARGS can choose other tests, as in: make test ARGS="-m controls". docs/development.md lists the markers.
# The tests often wait for a cluster, so there are more workers than a small machine has cores.
test: $(INSTALLED)
	$(BIN)/pytest -m quick -n 4 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tools.pages --check

docs: $(INSTALLED)
	$(BIN)/python -m tools.pages

matrix: $(INSTALLED)
	$(BIN)/python -m tools.matrix core $(RELEASES)

# Needs Docker, and the host-path driver's programs in CSI_BIN_DIR.
parity: $(INSTALLED)
	$(BIN)/python tools/parity.py $(ARGS)

# Its comparisons with kind need Docker, and mmdebstrap to build a node image.
bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks $(ARGS)

# Needs Node.js. Allure has no option to leave out its analytics script, so sed removes it.
allure:
	@test -d "$(RESULTS)/allure-results" || \
	  { echo "$(RESULTS) has no allure-results. Run the suite first, or name a run: make allure RESULTS=DIR" >&2; exit 1; }
	@command -v npx >/dev/null || { echo "Allure needs npx. Install Node.js." >&2; exit 1; }
	npx --yes allure@$(ALLURE) awesome "$(RESULTS)/allure-results" --single-file --report-name Conformance \
	  --output "$(RESULTS)/allure-report"
	sed -i '/<script async src="https:..www.googletagmanager.com/d' "$(RESULTS)/allure-report/index.html"
	@echo "Open $(RESULTS)/allure-report/index.html"

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "Python 3.11 or later is needed. Name one: make PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || \
	  { echo "Python's venv module is incomplete. On Debian or Ubuntu: apt install python3-venv" >&2; exit 1; }
	$(BIN)/python -m pip install --quiet --require-hashes -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q conformance scenarios
	@touch $@

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra kind --group dev --universal --python-version 3.11 --generate-hashes \
	  --no-annotate --custom-compile-command "make lock" --quiet --output-file requirements.txt
