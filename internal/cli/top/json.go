package top

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/metric"
)

// PrintJSON is like [Print], with one line of JSON for each table.
func PrintJSON(ctx context.Context, w io.Writer, src Source, count int) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return src.each(ctx, count, func(f *frame) error { return encoder.Encode(f.json(src.Synthetic)) })
}

// In these types, what is not known is nil or empty, and is left out.

type frameJSON struct {
	Host      string         `json:"host"`
	Synthetic bool           `json:"synthetic"`
	Time      time.Time      `json:"time"`
	Status    node.Status    `json:"status"`
	Findings  []node.Finding `json:"findings"`
	Ports     []portJSON     `json:"ports"`
	Owners    []ownerJSON    `json:"owners"`
	Problems  []string       `json:"problems,omitempty"`
}

type portJSON struct {
	Device    string         `json:"device"`
	Port      *int           `json:"port,omitempty"`
	Up        bool           `json:"up"`
	Netdev    string         `json:"netdev,omitempty"`
	Role      node.PortRole  `json:"role,omitempty"`
	State     node.PortState `json:"state,omitempty"`
	PhysState node.PhysState `json:"phys_state,omitempty"`
	Rate      float64        `json:"rate_bits_per_second,omitempty"`

	RxBytes     *float64 `json:"rx_bytes_per_second,omitempty"`
	TxBytes     *float64 `json:"tx_bytes_per_second,omitempty"`
	RxPeak      *float64 `json:"rx_peak_bytes_per_second,omitempty"`
	TxPeak      *float64 `json:"tx_peak_bytes_per_second,omitempty"`
	RxPackets   *float64 `json:"rx_packets_per_second,omitempty"`
	TxPackets   *float64 `json:"tx_packets_per_second,omitempty"`
	Errors      *float64 `json:"errors_per_second,omitempty"`
	Congestion  *float64 `json:"congestion_per_second,omitempty"`
	Wait        *float64 `json:"tx_wait_ticks_per_second,omitempty"`
	PauseFrames *float64 `json:"pause_frames_per_second,omitempty"`

	PausedByPeer *float64    `json:"paused_by_peer_share,omitempty"`
	PausingPeer  *float64    `json:"pausing_peer_share,omitempty"`
	Siblings     float64     `json:"far_below_siblings_bytes_per_second,omitempty"`
	Saturated    []string    `json:"saturated,omitempty"`
	Where        *node.Where `json:"where,omitempty"`
}

type ownerJSON struct {
	Device       string         `json:"device"`
	Type         node.OwnerKind `json:"type"`
	Command      string         `json:"command,omitempty"`
	PID          int            `json:"pid,omitempty"`
	User         string         `json:"user,omitempty"`
	Job          string         `json:"job,omitempty"`
	Pod          string         `json:"pod,omitempty"`
	PodNamespace string         `json:"pod_namespace,omitempty"`

	Bytes      *float64 `json:"bytes_per_second,omitempty"`
	Packets    *float64 `json:"packets_per_second,omitempty"`
	UpperBound bool     `json:"upper_bound,omitempty"`

	QueuePairs       *int64 `json:"qp,omitempty"`
	FailedQueuePairs *int64 `json:"qp_err,omitempty"`
	CompletionQueues *int64 `json:"cq,omitempty"`
	MemoryRegions    *int64 `json:"mr,omitempty"`
	MemoryBytes      *int64 `json:"mr_bytes,omitempty"`
}

func (f *frame) json(synthetic bool) frameJSON {
	j := frameJSON{
		Host: text.Printable(f.Host), Synthetic: synthetic, Time: f.Time, Status: f.Verdict.Status,
		Findings: append([]node.Finding{}, f.Verdict.Findings...), Problems: f.problems(),
		Ports: []portJSON{}, Owners: []ownerJSON{},
	}
	for _, p := range f.ports {
		j.Ports = append(j.Ports, p.json())
	}
	for _, d := range f.Devices {
		for _, o := range deviceOwners(d) {
			j.Owners = append(j.Owners, o.json(d.Name))
		}
	}
	return j
}

func (p *port) json() portJSON {
	sum := func(is symptom) *float64 {
		perSecond, _ := p.sum(is)
		return unlessNaN(perSecond)
	}
	j := portJSON{
		Device: text.Printable(p.Device.Name), Up: p.Device.Answered && !p.Device.Failing,
		Netdev: text.Printable(p.Netdev), Role: p.Role, State: p.State, PhysState: p.PhysState, Rate: p.Rate,
		RxBytes: unlessNaN(p.rate(metric.BytesIn)), TxBytes: unlessNaN(p.rate(metric.BytesOut)),
		RxPeak: ifKnown(p.Gauge(metric.PeakBytesIn)), TxPeak: ifKnown(p.Gauge(metric.PeakBytesOut)),
		RxPackets: unlessNaN(p.rate(metric.PacketsIn)), TxPackets: unlessNaN(p.rate(metric.PacketsOut)),
		Errors: sum(isError), Congestion: sum(isCongestion), Wait: sum(isWait), PauseFrames: sum(isPauseFrame),
		PausedByPeer: unlessNaN(p.pausedShare(metric.PeerPauseTime)),
		PausingPeer:  unlessNaN(p.pausedShare(metric.OwnPauseTime)),
		Saturated:    p.Saturated(), Where: p.Where,
	}
	if p.Number != node.NoPort {
		j.Port = &p.Number
	}
	if p.low != nil {
		j.Siblings = p.low.siblings
	}
	return j
}

func (o *owner) json(device string) ownerJSON {
	return ownerJSON{
		Device: text.Printable(device), Type: o.Kind, Command: text.Printable(o.Name), PID: o.PID,
		User: text.Printable(o.User), Job: text.Printable(o.Job),
		Pod: text.Printable(o.Pod), PodNamespace: text.Printable(o.PodNamespace),
		Bytes: unlessNaN(orNaN(o.bits) / 8), Packets: ifKnown(o.packets), UpperBound: o.bound,
		QueuePairs: ifKnown(o.QueuePairs), FailedQueuePairs: ifKnown(o.FailedQueuePairs),
		CompletionQueues: ifKnown(o.CompletionQueues),
		MemoryRegions:    ifKnown(o.MemoryRegions), MemoryBytes: ifKnown(o.MemoryBytes),
	}
}

func ifKnown[T any](v node.Optional[T]) *T {
	if !v.Known {
		return nil
	}
	return &v.Value
}

func unlessNaN(v float64) *float64 {
	if math.IsNaN(v) {
		return nil
	}
	return &v
}
