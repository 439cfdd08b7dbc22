package influxdb

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/rdmastat/rdmastat/internal/host/text"
)

// The servers give no codes for why they refuse a write, so this file knows their words. An answer
// that it does not know costs only more requests.

var (
	// 1.x and 2.x. Between the two parts the message can quote our own text, and before them it must not.
	droppedCount = text.Pattern(`(?s)^[^'"]*partial write.* dropped=(\d+)`)
	// Cloud on the 2.x engine.
	writtenCount = text.Pattern(`^partial write error \((\d+) written\)`)
	// Cloud Serverless and Dedicated, which name up to 100 lines.
	lineList   = text.Pattern(`^(partial write has occurred|no data written), errors encountered on line`)
	lineNumber = text.Pattern(`\bline (\d+):`)

	columnLimit = text.Pattern(`exceed number of (tag )?columns per table|couldn't create columns in table`)
	schemaFault = text.Pattern(`Update to schema would exceed|invalid column type|column type mismatch|` +
		`table schema conflict|couldn't create new table`)
)

func (r reply) refused() bool {
	return (r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity) && !r.webPage
}

// ownFault reports whether InfluxDB 3 speaks of itself, as it does with a 400 on the path of 2.x.
func (r reply) ownFault() bool {
	cause, ok := strings.CutPrefix(r.message, "write buffer error: ")
	if !ok {
		return strings.HasPrefix(r.message, "this service is overloaded")
	}
	return !strings.Contains(cause, "line protocol") && !r.againstSchema() && !r.refusedAsEmpty()
}

func (r reply) pastColumnLimit() bool { return columnLimit().MatchString(r.message) }

func (r reply) againstSchema() bool {
	return r.pastColumnLimit() || schemaFault().MatchString(r.message)
}

// lost returns how many of the lines sent the server refused, if it says that it stored all the
// others or names every one. Otherwise it returns 0.
func (r reply) lost(sent int) int {
	if !r.explained {
		return 0
	}
	if strings.HasPrefix(r.message, "partial write of line protocol occurred") {
		return len(r.named(sent))
	}
	if list := lineList().FindStringSubmatch(r.message); list != nil {
		named := len(r.named(sent))
		if list[1] == "no data written" && named < sent {
			return 0
		}
		return max(named, 1)
	}
	if count := writtenCount().FindStringSubmatch(r.message); count != nil {
		n, _ := strconv.Atoi(count[1])
		return max(sent-n, 0)
	}
	if count := droppedCount().FindStringSubmatch(r.message); count != nil {
		n, _ := strconv.Atoi(count[1])
		return n
	}
	return 0
}

// named returns the numbers, from 1, of the lines that the server says are bad.
func (r reply) named(sent int) map[int]bool {
	numbers := map[int]bool{}
	add := func(n int) {
		if n >= 1 && n <= sent {
			numbers[n] = true
		}
	}
	for _, bad := range r.badLines {
		add(bad.Number)
	}
	if lineList().MatchString(r.message) {
		for _, match := range lineNumber().FindAllStringSubmatch(r.message, -1) {
			n, _ := strconv.Atoi(match[1])
			add(n)
		}
	}
	return numbers
}
