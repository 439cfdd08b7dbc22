package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"time"

	"github.com/rdmastat/rdmastat/internal/counters/delta"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Report is what the ports did. Its figures are those of each whole port, whoever caused them.
type Report struct {
	Host      string   `json:"host"`
	Synthetic bool     `json:"synthetic"`
	Command   []string `json:"command,omitempty"`
	// Status is the command's, as a shell gives it.
	Status *int   `json:"exit_status,omitempty"`
	Job    string `json:"job,omitempty"`

	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Seconds holds whatever the wall clock did meanwhile, and is nil across a reboot.
	Seconds *float64 `json:"seconds,omitempty"`
	Polls   int      `json:"polls"`
	// HistoryPolls are the daemon's between the two of a prolog and an epilog. They tell only of the users.
	HistoryPolls int      `json:"history_polls,omitempty"`
	Devices      []Device `json:"devices"`
	Notes        []string `json:"notes,omitempty"`
}

func (r Report) hasSubject() bool { return len(r.Command) > 0 || r.Job != "" }

// jobUnwatched says that the only polls were a prolog's and an epilog's, when a job has no processes.
func (r Report) jobUnwatched() bool { return len(r.Command) == 0 && r.onlyTheEnds() }

func (r Report) onlyTheEnds() bool { return r.Polls == 2 && r.HistoryPolls == 0 }

// Device is the ports of one device, and who was seen on it.
type Device struct {
	Name string `json:"device"`
	Use  Use    `json:"use"`
	// Others are those that are not known to be the subject. MoreOthers says that some are left out.
	Others     []User   `json:"others"`
	MoreOthers bool     `json:"more_others,omitempty"`
	Ports      []Port   `json:"ports"`
	Notes      []string `json:"notes,omitempty"`
}

// Port is what one port did. What it does not count is nil.
type Port struct {
	// Number is nil for the counters of the whole device.
	Number *int `json:"port,omitempty"`
	// State is the last that was read.
	State node.PortState `json:"state,omitempty"`

	RxBytes   *Flow `json:"rx_bytes,omitempty"`
	TxBytes   *Flow `json:"tx_bytes,omitempty"`
	RxPackets *Flow `json:"rx_packets,omitempty"`
	TxPackets *Flow `json:"tx_packets,omitempty"`

	Errors     *Amount `json:"errors,omitempty"`
	Congestion *Amount `json:"congestion,omitempty"`
	Pauses     *Amount `json:"pauses,omitempty"`
	Flaps      *Amount `json:"flaps,omitempty"`
	// Counters are those behind these four that rose.
	Counters []Counter `json:"counters"`
	Slowdown
	Notes []string `json:"notes,omitempty"`
}

// Amount is by how much something rose, and has one of its fields. A lower bound has a key of its
// own, so that no script takes it for the total.
type Amount struct {
	Total   *int64 `json:"total,omitempty"`
	AtLeast *int64 `json:"at_least,omitempty"`
}

func newAmount(value int64, exact bool) Amount {
	if exact {
		return Amount{Total: &value}
	}
	return Amount{AtLeast: &value}
}

func (a Amount) exact() bool { return a.Total != nil }

func (a Amount) value() int64 { return *cmp.Or(a.Total, a.AtLeast) }

// plus takes nil for nothing so far.
func (a *Amount) plus(b Amount) *Amount {
	if a == nil {
		return &b
	}
	sum := delta.Add(a.value(), b.value())
	return new(newAmount(sum, a.exact() && b.exact() && sum < math.MaxInt64))
}

// Counter is the delta of one counter.
type Counter struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	Amount
}

// Flow is an amount of traffic. Only a total has rates.
type Flow struct {
	Amount
	Mean *float64 `json:"mean_per_second,omitempty"`
	// Peak is the highest mean over PeakSeconds.
	Peak        *float64 `json:"peak_per_second,omitempty"`
	PeakSeconds float64  `json:"peak_period_seconds,omitempty"`
}

func newFlow(amount *Amount, seconds *float64, p *peak) *Flow {
	if amount == nil {
		return nil
	}
	f := &Flow{Amount: *amount}
	if !amount.exact() || seconds == nil || *seconds == 0 {
		return f
	}
	f.Mean = new(float64(amount.value()) / *seconds)
	if rate, period, known := p.rate(); known {
		// The mean can be the higher where polls were missed, and the true peak is never below it.
		f.Peak, f.PeakSeconds = new(max(rate, *f.Mean)), period.Seconds()
	}
	return f
}

// JSON returns the report as one line.
func (r Report) JSON() ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r)
	return b.Bytes(), err
}
