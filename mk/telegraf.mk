# Telegraf with inputs.rdmastat compiled in, at the version that go.mod requires.

# Names as in a Telegraf configuration. A bare kind, such as "outputs", means all of that kind.
TELEGRAF_PLUGINS ?= inputs.rdmastat inputs.execd inputs.infiniband \
	processors.clone processors.converter \
	outputs.file outputs.influxdb outputs.influxdb_v2 outputs.prometheus_client \
	parsers.influx serializers.influx serializers.json serializers.prometheus
TELEGRAF_BIN ?= bin/telegraf

telegraf_module := github.com/influxdata/telegraf
telegraf_version := $(shell awk '$$1 == "$(telegraf_module)" { print $$2 }' go.mod)
telegraf_source := build/telegraf-$(telegraf_version)
telegraf_comma := ,
telegraf_plugins = $(subst $(telegraf_comma), ,$(TELEGRAF_PLUGINS))

# go build knows best what is out of date, and does nothing when nothing is. It would pass over
# a mistyped tag in silence, hence the loop.
.PHONY: telegraf
telegraf: | $(telegraf_source) ## Build Telegraf with the input in it (TELEGRAF_PLUGINS, TELEGRAF_BIN)
	@for plugin in $(telegraf_plugins); do \
		grep -hs '^//go:build' $(telegraf_source)/plugins/*/all/*.go | tr -s ' |()' '\n' | grep -qxF -e "$$plugin" || \
		{ echo "TELEGRAF_PLUGINS: Telegraf $(telegraf_version) has no plugin $$plugin; see $(telegraf_source)/plugins" >&2; exit 1; }; \
	done
	CGO_ENABLED=0 GOWORK=off go build -C $(telegraf_source) -mod=mod -trimpath -buildvcs=false \
		-tags 'custom $(telegraf_plugins)' \
		-ldflags '-s -w -X $(telegraf_module)/internal.Version=$(telegraf_version:v%=%)' \
		-o '$(if $(filter /%,$(firstword $(TELEGRAF_BIN))),,../../)$(TELEGRAF_BIN)' ./cmd/telegraf

# The copy gets its name last, so that an interrupted one is never taken for whole.
$(telegraf_source):
	go mod download $(telegraf_module)
	rm -rf build/.telegraf && mkdir -p build
	cp -R "$$(go list -m -f '{{.Dir}}' $(telegraf_module))" build/.telegraf
	chmod -R u+w build/.telegraf
	printf '%s\n\n' '//go:build !custom || inputs || inputs.rdmastat' 'package all' \
		'import _ "github.com/rdmastat/rdmastat/plugins/inputs/rdmastat"' > build/.telegraf/plugins/inputs/all/rdmastat.go
	go mod edit -C build/.telegraf -require github.com/rdmastat/rdmastat@v0.0.0 -replace github.com/rdmastat/rdmastat=../..
	mv build/.telegraf $@
