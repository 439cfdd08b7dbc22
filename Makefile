# "make help" lists the targets, those of mk/*.mk too.

# A release's tag, or the commit. A source archive has neither, and the program then falls back on Go's build information.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS = -s -w -X github.com/rdmastat/rdmastat/internal/cli.version=$(VERSION)
# The program's file is most of its memory, and no server that it talks to needs HTTP/2.
TAGS = nethttpomithttp2

# Built from its own module, so that none of its dependencies enter go.mod.
GOLANGCI_LINT_VERSION := v2.15.0
golangci_lint := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rdmastat/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.PHONY: build demo setup test test-quick lint cross demo-recording clean help

build: ## Build bin/rdmastat, static and stripped
	CGO_ENABLED=0 go build -trimpath -tags $(TAGS) -ldflags '$(LDFLAGS)' -o bin/rdmastat ./cmd/rdmastat

demo: build ## Print one poll of the built-in recording
	bin/rdmastat -demo -once

setup: ## Get the tools, servers and kernels that the tests need
	@scripts/setup.sh

test: setup build ## Run every test, on real kernels and servers too
	@scripts/test.sh

test-quick: build ## Run the tests that need only Go: about five minutes from a cold cache on two busy cores
	@scripts/test.sh quick

lint: $(golangci_lint) ## Run go vet and golangci-lint on every module
	@status=0; for module in $$(scripts/modules.sh); do \
		echo "== lint $$module"; \
		go vet -C "$$module" -tags cluster ./... || status=1; \
		(cd "$$module" && '$(golangci_lint)' run --allow-parallel-runners) || status=1; \
	done; exit $$status

$(golangci_lint):
	GOBIN='$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

cross: ## Check that everything compiles for linux/arm64 and macOS
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build -trimpath -tags $(TAGS) ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -trimpath -tags $(TAGS) ./...

demo-recording: setup ## Remake the built-in recording, in the test VM
	CI=true RDMASTAT_KERNELS=6.12 go test ./test/kernel -run '^TestDemoScene$$' -keep-demo '$(CURDIR)/build/demo.rec'
	mv build/demo.rec internal/cli/demo/rxe.rec
	go test ./internal/cli/demo

clean: ## Remove what was built in this checkout
	rm -rf bin build dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

include mk/*.mk
