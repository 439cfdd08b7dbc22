// Package card says which device reports what belongs to a PCI function as a whole, such as its
// temperatures, and explains why the others do not.
package card

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
)

// Reports is true of a physical function's device, and of a virtual function's in a guest, where it
// is all that can be seen of the card.
func Reports(d *collector.Device) bool {
	return d.PCIAddress != "" && d.Parent == "" && d.Layout != node.Planes
}

// LeftOut explains some measurements of a device that does not report them.
func LeftOut(d *collector.Device, measurements ...string) collector.Gap {
	what := strings.Join(measurements, " and ")
	if d.PCIAddress == "" {
		return collector.Gap{Code: collector.CodeAbsent, What: what + ": the device has no PCI function"}
	}
	return collector.Gap{Code: node.CodeHarmless, What: what + ": see " + cmp.Or(d.Parent, "the card's own device")}
}

// Troubled reports whether a problem whose subject holds a word already says why a slow reading lacks something.
func Troubled(d *node.Device, word string) bool {
	return slices.ContainsFunc(d.Problems, func(p node.Problem) bool {
		return p.Background && strings.Contains(p.Subject, word)
	})
}
