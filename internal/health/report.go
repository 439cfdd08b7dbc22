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
	"github.com/rdmastat/rdmastat/internal/node"
)

// Report is the verdict on a host, with the worst findings first.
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

// NewReport puts the verdict of a frame as check gives it.
func NewReport(f *node.Frame) Report {
	v := f.Verdict
	return Report{
		Status: v.Status, Code: int(v.Status), Host: text.Printable(f.Host), Time: f.Time,
		Window: v.Watched.Round(time.Millisecond).Seconds(), ActivePorts: new(v.ActivePorts),
		Findings: slices.Clip(v.Findings),
	}
}

// NoVerdict is the report of a check that could not be made.
func NoVerdict(why error) Report {
	finding := Finding{Status: Unknown, Check: Visibility, Blame: node.BlameHost, Message: text.Printable(why.Error())}
	host, _ := os.Hostname()
	return Report{
		Status: Unknown, Code: int(Unknown), Host: text.Printable(host), Time: time.Now(), Findings: []Finding{finding},
	}
}

// Note adds what went wrong after the verdict was made.
func (r *Report) Note(err error) {
	note := Finding{Status: OK, Check: Visibility, Blame: node.BlameHost, Message: text.Printable(err.Error())}
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Message == note.Message }) {
		r.Findings = append(r.Findings, note)
	}
}

// WriteJSON writes the report as one line.
func (r Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes the verdict and the worst finding on the first line, which is all that some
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
		b.WriteString("; " + text.Join(" ", r.Findings[0].Summary(), r.Findings[0].Ticket()))
	}
	b.WriteByte('\n')
	for _, f := range r.Findings {
		fmt.Fprintln(&b, text.Join(" -> ", text.Join(" ", f.String(), f.Ticket()), f.Action))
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
