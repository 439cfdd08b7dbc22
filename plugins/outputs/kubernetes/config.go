package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

// config is the [[outputs.kubernetes]] table.
type config struct {
	Condition string `toml:"condition"`
	Node      string `toml:"node"`
	URL       string `toml:"url"`
	TokenFile string `toml:"token_file"`
	TLSCA     string `toml:"tls_ca"`
}

// SetDefaults sets the defaults.
func (c *config) SetDefaults() { c.Condition = "RDMAUnhealthy" }

// builtIn are the conditions for which Kubernetes taints a node, or evicts its pods.
var builtIn = []string{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}

func (c *config) check() error { return errors.Join(c.checkCondition(), c.checkNode(), c.checkURL()) }

func (c *config) checkCondition() error {
	if slices.Contains(builtIn, c.Condition) {
		return fmt.Errorf("condition: %s is Kubernetes' own; choose another name", c.Condition)
	}
	if ok, _ := regexp.MatchString(`^[A-Za-z][\w./-]{0,315}$`, c.Condition); !ok {
		return fmt.Errorf(`condition: %.64q is not a name such as "RDMAUnhealthy"`, c.Condition)
	}
	return nil
}

func (c *config) checkNode() error {
	if ok, _ := regexp.MatchString(`^([a-z0-9][a-z0-9.-]{0,252})?$`, c.Node); !ok {
		return fmt.Errorf(`node: %.64q cannot be a node's name; write it as "kubectl get nodes" does`, c.Node)
	}
	return nil
}

func (c *config) checkURL() error {
	u, err := url.Parse(c.URL)
	if c.URL != "" && (err != nil || u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(c.URL, "@?#")) {
		// The value stays out of the message, as it may hold a password.
		return errors.New(`url: not of the form "https://HOST:6443"`)
	}
	return nil
}

// inPod fills in what the table leaves to the pod. A file is valid without that, wherever it is tested.
func (c *config) inPod() (config, error) {
	full := *c
	full.Node = cmp.Or(c.Node, os.Getenv("NODE_NAME"))
	full.TokenFile, full.TLSCA = cmp.Or(c.TokenFile, serviceAccount+"token"), cmp.Or(c.TLSCA, serviceAccount+"ca.crt")
	if host := os.Getenv("KUBERNETES_SERVICE_HOST"); c.URL == "" && host != "" {
		full.URL = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
	}
	switch {
	case full.URL == "":
		return full, errors.New("url: missing, and this is no pod; name the API server")
	case full.Node == "":
		return full, errors.New("node: missing; name it, or set NODE_NAME from the pod's spec.nodeName")
	}
	return full, full.check()
}
