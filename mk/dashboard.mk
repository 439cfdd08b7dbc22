# The Grafana dashboards. Their generator is a module of its own, to keep the SDK out of go.mod.

.PHONY: dashboard bench-dashboard
dashboard: ## Regenerate the dashboards in configs/grafana
	go run -C configs/grafana/generate . ..

bench-dashboard: setup ## Time the fleet dashboards' panels on 200 and 2,000 hosts
	CI=true go test ./test/dashboard -run '^$$' -bench FleetPanels -benchtime 1x -timeout 30m
