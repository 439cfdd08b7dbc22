# The Grafana dashboard. Its generator is a module of its own, to keep the SDK out of go.mod.

.PHONY: dashboard
dashboard: ## Write configs/grafana/rdmastat.json anew
	@mkdir -p build
	go run -C configs/grafana/generate . > build/dashboard.json
	mv build/dashboard.json configs/grafana/rdmastat.json
