//go:build linux && cluster

// Package node runs, under a kubelet in the test VM, the image and the pod that package cluster made.
package node

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/vm"
	"github.com/rdmastat/rdmastat/test/cluster/internal/kit"
)

func TestMain(m *testing.M) { vm.Main(m, vm.Newest) }

const configFile = "/etc/rdmastat/rdmastat.toml"

func TestPod(t *testing.T) {
	guest.RXE(t, 2)
	card := guest.AddCard(t, guest.MLX5("ib0", guest.InfiniBand))
	startKubelet(t)
	runPod(t, "rdmastat", staticPod(t))
	collector := awaitReady(t, "rdmastat")

	t.Run("has no privilege", func(t *testing.T) {
		var state struct{ PID int }
		require.NoError(t, json.Unmarshal([]byte(runc(t, "state", collector.id())), &state))
		status := testenv.Read(t, fmt.Sprintf("/proc/%d/status", state.PID))
		for _, line := range []string{"Uid:\t65534\t65534", "CapPrm:\t0000000000000000", "CapBnd:\t0000000000002000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
			assert.Contains(t, status, line)
		}
	})

	t.Run("listens for LLDP", func(t *testing.T) {
		kit.Await(t, "the group's address", func() bool {
			return regexp.MustCompile(`net0 .* 0180c200000e`).MatchString(testenv.Read(t, "/proc/net/dev_mcast"))
		})
	})

	t.Run("bears its node's name and its image's tag", func(t *testing.T) {
		_, tag := kit.Image(t)
		awaitValue(t, 1, "rdma_build_info", "host="+kit.Node, "version="+tag)
	})

	t.Run("passes doctor", func(t *testing.T) {
		// The first is taken, by the daemon. The second is what a cluster on one machine may give.
		for _, address := range []string{nodeIP, "127.0.0.1"} {
			report := runc(t, "exec", "--env=NODE_IP="+address, collector.id(), "rdmastat", "doctor", "-config", configFile)
			assert.Contains(t, report, "Host "+kit.Node+": 3 RDMA devices")
			assert.Contains(t, report, "outputs.prometheus: ok")
		}
	})

	t.Run("names a pod's traffic", func(t *testing.T) {
		// An API server gives a pod a UUID, and the kubelet gives a static one a hash.
		jobs := []job{{"train", "0b6f3c52-7d1e-4a89-9c34-5e2f8a7b1d60", 0}, {"serve", "", 1}}
		for _, j := range jobs {
			j.start(t)
		}
		for _, j := range jobs {
			j.checkTraffic(t)
		}
	})

	t.Run("stays ready with a card gone, and remembers it after a crash", func(t *testing.T) {
		awaitValue(t, 0, "rdma_health_status", "device=ib0")
		card.Remove(t)
		awaitValue(t, 1, "rdma_finding_info", "device=ib0", "check=answer")
		assert.Zero(t, awaitReady(t, "rdmastat").RestartCount)

		runc(t, "kill", collector.id(), "KILL")
		collector = awaitReady(t, "rdmastat", collector)
		awaitValue(t, 1, "rdma_finding_info", "device=ib0", "check=answer")
	})

	t.Run("remembers the card after a rollout", func(t *testing.T) {
		runPod(t, "rdmastat", staticPod(t, `{"op": "add", "path": "/metadata/labels", "value": {"release": "next"}}`))
		collector = awaitReady(t, "rdmastat", collector)
		assert.Zero(t, collector.RestartCount, "it is a new pod")
		awaitValue(t, 1, "rdma_finding_info", "device=ib0", "check=answer")
	})

	t.Run("names no pod without the login", func(t *testing.T) {
		assert.Equal(t, "wrong or missing name and password\n", get("http://"+nodeIP+":19879/metrics"))
	})
}

// staticPod returns the pod that the DaemonSet controller made, less what needs an API server or a
// registry. Without an API server a pod has no address either, so the probes are told the node's.
func staticPod(t *testing.T, more ...string) string {
	changes := append([]string{
		`{"op": "replace", "path": "/metadata", "value": {"name": "rdmastat", "namespace": "monitoring"}}`,
		`{"op": "remove", "path": "/status"}`,
		`{"op": "remove", "path": "/spec/serviceAccount"}`,
		`{"op": "remove", "path": "/spec/serviceAccountName"}`,
		`{"op": "replace", "path": "/spec/volumes/0", "value": {"name": "config", "hostPath": {"path": "` + kit.Handover(t, "config") + `"}}}`,
		`{"op": "remove", "path": "/spec/volumes/4/projected"}`,
		`{"op": "add", "path": "/spec/volumes/4/emptyDir", "value": {}}`,
		`{"op": "replace", "path": "/spec/containers/0/imagePullPolicy", "value": "Never"}`,
		`{"op": "replace", "path": "/spec/initContainers/0/imagePullPolicy", "value": "Never"}`,
		`{"op": "replace", "path": "/spec/containers/0/env/3", "value": {"name": "SCRAPE_PASSWORD", "value": "` + kit.Password + `"}}`,
		`{"op": "add", "path": "/spec/containers/0/readinessProbe/httpGet/host", "value": "` + nodeIP + `"}`,
		`{"op": "add", "path": "/spec/containers/0/livenessProbe/httpGet/host", "value": "` + nodeIP + `"}`,
	}, more...)
	return kit.Run(t, testenv.Need(t, "kubectl"), "patch", "--local", "--filename="+kit.Handover(t, "pod.json"),
		"--type=json", "--output=json", "--patch=["+strings.Join(changes, ",")+"]")
}

// job is a pod that has one Soft-RoCE device to itself.
type job struct {
	name, uid string
	rxe       int
}

func (j job) device() string { return fmt.Sprint("rxe", j.rxe) }

func (j job) start(t *testing.T) {
	require.NoError(t, syscall.Mkfifo("/run/"+j.name, 0o600))
	values := map[string]string{"NAME": j.name, "UID": j.uid, "DEVICE": j.device(), "ADDRESS": guest.Address(j.rxe)}
	runPod(t, j.name, os.Expand(testenv.Read(t, "testdata/job.yaml"), func(name string) string { return values[name] }))
}

func (j job) checkTraffic(t *testing.T) {
	container := awaitReady(t, j.name)
	pod := []string{"device=" + j.device(), "pod_namespace=ml", "pod_name=" + j.name + "-" + kit.Node}
	sole := append([]string{"attribution=sole"}, pod...)
	awaitValue(t, 0, "rdma_usage_tx_packets_total", sole...)
	awaitValue(t, 1, "rdma_owner_ctx", append(pod, "comm=hold", "container_id="+container.id()[:12])...)

	counter := "/sys/class/infiniband/" + j.device() + "/ports/1/hw_counters/sent_pkts"
	before := guest.ReadInt(t, counter)
	kit.Write(t, "/run/"+j.name, "go\n")
	kit.Await(t, "rping to end", func() bool { return exists("/run/" + j.name + ".done") })
	var sent int64
	kit.Await(t, "the pod to be given every packet that the kernel counted", func() bool {
		sent = guest.ReadInt(t, counter) - before
		return slices.Equal([]float64{float64(sent)}, scrape(t, "rdma_usage_tx_packets_total", sole...))
	})
	assert.Greater(t, sent, int64(100))
	t.Logf("%s: %d packets", pod, sent)
}

func awaitValue(t *testing.T, want float64, family string, labels ...string) {
	t.Helper()
	kit.Await(t, fmt.Sprint(family, labels, " to be ", want), func() bool {
		return slices.Equal([]float64{want}, scrape(t, family, labels...))
	})
}

// scrape returns the values of a family's series that have each of the labels, given as name=value.
func scrape(t *testing.T, family string, labels ...string) (values []float64) {
	page := get("http://prometheus:" + kit.Password + "@" + nodeIP + ":19879/metrics")
	for _, series := range regexp.MustCompile(`(?m)^`+family+`\{(.*)\} (\S+)$`).FindAllStringSubmatch(page, -1) {
		has := strings.Split(strings.ReplaceAll(series[1], `"`, ""), ",")
		if !slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(has, label) }) {
			value, err := strconv.ParseFloat(series[2], 64)
			require.NoError(t, err)
			values = append(values, value)
		}
	}
	return values
}
