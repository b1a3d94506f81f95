# `make help` lists the targets.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SEEDS ?= 1
BENCHMARKS ?= core search link
FUZZTIME ?= 10s
MODULES := . $(patsubst %/go.mod,%,$(wildcard examples/*/go.mod))
NODE_MODULES := $(patsubst %/package-lock.json,%/node_modules/.package-lock.json,$(wildcard examples/package-lock.json */testdata/*/package-lock.json */*/testdata/*/package-lock.json))

.PHONY: help build chaos test lint examples flaws fuzz bench soak dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/paytwice
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/paytwice ./cmd/paytwice

chaos: build ## Check the reference core under every fault (ARGS='--seed 7' passes flags on)
	bin/paytwice check reference $(ARGS)

test: ## Run the tests (ARGS=-race passes flags on)
	@if command -v npm >/dev/null; then $(MAKE) -ks $(NODE_MODULES) || echo 'npm failed, so the tests that need its packages are skipped'; fi
	go test $(ARGS) ./...

lint: ## Run go vet and golangci-lint on every module, tests included
	for module in $(MODULES); do (cd $$module && go vet ./... && golangci-lint run ./...) || exit; done

examples: build examples/node_modules/.package-lock.json ## Hold each example to its verdict (ONLY=fiber, SEEDS=10)
	go build -C examples/fiber -o /dev/null .
	PAYTWICE_BINARY='$(CURDIR)/bin/paytwice' PAYTWICE_SEEDS=$(SEEDS) \
		go test -count=1 -timeout=0 -parallel 4 -v -run 'TestVerdict/$(ONLY)' ./examples

flaws: ## Find each flaw, and pass each correct design (ONLY=refund-race, SEEDS=5)
	PAYTWICE_SEEDS=$(SEEDS) go test -count=1 -timeout=0 -parallel 4 -v -run 'TestVerdict/$(ONLY)$(if $(ONLY),,|TestALesson)' ./mocks/flawed

fuzz: ## Fuzz each of our parsers (FUZZTIME=1m); `make test` runs their seeds
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "$${file%/*}" || exit; done

bench: ## Measure side by side, and end with the ratios
	@mkdir -p bin
	@for name in $(BENCHMARKS); do go run ./bench/$$name || echo "FAILED: $$name"; done | tee bin/bench.txt
	@echo && ! grep '^FAILED: ' bin/bench.txt && grep -E '^(core/classic|random/sweep|link/toxiproxy): ' bin/bench.txt

soak: ## Put 1,000,000 payments through the core under faults (ARGS='-payments 20000' for fewer)
	go run ./bench/soak $(ARGS)

dist: ## Build archives and checksums in dist/ (PLATFORMS=linux/amd64 for just one)
	scripts/dist '$(VERSION)' $(PLATFORMS)

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci
