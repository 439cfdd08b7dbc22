# Static programs and packages for release.

DIST_DIR ?= dist
DIST_ARCHS ?= amd64 arm64

NFPM_VERSION := v2.45.2
nfpm := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rdmastat/nfpm-$(NFPM_VERSION)/nfpm

# Unless the user gives a VERSION, Go's own stamp serves: the tag, or else the commit in a form
# that sorts by date, as package managers need.
dist_version := $(if $(filter file,$(origin VERSION)),,$(VERSION))
dist_ldflags := $(if $(dist_version),$(LDFLAGS),-s -w)

# For dpkg and rpm, a tilde is what sorts a pre-release before its release.
.PHONY: dist
dist: $(nfpm) ## Build static programs, .deb and .rpm into dist/ (DIST_ARCHS, DIST_DIR, VERSION)
	mkdir -p build '$(DIST_DIR)'
	rm -f '$(DIST_DIR)'/rdmastat-linux-* '$(DIST_DIR)'/rdmastat_*.deb '$(DIST_DIR)'/rdmastat-*.rpm
	gzip -9n < packaging/rdmastat.1 > build/rdmastat.1.gz
	@set -e; for arch in $(DIST_ARCHS); do \
		program='$(DIST_DIR)'/rdmastat-linux-$$arch; \
		echo "building $$program"; \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -tags $(TAGS) -buildvcs=auto -ldflags '$(dist_ldflags)' -o "$$program" ./cmd/rdmastat; \
		version=$(or $(dist_version),$$(go version -m "$$program" | awk '$$1 == "mod" { print $$3 }')); \
		version=$$(echo "$$version" | sed 's/(devel)/0.0.0-devel/; s/^v//; s/-/~/; s/-/./g'); \
		for packager in deb rpm; do \
			ARCH=$$arch VERSION=$$version PROGRAM=$$program \
				'$(nfpm)' package --config packaging/nfpm.yaml --packager $$packager --target '$(DIST_DIR)'; \
		done; \
	done
	cd '$(DIST_DIR)' && sha256sum rdmastat-linux-* rdmastat_*.deb rdmastat-*.rpm > SHA256SUMS

$(nfpm):
	CGO_ENABLED=0 GOOS= GOARCH= GOBIN='$(@D)' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)
