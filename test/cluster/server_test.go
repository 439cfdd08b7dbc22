//go:build linux && cluster

package cluster

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/test/cluster/internal/kit"
)

// controlPlane is etcd, an API server and the DaemonSet controller, on loopback. It has no
// scheduler and no kubelet.
type controlPlane struct {
	dir, url, token string
	client          *http.Client
}

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: monitoring}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %q}}]
`

func startControlPlane(t *testing.T) *controlPlane {
	port := freePort(t)
	c := &controlPlane{dir: t.TempDir(), url: "https://127.0.0.1:" + port, token: rand.Text()}
	config := kit.Write(t, c.dir+"/kubeconfig", fmt.Sprintf(kubeconfig, c.url, c.token))

	etcd, peer := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t)
	kit.Serve(t, kit.Tool("conda/bin/etcd"), "--data-dir="+c.dir+"/etcd",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	key := kit.Write(t, c.dir+"/accounts.key", newKey(t))
	kit.Serve(t, kit.Tool("conda/bin/kube-apiserver"), "--etcd-servers="+etcd, "--cert-dir="+c.dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=198.51.100.0/24", "--authorization-mode=RBAC",
		"--token-auth-file="+kit.Write(t, c.dir+"/tokens", c.token+",test,test,system:masters\n"),
		"--service-account-issuer=test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key)
	kit.Await(t, "the API server", func() bool {
		return exec.Command(kit.Tool("conda/bin/kubectl"), "--kubeconfig="+config, "get", "--raw=/readyz").Run() == nil
	})

	kit.Serve(t, kit.Tool("conda/bin/kube-controller-manager"), "--kubeconfig="+config, "--secure-port=0",
		"--controllers=daemonset,serviceaccount", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500")

	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(testenv.Read(t, c.dir+"/apiserver.crt"))))
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return c
}

func (c *controlPlane) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	own := []string{"--kubeconfig=" + c.dir + "/kubeconfig", "--cache-dir=" + c.dir + "/cache"}
	return kit.Run(t, kit.Tool("conda/bin/kubectl"), append(own, args...)...)
}

// send is for requests by the thousand, for which kubectl is too slow.
func (c *controlPlane) send(t *testing.T, method, path, contentType, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, c.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", contentType)
	response, err := c.client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, 300, "%s", answer)
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func newKey(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}
