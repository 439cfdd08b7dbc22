// Package incident turns the histories of many nodes into one answer: was it the network, and where?
// It does no I/O. docs/reference/why.md has its rules.
package incident

import (
	"slices"
	"time"

	"github.com/rdmastat/rdmastat/internal/history/view"
	"github.com/rdmastat/rdmastat/internal/host/joblog"
	"github.com/rdmastat/rdmastat/internal/host/text"
	"github.com/rdmastat/rdmastat/internal/node"
)

// Case is all that has been gathered.
type Case struct {
	Nodes   []*Node
	Missing []Missing
	// Listed says that the user or Slurm has named all nodes, so that none can be missing unnoticed.
	Listed bool
	Job    Job
	// Log has the entries of the job's logs.
	Log []joblog.Entry
	// Zone is that of times in sentences, and the first guess for a log's times that have none.
	Zone *time.Location
}

// Job is what is known of the job beforehand. It may be empty.
type Job struct {
	ID string
	// State is Slurm's, such as NODE_FAIL. If there is one, the Case has the job's nodes and no others.
	State string
}

func (j Job) failed() bool {
	return slices.Contains([]string{"FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "REQUEUED"}, j.State)
}

// Missing is a node that gave no history.
type Missing struct {
	Host, Reason string
	// Silent says that it may be down. Otherwise it is known to be up, or could not be asked.
	Silent bool
}

// Answer says where the fault is.
type Answer string

// The answers.
const (
	Link    Answer = "link"
	Host    Answer = "host"
	Shared  Answer = "shared"
	None    Answer = "none"
	Unknown Answer = "unknown"
)

// Report is what "rdmastat why -json" prints. Its text is printable.
type Report struct {
	Answer  Answer `json:"answer"`
	Summary string `json:"summary"`
	// Switch or Rail is what the suspects of a [Shared] answer have in common, if anything.
	Switch string `json:"switch,omitempty"`
	Rail   string `json:"rail,omitempty"`

	Job   string    `json:"job,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Nodes counts those that gave a history.
	Nodes int `json:"nodes"`

	// Suspects has the likeliest first.
	Suspects []Party `json:"suspects"`
	// Victims lost their peers, and have no fault of their own.
	Victims []Party `json:"victims"`
	// Others have a fault that does not explain what happened.
	Others   []Party  `json:"others"`
	Timeline []Moment `json:"timeline"`
	// TimelineOmitted counts the moments that were left out, as the farthest from the incident.
	TimelineOmitted int `json:"timeline_omitted,omitempty"`

	Missing []string `json:"missing"`
	// Unseen has a sentence for each thing that was out of sight, and on which nodes.
	Unseen []string `json:"unseen"`
}

// Party is a port, a device or a host.
type Party struct {
	Host     string      `json:"host"`
	Device   string      `json:"device,omitempty"`
	Port     *int        `json:"port,omitempty"`
	Where    *node.Where `json:"where,omitempty"`
	Evidence []string    `json:"evidence"`
	// Action is the next step, for a suspect.
	Action string `json:"action,omitempty"`
}

// Name is "gpu017 mlx5_3/1", or as much of that as there is.
func (p Party) Name() string {
	return text.Join(" ", p.Host, node.Event{Device: p.Device, Port: p.Port}.Place())
}

// Moment is an event on one node, or events of one sort on several at about the same time. Host is then a list.
type Moment struct {
	Host string `json:"host,omitempty"`
	node.Event
	// Events is how many it stands for, if more than one.
	Events int `json:"events,omitempty"`
}

// The kinds that only a Moment has.
const (
	TrafficStopped node.EventKind = "traffic_stopped"
	LogLine        node.EventKind = "log"
)

// inquiry is a Case being worked on.
type inquiry struct {
	Case
	// window is that of most nodes.
	window  view.Span
	rails   map[string][]*port
	railUse map[teamRail]railUse
	// teams are the nodes by the job that held them longest.
	teams map[string][]*Node
	stops map[string][]time.Time
	lines []line
	// began has when the traffic of each team began, on most of its nodes.
	began map[string]time.Time
	// largest is the team with the most nodes.
	largest string
	// anyWork says that some node moved RDMA traffic.
	anyWork bool
	// logged says that the log tells of the job's failure.
	logged bool
	// gaveUpFirst says that it has a watchdog before any exhausted retry.
	gaveUpFirst bool

	signs, victims []sign
	// exhausted has the first port of each rail to run out of retries in each minute.
	exhausted []sign
	// died has the teams whose job failed or hung, and left tells of a rank that went first.
	died map[string]bool
	left []departure
	// doubts are signs of the network that lead to no place.
	doubts []string
}

// Explain answers a Case. It takes over the Case's nodes.
func Explain(c Case) *Report {
	q := &inquiry{Case: c, died: map[string]bool{}, stops: map[string][]time.Time{}}
	q.arrange()
	q.readLog()
	q.findExhausted()
	for _, n := range q.Nodes {
		q.ownFaults(n)
	}
	q.logFaults()
	q.unanswered()
	q.quietEnd()
	q.slowPorts()
	q.idleNodes()
	q.oddOnes()
	q.lossyPorts()
	return q.report()
}

func (q *inquiry) clock(t time.Time) string { return t.In(q.Zone).Format(time.TimeOnly) }
