package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/plugins/outputs"
	"github.com/rdmastat/rdmastat/plugins/outputs/internal/credentials"
)

const (
	requestTimeout = 10 * time.Second
	// maxReply is above the 3 MiB that an API server takes for one object.
	maxReply = 4 << 20
)

// nodeStatus is all that we send and read of a Node.
type nodeStatus struct {
	Status struct {
		Conditions []condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// api is the status of one node on the API server.
type api struct {
	config
	log *slog.Logger
}

// read returns our condition as the node has it, or the zero one. An empty dry run shows the node,
// so the right to patch is the only one needed.
func (a api) read(ctx context.Context) (condition, error) {
	reply, err := a.patch(ctx, dryRun)
	if err != nil {
		return condition{}, err
	}
	var n nodeStatus
	if err := json.Unmarshal(reply, &n); err != nil {
		return condition{}, fmt.Errorf("%s does not answer as an API server: %w", a.URL, err)
	}
	for _, c := range n.Status.Conditions {
		if c.Type == a.Condition {
			return c, nil
		}
	}
	return condition{}, nil
}

// The queries of a patch.
const (
	forReal = "fieldManager=rdmastat"
	dryRun  = forReal + "&dryRun=All"
)

// patch sets some conditions, and returns the node. Its errors are [*outputs.UnavailableError]
// where the server has answered.
func (a api) patch(ctx context.Context, query string, conditions ...condition) ([]byte, error) {
	client, token, err := a.connect()
	if err != nil {
		return nil, err
	}
	var change nodeStatus
	change.Status.Conditions = conditions
	body, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	target := strings.TrimRight(a.URL, "/") + "/api/v1/nodes/" + a.Node + "/status?" + query
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		// This merges the conditions by their type. A JSON merge patch would replace them all, and so delete Ready.
		"Content-Type":  {"application/strategic-merge-patch+json"},
		"Authorization": {"Bearer " + token},
		"Accept":        {"application/json"},
		"User-Agent":    {"rdmastat"},
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response, bytes.ReplaceAll(reply, []byte(token), []byte("[redacted]")))
	}
	return reply, err
}

// connect reads the credentials anew, since the kubelet replaces them. Requests are minutes apart,
// so no connection is kept: thousands of idle ones would only burden the server.
func (a api) connect() (client *http.Client, token string, err error) {
	if token, err = credentials.ReadSecret("token", a.TokenFile); err != nil {
		return nil, "", err
	}
	trust, err := credentials.LoadTLS(a.TLSCA, "", "", a.log)
	if err != nil {
		return nil, "", err
	}
	return &http.Client{
		Timeout: requestTimeout,
		Transport: &http.Transport{
			TLSClientConfig: trust, TLSHandshakeTimeout: requestTimeout, DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, token, nil
}

var remedies = map[int]string{
	http.StatusUnauthorized:        "give the pod its service account's token",
	http.StatusForbidden:           "grant patch on nodes/status, and apply the manifest in the namespace that it names",
	http.StatusNotFound:            "set node, or NODE_NAME, to this node's name",
	http.StatusUnprocessableEntity: "make node and condition agree with the admission policy",
}

func refusal(response *http.Response, reply []byte) error {
	var status struct{ Message string }
	_ = json.Unmarshal(reply, &status) // a proxy may answer in plain text
	why := text.Printable(text.Cut(cmp.Or(status.Message, strings.TrimSpace(string(reply))), maxPart))
	err := errors.New(text.Join(": ", fmt.Sprint("the API server answered ", response.StatusCode), why))
	if remedy, ok := remedies[response.StatusCode]; ok {
		err = &outputs.RemedyError{Err: err, Remedy: remedy}
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return &outputs.UnavailableError{Err: err, RetryAfter: time.Duration(seconds) * time.Second}
}
