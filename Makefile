BIN := .venv/bin
SAMPLE_OUTPUT := out/sample
# uv finds or downloads the Python in .python-version. If it is not installed, any Python can
# install a private copy.
UV ?= $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: run test test-all lint requirements

run: .venv/installed
	$(BIN)/python jobs/lime_spans.py --output $(SAMPLE_OUTPUT) --overwrite

test: .venv/installed-dev
	$(BIN)/python -m pytest -m "not slow"

test-all: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

requirements: | $(UV)
	$(UV) pip compile --quiet --universal --upgrade --no-header pyproject.toml --output-file requirements.txt
	$(UV) pip compile --quiet --universal --upgrade --no-header pyproject.toml --extra all --group dev --output-file requirements-dev.txt

# Inside this directory, pyenv's python3 would fail if it lacks the version in .python-version.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet uv

# --seed adds pip, for `pip install ".[torch]"` in the activated environment.
.venv/created: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/installed: .venv/created requirements.txt pyproject.toml | $(UV)
	$(UV) pip install --quiet --python .venv --requirements requirements.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt | $(UV)
	$(UV) pip install --quiet --python .venv --requirements requirements-dev.txt
	touch $@
