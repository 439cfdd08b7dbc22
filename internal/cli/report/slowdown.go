package report

import (
	"fmt"

	"github.com/rdmastat/rdmastat/internal/cli/rail"
)

// This file finds what slows a job without any error: a rail that it hardly uses, and time paused.

// notablePause is the least share of the time that gets a remark. Any busy RoCE port pauses a little.
const notablePause = 0.01

// Slowdown is the part of a [Port] that tells of these.
type Slowdown struct {
	// The shares of the time, on the priority that was paused most. They are nil unless they are exact.
	PausedByPeer *float64 `json:"paused_by_peer_share,omitempty"`
	PausingPeer  *float64 `json:"pausing_peer_share,omitempty"`
	// Siblings is set on a port that carried far less than they did. It is their median, both ways together.
	Siblings float64 `json:"far_below_siblings_bytes_per_second,omitempty"`

	kind rail.Kind
}

func (t *portTally) slowdown(polls int, seconds *float64) Slowdown {
	return Slowdown{
		PausedByPeer: t.pausedShare(pausedByPeer, polls, seconds), PausingPeer: t.pausedShare(pausingPeer, polls, seconds),
		kind: t.railKind,
	}
}

// pausedShare does not add up priorities, which can be paused at the same time.
func (t *portTally) pausedShare(k kind, polls int, seconds *float64) (most *float64) {
	if seconds == nil || *seconds == 0 {
		return nil
	}
	for _, c := range t.counters {
		if c.last.Kind != k {
			continue
		}
		if !c.amount(polls).exact() {
			return nil
		}
		if share := min(float64(c.counted)/1e6 / *seconds, 1); most == nil || share > *most {
			most = &share
		}
	}
	return most
}

// bytesPerSecond is the mean of both directions together.
func (p Port) bytesPerSecond() (mean float64, known bool) {
	if p.RxBytes == nil || p.TxBytes == nil || p.RxBytes.Mean == nil || p.TxBytes.Mean == nil {
		return 0, false
	}
	return *p.RxBytes.Mean + *p.TxBytes.Mean, true
}

func markLowRails(devices []Device) {
	loads := map[*Port]rail.Load{}
	for _, d := range devices {
		for i, p := range d.Ports {
			if mean, known := p.bytesPerSecond(); known {
				loads[&d.Ports[i]] = rail.Load{Kind: p.kind, BytesPerSecond: mean}
			}
		}
	}
	for p, median := range rail.Low(loads) {
		p.Siblings = median
	}
}

func (p Port) slowdownRemarks() (remarks []string) {
	if mean, known := p.bytesPerSecond(); known && p.Siblings > 0 {
		remarks = append(remarks, fmt.Sprintf("carried %s, far less than the %s of its siblings (rx and tx together)",
			scaled(8*mean, "b/s"), scaled(8*p.Siblings, "b/s")))
	}
	paused := func(words string, share *float64) {
		if share != nil && *share >= notablePause {
			remarks = append(remarks, fmt.Sprintf("%s for %.0f%% of the time", words, 100**share))
		}
	}
	paused("was paused by its switch", p.PausedByPeer)
	paused("paused its switch", p.PausingPeer)
	return remarks
}
