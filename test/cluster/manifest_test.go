//go:build linux && cluster

package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/test/cluster/internal/kit"
)

func TestManifest(t *testing.T) {
	c := install(t)
	c.addNode(t, kit.Node, "linux")
	c.addNode(t, "other", "windows")
	c.awaitStatus(t, "{.desiredNumberScheduled} {.currentNumberScheduled}", "1 1")

	pods := c.pods("")
	require.Len(t, pods, 1)
	get := func(object, output string) string { return c.Kubectl("get", object, "--output="+output) }
	assert.Equal(t, "1000000000 Never IfNotPresent 19879", get("pod/"+pods[0],
		"jsonpath={.spec.priority} {.spec.preemptionPolicy} {.spec.containers[0].imagePullPolicy} {..hostPort}"))
	secret := get("pod/"+pods[0], "jsonpath=secret/{..secretKeyRef.name}")
	assert.NotEmpty(t, get(secret, "jsonpath={.data."+get("pod/"+pods[0], "jsonpath={..secretKeyRef.key}")+"}"))

	kit.Write(t, kit.Handover(t, "pod.json"), get("pod/"+pods[0], "json"))
	// The guest has no API server. test/kubernetes runs that output.
	config, _, _ := strings.Cut(get("configmap/rdmastat", `jsonpath={.data.rdmastat\.toml}`), "[[outputs.kubernetes]]")
	kit.Write(t, kit.Handover(t, "config/rdmastat.toml"), config)
}

// The nodes are only records, and the test says in their kubelets' place which pods are ready.
func TestRollout(t *testing.T) {
	const nodes, down, tenth = 2000, 20, 200
	c := install(t)
	for i := range nodes {
		c.addNode(t, fmt.Sprint("node", i), "linux")
	}
	c.awaitStatus(t, "{.currentNumberScheduled}", fmt.Sprint(nodes))
	c.markReady(t, c.pods("")[down:])
	c.awaitStatus(t, "{.numberAvailable}", fmt.Sprint(nodes-down))

	const progress = "{.updatedNumberScheduled} {.numberAvailable}"
	c.Kubectl("set", "image", "daemonset/rdmastat", "*=localhost/rdmastat:next")
	c.awaitStatus(t, progress, fmt.Sprint(tenth, nodes-tenth))
	time.Sleep(5 * time.Second)
	updated := c.pods("pod-template-generation=2")
	require.Len(t, updated, tenth, "a release that never gets ready must stop at a tenth")

	c.markReady(t, updated[down:])
	c.awaitStatus(t, progress, fmt.Sprint(2*tenth-down, nodes-tenth))
}

// install runs the commands of docs/kubernetes.md on a new cluster.
func install(t *testing.T) *controlPlane {
	c := startControlPlane(t)
	c.Kubectl("create", "namespace", "monitoring")
	c.Kubectl("label", "namespace", "monitoring", "pod-security.kubernetes.io/enforce=privileged")
	c.Kubectl("create", "secret", "generic", "rdmastat", "--from-literal=password="+kit.Password)
	c.Kubectl("apply", "--validate=strict", "--warnings-as-errors", "--filename="+kit.Manifest(t))
	return c
}

func (c *controlPlane) addNode(t *testing.T, name, system string) {
	c.send(t, http.MethodPost, "/api/v1/nodes", "application/json", fmt.Sprintf(`{
		"metadata": {"name": %q, "labels": {"kubernetes.io/os": %q}},
		"spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]}}`, name, system))
}

func (c *controlPlane) pods(selector string) []string {
	return strings.Fields(c.Kubectl("get", "pods", "--selector="+selector, "--output=jsonpath={.items[*].metadata.name}"))
}

// markReady dates the readiness back, so that minReadySeconds has passed.
func (c *controlPlane) markReady(t *testing.T, pods []string) {
	status := fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": %q}]}}`,
		time.Now().Add(-time.Hour).Format(time.RFC3339))
	for _, pod := range pods {
		c.send(t, http.MethodPatch, "/api/v1/namespaces/monitoring/pods/"+pod+"/status", "application/merge-patch+json", status)
	}
}

func (c *controlPlane) awaitStatus(t *testing.T, fields, want string) {
	t.Helper()
	kit.Await(t, fields+" to be "+want, func() bool {
		return c.Kubectl("get", "daemonset/rdmastat", "--output=jsonpath="+strings.ReplaceAll(fields, "{.", "{.status.")) == want
	})
}
