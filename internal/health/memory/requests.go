package memory

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/internal/option"
	"github.com/rdmastat/rdmastat/internal/store"
)

// Request is what an operator asks of whoever keeps the memory. It waits as a line of FILE.forget.
type Request struct {
	// Glob matches the names of devices and ports, and PCI addresses.
	Glob string    `json:"glob"`
	Time time.Time `json:"time"`
	// For announces work for so long from Time. Without it the request is to forget.
	For *time.Duration `json:"for,omitempty"`
	// ID has each run obey it once.
	ID string `json:"id"`
}

type requestKind bool

const forget, maintenance requestKind = false, true

// obeyed is a request that the memory reflects. Its span is that of the work, or else empty.
type obeyed struct {
	ID          string      `json:"id"`
	Glob        string      `json:"glob"`
	Maintenance requestKind `json:"maintenance,omitempty"`
	span
}

// Ask leaves requests for whoever keeps a state file.
func Ask(path string, requests ...Request) error {
	var lines bytes.Buffer
	for _, r := range requests {
		r.ID = rand.Text()
		if err := json.NewEncoder(&lines).Encode(r); err != nil {
			return err
		}
	}
	if err := store.MakeDirectory(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := store.Open(path+".forget", os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	_ = file.Chmod(fileMode) // only its owner can, and then has done so
	_, err = file.Write(lines.Bytes())
	return cmp.Or(err, file.Close())
}

// parseRequests also takes a bare glob to forget, as 612f816 left it.
func parseRequests(content []byte) (requests []Request) {
	for line := range strings.Lines(string(content)) {
		var r Request
		if line = strings.TrimSpace(line); json.Unmarshal([]byte(line), &r) != nil || r.ID == "" {
			r = Request{Glob: line, ID: line}
		}
		if r.Glob != "" && len(requests) < maxRequests {
			requests = append(requests, r)
		}
	}
	return requests
}

func (m *Memory) hasObeyed(id string) bool {
	return slices.ContainsFunc(m.Requests, func(r obeyed) bool { return r.ID == id })
}

func (m *Memory) obey(requests []Request, kind requestKind) {
	for _, r := range requests {
		o := obeyed{ID: r.ID, Glob: r.Glob, Maintenance: r.For != nil, span: span{m.Now, m.Now}}
		if o.Maintenance != kind {
			continue
		}
		if o.Maintenance {
			o.From = m.Now - min(max(m.last.Time.Sub(r.Time), 0), Longest)
			o.To = o.From + min(*r.For, Longest)
		}
		m.apply(o)
	}
}

func (m *Memory) apply(r obeyed) {
	if m.hasObeyed(r.ID) {
		return
	}
	m.urgent, m.obeyed = true, true
	if r.Maintenance {
		m.announce(r)
	} else {
		m.forget(r.Glob)
	}
	m.Requests = append(m.Requests[max(0, len(m.Requests)+1-maxRequests):], r)
}

func (at Place) matches(pattern string) bool {
	glob, _ := option.CompileGlobs([]string{pattern}) // a bad one matches nothing
	return at.Matches(glob)
}

// Matches reports whether globs name the port, its device or its PCI address.
func (at Place) Matches(globs option.Globs) bool {
	return !globs.Empty() && (globs.Match(at.Device) || at.Address != "" && globs.Match(at.Address) ||
		at.Port != node.NoPort && globs.Match(at.Device+"/"+strconv.Itoa(at.Port)))
}

// forget clears the past of the devices and ports that match, as after a repair.
func (m *Memory) forget(glob string) {
	matched := glob == "*" && m.Damaged != 0
	if matched {
		m.Damaged = 0
	}
	m.Devices = slices.DeleteFunc(m.Devices, func(d *device) bool {
		whole := d.place(node.NoPort).matches(glob)
		if whole {
			d.Bus, d.Cleared, matched = best{}, m.Now, true
		}
		for _, p := range d.Ports {
			if d.place(p.Number).matches(glob) {
				p.clear()
				matched = true
			}
		}
		for _, c := range m.Conditions {
			c.forgotten = c.forgotten || c.Device == d.Name && d.place(c.Port).matches(glob)
		}
		return whole && d.missing > 0
	})
	if matched {
		m.notes = append(m.notes, fmt.Sprintf("the past of %q was cleared on request", glob))
	} else {
		m.notes = append(m.notes, fmt.Sprintf("the request to forget %q matches nothing", glob))
	}
}

// clear forgets the port's past. The counters keep their values, so that it does not come back.
func (p *port) clear() {
	p.Active, p.Used, p.Lost, p.Retired, p.best, p.Addressed = 0, 0, false, !p.wasActive, best{}, 0
	p.Settings.Changed, p.Settings.MTUBefore = span{}, 0
	for _, c := range p.Counters {
		c.Undated, c.Flaps, c.Full = event{}, nil, span{}
		c.empty()
		c.Started = c.Started && !c.unwatched // what it has counted since is of the past too
	}
}

func (c *counter) empty() {
	c.Level, c.GrossLevel, c.Run, c.Excess, c.Gross = 0, 0, run{}, overflow{}, overflow{}
}

// announce ends any earlier work under the same glob. A daemon hears of a request a poll or two
// late, so it takes back what it has counted since.
func (m *Memory) announce(r obeyed) {
	for i := range m.Requests {
		if earlier := &m.Requests[i]; earlier.Maintenance && earlier.Glob == r.Glob {
			earlier.To = min(earlier.To, r.From)
		}
	}
	during := func(e event) bool { return e.At > r.From && e.From < r.To }
	for _, d := range m.Devices {
		for _, p := range d.Ports {
			if !d.place(p.Number).matches(r.Glob) {
				continue
			}
			for _, c := range p.Counters {
				c.Flaps = slices.DeleteFunc(c.Flaps, during)
				olderFault := c.Gross.At != 0 && c.Gross.From < c.Run.From
				if during(c.Run.event) && r.From-c.Run.From < time.Minute && !olderFault {
					c.empty()
				}
			}
		}
	}
}

// inMaintenance reports whether something may have been counted during announced work. The run that
// makes the announcement finds only what came before it.
func (m *Memory) inMaintenance(at Place, e event) bool {
	const announcing = 2 * time.Second
	return slices.ContainsFunc(m.Requests, func(r obeyed) bool {
		begun := e.At > r.From || e.To > r.From+announcing
		return bool(r.Maintenance) && begun && e.From < r.To && r.From < r.To && at.matches(r.Glob)
	})
}

// Work is announced work that has not ended.
type Work struct {
	Glob  string
	Until time.Time
	// Matches says that the glob names a device or a port.
	Matches bool
}

// Maintenance returns the work that is under way.
func (m *Memory) Maintenance() (all []Work) {
	for _, r := range m.Requests {
		if !r.Maintenance || r.To <= m.Now {
			continue
		}
		all = append(all, Work{r.Glob, m.time(r.To), slices.ContainsFunc(m.Devices, func(d *device) bool {
			return slices.ContainsFunc(d.Ports, func(p *port) bool { return d.place(p.Number).matches(r.Glob) })
		})})
	}
	return all
}
