package memory

import (
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
)

// condition is a [Condition] as it is stored.
type condition struct {
	Check    node.Check  `json:"check"`
	Device   string      `json:"device,omitempty"`
	Port     int         `json:"port"`
	Status   node.Status `json:"status"`
	Message  string      `json:"message"`
	Blame    node.Blame  `json:"blame,omitempty"`
	Action   string      `json:"action,omitempty"`
	Since    moment      `json:"since"`
	Last     moment      `json:"last"`
	Happened span        `json:"happened,omitzero"`
	Limits   uint32      `json:"limits,omitempty"`

	Private           bool `json:"-"`
	logged, forgotten bool
}

// Condition is one that has been found. Its Device is printable, and it has no Where.
type Condition struct {
	node.Condition
	// Last is when its evidence was last there.
	Last time.Time
	// Limits is a checksum of those by which it was found, or 0.
	Limits uint32
	// Private says that its message names a process or a job.
	Private bool
	// Logged says that this run has logged its beginning, and Forgotten that its past has been cleared.
	Logged, Forgotten bool
}

// IsSame reports whether two are about the same thing. One that 612f816 has stored has no blame.
func (c Condition) IsSame(other Condition) bool {
	return c.Check == other.Check && c.Device == other.Device && c.Port == other.Port &&
		(c.Blame == other.Blame || other.Blame == "" || c.Blame == "")
}

// Held returns the conditions of the last verdict.
func (m *Memory) Held() (all []Condition) {
	for _, c := range m.Conditions {
		all = append(all, Condition{
			Condition: node.Condition{
				Status: c.Status, Check: c.Check, Device: c.Device, Port: c.Port, Since: m.time(c.Since),
				Message: c.Message, Action: c.Action, Blame: c.Blame, From: m.time(c.Happened.From), To: m.time(c.Happened.To),
			},
			Last: m.time(c.Last), Limits: c.Limits, Private: c.Private, Logged: c.logged, Forgotten: c.forgotten,
		})
	}
	return all
}

// Hold replaces them. If they are news, a check beside the daemon must learn of them at once.
func (m *Memory) Hold(all []Condition, news bool) {
	m.Conditions, m.urgent = nil, m.urgent || news
	for _, c := range all {
		m.Conditions = append(m.Conditions, &condition{
			Check: c.Check, Device: c.Device, Port: c.Port, Status: c.Status, Message: c.Message, Blame: c.Blame,
			Action: c.Action, Since: m.moment(c.Since), Last: m.moment(c.Last),
			Happened: span{m.moment(c.From), m.moment(c.To)}, Limits: c.Limits, Private: c.Private, logged: c.Logged,
		})
	}
}
