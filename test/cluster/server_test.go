//go:build linux && cluster

package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/servers"
	"github.com/rdmastat/rdmastat/test/cluster/internal/kit"
)

// controlPlane is an API server and the DaemonSet controller. It has no scheduler and no kubelet.
type controlPlane struct{ *servers.Kubernetes }

func startControlPlane(t *testing.T) *controlPlane {
	c := &controlPlane{servers.StartKubernetes(t)}
	kit.Serve(t, kit.Tool("conda/bin/kube-controller-manager"), "--kubeconfig="+c.Kubeconfig, "--secure-port=0",
		"--controllers=daemonset", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500")
	return c
}

func (c *controlPlane) send(t *testing.T, method, path, contentType, body string) {
	t.Helper()
	status, answer := c.Send(c.Admin, method, path, contentType, body)
	require.Less(t, status, 300, answer)
}
