# No target reaches AWS or MotherDuck, except test-motherduck when it is given a token.
OFFLINE := env -u AWS_PROFILE -u AWS_SESSION_TOKEN AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=test \
	AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-east-1 AWS_ENDPOINT_URL=http://127.0.0.1:1 SAM_CLI_TELEMETRY=0
TEST := $(OFFLINE) go test -timeout 60m
# Passed on to go test, as in `make test-stack TESTFLAGS=-short`.
TESTFLAGS ?=
FUZZTIME ?= 30s

ALL_TAGS := stack,soak,deploy,capture,motherduck
SERVER_TOOLS := mongod moto postgres postgres13 postgres18 mariadb chromium
STACK_TOOLS := mongod moto postgres postgres18 mariadb mysql kafka rie dbt
# The suites on real servers mostly wait for them, so they run more tests at once than a small machine has cores.
SUITE := $(TEST) -count=1 -parallel 4

.PHONY: help build demo playground tools test test-servers test-stack test-motherduck soak bench fuzz lint clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 18

build: ## Build the CLI as bin/pintail
	go build -ldflags="$$(scripts/ldflags)" -o bin/pintail ./scripts/pintail

demo: build ## Apply the sample events to a local DuckDB file, and show the result
	@$(OFFLINE) scripts/demo

playground: build ## Open a shell with PostgreSQL, Kafka and Debezium running, for docs/guides/tutorial.md
	scripts/install-tools postgres kafka
	go test -c -tags stack -o bin/playground ./tests/playground
	@bin/playground -cli "$(CURDIR)/bin/pintail"

tools: ## Install the servers and tools of every test target now, and not on first use
	scripts/install-tools golangci-lint $(SERVER_TOOLS) $(STACK_TOOLS) $(DEPLOY_TOOLS)

test: ## Run the tests that need no server; with SERVERS=yes, those on databases too
ifeq ($(SERVERS),yes)
	scripts/install-tools $(SERVER_TOOLS)
	$(TEST) -tags servers $(TESTFLAGS) ./...
else
	$(TEST) $(TESTFLAGS) ./...
	@echo "Passed. The tests that need MongoDB, PostgreSQL, MariaDB, moto or Chromium did not run:" \
		"make test-servers installs those in .tools and runs them."
endif

test-servers: ## Run every package's tests, with those on MongoDB, PostgreSQL, MariaDB, moto and Chromium
	@$(MAKE) --no-print-directory test SERVERS=yes

test-stack: ## Mirror real databases through real Kafka and Debezium
	scripts/install-tools $(STACK_TOOLS)
	$(SUITE) -tags stack $(TESTFLAGS) ./tests/stack

test-motherduck: ## Run the warehouse suite on the account of MOTHERDUCK_TOKEN
ifeq ($(MOTHERDUCK_TOKEN),)
	@echo "test-motherduck did not run: set MOTHERDUCK_TOKEN to a read/write token." \
		"It creates and drops databases named pintail_test_*."
else
	$(TEST) -tags motherduck -count=1 $(TESTFLAGS) ./shared/warehouse/...
endif

soak: ## Run the real stack under crashes, cut connections and failing statements
	scripts/install-tools mongod moto postgres kafka
	$(SUITE) -tags soak -v $(TESTFLAGS) ./tests/soak

bench: ## Measure Pintail beside a usual loader, dlt and reladiff
	scripts/install-tools dlt reladiff kafka mongod moto postgres
	$(OFFLINE) go run ./tests/bench $(BENCHFLAGS)

fuzz: ## Fuzz each decoder for FUZZTIME
	@set -e; grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' shared | while IFS=': ' read -r file _ name; do \
		echo "$$name in $$(dirname "$$file")"; \
		$(TEST) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")"; done

# The linter's cache holds absolute paths, and so does cgo's output in Go's, which under -trimpath all checkouts share.
# So each checkout has its own linter's cache, and a compiler flag of no effect that keeps its entries in Go's apart.
lint: CHECKOUT = $(firstword $(shell pwd -P | cksum))
lint: ## Build, vet and lint all code, tests too
	scripts/install-tools golangci-lint
	go build ./...
	go vet -tags $(ALL_TAGS) ./...
	GOFLAGS="$$(go env GOFLAGS) -gcflags=pintail/...=-D=$(CHECKOUT)" GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" \
		.tools/bin/golangci-lint run --build-tags $(ALL_TAGS)

clean: ## Remove what was built; the tools in .tools stay
	rm -rf bin dist .aws-sam demo.duckdb demo.duckdb.wal

include infra/build.mk
