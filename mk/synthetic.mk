# The recording of a made-up host, for trying top, check and doctor.

.PHONY: synthetic-recording
synthetic-recording: ## Make examples/synthetic.rec anew
	@mkdir -p build
	go run ./internal/testing/synthetic/record > build/synthetic.rec
	mv build/synthetic.rec examples/synthetic.rec
