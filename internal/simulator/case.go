package simulator

import (
	"bytes"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/incident"
)

// Demo is a cable that dies under a job of 64 nodes.
func Demo() *Cluster {
	end := time.Date(2026, 12, 30, 2, 30, 0, 0, time.Local)
	return New(Options{Seed: demoSeed, Nodes: 64, Cause: DyingCable, End: end})
}

// demoSeed gives a log, and a node that is missing.
const demoSeed = 1112

// Case is what "rdmastat why" would gather.
func (c *Cluster) Case() incident.Case {
	var log joblog.Log
	_ = log.Read(bytes.NewReader(c.Log)) // it is in memory
	gathered := incident.Case{Missing: c.Missing, Listed: true, Job: c.Job, Log: log.Entries}
	for h, skew := range c.Histories {
		gathered.Nodes = append(gathered.Nodes, incident.NewNode(h.Host, h, skew))
	}
	return gathered
}

// IsRight reports whether an answer has the planted cause first. Where that is not a link's or a node's fault,
// it must name nobody.
func (c *Cluster) IsRight(r *incident.Report) bool {
	if len(r.Suspects) == 0 {
		return c.Cause == KilledRank || c.Cause == Nothing
	}
	switch first := r.Suspects[0]; c.Cause {
	case KilledRank, Nothing:
		return false
	case Xid, DeadHost:
		return r.Answer == incident.Host && first.Host == c.Culprit.Host
	case DeadLeaf:
		return r.Answer == incident.Shared && r.Switch == c.Culprit.Switch
	default:
		return r.Answer == incident.Link && first.Host == c.Culprit.Host && first.Device == c.Culprit.Device
	}
}
