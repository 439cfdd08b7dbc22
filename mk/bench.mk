# A regular expression for the benchmarks to run, such as BENCH=SteadyPoll.
BENCH ?= .

bench_test = CI=true RDMASTAT_BIN='$(CURDIR)/bin/rdmastat' go test -C test/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 30m

.PHONY: bench
bench: setup build ## Measure rdmastat beside its peers (as root; BENCH picks some)
	$(MAKE) telegraf TELEGRAF_PLUGINS='inputs.infiniband outputs.file serializers.influx' TELEGRAF_BIN=build/telegraf-minimal
	$(bench_test) -exec 'unshare --mount --propagation private' ./tree
	$(bench_test) ./kernel
	go test ./internal/host/fabric -run '^$$' -bench '$(BENCH)'
	$(bench_test) ./why
	@if echo WhyRates | grep -Eq '$(BENCH)'; then \
		go test ./test/why -count=1 -timeout 60m -v -run TestRates -first 3000 -incidents 1000 -nodes 512; fi
