package report

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

const (
	uncounted = "-"
	unknown   = "?"
)

// Text returns the report for a person: a table with two lines for each port, and then what needs words.
func (r Report) Text() []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "%s\n\n", text.Printable(r.heading()))
	var remarks []string
	if len(r.Devices) > 0 {
		r.writeTable(&b)
		b.WriteByte('\n')
	}
	for _, d := range r.Devices {
		remarks = append(remarks, r.remarks(d)...)
	}
	for _, line := range slices.Concat(remarks, r.Notes, r.caveats()) {
		fmt.Fprintln(&b, text.Printable(line))
	}
	return b.Bytes()
}

func (r Report) heading() string {
	const longest = 60
	host, command, job, took := r.Host, strings.Join(r.Command, " "), "", "for an unknown time"
	if r.Synthetic {
		host += " (synthetic)"
	}
	if runes := []rune(command); len(runes) > longest {
		command = string(runes[:longest]) + "..."
	}
	if command != "" {
		command = "'" + command + "'"
	}
	if r.Job != "" {
		job = "job " + r.Job
	}
	if r.Seconds != nil {
		took = time.Duration(*r.Seconds * float64(time.Second)).Round(10 * time.Millisecond).String()
	}
	return "RDMA report on " + text.Join(", ", host, command, job, took)
}

func (r Report) writeTable(b *bytes.Buffer) {
	var table bytes.Buffer
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(w, strings.Join(cells, "\t")+"\t") }
	row("PORT", "USE", "", "BYTES", "PACKETS", "MEAN", "PEAK", "ERRORS", "CONGESTION", "PAUSES", "FLAPS")
	for _, d := range r.Devices {
		use := strings.ReplaceAll(string(d.Use), "_", " ")
		if !r.hasSubject() {
			use = uncounted
		}
		if len(d.Ports) == 0 {
			row(slices.Concat([]string{text.Printable(d.Name), use, ""}, slices.Repeat([]string{unknown}, 8))...)
		}
		for _, p := range d.Ports {
			events := []string{p.Errors.text(number), p.Congestion.text(number), p.Pauses.text(number), p.Flaps.text(number)}
			row(slices.Concat([]string{text.Printable(d.portName(p)), use, "rx"}, flowCells(p.RxBytes, p.RxPackets), events)...)
			row(slices.Concat([]string{"", "", "tx"}, flowCells(p.TxBytes, p.TxPackets), make([]string, len(events)))...)
		}
	}
	w.Flush()
	for line := range strings.Lines(table.String()) {
		fmt.Fprintln(b, strings.TrimRight(line, " \n"))
	}
}

func (d Device) portName(p Port) string {
	if p.Number == nil {
		return d.Name
	}
	return fmt.Sprint(d.Name, "/", *p.Number)
}

// flowCells gives the rates in packets where a port counts no bytes.
func flowCells(bytes, packets *Flow) []string {
	cells := []string{uncounted, uncounted, uncounted, uncounted}
	if packets != nil {
		cells[1] = packets.text(number)
		cells[2], cells[3] = packets.rates(1, "p/s")
	}
	if bytes != nil {
		cells[0] = bytes.text(func(n int64) string { return scaled(float64(n), "B") })
		cells[2], cells[3] = bytes.rates(8, "b/s")
	}
	return cells
}

func (f *Flow) rates(factor float64, unit string) (mean, peak string) {
	if f.Mean == nil {
		return unknown, unknown
	}
	if f.Peak == nil {
		return scaled(*f.Mean*factor, unit), uncounted
	}
	return scaled(*f.Mean*factor, unit), scaled(*f.Peak*factor, unit)
}

func (a *Amount) text(format func(int64) string) string {
	switch {
	case a == nil:
		return uncounted
	case a.exact():
		return format(a.value())
	case a.value() == 0:
		return unknown
	}
	return ">=" + format(a.value())
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

// scaled writes three digits and an SI prefix.
func scaled(v float64, unit string) string {
	prefixes := []string{"", "k", "M", "G", "T", "P", "E"}
	for v >= 999.5 && len(prefixes) > 1 {
		v, prefixes = v/1000, prefixes[1:]
	}
	return fmt.Sprintf("%.3g%s%s", v, prefixes[0], unit)
}

func (r Report) remarks(d Device) (lines []string) {
	for _, words := range slices.Concat(r.company(d), d.Notes) {
		lines = append(lines, d.Name+": "+words)
	}
	for _, p := range d.Ports {
		var risen []string
		for _, c := range p.Counters {
			risen = append(risen, c.Name+" "+c.text(func(n int64) string { return "+" + number(n) }))
		}
		if len(risen) > 0 {
			lines = append(lines, d.portName(p)+": "+strings.Join(risen, ", "))
		}
		if p.State != "" && !p.State.Active() {
			lines = append(lines, d.portName(p)+": was "+string(p.State)+" at the end")
		}
		for _, note := range slices.Concat(p.slowdownRemarks(), p.Notes) {
			lines = append(lines, d.portName(p)+": "+note)
		}
	}
	return lines
}

// company names a device's other users. Slurm's epilog finds them by these words, to keep them from the job's user.
func (r Report) company(d Device) []string {
	var names []string
	for _, u := range d.Others {
		names = append(names, u.String())
	}
	if d.MoreOthers {
		names = append(names, "and more")
	}
	switch list := strings.Join(names, ", "); {
	case list == "":
		return nil
	case d.Use == Shared:
		return []string{"shared with " + list}
	case d.Use == NotSeen:
		return []string{"used by " + list + "; " + r.subject() + " was not seen on it"}
	default:
		return []string{"used by " + list}
	}
}

func (r Report) subject() string {
	if len(r.Command) > 0 {
		return "the command"
	}
	return "the job"
}

func (r Report) caveats() (lines []string) {
	if len(r.Devices) == 0 {
		return nil
	}
	doubt := r.hasSubject() && slices.ContainsFunc(r.Devices, func(d Device) bool { return d.Use == Unknown })
	switch {
	case doubt && r.jobUnwatched():
		lines = append(lines, "Where USE is unknown, the traffic may well be the job's: it was not watched while it ran.")
	case doubt:
		lines = append(lines, "Where USE is unknown, not all users could be told.")
	}
	if slices.ContainsFunc(r.Devices, func(d Device) bool { return d.Use == WithSystem }) {
		lines = append(lines, "Where USE is with system, the traffic is an upper bound for "+r.subject()+
			": a kernel module or a service may have a part in it.")
	}
	switch periods := r.peakPeriods(); {
	case len(periods) == 0:
	case slices.Max(periods) > 2*slices.Min(periods):
		lines = append(lines, fmt.Sprintf("PEAK is the highest mean over %.3g to %.3g s; -json says which for each.",
			slices.Min(periods), slices.Max(periods)))
	default:
		lines = append(lines, fmt.Sprintf("PEAK is the highest mean over %.3g s.", slices.Max(periods)))
	}
	if r.onlyTheEnds() {
		lines = append(lines, "Users were looked for only at the start and at the end.")
	} else if r.HistoryPolls > 0 {
		lines = append(lines, "Users were looked for in "+text.Plural(r.HistoryPolls, "poll")+" of the daemon's history.")
	}
	return append(lines, "The figures are those of each whole port, whoever caused them.")
}

// peakPeriods are the times that the peaks were taken over, in seconds.
func (r Report) peakPeriods() (periods []float64) {
	for _, d := range r.Devices {
		for _, p := range d.Ports {
			for _, f := range []*Flow{p.RxBytes, p.TxBytes, p.RxPackets, p.TxPackets} {
				if f != nil && f.PeakSeconds > 0 {
					periods = append(periods, f.PeakSeconds)
				}
			}
		}
	}
	return periods
}
