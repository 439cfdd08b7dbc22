package kmsg

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// source is what a line is about: a PCI function, or an RDMA device by name.
type source struct{ address, name string }

// match finds a record's pattern. A line without a DEVICE key may hold any text that a user chose, such
// as a file's name, so it must fit from its start.
func match(r kernel.LogRecord) (about source, p vendors.LogPattern, found bool) {
	if address, ok := strings.CutPrefix(r.Device, "+pci:"); ok {
		bound, _, _ := strings.Cut(r.Text, " ")
		if p, found = find(vendors.CoreLog, r.Text); !found {
			p, found = find(vendors.LogOf(bound), r.Text)
		}
		return source{address: address}, p, found
	}
	if name, ok := strings.CutPrefix(r.Device, "+infiniband:"); ok {
		// Such a line does not name its driver.
		for i := 0; i < len(vendors.Drivers) && !found; i++ {
			p, found = find(vendors.Drivers[i].Log, r.Text)
		}
		return source{name: name}, p, found
	}
	for i, expression := range unkeyed() {
		if part := expression.FindStringSubmatch(r.Text); part != nil {
			address := fmt.Sprintf("%s:%s:%s.%s", cmp.Or(part[1], "0000"), part[2], part[3], cmp.Or(part[4], "0"))
			return source{address: address}, vendors.UnkeyedLog[i], true
		}
	}
	return about, p, false
}

func find(patterns []vendors.LogPattern, text string) (vendors.LogPattern, bool) {
	for _, p := range patterns {
		if strings.Contains(text, p.Text) {
			return p, true
		}
	}
	return vendors.LogPattern{}, false
}

var unkeyed = sync.OnceValue(func() (expressions []*regexp.Regexp) {
	for _, p := range vendors.UnkeyedLog {
		expressions = append(expressions, regexp.MustCompile(p.Text))
	}
	return expressions
})
