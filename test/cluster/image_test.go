//go:build linux && cluster

// Package cluster builds the image and applies the manifest to a real API server. Package node
// then runs what came of both. Run them with "make test-cluster".
package cluster

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/cluster/internal/kit"
)

// No registry is asked: busybox with this machine's Go stands in for the base image.
func TestImage(t *testing.T) {
	root, store := testenv.Root(t), t.TempDir()
	buildah := func(args ...string) string {
		storage := []string{"--storage-driver=vfs", "--root=" + store + "/root", "--runroot=" + store + "/run"}
		return kit.Run(t, "buildah", slices.Concat(storage, args)...)
	}
	export := func(image, file string) {
		require.NoError(t, os.RemoveAll(kit.Handover(t, file)))
		buildah("push", "--quiet", image, "docker-archive:"+kit.Handover(t, file)+":"+image)
	}

	busybox := buildah("from", "scratch")
	buildah("copy", busybox, busyboxTree(t), "/")
	buildah("config", "--env=PATH=/usr/local/go/bin:/bin", `--entrypoint=["/bin/sleep", "86400"]`, busybox)
	buildah("commit", "--quiet", busybox, kit.Busybox)
	export(kit.Busybox, "busybox.tar")

	containerfile := filepath.Join(root, "packaging/Containerfile")
	base := regexp.MustCompile(`(?m)^FROM (\S+) AS build$`).FindStringSubmatch(testenv.Read(t, containerfile))
	require.NotNil(t, base)
	buildah("config", "--env=GOPROXY=off", "--env=GOMODCACHE=/modules", "--env=GOCACHE=/cache", busybox)
	buildah("commit", "--quiet", busybox, base[1])

	kit.Run(t, "go", "mod", "download")
	goEnv := func(name string) string { return kit.Run(t, "go", "env", name) }
	image, tag := kit.Image(t)
	buildah("build", "--isolation=chroot", "--pull-never", "--volume="+goEnv("GOROOT")+":/usr/local/go:ro",
		"--volume="+goEnv("GOMODCACHE")+":/modules", "--volume="+goEnv("GOCACHE")+":/cache",
		"--build-arg=VERSION="+tag, "--file="+containerfile, "--tag="+image, root)
	export(image, "rdmastat.tar")

	assert.Equal(t, "65534:65534", buildah("inspect", "--type=image", "--format={{.OCIv1.Config.User}}", image))
	tree := buildah("mount", buildah("from", "--pull-never", image))
	assert.ElementsMatch(t, []string{"etc/ssl/certs/ca-certificates.crt", "usr/bin/own-state", "usr/bin/rdmastat"},
		strings.Fields(kit.Run(t, "find", tree, "-type", "f", "-printf", `%P\n`)))
	assert.Contains(t, kit.Run(t, tree+"/usr/bin/rdmastat", "-version"), tag)
}

func busyboxTree(t *testing.T) string {
	tree := t.TempDir()
	kit.Write(t, tree+"/etc/ssl/certs/ca-certificates.crt", "")
	kit.Run(t, "install", "-d", tree+"/tmp")
	kit.Run(t, "install", "-D", kit.Tool("debian/bin/busybox"), tree+"/bin/busybox")
	for _, applet := range []string{"chroot", "sh", "sleep"} {
		require.NoError(t, os.Symlink("busybox", tree+"/bin/"+applet))
	}
	return tree
}
