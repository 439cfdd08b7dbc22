package health

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// Status is a verdict. Its number is the exit status that Nagios expects.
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

// gravity puts Unknown above Warning: a script that tolerates warnings must not pass a host
// that could not be examined.
func (s Status) gravity() int { return [...]int{OK: 0, Warning: 1, Unknown: 2, Critical: 3}[s] }

// Finding is one thing that is wrong, or a note.
type Finding struct {
	Status Status `json:"status"`
	Check  Kind   `json:"check"`
	Device string `json:"device,omitempty"`
	// Port is a pointer since a switch has a port 0.
	Port    *int   `json:"port,omitempty"`
	Message string `json:"message"`
}

// Report is the verdict on a host, with the gravest findings first.
type Report struct {
	Status      Status    `json:"status"`
	Code        int       `json:"code"`
	Host        string    `json:"host"`
	Synthetic   bool      `json:"synthetic"`
	Time        time.Time `json:"time"`
	Window      float64   `json:"window_seconds"`
	ActivePorts *int      `json:"active_ports,omitempty"` // nil if nothing was read
	Findings    []Finding `json:"findings"`
}

// NoVerdict is the report of a check that could not be made.
func NoVerdict(why error) Report {
	finding := Finding{Status: Unknown, Check: Visibility, Message: text.Printable(why.Error())}
	host, _ := os.Hostname()
	return Report{
		Status: Unknown, Code: int(Unknown), Host: text.Printable(host), Time: time.Now(), Findings: []Finding{finding},
	}
}

// Note adds what went wrong after the verdict was made.
func (r *Report) Note(err error) {
	note := Finding{Status: OK, Check: Visibility, Message: text.Printable(err.Error())}
	if !slices.Contains(r.Findings, note) {
		r.Findings = append(r.Findings, note)
	}
}

// WriteJSON writes the report as one line.
func (r Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes the verdict and the gravest finding on the first line, which is all that some
// callers keep, and then a line for each finding.
func (r Report) WriteText(w io.Writer) error {
	var b bytes.Buffer
	host := r.Host
	if r.Synthetic {
		host += " (synthetic)"
	}
	ports := "no verdict"
	if r.ActivePorts != nil {
		ports = text.Plural(*r.ActivePorts, "active port")
	}
	fmt.Fprintf(&b, "RDMA %v: %s: %s", r.Status, host, ports)
	for _, status := range []Status{Critical, Unknown, Warning} {
		if n := r.count(status); n > 0 {
			fmt.Fprintf(&b, ", %d %s", n, strings.ToLower(status.String()))
		}
	}
	if r.Status != OK {
		b.WriteString("; " + r.Findings[0].Summary())
	}
	b.WriteByte('\n')
	for _, f := range r.Findings {
		fmt.Fprintln(&b, f)
	}
	// Nagios takes what follows a bar for performance data.
	_, err := w.Write(bytes.ReplaceAll(b.Bytes(), []byte("|"), []byte("%7C")))
	return err
}

func (r Report) count(status Status) (n int) {
	for _, f := range r.Findings {
		if f.Status == status {
			n++
		}
	}
	return n
}

func (f Finding) String() string {
	label := f.Status.String()
	if f.Status == OK {
		label = "note"
	}
	return fmt.Sprintf("%-8s %-10s %s", label, f.Check, f.Summary())
}

// Summary is the message, after the device or port that it is about.
func (f Finding) Summary() string {
	where := f.Device
	if f.Port != nil {
		where += fmt.Sprint("/", *f.Port)
	}
	return text.Join(": ", where, f.Message)
}
