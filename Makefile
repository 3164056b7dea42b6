PYTHON ?= python3
BIN := .venv/bin
# The tests start Python hundreds of times, which is slow unless it may keep its compiled files.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest --numprocesses=auto --dist=worksteal
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
packages = $(shell sed '/^[^a-z]/d' requirements/debian-$(1).txt)
OLD_PYTHON := cellbench needs Python 3.11 or later. Name one, as in make run PYTHON=python3.12, \
	or use docker compose up.

.PHONY: run test-quick test test-all lint reference setup notebook fidelity bench fuzz base-image lock

run: setup
	$(BIN)/cellbench run $(EXPERIMENT)

# The tiers of tests, each with all those before it. The first needs no kernel.
test-quick: .venv/test-tools
	-$(BIN)/cellbench trace fetch mahimahi # without them, their tests skip
	$(PYTEST) -m 'not guest and not slow and not shipping'

test: lint test-quick setup
	CELLBENCH_GUEST=qemu $(BIN)/cellbench build
	$(PYTEST) -m 'guest and not slow and not shipping'

test-all: test
	tools/install-packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	-tools/install-packages linux-source-6.1 # Debian 12 has it; elsewhere its tests skip
	$(PYTEST) -m 'slow and not shipping'
	docker image inspect cellbench-base >/dev/null 2>&1 || $(MAKE) base-image
	BASE_IMAGE=cellbench-base $(BIN)/pytest -m shipping

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/installed
	$(BIN)/python tools/write_reference.py

setup: .venv/guest-tools
	$(BIN)/python -c 'from cellbench.guest.ptrace import ptrace_works; exit(not ptrace_works())' \
		|| tools/install-packages $(call packages,qemu)
	$(BIN)/cellbench build

notebook: .venv/installed
	$(BIN)/jupyter lab --config=notebooks/jupyter_config.py

fidelity: setup
	$(BIN)/python fidelity/compare.py

bench: setup
	tools/install-packages g++ libns3-dev $(call packages,qemu)
	$(BIN)/python bench/versus.py
	$(BIN)/python bench/speed.py
	$(BIN)/python bench/growth.py
	$(BIN)/python bench/steps.py
	$(BIN)/python bench/emulated.py
	$(BIN)/python bench/search.py

fuzz: setup
	$(BIN)/python fuzz/readers.py 20000 fuzz/samples/* tests/fixtures/*.json \
		experiments/driving.toml experiments/papers/d2.toml
	$(BIN)/python fuzz/experiments.py 1000
	$(BIN)/python fuzz/answers.py 200
	fuzz/sanitized saturatr
	fuzz/sanitized guest

.venv/installed: pyproject.toml $(wildcard requirements/*.txt)
	tools/install-packages $(call packages,python)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "$(OLD_PYTHON)" or 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements/runtime.txt -r requirements/dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

.venv/guest-tools: .venv/installed
	tools/install-packages $(call packages,guest)
	touch $@

.venv/test-tools: .venv/guest-tools
	tools/install-packages $(call packages,qemu) $(call packages,tests)
	touch $@

base-image:
	tools/install-packages debootstrap
	$(if $(AS_ROOT),sudo --preserve-env) containers/make-base-image
	touch .env && sed -i '/^BASE_IMAGE=/d' .env && echo BASE_IMAGE=cellbench-base >> .env

# Pins the dependencies anew. Unlike uv.lock, these files leave the choice of index to the machine.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(COMPILE) --all-extras pyproject.toml -o requirements/runtime.txt
	$(COMPILE) --group dev -c requirements/runtime.txt -o requirements/dev.txt
	$(COMPILE) --all-extras --resolution lowest-direct pyproject.toml -o requirements/lowest.txt
