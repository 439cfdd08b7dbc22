# What a release promises, for test/release.

.PHONY: baseline
baseline: ## Keep what a tag or commit promises, for the tests to hold (RELEASE)
	@scripts/baseline.sh '$(RELEASE)'
