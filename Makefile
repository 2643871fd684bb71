VENV ?= .venv
PINS ?= requirements/dev.txt
PYTHON ?= python3.15
JAVA ?= 25
BIN := $(VENV)/bin
READY := $(VENV)/.ready
OLDEST := VENV=.venv-spark35 PINS=requirements/spark35.txt PYTHON=python3.11 JAVA=17
DEMO := out/demo
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

.PHONY: help setup setup-spark35 demo test test-slow test-cluster test-storage test-connect test-formats test-deployments test-install test-spark35 notebooks lint bench dist docs pins

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-17s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## Create .venv, with Java if need be and Delta's jars

setup-spark35: ## Create .venv-spark35 as the oldest clusters are: Spark 3.5, Python 3.11 and Java 17
	$(MAKE) setup $(OLDEST)

$(READY): $(PINS) pyproject.toml scripts/set_up.py
	@$(PYTHON) -c '' 2>/dev/null || { echo "Install $(PYTHON), or name it: make PYTHON=/path/to/python"; exit 1; }
	@$(PYTHON) scripts/set_up.py $(VENV) $(PINS) $(JAVA)
	@touch $@

demo: $(READY) ## Simulate a district, run everything, print the findings and the report's path
	@$(BIN)/python scripts/demo.py $(DEMO)

test: $(READY) ## Run the tests; ARGS="-k copying" picks some
	$(BIN)/pytest $(ARGS)

test-slow: $(READY) ## Kill runs at every stage, and check long sequences of deliveries
	$(BIN)/pytest -m slow $(ARGS)

test-cluster: dist ## Start a standalone cluster on loopback, and submit the job to it
	$(BIN)/pytest -m cluster $(ARGS)

test-storage: $(READY) ## Run on S3 and HDFS, served on loopback; needs micromamba and mvn
	scripts/fetch_servers.sh $(VENV) $(VENV)/share/servers
	$(BIN)/pytest -m storage $(ARGS)

test-connect: $(READY) ## Run through a Spark Connect server on loopback
	$(BIN)/pytest -m connect $(ARGS)

test-formats: $(READY) setup-spark35 ## Open and upgrade what earlier releases write
	$(BIN)/pytest -m formats $(ARGS)

test-deployments: dist setup-spark35 ## The four above at once, which is quicker
	scripts/fetch_servers.sh $(VENV) $(VENV)/share/servers
	$(BIN)/pytest -m "cluster or storage or connect or formats" $(ARGS)

test-install: dist ## Install the wheel and the git URL outside the checkout, and run them
	$(BIN)/pytest -m install $(ARGS)

test-spark35: ## Run the pipeline's tests on Spark 3.5 with Delta 3.3
	$(MAKE) test $(OLDEST) ARGS="tests/pipeline tests/warehouse $(ARGS)"

notebooks: $(READY) ## Run the notebooks on the warehouse of `make demo`
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter-execute notebooks/*.ipynb

lint: $(READY) ## Check style, types and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) ## Run every benchmark; BENCH=irt picks one
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements/bench.txt
	@set -e; for file in tests/benchmarks/bench_$(or $(BENCH),*).py; do \
		echo "== $$file"; $(BIN)/python -m tests.benchmarks.$$(basename $$file .py); done

dist: $(READY) ## Build in dist/ all that spark-submit needs
	rm -rf dist
	$(BIN)/uv build --quiet --wheel --python $(BIN)/python --out-dir dist
	cp dist/scoreaudit-*.whl dist/scoreaudit.zip
	cp -R jobs conf $(VENV)/share/scoreaudit/jars dist/
	cp requirements/runtime.txt dist/requirements.txt

docs: $(READY) ## Rewrite docs/tables.md and docs/settings.md from the definitions
	$(BIN)/python scripts/write_reference.py

pins: $(READY) ## Compile requirements/ from pyproject.toml; ARGS=--upgrade takes newer versions
	$(COMPILE) $(ARGS) --extra spark --extra connect --group dev -o requirements/dev.txt
	$(COMPILE) $(ARGS) --constraint requirements/dev.txt -o requirements/runtime.txt
	$(COMPILE) $(ARGS) --constraint requirements/dev.txt --group bench -o requirements/bench.txt
	$(COMPILE) $(ARGS) --constraint requirements/runtime.txt --extra spark35 --group test -o requirements/spark35.txt
