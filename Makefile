PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
AREAS := tests/controls/test_missing_plugins.py tests/controls/test_timers.py
USELESS := tests/controls/test_useless_schedulers.py
CONFIGURATIONS := tests/configurations
SEARCHES := tests/searches
QUALIFYING := tests/qualifying
# The unit tests and a sample of real runs.
QUICK := tests/cli/test_sample.py tests/cli/test_red_run.py tests/released tests/cluster tests/unit

# Each is SOURCE:VERSION, or a folder of programs.
NEWEST := 1.38.0-rc.0
UPGRADES ?= conda:1.33 conda:1.34 go:1.35.4 go:1.36.3 go:1.37.2 go:$(NEWEST)
RELEASES ?= conda:1.29 conda:1.30 conda:1.31 conda:1.32 conda:1.33 conda:1.34 go:1.35.4 go:1.36.3 go:1.37.2 go:$(NEWEST)
RESULTS ?= results/latest
ALLURE := 3.18.0

.PHONY: conformance kind parity matrix lifecycle coverage rollout autoscaling scale disturb race explore allure docs bench test test-rest test-long test-controls test-areas test-useless test-configurations test-searches test-qualifying qualify test-kind test-kind-long lint install lock

# More options go in ARGS, as in: make conformance ARGS="--kube-version 1.33"
conformance: $(INSTALLED)
	$(BIN)/conformance run $(ARGS)

# As in: make qualify ARGS="--from 1.33 --to 1.34"
qualify: $(INSTALLED)
	$(BIN)/conformance qualify $(ARGS)

kind: $(INSTALLED)
	$(BIN)/conformance run --provider kind $(ARGS)

# Needs CSI_BIN_DIR.
parity: $(INSTALLED)
	$(BIN)/python tools/parity.py $(ARGS)

matrix: $(INSTALLED)
	$(BIN)/python tools/matrix.py core $(RELEASES)

lifecycle: $(INSTALLED)
	$(BIN)/python tools/matrix.py lifecycle $(UPGRADES)

# Needs Go.
coverage: $(INSTALLED)
	$(BIN)/python -m tools.statement_coverage $(NEWEST) $(ARGS)

# Its cases mostly wait, so many run at once.
rollout: $(INSTALLED)
	$(BIN)/conformance run --profile rollout -n 9 $(ARGS)

# Without ARGS="--autoscaler FILE", most of it is skipped.
autoscaling: $(INSTALLED)
	$(BIN)/conformance run --profile autoscaling $(ARGS)

scale: $(INSTALLED)
	$(BIN)/conformance run --profile scale $(ARGS)

disturb: $(INSTALLED)
	$(BIN)/conformance run --disturb-seconds 1200 -n 12 $(ARGS)

# Needs Go and a C compiler.
race: $(INSTALLED)
	$(BIN)/conformance run --source go --race --kube-version $(NEWEST) --timeout-scale 2 $(ARGS)

explore: $(INSTALLED)
	$(BIN)/conformance explore $(ARGS)

# Needs Node.js. The page is one file, but unlike report.html it loads an analytics script.
allure:
	@test -d "$(RESULTS)/allure-results" || \
	  { echo "$(RESULTS) has no allure-results. Run the suite first, or name a run: make allure RESULTS=DIR" >&2; exit 1; }
	@command -v npx >/dev/null || { echo "Allure needs npx. Install Node.js." >&2; exit 1; }
	npx --yes allure@$(ALLURE) awesome "$(RESULTS)/allure-results" --single-file --report-name Conformance \
	  --output "$(RESULTS)/allure-report"
	@echo "Open $(RESULTS)/allure-report/index.html"

docs: $(INSTALLED)
	$(BIN)/python tools/scenario_list.py

# Its comparisons with kind need Docker, and mmdebstrap to build a node image.
bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest $(QUICK) -m "not long" -n 2 --dist worksteal $(ARGS)

test-rest: $(INSTALLED)
	$(BIN)/pytest tests $(addprefix --ignore=,tests/kind $(AREAS) $(USELESS) $(CONFIGURATIONS) $(SEARCHES) $(QUALIFYING) $(QUICK)) -m "not long and not controls" -n 2 --dist worksteal $(ARGS)

test-long: $(INSTALLED)
	$(BIN)/pytest tests -m long -n 2 --dist worksteal $(ARGS)

test-controls: $(INSTALLED)
	$(BIN)/pytest tests/controls/test_every_scenario.py -m controls -n 2 --dist worksteal $(ARGS)

test-areas: $(INSTALLED)
	$(BIN)/pytest $(AREAS) -n 2 $(ARGS)

# Each of its runs fills the machine, so they take turns.
test-useless: $(INSTALLED)
	$(BIN)/pytest $(USELESS) $(ARGS)

test-configurations: $(INSTALLED)
	$(BIN)/pytest $(CONFIGURATIONS) -rP $(ARGS)

test-searches: $(INSTALLED)
	$(BIN)/pytest $(SEARCHES) -rP $(ARGS)

# The cost of a gate needs idle cores.
test-qualifying: $(INSTALLED)
	$(BIN)/pytest $(QUALIFYING)/test_cures.py $(QUALIFYING)/test_exports.py -n 4 $(ARGS)
	$(BIN)/pytest $(QUALIFYING)/test_gate_cost.py -rP $(ARGS)

# These two need Docker, and mmdebstrap to build node images.
test-kind: $(INSTALLED)
	$(BIN)/pytest tests/kind/test_selection.py -rs $(ARGS)

test-kind-long: $(INSTALLED)
	$(BIN)/pytest tests/kind --ignore tests/kind/test_selection.py -n 2 --dist loadfile -rs $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/scenario_list.py --check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "Python 3.11 or later is needed. Name one: make PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || \
	  { echo "Python's venv module is incomplete. On Debian or Ubuntu: apt install python3-venv" >&2; exit 1; }
	$(BIN)/python -m pip install --quiet --require-hashes -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q conformance
	@touch $@

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra kind --group dev --universal --python-version 3.11 --generate-hashes \
	  --no-annotate --custom-compile-command "make lock" --quiet --output-file requirements.txt
