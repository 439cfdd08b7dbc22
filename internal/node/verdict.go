package node

import (
	"fmt"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// Status is how healthy something is. Its number is the exit status that Nagios expects.
type Status int

// The statuses. A finding with OK is a note.
const (
	OK Status = iota
	Warning
	Critical
	Unknown
)

func (s Status) String() string { return [...]string{"OK", "WARNING", "CRITICAL", "UNKNOWN"}[s] }

// MarshalText implements [encoding.TextMarshaler].
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Status) UnmarshalText(name []byte) error {
	for *s = OK; *s <= Unknown; *s++ {
		if s.String() == string(name) {
			return nil
		}
	}
	return fmt.Errorf("unknown status %.32q", name)
}

// Severity puts Unknown above Warning: a script that tolerates warnings must not pass a host
// that could not be examined.
func (s Status) Severity() int { return [...]int{OK: 0, Warning: 1, Unknown: 2, Critical: 3}[s] }

// Check names a rule.
type Check string

// Blame says whose fault a finding is. Only the first two can be [Critical].
type Blame string

// The blames.
const (
	BlameLink      Blame = "link"      // this port, its cable or its switch port
	BlameHost      Blame = "host"      // the card, the bus or the settings
	BlameElsewhere Blame = "elsewhere" // a peer or the path
	BlameJob       Blame = "job"
)

// Finding is one thing that is wrong, or a note. Its text is printable.
type Finding struct {
	Status Status `json:"status"`
	Check  Check  `json:"check"`
	Device string `json:"device,omitempty"`
	// Port is a pointer since a switch has a port 0.
	Port    *int   `json:"port,omitempty"`
	Message string `json:"message"`
	Blame   Blame  `json:"blame"`
	// Action is the next step, in a few words.
	Action string `json:"action,omitempty"`
	// It happened after From, and no later than To. What was so at the first look has no From.
	From  time.Time `json:"from,omitzero"`
	To    time.Time `json:"to,omitzero"`
	Where *Where    `json:"where,omitempty"`
}

func (f Finding) String() string {
	label := f.Status.String()
	if f.Status == OK {
		label = "note"
	}
	return fmt.Sprintf("%-8s %-10s %s", label, f.Check, f.Summary())
}

// Ticket is where to go, in brackets, to follow the message. It is "" for a note, or where nothing is known.
func (f Finding) Ticket() string {
	if brief := f.Where.Brief(); brief != "" && f.Status != OK {
		return "[" + brief + "]"
	}
	return ""
}

// Place is "mlx5_0/1", the bare device, or "" for the host.
func (f Finding) Place() string { return Event{Device: f.Device, Port: f.Port}.Place() }

// Summary is the message, after the device or port that it is about.
func (f Finding) Summary() string { return text.Join(": ", f.Place(), f.Message) }

// Verdict is how healthy a host is.
type Verdict struct {
	Status      Status
	ActivePorts int
	// Watched is the time since the first poll that this process judged.
	Watched time.Duration
	// Findings has the worst first.
	Findings []Finding
	// Conditions join the findings of one check on one port, device or host.
	Conditions []Condition
	// Ignored names the devices that were not judged.
	Ignored []string
	// Waiting says that a device is held up by a lock, so that a later poll may tell more.
	Waiting bool
	// Unsaved says that a restart would lose the memory.
	Unsaved bool
}

// Condition is something that has been wrong for some time.
type Condition struct {
	Status Status
	Check  Check
	// Device is spelt as the host spells it, if it is still there.
	Device string
	Port   int // or NoPort
	Since  time.Time
	// The rest is as in its worst [Finding].
	Message, Action string
	Blame           Blame
	From, To        time.Time
	Where           *Where
}
