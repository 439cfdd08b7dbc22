package kubernetes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/schema"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// maxPart bounds the message of a finding and its ticket, since every watcher of the nodes is sent them.
const maxPart = 512

// condition is Kubernetes' NodeCondition.
type condition struct {
	Type       string    `json:"type"`
	Status     string    `json:"status"`
	Reason     string    `json:"reason"`
	Message    string    `json:"message"`
	Heartbeat  time.Time `json:"lastHeartbeatTime"`
	Transition time.Time `json:"lastTransitionTime"`
}

// conditionOf gives the status, the reason and the message of a poll.
func conditionOf(points []metric.Point) condition {
	i := slices.IndexFunc(points, func(p metric.Point) bool { return p.Name == schema.Health && p.Tag("device") == "" })
	if i < 0 {
		return noVerdict
	}
	verdict, known := statusOf(points[i])
	if !known {
		return noVerdict
	}
	findings := describeAll(points, verdict)
	switch {
	case verdict == node.Critical:
		return condition{Status: "True", Reason: "RDMACritical", Message: findings}
	case verdict == node.Unknown:
		return condition{Status: "Unknown", Reason: "RDMAUnknown", Message: findings}
	case findings != "":
		return condition{Status: "False", Reason: "RDMADegraded", Message: findings}
	}
	return condition{Status: "False", Reason: "RDMAHealthy", Message: "no fault of this node was found"}
}

var noVerdict = condition{
	Status: "Unknown", Reason: "RDMAUnknown",
	Message: "there is no verdict: health is turned off, or this output's filters drop rdma_health",
}

func statusOf(p metric.Point) (status node.Status, known bool) {
	field, known := p.Field(schema.HealthStatus.Key())
	return node.Status(field.Int()), known
}

// describeAll spells the first finding behind a verdict, and counts the others. It leaves out what
// is not this node's fault, which may also name a user.
func describeAll(points []metric.Point, verdict node.Status) string {
	var first string
	count := 0
	for _, p := range points {
		if p.Name != schema.Finding {
			continue
		}
		blame := node.Blame(p.Tag("blame"))
		if status, _ := statusOf(p); status != verdict || blame == node.BlameElsewhere || blame == node.BlameJob {
			continue
		}
		if count++; count == 1 {
			first = describe(p)
		}
	}
	if count > 1 {
		return fmt.Sprintf("%s (and %d more)", first, count-1)
	}
	return first
}

// describe spells a finding as check does.
func describe(p metric.Point) string {
	field := func(f metric.TextField) string {
		value, _ := p.Field(f.Key())
		return text.Cut(value.Text(), maxPart)
	}
	place, ticket := text.Join("/", p.Tag("device"), p.Tag("port")), field(schema.FindingTicket)
	if ticket != "" {
		ticket = "[" + ticket + "]"
	}
	about := strings.TrimSpace(place + " " + p.Tag("check"))
	return text.Join(" -> ", text.Join(" ", about+":", field(schema.FindingMessage), ticket), field(schema.FindingAction))
}
