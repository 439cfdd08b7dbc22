# The recording of a made-up host, for trying top, check and doctor.

.PHONY: synthetic-recording
synthetic-recording: ## Regenerate examples/synthetic.rec
	@mkdir -p build
	go run ./internal/testing/synthetic/record > build/synthetic.rec
	mv build/synthetic.rec examples/synthetic.rec
