# `make dev` and `make test` do all their own set-up. They need Python 3.11 or later.
PYTHON ?= $(firstword $(foreach p,python3.13 python3.12 python3.11,$(shell $(p) -V >/dev/null 2>&1 && echo $(p))) python3)
BIN := $(CURDIR)/.venv/bin
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile
export PATH := $(PATH):$(CURDIR)/.tools/conda/bin

.PHONY: dev test thorough faults sdks valkey chaos bench pictures lint lock programs

dev: .venv/installed
	$(BIN)/approval-bot dev $(FLOW) $(ARGS)

test: lint programs
	$(PYTEST) $(ARGS)

thorough: programs
	$(PYTEST) tests/integration tests/migration tests/browser $(ARGS)

faults: programs
	$(PYTEST) tests/faults tests/chaos tests/bench $(ARGS)

sdks: programs .venv-sdks/installed
	$(PYTEST) tests/sdks $(ARGS)

valkey: programs
	@sh .ci/install valkey
	REDIS_SERVER=valkey-server $(PYTEST) tests/e2e tests/integration tests/migration tests/faults $(ARGS)

chaos: programs
	$(BIN)/python -m tests.chaos.trial $(ARGS)

bench: programs
	$(BIN)/python -m tests.bench.table $(ARGS)

pictures: programs
	$(BIN)/python -m tests.browser.pictures

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: .venv/installed
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev -o requirements-dev.txt

programs: .venv/installed
	@sh .ci/install redis postgres pgbouncer chromium npm
	@# The tests start the bot a thousand times, also where Python is told to write no bytecode.
	@$(BIN)/python -m compileall -q -x examples bot cards flows

.venv/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install -q --disable-pip-version-check -c requirements-dev.txt uv; }
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -r requirements-dev.txt -e .
	touch $@

.venv-sdks/installed: .venv/installed tests/sdks/requirements.txt
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv-sdks
	$(BIN)/uv pip install -q --python .venv-sdks/bin/python --compile-bytecode -r tests/sdks/requirements.txt -e .
	touch $@
