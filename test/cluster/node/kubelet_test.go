//go:build linux && cluster

package node

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/test/cluster/internal/kit"
)

var nodeIP = guest.Address(0)

// startKubelet makes the guest a node without a cluster, which runs the pods that it finds in files.
func startKubelet(t *testing.T) {
	guest.Shell(t, `
		mount --make-rshared /
		mount -t tmpfs -o mode=755 tmpfs /var/lib
		mkdir -p /var/lib/pods /dev/shm`)
	t.Setenv("PATH", kit.Tool("debian/usr/bin")+":"+os.Getenv("PATH"))

	kit.Serve(t, "containerd", "--config=testdata/containerd.toml")
	kit.Await(t, "containerd", func() bool { return exists("/run/containerd/containerd.sock") })
	for _, archive := range []string{"busybox.tar", "rdmastat.tar"} {
		kit.Run(t, "ctr", "--namespace=k8s.io", "images", "import", "--snapshotter=native", kit.Handover(t, archive))
	}
	// Containers outlive the kubelet, and a device that one of them holds cannot be removed.
	t.Cleanup(func() {
		for _, id := range strings.Fields(runc(t, "list", "--quiet")) {
			runc(t, "delete", "--force", id)
		}
	})
	kit.Serve(t, kit.Tool("conda/bin/kubelet"), "--config=testdata/kubelet.yaml",
		"--hostname-override="+kit.Node, "--node-ip="+nodeIP)
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := filepath.Glob("/var/log/pods/*/*/*.log")
			for _, log := range logs {
				t.Logf("%s:\n%s", log, testenv.Read(t, log))
			}
		}
	})
}

// runPod starts a pod, or replaces the one that has this file.
func runPod(t *testing.T, file, manifest string) {
	require.NoError(t, os.Rename(kit.Write(t, "/var/lib/next-pod", manifest), "/var/lib/pods/"+file))
}

type containerStatus struct {
	Name, ContainerID string
	Ready             bool
	RestartCount      int
}

// awaitReady returns a container once the kubelet calls it ready. It passes over those that are replaced.
func awaitReady(t *testing.T, name string, replaced ...containerStatus) (found containerStatus) {
	t.Helper()
	kit.Await(t, name+" to be ready", func() bool {
		var pods struct {
			Items []struct {
				Status struct{ ContainerStatuses []containerStatus }
			}
		}
		if json.Unmarshal([]byte(get("http://127.0.0.1:10255/pods")), &pods) != nil {
			return false
		}
		for _, pod := range pods.Items {
			for _, found = range pod.Status.ContainerStatuses {
				if found.Name == name && found.Ready && !slices.Contains(replaced, found) {
					return true
				}
			}
		}
		return false
	})
	return found
}

func (c containerStatus) id() string { return filepath.Base(c.ContainerID) }

// runc reaches into a container, as "kubectl exec" does in the end.
func runc(t *testing.T, args ...string) string {
	t.Helper()
	return kit.Run(t, "runc", append([]string{"--root=/run/containerd/runc/k8s.io"}, args...)...)
}

// get returns a page, or nothing while its server is not up.
func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func exists(pattern string) bool {
	found, _ := filepath.Glob(pattern)
	return len(found) > 0
}
