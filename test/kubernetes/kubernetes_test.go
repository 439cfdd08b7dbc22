//go:build linux

// Package kubernetes runs the program with the manifest's configuration and rights, against a real API server.
package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/internal/rig"
)

const (
	own, other = "gpu01", "gpu02"
	ours       = "RDMAUnhealthy"
	pods       = "/api/v1/namespaces/monitoring/pods"
	strategic  = "application/strategic-merge-patch+json"
)

type condition struct {
	Type, Status, Reason, Message         string
	LastHeartbeatTime, LastTransitionTime time.Time
}

// kubelets are the conditions that a node has without us.
var kubelets = map[string]condition{
	"Ready": {Type: "Ready", Status: "True"}, "DiskPressure": {Type: "DiskPressure", Status: "False"},
	"PIDPressure": {Type: "PIDPressure", Status: "False"},
}

type cluster struct {
	*servers.Kubernetes
	// config is the ConfigMap's, and account the DaemonSet's service account.
	config, account string
	// state is the directory on the node, which outlasts a pod.
	state string
}

// install runs the commands of docs/kubernetes.md, and plays the kubelets of two nodes.
func install(t *testing.T) *cluster {
	c := &cluster{Kubernetes: servers.StartKubernetes(t), state: t.TempDir()}
	c.admin(t, http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "monitoring"}}`)
	c.Kubectl("apply", "--validate=strict", "--warnings-as-errors",
		"--filename="+testenv.Root(t)+"/configs/kubernetes/daemonset.yaml")
	c.config = c.Kubectl("get", "configmap/rdmastat", `--output=jsonpath={.data.rdmastat\.toml}`)
	c.account = c.Kubectl("get", "daemonset/rdmastat", "--output=jsonpath={.spec.template.spec.serviceAccountName}")
	for _, node := range []string{own, other} {
		c.admin(t, http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"rack": "r12"}},
			"status": {"capacity": {"cpu": "8"}, "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}],
			"conditions": [{"type": "PIDPressure", "status": "False"}, {"type": "DiskPressure", "status": "False"},
				{"type": "Ready", "status": "True"}]}}`, node))
	}
	return c
}

func (c *cluster) admin(t *testing.T, method, path, body string) []byte {
	t.Helper()
	status, answer := c.Send(c.Admin, method, path, "application/json", body)
	require.Less(t, status, 300, answer)
	return []byte(answer)
}

// token is what a kubelet would mount in a pod of the DaemonSet on our own node.
func (c *cluster) token(t *testing.T, pod string) string {
	c.admin(t, http.MethodPost, pods, fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"nodeName": %q,
		"serviceAccountName": %q, "containers": [{"name": "rdmastat", "image": "rdmastat"}]}}`, pod, own, c.account))
	return c.Kubectl("create", "token", c.account, "--bound-object-kind=Pod", "--bound-object-name="+pod)
}

func (c *cluster) conditions(t *testing.T, name string) map[string]condition {
	var node struct {
		Status struct{ Conditions []condition }
	}
	require.NoError(t, json.Unmarshal(c.admin(t, http.MethodGet, "/api/v1/nodes/"+name, ""), &node))
	byType := map[string]condition{}
	for _, one := range node.Status.Conditions {
		byType[one.Type] = one
	}
	return byType
}

func (c *cluster) await(t *testing.T, status string) condition {
	t.Helper()
	rig.Await(t, "the condition to be "+status, func() bool { return c.conditions(t, own)[ours].Status == status })
	all := c.conditions(t, own)
	found := all[ours]
	delete(all, ours)
	require.Equal(t, kubelets, all)
	return found
}

// pod prepares the program as the DaemonSet runs it, but names the server and the credentials.
func (c *cluster) pod(t *testing.T, tree *rig.Tree, node, tokenFile string, args ...string) *rig.Process {
	require.Regexp(t, `\[\[outputs\.kubernetes]][^[]*$`, c.config, "the keys below must join that table")
	config := strings.NewReplacer(`"10s"`, `"100ms"`, "[${NODE_IP}]:19879", servers.FreeAddress(t),
		"[[inputs.rdmastat]]", "[[inputs.rdmastat]]\nbackends = ['sysfs']\n"+tree.Booted()+
			"health.expect = [{name = 'rails', match = ['*'], ports = 2}]\n"+
			"device = [{match = ['mlx5_1'], static_tags = {cable = 'R12-C17'}}]").Replace(c.config)
	config += fmt.Sprintf("\nurl = %q\ntoken_file = %q\ntls_ca = %q\n", c.URL, tokenFile, c.CA)
	p := rig.Command(t, config, args...)
	p.Cmd.Env = append(append(p.Cmd.Env, tree.Env()...),
		"NODE_NAME="+node, "SCRAPE_PASSWORD=0123abcd", "STATE_DIRECTORY="+c.state)
	return p
}

func setLink(tree *rig.Tree, state, physical string) {
	tree.Set("mlx5_1/ports/1/phys_state", physical)
	tree.Set("mlx5_1/ports/1/state", state)
}

func TestCondition(t *testing.T) {
	c, tree := install(t), rig.NewTree(t, 2)
	token := c.token(t, "first")
	tokenFile := testenv.Save(t, token)

	t.Run("the rights end at one condition of one node", func(t *testing.T) { testRights(t, c, token) })

	t.Run("another node is refused", func(t *testing.T) {
		p := c.pod(t, tree, other, tokenFile, "-once").Start()
		assert.Equal(t, 1, p.Wait())
		assert.Contains(t, p.Stderr(), "may change only the node that its pod runs on")
		assert.Equal(t, kubelets, c.conditions(t, other))
	})

	t.Run("doctor and a replay leave the node alone", func(t *testing.T) {
		p := c.pod(t, tree, own, tokenFile, "doctor").Start()
		p.Wait()
		assert.Contains(t, p.Stdout(), "outputs.kubernetes: ok")
		p = c.pod(t, tree, own, tokenFile, "-replay", testenv.Root(t)+"/examples/synthetic.rec").Start()
		assert.Equal(t, 0, p.Wait())
		assert.Equal(t, kubelets, c.conditions(t, own))
	})

	daemon := c.pod(t, tree, own, tokenFile).Start()
	healthy := c.await(t, "False")
	assert.Equal(t, "RDMAHealthy", healthy.Reason)
	assert.WithinDuration(t, time.Now(), healthy.LastHeartbeatTime, rig.Patience)

	tree.Set("mlx5_1/ports/1/counters/link_downed", "1")
	setLink(tree, "1: DOWN", "2: Polling")
	sick := c.await(t, "True")
	assert.Equal(t, "RDMACritical", sick.Reason)
	assert.Regexp(t, `^mlx5_1/1 state: .*DOWN.* \[cable=R12-C17] -> check the cable and the switch port \(and 1 more\)$`,
		sick.Message)

	assert.Regexp(t, `gpu01 +True\ngpu02 +<none>`, c.Kubectl("get", "nodes", "-o",
		`custom-columns=NODE:.metadata.name,SICK:.status.conditions[?(@.type=="RDMAUnhealthy")].status`))

	// A new pod finds the fault standing, with its time.
	assert.Equal(t, 0, daemon.Stop(syscall.SIGTERM))
	time.Sleep(time.Until(sick.LastHeartbeatTime.Add(time.Second)))
	daemon = c.pod(t, tree, own, tokenFile).Start()
	daemon.AwaitLog("is True")
	again := c.await(t, "True")
	assert.Equal(t, sick.LastTransitionTime, again.LastTransitionTime)
	assert.True(t, again.LastHeartbeatTime.After(sick.LastHeartbeatTime))

	// The token stops working, and the kubelet replaces it.
	require.NoError(t, os.WriteFile(tokenFile, []byte("expired"), 0o600))
	setLink(tree, "4: ACTIVE", "5: LinkUp")
	daemon.AwaitLog("answered 401")
	require.NoError(t, os.WriteFile(tokenFile, []byte(c.token(t, "second")), 0o600))
	mended := c.await(t, "False")
	assert.Equal(t, "RDMADegraded", mended.Reason)
	assert.Contains(t, mended.Message, "mlx5_1/1 flaps: ")
	assert.True(t, mended.LastTransitionTime.After(sick.LastTransitionTime))

	tree.Set("mlx5_1/ports/1/state", "garbage")
	assert.Contains(t, c.await(t, "Unknown").Message, "mlx5_1")

	// The command of docs/kubernetes.md that removes it
	daemon.Stop(syscall.SIGTERM)
	c.Kubectl("patch", "node", own, "--subresource=status",
		"--patch", `{"status": {"conditions": [{"type": "RDMAUnhealthy", "$patch": "delete"}]}}`)
	assert.Equal(t, kubelets, c.conditions(t, own))
}

func testRights(t *testing.T, c *cluster, token string) {
	const set = `{"status": {"conditions": [{"type": "RDMAUnhealthy", "status": "True"}]}}`
	try := func(token, path, contentType, patch string) int {
		status, _ := c.Send(token, http.MethodPatch, "/api/v1/nodes/"+path+"?dryRun=All", contentType, patch)
		return status
	}
	rig.Await(t, "the policy to take effect", func() bool {
		return try(token, other+"/status", strategic, set) == http.StatusUnprocessableEntity
	})
	assert.Equal(t, http.StatusOK, try(token, own+"/status", strategic, set))
	assert.Equal(t, http.StatusOK, try(c.Admin, other+"/status", strategic, set), "others are not held to it")
	assert.Equal(t, http.StatusForbidden, try(token, own, strategic, `{"spec": {"unschedulable": true}}`))

	assert.Equal(t, http.StatusUnprocessableEntity, try(token, own+"/status", "application/merge-patch+json", set),
		"that would delete Ready")
	assert.Equal(t, http.StatusUnprocessableEntity, try(c.Kubectl("create", "token", c.account), own+"/status", strategic, set),
		"that token is of no pod")
	for _, patch := range []string{
		`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`,
		`{"status": {"capacity": {"cpu": "1"}}}`,
		`{"metadata": {"labels": null}}`,
		`{"metadata": {"annotations": {"note": "new"}}}`,
	} {
		assert.Equal(t, http.StatusUnprocessableEntity, try(token, own+"/status", strategic, patch), patch)
	}
}
