// Package gather gets the histories of many nodes: through ssh or its like, or from files.
package gather

import (
	"bufio"
	"compress/gzip"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rdmastat/rdmastat/internal/incident"
)

// Answers are those of all nodes.
type Answers struct {
	Nodes   []*incident.Node
	Missing []incident.Missing

	// index has the place in Nodes of each key.
	index map[string]int
}

// add keeps the longer of two answers of one node, as srun gives one for each task.
func (a *Answers) add(n *incident.Node) {
	if a.index == nil {
		a.index = map[string]int{}
	}
	if i, known := a.index[n.Key()]; !known {
		a.index[n.Key()], a.Nodes = len(a.Nodes), append(a.Nodes, n)
	} else if n.Polls() > a.Nodes[i].Polls() {
		a.Nodes[i] = n
	}
}

// Expect lists as missing those of some hosts that have not answered, and no host that has.
func (a *Answers) Expect(hosts []string) {
	for _, host := range hosts {
		a.Missing = append(a.Missing, incident.Missing{Host: host, Reason: "its answer is in no file", Silent: true})
	}
	named, listed := map[string]bool{}, map[string]bool{}
	for _, m := range a.Missing {
		listed[m.Host] = true
	}
	// A name may lack its domain on either side, but one node stands for one name only.
	spare := map[string]int{}
	for _, n := range a.Nodes {
		if named[n.Name], named[n.Host] = true, true; !listed[n.Name] && !listed[n.Host] {
			spare[incident.ShortName(n.Name)]++
		}
	}
	a.Missing = slices.DeleteFunc(a.Missing, func(m incident.Missing) bool {
		known, short := named[m.Host], incident.ShortName(m.Host)
		if named[m.Host] = true; !known && spare[short] > 0 {
			spare[short]--
			return true
		}
		return known
	})
}

// Text undoes what saving a file may have done to it: gzip, a byte order mark and UTF-16.
func Text(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // an error comes again with the next read
		var err error
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
}
