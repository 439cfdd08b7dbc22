# The image and the manifest under Kubernetes' own programs. It takes minutes, so "make test" leaves it out.

cluster_test = CI=true go test -tags cluster -count=1 -timeout=30m -v

# The first package leaves the images and the pod in build/cluster, for the second.
.PHONY: test-cluster
test-cluster: setup ## Build the image, apply the manifest and run its pod (as root, with micromamba)
	@scripts/setup-cluster.sh
	rm -rf build/cluster
	$(cluster_test) ./test/cluster
	$(cluster_test) ./test/cluster/node
