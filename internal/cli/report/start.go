package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rdmastat/rdmastat/internal/counters"
	"github.com/rdmastat/rdmastat/internal/counters/delta"
)

const (
	startFormat  = "rdmastat report start"
	startVersion = 1
	maxStartSize = 4 << 20
)

// Start is the sample that a later process holds its own against.
type Start struct {
	Job string `json:"job,omitempty"`
	Sample
}

// envelope keeps its first two keys in every version.
type envelope struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Checksum is the CRC-32 of Start as it is written, since a wrong digit would give a wrong report.
	Checksum uint32          `json:"crc32"`
	Start    json.RawMessage `json:"start"`
}

// Save writes the file that [LoadStart] reads.
func (s Start) Save(path string) error {
	start, err := json.Marshal(s)
	if err != nil {
		return err
	}
	content, err := json.Marshal(envelope{startFormat, startVersion, crc32.ChecksumIEEE(start), start})
	if err != nil {
		return err
	}
	if len(content) >= maxStartSize {
		return fmt.Errorf("%s: would be larger than %d MiB; leave out devices with device_exclude", path, maxStartSize>>20)
	}
	return WriteFile(path, append(content, '\n'))
}

// LoadStart reads a file of any version so far.
func LoadStart(path string) (Start, error) {
	content, err := readFile(path, maxStartSize)
	if errors.Is(err, fs.ErrNotExist) {
		return Start{}, fmt.Errorf(`%s: does not exist; "rdmastat report -start" writes it when the job begins`, path)
	} else if err != nil {
		return Start{}, fileError(path, err)
	}
	start, err := decodeStart(content)
	return start, fileError(path, err)
}

var errDamaged = errors.New(`is damaged, or was not written by "rdmastat report -start"`)

func decodeStart(content []byte) (start Start, err error) {
	var e envelope
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		err = json.Unmarshal(content, &e)
	}
	switch {
	case e.Format == startFormat && e.Version > startVersion:
		return start, fmt.Errorf("has version %d, and this rdmastat reads up to %d; use the one that wrote it",
			e.Version, startVersion)
	case err != nil || e.Format != startFormat || e.Version < 1 || e.Checksum != crc32.ChecksumIEEE(e.Start):
		return start, errDamaged
	case json.Unmarshal(e.Start, &start) != nil || !start.plausible():
		return Start{}, errDamaged
	}
	return start, nil
}

func (s Start) plausible() bool {
	for _, d := range s.Devices {
		for _, p := range d.Ports {
			if slices.ContainsFunc(p.Counters, func(c counterSample) bool { return c.Value < 0 }) {
				return false
			}
		}
	}
	return s.Boot != "" && s.Uptime >= 0
}

// Until reports on the time from the start to a sample with the host's own [Clock]. If job is
// empty, it is that of the start. The history may be nil.
func (s Start) Until(end Sample, job string, past History) (Report, error) {
	switch same, sure := isJob(s.Job, job); {
	case s.Boot != end.Boot && s.Host != end.Host:
		return Report{}, fmt.Errorf("was written on %s, and this is %s; give each host a file of its own", s.Host, end.Host)
	case s.Job != "" && job != "" && sure && !same:
		return Report{}, fmt.Errorf("was written for job %s, and this is job %s; give each job a file of its own", s.Job, job)
	}
	w := Window{Job: cmp.Or(job, s.Job)}
	w.Add(s.Sample)
	s.giveDeltas(end)
	w.Add(end)
	w.recall(past)
	return w.Report(), nil
}

// giveDeltas does for the sample of a later process what the frames do within one.
func (s Start) giveDeltas(end Sample) {
	type place struct {
		device string
		port   int
		counterID
	}
	values := map[place]int64{}
	for _, d := range s.Devices {
		for _, p := range d.Ports {
			for _, c := range p.Counters {
				values[place{d.Name, p.Number, c.counterID}] = c.Value
			}
		}
	}
	for _, d := range end.Devices {
		for _, p := range d.Ports {
			for i, c := range p.Counters {
				value, read := values[place{d.Name, p.Number, c.counterID}]
				tracker := delta.Tracker{Started: read, Value: value, Read: s.Uptime}
				p.Counters[i].change = counters.Change(tracker.Advance(c.Value, delta.At(end.Uptime), p.capacity))
			}
		}
	}
}
