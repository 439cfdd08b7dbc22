package servers

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

// Kubernetes is a running API server with RBAC, and its etcd. Start and Stop are of the first.
type Kubernetes struct {
	process
	// URL is such as https://127.0.0.1:6443, and CA the file of its authority.
	URL, CA string
	// Admin is a token that may do anything, and Kubeconfig a file with it, for the namespace monitoring.
	Admin, Kubeconfig string

	kubectl string
	client  *http.Client
}

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: monitoring}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`

// StartKubernetes starts a cluster without nodes or controllers.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	program, dir, address := testenv.Need(t, "kube-apiserver"), t.TempDir(), FreeAddress(t)
	k := &Kubernetes{
		URL: "https://" + address, CA: dir + "/apiserver.crt", Admin: rand.Text(), kubectl: testenv.Need(t, "kubectl"),
	}
	k.Kubeconfig = testenv.Save(t, fmt.Sprintf(kubeconfig, k.URL, k.CA, k.Admin))
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	key := testenv.Save(t, newKey(t))
	args := []string{
		program, "--etcd-servers=" + startEtcd(t), "--cert-dir=" + dir,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=198.51.100.0/24", "--authorization-mode=RBAC",
		"--token-auth-file=" + testenv.Save(t, k.Admin+",test,test,system:masters\n"),
		"--service-account-issuer=test", "--service-account-key-file=" + key, "--service-account-signing-key-file=" + key,
	}
	k.process = process{t: t, args: args, dir: dir, stopSignal: os.Kill, isReady: func() bool {
		status, _, _ := k.send(k.Admin, http.MethodGet, "/readyz", "", "")
		return status == http.StatusOK
	}}
	t.Cleanup(k.Stop)
	k.Start()
	return k
}

func startEtcd(t testing.TB) (url string) {
	url, peer, dir := "http://"+FreeAddress(t), "http://"+FreeAddress(t), t.TempDir()
	etcd := &process{t: t, dir: dir, stopSignal: os.Kill, isReady: answers(url + "/health"), args: []string{
		testenv.Need(t, "etcd"), "--data-dir=" + dir + "/data", "--unsafe-no-fsync",
		"--listen-client-urls=" + url, "--advertise-client-urls=" + url,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}}
	t.Cleanup(etcd.Stop)
	etcd.Start()
	return url
}

func newKey(t testing.TB) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

// Kubectl returns the output of a command, which must succeed.
func (k *Kubernetes) Kubectl(args ...string) string {
	k.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(k.kubectl, append([]string{"--kubeconfig=" + k.Kubeconfig}, args...)...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + k.dir}, &stderr
	out, err := cmd.Output()
	require.NoError(k.t, err, "%s\n%s%s", cmd, out, &stderr)
	return strings.TrimSpace(string(out))
}

// Send makes one request with a token, much quicker than kubectl.
func (k *Kubernetes) Send(token, method, path, contentType, body string) (status int, answer string) {
	k.t.Helper()
	status, answer, err := k.send(token, method, path, contentType, body)
	require.NoError(k.t, err)
	return status, answer
}

func (k *Kubernetes) send(token, method, path, contentType, body string) (status int, answer string, _ error) {
	if k.client == nil {
		authority, _ := os.ReadFile(k.CA) // the server writes it as it starts
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(authority) {
			return 0, "", fmt.Errorf("%s has no certificate yet", k.CA)
		}
		k.client = &http.Client{Timeout: startTimeout, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	}
	request, err := http.NewRequest(method, k.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {contentType}}
	response, err := k.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
