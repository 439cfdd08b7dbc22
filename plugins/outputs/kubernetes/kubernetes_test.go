package kubernetes

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

func verdict(status node.Status) metric.Point {
	return metric.Point{Name: schema.Health, Fields: []metric.Field{schema.HealthStatus.Of(int64(status))}}
}

func finding(status node.Status, blame node.Blame, device, message string, more ...metric.Field) metric.Point {
	return metric.Point{
		Name:   schema.Finding,
		Tags:   []metric.Tag{{Key: "blame", Value: string(blame)}, {Key: "check", Value: "c"}, {Key: "device", Value: device}},
		Fields: append(more, schema.FindingStatus.Of(int64(status)), schema.FindingMessage.Of(message)),
	}
}

func TestConditionOfAPoll(t *testing.T) {
	ticket := []metric.Field{schema.FindingTicket.Of("to leaf07 swp5"), schema.FindingAction.Of("reseat it")}
	for want, points := range map[string][]metric.Point{
		"True RDMACritical ib1 c: is down [to leaf07 swp5] -> reseat it (and 1 more)": {
			finding(node.Critical, node.BlameLink, "ib1", "is down", ticket...),
			finding(node.Critical, node.BlameHost, "", "has too few ports"),
			finding(node.Warning, node.BlameLink, "ib0", "is slow"), verdict(node.Critical),
		},
		"True RDMACritical ib0 c: " + strings.Repeat("é", 254) + "... [to leaf07 swp5] -> reseat it": {
			finding(node.Critical, node.BlameLink, "ib0", strings.Repeat("é", 999), ticket...), verdict(node.Critical),
		},
		"Unknown RDMAUnknown c: sees nothing": {
			finding(node.Unknown, node.BlameHost, "", "sees nothing"), verdict(node.Unknown),
		},
		"False RDMADegraded ib0 c: is slow": {
			finding(node.Warning, node.BlameLink, "ib0", "is slow"), verdict(node.Warning),
		},
		"False RDMAHealthy no fault of this node was found": {
			finding(node.Warning, node.BlameJob, "ib0", "alice has QPs in ERR"),
			finding(node.Warning, node.BlameElsewhere, "ib0", "ran out of retries"), verdict(node.Warning),
		},
		"Unknown RDMAUnknown " + noVerdict.Message: {{Name: schema.Health}},
	} {
		c := conditionOf(points)
		assert.Equal(t, want, c.Status+" "+c.Reason+" "+c.Message)
	}
	assert.Equal(t, noVerdict, conditionOf(nil))
}

func TestWrongKeysAreNamed(t *testing.T) {
	for want, change := range map[string]func(*config){
		"condition: Ready is Kubernetes' own": func(c *config) { c.Condition = "Ready" },
		`condition: "" is not a name`:         func(c *config) { c.Condition = "" },
		`node: "a/../b" cannot be`:            func(c *config) { c.Node = "a/../b" },
		"url: not of the form":                func(c *config) { c.URL = "http://127.0.0.1:1" },
		"token_file: no such file":            func(c *config) { c.TokenFile = t.TempDir() + "/none" },
		"no certificate":                      func(c *config) { c.TLSCA = testenv.Save(t, "text") },
	} {
		var c config
		c.SetDefaults()
		change(&c)
		_, err := newOutput(c, slog.New(slog.DiscardHandler))
		assert.ErrorContains(t, err, want)
	}
}

// This only works out the address, and connects to nothing.
func TestThePodFillsInTheRest(t *testing.T) {
	c := config{Condition: "C"}
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBERNETES_SERVICE_PORT", "6443")
	t.Setenv("NODE_NAME", "")
	_, err := c.inPod()
	assert.ErrorContains(t, err, "url: missing")

	t.Setenv("KUBERNETES_SERVICE_HOST", "::1")
	_, err = c.inPod()
	assert.ErrorContains(t, err, "node: missing")

	t.Setenv("NODE_NAME", "gpu01")
	full, err := c.inPod()
	require.NoError(t, err)
	const dir = "/var/run/secrets/kubernetes.io/serviceaccount/"
	assert.Equal(t, config{"C", "gpu01", "https://[::1]:6443", dir + "token", dir + "ca.crt"}, full)
}

func TestARefusalShowsItsRemedyAndNoToken(t *testing.T) {
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "\x1b[2J", r.Header.Get("Authorization"))
	}))
	defer proxy.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})
	o, err := newOutput(config{
		Condition: "C", Node: "gpu01", URL: proxy.URL,
		TokenFile: testenv.Save(t, "\ufeffs3cret\r\n"), TLSCA: testenv.Save(t, string(authority)),
	}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	assert.ErrorContains(t, o.Check(t.Context()), "answered 403: %1B[2JBearer [redacted]; grant patch on nodes/status")
}
